"""Fusion on tiny graphs from the real exporters, against Python ONNX Runtime on the original."""

import json

import numpy as np
import onnx
import pytest

from support import blocks, exported, graphs
from support.exported import CLASSIFIERS, ENCODERS, LAYERS, MODERN

EXACT = ["--rewrite", "fuse", "--rewrite", "kernels"]
TEXTS = ["a", "padding differs", "abc def", "the longest of these lines"]


def cases(values):
    return pytest.mark.parametrize("case", values, ids=lambda case: "-".join(map(str, case)))


def feed_for(model, case, batch, length):
    feed = exported.inputs_of(case[0], batch, length)
    feed["position_ids"] = np.tile(np.arange(length), (batch, 1))
    return with_the_rest(model, feed)


def with_the_rest(model, feed):
    """The model's inputs from `feed`. Token types are 0, and a KV cache is empty."""
    batch = len(next(iter(feed.values())))
    for each in onnx.load(model).graph.input:
        sizes = [axis.dim_value for axis in each.type.tensor_type.shape.dim]
        if each.name.startswith("past"):
            feed[each.name] = np.zeros((batch, *sizes[1:]), np.float32)
        elif each.name == "token_type_ids":
            feed.setdefault(each.name, np.zeros_like(feed["input_ids"]))
    return {name: feed[name] for name in blocks.input_names(model)}


def run_with_kernels(ortune, model, case):
    """Checks the outputs, and gives what `explain` says."""
    # ONNX Runtime's RotaryEmbedding refuses this exporter's tables for a larger batch.
    batch = 1 if case == ("qwen3", "sdpa", "dynamo-23") else 3
    feed, inputs = feed_for(model, case, batch, 9), model.with_name("in.npz")
    np.savez(inputs, **feed)
    ortune("run", model, "--inputs", inputs, "-o", model.with_name("y.npy"), *EXACT)
    blocks.assert_same(np.load(model.with_name("y.npy")), blocks.run(model, feed, False)[0])
    return ortune.json("explain", model, "--inputs", inputs, *EXACT)


def matched(placement):
    return {(each["rewrite"], each["pattern"]): each["matched"] for each in placement["fusion"]}


def missed(placement):
    """By pattern: the one reason, and the number of places."""
    found = {}
    for report in placement["fusion"]:
        for miss in report["missed"]:
            assert report["pattern"] not in found
            found[report["pattern"]] = (miss["reason"], len(miss["values"]))
    return found


def small_tokenizer():
    """The graphs have a vocabulary of 50 tokens."""
    settings = graphs.letter_tokenizer()
    vocabulary = settings["model"]["vocab"]
    settings["model"]["vocab"] = {piece: i for piece, i in vocabulary.items() if i < 50}
    return settings


def text_model(folder, case):
    folder.mkdir()
    graphs.write_json(folder / "tokenizer.json", small_tokenizer())
    graphs.write_json(folder / "tokenizer_config.json", {"model_max_length": 32})
    return exported.unpack(case, folder / "model.onnx")


@cases(ENCODERS + CLASSIFIERS)
def test_every_layer_is_fused(ortune, rewrite, tmp_path, case):
    model = exported.unpack(case, tmp_path / "m.onnx")
    fused = rewrite(model, "fuse")
    feeds = [feed_for(model, case, *sizes) for sizes in [(1, 1), (5, 9), (2, 30)]]
    blocks.assert_same_outputs(model, fused, *feeds)
    found = blocks.operators(fused)
    assert found["MultiHeadAttention"] == found["BiasGelu"] == found["Split"] == LAYERS
    assert (found["LayerNormalization"], found["MatMul"]) == (2 * LAYERS + 1, 4 * LAYERS)
    assert found["Softmax"] == found["Erf"] == 0

    placement = run_with_kernels(ortune, model, case)
    counts = matched(placement)
    assert counts["fuse", "attention"] == counts["fuse", "qkv"] == LAYERS
    assert (counts["kernels", "attention"], counts["kernels", "norm"]) == (LAYERS, 2 * LAYERS + 1)
    assert missed(placement) == {}


