"""One stream of library calls, which the host issues in order and the GPU runs in order."""

import numpy as np

from perfmodel.gpuspecs.gpu import Array


def waits(device_s: Array, host_s: Array) -> Array:
    """The GPU's idle time before each call (the last axis). The clock starts with the first call.

    start[i] = max(start[i - 1] + device[i - 1], issued[i]), so the idle time up to a call is the largest
    lead that issuing has had over running.
    """
    lead = np.cumsum(host_s - device_s, axis=-1) - (host_s - device_s)
    return np.diff(np.maximum.accumulate(lead, axis=-1), axis=-1, prepend=0)
