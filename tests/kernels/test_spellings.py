"""Spellings that no exporter here writes, and near misses, against Python ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import blocks, graphs
from support.graphs import INT64, value

KERNELS = ["--rewrite", "fuse", "--rewrite", "kernels"]
HEADS, WIDTH, END = 4, 8, 2**62
MS = {"domain": "com.microsoft"}


def save(net, path, inputs, output):
    model = onnx.load(net.save(path, inputs, [output]))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
    return path


def fused(ortune, model, feed):
    """Checks the outputs, and gives the number of matches by pattern."""
    inputs, output = model.with_name("in.npz"), model.with_name("y.npy")
    np.savez(inputs, **feed)
    ortune("run", model, "--inputs", inputs, "-o", output, *KERNELS)
    blocks.assert_same(np.load(output), blocks.run(model, feed, False)[0])
    reports = ortune.json("explain", model, "--inputs", inputs, *KERNELS)["fusion"]
    return {each["pattern"]: each["matched"] for each in reports if each["rewrite"] == "kernels"}


def tanh_gelu(net, x, cubic=0.044715):
    inner = net.Mul(net.Add(x, net.Mul(net.Pow(x, 3.0), cubic)), 0.7978845608)
    return net.Mul(net.Mul(x, 0.5), net.Add(net.Tanh(inner), 1.0))


def rational_mish(net, x):
    e = net.Exp(x)
    return net.Div(x, net.Add(net.Div(2.0, net.Mul(e, net.Add(e, 2.0))), 1.0))


ACTIVATIONS = {
    "relu": lambda net, x: net.Relu(x),
    "squared relu": lambda net, x: net.Mul(*[net.Relu(x)] * 2),
    "gelu": blocks.gelu,
    "tanh gelu": tanh_gelu,
    "FastGelu": lambda net, x: net.FastGelu(x, net.normal(80), **MS),
    "silu": lambda net, x: net.Mul(net.Sigmoid(x), x),
    "quick gelu": lambda net, x: net.Mul(x, net.Sigmoid(net.Mul(x, 1.702))),
    "Mish": lambda net, x: net.Mish(x),
    "softplus mish": lambda net, x: net.Mul(net.Tanh(net.Softplus(x)), x),
    "rational mish": rational_mish,
}
NEAR_MISSES = {
    "another cubic": lambda net, x: tanh_gelu(net, x, 0.045),
    "capped relu": lambda net, x: net.Sub(net.Relu(x), net.Relu(net.Sub(x, 1000.0))),
    "sigmoid that is used twice": lambda net, x: net.Add(net.Mul(x, s := net.Sigmoid(x)), s),
}


@pytest.mark.parametrize("gate", [None, "halves", "two layers"])
@pytest.mark.parametrize("name", ACTIVATIONS | NEAR_MISSES)
def test_activations(ortune, tmp_path, name, gate):
    net, activate = blocks.Builder(len(name), 18), (ACTIVATIONS | NEAR_MISSES)[name]
    if gate == "halves" and name != "FastGelu":
        other, x = net.Split(net.linear("x", 20, 160), outputs=2, axis=1, num_outputs=2)
    else:
        other, x = gate and net.linear("x", 20, 80), net.linear("x", 20, 80)
    y = net.either_way("Mul", activate(net, x), other) if gate else activate(net, x)
    model = save(net, tmp_path / "m.onnx", [value("x", ["rows", 20])], y)
    found = fused(ortune, model, {"x": graphs.normal(13, 20) * np.float32([[50]] + [[1]] * 12)})
    assert found.get("activation", 0) == (name in ACTIVATIONS)
    assert found.get("gate", 0) == (name in ACTIVATIONS and gate is not None)


def columns(net, x, start, end=END, step=1):
    return net.Slice(x, [start], [end], [-1], [step])


def stacked(net, a, b, like):
    pairs = net.Concat(net.Unsqueeze(a, [-1]), net.Unsqueeze(b, [-1]), axis=-1)
    return net.Reshape(pairs, net.Shape(like))


def rope(net, x, spelling):
    """`x` is [batch, heads, length, width]. The inputs `cos` and `sin` have a column a pair."""
    half = WIDTH // 2
    a, b = columns(net, x, 0, half), columns(net, x, half)
    if spelling == "interleaved product":
        a, b = columns(net, x, 0, step=2), columns(net, x, 1, step=2)
    if spelling == "unequal halves":
        b = columns(net, x, half - 1, WIDTH - 1)
    real = net.Sub(net.Mul(a, "cos"), net.Mul("sin", b))
    imaginary = net.Add(net.Mul(b, "cos"), net.Mul(a, "cos" if spelling == "no sine" else "sin"))
    if spelling == "interleaved product":
        return stacked(net, real, imaginary, x)
    return net.Concat(real, imaginary, axis=-1)


@pytest.mark.parametrize(
    ("spelling", "matches"),
    [("product", 1), ("interleaved product", 1), ("unequal halves", 0), ("no sine", 0)],
)
def test_rope_on_a_joined_tensor_of_five_axes(ortune, tmp_path, spelling, matches):
    net = blocks.Builder(0, 18)
    joined = net.Reshape(net.linear("x", 32, 96), [0, 0, 3, HEADS, WIDTH])
    q, k, v = (net.Gather(net.Transpose(joined, perm=[2, 0, 3, 1, 4]), i) for i in range(3))
    keys = net.Transpose(rope(net, k, spelling), perm=[0, 1, 3, 2])
    weights = net.Softmax(net.Mul(net.MatMul(rope(net, q, spelling), keys), 0.1))
    y = net.Reshape(net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3]), [0, 0, 32])
    tables = [value(name, [70, WIDTH // 2]) for name in ("cos", "sin")]
    model = save(net, tmp_path / "m.onnx", [value("x", ["batch", 70, 32]), *tables], y)
    angles = graphs.normal(70, WIDTH // 2)
    feed = {"x": graphs.normal(2, 70, 32), "cos": np.cos(angles), "sin": np.sin(angles)}
    assert fused(ortune, model, feed)["attention"] == matches


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [WIDTH, WIDTH // 2])
def test_a_decoder_layer_of_onnx_runtimes_operators(ortune, tmp_path, interleaved, rotated):
    net, angles = blocks.Builder(0, 18), graphs.normal(40, rotated // 2)
    unit, _, _, total = net.SkipSimplifiedLayerNormalization(
        "x", "skip", net.normal(32), outputs=4, epsilon=1e-5, **MS
    )

    def projected():
        heads = net.Reshape(net.linear(unit, 32, 32), [0, -1, WIDTH])
        x = net.Reshape(net.SimplifiedLayerNormalization(heads, net.normal(WIDTH)), [0, -1, 32])
        sizes = {"num_heads": HEADS, "rotary_embedding_dim": rotated, "interleaved": interleaved}
        return net.RotaryEmbedding(x, "positions", "cos", "sin", **sizes, **MS)

    net.weights |= {"cos": np.cos(angles), "sin": np.sin(angles)}
    context = net.MultiHeadAttention(
        projected(), projected(), net.linear(unit, 32, 32), num_heads=HEADS, unidirectional=1, **MS
    )
    inputs = [value(name, ["batch", "length", 32]) for name in ("x", "skip")]
    inputs.append(value("positions", ["batch", "length"], INT64))
    model = save(net, tmp_path / "m.onnx", inputs, net.Add(context, total))
    feed = {name: graphs.normal(2, 9, 32, seed=len(name)) for name in ("x", "skip")}
    feed["positions"] = np.arange(18).reshape(2, 9)
    found = fused(ortune, model, feed)
    assert (found["attention"], found["norm"]) == (1, 1)


def hidden_where(net, condition):
    return net.Where(condition, -1e4, 0.0)


def as_float(net, x):
    return net.Cast(x, to=TensorProto.FLOAT)


def full(net, like):
    return net.ConstantOfShape(net.Shape(like), value=numpy_helper.from_array(np.int64([40])))


SLOPES = np.float32([0.5, 0.25, 0.125, 0.0625]).reshape(HEADS, 1, 1)
# From `behind`, which is how far each key lies before each query. Each says if it is of a kind.
MASKS = {
    "alibi": (lambda net, behind: net.Mul(as_float(net, net.Abs(behind)), -SLOPES), True),
    "far window": (lambda net, behind: hidden_where(net, net.Greater(behind, 40)), True),
    "lopsided": (lambda net, behind: hidden_where(net, net.Less(behind, -2)), True),
    "far hole": (lambda net, behind: hidden_where(net, net.Equal(behind, 40)), False),
    "dilated": (lambda net, behind: hidden_where(net, net.Equal(net.Mod(behind, 2), 1)), False),
    "blocks": (lambda net, behind: hidden_where(net, net.Greater(net.Div(behind, 9), 4)), False),
    "scaled": (
        lambda net, behind: hidden_where(
            net, net.Greater(net.Mul(as_float(net, behind), 0.02), 1.0)
        ),
        False,
    ),
    "shifted": (lambda net, behind: hidden_where(net, net.Greater(net.Sub(behind, 30), 31)), True),
    "filled": (lambda net, behind: hidden_where(net, net.Greater(behind, full(net, behind))), True),
    "tilted": (lambda net, behind: net.Mul(as_float(net, behind), -SLOPES), False),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_of_texts(ortune, tmp_path, name):
    net, (mask_of, has_kind) = blocks.Builder(0, 18), MASKS[name]
    x = net.Gather(net.normal(60, 32), "input_ids")
    places = net.Range(0, net.Gather(net.Shape("input_ids"), 1), 1)
    padding = hidden_where(net, net.Equal(net.Unsqueeze("attention_mask", [1, 2]), 0))
    bias = net.Add(padding, mask_of(net, net.Sub(net.Unsqueeze(places, [1]), places)))

    def heads(*order):
        return net.Transpose(net.Reshape(net.linear(x, 32, 32), [0, 0, HEADS, WIDTH]), perm=order)

    scores = net.Mul(net.MatMul(heads(0, 2, 1, 3), heads(0, 2, 3, 1)), 0.1)
    mixed = net.MatMul(net.Softmax(net.Add(scores, bias)), heads(0, 2, 1, 3))
    net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 32])
    net.nodes[-1].output[0] = "last_hidden_state"
    inputs = [value(each, ["batch", "length"], INT64) for each in ("input_ids", "attention_mask")]
    folder = tmp_path / "model"
    graphs.write_json(folder / "tokenizer.json", graphs.letter_tokenizer())
    save(net, folder / "onnx/model.onnx", inputs, "last_hidden_state")

    texts = ["a", "abc def", "lengthy" * 9 + " " + "words " * 20]
    flags = ["--pooling", "mean", "--max-tokens", 200, *KERNELS]
    corpus = graphs.write_texts(tmp_path / "t.jsonl", texts)
    ortune("embed", folder, corpus, "-o", tmp_path / "v.npy", *flags)
    expected = graphs.embed_reference(folder, texts, 200)
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), expected, atol=1e-5)
    nodes = {group["op"] for group in ortune.json("explain", folder, *flags)["operators"]}
    assert ("Attention" in nodes, "Where" in nodes) == (True, not has_kind)


@pytest.mark.parametrize("joined", [False, True])
def test_group_query_attention_with_an_empty_cache(ortune, tmp_path, joined):
    net, angles = blocks.Builder(0, 18), graphs.normal(512, 8)
    x = net.Gather(net.normal(60, 32), "input_ids")
    operands = [net.linear(x, 32, width) for width in ([128] if joined else [64, 32, 32])]
    last = net.Sub(net.ReduceSum("attention_mask", [1], keepdims=0), 1)
    total = net.Gather(net.Shape("attention_mask"), 1)
    caches = [f"past_key_values.0.{part}" for part in ("key", "value")]
    net.GroupQueryAttention(
        *[*operands, "", ""][:3],
        *caches,
        *(net.Cast(each, to=TensorProto.INT32) for each in (last, total)),
        np.cos(angles),
        np.sin(angles),
        outputs=3,
        num_heads=4,
        kv_num_heads=2,
        do_rotary=1,
        **MS,
    )
    net.nodes[-1].output[0] = "last_hidden_state"
    inputs = [value(each, ["batch", "length"], INT64) for each in ("input_ids", "attention_mask")]
    inputs += [value(name, ["batch", 2, "past", 16]) for name in caches]
    folder = tmp_path / "model"
    graphs.write_json(folder / "tokenizer.json", graphs.letter_tokenizer())
    save(net, folder / "onnx/model.onnx", inputs, "last_hidden_state")

    texts, flags = ["a", "several more letters"], ["--pooling", "mean", "--no-normalize", *KERNELS]
    corpus = graphs.write_texts(tmp_path / "t.jsonl", texts)
    ortune("embed", folder, corpus, "-o", tmp_path / "v.npy", *flags)
    for text, vector in zip(texts, np.load(tmp_path / "v.npy"), strict=True):
        ids = np.array([graphs.tokenizer_from(graphs.letter_tokenizer(), 40).encode(text).ids])
        feed = dict.fromkeys(caches, np.zeros((1, 2, 0, 16), np.float32))
        feed |= {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        blocks.assert_same(vector, blocks.run(folder / "onnx/model.onnx", feed)[0][0].mean(axis=0))
    nodes = {group["op"] for group in ortune.json("explain", folder, *flags)["operators"]}
    assert {"Attention", "Pool"} <= nodes


def formula(net, q, k, v, bias=None):
    """The operands are [batch, heads, length, width]."""
    scores = net.Mul(net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2])), 0.1)
    mixed = net.MatMul(net.Softmax(scores if bias is None else net.Add(scores, bias)), v)
    return net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 32])


def by_head(net, x):
    return net.Transpose(net.Reshape(x, [0, 0, HEADS, WIDTH]), perm=[0, 2, 1, 3])


@pytest.mark.parametrize("spelling", ["formula", "operator"])
@pytest.mark.parametrize(
    ("shape", "tokens"),
    [((2, 3, 5, 32), [2, 15, 32]), ((3, 5, 32), [1, 15, 32]), ((15, 1, 32), [1, 15, 32])],
    ids=["picture", "frames", "length first"],
)
def test_tokens_that_are_regrouped_after_the_projection(ortune, tmp_path, shape, tokens, spelling):
    net = blocks.Builder(0, 18)
    sources = ["x", "x", net.Neg("x")]  # As in DETR, the values have another source.
    operands = [net.Reshape(net.linear(each, 32, 32), tokens) for each in sources]
    if spelling == "operator":
        y = net.MultiHeadAttention(*operands, num_heads=HEADS, **MS)
    else:
        y = formula(net, *(by_head(net, each) for each in operands))
    y = net.Reshape(y, list(shape))
    model = save(net, tmp_path / "m.onnx", [value("x", list(shape))], y)
    fused(ortune, model, {"x": graphs.normal(*shape)})


def test_opset_23_with_one_head_as_inputs(ortune, tmp_path):
    net = blocks.Builder(0, 23)
    y = net.Reshape(net.Attention("q", "k", "v"), [2, 6, 8])
    model = save(net, tmp_path / "m.onnx", [value(name, [2, 1, 6, 8]) for name in "qkv"], y)
    fused(ortune, model, {name: graphs.normal(2, 1, 6, 8, seed=ord(name)) for name in "qkv"})


def parts_of(net, x, count):
    """Five axes, which `fuse` leaves to `kernels`."""
    parts = net.Reshape(net.linear(x, 32, 32 * count), [0, 0, count, HEADS, WIDTH])
    turned = net.Transpose(parts, perm=[2, 0, 3, 1, 4])
    return [net.Gather(turned, i) for i in range(count)]


def test_keys_that_the_batch_shares(ortune, tmp_path):
    net = blocks.Builder(0, 18)
    y = formula(net, by_head(net, net.linear("x", 32, 32)), *parts_of(net, "memory", 2))
    inputs = [value("x", ["batch", 5, 32]), value("memory", [1, 7, 32])]
    model = save(net, tmp_path / "m.onnx", inputs, y)
    fused(ortune, model, {"x": graphs.normal(3, 5, 32), "memory": graphs.normal(1, 7, 32, seed=1)})


def test_a_scalar_bias(ortune, tmp_path):
    net = blocks.Builder(0, 18)
    y = formula(net, *parts_of(net, "x", 3), 0.5)
    model = save(net, tmp_path / "m.onnx", [value("x", ["batch", 5, 32])], y)
    fused(ortune, model, {"x": graphs.normal(3, 5, 32)})


def test_lengths_with_keys_of_four_axes(ortune, tmp_path):
    net = blocks.Builder(0, 18)
    k, v = (by_head(net, net.linear("x", 32, 32)) for _ in range(2))
    y = net.MultiHeadAttention(net.linear("x", 32, 32), k, v, "", "lengths", num_heads=HEADS, **MS)
    inputs = [value("x", [2, 9, 32]), value("lengths", [2], TensorProto.INT32)]
    model = save(net, tmp_path / "m.onnx", inputs, y)
    fused(ortune, model, {"x": graphs.normal(2, 9, 32), "lengths": np.int32([9, 6])})


def test_one_unidirectional_query_of_many_keys(ortune, tmp_path):
    net = blocks.Builder(0, 18)
    y = net.MultiHeadAttention("q", "k", "v", num_heads=HEADS, unidirectional=1, **MS)
    lengths = {"q": 1, "k": 7, "v": 7}
    inputs = [value(name, [2, length, 32]) for name, length in lengths.items()]
    model = save(net, tmp_path / "m.onnx", inputs, y)
    feed = {name: graphs.normal(2, length, 32, seed=ord(name)) for name, length in lengths.items()}
    fused(ortune, model, feed)
