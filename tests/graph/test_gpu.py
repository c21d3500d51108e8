"""The graphs for CUDA and WebGPU, against Python ONNX Runtime on the original."""

import shutil

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnx.numpy_helper import from_array
from test_exported import feed_for

from support import blocks, exported, gpu, graphs, precision
from support.cli import MINILM, SENTENCES
from support.exported import LAYERS
from support.gpu import TEXTS
from support.precision import error_of

BERT = ("bert", "sdpa", "optimum")
MODERNBERT = ("modernbert", "sdpa", "optimum")
BIDIRECTIONAL = [
    BERT,
    MODERNBERT,
    ("bert", "eager", "optimiser"),
    ("bert", "sdpa", "dynamo-23"),
    ("distilbert-classifier", "eager", 14),
    ("mpnet", "eager", 12),
    ("roberta", "sdpa", 14),
]
CAUSAL = [
    ("clip_text_model", "eager", 14),
    ("gpt_neox", "sdpa", "dynamo"),
    ("gptj", "eager", "dynamo"),
    ("qwen2", "eager", "dynamo"),
    ("qwen3", "sdpa", "optimum"),
]
GEMMA = ("gemma3_text", "sdpa", "dynamo")  # Causal, with a window.
UNMASKED = [("vit", "eager", "dynamo"), ("whisper", "sdpa", 14)]
UNALIGNED = (
    "on sm_75, sm_80, sm_86, sm_89, "
    "the memory-efficient kernel takes a bias only if the length is a multiple of 8."
)


def cases(values):
    return pytest.mark.parametrize("case", values, ids=lambda case: "-".join(map(str, case)))


def attention_nodes(model):
    return [node for node in onnx.load(model).graph.node if node.op_type in gpu.ATTENTION]


class Texts:
    """A right-padded batch, and the original's results for its real tokens."""

    def __init__(self, model, case, lengths=(19, 7, 1)):
        self.kept = np.arange(lengths[0]) < np.array(lengths)[:, None]
        self.feed = feed_for(model, case, len(lengths), lengths[0])
        self.feed["attention_mask"] = self.kept.astype(np.int64)
        self.expected = blocks.run(model, self.feed, False)[0]

    def error(self, actual):
        assert np.isfinite(actual).all()
        where = self.kept if actual.ndim == 3 else ...
        return error_of(actual[where], self.expected[where])


@cases([*BIDIRECTIONAL, *CAUSAL, GEMMA, *UNMASKED])
def test_without_a_promise_any_mask_gives_the_same_result(tmp_path, case):
    model = exported.unpack(case, tmp_path / "m.onnx")
    fused, missed = gpu.rewritten(model, "fuse gpu_ops")
    assert (missed, len(attention_nodes(fused))) == ([], LAYERS)
    sizes = [(1, 1), (3, 9), *[(5, 9)] * (case == BERT)]  # The last has rows with no token.
    blocks.assert_same_outputs(model, fused, *(feed_for(model, case, *each) for each in sizes))


@cases([*BIDIRECTIONAL, *CAUSAL, GEMMA])
def test_texts_get_fused_kernels_from_a_calibration_that_had_no_promise(tmp_path, case):
    model = exported.unpack(case, tmp_path / "m.onnx")
    texts = Texts(model, case)
    plain, _ = gpu.rewritten(shutil.copy(model, tmp_path / "plain.onnx"), "fuse gpu_ops")
    layers, _ = precision.calibrate("fp16", plain, texts.feed)

    exact, missed = gpu.rewritten(model, "fuse gpu_ops", TEXTS)
    assert missed == []
    assert texts.error(blocks.run(exact, texts.feed)[0]) < 1e-5
    found = blocks.operators(exact)
    assert not found.keys() & {"Softmax", "IsNaN", "ReduceMean", "Sum"}

    half, _ = gpu.rewritten(exact, "fp16", fp16=layers)
    assert gpu.float32_layers(half) == []
    # Only GPUs before Hopper lack a kernel for a bias, or for lengths with such narrow heads.
    reasons = gpu.rewritten(half, "cuda_check")[1]
    assert all(": on sm_75, sm_80, sm_86, sm_89, " in each for each in reasons)
    assert (reasons == []) == (case in CAUSAL)

    packed, missed = gpu.rewritten(half, "packed", TEXTS)
    assert texts.error(gpu.run_by_node(packed, texts.feed)) < 4e-3
    found = blocks.operators(packed)
    if case in BIDIRECTIONAL:
        assert (found["PackedMultiHeadAttention"], found["RestorePadding"]) == (LAYERS, 1)
        assert missed == gpu.rewritten(packed, "cuda_check")[1] == []
    else:
        assert "attention is causal" in missed[0]
        assert found == blocks.operators(half)


