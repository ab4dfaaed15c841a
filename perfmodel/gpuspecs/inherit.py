"""Completes a GPU file from its architecture or its base GPU."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from perfmodel.gpuspecs.errors import InputError, unknown_name
from perfmodel.gpuspecs.schema import Facts, checked_values, key_error
from perfmodel.gpuspecs.yamlfile import Section, read_yaml

DATA = Path(__file__).parent / "data"
ARCHITECTURES = ("fermi", "kepler", "maxwell", "pascal", "volta", "turing", "ampere", "ada", "hopper", "blackwell")
DATASHEET_KEYS = ("sms", "boost_mhz", "memory_gib", "dram_gb_per_s", "l2_mib", "tdp_w")
FP32_ACCUMULATING = tuple(f"tensor_{dtype}_flops_per_clock" for dtype in ("tf32", "fp16", "bf16", "fp8"))

Values = dict[str, Any]


@cache
def compute_capabilities(architecture: str) -> dict[str, Values]:
    """The defaults of each compute capability of an architecture, the usual one first."""
    common = read_yaml(DATA / "architectures" / f"{architecture}.yaml")
    return {
        capability: {**common, **own, "architecture": architecture, "compute_capability": capability}
        for capability, own in common.pop("compute_capabilities").items()
    }


def _architecture_name(text: str) -> str:
    return text.strip().lower().removesuffix(" lovelace")


def _architecture_defaults(path: Path, file: Section, given: Values) -> Values:
    if "architecture" not in given:
        raise InputError(f"{path}: give 'architecture' ({', '.join(ARCHITECTURES)}) or 'base' (a built-in GPU)")
    architecture = _architecture_name(given["architecture"])
    if architecture not in ARCHITECTURES:
        raise key_error(path, file, "architecture", unknown_name("architecture", architecture, ARCHITECTURES))
    known = compute_capabilities(architecture)
    by_chip = (name for name, values in known.items() if values.get("chip") == given.get("chip", "").upper())
    capability = given.get("compute_capability") or next(by_chip, next(iter(known)))
    if capability not in known:
        cause = f"{architecture} has compute capability {' or '.join(known)}, not {capability}"
        raise key_error(path, file, "compute_capability", cause)
    return known[capability] | {"chip": ""}


def _base_defaults(path: Path, file: Section, given: Values, base: Facts) -> Values:
    values = msgspec.structs.asdict(base) | {"aliases": ()}
    for key in ("architecture", "compute_capability"):
        if key in given and _architecture_name(given[key]) != values[key]:
            cause = f"the base {base.id} has {key} {values[key]}, not {given[key]}; remove one of the two lines"
            raise key_error(path, file, key, cause)
    if base.tensor_mhz and "boost_mhz" in given:
        values["tensor_mhz"] = base.tensor_mhz * given["boost_mhz"] / base.boost_mhz
    return values


def _implied(path: Path, file: Section, given: Values, defaults: Values) -> Values:
    """Values that follow from those given, where the file does not state them."""
    implied = {}
    if cores := given.get("cuda_cores"):
        lanes = (defaults | given)["fp32_lanes_per_sm"]
        implied["sms"] = given.get("sms", cores // lanes)
        if implied["sms"] * lanes != cores:
            cause = (
                f"{cores} cuda_cores are not {given.get('sms', 'a whole number of')} SMs of {lanes} lanes "
                f"(compute capability {defaults['compute_capability']})"
            )
            raise key_error(path, file, "cuda_cores", cause)
    if "half_rate_fp32_accumulate" in given:
        full = compute_capabilities(defaults["architecture"])[defaults["compute_capability"]]
        share = 0.5 if given["half_rate_fp32_accumulate"] else 1.0
        implied |= {key: full.get(key, 0) * share for key in FP32_ACCUMULATING}
    if pool_kib := defaults["l1_shared_pool_kib"]:
        l1_kib, shared_kib = ((defaults | given)[key] for key in ("l1_kib", "shared_kib"))
        implied["l1_shared_pool_kib"] = max(pool_kib + l1_kib - defaults["l1_kib"], shared_kib)
    return implied


def complete(path: Path, file: Section, base: Facts | None) -> Facts:
    """All the facts of the GPU that a file describes."""
    given = checked_values(path, file)
    if given.get("compute_capability", "").isdigit():
        given["compute_capability"] += ".0"
    defaults = _base_defaults(path, file, given, base) if base else _architecture_defaults(path, file, given)
    values = defaults | _implied(path, file, given, defaults) | given
    if missing := [key for key in DATASHEET_KEYS if key not in values]:
        raise InputError(f"{path}: missing {', '.join(missing)}; add them, or a 'base' GPU to take them from")
    for key in ("l1_kib", "shared_kib"):
        if 0 < values["l1_shared_pool_kib"] < values[key]:
            raise key_error(path, file, "l1_shared_pool_kib", f"l1_shared_pool_kib is less than {key}")
    if not base:
        values.setdefault("l2_bytes_per_clock", values.pop("l2_bytes_per_sm_clock") * values["sms"])
    values |= {
        "id": given.get("id") or path.stem,
        "name": given.get("name") or given.get("id") or path.stem,
        "base": base.id if base else "",
        "architecture": defaults["architecture"],
        "compute_capability": defaults["compute_capability"],
        "sources": tuple(dict.fromkeys((*given.get("sources", ()), *defaults["sources"]))),
    }
    return Facts(**values)
