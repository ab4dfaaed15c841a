"""Predictions for tables of whole networks."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from perfmodel.gpuspecs.errors import InputError
from perfmodel.gpuspecs.whatif import what_if
from perfmodel.model.analysis import Setup, Total, analyse
from perfmodel.model.calibration import Calibration
from perfmodel.model.kernels.kernel import Traffic
from perfmodel.model.network.catalogue import find_network
from perfmodel.model.network.graph import Network
from perfmodel.model.settings import Settings
from perfmodel.model.stack import find_stack
from perfmodel.model.table import TableOptions
from perfmodel.validate.batches import numbers, texts

# Networks that other zoos define as the built-in one of this name does.
SAME_NETWORKS = {
    **{(f"resnet{depth}", zoo): f"resnet{depth}" for depth in (18, 34, 50, 101, 152) for zoo in ("torch7", "timm")},
    **{(f"vgg{depth}", zoo): f"vgg{depth}" for depth in (11, 13, 16, 19) for zoo in ("torch7", "caffe", "timm", "tf")},
    ("alexnet_owt", "torch7"): "alexnet",
    ("alexnet_owt", "caffe"): "alexnet",
}
LABELS = ("net", "zoo", "gpu", "stack", "dtype", "mode", "layout", "optimizer")
SIZES = ("batch", "resolution", "seq_len")
FIELDS = {
    "predicted_us": "time_us",
    "low_us": "low_us",
    "high_us": "high_us",
    **{f"predicted_{name}": name for name in (*Traffic._fields, "peak_memory_bytes")},
}


def _network(name: str, zoo: str) -> Network:
    if (name.lower(), zoo) in SAME_NETWORKS:
        return find_network(SAME_NETWORKS[name.lower(), zoo])
    network = find_network(name)
    if zoo and network.zoo and zoo != network.zoo:
        raise InputError(f"the built-in {network.name} is {network.zoo}'s, not {zoo}'s")
    return network


def _total(row: dict[str, Any], options: TableOptions, calibration: Calibration) -> Total:
    if unreadable := [name for name in (*SIZES, "gpus") if np.isinf(row[name])]:
        raise InputError(f"{unreadable[0]} must be a whole number")
    if row["gpus"] > 1:
        raise InputError("training on several GPUs is not modelled")
    network, gpu = _network(row["net"], row["zoo"].lower()), options.gpu_for(row["gpu"])
    given = {name: row[name] for name in ("dtype", "mode", "layout", "optimizer") if row[name]}
    given |= {name: row[name] for name in SIZES if not np.isnan(row[name])}
    if given.get("mode", "").lower() == "forward":
        given["mode"] = "inference"
    setup = Setup(
        what_if(gpu, options.set) if options.set else gpu,
        find_stack(row["stack"] or options.stack, gpu.compute_capability),
        calibration,
        options.algorithm,
        options.workspace_bytes if np.isfinite(options.workspace_bytes) else None,
    )
    return analyse(network, Settings(**given), setup).total


def predict_networks(frame: pd.DataFrame, options: TableOptions, calibration: Calibration) -> dict[str, Any]:
    """Each row is a graph of its own, so rows are analysed one by one."""
    cells = {name: texts(frame, name) for name in LABELS}
    rows = pd.DataFrame(cells | {name: numbers(frame, name) for name in (*SIZES, "gpus")})
    columns: dict[str, list[Any]] = defaultdict(
        list, {name: [] for name in (*FIELDS, "algorithm", "bottleneck", "error")}
    )
    for row in rows.to_dict("records"):
        total, error = None, ""
        try:
            total = _total({str(name): cell for name, cell in row.items()}, options, calibration)
        except InputError as cause:
            error = str(cause)
        for name, field in FIELDS.items():
            columns[name].append(float(getattr(total, field, np.nan)))
        columns["algorithm"].append("")
        columns["bottleneck"].append(next(iter(total.bottleneck_us), "free") if total else "")
        columns["error"].append(error)
    return dict(columns)
