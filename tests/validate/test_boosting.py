"""The packed trees against scikit-learn's own."""

import msgspec
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from perfmodel.model.correction import LEAF_UNIT, MAX_FACTOR, MIN_FACTOR, Trees
from perfmodel.validate.boosting import SETTINGS, flatten, pack

NAMES, COUNT = ["m", "n", "flag"], 25
ROUNDING = COUNT * LEAF_UNIT / 2


def fitted(scale):
    rng = np.random.default_rng(0)
    features = rng.integers(0, (500, 40, 2), (2000, 3)).astype(float)
    target = scale * (np.sin(features[:, 0] / 50) + features[:, 2] * (features[:, 1] > 20) + 0.3)
    model = HistGradientBoostingRegressor(max_iter=COUNT, random_state=0, **SETTINGS).fit(features, target)
    stored = msgspec.json.encode(pack(list(flatten(model, NAMES)), []))
    return model, msgspec.json.decode(stored, type=Trees), rng.integers(-9, (1100, 90, 3), (3000, 3)) / 2


def log_factor(trees, features, names=NAMES, **further):
    masks = trees.reachable(dict(zip(names, features.T, strict=False)), len(features))
    return np.log(trees.factors(masks, np.arange(len(features)), trees.reachable(further, 1)))


def test_packed_trees_predict_as_the_model_does():
    model, trees, features = fitted(0.2)  # halves lie exactly on thresholds
    np.testing.assert_allclose(log_factor(trees, features), model.predict(features), atol=ROUNDING)


def test_masks_of_separate_features_combine():
    model, trees, features = fitted(0.2)
    features[:, 2] = 1
    combined = log_factor(trees, features, ("m", "n"), flag=1)
    np.testing.assert_allclose(combined, model.predict(features), atol=ROUNDING)


def test_the_factor_is_bounded():
    _, trees, features = fitted(1.5)
    factors = np.exp(log_factor(trees, features))
    assert (factors.min(), factors.max()) == pytest.approx((MIN_FACTOR, MAX_FACTOR))
