import collections
import os

import onnx
import pytest
from onnx import helper
from onnx.helper import make_node as node

from support import graphs
from support.cli import Ortune


@pytest.fixture
def ortune(tmp_path):
    """No runtime and no way to get one."""
    bare = Ortune(tmp_path / "empty")
    bare.env["ORTUNE_OFFLINE"] = "1"
    return bare


def test_the_real_model_as_the_onnx_package_sees_it(ortune, minilm_folder):
    path = minilm_folder / "onnx/model.onnx"
    info, model = ortune.json("inspect", minilm_folder), onnx.load(path)
    assert info["operators"] == collections.Counter(each.op_type for each in model.graph.node)
    assert info["opsets"] == {"ai.onnx": model.opset_import[0].version}
    assert [each["name"] for each in info["inputs"]] == [each.name for each in model.graph.input]
    assert info["outputs"][0]["shape"] == ["batch_size", "sequence_length", 384]
    assert (info["bytes"], info["precision"]) == (path.stat().st_size, "float32")
    assert "int64 [batch_size, sequence_length]" in ortune("inspect", path).stdout
    assert not ortune.home.exists()


def test_subgraphs_are_counted_and_names_stay_text(ortune, tmp_path):
    branch = helper.make_graph([node("Neg", ["x"], ["z"])], "b", [], [graphs.value("z", [1])])
    nodes = [node("If", ["\x1b[2Jc"], ["y"], then_branch=branch, else_branch=branch)]
    inputs = [graphs.value("\x1b[2Jc", [], onnx.TensorProto.BOOL), graphs.value("x", [None, -1])]
    model = graphs.save(tmp_path / "m.onnx", nodes, inputs, [graphs.value("y", None)])
    info = ortune.json("inspect", model)
    assert info["operators"] == {"If": 1, "Neg": 2}
    assert [each["shape"] for each in info["inputs"] + info["outputs"]] == [[], [None, None], None]
    assert "\\x1b[2Jc" in ortune("inspect", model).stdout


def test_external_weights_are_counted_and_checked(ortune, tmp_path):
    model = graphs.dense(tmp_path / "m/model.onnx", external=True)
    weights = model.parent / "weights.bin"
    info = ortune.json("inspect", model)
    assert info["external_files"] == ["weights.bin"]
    assert info["bytes"] == model.stat().st_size + weights.stat().st_size

    os.truncate(weights, 100)
    assert "has 100 bytes" in ortune.fails("invalid_model", "inspect", model)
    weights.unlink()
    assert "`weights.bin` is missing" in ortune.fails("invalid_model", "inspect", model)
    model.write_bytes(model.read_bytes().replace(b"weights.bin", b"../elsewher"))
    assert "outside the model's folder" in ortune.fails("invalid_model", "inspect", model)


@pytest.mark.parametrize(
    ("content", "called"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch"),
        (b'\x10\0\0\0\0\0\0\0{"a":{}}', "safetensors"),
        (b"\x08\x07\x3a\xff\x01abc", "cut off"),
        (b"just some words", "no ONNX graph"),
    ],
)
def test_what_is_no_model_is_called_by_its_name(ortune, tmp_path, content, called):
    (tmp_path / "model.onnx").write_bytes(content)
    assert called in ortune.fails("invalid_model", "inspect", tmp_path / "model.onnx")


def test_choosing_a_graph_in_a_folder(ortune, tmp_path):
    folder = tmp_path / "my model"
    folder.mkdir()
    assert f"ortune convert '{folder}' -o 'my model-onnx'" in ortune.fails(
        "not_found", "inspect", folder
    )
    graphs.unary(folder / "onnx/a.onnx", "Abs")
    assert ortune.json("inspect", folder)["operators"] == {"Abs": 1}
    graphs.unary(folder / "b.onnx", "Neg")
    assert "--file" in ortune.fails("invalid_argument", "inspect", folder)
    assert ortune.json("inspect", folder, "--file", "a.onnx")["operators"] == {"Abs": 1}
    assert "`b.onnx`, `onnx/a.onnx`" in ortune.fails(
        "not_found", "inspect", folder, "--file", "c.onnx"
    )
    assert "hf:owner/name" in ortune.fails("not_found", "inspect", "owner/name")
