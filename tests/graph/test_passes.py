"""Every exact pass keeps the outputs of generated graphs, by Python ONNX Runtime."""

import os

import numpy as np
import pytest
from onnx import TensorProto, helper

from support import blocks, graphs
from support.blocks import Builder, assert_same_outputs, operators
from support.graphs import INT64, value

SEEDS = range(int(os.environ.get("TEST_SEEDS", "12")))
WIDTH = 8
FLAWS = {
    "MultiHeadAttention": [
        "mild fill",
        "scaled mask",
        "keys reshaped, not transposed",
        "scaled values",
        "softmax of another axis",
        "squared weights",
        "heads interleaved",
    ],
    "LayerNormalization": [
        "mean of another axis",
        "variance about zero",
        "fourth power",
        "epsilon outside the root",
        "scale of another axis",
    ],
    "BiasGelu": ["another slope", "another offset", "another factor", "another input"],
}


def feed_of(batch, rows, columns):
    """The mask has holes anywhere, and hides everything from the third row of a batch."""
    mask = np.random.default_rng(rows).integers(0, 2, (batch, columns))
    mask[:, -1], mask[2:] = 1, 0
    memory = graphs.normal(batch, columns, WIDTH, seed=1)
    return {"x": graphs.normal(batch, rows, WIDTH), "memory": memory, "mask": mask}


def transformer(path, seed, cross=False, flaw=None):
    net = Builder(seed)
    heads = net.choose([2, 4] if flaw else [1, 2, 4, 8])
    y = blocks.layer(net, "x", "memory" if cross else "x", "mask", WIDTH, heads, flaw)
    keys = "columns" if cross else "rows"
    inputs = [
        value("x", ["batch", "rows", WIDTH]),
        value("memory", ["batch", keys, WIDTH]),
        value("mask", ["batch", keys], INT64),
    ]
    return net.save(path, inputs, [y])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_layer_is_fused_however_it_is_written(rewrite, tmp_path, seed):
    cross = seed % 3 == 0
    model = transformer(tmp_path / "model.onnx", seed, cross)
    fused = rewrite(model, "fuse")
    sizes = [(1, 1, 1), (3, 5, 7 if cross else 5), (2, 4, 4)]
    assert_same_outputs(model, fused, *(feed_of(*each) for each in sizes))
    found = operators(fused)
    assert (found["MultiHeadAttention"], found["LayerNormalization"], found["BiasGelu"]) == (
        1,
        2,
        1,
    )
    assert found["MatMul"] == (6 if cross else 4)
    assert found["Transpose"] == found["Softmax"] == found["Constant"] == 0


@pytest.mark.parametrize("name", ["fold", "layer_norm", "gelu", "attention", "qkv"])
@pytest.mark.parametrize("seed", SEEDS[::4])
def test_each_pass_stands_alone(rewrite, tmp_path, name, seed):
    model = transformer(tmp_path / "model.onnx", seed)
    changed = rewrite(model, name)
    assert operators(changed) != operators(rewrite(model, "attention_biases"))
    assert_same_outputs(model, changed, feed_of(3, 5, 5))


@pytest.mark.parametrize(("op", "flaw"), [(op, flaw) for op in FLAWS for flaw in FLAWS[op]])
@pytest.mark.parametrize("seed", SEEDS[::12])
def test_a_near_miss_is_left_alone(rewrite, tmp_path, op, flaw, seed):
    model = transformer(tmp_path / "model.onnx", seed, flaw=flaw)
    fused = rewrite(model, "fuse")
    assert operators(fused)[op] == operators(fused)["Gelu"] == 0
    # ONNX Runtime's own optimiser takes a fourth power for a square.
    assert_same_outputs(model, fused, feed_of(3, WIDTH, WIDTH), optimise=False)


