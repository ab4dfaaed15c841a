"""Reads tables of shapes and measurements as people and spreadsheets save them."""

import csv
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from perfmodel.gpuspecs.errors import InputError
from perfmodel.gpuspecs.yamlfile import read_bytes
from perfmodel.model.table import KINDS, MEASURED_COLUMNS, table_kind

MAX_FILE_BYTES = 1 << 30
MAX_LINES_ABOVE_HEADER = 100
SEPARATORS = ",;\t|"
TableLike = str | os.PathLike[str] | pd.DataFrame
_THOUSANDS = r"[1-9]\d{0,2}(?:%s\d{3})+"
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}](?=\d{3}(?!\d))")


def column_name(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def _plain_names(columns: Iterable[object]) -> list[str]:
    names = [column_name(name) for name in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise InputError(f"the column {repeated[0]!r} is given twice")
    return names


def with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(_plain_names(frame.columns), axis="columns")


def _find_header(text: io.TextIOWrapper) -> tuple[int, str, list[str]]:
    """The first line that names the columns of some kind of table, with its separator."""
    widest: list[str] = []
    for number, line in zip(range(MAX_LINES_ABOVE_HEADER), iter(text.readline, ""), strict=False):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = set(map(column_name, cells))
            if any(names.issuperset(kind.required) for kind in KINDS.values()):
                _plain_names(cells)  # refuses a repeated name
                return number + 1, separator, [cell.strip() for cell in cells]
            widest = max(widest, cells, key=len)
    table_kind(map(column_name, widest))  # names what the likeliest header lacks
    raise InputError("no header")


def _with_plain_numbers(frame: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Rewrites decimal commas and thousands marks. The file's unambiguous numbers tell which is which."""
    numeric = {*KINDS[table_kind(map(column_name, frame.columns))].sizes, *MEASURED_COLUMNS}
    columns = [name for name in frame.columns if column_name(name) in numeric]
    given = pd.Series(pd.unique(frame[columns].to_numpy().ravel()), dtype=str)
    cells = given.str.strip().str.replace(_SPACED_THOUSANDS, "", regex=True)
    grouped = cells.str.fullmatch(_THOUSANDS % "[.,]")
    decimals = {mark for mark in ".," if cells[~grouped].str.fullmatch(rf"[\d.,]*\{mark}\d+([eE].*)?").any()}
    if not decimals and separator == ",":
        decimals = {"."}
    if len(decimals) != 1 and (unclear := cells[grouped | cells.str.fullmatch(r"\d+,\d+")]).size:
        raise InputError(f"{unclear.iloc[0]!r} is ambiguous: write numbers with a decimal point and no thousands mark")
    decimal, thousands = (",", ".") if decimals == {","} else (".", ",")
    marked = cells.str.fullmatch(_THOUSANDS % re.escape(thousands) + rf"(?:\{decimal}\d*)?")
    cells = cells.mask(marked, cells.str.replace(thousands, "")).str.replace(decimal, ".")
    if changed := dict(zip(given[cells != given], cells[cells != given], strict=True)):
        for name in columns:
            frame[name] = [changed.get(cell, cell) for cell in frame[name].tolist()]
    return frame


def _parse(text: io.TextIOWrapper) -> pd.DataFrame:
    header_line, separator, names = _find_header(text)
    rows = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []
    lines, width, next_line = [], len(names), header_line + 1
    try:
        for row in rows:
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    raise csv.Error(f"{len(row)} cells, but the header has {width}")
                row = (row + [""] * width)[:width]
            if any(map(str.strip, row)):
                cells += map(sys.intern, row)  # most cells repeat, and so take no memory
                lines.append(next_line)
            next_line = header_line + rows.line_num + 1
    except csv.Error as error:
        cause = str(error).replace("unexpected end of data", "a quote is never closed")
        raise InputError(f"line {next_line}: {cause}") from None
    grid = np.array(cells, object).reshape(-1, width)
    kept = {name or f"column_{at + 1}": at for at, name in enumerate(names) if name or any(grid[:, at])}
    frame = pd.DataFrame(grid[:, list(kept.values())], pd.Index(lines, name="line"), list(kept), dtype=object)
    return _with_plain_numbers(frame, separator)


def read_table(table: TableLike) -> pd.DataFrame:
    """A file's cells as text, indexed by line; a DataFrame as it is."""
    if isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"a table is a CSV file's path or a DataFrame, not {type(table).__name__}")
    path = Path(table)
    data = read_bytes(path, MAX_FILE_BYTES)
    try:
        return _parse(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def read_tables(sources: TableLike | Iterable[TableLike]) -> dict[str, pd.DataFrame]:
    """Tables by name, with plain column names. A folder stands for the CSV files in it."""
    tables: dict[str, pd.DataFrame] = {}
    for source in [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else sources:
        if isinstance(source, pd.DataFrame):
            tables[f"table {len(tables) + 1}"] = with_plain_names(source)
            continue
        folder = Path(source)
        paths = (
            sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv") if folder.is_dir() else [folder]
        )
        if not paths:
            raise InputError(f"{folder}: the folder holds no CSV file")
        for path in paths:
            tables[str(path) if path.stem in tables else path.stem] = with_plain_names(read_table(path))
    return tables
