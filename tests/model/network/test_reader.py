import gc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfmodel.gpuspecs.errors import InputError
from perfmodel.model.network.catalogue import find_network
from perfmodel.model.network.operators import OPERATORS
from perfmodel.model.network.step import derive_step
from perfmodel.model.pointwise_ops import OPS
from perfmodel.model.settings import Settings
from tests.model.network.nets import counts, read, step

HEAD = "input: [4, 8, 8]\nlayers:\n  - {name: a, op: relu}\n"  # the next layer is on line 4
CONV = "op: conv, out_channels: 4, kernel_size: 3"


def wiring(text):
    return [(layer.name, *layer.inputs) for layer in read(text).layers]


BAD_LAYERS = {
    "{op: cnov}": "unknown op 'cnov'; did you mean conv",
    "{op: quantum_flux}": "unknown op 'quantum_flux'",
    "{name: b, op: conv, strid: 4}": r"layer 'b' \(conv\): unknown key 'strid'; did you mean stride",
    "{op: conv, out_channels: 4}": "missing key kernel_size",
    f"{{{CONV}, stride: 1, Stride: 2}}": "'stride' is given twice",
    "{op: add, input: a, inputs: [a, a]}": "repeats 'inputs'",
    "{op: max_pool, kernel_size: (3, 3)}": "square brackets",
    "{type: relu}": "needs an 'op'",
    "{name: A, op: relu}": "layer 'A'.*already in use",
    "{op: add, inputs: [a, aa]}": "unknown layer 'aa'; did you mean a",
    "{name: b, op: add, inputs: [a, b]}": "'b' is not an earlier layer",
    "{op: add}": "two or more inputs",
    "{op: relu, inputs: [a, a]}": "at most 1",
    "{op: linear, out_features: 0}": "out_features: expected int >= 1, got 0",
    "{op: linear, out_features: -3}": "out_features: expected int >= 1",
    "{op: linear, out_features: 1e30}": "out_features: expected int",
    "{op: linear, out_features: 2.5}": "out_features: expected int, got 2.5",
    "{op: linear, out_features: true}": "out_features: expected int",
    "{op: linear, out_features: .nan}": "out_features: expected int",
    "{op: linear, out_features: 3, in_features: 9}": "in_features is 9, but the input has 8",
    f"{{{CONV}, padding: full}}": "padding: expected same or valid or a number",
    f"{{{CONV}, groups: 3}}": r"groups \(3\) must divide the input's channels \(4\)",
    f"{{{CONV}, dilation: 4}}": r"window of 9 is larger than the padded input of 8; a is \[1, 4, 8, 8\]",
    f"{{{CONV}, stride: [1, 2, 3]}}": "3 values for 2 spatial axes",
    f"{{{CONV}, weights_from: a}}": "no weights in common with 'a'",
    "{op: conv3d, out_channels: 4, kernel_size: 1}": "3 spatial axes",
    "{op: max_pool, kernel_size: 2, padding: 2}": "at most half",
    "{op: upsample, size: 2000000000}": "outside the limits",
    "{op: reshape, shape: [16, 16]}": "starts with the batch",
    "{op: reshape, shape: [0, 100]}": "does not hold",
    "{op: lstm, hidden_size: 4}": r"expected \[batch, steps, features\]",
    "{op: dropout, p: 1.5}": "p: expected float <= 1",
    "{op: relu, repeat: 1e9}": "repeat: expected int <= 10000",
    "{repeat: 10000, layers: [{repeat: 10000, layers: [{op: relu, if: false}]}]}": "limit of 100,000",
    "{op: relu, first: {inplace: true}}": "first round of a 'repeat'",
    "{op: linear, out_features: $width}": "no parameter of a block",
    f"{{op: residual, layers: [{{{CONV}}}]}}": r"do not match; conv_1 is \[1, 4, 6, 6\], a is \[1, 4, 8, 8\]",
    f"{{branches: [[{{{CONV}}}], []]}}": "do not match outside dim 1",
    "{layers: [mse_loss, relu]}": "reads a loss",
}  # fmt: skip


@pytest.mark.parametrize("layer", BAD_LAYERS)
def test_errors_give_file_line_and_cause(layer):
    with pytest.raises(InputError, match=rf"net\.yaml, line 4: .*{BAD_LAYERS[layer]}"):
        derive_step(read(f"{HEAD}  - {layer}\n"), Settings())


BAD_FILES = {
    "layers: [relu]": "give either 'input",
    "input: [4]\nlayers: []": "line 2: layers: expected list of length >= 1",
    "input: [4]\nlayers: [[relu]]": "line 2: a layer must be a mapping",
    "name: x\ninput: [4, 0]\nlayers: [relu]": "line 2: input: shape: expected int >= 1",
    HEAD + "bach: 3": "line 4: unknown key 'bach'; did you mean batch",
    HEAD + "batch: 0": "line 4: batch: expected int >= 1",
    HEAD + "schema: 2": "line 4: schema: expected 1",
    HEAD + "dtype: fp17": "line 4: unknown dtype",
    HEAD + "  - op: linear\n    out_features: 3\n    bias: maybe": "line 6: .*bias: expected bool",
    "inputs: {x: [4], y: [4]}\nlayers: [relu]": "input 'y': no layer reads it",
    "input: [4]\nlayers: [mse_loss]": "no layer to run",
    "input: [4]\nblocks: {b: [b]}\nlayers: [b]": "contain itself",
    "input: [4]\nblocks: {b: {params: {n: null}, layers: [relu]}}\nlayers: [b]": "missing key n",
    "input: [4]\nblocks: {b: {params: {name: x}, layers: [relu]}}\nlayers: [b]": "cannot be a parameter",
    "input: [4]\nblocks: {residual: [relu]}\nlayers: [relu]": "is built in",
    "input: [4]\nlayers:\n- {name: a, op: fc, out_features: 3}\n- {op: fc, out_features: 3, weights_from: a}":
        r"line 4: .*its weight is \[3, 3\], but that of 'a' is \[3, 4\]",
}  # fmt: skip


