"""How many blocks of a kernel one SM holds at once. All arguments broadcast.

The kernel is assumed to get the SM's largest shared-memory carve-out, opting in where it must.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perfmodel.gpuspecs.gpu import WARP_THREADS, Array, Number, SmLimits

MAX_BLOCK_THREADS = 1024
MAX_BLOCK_REGISTERS = 65536
LAUNCH_WARP_GROUP = 4  # a launch is checked as if its warps filled four partitions evenly, even on GP100
LIMITERS = ("warps", "blocks", "registers", "shared")


@dataclass(frozen=True)
class Occupancy:
    """What is resident on one SM."""

    blocks: Array
    warps: Array
    share: Array
    """Resident warps over the most that the SM can hold."""
    limiter: NDArray[np.str_]
    """The first of LIMITERS that allows no further block."""


def _round_up(value: Number, unit: int) -> Array:
    return np.asarray(np.ceil(value / unit) * unit)


def _blocks_by_resource(
    limits: SmLimits, threads: Number, registers_per_thread: Number, shared_bytes: Number
) -> tuple[Array, Array, Array, Array]:
    """The blocks that each of LIMITERS alone would allow."""
    warps = np.ceil(threads / WARP_THREADS)
    warp_registers = _round_up(registers_per_thread * WARP_THREADS, limits.register_unit)
    block_shared_bytes = _round_up(shared_bytes + limits.shared_reserved_bytes, limits.shared_unit_bytes)
    with np.errstate(divide="ignore"):  # what a kernel does not use does not limit it
        partition_warps = np.floor(limits.registers / limits.register_partitions / warp_registers)
        by_warps = np.floor(limits.warps / warps)
        by_registers = np.floor(limits.register_partitions * partition_warps / warps)
        by_shared = np.floor(limits.shared_bytes / block_shared_bytes)
    registers_fit = (registers_per_thread <= limits.registers_per_thread) & (
        warp_registers * _round_up(warps, LAUNCH_WARP_GROUP) <= MAX_BLOCK_REGISTERS
    )
    return (
        np.where((threads > 0) & (threads <= MAX_BLOCK_THREADS), by_warps, 0.0),
        np.asarray(limits.blocks, dtype=np.float64),
        np.where(registers_fit, by_registers, 0.0),
        np.where(shared_bytes <= limits.shared_bytes_per_block, by_shared, 0.0),
    )


def resident_blocks(limits: SmLimits, threads: Number, registers_per_thread: Number, shared_bytes: Number) -> Array:
    """Blocks per SM; 0 where the block cannot launch."""
    warps, blocks, registers, shared = _blocks_by_resource(limits, threads, registers_per_thread, shared_bytes)
    return np.asarray(np.minimum(np.minimum(warps, blocks), np.minimum(registers, shared)))


def occupancy(limits: SmLimits, threads: Number, registers_per_thread: Number, shared_bytes: Number) -> Occupancy:
    """Resident blocks and warps, and the resource that limits them."""
    allowed = np.stack(np.broadcast_arrays(*_blocks_by_resource(limits, threads, registers_per_thread, shared_bytes)))
    blocks = allowed.min(axis=0)
    warps = blocks * np.ceil(threads / WARP_THREADS)
    return Occupancy(blocks, warps, warps / limits.warps, np.array(LIMITERS)[allowed.argmin(axis=0)])
