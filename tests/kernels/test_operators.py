"""The `kernels` rewrite, against Python ONNX Runtime on the graph without it."""

import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import blocks, graphs
from support.cli import MINILM, SENTENCES, Ortune
from support.graphs import INT64, value

EXACT = ["--rewrite", "fuse", "--rewrite", "kernels"]
INT8 = ["--rewrite", "fuse", "--rewrite", "int8", "--rewrite", "kernels"]
INT16 = [*EXACT, "--rewrite", "int16"]
TEXTS = ["", "word " * 300, *SENTENCES.read_text().splitlines()[:40]]


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("seed", range(12))
def test_a_layer_of_any_size_keeps_its_outputs(ortune, tmp_path, seed):
    net, cross = blocks.Builder(seed), seed % 3 == 0
    width, heads = net.choose([(66, 2), (70, 5), (72, 8), (67, 1)])
    batch, rows = net.choose([(1, 1), (2, 7), (3, 61)])
    columns, keys = (5, "columns") if cross else (rows, "rows")
    y = blocks.layer(net, "x", "memory" if cross else "x", "mask", width, heads)
    inputs = [value("x", ["batch", "rows", width]), value("memory", ["batch", keys, width])]
    model = net.save(tmp_path / "m.onnx", [*inputs, value("mask", ["batch", keys], INT64)], [y])
    mask = np.random.default_rng(seed).integers(0, 2, (batch, columns))
    mask[:, 0] = 1
    feed = {
        "x": graphs.normal(batch, rows, width) / 8,
        "memory": graphs.normal(batch, columns, width, seed=1) / 8,
        "mask": mask,
    }
    np.savez(tmp_path / "in.npz", **feed)
    given = [model, "--inputs", tmp_path / "in.npz", "--threads", 1 + seed % 3]

    def run(flags):
        ortune("run", *given, "-o", tmp_path / "y.npy", *flags)
        return np.load(tmp_path / "y.npy")

    assert error(run(EXACT), blocks.run(model, feed)[0]) < 1e-4
    assert 0 < error(run(INT16), run(EXACT)) < 2e-3
    ortune("export", model, "-o", tmp_path / "stock.onnx", *INT8)
    # A value that lies between two steps may be rounded either way.
    assert error(run(INT8), blocks.run(tmp_path / "stock.onnx", feed)[0]) < (
        5e-3 if feed["x"].size > 1000 else 2e-2
    )
    found = ortune.operators(*given, *INT8)
    assert (found["Attention"], found["Norm"], found["Linear"]) == (1, 2, 6 if cross else 4)


def test_int16_keeps_small_inputs_beside_an_outlier_and_never_overflows(ortune, tmp_path):
    """The last row is a column of the weights, which gives the largest sum that there can be."""
    sizes = np.where(np.arange(3001) % 64 == 0, 1e5, 1).astype(np.float32)
    weights = graphs.normal(3001, 50, seed=1) / sizes[:, None]
    x, y = value("x", ["rows", 3001]), value("y", ["rows", 50])
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    model = graphs.save(tmp_path / "m.onnx", nodes, [x], [y], {"w": weights})
    rows = np.vstack([graphs.normal(30, 3001) * sizes, weights[:, 0] / (weights**2).sum(axis=1)])
    np.save(tmp_path / "x.npy", rows)
    given = [model, "--inputs", tmp_path / "x.npy", *INT16]
    assert ortune.operators(*given)["Dense16"] == 1
    ortune("run", *given, "-o", tmp_path / "y.npy")
    assert max(map(error, np.load(tmp_path / "y.npy"), np.float64(rows) @ weights)) < 1e-3
    assert "`kernels` before it" in ortune.fails(
        "invalid_argument", "run", *given[:3], "-o", tmp_path / "y.npy", "--rewrite", "int16"
    )


