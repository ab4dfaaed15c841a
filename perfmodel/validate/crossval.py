"""Fits a calibration from nothing, and finds its errors on shapes and GPUs that the fit has not seen."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from perfmodel.gpuspecs.gpu import Array
from perfmodel.model.calibration import Calibration
from perfmodel.model.constants import LEVELS
from perfmodel.model.ranges import TIERS, evidence, range_keys, tier
from perfmodel.model.rows import Indices
from perfmodel.model.table import TableOptions
from perfmodel.validate.boosting import fit_corrections
from perfmodel.validate.fit import fit_factors, row_weights
from perfmodel.validate.roofline import roofline_seconds
from perfmodel.validate.samples import Samples, collect_samples
from perfmodel.validate.scores import summarise

FOLDS = {"shapes": 6, "gpus": 7}
RANGE_TAIL, MIN_RANGE_TAIL = 0.1, 0.06
MIN_RANGE_ROWS = 100
MIN_CORRECTION_GAIN = 0.02
MAX_WORKERS = 6  # each holds all the lowered rows
Progress = Callable[[int, int], None]
"""Told how many parts of how many are done."""


class Refit(NamedTuple):
    calibration: Calibration
    held_out: pd.DataFrame
    """Each row of the samples once for each split, as the fit without its fold predicts it."""


def measured_by(samples: Samples, weights: Array) -> frozenset[str]:
    return frozenset(key for batch in samples.batches if weights[batch.rows].any() for key in evidence(batch.calls))


def _folds(rows: pd.DataFrame, split: str) -> Indices:
    """GPUs are dealt out in order of architecture and size of table, so that siblings land in different folds."""
    if split == "shapes":
        return np.asarray(rows["shape"] % FOLDS[split], np.intp)
    sizes = rows.groupby(["architecture", "gpu"]).size().reset_index(name="size")
    order = sizes.sort_values(["architecture", "size", "gpu"]).gpu
    return np.asarray(rows.gpu.map({gpu: index % FOLDS[split] for index, gpu in enumerate(order)}), np.intp)


def _fit_without(
    tables: Mapping[str, pd.DataFrame], options: TableOptions, split: str, fold: int
) -> tuple[str, pd.DataFrame]:
    """The calibration as JSON, and the predictions for the rows left out: none if `split` is empty."""
    samples = collect_samples(tables, options)
    held = _folds(samples.rows, split) == fold if split else np.zeros(len(samples.rows), bool)
    if held.all() or (split and not held.any()):
        return "", pd.DataFrame()
    weights = row_weights(samples) * ~held
    constants = fit_factors(samples, weights, LEVELS, Calibration(1, measured=measured_by(samples, weights)))
    calibration = fit_corrections(samples, weights, constants)
    if not split:
        return calibration.to_json(), pd.DataFrame()
    labels = np.empty((len(samples.rows), 4), object)
    for batch in samples.batches:
        nearest = tier(batch.calls, calibration.measured)
        labels[batch.rows] = nearest, *range_keys(batch.calls, nearest), batch.calls.correction_key()
    family = samples.rows.table + " " + samples.rows.architecture
    predicted = samples.rows.assign(
        split=split, fold=fold, tier=labels[:, 0], range_key=labels[:, 1], kind_key=labels[:, 2],
        row=samples.rows.index, correction_key=labels[:, 3], has_sibling=family.isin(family[~held]),
        predicted_s=samples.predict(calibration), uncorrected_s=samples.predict(constants),
        roofline_s=roofline_seconds(samples, ~held),
    )  # fmt: skip
    return "", predicted[held]


def range_of(ratios: pd.Series, groups: int) -> tuple[float, float]:
    """The rows of one group err together, so the tails are set as conformal prediction would for that few.

    The range always holds the prediction itself.
    """
    tail = max(1 - (1 - RANGE_TAIL) * (1 + 1 / groups), MIN_RANGE_TAIL)
    low, high = np.quantile(ratios, (tail, 1 - tail))
    return round(min(float(low), 1), 4), round(max(float(high), 1), 4)


def residual_ranges(held_out: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """By range key. A tier with no nearer measurement is never narrower than one with."""
    ratios = held_out.time_s / held_out.predicted_s
    ranges = {
        str(key): range_of(own, held_out["shape"].loc[own.index].nunique())
        for column in ("kind_key", "range_key")
        for key, own in ratios.groupby(held_out[column])
        if len(own) >= MIN_RANGE_ROWS
    }
    for nearer, further in pairwise(TIERS):
        for key in [key for key in ranges if key.split()[1] == nearer]:
            wider = key.replace(nearer, further, 1)
            found = ranges.get(wider) or ranges.get(" ".join(wider.split()[:2]))
            if found:
                ranges[wider] = min(found[0], ranges[key][0]), max(found[1], ranges[key][1])
    return ranges


def _winning_corrections(held_out: pd.DataFrame) -> set[str]:
    """Those that lower the error on unseen shapes."""
    rows = held_out[held_out.split == "shapes"]
    errors = (rows[["predicted_s", "uncorrected_s"]].div(rows.time_s, axis=0) - 1).abs()
    means = errors.groupby(rows.correction_key).mean()
    return set(means.index[means.predicted_s < means.uncorrected_s * (1 - MIN_CORRECTION_GAIN)])


def refit(tables: Mapping[str, pd.DataFrame], options: TableOptions, progress: Progress) -> Refit:
    """`tables` hold kernels. Every fit starts from the constants' starting values, so no fold sees another."""
    from joblib import Parallel, cpu_count, delayed, parallel_config

    jobs = [("", 0), *((split, fold) for split, count in FOLDS.items() for fold in range(count))]
    results = []
    progress(0, len(jobs))
    # One thread each: sums then come out the same on every run.
    with parallel_config("loky", inner_max_num_threads=1):
        workers = Parallel(int(np.clip(cpu_count(), 2, MAX_WORKERS)), return_as="generator")
        for result in workers(delayed(_fit_without)(tables, options, *job) for job in jobs):
            results.append(result)
            progress(len(results), len(jobs))
    held_out = pd.concat([rows for _, rows in results], ignore_index=True)
    calibration = msgspec.json.decode(results[0][0], type=Calibration)
    if held_out.empty:
        return Refit(calibration.uncorrected(), held_out)
    winning = _winning_corrections(held_out)
    held_out["predicted_s"] = held_out.predicted_s.where(held_out.correction_key.isin(winning), held_out.uncorrected_s)
    corrections = {key: trees for key, trees in calibration.corrections.items() if key in winning}
    ranges = residual_ranges(held_out)
    return Refit(msgspec.structs.replace(calibration, corrections=corrections, ranges=ranges), held_out)


