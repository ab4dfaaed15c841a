"""What-ifs stay physical, and a row's estimate does not depend on the rows beside it."""

import numpy as np
import pytest

from perfmodel.model.engine import RESOURCES
from perfmodel.model.kernels.conv.algorithms import NAMES as ALGORITHMS
from tests.model.shapes import KINDS, assert_rows, calls_of, estimated, random_cases

SLACK = 1 + 1e-6  # the correction's leaves are float32
FIELDS = ("dram_bandwidth", "l2_bandwidth", "l1_bandwidth", "shared_bandwidth", "l2_size", "l1_size", "clock")
DRAM, L2 = RESOURCES.index("dram"), RESOURCES.index("l2")


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("kind", KINDS)
def test_more_of_a_resource_never_slows_a_row(kind, field):
    for frame, calls, before in random_cases(kind):
        factors = np.resize(["1.05x", "1.5x", "4x"], calls.size)
        after = estimated(calls, gpu=calls.target.gpu.replace(**{field: factors}))
        ratio = after.time_s / before.time_s
        assert_rows(ratio <= SLACK, frame, factor=factors, ratio=ratio)


@pytest.mark.parametrize(("resource", "level"), [(L2, 2), (DRAM, 3)], ids=["l2", "dram"])
def test_more_sms_leave_the_rates_of_l2_and_dram_alone(resource, level):
    for _, calls, before in random_cases("pointwise"):
        after = estimated(calls, gpu=calls.target.gpu.replace(sms="2x"))
        moved = before.traffic_bytes[level] > 1
        rates = [
            (own.resource_s[resource] / own.correction)[moved] / own.traffic_bytes[level][moved]
            for own in (before, after)
        ]
        np.testing.assert_allclose(*rates, rtol=1e-9)


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name not in ("direct", "gemm")])
def test_the_autotuner_is_never_slower_than_a_forced_algorithm(algorithm):
    compared = 0
    for frame, calls, tuned in random_cases("conv"):
        if calls.target.offers("conv", calls.problem.dtype, algorithm):
            forced = estimated(calls, algorithm=algorithm).time_s
            assert_rows(tuned.time_s <= forced * SLACK, frame, ratio=tuned.time_s / forced)
            compared += np.isfinite(forced).sum()
    assert compared


@pytest.mark.parametrize("limit_bytes", [0, 2**20])
def test_a_smaller_workspace_is_kept_to_and_never_faster(limit_bytes):
    for frame, calls, unlimited in random_cases("conv"):
        limited = estimated(calls, workspace_bytes=limit_bytes)
        holds = (limited.time_s * SLACK >= unlimited.time_s) & (limited.workspace_bytes <= limit_bytes)
        assert_rows(holds & np.isfinite(limited.time_s), frame, ratio=limited.time_s / unlimited.time_s)


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_of_rows_equals_the_rows_one_by_one(kind):
    for index, (frame, _, together) in enumerate(random_cases(kind)):
        for row in (index % len(frame), (index + len(frame) // 2) % len(frame)):
            alone = estimated(calls_of(frame.iloc[[row]]))
            assert alone.time_s[0] == pytest.approx(together.time_s[row], rel=1e-6)
            assert alone.traffic_bytes[:, 0] == pytest.approx(together.traffic_bytes[:, row])
            assert alone.algorithm[0] == together.algorithm[row]


@pytest.mark.parametrize("kind", KINDS)
def test_arrays_of_gpu_fields_equal_the_points_one_by_one(kind):
    fields, points = (*FIELDS, "sms", "l2_latency", "dram_latency", "power_limit"), ("0.5x", "3x")
    for _, calls, _ in random_cases(kind)[::4]:
        gpu = calls.target.gpu
        swept = estimated(calls, gpu=gpu.replace(**dict.fromkeys(fields, np.resize(points, calls.size))))
        for index, point in enumerate(points):
            alone = estimated(calls, gpu=gpu.replace(**dict.fromkeys(fields, point)))
            np.testing.assert_allclose(swept.time_s[index::2], alone.time_s[index::2], rtol=1e-6)