@cases([case for case in MODERN if case[2] != "optimum-cache"])
def test_modern_layers_keep_their_outputs_under_any_mask(ortune, tmp_path, case):
    """The masks have holes, so this covers padding on either side."""
    placement = run_with_kernels(ortune, exported.unpack(case, tmp_path / "m.onnx"), case)
    counts = matched(placement)
    assert counts["kernels", "attention"] == counts["kernels", "activation"] == LAYERS
    assert counts.get(("kernels", "gate"), 0) == MODERN[case]
    assert missed(placement) == {}


@cases([*MODERN, ("bert", "sdpa", "dynamo")])
def test_texts_need_no_mask_matrix(ortune, tmp_path, case):
    model = text_model(tmp_path / "model", case)
    flags = ["--pooling", "mean", "--no-normalize", *EXACT]
    placement = ortune.json("explain", model.parent, *flags)
    assert (matched(placement)["kernels", "packing"], missed(placement)) == (LAYERS, {})
    nodes = {group["op"]: len(group["nodes"]) for group in placement["operators"]}
    assert (nodes["Attention"], nodes["Pack"], nodes["Pool"]) == (LAYERS, 1, 1)
    assert not nodes.keys() & {"Unpack", "Softmax", "ReduceMean", "Neg", "Sigmoid"}
    # A mask takes a Where. TorchScript has another, in the shape of its rotary tables.
    assert nodes.get("Where", 0) == (case[0] in ("llama", "qwen3") and "optimum" in case[2])

    corpus = graphs.write_texts(tmp_path / "t.jsonl", TEXTS)
    ortune("embed", model.parent, corpus, "-o", tmp_path / "v.npy", *flags)
    tokenizer = graphs.tokenizer_from(small_tokenizer(), 32)
    for text, vector in zip(TEXTS, np.load(tmp_path / "v.npy"), strict=True):
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed["position_ids"] = np.arange(ids.size)[None]
        expected = blocks.run(model, with_the_rest(model, feed), False)[0]
        np.testing.assert_allclose(vector, expected[0].mean(axis=0), atol=2e-5)


def test_fuse_reports_what_it_leaves_to_the_kernels(ortune, tmp_path):
    model = text_model(tmp_path / "model", ("llama", "sdpa", "dynamo"))
    found = missed(ortune.json("explain", model.parent, "--pooling", "mean", "--rewrite", "fuse"))
    assert found.keys() == {"attention", "layer_norm", "gelu"}
    for pattern, word, count in [
        ("attention", "RoPE", LAYERS),
        ("layer_norm", "RMSNorm", 2 * LAYERS + 1),
        ("gelu", "SiLU", LAYERS),
    ]:
        assert word in found[pattern][0]
        assert found[pattern][1] == count


def test_explain_tells_of_fusions_without_a_plan(ortune, tmp_path):
    model = text_model(tmp_path / "model", ("llama", "sdpa", "dynamo"))
    placement = ortune.json("explain", model.parent, "--pooling", "mean")
    assert not any(each["applied"] for each in placement["fusion"])
    assert matched(placement)["kernels", "attention"] == LAYERS


@cases(CLASSIFIERS)
def test_a_text_classifier_skips_padding(ortune, tmp_path, case):
    model = text_model(tmp_path / "model", case)
    graphs.write_json(model.with_name("config.json"), {"id2label": {"0": "no", "1": "yes"}})
    placement = ortune.json("explain", model.parent, *EXACT)
    assert (matched(placement)["kernels", "packing"], missed(placement)) == (LAYERS, {})
    # The last attention's result and its residual are unpacked, to take their first tokens.
    nodes = {group["op"]: len(group["nodes"]) for group in placement["operators"]}
    assert (nodes["Pack"], nodes["Unpack"]) == (1, 2)

    corpus = graphs.write_texts(tmp_path / "t.jsonl", TEXTS)
    lines = ortune("classify", model.parent, corpus, *EXACT).stdout.splitlines()
    tokenizer = graphs.tokenizer_from(small_tokenizer(), 32)
    for text, line in zip(TEXTS, lines, strict=True):
        ids = np.array([tokenizer.encode(text).ids])
        (expected,) = blocks.run(model, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        logits = {each["index"]: each["logit"] for each in json.loads(line)["classes"]}
        np.testing.assert_allclose([logits[0], logits[1]], expected[0], atol=1e-4)
