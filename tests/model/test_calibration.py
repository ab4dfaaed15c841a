import json

import msgspec
import pytest

import perfmodel as pm
from perfmodel.model.calibration import find_calibration
from perfmodel.model.constants import CONSTANTS
from tests.model.shapes import call

FILE = '{\n"schema": 1,\n"log_factors": {"all": {"efficiency": -0.5}}\n}\n'
DAMAGED = {
    "empty": "",
    "cut short": FILE[:30],
    "newer schema": FILE.replace("1", "2"),
    "unknown constant": FILE.replace("efficiency", "speed"),
    "no number": FILE.replace("-0.5", "NaN"),
    "trees of another form": json.dumps({"schema": 1, "corrections": {"conv": {"depth": 3}}}),
    "reversed range": json.dumps({"schema": 1, "ranges": {"conv unmeasured": [2, 0.5]}}),
}


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "own.json").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    assert find_calibration(path).log_factors == {"all": {"efficiency": -0.5}}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_bad_input(tmp_path, damage):
    (path := tmp_path / "own.json").write_text(DAMAGED[damage])
    with pytest.raises(pm.InputError):
        pm.analyze("alexnet", "v100", calibration=path)


def test_trees_whose_parts_disagree_are_bad_input(tmp_path):
    document = json.loads(find_calibration().to_json())
    for trees in document["corrections"].values():
        trees["leaves"] = b""
    (path := tmp_path / "own.json").write_bytes(msgspec.json.encode(document))
    with pytest.raises(pm.InputError):
        pm.analyze("alexnet", "v100", calibration=path)


@pytest.mark.parametrize("log_factor", [-50, 50])
def test_no_factor_takes_a_constant_out_of_its_bounds(tmp_path, log_factor):
    factors = {"all": dict.fromkeys(CONSTANTS, log_factor)}
    (path := tmp_path / "own.json").write_text(json.dumps({"schema": 1, "log_factors": factors}))
    calibration, context = find_calibration(path), call(gpu="v100", m=8, n=8, k=8).context()
    values = calibration.kernel_constants(context)._asdict() | calibration.call_constants(context)._asdict()
    for name, value in values.items():
        assert CONSTANTS[name].low * (1 - 1e-9) <= value <= CONSTANTS[name].high * (1 + 1e-9), name