def test_int8_that_an_earlier_release_exported_gets_the_kernel(ortune, tmp_path):
    """Those graphs multiply a token's extremes by a reciprocal, where newer ones divide."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    x, y = value("x", ["rows", 100]), value("y", ["rows", 48])
    model = graphs.save(tmp_path / "m.onnx", nodes, [x], [y], {"w": graphs.normal(100, 48, seed=1)})
    ortune("export", model, "-o", tmp_path / "new.onnx", "--rewrite", "int8")
    exported = onnx.load(tmp_path / "new.onnx")
    constants = {each.name: each for each in exported.graph.initializer}
    divisions = [each for each in exported.graph.node if each.op_type == "Div"]
    assert len(divisions) == 2
    for each in divisions:
        each.op_type, levels = "Mul", constants[each.input[1]]
        reciprocal = np.array(1 / numpy_helper.to_array(levels), np.float32)
        levels.CopyFrom(numpy_helper.from_array(reciprocal, levels.name))
    onnx.save(exported, tmp_path / "old.onnx")
    feed = {"x": graphs.normal(30, 100)}
    np.savez(tmp_path / "in.npz", **feed)
    given = [tmp_path / "old.onnx", "--inputs", tmp_path / "in.npz", "--rewrite", "kernels"]
    assert ortune.operators(*given)["Linear"] == 1
    ortune("run", *given, "-o", tmp_path / "y.npy")
    assert error(np.load(tmp_path / "y.npy"), blocks.run(tmp_path / "old.onnx", feed)[0]) < 5e-3


@pytest.mark.parametrize("pooling", ["mean", "max", "cls"])
def test_texts_are_packed_and_pooled(ortune, minilm, tmp_path, pooling):
    corpus = graphs.write_texts(tmp_path / "t.jsonl", TEXTS)
    ortune("embed", MINILM, corpus, "-o", tmp_path / "v.npy", "--pooling", pooling, *EXACT)
    expected = graphs.embed_reference(minilm, TEXTS, 256, pooling)
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), expected, atol=1e-5)
    found = ortune.operators(MINILM, "--pooling", pooling, *EXACT)
    assert (found["Pack"], found["Unpack" if pooling == "cls" else "Pool"]) == (1, 1)


@pytest.mark.parametrize(("recipe", "cosine"), [(INT8, 0.995), (INT16, 0.99999)])
def test_integers_do_not_depend_on_batch_or_threads(ortune, minilm, tmp_path, recipe, cosine):
    corpus, vectors = graphs.write_texts(tmp_path / "t.jsonl", TEXTS), []
    for flags in (["--batch", 1, "--threads", 3, "--streams", 1], ["--batch-tokens", 4096]):
        ortune("embed", MINILM, corpus, "-o", tmp_path / "v.npy", *recipe, *flags)
        vectors.append(np.load(tmp_path / "v.npy"))
    np.testing.assert_array_equal(*vectors)
    assert (vectors[0] * graphs.embed_reference(minilm, TEXTS, 256)).sum(axis=1).mean() > cosine


def test_the_environment_picks_the_instruction_set(ortune, minilm, tmp_path):
    """The runs share one cache, whose weights are packed for a set's own tile."""
    corpus = graphs.write_texts(tmp_path / "t.jsonl", TEXTS[2:5])
    command = ["embed", MINILM, corpus, "-o", tmp_path / "v.npy", *EXACT]
    chooser = Ortune(ortune.home)
    chooser.env["ORTUNE_KERNELS"] = "mmx"
    names = re.findall(r"`(\w+)`", chooser.fails("invalid_argument", *command).split("only")[1])
    assert names[-1] == "reference"
    expected, results = graphs.embed_reference(minilm, TEXTS[2:5], 256), set()
    for name in names:
        chooser.env["ORTUNE_KERNELS"] = name
        chooser(*command)
        np.testing.assert_allclose(np.load(tmp_path / "v.npy"), expected, atol=1e-5)
        results.add((tmp_path / "v.npy").read_bytes())
    assert len(results) >= min(2, len(names))


FLOATS, NONE = np.ones((2, 3, 8), np.float32), np.ones(0, np.float32)
NO_MASK = np.int32([])
HEADS = {"heads": 2, "columns": 8, "group": 1, "head_stride": 4}


def attention(value=FLOATS, bias=NONE, tables=NONE):
    return [FLOATS, FLOATS, value, bias, NO_MASK, tables, tables, NONE, NONE, NONE]


MISFITS = [
    ("Quantise", [FLOATS, NONE, NONE], 2, {"quantised_max": 999, "quantised_zero_point": 1}),
    (
        "Quantise",
        [FLOATS, NONE, NONE],
        2,
        {"quantised_max": 9, "quantised_zero_point": 1, "rotation": 32},
    ),
    ("Norm", [FLOATS, *[NONE] * 6], 4, {}),
    ("Attention", attention(), 1, HEADS | {"key_start": 1}),
    ("Attention", attention(), 1, HEADS | {"head_stride": 5}),
    ("Attention", attention(), 1, HEADS | {"group": 3}),
    ("Attention", attention(value=FLOATS[:, :2]), 1, HEADS),
    ("Attention", attention(bias=FLOATS[0, :, :2]), 1, HEADS),
    ("Attention", attention(tables=FLOATS), 1, HEADS),
    ("Attention", attention(tables=FLOATS[:, :2, :4]), 1, HEADS),
    (
        "Linear",
        [np.uint8(FLOATS), np.float32([1] * 6), np.int8([1]), np.int32([1]), *[NONE] * 4],
        3,
        {"columns": 4},
    ),
    ("Dense", [FLOATS, FLOATS, FLOATS, NONE, NONE], 3, {"columns": 4, "panel": 16}),
    ("Dense16", [FLOATS, NONE, np.int16([1]), *[NONE] * 4], 3, {"columns": 4, "panel": 16}),
    ("Pack", [FLOATS, np.ones((2, 4), np.int32)], 1, {}),
    ("Unpack", [FLOATS, np.ones((9, 9), np.int32)], 1, {}),
    ("Pool", [NONE, np.ones((2, 3), np.int32)], 1, {}),
]


@pytest.mark.parametrize(("op", "arrays", "count", "attributes"), MISFITS)
def test_operands_that_do_not_fit_are_an_error(ortune, tmp_path, op, arrays, count, attributes):
    feed = {f"x{i}": array for i, array in enumerate(arrays)}
    outputs = [f"y{i}" for i in range(count)]
    inputs = [value(k, v.shape, helper.np_dtype_to_tensor_dtype(v.dtype)) for k, v in feed.items()]
    call = helper.make_node(op, feed, outputs, domain="ortune", **attributes)
    graph = helper.make_graph([call], "g", inputs, [value(outputs[-1], None)])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ortune", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **feed)
    error = ortune.json("run", tmp_path / "m.onnx", "--inputs", tmp_path / "in.npz", status=1)[
        "error"
    ]
    assert f"{op} node" in error["cause"]
