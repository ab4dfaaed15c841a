import dataclasses
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from perfmodel.gpuspecs.catalogue import find_gpu, gpu_ids
from perfmodel.gpuspecs.occupancy import occupancy, resident_blocks

FERMI = find_gpu("gtx480").limits
LIMITS = {gpu.compute_capability: gpu.limits for gpu in map(find_gpu, gpu_ids())}
NVIDIA_FLAGS = {"warps": 1, "registers": 2, "shared": 4, "blocks": 8}


def test_fermi_registers():
    result = occupancy(FERMI, 256, np.array([20, 63]), 0)
    assert result.share == pytest.approx([1, 1 / 3])
    assert result.limiter.tolist() == ["warps", "registers"]


@pytest.mark.parametrize(("shared_kib", "share"), [(48, 1), (16, 1 / 3)])
def test_fermi_shared_memory(shared_kib, share):
    limits = dataclasses.replace(FERMI, shared_bytes=shared_kib * 1024)
    assert occupancy(limits, 256, 16, 32 * 256).share == pytest.approx(share)


def test_fermi_block_size():
    result = occupancy(FERMI, np.array([32, 64, 128, 192, 256]), 16, 0)
    assert (result.warps * 32).tolist() == [256, 512, 1024, 1536, 1536]
    assert result.limiter[0] == "blocks"


@pytest.mark.parametrize("block", [(1025, 16, 0), (0, 16, 0), (32, 64, 0), (1024, 63, 0), (32, 16, 49153)])
def test_a_block_that_cannot_launch(block):
    assert resident_blocks(FERMI, *block) == 0


def test_arguments_broadcast():
    blocks = resident_blocks(LIMITS["7.0"], np.array([[128], [256]]), np.array([0, 64, 128]), 0)
    assert blocks.tolist() == [[16, 8, 4], [8, 4, 2]]


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    wheels = metadata.distributions(name="nvidia-cuda-runtime-cu12")
    headers = [file.locate() for wheel in wheels for file in wheel.files if file.name == "cuda_occupancy.h"]
    if not headers or not shutil.which("g++"):
        pytest.skip("needs g++ and the package nvidia-cuda-runtime-cu12")
    program = tmp_path_factory.mktemp("oracle") / "occupancy"
    source = Path(__file__).with_name("occupancy_oracle.cpp")
    subprocess.run(["g++", "-I", headers[0].parent, source, "-o", program], check=True)
    return program


@pytest.mark.parametrize("capability", sorted(LIMITS.keys() - {"2.0"}))  # the header refuses Fermi
def test_agrees_with_nvidia(oracle, capability):
    limits, random, count = LIMITS[capability], np.random.default_rng(0), 5000
    threads = random.integers(1, 1100, count) // random.choice([1, 1, 8], count) + 1
    registers = random.integers(0, limits.registers_per_thread + 1, count) // random.choice([1, 4], count)
    shared = random.integers(0, limits.shared_bytes * 1.1, count) // random.choice([1, 8, 64, 10**6], count)
    device = (*capability.split("."), limits.warps * 32, limits.registers, limits.shared_bytes)
    lines = "\n".join(" ".join(map(str, row)) for row in [device, *zip(threads, registers, shared, strict=True)])
    output = subprocess.run([oracle], input=lines, capture_output=True, text=True, check=True).stdout
    blocks, flags = np.loadtxt(output.splitlines(), dtype=int).T

    np.testing.assert_array_equal(resident_blocks(limits, threads, registers, shared), blocks)
    limiters = occupancy(limits, threads, registers, shared).limiter
    assert np.all(flags & [NVIDIA_FLAGS[name] for name in limiters])
    assert set(limiters) == set(NVIDIA_FLAGS)
