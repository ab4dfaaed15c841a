"""A tiled matrix product: its grid, and its traffic at each level (after DeLTA, Lym et al. 2019).

    for each block tile of C, for each part of a split k:       one block
        for each step of tile.k:
            load tiles of A and B          DRAM -> L2 -> L1 -> shared memory
            for each warp tile:            shared memory -> registers
                multiply and accumulate
        store the tile of C

Each level sees reuse at its own scale: none in L1 requests, a block's in the L2, co-running blocks' in DRAM.
"""

from typing import NamedTuple

import numpy as np

from perfmodel.gpuspecs.gpu import Array, Gpu, Number
from perfmodel.model.kernels.kernel import Kernel, Labels, Traffic, Work
from perfmodel.model.kernels.operands import Access, Operand
from perfmodel.model.kernels.target import Pipe, Target, fitting_share
from perfmodel.model.kernels.tiles import ACCUMULATOR_BYTES, ASYNC_COPY_SINCE, STREAM_K, Menu, menu
from perfmodel.model.problems import FLOPS_PER_MAC
from perfmodel.model.rows import ceil_div, round_up

WHOLE_K: tuple[float, ...] = (0.0,)
MIN_STEPS_PER_SPLIT = 4
MIN_L1_BYTES = 8 << 10  # what shared memory always leaves of the pool, or the texture cache

FORMULAS = (
    ("m", "", "rows of the product"),
    ("n", "", "its columns"),
    ("k", "", "its inner dimension"),
    ("rows", "parts * ceil(m / parts / bm)", "tiles down"),
    ("cols", "ceil(n / bn)", "tiles across"),
    ("blocks", "rows * cols * batch * split", "the grid"),
    ("steps", "ceil(ceil(k / bk) / split)", "of a block's main loop"),
    ("warps", "", "per block"),
    ("registers", "", "per thread"),
    ("block_shared", "", "bytes of shared memory per block"),
    ("resident", "", "blocks per SM, by the occupancy rules"),
    ("flops", "per_mac * bm * bn * bk * steps", "per block, padding included"),
    ("staged", "(bm + bn) * bk * steps", "elements that a block loads"),
    ("a_loaded", "e * batch * m * k * a_filled * cols", "each column of tiles loads all of A"),
    ("b_loaded", "e * batch * n * k * b_filled * ceil(rows / cluster)", "and each row all of B"),
    ("l1_bytes", "a_loaded * a_inflation + b_loaded * b_inflation + stored", "what warps request"),
    ("shared_bytes", "blocks * (steps * bk * (step_bytes + fragments) + 2 * e * bm * bn)", "staged and read"),
    ("l2_bytes", "a_loaded * a_l2 + b_loaded * b_l2 + stored + partials", "distinct within a block"),
    (
        "dram_bytes",
        "a_size * (a_passes - 1 + a_miss) + b_size * (b_passes - 1 + miss) + c_size * miss + spilled",
        "distinct among co-running blocks, and not in the L2",
    ),
)


class Product(NamedTuple):
    """`batch` products of m x k by k x n. A is the operand that the kernel before has just written."""

    m: Number
    n: Number
    k: Number
    a: Access
    b: Access
    element_bytes: int
    output_bytes: Number
    """Of one product."""
    batch: Number = 1
    flops_per_mac: int = FLOPS_PER_MAC
    filled: tuple[Number, Number] = (1, 1)
    """The shares of A and B that are data, where the sizes include padding."""
    parts: Number = 1
    """Equal parts of m, such as images, that no tile straddles."""
    swizzled: bool = True
    """Co-running blocks cover a near-square patch of C; otherwise they run down its columns."""


class Choices(NamedTuple):
    """The candidates that a library has for a product."""

    menus: tuple[str, ...]
    fills: tuple[float, ...] = WHOLE_K
    transposed: bool = False
    split: Number | None = None
    """Set where the kernel splits k by a rule of its own, and adds the parts atomically."""


