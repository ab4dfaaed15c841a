import numpy as np
import pandas as pd
import pytest

import perfmodel as pm
from tests.model.shapes import GPUS, KINDS, random_sizes

GEMMS = pd.DataFrame({"gpu": ["v100", "t4", "v100"], "m": [64, 128, 4096], "n": 512, "k": 256})
CONV = {"gpu": "v100", "n": 8, "c": 16, "h": 20, "w": 20, "k": 32, "r": 3, "s": 3}
FORMS = {
    "floats": GEMMS.astype({"m": "float32"}),
    "narrow integers": GEMMS.astype({"m": "int16", "n": "uint16", "k": "int16"}),
    "text": GEMMS.astype(str),
    "objects": GEMMS.astype(object),
    "categories": GEMMS.astype("category"),
    "nullable": GEMMS.assign(batch=[1, None, 1], dtype=[None, "FP32", ""]).convert_dtypes(),
    "repeated index": GEMMS.set_axis([5, 5, 0]),
    "two-level index": GEMMS.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 0)])),
    "other names": GEMMS.rename(columns={"m": " M ", "gpu": "GPU"}).assign(**{"list": [[1], [], [2]]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_a_frame_passes_through_with_the_same_predictions(form):
    given = FORMS[form].copy()
    rows = pm.predict(given)
    assert rows.predicted_us.tolist() == pm.predict(GEMMS).predicted_us.tolist()
    pd.testing.assert_frame_equal(rows[given.columns], FORMS[form])
    pd.testing.assert_frame_equal(given, FORMS[form])


def test_a_mixed_table_equals_its_rows_one_by_one(monkeypatch):
    monkeypatch.setattr("perfmodel.validate.batches.CHUNK_ROWS", 2)
    rng = np.random.default_rng(0)
    labels = {"gpu": GPUS[4:6], "dtype": ("fp32", "fp16"), "clock_mhz": (900, 1200, np.nan)}
    shapes = pd.DataFrame(random_sizes("gemm", rng) | {name: rng.choice(own, 40) for name, own in labels.items()})
    alone = pd.concat(pm.predict(shapes.iloc[[row]]) for row in range(len(shapes)))
    pd.testing.assert_frame_equal(pm.predict(shapes), alone)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        *(({"n": value}, "n must") for value in (0, -1, 1.5, np.nan, np.inf, 2.0**41, "x", 1j, [1])),
        ({"groups": 3}, "groups must divide"),
        ({"r": 21}, "larger than the padded input"),
        ({"clock_mhz": 1.5}, "clock_mhz"),
        ({"gpu": "v10"}, "v100"),
        ({"gpu": None}, "no GPU"),
        ({"dtype": "fp33"}, "fp32"),
        ({"pass": "sideways"}, "pass"),
        ({"tile": "big"}, "128x64"),
        ({"tile": "9999x9999"}, "does not fit"),
        ({"algo": "winograd", "stride_h": 2}, "winograd does not apply"),
        (dict.fromkeys("nchw", 2**40), "2^53"),
    ],
)
def test_a_bad_row_gets_its_reason_and_spares_the_others(cells, cause):
    good, bad = pm.predict(pd.DataFrame([CONV, CONV | cells], dtype=object)).itertuples()
    assert (good.error, good.predicted_us > 0) == ("", True)
    assert cause in bad.error
    assert np.isnan(bad.predicted_us)


@pytest.mark.parametrize("kind", KINDS)
def test_huge_sizes_get_a_finite_time_or_a_reason(kind):
    rng = np.random.default_rng(0)
    sizes = {name: rng.choice([1, 1, 1, 3, 2**20, 2**40], 400) for name in random_sizes(kind, rng)}
    labels = {"rnn": {"cell": "lstm"}, "pointwise": {"op": "softmax"}}.get(kind, {})
    passes = ["forward", "backward" if kind == "attention" else "backward_filter"]
    shapes = pd.DataFrame(sizes | labels | {"pass": rng.choice(passes, 400)})
    rows = pm.predict(shapes.assign(dtype=rng.choice(["fp32", "fp16"], 400)), gpu="a100")
    done = rows.error == ""
    assert done.any()
    assert (np.isfinite(rows.predicted_us) & (rows.predicted_us > 0)).equals(done)


def test_outcomes_are_never_inputs():
    outcomes = {"time_us": 1, "workspace_bytes": 0, "kernel": "k", "algo": "fft", "algo_is_best": 1}
    plain, told = (pm.predict(pd.DataFrame([row])).predicted_us[0] for row in (CONV, CONV | outcomes))
    assert plain == told


def test_options_fill_only_what_a_row_leaves_empty():
    shapes = pd.DataFrame([CONV | {"algo": "fft"}, CONV | {"gpu": None}])
    rows = pm.predict(shapes, gpu="t4", algorithm="gemm")
    spelt_out = pm.predict(shapes.assign(gpu=["v100", "t4"], algo=["fft", "gemm"]))
    assert rows.predicted_us.tolist() == spelt_out.predicted_us.tolist()


def test_a_row_of_a_network_table_is_its_analysis():
    row = {"net": "alexnet", "gpu": "t4", "batch": 4, "mode": "training"}
    good, bad = pm.predict(pd.DataFrame([row, row | {"batch": "x"}])).itertuples()
    total = pm.analyze(**row).total
    assert (good.predicted_us, good.predicted_peak_memory_bytes) == (total.time_us, total.peak_memory_bytes)
    assert bad.error == "batch must be a whole number"


@pytest.mark.parametrize(
    ("shapes", "options", "cause"),
    [
        (GEMMS.drop(columns="k"), {}, "gemm table it lacks k"),
        (GEMMS.assign(M=1), {}, "'m' is given twice"),
        (pd.DataFrame(), {}, "m,n,k"),
        (GEMMS.to_dict(), {}, "not dict"),
        (GEMMS, {"set": {"clock": ["1x", "2x"]}}, "one value"),
        (GEMMS, {"set": {"self": "2x"}}, "GPU field"),
    ],
)
def test_a_fault_of_the_whole_table_raises(shapes, options, cause):
    with pytest.raises(pm.InputError, match=cause):
        pm.predict(shapes, **options)
