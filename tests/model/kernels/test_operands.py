"""The traffic formulas against an enumeration of addresses."""

from itertools import product

import numpy as np
import pytest

from perfmodel.gpuspecs.catalogue import find_gpu
from perfmodel.model.kernels.operands import matrix, request_inflation, windows
from tests.model.shapes import call

V100 = find_gpu("v100")
SECTOR, SIZE = 32, 4
# Side, filter and stride. Tiles of 128 pixels span rows, and on the smaller sides images.
WINDOWS = [(56, 1, 1), (56, 3, 1), (56, 3, 2), (56, 1, 2), (112, 7, 2), (28, 5, 1), (14, 3, 1), (57, 3, 3)]


def fetched_bytes(addresses, unit):
    return unit * len(np.unique(np.asarray(addresses) // unit))


def im2col(side, taps, stride, layout="nchw", channels=2):
    """The convolution, and the byte address of each element of its pixels x (channels x taps) matrix."""
    conv = call(
        gpu="v100", layout=layout, n=8, c=channels, h=side, w=side, k=8, r=taps, s=taps,
        stride_h=stride, stride_w=stride,
    ).problem  # fmt: skip
    elements = np.arange(8 * channels * side**2)
    if layout == "nchw":
        tensor, inner = elements.reshape(8, channels, side, side), (1, 4, 5)
    else:
        tensor, inner = elements.reshape(8, side, side, channels).transpose(0, 3, 1, 2), (4, 5, 1)
    patches = np.lib.stride_tricks.sliding_window_view(tensor, (taps, taps), (2, 3))[:, :, ::stride, ::stride]
    return conv, SIZE * patches.transpose(0, 2, 3, *inner).reshape(-1, channels * taps**2)


@pytest.mark.parametrize("unit", [32, 128])
def test_request_inflation_equals_the_units_that_runs_touch(unit):
    for run, pitch in product((4, 8, 16, 32, 64, 128, 256), (260, 264, 272, 288, 320, 384, 512, 1002)):
        fetched = [fetched_bytes(row * pitch + np.arange(run), unit) for row in range(unit)]
        assert request_inflation(run, pitch, unit) == pytest.approx(np.mean(fetched) / run), (run, pitch)


@pytest.mark.parametrize("along_k", [True, False])
@pytest.mark.parametrize("k", [64, 100, 147])
def test_a_matrix_tile_requests_the_sectors_of_its_runs(k, along_k):
    extent, tile = 64 if along_k else k, (32, 8)
    pitch, run = SIZE * k, SIZE * tile[along_k]
    fetched = np.mean([fetched_bytes(row * pitch + np.arange(run), SECTOR) for row in range(SECTOR)])
    assert matrix(extent, k, SIZE, along_k, V100)(*tile).inflation == pytest.approx(fetched / run)


@pytest.mark.parametrize(("side", "taps", "stride"), WINDOWS)
def test_a_warp_requests_the_sectors_of_32_outputs_of_one_tap(side, taps, stride):
    conv, addresses = im2col(side, taps, stride)
    warps = np.sort(addresses[: len(addresses) // 32 * 32].reshape(-1, 32, addresses.shape[1]) // SECTOR, 1)
    sectors = 1 + np.count_nonzero(np.diff(warps, axis=1), axis=1).mean()
    expected = sectors * SECTOR / (32 * SIZE)
    assert windows(conv, SIZE, V100)(128, 8).inflation == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("channels", [3, 8, 20])
def test_channels_last_requests_the_sectors_of_each_pixel(channels):
    conv, addresses = im2col(16, 1, 1, "nhwc", channels)
    runs = addresses[:, :8]
    expected = np.mean([fetched_bytes(run, SECTOR) for run in runs]) / (SIZE * runs.shape[1])
    assert windows(conv, SIZE, V100)(128, 8).inflation == pytest.approx(expected)


@pytest.mark.parametrize(("side", "taps", "stride"), WINDOWS)
def test_a_block_asks_the_l2_for_the_distinct_sectors_of_its_tile(side, taps, stride):
    conv, addresses = im2col(side, taps, stride)
    tiles = addresses[: len(addresses) // 128 * 128].reshape(-1, 128 * addresses.shape[1])
    expected = np.mean([fetched_bytes(tile, SECTOR) for tile in tiles]) / (SIZE * tiles.shape[1])
    assert windows(conv, SIZE, V100)(128, 8).distinct_share == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(("side", "taps", "stride"), WINDOWS)
def test_the_kernel_reads_the_sectors_that_some_window_covers(side, taps, stride, layout):
    conv, addresses = im2col(side, taps, stride, layout, channels=8)
    expected = fetched_bytes(addresses, SECTOR)
    assert windows(conv, SIZE, V100)(128, 8).total_bytes == pytest.approx(expected, rel=0.05)
