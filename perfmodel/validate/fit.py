"""Fits the constants' factors to measured times: Gauss-Newton on log time, with a robust loss and priors.

Each round lets the model choose its kernels, and then takes a few steps on those winners alone.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from perfmodel.gpuspecs.gpu import Array
from perfmodel.model.calibration import Calibration, Context
from perfmodel.model.constants import CONSTANTS, NAMES, CallConstants, KernelConstants, bounded, level_key
from perfmodel.model.engine import Rates, Timer, time_call, time_in_stream, time_kernel
from perfmodel.model.estimate import estimate, kernel_context
from perfmodel.model.kernels.kernel import Work
from perfmodel.model.rows import Indices
from perfmodel.validate.samples import Samples

Levels = dict[str, dict[tuple[str, ...], float]]
ROUNDS, STEPS_PER_ROUND = 12, 2
LOGARITHMIC_STEPS = 12
FIRST_DAMPING, DAMPING_DECAY = 30, 0.7
# A wrong first guess at the autotuner's choice would confirm itself, so these rounds take the recorded one.
RECORDED_ROUNDS = 6
NOISE = 0.03  # log errors beyond this count linearly
FULL_WEIGHT_ROWS, MAX_WEIGHT = 10_000, 3.0
TAIL = 1.0  # in spreads: where the prior turns linear
NUDGE = 1e-4
SMALLEST_FACTOR = 0.002  # smaller ones are left out of the file
_KERNEL_COUNT = len(KernelConstants._fields)


class _Unknowns(NamedTuple):
    """The factors to fit, and how they add up for each context and constant."""

    keys: list[tuple[str, str]]
    precision: Array
    summing: sparse.csr_array
    """(contexts x NAMES) by unknowns."""
    contexts: dict[tuple[str, ...], int]
    base: Array
    """Contexts by NAMES: the factors that are not fitted."""

    def sums(self, factors: Array) -> Array:
        sums: Array = self.base + (self.summing @ factors).reshape(self.base.shape)
        return sums


def _contexts(samples: Samples) -> dict[tuple[str, ...], Context]:
    found = {}
    for batch in samples.batches:
        call = batch.calls.context()
        for context in (call, *(kernel_context(kernel, call) for plan in batch.plans for kernel in plan.kernels)):
            found[tuple(context.values())] = context
    return found


def _unknowns(samples: Samples, levels: Levels, base: Calibration) -> _Unknowns:
    contexts = _contexts(samples)
    index: dict[tuple[str, str], int] = {}
    spreads, entries = [], []
    for number, context in enumerate(contexts.values()):
        keys = {
            owner: [(key, spread) for level, spread in own.items() if (key := level_key(level, context))]
            for owner, own in levels.items()
        }
        for column, name in enumerate(NAMES):
            if (column < _KERNEL_COUNT) != ("family" in context):
                continue
            for key, spread in keys[CONSTANTS[name].owner]:
                if (key, name) not in index:
                    index[key, name] = len(index)
                    spreads.append(spread * CONSTANTS[name].spread)
                entries.append((number * len(NAMES) + column, index[key, name]))
    shape = (len(contexts) * len(NAMES), len(index))
    summing = sparse.csr_array((np.ones(len(entries)), tuple(np.transpose(entries))), shape=shape)
    fixed = np.array([base.summed_factors(context) for context in contexts.values()])
    return _Unknowns(list(index), np.power(spreads, -2.0), summing, {key: n for n, key in enumerate(contexts)}, fixed)


def _concatenate(records: list[Any], counts: list[int]) -> Any:
    """Named tuples of scalars and arrays, joined row after row."""
    if hasattr(records[0], "_make"):
        return records[0]._make(_concatenate(list(field), counts) for field in zip(*records, strict=True))
    joined, start = np.empty(sum(counts)), 0
    for value, count in zip(records, counts, strict=True):
        joined[start : start + count] = value
        start += count
    return joined


class _Winners:
    """The chosen kernels of all rows, flat, so that one call of the engine times them all."""

    def __init__(self, samples: Samples, weights: Array, calibration: Calibration, unknowns: _Unknowns) -> None:
        count = len(samples.rows)
        self.call_context = np.zeros(count, np.intp)
        self.clock_hz, self.timed, self.correction = np.ones((3, count))
        self.timer = np.ones((len(Timer._fields), count))
        launches, rows = [], []
        for batch in samples.batches:
            if not weights[batch.rows].any():
                continue
            estimates = estimate(batch.calls, calibration, batch.plans)
            chosen, self.correction[batch.rows] = estimates.launches, estimates.correction
            launches += chosen
            rows += [batch.rows[launch.rows] for launch in chosen]
            self.call_context[batch.rows] = unknowns.contexts[tuple(batch.calls.context().values())]
            self.clock_hz[batch.rows] = batch.calls.target.gpu.clock_hz
            self.timer.T[batch.rows], self.timed[batch.rows] = batch.calls.timer(), bool(batch.calls.timing)
        counts = [len(own) for own in rows]
        self.row: Indices = np.concatenate(rows)
        self.context = np.repeat([unknowns.contexts[tuple(launch.context.values())] for launch in launches], counts)
        self.work: Work = _concatenate([launch.kernel.work for launch in launches], counts)
        self.rates: Rates = _concatenate([launch.rates for launch in launches], counts)
        self.launches = self._per_row(np.asarray(self.work.launches))

    def _per_row(self, values: Array) -> Array:
        return np.bincount(self.row, values, len(self.call_context)).astype(float)

    def _log_call(self, device_s: Array, constants: Iterable[Array]) -> Array:
        own = CallConstants(*constants)
        called_s = time_call(device_s, self.launches, self.clock_hz, Timer(*self.timer), own)
        return np.log(self.correction * np.where(self.timed, called_s, time_in_stream(device_s, self.launches, own)))

    def _constants(self, sums: Array) -> tuple[list[Array], list[Array]]:
        values = bounded(sums).T.copy()
        kernel, call = values[:_KERNEL_COUNT], values[_KERNEL_COUNT:]
        return [column[self.context] for column in kernel], [column[self.call_context] for column in call]

    def _kernel_s(self, constants: Iterable[Array]) -> Array:
        return time_kernel(self.work, self.rates, KernelConstants(*constants)).total

    def log_times(self, sums: Array) -> Array:
        kernel, call = self._constants(sums)
        return self._log_call(self._per_row(self._kernel_s(kernel)), call)

    def jacobian(self, sums: Array) -> sparse.csr_array:
        """Of log time by `sums`, from finite differences: one evaluation for each constant."""
        (kernel, call), (kernel_up, call_up) = self._constants(sums), self._constants(sums + NUDGE)
        kernel_s = self._kernel_s(kernel)
        device_s = self._per_row(kernel_s)
        log_s = self._log_call(device_s, call)
        by_device = ((self._log_call(device_s * (1 + NUDGE), call) - log_s) / np.maximum(device_s * NUDGE, 1e-30))[
            self.row
        ]
        slopes, rows, columns = [], [], []
        for column in range(len(NAMES)):
            if column < _KERNEL_COUNT:
                moved = [*kernel[:column], kernel_up[column], *kernel[column + 1 :]]
                change, row, context = (self._kernel_s(moved) - kernel_s) * by_device, self.row, self.context
            else:
                own = column - _KERNEL_COUNT
                change = self._log_call(device_s, [*call[:own], call_up[own], *call[own + 1 :]]) - log_s
                row, context = np.arange(len(log_s)), self.call_context
            felt = np.abs(change) > NUDGE * NUDGE
            slopes.append(change[felt] / NUDGE)
            rows.append(row[felt])
            columns.append(context[felt] * len(NAMES) + column)
        entries = np.concatenate(slopes), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(entries, shape=(len(log_s), sums.size))


def _prior(unknowns: _Unknowns, factors: Array) -> tuple[float, Array]:
    """The penalty, and its slope over each factor.

    It grows only linearly far out: quirks are rare and large, and must not drag their relatives along.
    """
    root = np.sqrt(1 + unknowns.precision * np.square(factors / TAIL))
    return float(TAIL**2 * root.sum()), unknowns.precision / root


def _errors(log_ratios: Array, relative: bool) -> tuple[Array, Array]:
    """Errors and their slopes by log time."""
    return (np.expm1(log_ratios), np.exp(log_ratios)) if relative else (log_ratios, np.ones_like(log_ratios))


def _step(winners: _Winners, unknowns: _Unknowns, factors: Array, log_s: Array, weights: Array, number: int) -> Array:
    # Early steps are short, or they would throw constants against their bounds. They also take the error in
    # logarithms: the relative error, which the last ones minimise, hardly pulls on a far too low prediction.
    damping, relative = FIRST_DAMPING * DAMPING_DECAY**number, number >= LOGARITHMIC_STEPS

    def cost(trial: Array) -> float:
        errors, _ = _errors(winners.log_times(unknowns.sums(trial)) - log_s, relative)
        return float(weights @ np.hypot(errors, NOISE) + _prior(unknowns, trial)[0])

    sums, summing = unknowns.sums(factors), unknowns.summing
    errors, slopes = _errors(winners.log_times(sums) - log_s, relative)
    reweighted = weights * slopes**2 / np.hypot(errors, NOISE)
    jacobian = winners.jacobian(sums)
    curvature = (jacobian.T @ sparse.diags_array(reweighted) @ jacobian).tocsr()
    stiffness = _prior(unknowns, factors)[1]
    gradient = summing.T @ (jacobian.T @ (reweighted * errors / slopes)) + stiffness * factors
    ridge = stiffness + damping * unknowns.precision
    shape = (len(factors), len(factors))
    normal = LinearOperator(shape, lambda x: summing.T @ (curvature @ (summing @ x)) + ridge * x, dtype=float)
    scale = sparse.diags_array(1 / (summing.T @ curvature.diagonal() + ridge))
    direction, _ = cg(normal, -gradient, rtol=1e-3, maxiter=300, M=scale)
    best, best_cost = factors, cost(factors)
    for length in (1.0, 0.5, 0.25, 0.1, 0.03):
        trial_cost = cost(factors + length * direction)
        if trial_cost < best_cost:
            best, best_cost = factors + length * direction, trial_cost
        elif best is not factors:
            break
    return best


def _with_factors(base: Calibration, unknowns: _Unknowns, factors: Array) -> Calibration:
    table = {key: dict(own) for key, own in base.log_factors.items()}
    for index in np.flatnonzero(np.abs(factors) >= SMALLEST_FACTOR):
        key, name = unknowns.keys[index]
        own = table.setdefault(key, {})
        own[name] = round(own.get(name, 0.0) + float(factors[index]), 3)
    return msgspec.structs.replace(base, log_factors=table)


def row_weights(samples: Samples) -> Array:
    """A large table repeats its own quirks, so its rows count for less."""
    sizes = samples.rows.groupby("table").table.transform("size").to_numpy()
    weights: Array = np.minimum(np.sqrt(FULL_WEIGHT_ROWS / sizes), MAX_WEIGHT)
    return weights


def fit_factors(
    samples: Samples, weights: Array, levels: Levels, base: Calibration, advance: Callable[[], None] = lambda: None
) -> Calibration:
    """`base` with factors added at `levels`. A row of weight 0 has no influence. `advance` follows each round."""
    unknowns = _unknowns(samples, levels, base)
    log_s = np.log(samples.rows.time_s.to_numpy())
    factors = np.zeros(len(unknowns.keys))
    as_recorded = samples.as_recorded()
    for round_ in range(ROUNDS):
        own = as_recorded if round_ < RECORDED_ROUNDS else samples
        winners = _Winners(own, weights, _with_factors(base, unknowns, factors), unknowns)
        for step in range(STEPS_PER_ROUND):
            factors = _step(winners, unknowns, factors, log_s, weights, round_ * STEPS_PER_ROUND + step)
        advance()
    return _with_factors(base, unknowns, factors)
