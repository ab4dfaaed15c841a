"""Workspaces and applicability, against cuDNN's sample programs and its reference."""

import numpy as np
import pytest

from tests.model.shapes import call, estimated

# The two 5x5 layers of NVIDIA's mnistCUDNN sample, and the sizes that it prints for them.
MNIST = ({"c": 1, "k": 20, "h": 28, "w": 28}, {"c": 20, "k": 50, "h": 12, "w": 12})
PRINTED = [
    ("implicit_gemm", 0, 0), ("implicit_gemm", 1, 0), ("implicit_precomp_gemm", 0, 3464),
    ("gemm", 0, 57_600), ("gemm", 1, 128_000), ("fft_tiling", 0, 178_432), ("fft_tiling", 1, 4_656_640),
    ("winograd_nonfused", 0, 2_057_744), ("winograd_nonfused", 1, 1_433_120),
]  # fmt: skip


def forced(algorithm, **shape):
    row = {"gpu": "v100", "n": 1, "c": 16, "k": 16, "h": 32, "w": 32, "r": 5, "s": 5} | shape
    return estimated(call(**row), algorithm=algorithm)


@pytest.mark.parametrize(("algorithm", "layer", "size_bytes"), PRINTED)
def test_the_workspace_is_the_one_that_cudnn_prints(algorithm, layer, size_bytes):
    assert forced(algorithm, **MNIST[layer]).workspace_bytes == size_bytes


@pytest.mark.parametrize(("layer", "size_bytes"), [(0, 184_784), (1, 2_450_080)])
def test_the_fft_workspace_is_near_the_one_that_cudnn_prints(layer, size_bytes):
    assert forced("fft", **MNIST[layer]).workspace_bytes == pytest.approx(size_bytes, rel=0.1)


@pytest.mark.parametrize(
    ("algorithm", "shape"),
    [
        ("winograd", {}),
        ("winograd", {"r": 3, "s": 3, "stride_h": 2, "stride_w": 2}),
        ("winograd", {"r": 3, "s": 3, "dilation_h": 2, "dilation_w": 2}),
        ("winograd_nonfused", {"r": 7, "s": 7}),
        ("fft", {"stride_h": 2, "stride_w": 2}),
        ("fft", {"h": 300, "w": 300}),
        ("fft_tiling", {"h": 64, "w": 64, "r": 33, "s": 33}),
    ],
)
def test_an_algorithm_refuses_the_shapes_that_cudnn_refuses(algorithm, shape):
    assert np.isinf(forced(algorithm, **shape).time_s)
