"""Finds a network by its built-in name or its file."""

import os
import re
from functools import cache
from pathlib import Path

from perfmodel.gpuspecs.errors import InputError, unknown_name
from perfmodel.model.network.graph import Network
from perfmodel.model.network.reader import read_network

_BUILT_IN = Path(__file__).parent / "builtin"
_SYNONYMS = {"inceptionv1": "googlenet", "bvlcgooglenet": "googlenet"}


def network_names() -> list[str]:
    """The built-in networks, with resnet50 before resnet101."""
    names = (path.stem for path in _BUILT_IN.glob("*.yaml"))
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name))


def _plain(name: str) -> str:
    plain = re.sub(r"[-_ ]", "", name.lower())
    return _SYNONYMS.get(plain, plain)


@cache
def _built_in(name: str) -> Network:
    return read_network(_BUILT_IN / f"{name}.yaml")


def find_network(net: str | os.PathLike[str] | Network) -> Network:
    """A built-in name in any usual spelling wins over a file of that name, which `./NAME` reaches."""
    if isinstance(net, Network):
        return net
    if not isinstance(net, str | os.PathLike):
        raise InputError(f"a network is a built-in name, a path or a Network, not {type(net).__name__}")
    if isinstance(net, str):
        names = {_plain(name): name for name in network_names()}
        if _plain(net) in names:
            return _built_in(names[_plain(net)])
        if re.fullmatch(r"[\w -]{0,100}", net) and not Path(net).is_file():
            raise InputError(unknown_name("network", net, names.values()))
    return read_network(Path(net))