def test_a_row_hidden_by_infinities_still_gives_zeros(rewrite, tmp_path):
    net = Builder(0, opset=18)
    heads = net.Reshape("x", [0, 0, 2, 4])
    rows = net.Transpose(heads, perm=[0, 2, 1, 3])
    scores = net.MatMul(rows, net.Transpose(heads, perm=[0, 2, 3, 1]))
    bias = net.Where(net.Equal(net.Unsqueeze("mask", [1, 2]), 0), -np.inf, 0.0)
    weights = net.Softmax(net.Add(scores, bias))
    context = net.MatMul(net.Where(net.IsNaN(weights), 0.0, weights), rows)
    inputs = [value("x", ["b", "s", WIDTH]), value("mask", ["b", "s"], INT64)]
    model = net.save(tmp_path / "model.onnx", inputs, [net.Transpose(context, perm=[0, 2, 1, 3])])
    fused = rewrite(model, "fuse")
    assert operators(fused)["MultiHeadAttention"] == 1
    feed = feed_of(3, 5, 5)
    del feed["memory"]
    assert_same_outputs(model, fused, feed)


@pytest.mark.parametrize("types", [False, True])
def test_embeddings_are_fused_on_request(rewrite, tmp_path, types):
    net = Builder(types)
    positions = net.Slice(np.arange(2, 12)[None], [0], net.size("ids", 1), [1])
    total = net.Gather(net.normal(20, WIDTH), "ids")
    if types:
        total = net.Add(total, net.Gather(net.normal(2, WIDTH), "types"))
    total = net.Add(total, net.Gather(net.normal(12, WIDTH), positions))
    y = net.LayerNormalization(total, net.normal(WIDTH), net.normal(WIDTH), epsilon=0.1)
    inputs = [value(name, ["batch", "length"], INT64) for name in ("ids", "types")]
    model = net.save(tmp_path / "model.onnx", inputs, [y])
    fused = rewrite(model, "fuse", "embedding")
    assert operators(fused)["EmbedLayerNormalization"] == 1
    ids = np.arange(15).reshape(3, 5)
    feeds = [(ids, ids % 2), (-ids, -(ids % 2)), (ids, ids[:1] % 2), (ids[:1, :1], ids % 2)]
    assert_same_outputs(model, fused, *({"ids": a, "types": b} for a, b in feeds))


def random_step(net, x, shape, earlier):
    """One operation on `x`, whose shape in the trial run is `shape`, by way of its dynamic one."""
    rank = len(shape)
    axis = net.choose(range(-rank, rank))
    sizes = [net.size(x, i) for i in range(rank)]
    other, other_shape = net.choose(earlier)
    foreign = net.size(other, net.choose(range(len(other_shape))))
    start, end = net.choose([0, 0, 1, -2]), net.choose([[2], [-1], [2**63 - 1], foreign])
    order = net.random.permutation(rank).tolist()
    return net.choose(
        [
            lambda: net.Transpose(x, perm=order),
            lambda: net.Transpose(net.Transpose(x), perm=order),
            lambda: net.reshape(x, *(sizes[i] for i in order)),
            lambda: net.reshape(x, sizes[axis], -1),
            lambda: net.reshape(x, 0, -1, 1),
            lambda: net.reshape(x, net.Mul(sizes[0], sizes[-1]), -1),
            lambda: net.Reshape(x, net.Shape(other)),
            lambda: net.with_axes("Unsqueeze", x, [axis]),
            lambda: net.Slice(x, [start], end, [axis], [net.choose([1, 1, 2])]),
            lambda: net.Slice(net.normal(4), [0], foreign),
            lambda: net.Concat(x, net.choose([x, other]), axis=axis),
            lambda: net.Expand(x, net.Shape(other)),
            lambda: net.Expand(x, net.Concat(foreign, [1] * rank, axis=0)),
            lambda: net.Add(x, other),
            lambda: net.Gather(x, [0, -1], axis=axis),
            lambda: net.with_axes("ReduceMax", x, [axis], since=18),
            lambda: net.Mul(x, net.Div(np.ones([1] * net.choose([0, 1, 4]), np.float32), 1.0)),
            lambda: net.Sub(*net.choose([(x, 0.0), (0.0, x)])),
            lambda: net.Cast(net.Cast(x, to=net.choose([1, INT64])), to=TensorProto.FLOAT),
            lambda: net.Add(x, net.Cast(net.Div(net.Sub(sizes[axis], foreign), 2), to=1)),
            lambda: net.Add(x, net.Cast(net.Equal(sizes[axis], foreign), to=1)),
        ]
    )()


