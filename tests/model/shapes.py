"""Seeded random tables of shapes, and the library calls that they describe."""

from functools import cache
from itertools import cycle

import numpy as np
import pandas as pd

from perfmodel.model.calibration import find_calibration
from perfmodel.model.estimate import estimate
from perfmodel.model.table import TableOptions
from perfmodel.validate.batches import split_table

KINDS = ("gemm", "conv", "rnn", "attention", "pointwise")
GPUS = ("gtx480", "k80", "m40", "gtx1080ti", "v100", "t4", "a100", "l4", "h100", "b200")  # Fermi to Blackwell
ROWS = 40
PASSES = ("forward", "backward_data", "backward_filter")
LABELS = {  # for each kind, the cases that every GPU gets
    "gemm": [{"trans_a": a, "trans_b": b, "bias": a} for a, b in ((0, 0), (0, 1), (1, 0))],
    "conv": [{"pass": name} for name in PASSES],
    "rnn": [{"pass": name} for name in PASSES],
    "attention": [{"pass": name, "causal": c} for name, c in (("forward", 0), ("forward", 1), ("backward", 1))],
    "pointwise": [{"op": name} for name in ("add", "layernorm", "softmax", "maxpool")],
}


def random_sizes(kind, rng, rows=ROWS):
    def size(largest):
        """Log-uniform; half are multiples of 8, which libraries treat better."""
        values = np.exp(rng.uniform(0, np.log(largest), rows)).round().astype(int)
        return np.where(rng.random(rows) < 0.5, values, -(-values // 8) * 8)

    def pick(*values):
        return rng.choice(values, rows)

    if kind == "gemm":
        return {"m": size(16384), "n": size(16384), "k": size(16384), "batch": pick(1, 1, 1, 3, 64)}
    if kind == "rnn":
        return {"hidden": size(2048), "batch": size(256), "steps": size(64), "input_size": pick(0, 100, 512)}
    if kind == "pointwise":
        return {"rows": size(65536), "cols": size(65536), "inputs": pick(1, 2), "window": pick(1, 9)}
    if kind == "attention":
        kv_heads, kv_len = size(16), size(8192)
        return {
            "batch": size(32), "heads": kv_heads * pick(1, 4), "kv_heads": kv_heads, "kv_len": kv_len,
            "q_len": np.minimum(pick(1, 100, 8192), kv_len), "head_dim": pick(32, 64, 128, 320),
        }  # fmt: skip
    groups, r, stride = pick(1, 1, 1, 4, 32), pick(1, 3, 3, 5, 7), pick(1, 1, 2, 3)
    dilation, depthwise = pick(1, 1, 1, 2), groups == 32
    span = dilation * (r - 1)
    pad = span // 2 * pick(0, 1)
    return {
        "n": size(128), "h": size(112) + span, "w": size(112) + span, "r": r, "s": r, "groups": groups,
        "c": groups * np.where(depthwise, 1, size(512)), "k": groups * np.where(depthwise, 1, size(512)),
        "pad_h": pad, "pad_w": pad, "stride_h": stride, "stride_w": stride,
        "dilation_h": dilation, "dilation_w": dilation,
    }  # fmt: skip


def calls_of(frame):
    """The calls of a table whose rows share their labels and variety."""
    (batch,) = split_table(frame, TableOptions()).batches
    return batch.calls


def call(**row):
    return calls_of(pd.DataFrame([row]))


@cache
def random_cases(kind):
    """Tables with their calls and estimates. The cycles' lengths are coprime, so the labels mix."""
    rng, cases = np.random.default_rng(KINDS.index(kind)), []
    dtypes = cycle(("fp32", "fp16", "bf16", "fp32", "int8", "fp16", "fp64", "tf32", "fp16", "fp8", "fp32"))
    timings = cycle(("", "kernel", "loop", "", "host", "kernel", "loop"))
    for gpu in GPUS:
        for labels in LABELS[kind]:
            frame = pd.DataFrame(random_sizes(kind, rng) | labels).assign(
                gpu=gpu,
                dtype=next(dtypes),
                timing=next(timings),
                layout=rng.choice(("nchw", "nhwc")),
                cell=rng.choice(("vanilla", "gru", "lstm")) if kind == "rnn" else "",
            )
            for rows, calls in split_table(frame, TableOptions()).batches:
                cases.append((frame.iloc[rows], calls, estimated(calls)))
    return cases


def estimated(calls, **target):
    return estimate(calls._replace(target=calls.target._replace(**target)), find_calibration())


def assert_rows(holds, frame, **shown):
    """Names the rows for which a property fails."""
    failed = frame.assign(**shown)[~holds]
    assert failed.empty, f"{len(failed)} rows, such as {failed.head(3).to_dict('records')}"
