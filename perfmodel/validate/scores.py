"""Errors of predictions against measurements."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from perfmodel.gpuspecs.errors import InputError
from perfmodel.model.calibration import Calibration
from perfmodel.model.table import OUTCOMES, TableOptions, table_kind
from perfmodel.validate.batches import numbers, texts
from perfmodel.validate.predict import predict_table

CLOSE = 0.1
COLUMNS = (
    "table", "kind", "quantity", "gpu", "rows", "unpredicted",
    "mean_error_percent", "median_error_percent", "bias_percent", "within_10_percent", "in_range_percent",
)  # fmt: skip


def summarise(rows: pd.DataFrame) -> dict[str, Any]:
    """Of rows with `measured`, `predicted`, `low` and `high`. Bias is the geometric mean ratio, less 1."""
    known = rows[rows.predicted.notna() & rows.measured.notna()]
    ratios = known.predicted / known.measured
    errors = (ratios - 1).abs()
    inside = ((known.low <= known.measured) & (known.measured <= known.high))[known.low.notna()]
    return {
        "rows": len(known),
        "unpredicted": len(rows) - len(known),
        "mean_error_percent": 100 * errors.mean(),
        "median_error_percent": 100 * errors.median() if len(known) else np.nan,
        "bias_percent": 100 * np.expm1(pd.Series(np.log(ratios[ratios > 0])).mean()),
        "within_10_percent": 100 * (errors <= CLOSE).mean(),
        "in_range_percent": 100 * inside.mean(),
    }


def _compared(name: str, frame: pd.DataFrame, options: TableOptions, calibration: Calibration) -> list[pd.DataFrame]:
    try:
        kind, predicted = table_kind(frame.columns), predict_table(frame, options, calibration)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    gpus = [gpu.lower() for gpu in texts(frame, "gpu")]
    parts = []
    for quantity in (quantity for quantity in OUTCOMES if quantity in frame):
        timed, measured = quantity == "time_us", numbers(frame, quantity)
        part = pd.DataFrame(
            {
                "table": name, "kind": kind, "quantity": quantity, "gpu": gpus,
                "error": texts(predicted, "error"),
                "measured": np.where(np.isinf(measured), np.nan, measured),
                "predicted": numbers(predicted, "predicted_us" if timed else f"predicted_{quantity}"),
                "low": numbers(predicted, "low_us") if timed else np.nan,
                "high": numbers(predicted, "high_us") if timed else np.nan,
            }
        )  # fmt: skip
        parts.append(part[(measured > 0) | np.isinf(measured)])  # what is no number counts as left out
    if not any(part.measured.notna().any() for part in parts):
        raise InputError(f"{name}: no measurement to compare with: fill a time_us column")
    return parts


def score_tables(tables: Mapping[str, pd.DataFrame], options: TableOptions, calibration: Calibration) -> pd.DataFrame:
    """A row for each table and measured quantity over `all` GPUs, and one for each of its GPUs."""
    compared = (_compared(name, frame, options, calibration) for name, frame in tables.items())
    parts = [part for own in compared for part in own if len(part)]
    if all((part.error != "").all() for part in parts):
        raise InputError(f"{parts[0].table.iloc[0]}: no row can be predicted: {parts[0].error.iloc[0]}")
    records = []
    for part in parts:
        labels = part[["table", "kind", "quantity"]].iloc[0].to_dict()
        groups = [("all", part), *part[part.gpu != ""].groupby("gpu")]
        records += [labels | {"gpu": gpu} | summarise(rows) for gpu, rows in groups]
    return pd.DataFrame(records, columns=list(COLUMNS))
