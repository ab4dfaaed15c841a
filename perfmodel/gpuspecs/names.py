"""Matches the spellings of a board's name, and never guesses at a board that differs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from perfmodel.gpuspecs.errors import InputError
from perfmodel.gpuspecs.schema import Facts

_BRANDS = r"\b(?:nvidia|geforce|tesla|grid|tensor core|gpu)\b|\(one \w+\)"
_VARIANT = r"\b(?:(?P<gib>[\d.]+) ?gi?b|(?P<form>sxm\d?|pci ?e|nvl)|(?P<memory>hbm\de?|gddr\dx?))\b"


def squashed(name: str) -> str:
    """The letters and digits of a name."""
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True)
class _Name:
    """`A100-SXM4-80GB` is the model `a100` with the variants `form: sxm4` and `gib: 80`."""

    model: str
    variants: frozenset[tuple[str, str]]


def _parse(name: str) -> _Name:
    text = re.sub(_BRANDS, " ", re.sub(r"[-_\s]+", " ", name.lower()))
    found = (match.groupdict().items() for match in re.finditer(_VARIANT, text))
    variants = frozenset((kind, value.replace(" ", "")) for items in found for kind, value in items if value)
    return _Name(squashed(re.sub(_VARIANT, " ", text)), variants)


def _models(board: Facts) -> set[str]:
    models = {_parse(name).model for name in (board.id, board.name, *board.aliases)}
    if board.name.startswith("GeForce"):  # known by their number alone, unlike the several "6000"s
        models |= {re.sub(r"^[gr]tx(?=\d)", "", model) for model in models}
    return models


def _variants(board: Facts) -> set[tuple[str, str]]:
    variants = {*_parse(board.name).variants, ("gib", f"{board.memory_gib:g}")}
    variants |= {("form", "sxm") for _, value in variants if value.startswith("sxm")}
    return variants | {("memory", str(board.memory_type).lower())}


def match_board(name: str, boards: Sequence[Facts]) -> str:
    """The id of the plainest board of that model that has every variant named."""
    import difflib

    wanted = _parse(name)
    ids_by_model: dict[str, list[str]] = {}
    for board in sorted(boards, key=lambda board: (len(board.id), board.id)):
        models = _models(board)
        if wanted.model in models and wanted.variants <= _variants(board):
            return board.id
        for model in models:
            ids_by_model.setdefault(model, []).append(board.id)
    containing = [model for model in ids_by_model if wanted.model and wanted.model in model]
    similar = difflib.get_close_matches(wanted.model, ids_by_model, n=6, cutoff=0.5)
    near = (*sorted(containing, key=len), *similar)
    nearest = list(dict.fromkeys(board_id for model in near for board_id in ids_by_model[model]))[:5]
    hint = f"did you mean {', '.join(nearest)}? " if nearest else ""
    raise InputError(f"unknown GPU {name!r}; {hint}`perfmodel gpus` lists them all; a YAML file describes any other")
