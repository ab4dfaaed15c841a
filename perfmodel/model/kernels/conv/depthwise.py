"""The direct kernel for convolutions with one input channel in each group."""

import numpy as np

from perfmodel.model.kernels.conv.shapes import conv_labels, output_pixels, taps, tensor_elements
from perfmodel.model.kernels.kernel import Lowered
from perfmodel.model.kernels.streaming import BLOCK_THREADS, ITEMS_PER_THREAD, Stream, streaming_kernel
from perfmodel.model.kernels.target import Target
from perfmodel.model.problems import ELEMENT_BYTES, Conv
from perfmodel.model.rows import ceil_div


def depthwise(conv: Conv, target: Target, shape: str) -> Lowered:
    """A thread loads every tap of its pixel, so issue limits it before DRAM does. A block keeps to one plane."""
    size = ELEMENT_BYTES[conv.dtype]
    fresh, other, written = tensor_elements(conv)
    # The filter gradient's threads go by output pixel too; the cost of an item stands for their reduction.
    to_input = conv.pass_ == "backward_data"
    plane = conv.d * conv.h * conv.w if to_input else conv.o * conv.p * conv.q
    items = conv.n * (conv.c if to_input else conv.k) * plane
    macs = output_pixels(conv) * conv.k * taps(conv)
    stream = Stream(
        items=items,
        read_bytes=size * (fresh + other),
        written_bytes=size * written,
        operations=macs / items,
        loads=macs / items,
        fresh_bytes=size * fresh,
        requests=np.maximum(macs * conv.stride_w / (fresh + other), 1),
        block_items=ceil_div(plane, ceil_div(plane, BLOCK_THREADS * ITEMS_PER_THREAD)),
    )
    return Lowered([streaming_kernel("depthwise", stream, conv_labels("depthwise", conv, target, shape), target)])
