"""What `explain` shows is what the model computed."""

import math

import pytest

import perfmodel as pm
from tests.model.every_operator import networks

FUNCTIONS = {
    "ceil": math.ceil,
    "min": min,
    "max": max,
    "waves": lambda units, share: share * math.ceil(units) + (1 - share) * max(units, 1),
    "norm": lambda p, *times: sum(time**p for time in times) ** (1 / p),
}
STEPS = [
    ("image", "gtx1080ti", {}),
    ("image", "v100", {"dtype": "fp16", "batch": 64}),
    ("signal", "k80", {}),
    ("volume", "a100", {"dtype": "tf32", "layout": "nhwc"}),
    ("text", "h100", {"dtype": "bf16", "batch": 512}),
    ("text", "t4", {}),
    *(("alexnet", "v100", {"algorithm": name, "batch": 32}) for name in ("winograd_nonfused", "fft_tiling")),
]


@pytest.fixture(scope="module", params=STEPS, ids=lambda step: f"{step[0]}-{step[1]}")
def explained(request):
    """A training step, and the derivations of its rows."""
    name, gpu, options = request.param
    result = pm.analyze(networks().get(name, name), gpu, mode="training", **options)
    return result, [result.explain(layer) for layer in result.layers.name.unique()]


def rows_of(explanations):
    return [row for explanation in explanations for row in explanation.passes]


def test_each_formula_with_its_numbers_gives_its_value(explained):
    kernels = [own for row in rows_of(explained[1]) for call in row["calls"] for own in call["kernels"]]
    lines = [line for kernel in kernels for line in kernel["work"] + kernel["time"] if line["formula"]]
    assert lines
    for line in lines:
        assert eval(line["numbers"], FUNCTIONS) == pytest.approx(line["value"], rel=1e-4, abs=0), line


def test_the_calls_of_a_row_make_its_time(explained):
    for row in rows_of(explained[1]):
        assert sum(call["time_us"] for call in row["calls"]) == pytest.approx(row["time_us"], rel=1e-6)


def test_no_candidate_that_lost_is_faster(explained):
    for call in (call for row in rows_of(explained[1]) for call in row["calls"]):
        assert call["time_us"] == pytest.approx(min(own["time_us"] or math.inf for own in call["algorithms"]))
        for kernel in (kernel for kernel in call["kernels"] if kernel["candidates"]):
            assert kernel["time_us"] == pytest.approx(min(own["time_us"] for own in kernel["candidates"]))


def test_the_text_fits_100_columns(explained):
    text = "".join(explanation.to_text(every_kernel=True) for explanation in explained[1])
    assert max(map(len, text.splitlines())) <= 100


def test_the_listed_kernels_make_the_traffic_of_the_step(explained):
    result = explained[0]
    assert result.kernels.dram_bytes.sum() == pytest.approx(result.total.dram_bytes)