def test_a_bert_layer_is_seven_nodes(tmp_path):
    fused, _ = gpu.rewritten(exported.unpack(BERT, tmp_path / "m.onnx"), "fuse gpu_ops", TEXTS)
    layer = {"Attention": 1, "MatMul": 3, "SkipLayerNormalization": 2, "BiasGelu": 1}
    inputs = {"Cast": 4, "ReduceSum": 1, "EmbedLayerNormalization": 1}
    assert blocks.operators(fused) == inputs | {op: n * LAYERS for op, n in layer.items()}


@pytest.mark.parametrize("lengths", [(16, 16), (1,), (30, 29, 9)])
def test_packing_is_exact_and_texts_share_the_window(tmp_path, lengths):
    model = exported.unpack(MODERNBERT, tmp_path / "m.onnx")
    texts = Texts(model, MODERNBERT, lengths)
    packed, _ = gpu.rewritten(model, "fuse gpu_ops packed", TEXTS)
    assert texts.error(gpu.run_by_node(packed, texts.feed)) < 1e-5
    bias = attention_nodes(packed)[1].input[6]
    assert gpu.run_by_node(packed, texts.feed, bias).shape[:2] == (1, 1)


def test_a_pooling_in_the_graph_reads_the_restored_tokens(tmp_path):
    model = exported.unpack(BERT, tmp_path / "m.onnx")
    texts, pooled = Texts(model, BERT), onnx.load(model)
    graph = pooled.graph
    graph.initializer.extend(from_array(np.array([axis]), f"axis{axis}") for axis in (1, 2))
    graph.node.extend([
        make_node("Cast", ["attention_mask"], ["kept"], to=graphs.FLOAT),
        make_node("Unsqueeze", ["kept", "axis2"], ["weights"]),
        make_node("Mul", [graph.output[0].name, "weights"], ["masked"]),
        make_node("ReduceSum", ["masked", "axis1"], ["sums"], keepdims=0),
    ])  # fmt: skip
    del graph.output[:]
    graph.output.append(graphs.value("sums", ["texts", 32]))
    onnx.save(pooled, model)
    packed, missed = gpu.rewritten(model, "fuse gpu_ops fp16 packed", TEXTS)
    assert (missed, blocks.operators(packed)["RestorePadding"]) == ([], 1)
    expected = (texts.expected * texts.kept[..., None]).sum(1)
    assert error_of(gpu.run_by_node(packed, texts.feed), expected) < 4e-3


def test_heads_with_their_own_norm_and_shared_keys_stay_packed(tmp_path):
    """Qwen3 without its causal mask has the layers of EmbeddingGemma."""
    case = ("qwen3", "sdpa", "optimum")
    exact, _ = gpu.rewritten(exported.unpack(case, tmp_path / "m.onnx"), "fuse gpu_ops", TEXTS)
    model = onnx.load(exact)
    for node in model.graph.node:
        if node.op_type == "MultiHeadAttention":
            node.input.extend(["", "int32_mask"])
            next(each for each in node.attribute if each.name == "unidirectional").i = 0
    cast = make_node("Cast", ["attention_mask"], ["int32_mask"], to=onnx.TensorProto.INT32)
    model.graph.node.insert(0, cast)
    onnx.save(model, exact)
    texts = Texts(exact, case)
    packed, missed = gpu.rewritten(exact, "packed", TEXTS)
    assert (missed, blocks.operators(packed)["RestorePadding"]) == ([], 1)
    assert texts.error(gpu.run_by_node(packed, texts.feed)) < 1e-5


