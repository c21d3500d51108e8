"""FP16 on generated graphs, run by Python ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

from support import graphs, precision
from support.graphs import normal, value
from support.precision import error_of

FEED = {"x": normal(6, 8, seed=3)}


def save(folder, nodes, weights, inputs=()):
    weights = {name: np.asarray(array) for name, array in weights.items()}
    inputs = [value("x", ["n", 8]), *inputs]
    return graphs.save(folder / "model.onnx", nodes, inputs, [value("y", ["n", 8])], weights)


def halves(graph):
    """The operators, other than casts, that give float16."""
    kinds = {each.name: each.type.tensor_type.elem_type for each in graph.value_info}
    return [
        each.op_type
        for each in graph.node
        if each.op_type != "Cast" and kinds.get(each.output[0]) == TensorProto.FLOAT16
    ]


def lower(model, parameters, feed=FEED):
    """Checks the result, also with every value really rounded, and returns its graph."""
    lowered = precision.apply("fp16", model, parameters)
    (expected,) = precision.run(model, feed)
    for (actual,) in precision.run(lowered, feed), ReferenceEvaluator(str(lowered)).run(None, feed):
        assert actual.dtype == np.float32
        assert error_of(actual, expected) < 3e-3
    return onnx.shape_inference.infer_shapes(onnx.load(lowered)).graph


def test_a_chain_is_cast_once_at_each_end(tmp_path):
    nodes = [
        node("Gemm", ["x", "w", "b"], ["h"]),
        node("Shape", ["h"], ["shape"]),
        node("Split", ["h"], ["left", "right"], axis=1, num_outputs=2),
        node("Concat", ["right", "left"], ["swapped"], axis=1),
        node("Reshape", ["swapped", "shape"], ["same"]),
        node("LayerNormalization", ["same", "b"], ["y"]),
    ]
    graph = lower(save(tmp_path, nodes, {"w": normal(8, 8), "b": normal(8)}), {})
    assert halves(graph) == ["Gemm", "Split", "Concat", "Reshape", "LayerNormalization"]
    assert sum(each.op_type == "Cast" for each in graph.node) == 2
    assert {each.data_type for each in graph.initializer} == {TensorProto.FLOAT16}


def test_weights_are_rounded_as_numpy_rounds_them(tmp_path):
    exact = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (exact[1:] + exact[:-1]) / 2
    weights = np.concatenate(
        [exact, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), [np.inf]]
    )
    weights = weights.astype(np.float32).reshape(-1, 1)
    model = save(tmp_path, [node("Mul", ["x", "w"], ["y"])], {"w": weights})
    (stored,) = onnx.load(precision.apply("fp16", model, {})).graph.initializer
    assert numpy_helper.to_array(stored).tobytes() == weights.astype(np.float16).tobytes()


def test_masks_epsilons_integers_and_unknown_operators_stay_as_they_are(tmp_path):
    nodes = [
        node("Tanh", ["x"], ["scores"]),
        node("Add", ["flags", "flags"], ["twice"]),
        node("Cast", ["twice"], ["masked"], to=graphs.FLOAT),
        node("Mul", ["masked", "lowest"], ["mask"]),
        node("Add", ["scores", "mask"], ["sum"]),
        node("Softmax", ["sum"], ["weights"]),
        node("Max", ["weights", "epsilon"], ["positive"]),
        node("Log", ["positive"], ["logarithm"]),
        node("Neg", ["logarithm"], ["y"]),
    ]
    weights = {"lowest": np.float32(-1e38), "epsilon": np.float32(1e-12)}
    model = save(tmp_path, nodes, weights, [value("flags", [8], graphs.INT64)])
    assert halves(lower(model, {}, FEED | {"flags": np.arange(8) % 2})) == ["Tanh", "Neg"]


def test_calibration_keeps_what_would_overflow_in_float32(tmp_path):
    nodes = [
        node("MatMul", ["x", "w"], ["large"]),
        node("Mul", ["large", "large"], ["huge"]),
        node("Div", ["huge", "divisor"], ["small"]),
        node("Tanh", ["small"], ["y"]),
    ]
    model = save(tmp_path, nodes, {"w": normal(8, 8) * 200, "divisor": np.float32(60000)})
    parameters, errors = precision.calibrate("fp16", model, FEED)
    assert errors.keys() == parameters["layers"].keys() == {"large", "y"}
    assert halves(lower(model, parameters)) == ["MatMul", "Tanh"]
    assert halves(lower(model, {"layers": {"y": {}}})) == ["Tanh"]


@pytest.mark.parametrize("flag", [True, False])
def test_subgraphs_keep_their_types_and_what_they_capture(tmp_path, flag):
    def branch(*nodes):
        return helper.make_graph(nodes, "branch", [], [value(nodes[-1].output[0], ["n", 8])])

    first = branch(node("MatMul", ["h", "w"], ["product"]), node("Relu", ["product"], ["first"]))
    second = branch(node("Identity", ["h"], ["second"]))
    nodes = [
        node("MatMul", ["x", "w"], ["h"]),
        node("If", ["flag"], ["y"], then_branch=first, else_branch=second),
    ]
    model = save(tmp_path, nodes, {"w": normal(8, 8)}, [value("flag", [], TensorProto.BOOL)])
    graph = lower(model, {}, FEED | {"flag": np.array(flag)})
    branches = {each.name: halves(each.g) for each in graph.node[-1].attribute}
    assert branches == {"then_branch": ["MatMul", "Relu"], "else_branch": []}
