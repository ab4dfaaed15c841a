"""A recurrent layer as cuDNN's standard algorithm runs it: a product and a gate kernel for every step."""

from functools import partial

from perfmodel.model.kernels.gemm import (
    SHAPE_CLASSES,
    ShapeClass,
    gemm_kernel,
    gemm_pipe,
    in_class,
    library_gemm,
    split_fills,
)
from perfmodel.model.kernels.kernel import Algorithm, Kernel, Labels, Lowered
from perfmodel.model.kernels.product import Choices
from perfmodel.model.kernels.streaming import Stream, streaming_kernel
from perfmodel.model.kernels.target import Residency, Target
from perfmodel.model.problems import ELEMENT_BYTES, Gemm, Rnn
from perfmodel.model.rows import Mask

GATES = {"vanilla": 1, "gru": 3, "lstm": 4}
OPERATIONS_PER_GATE = 8  # two sums and a sigmoid or tanh


def _labels(family: str, rnn: Rnn, target: Target, shape: str) -> Labels:
    return Labels(family, rnn.pass_, target.stack.library("conv", rnn.dtype).name, rnn.dtype, shape)


def _recurrence(rnn: Rnn, shape: ShapeClass, target: Target) -> list[Kernel]:
    """Each step reads all the weights again, from the L2 if they fit."""
    size, width = ELEMENT_BYTES[rnn.dtype], GATES[rnn.cell] * rnn.hidden
    forward = rnn.pass_ == "forward"
    n, k = (width, rnn.hidden) if forward else (rnn.hidden, width)
    warm = target._replace(residency=Residency("warm", cold_share=1 / rnn.steps))
    product = gemm_kernel(
        "step_gemm",
        Gemm(dtype=rnn.dtype, m=rnn.batch, n=n, k=k, trans_b=forward),
        Choices(shape.menus, split_fills("conv", rnn.dtype, target)),
        _labels("rnn_step", rnn, target, f"m<={shape.up_to}"),
        gemm_pipe("gemm", rnn.dtype, target),
        warm,
    )
    gate_bytes, state_bytes = size * rnn.batch * width, size * rnn.batch * rnn.hidden
    stream = Stream(
        items=rnn.batch * width,
        read_bytes=2 * gate_bytes + state_bytes,
        written_bytes=gate_bytes + state_bytes,
        operations=OPERATIONS_PER_GATE,
        fresh_bytes=gate_bytes,
    )
    gates = streaming_kernel("gates", stream, _labels("rnn_gates", rnn, target, rnn.cell), target.after_producer())
    return [product.repeated(rnn.steps), gates.repeated(rnn.steps)]


def _prepare(rnn: Rnn, target: Target) -> Kernel:
    """Every pass starts by laying out the weights, or by clearing their gradient."""
    weights = GATES[rnn.cell] * rnn.hidden * (rnn.hidden + rnn.input_size)
    size = ELEMENT_BYTES[rnn.dtype] * weights
    copy = Stream(weights, size, size, fresh_bytes=0)
    kernel = streaming_kernel("prepare", copy, _labels("rnn_prepare", rnn, target, "any"), target)
    return kernel._replace(work=kernel.work._replace(setups=float(not rnn.continues)))


def _lower(shape: ShapeClass, projects: bool, rnn: Rnn, target: Target) -> Lowered:
    """What does not depend on the step before is one product over the whole sequence."""
    tokens, width = rnn.batch * rnn.steps, GATES[rnn.cell] * rnn.hidden
    if rnn.pass_ == "backward_filter":
        gemm = Gemm(dtype=rnn.dtype, m=width, n=rnn.hidden + rnn.input_size, k=tokens, trans_a=True)
        choices = Choices(("gemm",), split_fills("conv", rnn.dtype, target))
        labels, pipe = _labels("rnn_weights", rnn, target, rnn.cell), gemm_pipe("gemm", rnn.dtype, target)
        gate_bytes = ELEMENT_BYTES[rnn.dtype] * tokens * width
        sums = Stream(tokens * width, gate_bytes, gate_bytes / tokens, 1, block_items=tokens)
        biases = streaming_kernel("bias_gradient", sums, _labels("rnn_gates", rnn, target, rnn.cell), target)
        return Lowered(
            [_prepare(rnn, target), gemm_kernel("weight_gradient", gemm, choices, labels, pipe, target), biases]
        )
    kernels = _recurrence(rnn, shape, target)
    if projects and rnn.pass_ == "forward":
        gemm = Gemm(dtype=rnn.dtype, m=tokens, n=width, k=rnn.input_size, trans_b=True)
        kernels.insert(0, library_gemm("input_projection", gemm, target))
    elif projects:
        gemm = Gemm(dtype=rnn.dtype, m=tokens, n=rnn.input_size, k=width)
        kernels.append(library_gemm("input_gradient", gemm, target))
    return Lowered([_prepare(rnn, target), *kernels])


def _applies(shape: ShapeClass, projects: bool, rnn: Rnn, _: Target) -> Mask:
    return in_class(shape, rnn.batch) & ((rnn.input_size > 0) == projects)


ALGORITHMS = [
    Algorithm[Rnn]("per_step", partial(_applies, shape, projects), partial(_lower, shape, projects))
    for shape in SHAPE_CLASSES
    for projects in (False, True)
]