@pytest.mark.parametrize("seed", SEEDS)
def test_folding_keeps_what_shape_arithmetic_gives(rewrite, tmp_path, seed):
    net = Builder(seed)
    inputs = [value("a", ["n", "m", 4]), value("b", ["n", None, 1]), value("c", [1, "m"])]
    feeds = [
        {"a": net.normal(n, m, 4), "b": net.normal(n, k, 1), "c": net.normal(1, m)}
        for n, m, k in [(2, 3, 3), (3, 6, 1), (1, 1, 5)]
    ]
    model = tmp_path / "model.onnx"
    values = [(name, array.shape) for name, array in feeds[0].items()]
    while len(values) < 18:
        kept = len(net.nodes)
        y = random_step(net, *net.choose(values[-5:]), values)
        net.save(model, inputs, [y])
        try:
            results = [blocks.run(model, feed, optimise=False)[0] for feed in feeds]
        except Exception:  # ONNX Runtime's errors have no common base.
            results = []
        if results and all(0 < each.size < 2000 and each.ndim < 6 for each in results):
            values.append((y, results[0].shape))
        else:
            del net.nodes[kept:]
    shapes = [net.Cast(net.Shape(name), to=TensorProto.FLOAT) for name, _ in values[3:]]
    net.save(model, inputs, [name for name, _ in values[3::2]] + shapes)
    folded = rewrite(model, "fold")
    assert operators(folded).total() < operators(model).total()
    assert_same_outputs(model, folded, *feeds)


def test_lengths_that_only_share_a_name_are_not_confused(rewrite, tmp_path):
    net = Builder(0)
    y = net.Sub(net.size("source", 0), net.size("target", 0))
    inputs = [value("source", ["length"]), value("target", ["length"])]
    model = net.save(tmp_path / "model.onnx", inputs, [net.Cast(y, to=TensorProto.FLOAT)])
    feed = {"source": net.normal(5), "target": net.normal(2)}
    assert blocks.run(rewrite(model, "fold"), feed)[0].tolist() == [3]


def test_a_repeat_of_a_repeat_is_merged_too(rewrite, tmp_path):
    net = Builder(0, opset=18)
    first, second = (net.Max(net.Shape("x"), [2]) for _ in range(2))
    y = net.Cast(net.Mul(first, net.Reshape(second, [-1])), to=TensorProto.FLOAT)
    model = net.save(tmp_path / "model.onnx", [value("x", ["n"])], [y])
    folded = rewrite(model, "fold")
    assert operators(folded) == {"Shape": 1, "Max": 1, "Mul": 1, "Cast": 1}
    assert_same_outputs(model, folded, {"x": net.normal(3)})


def test_folding_mends_a_graph_that_the_runtime_cannot_optimise(ortune, tmp_path):
    net = Builder(0, opset=18)
    y = net.Add(net.Mul(net.Identity("x"), net.Div(1.0, 1.0)), 0.0)
    model = net.save(tmp_path / "model.onnx", [value("x", [2])], [y])
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    result = ortune.json("run", model, "--inputs", tmp_path / "x.npy", "--rewrite", "fuse")
    assert result["outputs"][0]["values"] == [1, 2]


