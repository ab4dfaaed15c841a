"""No estimate beats what the datasheet and the mathematics of the problem allow."""

import numpy as np
import pytest

from perfmodel.model.calibration import find_calibration
from perfmodel.model.kernels.target import Residency
from tests.model.shapes import KINDS, assert_rows, call, estimated, random_cases

SLACK = 1 + 1e-9
BYTES = {"fp64": 8, "fp32": 4, "tf32": 4, "fp16": 2, "bf16": 2, "fp8": 1, "int8": 1}
GATES = {"vanilla": 1, "gru": 3, "lstm": 4}


def conv_macs(conv, algorithm):
    taps = conv.r * conv.s
    # Multiplications for each output: t^2 / o^2 for Winograd, and 4 for each of half the bins for an FFT.
    per_output = np.select(
        [algorithm == "winograd", algorithm == "winograd_nonfused", np.isin(algorithm, ("fft", "fft_tiling"))],
        [4**2 / 2**2, np.where(conv.r == 3, 6**2 / 4**2, 13**2 / 9**2), 2],
        taps,
    )
    return conv.n * conv.p * conv.q * conv.k * conv.c / conv.groups * per_output


def least_macs(p, algorithm):
    if p.kind == "conv":
        return conv_macs(p, algorithm)
    if p.kind == "gemm":
        return p.batch * p.m * p.n * p.k
    if p.kind == "rnn":
        return p.batch * p.steps * GATES[p.cell] * p.hidden * (p.hidden + p.input_size)
    pairs = p.q_len * p.kv_len - p.causal * p.q_len * (p.q_len - 1) / 2
    return (2 if p.pass_ == "forward" else 4) * p.batch * p.heads * pairs * p.head_dim


def covered(size, outputs, taps, stride, dilation, pad):
    starts = np.arange(outputs)[:, None] * stride - pad
    return np.isin(np.arange(size), starts + np.arange(taps) * dilation).sum()


def compulsory_elements(p, frame):
    if p.kind == "gemm":
        return p.batch * (p.m * p.k + p.k * p.n + p.m * p.n)
    if p.kind == "rnn":
        return GATES[p.cell] * p.hidden * (p.hidden + p.input_size) + p.batch * p.steps * p.hidden
    if p.kind == "attention":
        return 2 * p.batch * p.head_dim * (p.heads * p.q_len + p.kv_heads * p.kv_len)
    if p.kind == "pointwise":
        return p.rows * (p.inputs * p.cols + p.out_cols)
    rows = np.vectorize(covered)(p.h, p.p, p.r, p.stride_h, p.dilation_h, frame.pad_h)
    cols = np.vectorize(covered)(p.w, p.q, p.s, p.stride_w, p.dilation_w, frame.pad_w)
    plane = p.h * p.w if p.pass_ == "backward_data" else rows * cols
    return p.n * p.c * plane + p.k * p.c / p.groups * p.r * p.s + p.n * p.k * p.p * p.q


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_no_time_is_below_the_arithmetic_of_the_chosen_algorithm(kind):
    for frame, calls, own in random_cases(kind):
        gpu, dtype = calls.target.gpu, calls.problem.dtype
        widened = gpu.peak_flops_per_s("fp32") * (dtype != "fp64")
        peak = max(gpu.peak_flops_per_s(dtype), gpu.peak_flops_per_s(dtype, tensor=True), widened)
        if gpu.exceeds_boost:
            peak *= max(find_calibration().kernel_constants(run.context).overboost for run in own.launches)
        share = 2 * least_macs(calls.problem, own.algorithm) / peak / own.time_s
        assert_rows(share <= SLACK, frame, share=share, algorithm=own.algorithm)


@pytest.mark.parametrize("kind", KINDS)
def test_no_time_is_below_that_of_its_dram_bytes(kind):
    for frame, calls, own in random_cases(kind):
        share = own.traffic_bytes[-1] / calls.target.gpu.dram_bytes_per_s / own.time_s
        assert_rows(share <= SLACK, frame, share=share, algorithm=own.algorithm)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cold_call_moves_at_least_the_compulsory_bytes(kind):
    for frame, calls, _ in random_cases(kind):
        cold = estimated(calls, residency=Residency("cold"))
        share = cold.traffic_bytes[-1] / compulsory_elements(calls.problem, frame) / BYTES[calls.problem.dtype]
        assert_rows(share * SLACK >= 1, frame, share=share, algorithm=cold.algorithm)


def test_a_warm_call_that_fits_the_l2_hardly_touches_dram():
    calls = call(gpu="v100", m=256, n=256, k=256)
    cold, warm = (estimated(calls, residency=Residency(kind)).traffic_bytes[-1] for kind in ("cold", "warm"))
    assert warm < 0.01 * cold


def test_dense_work_does_not_get_the_sparse_tensor_peak():
    assert estimated(call(gpu="h100", dtype="fp16", m=4096, n=4096, k=4096)).time_s >= 138.9e-6
