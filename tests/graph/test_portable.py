"""`standard_ops` and `coreml_ops`, against Python ONNX Runtime's CPU provider on the original."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support import blocks, coreml, exported, graphs
from support.blocks import Builder
from support.exported import CLASSIFIERS, ENCODERS, LAYERS, MODERN
from support.graphs import INT64, value

X = {"x": graphs.normal(3, 4, 6)}
ROWS = [value("x", ["batch", 4, 6])]


def cases(values):
    return pytest.mark.parametrize("case", values, ids=lambda case: "-".join(map(str, case)))


def feed_for(model, case, batch, length):
    feed = exported.inputs_of(case[0], batch, length)
    feed["position_ids"] = np.tile(np.arange(length), (batch, 1))
    feed.setdefault("token_type_ids", np.zeros((batch, length), np.int64))
    return {name: feed[name] for name in blocks.input_names(model)}


def sizes_in(model, feed):
    return {
        axis.dim_param: size
        for each in onnx.load(model).graph.input
        for axis, size in zip(each.type.tensor_type.shape.dim, feed[each.name].shape, strict=True)
        if axis.dim_param
    }


@pytest.fixture
def export_for(ortune, tmp_path):
    """Gives the exact graph for a provider, and what it missed."""

    def export(model, provider, *flags):
        path = tmp_path / f"{provider}.onnx"
        flags = ["--for", provider, "--without", "fp16", "--task", "tensors", *flags]
        return path, ortune.json("export", model, "-o", path, *flags)["missed"]

    return export


def makers_of(path):
    nodes = onnx.load(path).graph.node
    return nodes, {name: node for node in nodes for name in node.output}


# These have ONNX's own Attention, or inputs that no text task gives.
PLAIN = [
    case
    for case in [*ENCODERS, *CLASSIFIERS, *MODERN]
    if case[2] not in ("dynamo-23", "optimum-cache")
]


@cases(PLAIN)
def test_tensorrt_gets_standard_operators_in_its_patterns(export_for, tmp_path, case):
    model = exported.unpack(case, tmp_path / "m.onnx")
    path, missed = export_for(model, "tensorrt")
    blocks.assert_same_outputs(
        model, path, feed_for(model, case, 5, 9), feed_for(model, case, 1, 2)
    )
    onnx.checker.check_model(path, full_check=True)
    nodes, makers = makers_of(path)
    assert {node.domain for node in nodes} == {""}
    assert missed == []
    softmaxes = [node for node in nodes if node.op_type == "Softmax"]
    assert len(softmaxes) == LAYERS
    for softmax in softmaxes:
        assert [node.op_type for node in nodes if softmax.output[0] in node.input] == ["MatMul"]
        assert makers[softmax.input[0]].op_type in ("MatMul", "Add", "Where")
    if case in ENCODERS:
        assert blocks.operators(path)["LayerNormalization"] == 2 * LAYERS + 1


# They count their positions, which takes a CumSum.
SPLIT = {("mpnet", "eager", 12), ("roberta", "sdpa", 14)}


@cases(PLAIN)
def test_coreml_gets_one_piece_in_every_bucket(export_for, rewrite, tmp_path, case):
    model = exported.unpack(case, tmp_path / "m.onnx")
    dynamic = rewrite(model, "coreml_ops")
    feed = feed_for(model, case, 5, 9)
    blocks.assert_same_outputs(model, dynamic, feed, feed_for(model, case, 1, 2))
    sizes = sizes_in(model, feed)
    fixed, missed = export_for(model, "coreml", *(f"--dim={k}={n}" for k, n in sizes.items()))
    blocks.assert_same_outputs(model, fixed, feed)
    count, on_cpu = coreml.partitions(dynamic, **sizes)
    assert (count == 1) == (missed == []), (on_cpu, missed)
    assert count == 1 or (case in SPLIT and "CumSum" in missed[0]), (on_cpu, missed)


def spellings(net):
    """Values that CoreML cannot compute as they are written."""
    x = net.Relu(net.Add("x", 0.5))
    signed = net.Sub(x, 0.7)
    whole = net.Cast(net.Mul(x, 2.0), to=INT64)
    above, below = net.Greater(x, 0.7), net.LessOrEqual(whole, 2)
    rows = net.Flatten(x, axis=1)
    floats = [
        net.Flatten(x, axis=0),
        net.Flatten(x, axis=2),
        net.Neg(x),
        net.Abs(signed),
        net.Min(x, 0.7, signed),
        net.Sum(x, signed, x),
        net.Mish(signed),
        net.HardSwish(net.Mul(signed, 4.0)),
        net.Selu(signed),
        net.ReduceL2(x, [1]),
        net.Pow(x, 2),
        net.GlobalAveragePool(x),
        net.Expand(net.ReduceMax(x, [1]), [2, 1, 5, 1]),
        net.Expand(net.ReduceMax(x, [2]), [7]),
        net.Gather(net.Reshape(x, [0, 2, 2, 3, 2]), -1, axis=3),
        net.Gemm(rows, net.normal(5, 24), net.normal(5), alpha=0.5, beta=2.0, transB=1),
        net.Gemm(rows, rows, transA=1),
        net.Add(net.MatMul(rows, net.normal(24, 24)), rows),
    ]
    others = [
        net.Not(above),
        net.Or(above, below),
        net.Xor(above, below),
        net.Equal(whole, 1),
        net.Equal(x, 0.0),
        net.Less(0.7, x),
        net.GreaterOrEqual(whole, 2),
        net.Where(above, whole, -3),
        net.Transpose(above, perm=[2, 0, 1]),
        net.Add(net.Cast(whole, to=TensorProto.INT32), np.int32(1)),
    ]
    return [*floats, *(net.Cast(each, to=TensorProto.FLOAT) for each in others)]


def test_operators_that_coreml_lacks_are_spelt_in_others(export_for, tmp_path):
    net = Builder(0, opset=18)
    model = net.save(tmp_path / "m.onnx", ROWS, [net.Tanh(each) for each in spellings(net)])
    assert coreml.partitions(model, batch=3)[0] > 1
    path, missed = export_for(model, "coreml", "--dim", "batch=3")
    blocks.assert_same_outputs(model, path, X)
    assert (missed, coreml.partitions(path)) == ([], (1, set()))


@pytest.mark.parametrize(
    ("middle", "words"),
    [
        (lambda net, x: net.CumSum(x, 1), "no `CumSum`"),
        (lambda net, x: net.Reshape(x, [0, 2, 2, 3, 2, 1]), "more than five axes"),
        (lambda net, x: net.Pad(x, [0, 0, 1, 0, 0, 1], mode="edge"), "`Pad` only in the modes"),
        (lambda net, x: net.MaxPool(x, kernel_shape=[2]), "`MaxPool` only in two dimensions"),
        (lambda net, x: net.Conv(net.Tile(x, [1, 1, 3000]), net.normal(2, 4, 3)), "16384"),
    ],
)
def test_what_would_split_the_graph_is_a_miss(export_for, tmp_path, middle, words):
    net = Builder(0, opset=18)
    y = net.Tanh(net.Reshape(middle(net, net.Relu("x")), [0, -1]))
    (miss,) = export_for(net.save(tmp_path / "m.onnx", ROWS, [y]), "coreml")[1]
    assert "leaves CoreML" in miss
    assert words in miss


def test_work_for_the_cpu_at_either_end_splits_nothing(export_for, tmp_path):
    net = Builder(0, opset=18)
    y = net.LogSoftmax(net.Tanh(net.CumSum("x", 1)))
    path, missed = export_for(net.save(tmp_path / "m.onnx", ROWS, [y]), "coreml")
    assert (missed, coreml.partitions(path)) == ([], (1, {"CumSum", "LogSoftmax"}))


@pytest.mark.parametrize("opset", [9, 11, 13])
def test_an_old_opset_is_converted(rewrite, tmp_path, opset):
    net = Builder(0, opset=opset)
    x = blocks.gelu(net, blocks.layer_norm(net, "x", 6))
    if opset < 11:
        x = net.Pad(net.Clip(x, max=0.5), pads=[0, 1, 0, 0, 0, 0], value=2.0)
        x = net.Dropout(net.Slice(x, starts=[1], ends=[5], axes=[1]), ratio=0.5)
    uneven = net.Split(x, [2, 4], axis=2, outputs=2) if opset >= 13 else None
    parts = [*(uneven or net.Split(x, split=[2, 4], axis=2, outputs=2))]
    parts += net.Split(x, axis=1, outputs=2)
    parts += [
        net.with_axes("ReduceSum", x, [1]),
        net.ReduceMax(x, axes=[2]),
        net.Softmax(x, axis=2),
    ]
    parts.append(net.with_axes("Squeeze", net.with_axes("Unsqueeze", x, [1, 4]), [1]))
    model = net.save(tmp_path / "m.onnx", ROWS, parts)
    for name, target, operator in [
        ("standard_ops", 17, "LayerNormalization"),
        ("coreml_ops", 20, "Gelu"),
    ]:
        path = rewrite(model, name)
        blocks.assert_same_outputs(model, path, X)
        assert {each.domain: each.version for each in onnx.load(path).opset_import}[""] == target
        assert blocks.operators(path)[operator] == 1


def test_a_softmax_whose_meaning_would_change_keeps_its_opset(export_for, tmp_path):
    net = Builder(0, opset=11)
    model = net.save(tmp_path / "m.onnx", ROWS, [net.Softmax("x", axis=1)])
    path, (miss,) = export_for(model, "tensorrt")
    blocks.assert_same_outputs(model, path, X)
    assert "opset 17" in miss


def with_contrib(path):
    model = onnx.load(path)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
    return path


def test_onnx_runtimes_own_operators_become_standard_ones(export_for, tmp_path):
    net = Builder(0, opset=17)
    own = {"domain": "com.microsoft"}
    picture = net.Reshape("x", [0, 4, 2, 3])
    attention = {"num_heads": 2, **own}
    outputs = [
        net.Gelu("x", **own),
        net.BiasGelu("x", net.normal(6), **own),
        net.FastGelu("x", net.normal(6), **own),
        net.QuickGelu("x", **own),
        net.FusedMatMul("x", "x", transB=1, alpha=0.5, **own),
        net.FusedGemm(
            net.Flatten("x"), net.normal(24, 3), activation="LeakyRelu", activation_alpha=0.3, **own
        ),
        net.FusedConv(
            picture,
            net.normal(4, 4, 1, 1),
            net.normal(4),
            picture,
            activation="Clip",
            activation_params=[0.0, 0.6],
            **own,
        ),
        net.SimplifiedLayerNormalization("x", net.normal(6), epsilon=0.1),
        net.SkipLayerNormalization("x", "x", net.normal(6), net.normal(6), net.normal(6), **own),
        net.MultiHeadAttention("x", "x", "x", net.normal(18), **attention),
        net.MultiHeadAttention("x", "x", "x", "", "mask", net.normal(1, 2, 4, 4), **attention),
    ]
    inputs = [*ROWS, value("mask", ["batch", 4], TensorProto.INT32)]
    model = with_contrib(net.save(tmp_path / "m.onnx", inputs, outputs))
    path, missed = export_for(model, "tensorrt")
    feed = X | {"mask": np.int32([[1, 1, 0, 0], [0, 1, 1, 1], [1, 1, 1, 1]])}
    blocks.assert_same_outputs(model, path, feed, optimise=False)
    assert missed == []
    assert {node.domain for node in makers_of(path)[0]} == {""}
    assert "SimplifiedLayerNormalization" not in blocks.operators(path)


def test_an_operator_with_no_standard_form_is_a_miss(export_for, tmp_path):
    net = Builder(0, opset=17)
    y = net.MultiHeadAttention("x", "x", "x", num_heads=2, unidirectional=1, domain="com.microsoft")
    model = with_contrib(net.save(tmp_path / "m.onnx", ROWS, [y]))
    path, (miss,) = export_for(model, "tensorrt")
    blocks.assert_same_outputs(model, path, X)
    assert "MultiHeadAttention" in miss


def test_a_row_with_no_key_is_still_zero(export_for, tmp_path):
    net = Builder(0, opset=17)
    heads = net.Unsqueeze("x", [1])
    scores = net.Mul(net.MatMul(heads, net.Transpose(heads, perm=[0, 1, 3, 2])), 0.4)
    bias = net.Where(net.Unsqueeze("keep", [1, 2]), 0.0, -np.inf)
    weights = net.Softmax(net.Add(scores, bias))
    y = net.MatMul(net.Where(net.IsNaN(weights), 0.0, weights), heads)
    model = net.save(
        tmp_path / "m.onnx", [*ROWS, value("keep", ["batch", 4], TensorProto.BOOL)], [y]
    )
    path, missed = export_for(model, "tensorrt")
    feed = X | {"keep": np.array([[1, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]], bool)}
    blocks.assert_same_outputs(model, path, feed)
    assert (missed, blocks.operators(path)["IsNaN"]) == ([], 0)
    assert not blocks.run(path, feed)[0][1].any()
