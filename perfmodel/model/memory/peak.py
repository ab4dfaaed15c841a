"""Allocated memory from the lifetimes of a step's buffers, as PyTorch's allocator counts it."""

from collections.abc import Sequence
from itertools import accumulate
from math import ceil

from perfmodel.model.network.tasks import Step

ALLOCATION_GRANULE_BYTES = 512

CONTEXT_BYTES = 512 << 20
"""Assumed, not measured: the CUDA context with the libraries' kernels and handles."""
ALLOCATOR_SLACK = 0.02
"""Assumed, not measured: the share lost to split blocks once the allocator has given up its cache."""


def _rounded(size_bytes: int) -> int:
    return -(-size_bytes // ALLOCATION_GRANULE_BYTES) * ALLOCATION_GRANULE_BYTES


def lifetimes(step: Step) -> list[tuple[int, int]]:
    """Per buffer, the first and the last task during which it is allocated."""
    whole_step = (0, len(step.tasks) - 1)
    born: dict[int, int | None] = {}  # None: read before it is written, so it outlives the step
    last_use: dict[int, int] = {}
    for index, task in enumerate(step.tasks):
        for buffer in task.reads:
            born.setdefault(buffer, None)
            last_use[buffer] = index
        for buffer in task.writes:
            born.setdefault(buffer, index)
            last_use[buffer] = index
    last_use.update(dict.fromkeys(step.results, whole_step[1]))
    starts = (born.get(buffer) for buffer in range(len(step.buffers)))
    return [whole_step if start is None else (start, last_use[i]) for i, start in enumerate(starts)]


def allocated_bytes(step: Step) -> list[int]:
    """The memory allocated during each task, without workspace."""
    changes = [0] * (len(step.tasks) + 1)
    for buffer, (first, last) in zip(step.buffers, lifetimes(step), strict=True):
        size_bytes = _rounded(buffer.size_bytes)
        changes[first] += size_bytes
        changes[last + 1] -= size_bytes
    return list(accumulate(changes[:-1]))


def peak_memory_bytes(step: Step, workspace_bytes: Sequence[float]) -> int:
    """The most that is allocated at once, given each task's library workspace."""
    per_task = zip(allocated_bytes(step), workspace_bytes, strict=True)
    return max(allocated + _rounded(ceil(workspace)) for allocated, workspace in per_task)


def fits(peak_bytes: float, memory_bytes: float) -> bool:
    """Whether a GPU of this capacity holds the peak, the allocator's slack and the CUDA context."""
    return bool(peak_bytes * (1 + ALLOCATOR_SLACK) + CONTEXT_BYTES <= memory_bytes)
