"""Exact rewrites on inputs that are broadcast, empty or not finite, against Python ONNX Runtime."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support import blocks, graphs
from support.blocks import LOWEST, Builder, assert_same, assert_same_outputs, operators
from support.graphs import INT64, value

WIDTH = 8


def accepted(model, feeds):
    """The feeds that ONNX Runtime takes, each with its outputs."""
    # Whether it takes two sizes for one name depends on which buffers it happens to share.
    session, found = blocks.load(model, optimise=False, share_buffers=False), []
    for feed in feeds:
        try:
            found.append((feed, session.run(None, feed)))
        except Exception:  # ONNX Runtime's errors have no common base.
            continue
    return found


def assert_agree(model, changed, feeds, least):
    cases, session = accepted(model, feeds), blocks.load(changed)
    assert len(cases) >= least
    for feed, expected in cases:
        for pair in zip(session.run(None, feed), expected, strict=True):
            assert_same(*pair, note={name: each.shape for name, each in feed.items()})


def attention(path, mask="add", guard=False, cross=True):
    """Each operand has its own batch and length."""
    net = Builder(0, opset=17)
    sources = ["x", "keys", "values"] if cross else ["x"] * 3
    q, k, v = (
        net.Transpose(net.Reshape(net.linear(each, WIDTH, WIDTH), [0, 0, 2, 4]), perm=order)
        for each, order in zip(sources, [(0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)], strict=True)
    )
    scores = net.MatMul(q, k)
    if mask == "add":
        scores = net.Add(scores, "mask")
    else:
        scores = net.Where(net.Less("mask", 0.0), float(mask), scores)
    weights = net.Softmax(scores)
    weights = net.Where(net.IsNaN(weights), 0.0, weights) if guard else weights
    context = net.Reshape(net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3]), [0, 0, WIDTH])
    inputs = [value(name, ["batch", "length", WIDTH]) for name in dict.fromkeys(sources)]
    inputs.append(value("mask", ["batch", 1, "length" if mask == "add" else 1, "length"]))
    return net.save(path, inputs, [net.linear(context, WIDTH, WIDTH)])


def feed_of(x, keys, values, mask):
    sizes = {"x": x, "keys": keys, "values": values}
    feed = {name: graphs.normal(*each, WIDTH, seed=len(name)) for name, each in sizes.items()}
    return feed | {"mask": graphs.normal(mask[0], 1, *mask[1:])}


def run_kernels(ortune, model, feed):
    given, made = model.with_name("in.npz"), model.with_name("out.npy")
    np.savez(given, **feed)
    ortune("run", model, "--inputs", given, "-o", made, "--rewrite=fuse", "--rewrite=kernels")
    return np.load(made)


@pytest.mark.parametrize("mask", ["add", LOWEST])
def test_attention_broadcasts_each_operand(rewrite, tmp_path, mask):
    model = attention(tmp_path / "model.onnx", mask)
    fused = rewrite(model, "fuse")
    assert operators(fused)["MultiHeadAttention"] == 1
    feeds = [
        feed_of((a, rows), (b, keys), (c, columns), (d, high, wide))
        for a, b, c, d in itertools.product([0, 1, 3], repeat=4)
        for rows, high in [(2, 2), (1, 2), (2, 1), (0, 1)]
        for keys, columns, wide in [(4, 4, 4), (1, 4, 4), (4, 4, 1), (0, 0, 0)]
    ]
    assert_agree(model, fused, feeds, least=100)


@pytest.mark.parametrize(
    "sizes",
    [
        [(1, 2), (3, 4), (3, 4), (1, 2, 4)],
        [(1, 1), (1, 4), (1, 4), (3, 2, 4)],
        [(2, 3), (2, 0), (2, 0), (2, 3, 0)],
        [(2, 0), (2, 3), (2, 3), (2, 0, 3)],
        [(0, 3), (0, 3), (0, 3), (0, 3, 3)],
    ],
)
def test_the_kernels_take_broadcast_and_empty_inputs(ortune, tmp_path, sizes):
    model, feed = attention(tmp_path / "model.onnx"), feed_of(*sizes)
    assert_same(run_kernels(ortune, model, feed), accepted(model, [feed])[0][1][0])


@pytest.mark.parametrize("cross", [False, True])
@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("mask", ["add", LOWEST, -np.inf])
def test_what_is_not_finite_spreads_as_far_as_before(ortune, rewrite, tmp_path, mask, guard, cross):
    model = attention(tmp_path / "model.onnx", mask, guard, cross)
    fused = rewrite(model, "fuse")
    assert operators(fused)["MultiHeadAttention"] == 1
    clean = feed_of((3, 4), (3, 4), (3, 4), (3, 1, 4))
    # The second text has a hidden key, and the third has no other.
    clean["mask"][:], clean["mask"][1, ..., 3], clean["mask"][2] = 0, -np.inf, -np.inf
    clean = {name: clean[name] for name in blocks.input_names(model)}
    feeds = [clean]
    for name, bad, text, token in itertools.product(clean, [np.nan, np.inf], range(3), [0, 3]):
        feeds.append(clean | {name: clean[name].copy()})
        feeds[-1][name][(text, 0, 0, token) if name == "mask" else (text, token, 1)] = bad
    assert_agree(model, fused, feeds, least=len(feeds))
    for feed, (expected,) in accepted(model, feeds[::9]):
        assert_same(run_kernels(ortune, model, feed), expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_layer_keeps_its_outputs_whatever_shares_a_name(rewrite, tmp_path, seed):
    net = Builder(seed)
    y = blocks.layer(net, "x", "memory" if seed % 2 else "x", "mask", WIDTH, 2)
    inputs = [value(name, ["batch", "length", WIDTH]) for name in ("x", "memory")]
    inputs.append(value("mask", ["batch", "length"], INT64))
    model = net.save(tmp_path / "model.onnx", inputs, [y])
    feeds = [
        {
            "x": graphs.normal(a, rows, WIDTH),
            "memory": graphs.normal(b, keys, WIDTH, seed=1),
            "mask": np.random.default_rng(c).integers(-1, 3, (c, wide)),
        }
        for a, b, c in itertools.product([0, 1, 2], repeat=3)
        for rows, keys, wide in itertools.product([0, 1, 2], repeat=3)
        if a == b == c or a * b * c * rows * keys * wide > 0
    ]
    assert_agree(model, rewrite(model, "fuse"), feeds, least=8)


SHAPE_TRAPS = {
    "expand": lambda net: net.Expand("a", net.Shape("b")),
    "sum": lambda net: net.Add("a", "b"),
    "reshape like another": lambda net: net.Reshape("a", net.Shape("b")),
    "sizes swapped": lambda net: net.reshape("a", net.size("a", 1), net.size("a", 0)),
    "rest beside a zero": lambda net: net.Reshape(
        "a", net.Concat(net.size("a", 0), [-1], axis=0), allowzero=1
    ),
    "empty part": lambda net: net.Concat("a", "b", axis=0),
    "squeeze": lambda net: net.Squeeze("a"),
}


@pytest.mark.parametrize("trap", SHAPE_TRAPS)
def test_folding_believes_only_what_the_runtime_enforces(rewrite, tmp_path, trap):
    net = Builder(0, opset=18)
    y = SHAPE_TRAPS[trap](net)
    shapes = net.Concat(net.Shape("a"), net.Shape("b"), net.Shape(y), axis=0)
    inputs = [value(name, ["n", "m"]) for name in "ab"]
    model = net.save(tmp_path / "model.onnx", inputs, [net.Cast(shapes, to=TensorProto.FLOAT)])
    noted = onnx.load(model)
    noted.graph.value_info.append(value(y, ["n", "m"]))
    onnx.save(noted, model)
    sizes = itertools.product(range(4), repeat=4)
    feeds = [{"a": graphs.normal(*each[:2]), "b": graphs.normal(*each[2:])} for each in sizes]
    assert_agree(model, rewrite(model, "fold"), feeds, least=16)


def test_an_input_declared_as_a_scalar_may_have_any_shape(rewrite, tmp_path):
    net = Builder(0, opset=18)
    model = net.save(tmp_path / "model.onnx", [value("x", [])], [net.Reshape("x", np.int64([]))])
    assert_agree(model, rewrite(model, "fold"), [{"x": np.float32([2])}], least=1)


def test_a_fixed_dimension_is_not_given_to_an_output_for_its_name(rewrite, tmp_path):
    nodes = [graphs.node("Concat", ["x", "x"], ["y"], axis=0)]
    model = graphs.save(tmp_path / "model.onnx", nodes, [value("x", ["n"])], [value("y", ["n"])])
    (output,) = onnx.load(rewrite(model, flags=["--dim", "n=3"])).graph.output
    assert output.type.tensor_type.shape.dim[0].dim_value == 6


def test_a_long_chain_of_constants_is_folded_whole(rewrite, tmp_path):
    net = Builder(0, opset=18)
    chain = net.normal(4, 4)
    for _ in range(300):
        chain = net.Transpose(net.Sin(net.Add(chain, 0.5)))
    model = net.save(tmp_path / "model.onnx", [value("x", [4, 4])], [net.Add("x", chain)])
    folded = rewrite(model, "fold")
    assert operators(folded) == {"Add": 1}
    assert_same_outputs(model, folded, {"x": net.normal(4, 4)})
