"""Faults that other counters have, each as one small case."""

import pytest

from tests.model.network.nets import counts, passes, step


def conv(out_channels, kernel_size, op="conv", bias=False, **others):
    return dict(name="it", op=op, out_channels=out_channels, kernel_size=kernel_size, bias=bias, **others)


def linear(out_features, **others):
    return dict(op="linear", out_features=out_features, **others)


def sdpa(q, kv, **others):
    return {"q": q, "k": kv, "v": kv}, [dict(op="sdpa", inputs=["q", "k", "v"], **others)]


POOL = {"op": "max_pool", "kernel_size": 3, "stride": 2}
LSTM = {"op": "lstm", "hidden_size": 12, "num_layers": 2, "bidirectional": True}
TABLE = {"name": "table", "op": "embedding", "num_embeddings": 50, "embedding_dim": 12}
GQA = {"op": "attention", "num_heads": 8, "num_kv_heads": 2, "head_dim": 8, "bias": False}
GROUPED, STRIDE_3 = conv(12, 3, padding=1, groups=4), conv(3, 3, "conv_transpose", stride=3)
STRIDE_2 = conv(4, 4, "conv_transpose", bias=True, stride=2, padding=1)

CASES = {
    "grouped": ((2, 8, 9, 9), [GROUPED], (2, 12, 9, 9), 216, 34_992),
    "transposed": ((2, 6, 5, 7), [STRIDE_2], (2, 4, 10, 14), 388, 26_880),
    "transposed by 3": ((2, 5, 4, 6), [STRIDE_3], (2, 3, 12, 18), 135, 6_480),
    "ceil": ((1, 4, 14, 10), [POOL | {"ceil_mode": True}], (1, 4, 7, 5), 0, 0),
    "floor": ((1, 4, 14, 10), [POOL], (1, 4, 6, 4), 0, 0),
    "same": ((1, 3, 14, 15), [conv(8, 3, stride=2, padding="SAME")], (1, 8, 7, 8), 216, 12_096),
    "asymmetric": ((1, 3, 14, 15), [conv(8, 3, stride=2, padding=[[0, 1], 1])], (1, 8, 7, 8), 216, 12_096),
    "1-D": ((3, 6, 50), [conv(10, 5, bias=True, stride=2, padding=2)], (3, 10, 25), 310, 22_500),
    "lstm": ((3, 7, 10), [LSTM], (3, 7, 24), 5_952, 116_928),
    "shared": ((4, 16), [linear(16, name="a"), linear(16, weights_from="a")], (4, 16), 272, 2_048),
    "tied": ((2, 7), [TABLE, linear(50, bias=False, weights_from="table")], (2, 7, 50), 600, 8_400),
    "middle axis": ((3, 11, 24), [linear(40)], (3, 11, 40), 1_000, 31_680),
    "gqa": ((2, 10, 64), [GQA], (2, 10, 64), 10_240, 230_400),
    "causal": (*sdpa((1, 4, 12, 16), (1, 4, 12, 16), causal=True), (1, 4, 12, 16), 0, 9_984),
    "unmasked": (*sdpa((1, 4, 12, 16), (1, 4, 12, 16)), (1, 4, 12, 16), 0, 18_432),
    "causal, more keys": (*sdpa((1, 2, 3, 8), (1, 2, 11, 8), is_causal=True), (1, 2, 3, 8), 0, 960),
    "more keys": (*sdpa((1, 2, 3, 8), (1, 2, 11, 8)), (1, 2, 3, 8), 0, 1_056),
    "fused attention": (*sdpa((2, 3, 9, 8), (2, 3, 9, 8)), (2, 3, 9, 8), 0, 7_776),
    "batch 1": ((1, 3, 8, 8), [conv(4, 3, bias=True, padding=1)], (1, 4, 8, 8), 112, 6_912),
    "batch 5": ((5, 3, 8, 8), [conv(4, 3, bias=True, padding=1)], (5, 4, 8, 8), 112, 34_560),
    "over int32": ((4, 197, 1024), [linear(3072)], (4, 197, 3072), 3_148_800, 2_478_833_664),
    "square": ((4096, 4096), [linear(4096, bias=False)], (4096, 4096), 4096**2, 68_719_476_736),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_output_parameters_and_macs(case):
    shapes, layers, *expected = CASES[case]
    assert counts(step(shapes, *layers)) == tuple(expected)


@pytest.mark.parametrize(("shape", "layer", "macs"), [((2, 8, 9, 9), GROUPED, 34_992), ((2, 5, 4, 6), STRIDE_3, 6_480)])
def test_the_three_passes_of_a_convolution_form_the_same_products(shape, layer, macs):
    tasks = passes(step(shape, layer, requires_grad=True, mode="training"), "it")
    assert {pass_: task.macs for pass_, task in tasks.items()} == dict.fromkeys(
        ("forward", "backward_data", "backward_filter"), macs
    )


def test_keys_and_values_are_sized_by_their_own_heads():
    _, core, _ = step((2, 10, 64), GQA, dtype="fp16").tasks[0].problems
    assert 2 * core.batch * core.kv_heads * core.kv_len * core.head_dim * 2 == 1_280


def test_head_size_need_not_be_width_over_heads():
    tasks = step((2, 100, 96), GQA | {"head_dim": 32, "repeat": 3}, dtype="fp16").tasks
    cores = [task.problems[1] for task in tasks]
    assert sum(2 * c.batch * c.kv_heads * c.kv_len * c.head_dim * 2 for c in cores) == 153_600


def test_flops_are_twice_the_macs():
    (task,) = step((1, 3, 8, 8), conv(5, 3, bias=True)).tasks
    assert (task.output_shape, task.params, task.macs, task.flops) == ((1, 5, 6, 6), 140, 4_860, 9_720)


def test_counts_stay_exact_beyond_64_bits():
    (task,) = step((2**31 - 1, 10**6, 10**6 + 1), linear(10**6 + 3)).tasks
    assert task.macs == (2**31 - 1) * 10**6 * (10**6 + 1) * (10**6 + 3)
