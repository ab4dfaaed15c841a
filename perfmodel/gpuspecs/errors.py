"""The one error that bad input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the place and the cause."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """A message that names the nearest of the `known` names, or all of them if none is near."""
    import difflib

    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=4, cutoff=0.5)
    hint = f"did you mean {', '.join(nearest)}?" if nearest else f"known: {', '.join(names)}"
    return f"unknown {what} {name!r}; {hint}"


def one_of(what: str, value: str, known: Iterable[str], default: str | None = None) -> str:
    """`value` as one of the `known` names, in any letter case; `default` if it is empty."""
    name = value.strip().lower() or default
    if name is None:
        raise InputError(f"{what} is empty")
    if name != default and name not in known:
        raise InputError(unknown_name(what, value, known))
    return name