class _Grid(NamedTuple):
    rows: Array
    cols: Array
    split: Number
    blocks: Array
    steps: Array


def _grid(product: Product, tiles: Menu, gpu: Gpu, choices: Choices) -> _Grid:
    rows = product.parts * ceil_div(product.m / product.parts, tiles.tile.m)
    cols = ceil_div(product.n, tiles.tile.n)
    blocks = rows * cols * product.batch
    steps = ceil_div(product.k, tiles.tile.k)
    if choices.split is not None:
        split = choices.split
    elif choices.fills == WHOLE_K:
        return _Grid(rows, cols, 1.0, blocks, steps)
    else:
        split = np.maximum(np.floor(np.minimum(tiles.fill * gpu.sms / blocks, steps / MIN_STEPS_PER_SPLIT)), 1)
        if STREAM_K in choices.fills:  # the steps of all tiles are dealt out evenly over whole waves
            most_blocks = blocks * np.maximum(steps // MIN_STEPS_PER_SPLIT, 1)
            dealt = np.minimum(round_up(blocks, gpu.sms), most_blocks) / blocks
            split = np.where(tiles.fill == STREAM_K, dealt, split)
    return _Grid(rows, cols, split, np.round(blocks * split), ceil_div(steps, split))


def _l2_share(operand: Operand, k_bytes: Number, tiles: Menu, l1_bytes: Number) -> Array:
    """Bytes asked of the L2 per byte used: the distinct ones, and the repeats that the L1 has lost."""
    held_bytes = tiles.resident * k_bytes * (operand.reuse_depth * operand.distinct_share + tiles.tile.k)
    kept = fitting_share(held_bytes, l1_bytes)
    return operand.inflation - kept * (operand.inflation - operand.distinct_share)


def _dram_passes(
    product: Product, tiles: Menu, grid: _Grid, a_bytes: Number, b_bytes: Number, gpu: Gpu
) -> tuple[Array, Array]:
    """How often A and B come from DRAM.

    Blocks that run together share what they read. A wave covers part of a strip of columns. The next wave
    needs the strip's B again, and the next strip all of A: each is still there if what came between fits.
    """
    wave = np.minimum(gpu.sms * tiles.resident, grid.rows * grid.cols)
    wave_cols = np.maximum(wave / grid.rows, 1)
    if product.swizzled:
        wave_cols = np.maximum(wave_cols, np.sqrt(wave * (tiles.tile.m / tiles.tile.n)))
    wave_cols = np.minimum(np.minimum(wave_cols, wave), grid.cols)
    strips, waves_per_strip = grid.cols / wave_cols, grid.rows * wave_cols / wave
    capacity = gpu.shared_l2_bytes
    strip_bytes = b_bytes / strips
    a_lost = 1 - fitting_share(a_bytes + strip_bytes, capacity)
    b_lost = 1 - fitting_share(a_bytes / waves_per_strip + strip_bytes, capacity)
    return 1 + (strips - 1) * a_lost, 1 + (waves_per_strip - 1) * b_lost


def tiled_product(name: str, product: Product, choices: Choices, labels: Labels, pipe: Pipe, target: Target) -> Kernel:
    """The kernel with every tile and split of `choices`. Edge tiles pay full arithmetic, but not memory."""
    gpu, size = target.gpu, product.element_bytes
    tiles = menu(
        choices.menus, pipe.name, size, gpu.compute_capability, gpu.limits,
        choices.fills, choices.transposed, target.tile,
    )  # fmt: skip
    tile = tiles.tile
    grid = _grid(product, tiles, gpu, choices)
    a, b = product.a(tile.m, tile.k), product.b(tile.n, tile.k)
    padded_k = grid.steps * tile.k
    outputs = tile.m * tile.n

    # Each column of tiles loads all of A, and each row all of B.
    a_loaded = (size * product.batch * product.m * product.k * product.filled[0]) * grid.cols
    b_loaded = (size * product.batch * product.n * product.k * product.filled[1]) * ceil_div(grid.rows, tile.cluster)
    output_bytes = product.batch * product.output_bytes
    partial_bytes = (ACCUMULATOR_BYTES * product.batch * product.m * product.n) * np.minimum(
        grid.split, 2 * (grid.split - 1)
    )
    stored_bytes = output_bytes + partial_bytes
    l1_bytes = a_loaded * a.inflation + b_loaded * b.inflation + stored_bytes

    k_bytes = size * (tile.m + tile.n / tile.cluster)
    shared_bytes = grid.blocks * (padded_k * (k_bytes + tiles.fragment_bytes) + 2 * size * outputs)

    if pipe.name == "tensor" and float(gpu.compute_capability) >= ASYNC_COPY_SINCE:
        a_l2, b_l2, l2_bytes = a.inflation, b.inflation, l1_bytes
    else:
        left_bytes = np.maximum(gpu.l1_shared_pool_bytes - tiles.resident * tiles.shared_bytes, MIN_L1_BYTES)
        cache_bytes = np.where(gpu.l1_shared_pool_bytes, np.minimum(left_bytes, gpu.l1_bytes), gpu.l1_bytes)
        a_l2, b_l2 = _l2_share(a, k_bytes, tiles, cache_bytes), _l2_share(b, k_bytes, tiles, cache_bytes)
        l2_bytes = a_loaded * a_l2 + b_loaded * b_l2 + stored_bytes

    a_passes, b_passes = _dram_passes(product, tiles, grid, a.total_bytes, b.total_bytes, gpu)
    a_bytes, b_bytes = product.batch * a.total_bytes, product.batch * b.total_bytes
    a_miss, miss = target.residency.misses(a_bytes, a_bytes + b_bytes + output_bytes, gpu.shared_l2_bytes)
    held_bytes = partial_bytes if choices.split is None else output_bytes
    spilled_bytes = 2 * partial_bytes * (1 - fitting_share(held_bytes, gpu.l2_bytes))
    dram_bytes = (
        a_bytes * (a_passes - 1 + a_miss) + b_bytes * (b_passes - 1 + miss) + output_bytes * miss + spilled_bytes
    )

    work = Work(
        blocks=grid.blocks,
        warps=tiles.warps,
        resident=tiles.resident,
        steps=grid.steps,
        flops=product.flops_per_mac * outputs * padded_k,
        staged=(tile.m + tile.n) * padded_k,
        finished=outputs * tile.slices,
        traffic=Traffic(l1_bytes, shared_bytes, l2_bytes + partial_bytes, dram_bytes),
        miss_share=(a_bytes * a_miss + b_bytes * miss) / (a_bytes + b_bytes),
        reduction_bytes=partial_bytes,
    )
    terms = {
        "m": product.m, "n": product.n, "k": product.k, "batch": product.batch, "e": size,
        "bm": tile.m, "bn": tile.n, "bk": tile.k, "rows": grid.rows, "cols": grid.cols, "split": grid.split,
        "registers": tiles.registers, "block_shared": tiles.shared_bytes,
        "a_loaded": a_loaded, "b_loaded": b_loaded, "a_inflation": a.inflation, "b_inflation": b.inflation,
        "stored": stored_bytes, "step_bytes": k_bytes, "fragments": tiles.fragment_bytes,
        "a_l2": a_l2, "b_l2": b_l2, "partials": partial_bytes, "spilled": spilled_bytes,
        "a_size": a_bytes, "b_size": b_bytes, "c_size": output_bytes, "a_passes": a_passes,
        "b_passes": b_passes, "a_miss": a_miss, "miss": miss, "cluster": tile.cluster,
        "parts": product.parts, "a_filled": product.filled[0], "b_filled": product.filled[1],
        "per_mac": product.flops_per_mac,
    }  # fmt: skip
    return Kernel(name, labels, pipe, work, terms, FORMULAS)
