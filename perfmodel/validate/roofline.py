"""The yardstick: a roofline with two efficiencies and an overhead, fitted to each table, stack and dtype."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from perfmodel.gpuspecs.gpu import Array, Number
from perfmodel.model.estimate import Calls
from perfmodel.model.kernels.conv.shapes import output_pixels, taps, tensor_elements
from perfmodel.model.kernels.rnn import GATES
from perfmodel.model.problems import ELEMENT_BYTES, FLOPS_PER_MAC, Attention, Conv, Gemm, Problem, Rnn
from perfmodel.model.rows import Indices
from perfmodel.validate.samples import Samples

START = np.log([1.25, 1.25, 5e-6])
NOISE = 0.1


def macs_and_elements(p: Problem) -> tuple[Number, Number]:
    """By definition, whatever the algorithm; each tensor counts once."""
    if isinstance(p, Gemm):
        return p.batch * p.m * p.n * p.k, p.batch * (p.m * p.k + p.k * p.n + p.m * p.n)
    if isinstance(p, Conv):
        return output_pixels(p) * p.k * p.c / p.groups * taps(p), sum(tensor_elements(p))
    if isinstance(p, Rnn):
        weights = GATES[p.cell] * p.hidden * (p.hidden + p.input_size)
        return p.steps * p.batch * weights, weights * (1 if p.pass_ == "backward_filter" else p.steps)
    if isinstance(p, Attention):
        pairs = p.q_len * (p.kv_len - (p.q_len - 1) / 2 * p.causal)
        products = 2 if p.pass_ == "forward" else 5
        rows = p.heads * p.q_len + p.kv_heads * p.kv_len
        return products * p.batch * p.heads * p.head_dim * pairs, 2 * p.batch * p.head_dim * rows
    return 0.0, p.rows * (p.inputs * p.cols + p.out_cols)


def _peak_seconds(calls: Calls) -> tuple[Number, Number]:
    problem, target = calls.problem, calls.target
    pipe = target.tensor_pipe("conv", problem.dtype) or target.cuda_pipe(problem.dtype)
    macs, elements = macs_and_elements(problem)
    return (
        FLOPS_PER_MAC * macs / (target.gpu.sms * pipe.flops_per_clock * pipe.clock_hz),
        ELEMENT_BYTES[problem.dtype] * elements / target.gpu.dram_bytes_per_s,
    )


def roofline_seconds(samples: Samples, training: NDArray[np.bool_]) -> Array:
    """Predictions for all rows. A stack and dtype without training rows takes the fit of its whole table."""
    peak_s, predicted_s = np.zeros((2, len(samples.rows))), np.full(len(samples.rows), np.nan)
    tables: dict[str, list[Indices]] = defaultdict(list)
    stacks: dict[tuple[str, ...], list[Indices]] = defaultdict(list)
    for rows, calls, _ in samples.batches:
        peak_s[0, rows], peak_s[1, rows] = _peak_seconds(calls)
        table = samples.rows.table.iloc[rows[0]]
        tables[table].append(rows)
        stacks[table, calls.stack_label(), calls.problem.dtype].append(rows)
    log_s = np.log(samples.rows.time_s.to_numpy())

    def seconds(logs: Array, rows: Indices) -> Array:
        times: Array = (np.exp(logs[:2, None]) * peak_s[:, rows]).max(axis=0) + np.exp(logs[2])
        return times

    def residuals(logs: Array, rows: Indices) -> Array:
        return np.log(seconds(logs, rows)) - log_s[rows]

    for rows in map(np.concatenate, [*tables.values(), *stacks.values()]):
        if training[rows].any():
            fit = least_squares(residuals, START, loss="soft_l1", f_scale=NOISE, args=(rows[training[rows]],))
            predicted_s[rows] = seconds(fit.x, rows)
    return predicted_s
