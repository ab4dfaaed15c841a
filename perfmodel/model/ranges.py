"""How far to trust an estimate: 80% ranges, by how near the nearest measurement is."""

import numpy as np

from perfmodel.gpuspecs.gpu import Array
from perfmodel.model.calibration import Calibration
from perfmodel.model.estimate import Calls
from perfmodel.model.problems import detail_of, same_kernels

TIERS = ("board", "architecture", "unmeasured")
NETWORK = "network"
UNKNOWN_RANGE = (0.5, 2.0)  # assumed, for a calibration that was never cross-validated on that kind


def evidence(calls: Calls) -> tuple[str, str]:
    """What measuring these calls tells of, for the tiers `board` and `architecture`."""
    problem, gpu = calls.problem, calls.target.gpu
    what = f"{problem.kind} {detail_of(problem)} {same_kernels(problem.dtype)}"
    return f"{what} {gpu.board or gpu.id}", f"{what} {gpu.design}"


def tier(calls: Calls, measured: frozenset[str]) -> str:
    return next((name for name, key in zip(TIERS, evidence(calls), strict=False) if key in measured), TIERS[-1])


def range_keys(calls: Calls, tier_name: str) -> tuple[str, str]:
    """The residuals of one stack under one timer, and those of the whole kind to fall back on."""
    general = f"{calls.problem.kind} {tier_name}"
    forced = " forced" if calls.target.algorithm else ""
    return f"{general} {calls.stack_label()} {calls.timing}{forced}", general


def range_factors(calls: Calls, calibration: Calibration) -> tuple[float, float]:
    """The factors that turn a time into the ends of its range."""
    keys = range_keys(calls, tier(calls, calibration.measured))
    return next((calibration.ranges[key] for key in keys if key in calibration.ranges), UNKNOWN_RANGE)


def with_range(time_s: Array, calls: Calls, calibration: Calibration) -> Array:
    """The times, their low ends and their high ends, as three rows."""
    return np.multiply.outer((1, *range_factors(calls, calibration)), time_s)
