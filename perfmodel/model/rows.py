"""Row selection on records whose numeric fields broadcast."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from perfmodel.gpuspecs.gpu import Array, Number

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_] | np.bool_ | bool
Record = TypeVar("Record")

_LEAVES = (str, int, float, type(None))


def map_arrays(record: Record, change: Callable[[NDArray[Any]], Any]) -> Record:
    """The record with every array changed, through nested dataclasses, named tuples and dicts."""

    def visit(value: Any) -> Any:
        if isinstance(value, _LEAVES):
            return value
        if isinstance(value, np.ndarray):
            return change(value) if value.ndim else value
        if isinstance(value, dict):
            return {key: visit(item) for key, item in value.items()}
        if hasattr(value, "_make"):
            return value._make(map(visit, value))
        if dataclasses.is_dataclass(value):
            record_type: Any = type(value)
            return record_type(**{key: visit(item) for key, item in vars(value).items()})
        return value

    changed: Record = visit(record)
    return changed


def take(record: Record, rows: Indices | slice) -> Record:
    """Some rows of a record. Rows are the last axis; a field with one value holds for all of them."""
    return map_arrays(record, lambda array: array[..., rows] if array.shape[-1] > 1 else array)


def choose(record: Record, candidate: Indices, rows: Indices) -> Record:
    """One candidate for each of some rows, from a record whose two-dimensional fields are candidates x rows."""

    def pick(array: NDArray[Any]) -> Any:
        columns = rows if array.shape[-1] > 1 else 0
        return array[columns] if array.ndim == 1 else array[candidate if len(array) > 1 else 0, columns]

    return map_arrays(record, pick)


def row_count(record: object) -> int:
    """How many rows the record's fields broadcast to."""
    counts = [1]
    map_arrays(record, lambda array: counts.append(array.shape[-1]))
    return max(counts)


def chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def ceil_div(amount: Number, unit: Number) -> Array:
    return np.ceil(np.divide(amount, unit))


def round_up(amount: Number, unit: Number) -> Array:
    return ceil_div(amount, unit) * unit


def alignment(*sizes: Number) -> Array:
    """The largest power of two that divides all the sizes."""
    bits = reduce(np.bitwise_or, (np.asarray(size, np.int64) for size in sizes))
    return np.asarray(bits & -bits, float)
