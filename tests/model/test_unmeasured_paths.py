"""Layers that no table measures, held against a sibling that does the same work."""

import pandas as pd
import pytest
import yaml

import perfmodel as pm


@pytest.fixture
def layer(tmp_path):
    """One row of the analysis of a single layer."""

    def run(shape, gpu="a100", pass_="forward", options=None, **entry):
        path = tmp_path / "net.yaml"
        inputs = {
            "input": shape,
            "layers": [{"op": "batch_norm"}] * (pass_ == "backward_data") + [entry | {"name": "it"}],
        }
        path.write_text(yaml.safe_dump(inputs))
        mode = "inference" if pass_ == "forward" else "training"
        rows = pm.analyze(path, gpu, **{"batch": 32, "mode": mode} | (options or {})).layers
        return rows[(rows.name == "it") & (rows["pass"] == pass_)].iloc[0]

    return run


def time_us(**columns):
    return pm.predict(pd.DataFrame([columns])).predicted_us[0]


@pytest.mark.parametrize("gpu", ["k80", "v100", "a100"])
@pytest.mark.parametrize(
    ("shape", "entry"),
    [
        ([128, 56, 56], {"op": "global_avg_pool"}),
        ([2, 512, 512], {"op": "softmax", "dim": 1}),
        ([64, 256, 256], {"op": "group_norm", "num_groups": 1}),
    ],
)
def test_a_reduction_of_any_length_fills_the_gpu(layer, gpu, shape, entry):
    assert layer(shape, gpu, **entry).time_us < 4 * layer(shape, gpu, op="relu").time_us


def test_a_bias_gradient_with_few_channels_fills_the_gpu(layer):
    conv = {"op": "conv", "out_channels": 3, "kernel_size": 1, "pass_": "backward_filter", "options": {"batch": 1}}
    assert layer([3, 128, 128, 128], **conv).time_us - layer([3, 128, 128, 128], bias=False, **conv).time_us < 100


def test_few_channels_last_are_no_slower_than_a_transpose_makes_them(layer):
    def filter_gradient(layout):
        options = {"batch": 2, "dtype": "fp16", "layout": layout}
        return layer([1, 64, 64, 64], "v100", "backward_filter", options, op="conv", out_channels=32, kernel_size=3)

    assert filter_gradient("nhwc").time_us < 3 * filter_gradient("nchw").time_us


def test_dilation_does_not_starve_the_filter_gradient():
    shape = {"gpu": "a100", "pass": "backward_filter", "n": 1, "c": 32, "k": 32, "h": 512, "w": 512, "r": 3, "s": 3}
    assert time_us(**shape, dilation_h=2, dilation_w=2) < 3 * time_us(**shape)


def test_a_strided_depthwise_data_gradient_costs_about_its_forward_pass(layer):
    conv = {"op": "conv", "out_channels": 384, "groups": 96, "kernel_size": 3, "stride": 2, "bias": False}
    assert layer([96, 56, 56], pass_="backward_data", **conv).time_us < 2 * layer([96, 56, 56], **conv).time_us


def test_a_second_query_does_not_cost_a_multiple_of_the_first():
    shape = {"gpu": "h100", "dtype": "bf16", "batch": 1, "heads": 32, "kv_heads": 8, "head_dim": 128, "kv_len": 32768}
    assert time_us(**shape, q_len=2) < 1.5 * time_us(**shape, q_len=1)


def test_a_recurrent_stack_is_set_up_once(layer):
    one, eight = (layer([1, 8], op="lstm", hidden_size=8, num_layers=depth).time_us for depth in (1, 8))
    assert eight < 3 * one


def test_groups_in_a_loop_share_one_l2():
    shape = {"n": 32, "c": 256, "k": 256, "h": 28, "w": 28, "r": 1, "s": 1, "groups": 32}
    row = pm.predict(pd.DataFrame([shape | {"gpu": "v100", "timing": "loop"}])).iloc[0]
    assert row.predicted_dram_bytes > 2 * 4 * 32 * 256 * 28 * 28 - 6 * 2**20


def test_a_slow_fp64_pipe_does_not_slow_a_copy():
    copy = {"gpu": "rtx4090", "op": "copy", "rows": 1, "cols": 2**26}
    assert time_us(**copy, dtype="fp64") == pytest.approx(2 * time_us(**copy), rel=0.25)


@pytest.mark.parametrize(("gpu", "asked", "ran"), [("v100", "tf32", "fp32"), ("a100", "fp8", "fp16")])
def test_a_missing_dtype_runs_as_its_wider_sibling(gpu, asked, ran):
    shape = {"gpu": gpu, "m": 4096, "n": 4096, "k": 4096}
    assert time_us(**shape, dtype=asked) == time_us(**shape, dtype=ran)


def test_int8_products_use_turings_tensor_cores():
    shape = {"gpu": "t4", "m": 4096, "n": 4096, "k": 4096}
    assert time_us(**shape, dtype="int8") < time_us(**shape, dtype="fp16")


def test_a_library_older_than_tensor_cores_has_none():
    assert set(pm.analyze("alexnet", "v100", dtype="fp16", stack="cublas-8.0,cudnn-6.0").kernels["pipe"]) == {"cuda"}


def test_a_variety_that_nobody_measured_gets_a_wider_range(layer):
    plain, cubic = (
        layer([16, *[16] * rank], "v100", op="conv", out_channels=16, kernel_size=3, bias=False) for rank in (2, 3)
    )
    assert cubic.high_us / cubic.low_us > 1.2 * plain.high_us / plain.low_us
