import pandas as pd
import pytest

import perfmodel as pm

SHAPES = pd.DataFrame({"gpu": ["v100", "v100", "t4", "t4"], "m": [256, 512, 1024, 2048], "n": 512, "k": 512})


def test_the_scores_of_known_ratios():
    measured = SHAPES.assign(time_us=pm.predict(SHAPES).predicted_us / [1, 1, 8, 0.125])
    assert pm.validate(measured).set_index("gpu").loc["all"].iloc[3:].to_dict() == pytest.approx(
        {
            "rows": 4, "unpredicted": 0, "mean_error_percent": (700 + 87.5) / 4, "bias_percent": 0,
            "median_error_percent": 87.5 / 2, "within_10_percent": 50, "in_range_percent": 50,
        }
    )  # fmt: skip


def test_a_measurement_that_is_no_number_counts_as_left_out():
    scores = pm.validate(SHAPES.assign(time_us=["20", "#REF!", "", "300"]))
    assert scores.loc[0, ["rows", "unpredicted"]].tolist() == [2, 1]


def test_a_categorical_gpu_may_be_missing():
    table = SHAPES.assign(gpu=pd.Categorical(["v100", None, None, None]), time_us=50)
    assert pm.validate(table, gpu="t4").set_index("gpu").rows.to_dict() == {"all": 4, "v100": 1}
