"""FP16 on generated graphs, run by Python ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

from support import blocks, exported, gpu, graphs, precision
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


def test_epsilons_integers_and_unknown_operators_stay_as_they_are(tmp_path):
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
    assert halves(lower(model, {}, FEED | {"flags": np.arange(8) % 2})) == [
        "Tanh",
        "Add",
        "Softmax",
        "Neg",
    ]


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


def test_branches_share_one_copy_of_a_weight(tmp_path):
    def branch(name):
        nodes = [node("MatMul", ["x", "w"], [name])]
        return helper.make_graph(nodes, name, [], [value(name, ["n", 8])])

    nodes = [node("If", ["flag"], ["y"], then_branch=branch("a"), else_branch=branch("b"))]
    model = save(tmp_path, nodes, {"w": normal(8, 8)}, [value("flag", [], TensorProto.BOOL)])
    graph = lower(model, {}, FEED | {"flag": np.array(True)})
    assert [each.data_type for each in graph.initializer] == [TensorProto.FLOAT16]
    assert not any(each.g.initializer for each in graph.node[-1].attribute)


def test_cached_keys_and_values_are_not_cast(tmp_path):
    nodes = [
        node("MatMul", ["x", "w"], ["queries"]),
        node("Transpose", ["keys"], ["turned"], perm=[0, 1, 3, 2]),
        node("MatMul", ["queries", "turned"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("MatMul", ["weights", "values"], ["mixed"]),
        node("MatMul", ["mixed", "w"], ["projected"]),
        node("Squeeze", ["projected"], ["y"]),
    ]
    cache = {"keys": normal(1, 1, 9, 8) / 4, "values": normal(1, 1, 9, 8, seed=1)}
    inputs = [value(name, [1, 1, 9, 8]) for name in cache]
    graph = lower(save(tmp_path, nodes, {"w": normal(8, 8)}, inputs), {}, FEED | cache)
    casts = [each.input[0] for each in graph.node if each.op_type == "Cast"]
    assert casts == ["x", "queries/fp16", "mixed", "y/fp16"]


MASKINGS = {
    "add": [node("Mul", ["hidden", "lowest"], ["mask"]), node("Add", ["h", "mask"], ["scores"])],
    "fill": [node("Where", ["flags", "lowest", "h"], ["scores"])],
    "twice": [
        node("Mul", ["hidden", "lowest"], ["mask"]),
        node("Add", ["h", "mask"], ["once"]),
        node("Add", ["once", "mask"], ["twice"]),
        node("Max", ["twice", "lowest"], ["scores"]),
    ],
}


@pytest.mark.parametrize("masking", MASKINGS)
@pytest.mark.parametrize("left_out", [None, "", "scores"])
def test_a_mask_is_clamped_and_a_hidden_row_gives_no_nan(tmp_path, masking, left_out):
    nodes = [
        node("MatMul", ["x", "w"], ["h"]),
        node("Cast", ["flags"], ["hidden"], to=graphs.FLOAT),
        *MASKINGS[masking],
        node("Softmax", ["scores"], ["y"]),
    ]
    weights = {"w": normal(8, 8), "lowest": np.finfo(np.float32).min}
    model = save(tmp_path, nodes, weights, [value("flags", ["n", 8], TensorProto.BOOL)])
    feed = FEED | {"flags": np.arange(8) >= np.arange(0, 12, 2)[:, None]}  # Row 0 is all hidden.
    parameters = {} if left_out is None else precision.calibrate("fp16", model, feed)[0]
    if left_out:
        del parameters["layers"][left_out]
    lowered = precision.apply("fp16", model, parameters)
    assert "Softmax" in halves(onnx.shape_inference.infer_shapes(onnx.load(lowered)).graph)
    actual = gpu.run_by_node(lowered, feed)
    assert error_of(actual[1:], precision.run(model, feed)[0][1:]) < 5e-3
    np.testing.assert_allclose(actual[0].sum(), 1, atol=1e-2)


def test_a_large_factor_that_is_no_mask_is_not_clamped(tmp_path):
    nodes = [
        node("Mul", ["x", "factor"], ["sharp"]),
        node("Add", ["sharp", "mask"], ["scores"]),
        node("Softmax", ["scores"], ["y"]),
    ]
    weights = {"factor": np.float32(1e6), "mask": np.float32([0] * 7 + [-1e30])}
    assert halves(lower(save(tmp_path, nodes, weights), {})) == []


@pytest.mark.parametrize("name", ["modernbert", "llama"])
def test_positions_beyond_what_float16_can_count_stay_exact(tmp_path, name):
    model = exported.unpack((name, "sdpa", "optimum"), tmp_path / "m.onnx")
    ids = np.random.default_rng(0).integers(1, 50, (1, 2100))
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    feed |= (
        {"position_ids": np.arange(2100)[None]}
        if "position_ids" in blocks.input_names(model)
        else {}
    )
    lowered, _ = gpu.rewritten(model, "fuse gpu_ops fp16", gpu.TEXTS)
    actual, expected = gpu.run_by_node(lowered, feed), blocks.run(model, feed)[0]
    assert error_of(actual[:, 2048:], expected[:, 2048:]) < 4e-3


@pytest.mark.parametrize("recipe", ["fold", "gpu_ops"])
@pytest.mark.parametrize("calibrated", [False, True])
def test_a_residual_stream_that_would_overflow_is_shrunk(tmp_path, recipe, calibrated):
    nodes, stream = [], "x"
    for layer, result in enumerate(["first", "second"]):
        normed, gate, gated, update = (f"{part}{layer}" for part in "ngpu")
        nodes += [
            node("LayerNormalization", [stream, "gain"], [normed]),
            node("MatMul", [normed, "w"], [gate]),
            node("Mul", [gate, normed], [gated]),
            node("MatMul", [gated, "large"], [update]),
            node("Add", [stream, update], [stream := result]),
        ]
    nodes.append(node("LayerNormalization", [stream, "gain"], ["y"]))
    weights = {"gain": np.ones(8, np.float32), "w": normal(8, 8), "large": normal(8, 8) * 4000}
    model = save(tmp_path, nodes, weights)
    assert np.abs(gpu.run_by_node(model, FEED, stream)).max() > np.finfo(np.float16).max
    exact, _ = gpu.rewritten(model, recipe)
    parameters = precision.calibrate("fp16", exact, FEED)[0] if calibrated else {}
    lowered = precision.apply("fp16", exact, parameters)
    assert error_of(gpu.run_by_node(lowered, FEED), precision.run(model, FEED)[0]) < 5e-3
    assert blocks.operators(lowered)["Cast"] <= 3
