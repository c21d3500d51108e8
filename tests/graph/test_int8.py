"""The rewrites for linear layers, against Python ONNX Runtime on the graph as given."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnxruntime.quantization import quantize_dynamic

from support import graphs
from support.graphs import cosines


def run(ortune, model, feed, *rewrites):
    inputs, outputs = model.with_suffix(".in.npz"), model.with_suffix(".out.npz")
    np.savez(inputs, **feed)
    flags = [word for name in rewrites for word in ("--rewrite", name)]
    ortune("run", model, "--inputs", inputs, "-o", outputs, *flags)
    return np.load(outputs)["y"]


def operators(ortune, model, *rewrites):
    exported = model.with_suffix(".exported.onnx")
    ortune("export", model, "-o", exported, *(w for name in rewrites for w in ("--rewrite", name)))
    return exported, {each.op_type for each in onnx.load(exported).graph.node}


def product(path, shape, opset=21):
    weights = {"w": graphs.normal(100, 48, seed=1), "b": graphs.normal(48, seed=2)}
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Add", ["h", "b"], ["y"])]
    x, y = graphs.value("x", [*shape, 100]), graphs.value("y", [*shape, 48])
    return graphs.save(path, nodes, [x], [y], weights, opset=opset)


@pytest.mark.parametrize("rewrite", ["int8", "weight_only"])
@pytest.mark.parametrize(("opset", "shape"), [(11, (3, 5)), (13, ()), (18, (1,)), (21, (2, 3, 4))])
def test_a_product_of_any_rank(ortune, tmp_path, rewrite, opset, shape):
    model = product(tmp_path / "m.onnx", [f"d{i}" for i in range(len(shape))], opset)
    feed = {"x": graphs.normal(*shape, 100)}
    ours = run(ortune, model, feed, rewrite)
    assert cosines(ours, graphs.run_reference(model, feed)["y"]).min() > 0.9995
    exported, found = operators(ortune, model, rewrite)
    assert "MatMul" not in found
    np.testing.assert_allclose(graphs.run_reference(exported, feed)["y"], ours, atol=1e-5)


@pytest.mark.parametrize("rewrite", ["int8", "weight_only"])
def test_gemm_keeps_its_attributes(ortune, tmp_path, rewrite):
    weights = {"w": graphs.normal(48, 100, seed=1), "b": 5 * graphs.normal(48, seed=2)}
    nodes = [node("Gemm", ["x", "w", "b"], ["y"], transB=1, alpha=0.5)]
    x, y = graphs.value("x", ["n", 100]), graphs.value("y", ["n", 48])
    model, feed = graphs.save(tmp_path / "m.onnx", nodes, [x], [y], weights), graphs.normal(6, 100)
    expected = graphs.run_reference(model, {"x": feed})["y"]
    np.testing.assert_allclose(run(ortune, model, {"x": feed}, rewrite), expected, atol=0.4)
    assert "Gemm" not in operators(ortune, model, rewrite)[1]


def test_a_row_does_not_feel_the_others(ortune, tmp_path):
    model, rows = product(tmp_path / "m.onnx", ["n"]), graphs.normal(5, 100)
    rows *= np.float32([1, 1, 1e6, 0, 1e-6])[:, None]
    together = run(ortune, model, {"x": rows}, "int8")
    np.testing.assert_array_equal(run(ortune, model, {"x": rows[:2]}, "int8"), together[:2])
    assert cosines(together, graphs.run_reference(model, {"x": rows})["y"]).min() > 0.9995


def test_the_largest_products_do_not_saturate(ortune, tmp_path):
    x, y = graphs.value("x", ["n", 128]), graphs.value("y", ["n", 32])
    weights = {"w": np.ones((128, 32), np.float32) * np.float32([1, -1] * 16)}
    model = graphs.save(tmp_path / "m.onnx", [node("MatMul", ["x", "w"], ["y"])], [x], [y], weights)
    ones = np.ones((4, 128), np.float32)
    np.testing.assert_allclose(run(ortune, model, {"x": ones}, "int8"), ones @ weights["w"], 0.02)


def test_weights_of_an_outer_scope(ortune, tmp_path):
    def branch(name, last):
        nodes = [node("MatMul", ["x", "w"], [f"{name}0"]), node(last, [f"{name}0"], [name])]
        return helper.make_graph(nodes, name, [], [graphs.value(name, ["n", 64])])

    nodes = [
        node("If", ["c"], ["y"], then_branch=branch("a", "Neg"), else_branch=branch("b", "Abs"))
    ]
    inputs = [graphs.value("x", ["n", 64]), graphs.value("c", [], TensorProto.BOOL)]
    weights = {"w": graphs.normal(64, 64, seed=1)}
    model = graphs.save(tmp_path / "m.onnx", nodes, inputs, [graphs.value("y", ["n", 64])], weights)
    for taken in (True, False):
        feed = {"x": graphs.normal(3, 64), "c": np.array(taken)}
        found = cosines(run(ortune, model, feed, "int8"), graphs.run_reference(model, feed)["y"])
        assert 0.9995 < found.min() < 1 - 1e-6


@pytest.mark.parametrize("per_channel", [False, True])
def test_stock_int8_loses_its_scale_for_the_whole_batch(ortune, tmp_path, per_channel):
    source, stock = product(tmp_path / "m.onnx", ["n"]), tmp_path / "stock.onnx"
    quantize_dynamic(source, stock, per_channel=per_channel, reduce_range=True)
    feed = {"x": graphs.normal(2, 100) * np.float32([[1], [1000]])}
    expected = graphs.run_reference(source, feed)["y"]
    assert cosines(run(ortune, stock, feed), expected).min() < 0.9
    assert cosines(run(ortune, stock, feed, "dequantize", "int8"), expected).min() > 0.999
