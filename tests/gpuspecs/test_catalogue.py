import csv
import json
import subprocess
import sys

import pytest

from perfmodel.gpuspecs.catalogue import find_gpu, gpu_document, gpu_ids, gpu_yaml
from perfmodel.gpuspecs.errors import InputError

RENAMED = {"tensor_rated_mhz": "tensor_mhz", "dram_gbps": "dram_gb_per_s", "nvlink_gbps": "nvlink_gb_per_s"}


def test_data_equals_the_reference_table(shared):
    rows = list(csv.DictReader((shared / "reference/gpus.csv").read_text().splitlines()))
    assert len(rows) > 60
    for row in rows:
        gpu, document = find_gpu(row["id"]), gpu_document(row["id"])
        ours = document | {
            "l2_kib": gpu.l2_bytes / 1024,
            "tensor_mhz": gpu.tensor_clock_hz / 1e6 if gpu.tensor_flops_per_clock else "",
            "peak_fp32_tflops": gpu.peak_flops_per_s("fp32") / 1e12,
            "peak_tensor_fp16_tflops": gpu.peak_flops_per_s("fp16", tensor=True) / 1e12,
        }
        for column, text in row.items():
            value = ours.get(RENAMED.get(column, column), ours.get(f"{column}_flops_per_clock", ""))
            rounding = {"peak_fp32_tflops": 0.0051, "peak_tensor_fp16_tflops": 0.051}.get(column, 0)
            expected = text if isinstance(value, str) else pytest.approx(float(text), abs=rounding)
            assert value == expected, (gpu.id, column)


def test_every_measured_gpu_is_built_in(shared):
    measured = set()
    for path in (shared / "measurements").glob("*.csv"):
        with path.open() as file:
            measured |= {row["gpu"] for row in csv.DictReader(file)}
    assert measured and measured <= set(gpu_ids())


def test_h100_peaks_are_dense_and_hold_at_two_clocks():
    h100 = find_gpu("h100")
    assert h100.peak_flops_per_s("fp16", tensor=True) == pytest.approx(989.4e12, rel=1e-4)
    assert h100.peak_flops_per_s("fp32") == pytest.approx(66.9e12, rel=1e-3)


def test_capacity_is_binary_and_bandwidth_decimal():
    a100 = find_gpu("a100")
    assert (a100.memory_bytes, a100.l2_bytes, a100.dram_bytes_per_s) == (40 * 2**30, 40 * 2**20, 1555e9)


@pytest.mark.parametrize("gpu_id", gpu_ids())
def test_memory_hierarchy_is_ordered(gpu_id):
    gpu = find_gpu(gpu_id)
    assert gpu.l2_bytes_per_clock * gpu.clock_hz > 1.4 * gpu.dram_bytes_per_s
    assert gpu.l2_bytes_per_clock < gpu.sms * gpu.l1_bytes_per_clock <= gpu.sms * gpu.shared_bytes_per_clock
    assert gpu.shared_latency_cycles <= gpu.l1_latency_cycles < gpu.l2_latency_cycles < gpu.dram_latency_cycles
    assert gpu.l2_copies == (2 if gpu.chip in ("GA100", "GH100", "GB100", "GB110") else 1)
    assert gpu.l1_request_bytes == (128 if gpu.architecture == "fermi" else 32)


@pytest.mark.parametrize("gpu_id", gpu_ids())
def test_template_and_full_name_give_the_same_gpu(gpu_id, tmp_path):
    gpu = find_gpu(gpu_id)
    (tmp_path / "a.yaml").write_text(gpu_yaml(gpu))
    (tmp_path / "b.json").write_text(json.dumps(gpu_document(gpu), indent=2))
    assert find_gpu(tmp_path / "a.yaml") == find_gpu(str(tmp_path / "b.json")) == gpu
    assert find_gpu(gpu.name) is gpu
    assert gpu.board == gpu_id and gpu.sources


@pytest.mark.parametrize(
    ("name", "gpu_id"),
    {
        "V100": "v100",
        " Titan_XP ": "titan-xp",
        "Tesla V100-SXM2-16GB": "v100",
        "Tesla V100-SXM2-32GB": "v100-32gb",
        "Tesla V100-SXM3-32GB": "v100-sxm3",
        "Tesla V100-PCIE-16GB": "v100-pcie",
        "Tesla P100-PCIE-16GB": "p100-pcie",
        "Tesla K80": "k80",
        "Tesla K40m": "k40",
        "Tesla K20Xm": "k20x",
        "GRID K520": "k520",
        "A100-SXM4-80GB": "a100-80gb",
        "NVIDIA A100-SXM4-40GB": "a100",
        "NVIDIA A100-PCIE-40GB": "a100-pcie",
        "NVIDIA A100 80GB PCIe": "a100-80gb-pcie",
        "NVIDIA H100 80GB HBM3": "h100",
        "H100 SXM": "h100",
        "NVIDIA H100 PCIe": "h100-pcie",
        "NVIDIA H100 NVL": "h100-nvl",
        "NVIDIA H200": "h200",
        "NVIDIA GB200": "gb200",
        "NVIDIA L40": "l40",
        "NVIDIA L40S": "l40s",
        "NVIDIA GeForce RTX 4090": "rtx4090",
        "4090": "rtx4090",
        "1080 Ti": "gtx1080ti",
        "GeForce GTX 1060 6GB": "gtx1060",
        "GeForce GTX TITAN X": "titan-x-maxwell",
        "NVIDIA TITAN X (Pascal)": "titan-x-pascal",
        "NVIDIA RTX A6000": "a6000",
        "NVIDIA RTX 6000 Ada Generation": "rtx6000-ada",
        "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition": "rtx-pro-6000-maxq",
    }.items(),
)
def test_usual_spellings(name, gpu_id):
    assert find_gpu(name).id == gpu_id


@pytest.mark.parametrize(
    ("name", "nearest"),
    {
        "v1000": "v100",
        "Tesla V100-PCIE-32GB": "v100-pcie",
        "Tesla V100S-PCIE-32GB": "v100-pcie",
        "Tesla P100-PCIE-12GB": "p100-pcie",
        "GeForce GTX 1060 3GB": "gtx1060",
        "NVIDIA GeForce RTX 3090 Ti": "rtx3090",
        "NVIDIA GeForce RTX 4090 Laptop GPU": "rtx4090",
        "NVIDIA A10G": "a10",
        "NVIDIA H200 NVL": "h200",
        "NVIDIA H20": "h200",
        "NVIDIA RTX PRO 6000 Blackwell Workstation Edition": "rtx-pro-6000",
        "TITAN X": "titan-x-maxwell",
        "RTX 6000": "quadro-rtx6000",
    }.items(),
)
def test_another_or_an_ambiguous_board_gets_the_nearest_names(name, nearest):
    with pytest.raises(InputError, match=rf"did you mean .*\b{nearest}[,?]"):
        find_gpu(name)


def test_an_id_reads_two_files():
    script = (
        "import sys; from perfmodel.gpuspecs.catalogue import find_gpu;"
        "sys.addaudithook(lambda event, args: event == 'open' and print(args[0]));"
        "find_gpu('V100'); find_gpu('v100')"
    )
    opened = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert [line.rsplit("/")[-1] for line in opened.split() if ".yaml" in line] == ["v100.yaml", "volta.yaml"]
