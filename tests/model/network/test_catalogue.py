from pathlib import Path

import pytest

from perfmodel.gpuspecs.errors import InputError
from perfmodel.model.network.catalogue import find_network, network_names
from perfmodel.model.network.step import derive_step
from perfmodel.model.settings import Settings
from tests.model.network.nets import counts

# Counted from the networks' Caffe and ONNX files.
EXACT = {
    "alexnet": (61_100_840, 714_188_480),
    "googlenet": (6_998_552, 1_582_671_872),
    "resnet50": (25_557_032, 4_089_184_256),
    "vgg11": (132_863_336, 7_609_090_048),
    "vgg16": (138_357_544, 15_470_264_320),
    "vgg19": (143_667_240, 19_632_062_464),
}
# As torchvision lists them, with MACs in billions.
LISTED = {
    "mobilenet_v2": (3_504_872, 0.301),
    "resnet18": (11_689_512, 1.814),
    "resnet34": (21_797_672, 3.664),
    "resnet101": (44_549_160, 7.801),
    "resnet152": (60_192_808, 11.514),
    "vgg13": (133_047_848, 11.308),
}


@pytest.mark.parametrize("name", network_names())
def test_parameters_and_macs(name):
    net = find_network(name)
    output, params, macs = counts(derive_step(net, Settings()))
    assert (net.name, output) == (name, (1, 1000))
    assert (params, macs if name in EXACT else round(macs / 1e9, 3)) == (EXACT | LISTED)[name]
    assert net.zoo and net.description
    assert len({layer.name for layer in net.layers}) == len(net.layers)


def test_names_sort_by_depth():
    assert [name for name in network_names() if "resnet" in name] == [f"resnet{n}" for n in (18, 34, 50, 101, 152)]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("ResNet-50", "resnet50"), ("MobileNetV2", "mobilenet_v2"), ("VGG 16", "vgg16"), ("Inception_v1", "googlenet")],
)
def test_spellings(spelling, name):
    assert find_network(spelling).name == name


def test_paths_and_networks_pass():
    path = Path(__file__).parents[3] / "examples" / "net.yaml"
    net = find_network(path)
    assert net == find_network(str(path))
    assert find_network(net) is net
    assert counts(derive_step(net, Settings()))[:2] == ((32, 1000), 77_672)


@pytest.mark.parametrize(
    ("net", "message"),
    [("resnet51", "did you mean resnet"), ("absent.yaml", "absent.yaml: No such file"), (3, "not int"), ("", "known")],
)
def test_unknown_networks(net, message):
    with pytest.raises(InputError, match=message):
        find_network(net)
