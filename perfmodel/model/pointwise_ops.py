"""What each memory-bound operator computes and moves."""

from typing import Literal, NamedTuple

Family = Literal["elementwise", "pooling", "channel_norm", "row_norm", "softmax"]


class PointwiseOp(NamedTuple):
    family: Family
    """The kind of kernel, whose calibration the operator shares."""
    flops: int
    """Per element of the larger side; for pooling, per tap."""
    read_passes: int = 1
    """How often the inputs are read: statistics take a pass of their own."""
    outputs: int = 1
    """Tensors of rows x out_cols written."""
    side_bytes: int = 0
    """A mask or index, read or written once per element of the smaller side."""
    launches: int = 1


OPS = {
    "copy": PointwiseOp("elementwise", 0),
    "add": PointwiseOp("elementwise", 1),
    "mul": PointwiseOp("elementwise", 1),
    "div": PointwiseOp("elementwise", 1),
    "relu": PointwiseOp("elementwise", 1),
    "tanh": PointwiseOp("elementwise", 6),
    "gelu": PointwiseOp("elementwise", 10),
    "silu_mul": PointwiseOp("elementwise", 5),
    "sum": PointwiseOp("row_norm", 1),
    "maxpool": PointwiseOp("pooling", 1),
    "avgpool": PointwiseOp("pooling", 1),
    "batchnorm_inference": PointwiseOp("channel_norm", 2),
    "layernorm": PointwiseOp("row_norm", 7, read_passes=2),
    "rmsnorm": PointwiseOp("row_norm", 4, read_passes=2),
    "softmax": PointwiseOp("softmax", 5, read_passes=3),
}
