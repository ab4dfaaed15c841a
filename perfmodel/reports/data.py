"""Results as JSON and CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

SCHEMA = 1
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile('[",\n\r]')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def to_json(document: Mapping[str, Any]) -> str:
    """NaN becomes null."""
    encoded = msgspec.json.encode({"schema": SCHEMA, **document}, enc_hook=lambda value: value.item())
    return msgspec.json.format(encoded, indent=2).decode() + "\n"


def csv_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else f"{value:.10g}"
    text = "x".join(map(str, value)) if isinstance(value, list) else str(value)
    if text.startswith(_FORMULA_START) and not _NUMBER.fullmatch(text):  # a spreadsheet would run it
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_lines(rows: Iterable[Iterable[str]]) -> str:
    """Of cells that `csv_cell` has written."""
    return "\n".join(map(",".join, rows)) + "\n"


def records_to_csv(records: Sequence[Mapping[str, object]]) -> str:
    rows = [records[0] if records else (), *(record.values() for record in records)]
    return csv_lines(map(csv_cell, row) for row in rows)