@pytest.mark.parametrize("text", BAD_FILES)
def test_bad_files(text):
    with pytest.raises(InputError, match=BAD_FILES[text]):
        derive_step(read(text), Settings())


@st.composite
def arbitrary_layers(draw):
    op = draw(st.sampled_from(sorted(OPERATORS)))
    number = st.integers(-1, 4)
    odd = st.sampled_from([None, True, 0.5, 1e300, "same", "x", [], [[1, 2]], {"a": 1}])
    value = st.one_of(st.integers(1, 3), number, st.lists(number, max_size=4), odd)
    fields = msgspec.structs.fields(OPERATORS[op])
    layer = {field.encode_name: draw(value) for field in fields if field.required or not draw(st.integers(0, 4))}
    return layer | {"op": op, "inputs": ["input"] * min(draw(st.integers(1, 3)), OPERATORS[op].arity[1])}


@settings(max_examples=400)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=5), arbitrary_layers())
def test_any_layer_gives_positive_sizes_or_an_input_error(shape, layer):
    try:
        result = step(shape, layer, requires_grad=True, mode="training", dtype="amp-fp16")
    except InputError as error:
        assert "net.yaml, line 1" in str(error)
        return
    for problem in (problem for task in result.tasks for problem in task.problems):
        assert all(value > 0 for value in vars(problem).values() if type(value) is int)
        assert problem.kind != "pointwise" or problem.op in OPS


def test_every_schema_survives_garbage_collection():
    """Some unions of types crash msgspec's collector, and with it the interpreter."""
    decoders = [msgspec.json.Decoder(operator) for operator in OPERATORS.values()]
    gc.collect()
    assert [decoder.type for decoder in decoders] == list(OPERATORS.values())


def test_letter_case_exponents_and_pytorch_spellings():
    net = read("""
        Schema: 1
        Description:
        DType: FP16
        Batch: 1e1
        Input: [3, 8, 8]
        Layers:
          - {Name: Stem, OP: nn.Conv2d, In_Channels: 3, out_channels: 1e1, kernel_size: 3, padding: Same}
          - BatchNorm2d
          - {op: LocalResponseNorm, size: 5}
          - {op: Add, inputs: [STEM, lrn_1]}
          - {op: AdaptiveAvgPool2d, output_size: 1}
    """)
    result = derive_step(net, Settings())
    assert [task.op for task in result.tasks] == ["conv", "batch_norm", "lrn", "add", "adaptive_avg_pool"]
    assert (result.settings.dtype, counts(result)[0]) == ("fp16", (10, 10, 1, 1))


def test_resnet_layers_have_torchvisions_names():
    inputs = {layer.name: layer.inputs for layer in find_network("resnet50").layers}
    assert inputs["layer2.0.conv1"] == inputs["layer2.0.downsample.conv"] == ("layer1.2.relu",)
    assert inputs["layer2.1.add_1"] == ("layer2.1.bn3", "layer2.0.relu")


def test_automatic_names_avoid_written_ones():
    text = "input: [4]\nlayers: [relu, {op: relu, name: relu_1}, relu]"
    assert wiring(text) == [("relu_2", "input"), ("relu_1", "relu_2"), ("relu_3", "relu_1")]


def test_blocks_nest_and_see_their_inputs_and_outer_layers():
    text = """
        inputs: {x: [4], y: [4]}
        blocks:
          gate: [{name: g, op: mul, inputs: [input, input2]}]
          unit:
            params: {act: relu, gated: true}
            layers:
              - {name: act, op: $act}
              - {name: inner, op: gate, inputs: [act, y], if: $gated}
        layers:
          - {name: u, op: unit, repeat: 2, first: {gated: false}}
          - {name: end, op: add, inputs: [u, u.0.act]}
    """
    assert wiring(text) == [
        ("u.0.act", "x"),
        ("u.1.act", "u.0.act"),
        ("u.1.inner.g", "u.1.act", "y"),
        ("end", "u.1.inner.g", "u.0.act"),
    ]


def test_a_repeat_chains_its_first_input_and_keeps_the_others():
    text = "inputs: {x: [4], y: [4]}\nlayers: [{name: s, op: add, inputs: [x, y], repeat: 2}]"
    assert wiring(text) == [("s.0", "x", "y"), ("s.1", "s.0", "y")]


def test_branches_start_from_one_input_and_merge():
    text = "input: [4]\nlayers: [{name: b, merge: add, branches: [[relu, tanh], []]}]"
    assert wiring(text) == [("b.relu_1", "input"), ("b.tanh_1", "b.relu_1"), ("b.add_1", "b.tanh_1", "input")]
