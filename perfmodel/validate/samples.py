"""Measured rows, lowered once, with what a fit and its cross-validation need to know of each."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfmodel.gpuspecs.errors import InputError
from perfmodel.gpuspecs.gpu import Array
from perfmodel.model.calibration import Calibration
from perfmodel.model.estimate import Calls, estimate
from perfmodel.model.kernels.kernel import Plan
from perfmodel.model.kernels.lower import lower
from perfmodel.model.rows import Indices
from perfmodel.model.table import TableOptions
from perfmodel.validate.batches import numbers, split_table, texts

# What makes two rows the same shape. Batch size, pass and GPU do not count, and a GEMM's n and k may swap.
SHAPE_FIELDS = {
    "conv": ("c", "h", "w", "k", "r", "s", "stride_h", "groups"),
    "gemm": ("n", "k"),
    "rnn": ("cell", "hidden"),
    "attention": ("heads", "q_len", "kv_len"),
    "pointwise": ("op", "cols"),
}


class LoweredBatch(NamedTuple):
    rows: Indices
    calls: Calls
    plans: list[Plan]


class Samples(NamedTuple):
    rows: pd.DataFrame
    """table, line (from 0), kind, gpu, architecture, shape (a hash), algorithm (if recorded) and time_s."""
    batches: list[LoweredBatch]

    def as_recorded(self) -> "Samples":
        """With only the algorithm that ran, for the rows that name one which the model has."""
        batches, recorded = [], self.rows.algorithm.to_numpy()
        for batch in self.batches:
            ran = [recorded[batch.rows[plan.rows]] == plan.algorithm for plan in batch.plans]
            known = np.zeros(batch.calls.size, bool)
            for plan, own in zip(batch.plans, ran, strict=True):
                known[plan.rows[own]] = True
            plans = [  # a workspace of NaN is within no limit
                plan._replace(workspace_bytes=np.where(own | ~known[plan.rows], plan.workspace_bytes, np.nan))
                for plan, own in zip(batch.plans, ran, strict=True)
            ]
            batches.append(batch._replace(plans=plans))
        return self._replace(batches=batches)

    def predict(self, calibration: Calibration) -> Array:
        time_s = np.empty(len(self.rows))
        for batch in self.batches:
            time_s[batch.rows] = estimate(batch.calls, calibration, batch.plans).time_s
        return time_s


def _shape_hashes(calls: Calls) -> list[int]:
    fields = (np.broadcast_to(getattr(calls.problem, name), calls.size) for name in SHAPE_FIELDS[calls.problem.kind])
    shapes = zip(*(field.tolist() for field in fields), strict=True)
    return [zlib.crc32(repr(sorted(shape) if calls.problem.kind == "gemm" else shape).encode()) for shape in shapes]


def collect_samples(tables: Mapping[str, pd.DataFrame], options: TableOptions) -> Samples:
    """Every row of a kernel table that has a time and that the model can predict."""
    parts, batches, count = [], [], 0
    for name, frame in tables.items():
        time_us = numbers(frame, "time_us")
        algorithms = np.strings.lower(texts(frame, "algo").astype(str))
        lines = np.flatnonzero(np.isfinite(time_us) & (time_us > 0))
        for rows, calls in split_table(frame.iloc[lines], options).batches:
            plans = list(lower(calls.problem, calls.target, calls.size))
            covered = np.unique(np.concatenate([rows[:0], *(plan.rows for plan in plans)]))
            if not len(covered):
                continue
            if len(covered) < calls.size:
                rows, calls = rows[covered], calls.select(covered)
                plans = list(lower(calls.problem, calls.target, calls.size))
            batches.append(LoweredBatch(np.arange(count, count + calls.size), calls, plans))
            count += calls.size
            part = {
                "table": name,
                "line": lines[rows],
                "kind": calls.problem.kind,
                "gpu": calls.target.gpu.id,
                "architecture": calls.target.gpu.design,
                "shape": _shape_hashes(calls),
                "algorithm": algorithms[lines[rows]],
                "time_s": time_us[lines[rows]] * 1e-6,
            }
            parts.append(pd.DataFrame(part))
    if not parts:
        raise InputError("no row has both a time_us and a kernel shape that the model can predict")
    return Samples(pd.concat(parts, ignore_index=True), batches)
