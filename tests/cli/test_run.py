import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node

from support import graphs


@pytest.fixture
def run(ortune, tmp_path):
    def call(model, *flags, **arrays):
        np.savez(tmp_path / "in.npz", **arrays)
        ortune("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz", *flags)
        return dict(np.load(tmp_path / "out.npz"))

    return call


@pytest.fixture
def adder(tmp_path):
    inputs = [graphs.value(name, ["n"]) for name in "ab"]
    nodes = [node("Sub", ["a", "b"], ["y"])]
    return graphs.save(tmp_path / "sub.onnx", nodes, inputs, [graphs.value("y", ["n"])])


@pytest.mark.parametrize("flags", [[], ["--threads", 2, "--streams", 2, "--batch", 3]])
@pytest.mark.parametrize("external", [False, True])
def test_outputs_equal_python_onnx_runtime(run, tmp_path, flags, external):
    model, x = graphs.dense(tmp_path / "m/model.onnx", external=external), graphs.normal(11, 64)
    outputs, expected = run(model, *flags, x=x), graphs.run_reference(model, {"x": x})
    assert list(outputs) == ["y", "label"]
    np.testing.assert_allclose(outputs["y"], expected["y"], atol=1e-5, strict=True)
    np.testing.assert_array_equal(outputs["label"], expected["label"], strict=True)


def test_a_call_that_cannot_be_cut_after_all_runs_whole(run, tmp_path):
    nodes = [node("NonZero", ["x"], ["y"])]
    outputs = [graphs.value("y", ["rank", "found"], graphs.INT64)]
    model = graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", ["n"])], outputs)
    assert run(model, "--batch", 1, x=np.float32([1, 0, 1, 1]))["y"].tolist() == [[0, 2, 3]]


@pytest.mark.parametrize("flags", [[], ["--batch", 2]])
def test_an_output_that_is_an_input_too(run, tmp_path, flags):
    x, y = (graphs.value(name, ["n"]) for name in "xy")
    model = graphs.save(tmp_path / "m.onnx", [node("Neg", ["x"], ["y"])], [x], [y, x])
    outputs = run(model, *flags, x=np.float32([1, 2, 3]))
    assert (outputs["x"].tolist(), outputs["y"].tolist()) == ([1, 2, 3], [-1, -2, -3])


def test_npy_files_go_to_inputs_by_name(ortune, adder, tmp_path):
    np.save(tmp_path / "b.npy", np.float32([1, 1]))
    np.save(tmp_path / "other.npy", np.float32([5, 0.1]))
    given = ["--inputs", tmp_path / "b.npy", "--inputs"]
    result = ortune.json("run", adder, *given, f"a={tmp_path / 'other.npy'}")
    assert result["outputs"] == [
        {"name": "y", "type": "float32", "shape": [2], "values": [4, -0.9]}
    ]
    assert (
        ortune("run", adder, *given, f"a={tmp_path / 'other.npy'}").stdout
        == "y  float32 [2]  4, -0.9\n"
    )
    assert "NAME=" in ortune.fails("invalid_input", "run", adder, *given, tmp_path / "other.npy")


def test_one_output_of_several(ortune, run, dense, tmp_path):
    assert list(run(dense, "--output-name", "label", x=graphs.normal(2, 64))) == ["label"]
    command = ["run", dense, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "y.npy"]
    assert "--output-name" in ortune.fails("invalid_argument", *command)
    assert "`y`, `label`" in ortune.fails("invalid_input", *command, "--output-name", "z")
    assert not (tmp_path / "y.npy").exists()


def test_sequences_and_maps_travel_as_their_parts(run, tmp_path):
    sequence = helper.make_tensor_sequence_value_info("s", graphs.FLOAT, None)
    pair = helper.make_map_type_proto(
        TensorProto.INT64, helper.make_tensor_type_proto(graphs.FLOAT, [])
    )
    maps = helper.make_value_info("p", helper.make_sequence_type_proto(pair))
    nodes = [
        node("ConcatFromSequence", ["s"], ["rows"], axis=0),
        node("ZipMap", ["rows"], ["p"], domain="ai.onnx.ml", classlabels_int64s=[7, 9]),
    ]
    model = graphs.save(tmp_path / "m.onnx", nodes, [sequence], [maps])
    outputs = run(model, **{"s.0": np.float32([[1, 2]]), "s.1": np.float32([[3, 4]])})
    assert {name: array.tolist() for name, array in outputs.items()} == {
        "p.0.keys": [7, 9],
        "p.0.values": [1, 2],
        "p.1.keys": [7, 9],
        "p.1.values": [3, 4],
    }


def test_an_input_with_a_default_may_be_left_out(run, tmp_path):
    inputs = [graphs.value("x", [1]), graphs.value("bias", [1])]
    nodes, default = [node("Add", ["x", "bias"], ["y"])], {"bias": np.float32([10])}
    model = graphs.save(tmp_path / "m.onnx", nodes, inputs, [graphs.value("y", [1])], default)
    assert run(model, x=np.float32([1]))["y"] == 11
    assert run(model, x=np.float32([1]), bias=np.float32([1]))["y"] == 2


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"z": np.zeros((1, 64), "f4")}, "no input `z` | its inputs are `x`"),
        ({"x": np.zeros((1, 64))}, "float64 [1, 64], and the model takes float32 [batch, 64]"),
        ({"x": np.zeros((1, 63), "f4")}, "wrong shape"),
        ({"x": np.zeros(64, "f4")}, "add the missing axis"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--batch", 1]])
def test_a_wrong_input_is_explained(ortune, dense, tmp_path, arrays, expected, flags):
    np.savez(tmp_path / "in.npz", **arrays)
    files = ["--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
    assert expected in ortune.fails("invalid_input", "run", dense, *files, *flags)
    assert not (tmp_path / "out.npz").exists()


def test_failures_inside_the_runtime_are_errors_and_print_nothing_else(ortune, adder, tmp_path):
    assert "`a` is missing" in ortune.fails("invalid_input", "run", adder)
    np.savez(tmp_path / "in.npz", a=np.zeros(2, "f4"), b=np.zeros(3, "f4"))
    result = ortune("run", adder, "--inputs", tmp_path / "in.npz", status=1)
    assert result.stderr.startswith("error: ")
    assert "2 by 3" in result.stderr

    unknown = graphs.unary(tmp_path / "unknown.onnx", "NoSuchOperator")
    assert "NoSuchOperator" in ortune.fails("invalid_model", "run", unknown)


def test_a_long_output_is_printed_whole_or_by_its_first_values(ortune, tmp_path):
    x = np.arange(10_001) % 100
    np.save(tmp_path / "x.npy", x.astype(np.float16))
    model = graphs.unary(tmp_path / "m.onnx", "Identity", ["n"], TensorProto.FLOAT16)
    command = ["run", model, "--inputs", tmp_path / "x.npy"]
    assert ortune.json(*command)["outputs"][0]["values"] == x.tolist()
    assert ortune(*command).stdout.endswith("  0, 1, 2, 3, 4, 5, ...\n")


def test_large_integers_are_printed_exactly(ortune, tmp_path):
    np.save(tmp_path / "x.npy", np.int64([2**62 + 1]))
    model = graphs.unary(tmp_path / "m.onnx", "Identity", ["n"], graphs.INT64)
    assert ortune("run", model, "--inputs", tmp_path / "x.npy").stdout.endswith(f" {2**62 + 1}\n")