def _with_ranges(held_out: pd.DataFrame) -> pd.DataFrame:
    """Each fold's ranges come from the residuals of the other rows."""
    parts = []
    for _, own in held_out.groupby(["split", "fold"]):
        ranges = residual_ranges(held_out[~held_out.row.isin(own.row)])
        keys = zip(own.range_key, own.kind_key, strict=True)
        low, high = np.transpose([ranges.get(key, ranges.get(kind, (np.nan, np.nan))) for key, kind in keys])
        parts.append(own.assign(low=own.predicted_s * low, high=own.predicted_s * high))
    return pd.concat(parts)


def score_held_out(held_out: pd.DataFrame) -> pd.DataFrame:
    """For each table: new shapes, new GPUs with another of their architecture in that table, and the rest."""
    if held_out.empty:
        return pd.DataFrame()
    rows = _with_ranges(held_out).rename(columns={"time_s": "measured", "predicted_s": "predicted"})
    rows["new"] = np.select([rows.split == "shapes", ~rows.has_sibling], ["shapes", "architecture"], "gpu")
    records = []
    for (table, new), own in rows.groupby(["table", "new"]):
        others = {
            f"{name}_error_percent": 100 * (own[f"{name}_s"] / own.measured - 1).abs().mean()
            for name in ("uncorrected", "roofline")
        }
        records.append({"table": table, "new": new} | summarise(own) | others)
    scores = pd.DataFrame(records).drop(columns="unpredicted")
    return scores.sort_values(["table", "new"], ascending=[True, False], ignore_index=True)
