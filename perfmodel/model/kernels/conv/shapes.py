"""Sizes and views of a convolution that several algorithms need."""

from dataclasses import replace

import numpy as np

from perfmodel.gpuspecs.gpu import Number
from perfmodel.model.kernels.kernel import Kernel, Labels
from perfmodel.model.kernels.streaming import Stream, streaming_kernel
from perfmodel.model.kernels.target import Target
from perfmodel.model.problems import Conv
from perfmodel.model.rows import Mask


def taps(conv: Conv) -> Number:
    return conv.t * conv.r * conv.s


def input_pixels(conv: Conv) -> Number:
    return conv.n * conv.d * conv.h * conv.w


def output_pixels(conv: Conv) -> Number:
    return conv.n * conv.o * conv.p * conv.q


def tensor_elements(conv: Conv) -> tuple[Number, Number, Number]:
    """The sizes of the two tensors that the pass reads, the fresh one first, and of the one that it writes."""
    inputs, outputs = input_pixels(conv) * conv.c, output_pixels(conv) * conv.k
    filters = conv.k * conv.c / conv.groups * taps(conv)
    return {
        "forward": (inputs, filters, outputs),
        "backward_data": (outputs, filters, inputs),
        "backward_filter": (inputs, outputs, filters),
    }[conv.pass_]


def unstrided(conv: Conv) -> Mask:
    return conv.stride_d * conv.stride_h * conv.stride_w == 1


def undilated(conv: Conv) -> Mask:
    return conv.dilation_d * conv.dilation_h * conv.dilation_w == 1


def planar_and_dense(conv: Conv) -> Mask:
    """Two-dimensional and not dilated, as the transform algorithms need."""
    return (conv.d * conv.t * conv.o == 1) & undilated(conv)


def as_forward(conv: Conv) -> Conv:
    """The forward convolution that computes the pass.

    The data gradient convolves the output gradient with the flipped filters. With a stride, each phase of
    the input meets only its own share of the taps, so this is the convolution of one phase.
    """
    if conv.pass_ != "backward_data":
        return conv
    return replace(
        conv, c=conv.k, k=conv.c, d=conv.o, h=conv.p, w=conv.q, stride_d=1, stride_h=1, stride_w=1,
        o=np.ceil(conv.d / conv.stride_d), p=np.ceil(conv.h / conv.stride_h), q=np.ceil(conv.w / conv.stride_w),
        t=np.ceil(conv.t / conv.stride_d), r=np.ceil(conv.r / conv.stride_h), s=np.ceil(conv.s / conv.stride_w),
    )  # fmt: skip


def conv_labels(family: str, conv: Conv, target: Target, shape: str = "any") -> Labels:
    return Labels(family, conv.pass_, target.stack.library("conv", conv.dtype).name, conv.dtype, shape)


def transform(name: str, family: str, stream: Stream, conv: Conv, target: Target, shape: str = "any") -> Kernel:
    """A kernel that rewrites one tensor into another form."""
    return streaming_kernel(name, stream, conv_labels(family, conv, target, shape)._replace(variant=name), target)
