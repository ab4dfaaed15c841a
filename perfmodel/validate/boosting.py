"""Fits the correction's trees to what the fitted constants leave unexplained."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from perfmodel.gpuspecs.gpu import Array
from perfmodel.model.calibration import Calibration
from perfmodel.model.correction import LEAF_UNIT, MAX_FACTOR, Trees, label_features, scope, shape_features
from perfmodel.model.estimate import estimate
from perfmodel.validate.fit import NOISE
from perfmodel.validate.samples import LoweredBatch, Samples

# Between stages the model chooses its algorithms again, and the rows are weighted by their new errors.
STAGES = 4
TREES_PER_STAGE = {"gemm": 50, "conv": 40, "attention": 50, "pointwise": 20}
SETTINGS = {
    "learning_rate": 0.12,
    "max_leaf_nodes": 31,
    "min_samples_leaf": 15,
    "max_bins": 127,
    "max_features": 0.5,
}

Split = tuple[str, float, int]  # feature, threshold, the bits of the leaves on its left
Tree = tuple[list[Split], list[int]]


def flatten(model: Any, names: list[str]) -> Iterator[Tree]:
    """The trees of a HistGradientBoostingRegressor, which shows them only privately; a test pins the layout."""
    for index, (predictor,) in enumerate(model._predictors):
        splits: list[Split] = []
        leaves: list[int] = []
        _walk(predictor.nodes, 0, names, model._baseline_prediction.item() * (index == 0), splits, leaves)
        yield splits, leaves


def _walk(
    nodes: Any, at: int, names: list[str], baseline: float, splits: list[Split], leaves: list[int]
) -> None:
    node, first = nodes[at], len(leaves)
    if node["is_leaf"]:
        leaves.append(round((node["value"] + baseline) / LEAF_UNIT))
        return
    _walk(nodes, node["left"], names, baseline, splits, leaves)
    splits.append((names[node["feature_idx"]], float(node["num_threshold"]), 2 ** len(leaves) - 2**first))
    _walk(nodes, node["right"], names, baseline, splits, leaves)


def pack(trees: list[Tree], scopes: list[str]) -> Trees:
    cuts = sorted({(name, threshold) for splits, _ in trees for name, threshold, _ in splits})
    position = {cut: index for index, cut in enumerate(cuts)}
    thresholds: dict[str, list[float]] = {}
    for name, threshold in cuts:
        thresholds.setdefault(name, []).append(threshold)
    every = [(number, split) for number, (splits, _) in enumerate(trees) for split in splits]
    return Trees(
        scopes=scopes,
        features=list(thresholds),
        thresholds=list(thresholds.values()),
        split_threshold=[position[split[:2]] for _, split in every],
        split_tree=[number for number, _ in every],
        split_left=[split[2] for _, split in every],
        leaves=[leaves for _, leaves in trees],
    )


def _features(batch: LoweredBatch) -> pd.DataFrame:
    calls = batch.calls
    labels = label_features(calls.problem, calls.stack_label(), calls.target.gpu.compute_capability)
    return pd.DataFrame(shape_features(calls.problem) | labels, index=batch.rows)


def _fit_kind(kind: str, samples: Samples, weights: Array, calibration: Calibration) -> Calibration:
    from sklearn.ensemble import HistGradientBoostingRegressor

    batches = [
        batch for batch in samples.batches if batch.calls.problem.kind == kind and weights[batch.rows].any()
    ]
    if not batches:
        return calibration
    scopes = sorted({scope(batch.calls.problem, batch.calls.stack_label()) for batch in batches})
    shapes = pd.concat(map(_features, batches)).fillna(0)
    rows = shapes.index.to_numpy()
    used = weights[rows] > 0
    trees: list[Tree] = []
    for _ in range(STAGES):
        chosen = [estimate(batch.calls, calibration, batch.plans) for batch in batches]
        algorithms = pd.get_dummies(
            np.concatenate([own.algorithm for own in chosen]), "algorithm", "=", dtype=float
        )
        features = np.hstack([shapes.to_numpy(float), algorithms.to_numpy()])[used]
        ratios = (np.concatenate([own.time_s for own in chosen]) / samples.rows.time_s.to_numpy()[rows])[used]
        errors = np.clip(np.log(ratios), -np.log(MAX_FACTOR), np.log(MAX_FACTOR))
        model = HistGradientBoostingRegressor(
            max_iter=TREES_PER_STAGE[kind], early_stopping=False, random_state=0, **SETTINGS
        )
        model.fit(features, -errors, weights[rows][used] * np.exp(errors) / np.hypot(errors, 2 * NOISE))
        trees += flatten(model, [*shapes.columns, *algorithms.columns])
        if not any(splits for splits, _ in trees):
            break
        packed = msgspec.Raw(msgspec.json.encode(pack(trees, scopes)))
        calibration = msgspec.structs.replace(
            calibration, corrections=calibration.corrections | {kind: packed}
        )
    return calibration


def fit_corrections(samples: Samples, weights: Array, calibration: Calibration) -> Calibration:
    for kind in TREES_PER_STAGE:
        calibration = _fit_kind(kind, samples, weights, calibration)
    return calibration
