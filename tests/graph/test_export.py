"""`ortune export`, `--rewrite`, and the cache of rewritten graphs."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support import blocks, graphs
from support.blocks import Builder, assert_same_outputs, operators
from support.cli import MINILM, SENTENCES
from support.graphs import value

FEED = {"x": graphs.normal(3, 64)}


@pytest.fixture
def model(tmp_path):
    net = Builder(0, opset=14)
    y = blocks.gelu(net, net.linear("x", 64, 256))
    return net.save(tmp_path / "source/model.onnx", [value("x", ["batch", 64])], [y], external=True)


@pytest.fixture
def run(ortune, tmp_path):
    """Runs a model, checks it against the reference, and gives the document."""

    def checked(path, *flags):
        np.savez(tmp_path / "in.npz", **FEED)
        result = ortune.json("run", path, "--inputs", tmp_path / "in.npz", *flags)
        expected = blocks.run(path, FEED)[0].ravel()
        np.testing.assert_allclose(result["outputs"][0]["values"], expected, atol=1e-4)
        return result

    return checked


def test_weights_go_inside_unless_asked(ortune, model, tmp_path):
    path = tmp_path / "out.onnx"
    assert ortune.json("export", model, "-o", path)["files"] == [str(path)]
    assert_same_outputs(model, path, FEED)
    result = ortune.json("export", model, "-o", path, "--rewrite", "fuse", "--external-data")
    assert (result["files"], result["rewrites"]) == ([str(path), f"{path}.data"], "fuse")
    assert path.stat().st_size < 4000
    assert_same_outputs(model, path, FEED)


def test_a_dimension_with_one_size_is_baked_in(rewrite, model):
    graph = onnx.load(rewrite(model, "fuse", flags=["--dim", "batch=3"])).graph
    assert [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim] == [3, 64]
    graph = onnx.load(rewrite(model, flags=["--dim", "batch=1:8"])).graph
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"


def test_what_no_pass_reads_survives(rewrite, tmp_path):
    call = helper.make_node("Twice", ["x"], ["y"], domain="own", overload="a", doc_string="node")
    helper.set_metadata_props(call, {"from": "line 1"})
    function = helper.make_function(
        "own", "Twice", ["a"], ["b"], [helper.make_node("Add", ["a", "a"], ["b"])],
        [helper.make_opsetid("", 21)], overload="a",
    )  # fmt: skip
    stored = [
        helper.make_tensor(f"t{kind}", kind, [3], [1, 0, 1])
        for kind in (1, 2, 3, 5, 6, 7, 9, 10, 11, 12, 13, 16, 17, 21, 22)
    ]
    stored.append(helper.make_tensor("words", TensorProto.STRING, [1], [b"a"]))
    helper.set_metadata_props(stored[0], {"layer": "first"})
    outputs = [value("y", ["n"]), *(value(each.name, None, each.data_type) for each in stored)]
    inputs = [value("x", ["n"]), helper.make_tensor_sequence_value_info("list", 1, None)]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    before = helper.make_model(
        helper.make_graph([call], "graph", inputs, outputs, stored, doc_string="graph"),
        opset_imports=opsets,
        functions=[function],
        ir_version=10,
    )
    helper.set_metadata_props(before, {"licence": "MIT"})
    onnx.save(before, tmp_path / "model.onnx")

    after = onnx.load(rewrite(tmp_path / "model.onnx", "fuse"))
    written = {each.name: each for each in after.graph.initializer}
    for each in stored:
        expected, actual = map(onnx.numpy_helper.to_array, (each, written[each.name]))
        assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())
        assert written[each.name].metadata_props == each.metadata_props
    for each in (before, after):
        each.graph.ClearField("initializer")
    assert after == before


def test_the_same_rewrites_give_the_same_bytes(rewrite, tmp_path):
    net = Builder(0)
    y = blocks.layer(net, "x", "x", "mask", 8, 2)
    inputs = [value("x", ["b", "s", 8]), value("mask", ["b", "s"], graphs.INT64)]
    model = net.save(tmp_path / "model.onnx", inputs, [y])
    assert len({rewrite(model, "fuse").read_bytes() for _ in range(3)}) == 1


def test_minilm_is_fused_whole_and_gives_the_same_vectors(ortune, rewrite, minilm):
    found = operators(rewrite(MINILM, "fuse"))
    assert (found["MultiHeadAttention"], found["MatMul"], found["BiasGelu"]) == (6, 24, 6)
    assert (found["Transpose"], found["Reshape"], found["Softmax"]) == (0, 0, 0)
    texts = SENTENCES.read_text().splitlines()[:8]
    words = [f"--text={text}" for text in texts]
    vectors = ortune.json("embed", MINILM, *words, "--rewrite", "fuse")["embeddings"]
    np.testing.assert_allclose(vectors, graphs.embed_reference(minilm, texts, 256), atol=1e-5)


def test_a_plan_decides_what_is_run_and_exported(ortune, run, model, tmp_path):
    file, path = tmp_path / "plan.json", tmp_path / "out.onnx"
    ortune("tune", model, "--budget", "2s", "-o", file)
    (saved,) = (ortune.home / "plans").glob("*/*.json")

    def set_rewrites(*rewrites):
        plan = json.loads(file.read_text())
        plan["recipe"]["rewrites"] = rewrites
        for each in (file, saved):
            each.write_text(json.dumps(plan))

    set_rewrites({"name": "gelu"})
    assert run(model)["rewrites"] == "gelu"
    for flags, fused in [([], 1), (["--plan", file], 1), (["--plan", "none"], 0)]:
        ortune("export", model, "-o", path, *flags)
        assert operators(path)["BiasGelu"] == fused
    assert ortune.json("export", model, "-o", path, "--rewrite", "fold")["plan"] is None

    other = graphs.dense(tmp_path / "other.onnx")
    assert "another model" in ortune.fails(
        "invalid_plan", "export", other, "-o", path, "--plan", file
    )
    for wrong, reason in [
        ({"name": "gelu", "parameters": {"fast": True}}, "takes no parameters"),
        ({"name": "fix_dims"}, "has no parameters"),
        ({"name": "fix_dims", "parameters": {"dims": {"batch": -1}}}, "at least 1"),
    ]:
        set_rewrites(wrong)
        assert reason in ortune.fails("invalid_plan", "export", model, "-o", path, "--plan", file)


def test_wrong_usage_writes_nothing(ortune, model, tmp_path):
    path = tmp_path / "out.onnx"
    for words, reason in [
        (["-o", path, "--rewrite", "fuze"], "did you mean `fuse`?"),
        (["-o", path, "--rewrite", "fix_dims"], "only `ortune tune`"),
        (["-o", path, "--dim", "bach=2"], "batch"),
        (["-o", model], "would be lost"),
        (["-o", model.with_name("weights.bin")], "would be lost"),
        ([], "-o FILE.onnx"),
    ]:
        assert reason in ortune.fails("invalid_argument", "export", model, *words)
    assert not path.exists()


def test_a_lossy_rewrite_warns(ortune, model, tmp_path):
    words = ["export", model, "-o", tmp_path / "out.onnx", "--rewrite"]
    assert "no gate has checked" in ortune(*words, "int8").stderr
    assert "no gate has checked" not in ortune(*words, "fuse").stderr


def test_broken_graphs_are_refused(ortune, tmp_path):
    nodes = [helper.make_node("Neg", ["b"], ["a"]), helper.make_node("Neg", ["a"], ["b"])]
    circular = graphs.save(tmp_path / "circular.onnx", nodes, [], [value("a", [1])])
    short = onnx.load(graphs.dense(tmp_path / "short.onnx"))
    short.graph.initializer[0].raw_data = b"1234"
    onnx.save(short, tmp_path / "short.onnx")
    for path, reason in [(circular, "depends on itself"), (tmp_path / "short.onnx", "the size of")]:
        words = ["export", path, "-o", tmp_path / "out.onnx", "--rewrite", "fuse"]
        assert reason in ortune.fails("invalid_model", *words)


def test_a_rewritten_graph_is_kept_once_and_mended(ortune, run, model):
    run(model, "--rewrite", "fuse", "--no-cache")
    assert not list(ortune.home.glob("cache/*/*"))
    run(model, "--rewrite", "fuse")
    (graph,) = ortune.home.glob("cache/**/*.onnx")
    made = graph.stat().st_mtime_ns
    run(model, "--rewrite", "fuse")
    assert graph.stat().st_mtime_ns == made

    for damaged in (graph, Path(f"{graph}.data")):
        intact = damaged.read_bytes()
        damaged.write_bytes(bytes(len(intact)))
        run(model, "--rewrite", "fuse")
        assert damaged.read_bytes() == intact

    weights = model.with_name("weights.bin")
    before = weights.stat()
    weights.write_bytes((-np.fromfile(weights, np.float32)).tobytes())
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    run(model, "--rewrite", "fuse")
    assert len(list(ortune.home.glob("cache/**/*.onnx"))) == 2
