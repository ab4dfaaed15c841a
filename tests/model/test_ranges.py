import msgspec
import pytest

from perfmodel.model.calibration import find_calibration
from perfmodel.model.ranges import evidence, range_factors, tier
from tests.model.shapes import KINDS, call, random_cases


@pytest.mark.parametrize("kind", KINDS)
def test_the_range_brackets_the_time(kind):
    for _, calls, _ in random_cases(kind):
        low, high = range_factors(calls, find_calibration())
        assert 0 < low <= 1 <= high
        assert low < high


@pytest.mark.parametrize("kind", KINDS)
def test_the_range_is_no_narrower_further_from_a_measurement(kind):
    for frame, calls, _ in random_cases(kind):
        keys = evidence(calls)
        known = (msgspec.structs.replace(find_calibration(), measured=frozenset(keys[n:])) for n in range(3))
        board, architecture, unmeasured = (high / low for low, high in (range_factors(calls, own) for own in known))
        assert board <= architecture <= unmeasured, frame.iloc[0].to_dict()


def test_a_measurement_speaks_for_its_board_then_for_its_architecture():
    def gemm(gpu):
        return call(gpu=gpu, m=8, n=8, k=8)

    measured = frozenset(evidence(gemm("v100")))
    tiers = [tier(gemm(gpu), measured) for gpu in ("v100", "titan-v", "t4")]
    assert tiers == ["board", "architecture", "unmeasured"]
