"""Seeded transformer layers, written in the many ways that exporters write them."""

import collections
import random

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from support import graphs

LOWEST = np.finfo(np.float32).min


class Builder:
    """`net.Add(x, 1.0)` adds a node and gives its output. Numbers and arrays become constants."""

    def __init__(self, seed, opset=None, prefix="v"):
        self.choose = random.Random(seed).choice
        self.random = np.random.default_rng(seed)
        self.opset = opset or self.choose([11, 13, 14, 18])
        self.prefix, self.nodes, self.weights = prefix, [], {}

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            made = [f"{self.prefix}{len(self.nodes)}.{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, names, made, **attributes))
            return made[0] if outputs == 1 else made

        return add

    def constant(self, value):
        array = np.float32(value) if isinstance(value, float) else np.asarray(value)
        if self.choose([True, False]):
            return self.Constant(value=onnx.numpy_helper.from_array(np.asarray(array)))
        name = f"{self.prefix}w{len(self.weights)}"
        self.weights[name] = np.asarray(array)
        return name

    def normal(self, *shape):
        return (self.random.normal(size=shape) / 2).astype(np.float32)

    def either_way(self, op, a, b):
        return getattr(self, op)(*self.choose([(a, b), (b, a)]))

    def with_axes(self, op, x, axes, since=13):
        add = getattr(self, op)
        return add(x, axes) if self.opset >= since else add(x, axes=axes)

    def size(self, x, axis):
        return self.with_axes("Unsqueeze", self.Gather(self.Shape(x), axis), [0])

    def reshape(self, x, *sizes):
        parts = [each if isinstance(each, str) else [each] for each in sizes]
        return self.Reshape(x, self.Concat(*parts, axis=0))

    def scale(self, x, factor):
        return self.Div(x, 1 / factor) if self.choose([0, 1]) else self.either_way("Mul", x, factor)

    def linear(self, x, rows, columns, bias=True):
        product = self.MatMul(x, self.normal(rows, columns))
        return self.either_way("Add", product, self.normal(columns)) if bias else product

    def save(self, path, inputs, outputs, **options):
        declared = [graphs.value(name, None) for name in outputs]
        ir = self.choose([7, 10])
        return graphs.save(
            path, self.nodes, inputs, declared, self.weights, self.opset, ir, **options
        )


def layer_norm(net, x, width, flaw=None):
    def mean(value, axis):
        return net.with_axes("ReduceMean", value, [axis], since=18)

    last = net.choose([-1, 2])
    centre = mean(x, 1 if flaw == "mean of another axis" else last)
    centred = net.Sub(x, centre)
    spread = x if flaw == "variance about zero" else net.choose([centred, net.Sub(x, centre)])
    square = net.Mul(spread, spread) if net.choose([0, 1]) else net.Pow(spread, 2.0)
    variance = mean(net.Pow(spread, 4.0) if flaw == "fourth power" else square, last)
    if flaw == "epsilon outside the root":
        deviation = net.Add(net.Sqrt(variance), 0.1)
    else:
        deviation = net.Sqrt(net.either_way("Add", variance, net.choose([1e-12, 0.1])))
    scale = net.normal(width, 1) if flaw == "scale of another axis" else net.normal(width)
    scaled = net.either_way("Mul", net.Div(centred, deviation), scale)
    return net.choose([scaled, net.either_way("Add", scaled, net.normal(width))])


def gelu(net, x, flaw=None):
    erf = net.Erf(net.scale(x, 0.7 if flaw == "another slope" else 0.5**0.5))
    gate = net.either_way("Add", erf, 2.0 if flaw == "another offset" else 1.0)
    half = 0.6 if flaw == "another factor" else 0.5
    x = net.Neg(x) if flaw == "another input" else x
    return net.choose(
        [
            net.scale(net.either_way("Mul", x, gate), half),
            net.either_way("Mul", net.scale(x, half), gate),
            net.either_way("Mul", x, net.scale(gate, half)),
        ]
    )


def masked(net, scores, mask, heads, flaw):
    """`mask` is [batch, keys], and 0 hides a key."""
    spread = net.with_axes("Unsqueeze", mask, [1, 2])
    hidden = net.Equal(spread, 0)
    bias = net.Mul(net.Cast(hidden, to=TensorProto.FLOAT), net.choose([-8.0, LOWEST]))
    if flaw == "mild fill":
        return net.Where(hidden, -2.0, scores)
    if flaw == "scaled mask":
        return net.Mul(net.Add(scores, bias), 0.25)
    added = net.either_way("Add", scores, bias)
    return net.choose(
        [
            scores,
            added,
            net.Where(net.Expand(hidden, net.Shape(scores)), LOWEST, scores),
            net.Where(net.Not(hidden), scores, LOWEST),
            net.Where(hidden, LOWEST, added),
            net.Add(net.Add(scores, net.normal(heads, 1, 1)), bias),
        ]
    )


def attention(net, x, memory, mask, width, heads, flaw=None):
    batch, rows, columns, depth = (
        net.size(x, 0),
        net.size(x, 1),
        net.size(memory, 1),
        width // heads,
    )
    flat = net.choose([True, False])  # Batch and heads as one axis, as `bmm` wants them.

    def split(value, length, order=(0, 2, 1, 3)):
        shape = (batch, net.choose([length, -1]), heads, depth)
        return net.Transpose(net.reshape(value, *shape), perm=order)

    def flatten(value, *last):
        return net.reshape(value, net.Mul(batch, heads), *last) if flat else value

    scale_at = net.choose(["projection", "queries", "scores", None])
    queries = net.linear(x, width, width)
    queries = split(net.scale(queries, 0.3) if scale_at == "projection" else queries, rows)
    queries = flatten(net.scale(queries, 0.3) if scale_at == "queries" else queries, -1, depth)
    keys = net.linear(memory, width, width, bias=net.choose([True, False]))
    if flaw == "keys reshaped, not transposed":
        keys = flatten(net.reshape(split(keys, columns), batch, heads, depth, -1), depth, columns)
    elif flat or net.choose([True, False]):
        order = [0, 2, 1] if flat else [0, 1, 3, 2]
        keys = net.Transpose(flatten(split(keys, columns), -1, depth), perm=order)
    else:
        keys = split(keys, columns, (0, 2, 3, 1))
    values = split(net.linear(memory, width, width), columns)
    values = flatten(net.Mul(values, 3.0) if flaw == "scaled values" else values, -1, depth)

    scores = net.MatMul(queries, keys)
    scores = net.scale(scores, 0.3) if scale_at == "scores" else scores
    scores = net.reshape(scores, batch, heads, rows, columns) if flat else scores
    scores = flatten(masked(net, scores, mask, heads, flaw), rows, columns)
    axis = -2 if flaw == "softmax of another axis" else net.choose([-1, 2 if flat else 3])
    weights = net.Softmax(scores, axis=axis)
    if flaw == "squared weights":
        weights = net.Mul(weights, weights)
    weights = net.choose([weights, weights, net.Where(net.IsNaN(weights), 0.0, weights)])
    context = net.MatMul(weights, values)
    context = net.reshape(context, batch, heads, rows, depth) if flat else context
    order = [0, 2, 3, 1] if flaw == "heads interleaved" else [0, 2, 1, 3]
    context = net.reshape(net.Transpose(context, perm=order), batch, rows, net.choose([width, -1]))
    return net.linear(context, width, width)


def layer(net, x, memory, mask, width, heads, flaw=None):
    attended = attention(net, x, memory, mask, width, heads, flaw)
    x = layer_norm(net, net.either_way("Add", attended, x), width, flaw)
    inner = gelu(net, net.linear(x, width, 2 * width), flaw)
    return layer_norm(net, net.Add(net.linear(inner, 2 * width, width), x), width, flaw)


def operators(graph):
    """Counts them in a file or a graph, with its subgraphs."""
    if not isinstance(graph, onnx.GraphProto):
        graph = onnx.load(graph, load_external_data=False).graph
    counts = collections.Counter(node.op_type for node in graph.node)
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.HasField("g"):
            counts += operators(attribute.g)
    return counts


def input_names(path):
    return [each.name for each in onnx.load(path, load_external_data=False).graph.input]


def load(path, optimise=True, share_buffers=True):
    options = onnxruntime.SessionOptions()
    options.enable_mem_reuse = share_buffers
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(path), options)


def run(path, feed, optimise=True):
    return load(path, optimise).run(None, feed)


def assert_same(actual, expected, note=""):
    """Up to rounding, and with what is not finite in the same places."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), note
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(actual), finite, err_msg=str(note))
    error = np.linalg.norm(actual[finite] - expected[finite])
    assert error <= 1e-4 * np.linalg.norm(expected[finite]), note


def assert_same_outputs(original, rewritten, *feeds, optimise=True):
    """The original runs as it is written, and the other as stock ONNX Runtime would run it."""
    for feed in feeds:
        pairs = zip(
            run(original, feed, optimise=False), run(rewritten, feed, optimise), strict=True
        )
        for expected, actual in pairs:
            assert_same(actual, expected)
