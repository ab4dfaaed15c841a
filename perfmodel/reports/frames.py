"""A DataFrame in any output format."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from perfmodel.model.rows import chunks
from perfmodel.reports.data import csv_cell, csv_lines
from perfmodel.reports.records import render

CHUNK_ROWS = 1 << 15  # keeps the text of a large table out of memory
EXACT = 2.0**53  # whole floats below this are integers


def _cells(column: "pd.Series[Any]") -> list[str]:
    """As `csv_cell` of each value, but in bulk: formatting cell by cell takes longer than the model."""
    if column.dtype != float:
        codes, values = pd.factorize(column)  # a missing value gets -1
        cells: list[str] = np.array([*map(csv_cell, values.tolist()), ""], object)[codes].tolist()
        return cells
    numbers = column.to_numpy()
    whole = (np.abs(numbers) < EXACT) & (numbers == np.floor(numbers))
    texts = np.empty(len(numbers), object)
    texts[whole] = list(map(str, numbers[whole].astype(np.int64).tolist()))
    texts[~whole] = list(map(csv_cell, numbers[~whole].tolist()))
    return list(texts)


def render_frame(frame: pd.DataFrame, key: str, output_format: str, footer: str = "") -> Iterator[str]:
    """The text, in pieces. `key` names the list in JSON, and `footer` explains the table."""
    header = list(frame.columns)
    if output_format != "csv":
        records = [dict(zip(header, row, strict=True)) for row in frame.to_numpy(object).tolist()]
        yield render(records, key, output_format, footer)
        return
    yield csv_lines([map(csv_cell, header)])
    for rows in chunks(len(frame), CHUNK_ROWS):
        yield csv_lines(zip(*(_cells(column) for _, column in frame.iloc[rows].items()), strict=True))
