"""A GPU as the model sees it, in seconds, bytes and hertz."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Number = float | Array
"""A quantity for one row or for many; all of them broadcast."""

WARP_THREADS = 32


@dataclass(frozen=True)
class SmLimits:
    """What one SM can hold at once, by compute capability."""

    warps: int
    blocks: int
    registers: int
    registers_per_thread: int
    register_partitions: int
    register_unit: int
    shared_bytes: int
    shared_bytes_per_block: int
    shared_unit_bytes: int
    shared_reserved_bytes: int


@dataclass(frozen=True)
class Gpu:
    """Datasheet and microbenchmark facts. Rates per clock are per SM, except the L2's."""

    id: str
    name: str
    architecture: str
    chip: str
    compute_capability: str
    board: str
    """The id whose calibration applies: a what-if or a file with a `base` keeps its base GPU's."""

    sms: Number
    warp_schedulers: int
    limits: SmLimits
    clock_hz: Number
    tensor_clock_hz: Number
    """The clock at which the published tensor peak holds."""
    exceeds_boost: bool
    """GeForce and TITAN boards publish a typical boost clock, not a maximum."""
    power_limit_w: Number
    cuda_flops_per_clock: Mapping[str, Number]
    """Rates of the instructions that exist, among fp64, fp32, fp16 and int8."""
    tensor_flops_per_clock: Mapping[str, Number]
    """Dense rates of those that exist, among fp64, tf32, fp16, fp16_acc16, bf16, fp8, int8 and fp4."""

    memory_bytes: Number
    dram_bytes_per_s: Number
    l2_bytes: Number
    l2_copies: int
    """A partitioned L2 holds data that all SMs read once in each partition."""
    l2_bytes_per_clock: Number
    l1_bytes: Number
    l1_shared_pool_bytes: Number
    """The store that L1 and shared memory are both cut from; 0 if they are separate."""
    l1_bytes_per_clock: Number
    shared_bytes_per_clock: Number
    l1_request_bytes: int
    """What a warp's load is rounded up to: a line or a sector."""
    sector_bytes: int

    shared_latency_cycles: Number
    l1_latency_cycles: Number
    l2_latency_cycles: Number
    dram_latency_cycles: Number

    changes: tuple[str, ...] = ()
    """What a what-if changed, in words."""
