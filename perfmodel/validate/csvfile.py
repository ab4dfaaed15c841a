"""Reads tables of shapes and measurements as people and spreadsheets save them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from perfmodel.gpuspecs.errors import InputError
from perfmodel.gpuspecs.yamlfile import read_bytes
from perfmodel.model.table import KINDS, MEASURED_COLUMNS, table_kind

MAX_FILE_BYTES = 1 << 30
MAX_LINES_ABOVE_HEADER = 100
SEPARATORS = ",;\t|"
TableLike = str | os.PathLike[str] | pd.DataFrame
_THOUSANDS = r"[1-9]\d{0,2}(?:%s\d{3})+"


def column_name(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    names = [column_name(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise InputError(f"the column {repeated[0]!r} is given twice")
    return frame.set_axis(names, axis="columns")


def _find_header(text: io.StringIO) -> tuple[int, str, list[str]]:
    """The first line that names the columns of some kind of table, with its separator."""
    widest: list[str] = []
    for number, line in zip(range(MAX_LINES_ABOVE_HEADER), iter(text.readline, ""), strict=False):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = set(map(column_name, cells))
            if any(names.issuperset(kind.required) for kind in KINDS.values()):
                return number + 1, separator, [cell.strip() for cell in cells]
            widest = max(widest, cells, key=len)
    table_kind(map(column_name, widest))  # names what the likeliest header lacks
    raise InputError("no header")


def _with_plain_numbers(frame: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Rewrites decimal commas and thousands separators. The file's unambiguous numbers tell which is which."""
    numeric = {*KINDS[table_kind(map(column_name, frame.columns))].sizes, *MEASURED_COLUMNS}
    columns = [name for name in frame.columns if column_name(name) in numeric]
    cells = pd.Series(pd.unique(frame[columns].to_numpy().ravel()), dtype=str).str.strip()
    grouped = cells.str.fullmatch(_THOUSANDS % "[.,]")
    decimals = {mark for mark in ".," if cells[~grouped].str.fullmatch(rf"[\d.,]*\{mark}\d+([eE].*)?").any()}
    if not decimals and separator == ",":
        decimals = {"."}
    if len(decimals) != 1 and (unclear := cells[grouped | cells.str.fullmatch(r"\d+,\d+")]).size:
        raise InputError(
            f"{unclear.iloc[0]!r} is ambiguous: write numbers with a decimal point and no thousands mark"
        )
    if decimals != {","} and not cells.str.contains(",").any():
        return frame
    decimal, thousands = (",", ".") if decimals == {","} else (".", ",")
    for name in columns:
        own = frame[name].str.strip()
        marked = own.str.fullmatch(_THOUSANDS % re.escape(thousands) + rf"(?:\{decimal}\d*)?")
        frame[name] = own.mask(marked, own.str.replace(thousands, "")).str.replace(decimal, ".")
    return frame


def _parse(text: io.StringIO) -> pd.DataFrame:
    header_line, separator, names = _find_header(text)
    rows = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    cells, lines, width = [], [], len(names)
    for row in rows:
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"line {header_line + rows.line_num} has {len(row)} cells, but the header has {width}"
            )
        if any(map(str.strip, row)):
            cells.append(row if len(row) == width else (row + [""] * width)[:width])
            lines.append(header_line + rows.line_num)
    frame = pd.DataFrame(cells, pd.Index(lines, name="line"), names, dtype=object)
    frame = frame.loc[:, [bool(name) for name in names]]
    with_plain_names(frame)
    return _with_plain_numbers(frame, separator)


def read_table(table: TableLike) -> pd.DataFrame:
    """A file's cells as text, indexed by line; a DataFrame as it is."""
    if isinstance(table, pd.DataFrame):
        return table
    path = Path(table)
    data = read_bytes(path, MAX_FILE_BYTES)
    try:
        return _parse(io.StringIO(data.decode("utf-8-sig"), newline=None))
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error}); save it as CSV UTF-8") from None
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
            sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv")
            if folder.is_dir()
            else [folder]
        )
        if not paths:
            raise InputError(f"{folder}: the folder holds no CSV file")
        for path in paths:
            tables[str(path) if path.stem in tables else path.stem] = with_plain_names(read_table(path))
    return tables
