"""Results as JSON and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

SCHEMA = 1
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def to_json(document: Mapping[str, Any]) -> str:
    """NaN becomes null."""
    encoded = msgspec.json.encode({"schema": SCHEMA, **document}, enc_hook=lambda value: value.item())
    return msgspec.json.format(encoded, indent=2).decode() + "\n"


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if value != value else int(value) if value.is_integer() else f"{value:.10g}"
    if isinstance(value, str):  # a spreadsheet would run it
        return f"'{value}" if value.startswith(_FORMULA_START) and not _NUMBER.fullmatch(value) else value
    return "x".join(map(str, value)) if isinstance(value, list) else value


def to_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def records_to_csv(records: Sequence[Mapping[str, object]]) -> str:
    return to_csv(records[0] if records else (), (record.values() for record in records))