def test_folding_spares_defaults_chance_quantised_weights_and_large_results(rewrite, tmp_path):
    net = Builder(0, opset=18)
    net.weights["default"] = np.float32([1, 2])
    outputs = [
        net.Neg("default"),
        net.Sub(net.RandomNormal(shape=[4]), net.RandomNormal(shape=[4])),
        net.DequantizeLinear(np.int8([1, 2]), 0.5),
        net.ConstantOfShape([1000, 1000]),
        net.Tile(np.float32([1]), [1000000]),
        net.Exp(np.float32([1, 2])),
    ]
    folded = rewrite(net.save(tmp_path / "model.onnx", [value("default", [2])], outputs), "fold")
    kept = dict.fromkeys(["Neg", "Sub", "DequantizeLinear", "ConstantOfShape", "Tile"], 1)
    assert operators(folded) == kept | {"RandomNormal": 2, "Identity": 1}
    assert blocks.run(folded, {"default": np.float32([5, 6])})[0].tolist() == [-5, -6]


def test_branches_and_loops_are_rewritten_and_keep_what_they_capture(rewrite, tmp_path):
    net = Builder(1, opset=14)
    captured = net.Identity(net.Mul("x", 1.0))

    def body(prefix, build, inputs=()):
        inner = Builder(len(prefix), net.opset, prefix)
        outputs = build(inner)
        net.weights |= inner.weights
        return helper.make_graph(inner.nodes, prefix, inputs, outputs)

    def attend(inner):
        return [value(blocks.layer(inner, captured, captured, "mask", WIDTH, 2), None)]

    def grow(inner):
        doubled = inner.Concat("state", "state", axis=1)
        grown = inner.reshape(doubled, inner.size("state", 0), -1, WIDTH)
        return [value(inner.Identity("go"), [], TensorProto.BOOL), value(grown, None)]

    skip = body("else", lambda inner: [value(inner.Identity(captured), None)])
    chosen = net.If("flag", then_branch=body("then", attend), else_branch=skip)
    carried = [value("i", [], INT64), value("go", [], TensorProto.BOOL), value("state", None)]
    y = net.Loop(2, True, chosen, body=body("loop", grow, carried))
    inputs = [
        value("x", ["batch", "length", WIDTH]),
        value("mask", ["batch", "length"], INT64),
        value("flag", [], TensorProto.BOOL),
    ]
    model = net.save(tmp_path / "model.onnx", inputs, [y])
    fused = rewrite(model, "fuse")
    assert operators(fused)["MultiHeadAttention"] == 1
    feed = feed_of(3, 5, 5)
    del feed["memory"]
    assert_same_outputs(model, fused, *(feed | {"flag": np.array(flag)} for flag in (True, False)))


@pytest.mark.parametrize(
    ("attributes", "products"),
    [
        ({}, 2),
        ({"coordinate_transformation_mode": "align_corners"}, 2),
        ({"cubic_coeff_a": -0.5, "exclude_outside": 1}, 2),
        ({"antialias": 1}, 2),
        ({"keep_aspect_ratio_policy": "not_larger", "axes": [0, 1, 2, 3]}, 0),
        ({"coordinate_transformation_mode": "pytorch_half_pixel"}, 0),
    ],
)
def test_a_table_of_positions_is_resized_by_products(rewrite, tmp_path, attributes, products):
    nodes = [
        helper.make_node("Shape", ["x"], ["grid"]),
        helper.make_node("Concat", ["channels", "grid"], ["sizes"], axis=0),
        helper.make_node("Resize", ["table", "", "", "sizes"], ["y"], mode="cubic", **attributes),
    ]
    weights = {"table": graphs.normal(1, 16, 7, 9), "channels": np.int64([1, 16])}
    x, y = value("x", ["height", "width"]), value("y", [None] * 4)
    model = graphs.save(tmp_path / "model.onnx", nodes, [x], [y], weights)
    changed = rewrite(model, "fuse")
    assert operators(changed)["MatMul"] == products
    grids = [(7, 9), (3, 4), (7, 20), (16, 9), (1, 1)] if products else []
    assert_same_outputs(model, changed, *({"x": graphs.normal(*grid)} for grid in grids))
