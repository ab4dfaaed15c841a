"""Each kind of fault in test_cases.py, over random shapes, against loops that count the products."""

from itertools import product
from math import prod

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from perfmodel.gpuspecs.errors import InputError
from tests.model.network.nets import counts, passes, step

small = st.integers(1, 3)


@st.composite
def convolutions(draw, op):
    dims, groups = draw(small), draw(small)

    def per_axis(low, high):
        return draw(st.lists(st.integers(low, high), min_size=dims, max_size=dims))

    layer = {"name": "it", "op": op, "out_channels": groups * draw(small), "groups": groups}
    layer |= {"kernel_size": per_axis(1, 3), "stride": per_axis(1, 3), "dilation": per_axis(1, 2)}
    layer |= {"padding": per_axis(0, 2), "bias": draw(st.booleans())}
    if op == "conv_transpose":
        layer["output_padding"] = [draw(st.integers(0, stride - 1)) for stride in layer["stride"]]
    return (draw(small), groups * draw(small), *per_axis(5, 8)), layer


@st.composite
def pools(draw):
    kernel = draw(st.integers(1, 4))
    layer = {"op": draw(st.sampled_from(["max_pool", "avg_pool"])), "kernel_size": kernel}
    layer |= {"padding": draw(st.integers(0, kernel // 2)), "ceil_mode": draw(st.booleans())}
    sizes = draw(st.lists(st.integers(4, 12), min_size=1, max_size=3))
    return (2, 3, *sizes), layer | {"stride": draw(st.none() | small)}


def products(layer, shape, sites):
    """One per sample, site, tap and pair of channels in the same group."""
    groups, outputs = layer["groups"], layer["out_channels"]
    pairs = product(range(shape[1]), range(outputs))
    linked = sum(c * groups // shape[1] == k * groups // outputs for c, k in pairs)
    taps = sum(1 for _ in product(*map(range, layer["kernel_size"])))
    return shape[0] * sum(linked * taps for _ in product(*map(range, sites)))


def conv_macs(problem):
    p = problem
    return p.n * p.k * p.o * p.p * p.q * p.c // p.groups * p.t * p.r * p.s


def check_passes(shape, layer, macs):
    tasks = passes(step(shape, layer, requires_grad=True, mode="training"), "it")
    assert [task.macs for task in tasks.values()] == [macs] * 3
    assert [conv_macs(task.problems[0]) for task in tasks.values()] == [macs] * 3
    assert [task.flops for task in tasks.values()] == [2 * macs] * 3
    return tasks


@given(convolutions("conv"), st.integers(0, 2))
def test_convolution(case, extra):
    shape, layer = case
    axes = zip(shape[2:], layer["kernel_size"], layer["stride"], layer["padding"], layer["dilation"], strict=True)
    sites = [sum(i + d * (k - 1) < n + p + extra for i in range(-p, 20, s)) for n, k, s, p, d in axes]
    layer["padding"] = [[pad, pad + extra] for pad in layer["padding"]]
    tasks = check_passes(shape, layer, products(layer, shape, sites))
    assert tasks["forward"].output_shape == (shape[0], layer["out_channels"], *sites)
    assert [task.problems[0].bias for task in tasks.values()] == [layer["bias"], False, layer["bias"]]


@given(convolutions("conv_transpose"))
def test_transposed_convolution_counts_input_positions(case):
    shape, layer = case
    tasks = check_passes(shape, layer, products(layer, shape, shape[2:]))
    calls = [task.problems[0] for task in tasks.values()]
    assert [call.pass_ for call in calls] == ["backward_data", "forward", "backward_filter"]
    assert {(call.k, call.q, call.bias) for call in calls} == {(shape[1], shape[-1], False)}
    assert [len(task.problems) - 1 for task in tasks.values()] == [layer["bias"], 0, layer["bias"]]


@given(convolutions("conv"))
def test_same_padding_gives_one_output_per_stride(case):
    shape, layer = case
    sites = [len(range(0, size, stride)) for size, stride in zip(shape[2:], layer["stride"], strict=True)]
    output, _, macs = counts(step(shape, layer | {"padding": "same"}))
    assert (list(output[2:]), macs) == (sites, products(layer, shape, sites))


@given(small, small, small, st.integers(1, 6), st.integers(1, 6), st.integers(1, 5), st.booleans())
def test_attention_counts_the_unmasked_pairs(batch, kv_heads, ratio, q_len, kv_len, size, causal):
    kv = (batch, kv_heads, kv_len, size)
    shapes = {"q": (batch, kv_heads * ratio, q_len, size), "k": kv, "v": kv}
    layer = {"name": "it", "op": "sdpa", "inputs": ["q", "k", "v"], "causal": causal}
    if causal and q_len > kv_len:
        with pytest.raises(InputError, match="as many keys"):
            step(shapes, layer)
        return
    pairs = sum(not causal or key <= query for query in range(kv_len - q_len, kv_len) for key in range(kv_len))
    tasks = passes(step(shapes, layer, requires_grad=True, mode="training"), "it")
    one_product = batch * kv_heads * ratio * pairs * size
    assert (tasks["forward"].macs, tasks["backward"].macs) == (2 * one_product, 4 * one_product)


@given(st.sampled_from(["rnn", "gru", "lstm"]), small, small, small, small, small, st.booleans())
def test_recurrent_layers_use_each_matrix_at_every_step(op, batch, steps, width, hidden, depth, both):
    layer = {"name": "it", "op": op, "hidden_size": hidden, "num_layers": depth, "bidirectional": both}
    result = step((batch, steps, width), layer | {"bias": False}, mode="training")
    tasks, input_weights = passes(result, "it"), {"rnn": 1, "gru": 3, "lstm": 4}[op] * hidden * width
    assert tasks["forward"].macs == tasks["backward_filter"].macs == batch * steps * result.params
    assert tasks["backward_data"].macs == batch * steps * (result.params - (1 + both) * input_weights)
    assert {len(task.problems) for task in tasks.values()} == {depth * (1 + both)}


@given(st.lists(small, min_size=2, max_size=5), small)
def test_shared_linear_layers_count_their_weights_once_and_all_rows(shape, uses):
    layer = {"op": "linear", "out_features": shape[-1]}
    result = step(shape, layer | {"name": "a"}, layer | {"weights_from": "a", "repeat": uses})
    assert [task.params for task in result.tasks] == [shape[-1] * (shape[-1] + 1)] + [0] * uses
    assert {task.macs for task in result.tasks} == {prod(shape) * shape[-1]}


@given(st.lists(st.tuples(small, st.booleans(), st.booleans()), max_size=2), small, small, small)
def test_matmul_broadcasts(stack, m, n, k):
    assume(all(in_a or in_b for _, in_a, in_b in stack))
    a = (2, *(size if used else 1 for size, used, _ in stack), m, k)
    b = (2, *(size if used else 1 for size, _, used in stack), k, n)
    layer = {"name": "it", "op": "matmul", "inputs": ["a", "b"]}
    tasks = passes(step({"a": a, "b": b}, layer, requires_grad=True, mode="training"), "it")
    output = (2, *(size for size, _, _ in stack), m, n)
    assert tasks["forward"].output_shape == output
    assert (tasks["forward"].macs, tasks["backward_data"].macs) == (prod(output) * k, 2 * prod(output) * k)
