import subprocess
import sys

import numpy as np
import pytest

from perfmodel.gpuspecs.errors import InputError
from perfmodel.model.settings import Settings


def test_usual_spellings():
    loose = Settings(batch=np.int64(8), seq_len=1e3, dtype="AMP_BF16", mode="Forward-Backward", layout="channels_last")
    assert loose == Settings(batch=8, seq_len=1000, dtype="amp-bf16", mode="forward_backward", layout="nhwc")
    assert type(loose.batch) is type(loose.seq_len) is int


@pytest.mark.parametrize("field", ["batch", "resolution", "seq_len"])
@pytest.mark.parametrize("value", [0, -1, 2.5, True, "8", 2**31, float("nan"), float("inf")])
def test_sizes_are_whole_and_bounded(field, value):
    with pytest.raises(InputError, match=f"{field} must be a whole number"):
        Settings(**{field: value})


@pytest.mark.parametrize(
    ("field", "value", "hint"), [("dtype", "fp17", "fp16"), ("optimizer", "adamm", "adam"), ("mode", None, "training")]
)
def test_unknown_choices_get_a_hint(field, value, hint):
    with pytest.raises(InputError, match=f"unknown {field}.*{hint}"):
        Settings(**{field: value})


def test_importing_settings_leaves_numpy_alone():
    code = "import sys, perfmodel.model.settings; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
