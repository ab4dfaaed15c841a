"""Fits the correction's trees to what the fitted constants leave unexplained."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from perfmodel.gpuspecs.gpu import Array
from perfmodel.model.calibration import Calibration
from perfmodel.model.correction import (
    LEAF,
    LEAF_UNIT,
    MAX_FACTOR,
    MAX_LEAVES,
    MIN_FACTOR,
    SPLIT,
    Trees,
    label_features,
    scope,
    shape_features,
)
from perfmodel.model.estimate import estimate
from perfmodel.validate.fit import NOISE
from perfmodel.validate.samples import LoweredBatch, Samples

# Between stages the model chooses its algorithms again, and the rows are weighted by their new errors.
STAGES = 4
ROWS_PER_TREE, MAX_TREES = 25, 400
BINS = 127
MIN_ROWS = 500  # of a kind and stack; fewer have too few shapes to learn from
SETTINGS = {"learning_rate": 0.1, "max_leaf_nodes": MAX_LEAVES, "min_samples_leaf": 10, "max_features": 0.5}

Split = tuple[str, float, int, int]  # feature, threshold, the first leaf on its left and on its right
Tree = tuple[list[Split], list[int]]


def flatten(model: Any, names: list[str]) -> Iterator[Tree]:
    """The trees of a HistGradientBoostingRegressor, which shows them only privately; a test pins the layout."""
    for index, (predictor,) in enumerate(model._predictors):
        splits: list[Split] = []
        leaves: list[int] = []
        _walk(predictor.nodes, 0, names, model._baseline_prediction.item() * (index == 0), splits, leaves)
        yield splits, leaves


def _walk(nodes: Any, at: int, names: list[str], baseline: float, splits: list[Split], leaves: list[int]) -> None:
    node, first = nodes[at], len(leaves)
    if node["is_leaf"]:
        leaves.append(round((node["value"] + baseline) / LEAF_UNIT))
        return
    _walk(nodes, node["left"], names, baseline, splits, leaves)
    splits.append((names[node["feature_idx"]], float(node["num_threshold"]), first, len(leaves)))
    _walk(nodes, node["right"], names, baseline, splits, leaves)


def pack(trees: list[Tree], scopes: list[str]) -> Trees:
    cuts = sorted({(name, threshold) for splits, _ in trees for name, threshold, *_ in splits})
    position = {cut: index for index, cut in enumerate(cuts)}
    thresholds: dict[str, list[float]] = {}
    for name, threshold in cuts:
        thresholds.setdefault(name, []).append(threshold)
    every = [(number, position[split[:2]], *split[2:]) for number, (own, _) in enumerate(trees) for split in own]
    values = np.array([leaves + [0] * (MAX_LEAVES - len(leaves)) for _, leaves in trees], LEAF)
    return Trees(
        scopes, list(thresholds), list(thresholds.values()), np.array(every, SPLIT).tobytes(), values.tobytes()
    )


def _features(batch: LoweredBatch) -> pd.DataFrame:
    calls = batch.calls
    labels = label_features(calls.problem, calls.target.gpu.compute_capability)
    return pd.DataFrame(shape_features(calls.problem) | labels, index=batch.rows)


def _snapped(values: Array) -> Array:
    """Each value's nearest of a few quantiles. scikit-learn's own weighted binning takes longer than the fit."""
    levels = np.unique(values)
    if len(levels) > BINS:
        levels = np.unique(np.quantile(values, np.linspace(0, 1, BINS), method="nearest"))
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]


def _fit_trees(
    key: str, batches: list[LoweredBatch], samples: Samples, weights: Array, calibration: Calibration
) -> Calibration:
    from sklearn.ensemble import HistGradientBoostingRegressor

    scopes = sorted({scope(batch.calls.problem, batch.calls.target.gpu.compute_capability) for batch in batches})
    shapes = pd.concat(map(_features, batches)).fillna(0)
    rows = shapes.index.to_numpy()
    used = weights[rows] > 0
    binned = np.apply_along_axis(_snapped, 0, shapes.to_numpy(float)[used])
    count = min(int(used.sum()) // ROWS_PER_TREE, MAX_TREES) // STAGES
    trees: list[Tree] = []
    for _ in range(STAGES):
        chosen = [estimate(batch.calls, calibration, batch.plans) for batch in batches]
        algorithms = pd.get_dummies(np.concatenate([own.algorithm for own in chosen]), "algorithm", "=", dtype=float)
        features = np.hstack([binned, algorithms.to_numpy()[used]])
        ratios = (np.concatenate([own.time_s for own in chosen]) / samples.rows.time_s.to_numpy()[rows])[used]
        errors = np.clip(np.log(ratios), -np.log(MAX_FACTOR), -np.log(MIN_FACTOR))
        model = HistGradientBoostingRegressor(max_iter=count, early_stopping=False, random_state=0, **SETTINGS)
        model.fit(features, -errors, weights[rows][used] * np.exp(errors) / np.hypot(errors, 2 * NOISE))
        trees += flatten(model, [*shapes.columns, *algorithms.columns])
        if not any(splits for splits, _ in trees):
            break
        calibration = msgspec.structs.replace(
            calibration, corrections=calibration.corrections | {key: pack(trees, scopes)}
        )
    return calibration


def fit_corrections(samples: Samples, weights: Array, calibration: Calibration) -> Calibration:
    """One set of trees for each kind of problem and stack with enough rows."""
    groups: dict[str, list[LoweredBatch]] = defaultdict(list)
    for batch in samples.batches:
        if weights[batch.rows].any():
            groups[batch.calls.correction_key()].append(batch)
    for key, batches in groups.items():
        if sum(np.count_nonzero(weights[batch.rows]) for batch in batches) >= MIN_ROWS:
            calibration = _fit_trees(key, batches, samples, weights, calibration)
    return calibration
