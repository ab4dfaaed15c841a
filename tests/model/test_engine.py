import numpy as np
import pandas as pd
import pytest

from tests.model.shapes import calls_of, estimated

WAVES = np.arange(1, 33)


def busiest(blocks, sms=80):
    """Blocks on the busiest SM. Layer norm launches one block for each row."""
    calls = calls_of(pd.DataFrame({"gpu": "v100", "op": "layernorm", "rows": blocks, "cols": 1024}))
    (launch,) = estimated(calls, gpu=calls.target.gpu.replace(sms=sms)).launches
    return launch.times.busiest


def test_a_grid_of_whole_waves_starts_no_further_wave():
    assert [sms for sms in range(1, 200) if not np.allclose(busiest(sms * WAVES, sms), WAVES)] == []


def test_a_block_beyond_a_whole_wave_costs_more_than_its_share():
    extra = busiest(80 * WAVES + 1) - WAVES
    assert ((extra > 1 / 80) & (extra <= 1)).all()


def test_a_lone_block_takes_a_whole_wave():
    assert busiest([1, 40]) == pytest.approx(1)
