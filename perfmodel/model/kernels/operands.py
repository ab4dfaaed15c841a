"""How the operands of a tiled product look to the memory system, for each block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from perfmodel.gpuspecs.gpu import WARP_THREADS, Array, Gpu, Number
from perfmodel.model.problems import Conv
from perfmodel.model.rows import alignment


class Operand(NamedTuple):
    total_bytes: Number
    """Distinct bytes that the whole kernel reads."""
    inflation: Number
    """Bytes requested of the L1 for each byte used."""
    distinct_share: Number = 1
    """The share of a block's elements that are not repeats of its others."""
    reuse_depth: Number = 0
    """How far along k a block goes before it repeats an element."""


Access = Callable[[Number, Number], Operand]
"""An operand, given a tile's extent across k and along k."""


def request_inflation(run_bytes: Number, pitch_bytes: Number, unit_bytes: int) -> Array:
    """Bytes requested per byte used, for runs that start a pitch apart and are fetched in whole units.

    Runs start evenly at the multiples of their alignment, so on average they overhang by unit - alignment.
    """
    inflation: Array = 1 + (unit_bytes - alignment(run_bytes, pitch_bytes, unit_bytes)) / run_bytes
    return inflation


def matrix(extent: Number, k: Number, element_bytes: int, along_k: bool, gpu: Gpu) -> Access:
    """A dense matrix whose elements are adjacent along k, or across it."""
    pitch_bytes = element_bytes * (k if along_k else extent)

    def access(tile_extent: Number, tile_k: Number) -> Operand:
        run_bytes = element_bytes * (tile_k if along_k else tile_extent)
        inflation = request_inflation(run_bytes, pitch_bytes, gpu.l1_request_bytes)
        # A tile that spans whole rows reads one unbroken stretch.
        return Operand(element_bytes * extent * k, np.where(pitch_bytes <= run_bytes, 1, inflation))

    return access


def _touched(size: Number, outputs: Number, taps: Number, stride: Number) -> Array:
    """Input positions that some window covers: a stride beyond the filter skips the rest."""
    return np.minimum(size, (outputs - 1) * np.minimum(stride, taps) + taps)


def windows(conv: Conv, element_bytes: int, gpu: Gpu, pixels_along_k: bool = False) -> Access:
    """The im2col matrix of one group's input, which is never stored: a row per output pixel."""
    unit = gpu.l1_request_bytes
    nchw = conv.layout != "nhwc"
    span_h, span_w = (conv.r - 1) * conv.dilation_h + 1, (conv.s - 1) * conv.dilation_w + 1
    # In NCHW a sector holds several pixels of a row, so skipped columns are fetched all the same.
    fetched_w = span_w + (gpu.sector_bytes / element_bytes - 1 if nchw else 0)
    width = _touched(conv.w, conv.q, fetched_w, conv.stride_w)
    plane = _touched(conv.h, conv.p, span_h, conv.stride_h) * width
    depth = _touched(conv.d, conv.o, (conv.t - 1) * conv.dilation_d + 1, conv.stride_d)
    total_bytes = element_bytes * conv.n * conv.c * depth * plane
    plane_taps = conv.r * conv.s
    inputs_per_output = plane / (conv.p * conv.q)
    halo_rows = np.maximum(span_h - conv.stride_h, 0)

    def access(tile_extent: Number, tile_k: Number) -> Operand:
        pixels = tile_k if pixels_along_k else tile_extent
        if nchw:
            # A warp's consecutive outputs of one tap spread out by the stride and at the ends of rows.
            run_bytes = element_bytes * np.minimum(pixels, WARP_THREADS)
            spread = np.maximum(conv.w / conv.q, 1)
            pitch_bytes = element_bytes * np.where(plane_taps * spread == 1, conv.h * conv.w, 1)
            overhang = request_inflation(run_bytes, pitch_bytes, unit) - 1
            inflation = np.minimum(spread + overhang, unit / element_bytes)
        else:
            run_bytes = element_bytes * np.minimum(tile_extent if pixels_along_k else tile_k, conv.c)
            inflation = request_inflation(run_bytes, element_bytes * conv.c, unit)
        if pixels_along_k:  # a block sweeps whole images, for the taps and channels of its tile
            share = inputs_per_output / np.minimum(plane_taps, tile_extent if nchw else 1 + tile_extent / conv.c)
            return Operand(total_bytes, inflation, np.minimum(share, inflation), conv.q)
        halo = halo_rows * np.minimum(width, conv.stride_w * (pixels - 1) + span_w)
        patch = np.minimum(pixels * inputs_per_output + halo, conv.n * depth * plane)
        share = np.minimum(patch / (pixels * plane_taps), inflation)
        # An input row comes up again a stride of filter rows later.
        return Operand(total_bytes, inflation, share, conv.s * conv.stride_h * (1 if nchw else conv.c))

    return access
