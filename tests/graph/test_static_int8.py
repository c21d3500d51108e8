"""Static INT8 on generated convolutional networks, run by Python ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.helper import make_node as node

from support import graphs, precision
from support.precision import error_of

NAME = "static_int8"


class Network:
    """Each method adds a node, and returns the name of its result."""

    def __init__(self):
        self.nodes, self.weights, self.channels = [], {}, {"x": 3}

    def op(self, op, *inputs, **attributes):
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(node(op, inputs, [name], **attributes))
        counts = [self.channels.get(each, 0) for each in inputs]
        self.channels[name] = sum(counts) if op == "Concat" else max(counts)
        return name

    def constant(self, array):
        name = f"constant{len(self.weights)}"
        self.weights[name] = np.asarray(array, np.float32)
        return name

    def conv(self, x, filters, size=3, group=1, bias=True, gains=1, undo=1):
        """Its filters are multiplied by `gains`, and its input's channels divided by `undo`."""
        depth, seed = self.channels[x] // group, len(self.nodes)
        kernel = graphs.normal(filters, depth, size, size, seed=seed) / np.sqrt(depth) / size
        kernel *= np.reshape(gains, (-1, 1, 1, 1)) / np.reshape(undo, (-1, 1, 1))
        offsets = [self.constant(graphs.normal(filters, seed=seed) * gains / 4)] * bias
        name = self.op(
            "Conv", x, self.constant(kernel), *offsets, pads=[size // 2] * 4, group=group
        )
        self.channels[name] = filters
        return name

    def save(self, path, *outputs, opset=21):
        declared = [
            graphs.value(name, ["n", "c" + name, "h" + name, "w" + name]) for name in outputs
        ]
        inputs = [graphs.value("x", ["n", 3, 16, 16])]
        return graphs.save(path / "model.onnx", self.nodes, inputs, declared, self.weights, opset)


def feed(rows=32, seed=1):
    """Smooth, as pictures are."""
    coarse = graphs.normal(rows, 3, 4, 4, seed=seed).repeat(4, 2).repeat(4, 3)
    return {"x": coarse + graphs.normal(rows, 3, 16, 16, seed=seed) / 8}


UNSEEN = feed(8, seed=2)


def residual(folder, gains=1, opset=21):
    net = Network()
    stem = net.op("Relu", net.conv("x", 16, gains=gains))
    x = net.op("MaxPool", stem, kernel_shape=[2, 2], strides=[2, 2])
    for _ in range(2):
        inner = net.op("Relu", net.conv(x, 16, gains=gains, undo=gains))
        x = net.op("Relu", net.op("Add", net.conv(inner, 16, gains=gains, undo=gains), x))
    pooled = net.op("GlobalAveragePool", x)
    return net.save(
        folder, net.op("Div", pooled, net.constant(np.reshape(gains, (-1, 1, 1)))), opset=opset
    )


def branching(folder):
    net = Network()
    x = net.op("Relu", net.conv("x", 8))
    six = net.op("Clip", net.conv(x, 8, group=8), net.constant(0), net.constant(2))
    odd = net.op("LeakyRelu", net.conv(x, 9, size=1, bias=False))
    side = net.op("Relu", net.conv(odd, 9, group=3))
    joined = net.op("Concat", six, side, axis=1)
    pooled = net.op("AveragePool", joined, kernel_shape=[2, 2])
    last = net.conv(net.op("MaxPool", pooled, kernel_shape=[2, 2]), 6, size=1)
    return net.save(folder, net.op("Mul", last, net.op("Sigmoid", last)), side)


def errors_with(model, parameters):
    lowered = precision.apply(NAME, model, parameters)
    pairs = zip(precision.run(lowered, UNSEEN), precision.run(model, UNSEEN), strict=True)
    return max(error_of(*pair) for pair in pairs), precision.executed(lowered)


def only(parameters, layers):
    return parameters | {"layers": {name: parameters["layers"][name] for name in layers}}


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_a_residual_network_runs_on_integers_from_end_to_end(tmp_path, opset):
    model = residual(tmp_path, opset=opset)
    parameters, errors = precision.calibrate(NAME, model, feed())
    assert errors.keys() == parameters["layers"].keys()
    error, executed = errors_with(model, parameters)
    assert 0 < error < 0.01
    assert (executed["QLinearConv"], executed["QLinearAdd"]) == (4, 2)
    assert executed["QuantizeLinear"] == executed["DequantizeLinear"] == 1


def test_channels_of_very_different_sizes_are_evened_out(tmp_path):
    model = residual(tmp_path, gains=np.geomspace(1, 64, 16))
    assert errors_with(model, precision.calibrate(NAME, model, feed())[0])[0] < 0.02


def test_groups_joins_pools_and_other_activations(tmp_path):
    model = branching(tmp_path)
    error, executed = errors_with(model, precision.calibrate(NAME, model, feed())[0])
    assert error < 0.05
    assert (executed["QLinearConv"], executed["QLinearConcat"]) == (4, 1)


@pytest.mark.parametrize("build", [residual, branching])
def test_any_layer_can_stay_in_float32(tmp_path, build):
    model = build(tmp_path)
    parameters, errors = precision.calibrate(NAME, model, feed())
    for left_out in errors:
        error, executed = errors_with(model, only(parameters, errors.keys() - {left_out}))
        assert error < 0.05
        assert executed["QLinearConv"] == len(errors) - 1
    assert errors_with(model, only(parameters, []))[0] == 0


def test_the_layer_that_does_the_damage_ranks_first(tmp_path):
    net = Network()
    x = net.op("Tanh", net.conv("x", 8))
    x = net.op("Tanh", net.conv(x, 8))
    # Its result rides on an offset that takes up nearly all of its range.
    culprit = net.conv(x, 8)
    net.weights[net.nodes[-1].input[2]] += 60
    x = net.op("Tanh", net.conv(net.op("Sub", culprit, net.constant(60)), 8))
    model = net.save(tmp_path, x)
    parameters, errors = precision.calibrate(NAME, model, feed())
    assert max(errors, key=errors.get) == culprit
    without = errors_with(model, only(parameters, errors.keys() - {culprit}))[0]
    assert without < errors_with(model, parameters)[0] / 2


def test_seven_bits_never_saturate_but_use_the_eighth_where_they_can(tmp_path):
    model = residual(tmp_path)
    lowered = precision.apply(NAME, model, precision.calibrate(NAME, model, feed())[0])
    stored = map(numpy_helper.to_array, onnx.load(lowered).graph.initializer)
    kernels = [each.astype(int) for each in stored if each.dtype == np.int8 and each.ndim == 4]
    assert len(kernels) == 4
    for kernel in kernels:
        assert np.abs(kernel[:, ::2] + kernel[:, 1::2]).max() <= 128
        assert np.abs(kernel).max() > 90
    # Far beyond the calibrated ranges, many activations are 255.
    loud = {"x": UNSEEN["x"] * 100}
    simulated = precision.run(lowered, loud, optimize=False)[0]
    assert error_of(precision.run(lowered, loud)[0], simulated) < 0.002


def test_the_symmetric_form_has_no_zero_points(tmp_path):
    model = residual(tmp_path)
    lowered = precision.apply(NAME, model, precision.calibrate(NAME, model, feed(), 8, True)[0])
    graph = onnx.load(lowered).graph
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    zeros = [stored[each.input[2]] for each in graph.node if each.op_type.endswith("izeLinear")]
    assert len(zeros) == 12
    assert all(each.dtype == np.int8 and not each.any() for each in zeros)
    actual = precision.run(lowered, UNSEEN, optimize=False)[0]
    assert 0 < error_of(actual, precision.run(model, UNSEEN)[0]) < 0.02


def test_there_are_no_layers_without_convolutions_or_finite_values(tmp_path, dense):
    assert precision.calibrate(NAME, dense, {"x": graphs.normal(2, 64)})[1] == {}
    assert precision.calibrate(NAME, residual(tmp_path), {"x": feed(2)["x"] * np.inf})[1] == {}


def test_inputs_that_say_nothing_still_give_a_graph_that_runs(tmp_path):
    model = branching(tmp_path)
    parameters, _ = precision.calibrate(NAME, model, {"x": feed(1)["x"] * 0})
    assert np.isfinite(errors_with(model, parameters)[0])


def test_parameters_for_another_graph_are_refused(tmp_path):
    model = residual(tmp_path)
    parameters, errors = precision.calibrate(NAME, model, feed(2))
    first = next(iter(errors))
    for change in [
        {"layers": {"elsewhere": parameters["layers"][first]}},
        {"layers": {first: {"means": "AAAA", "correlation": 0}}},
        {"ranges": dict.fromkeys(parameters["ranges"], (0, 0))},
        {"weight_bits": 3},
    ]:
        with pytest.raises(ValueError, match="cannot be applied"):
            precision.apply(NAME, model, parameters | change)