def test_results_for_padding_are_kept_where_a_task_reads_them(tmp_path):
    model = exported.unpack(BERT, tmp_path / "m.onnx")
    fused, _ = gpu.rewritten(model, "fuse gpu_ops packed", TEXTS | {"reads_padding": True})
    assert [(node.op_type, node.input[3]) for node in attention_nodes(fused)] == [
        ("Attention", "")
    ] * LAYERS
    blocks.assert_same_outputs(model, fused, Texts(model, BERT).feed)


@cases([BERT, MODERNBERT, CAUSAL[-1]])
def test_webgpu_gets_only_what_its_kernels_take(tmp_path, case):
    model = exported.unpack(case, tmp_path / "m.onnx")
    texts = Texts(model, case)
    fused, _ = gpu.rewritten(model, "fuse webgpu_ops", TEXTS)
    assert texts.error(blocks.run(fused, texts.feed)[0]) < 1e-5
    assert "EmbedLayerNormalization" not in blocks.operators(fused)
    assert [
        (node.op_type, node.input[4], {each.name for each in node.attribute})
        for node in attention_nodes(fused)
    ] == [("MultiHeadAttention", "", {"num_heads", "scale"})] * LAYERS


def test_the_check_names_the_condition(tmp_path):
    def reasons(recipe, promises=TEXTS, case=BERT, release=None):
        model, _ = gpu.rewritten(exported.unpack(case, tmp_path / "m.onnx"), recipe, promises)
        _, missed = gpu.rewritten(model, "cuda_check", release=release)
        return [each.split(": ", 1)[1] for each in missed]

    assert reasons("fp16") == ["it is not one operator."]
    assert reasons("fuse gpu_ops") == ["it computes in FP32."]
    assert reasons("fuse gpu_ops fp16", None) == [UNALIGNED]
    assert reasons("fuse gpu_ops fp16", case=UNMASKED[1], promises=None) == []
    # These heads are too narrow for TensorRT's kernels, the only older ones that take lengths.
    (narrow,) = reasons("fuse gpu_ops fp16")
    assert narrow == "on sm_75, sm_80, sm_86, sm_89, TensorRT's kernel takes no heads of width 8."
    (old,) = reasons("fuse gpu_ops fp16", release="1.24.1")
    assert "on sm_90, sm_100, sm_120, cuDNN's kernel needs ONNX Runtime 1.29" in old
    assert reasons("fuse gpu_ops fp16 packed", release="1.24.1") == []


def test_minilm_meets_the_conditions_and_keeps_its_vectors(ortune, minilm, tmp_path):
    recipe = [f"--rewrite={name}" for name in ("fuse", "gpu_ops", "fp16", "cuda_check")]
    fusion = ortune.json("explain", MINILM, *recipe)["fusion"]
    assert [(each["matched"], each["missed"]) for each in fusion[-1:]] == [(6, [])]
    assert fusion[-1]["rewrite"] == "cuda_check"
    lines = SENTENCES.read_text().splitlines()[:16]
    texts = graphs.write_texts(tmp_path / "t.jsonl", lines)
    ortune("embed", MINILM, texts, "-o", tmp_path / "half.npy", *recipe)
    ortune("embed", MINILM, texts, "-o", tmp_path / "full.npy")
    assert (np.load(tmp_path / "half.npy") * np.load(tmp_path / "full.npy")).sum(1).min() > 0.9999
