"""Small generated models, and what Python ONNX Runtime and `tokenizers` make of them."""

import json
import string

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from tokenizers import Tokenizer

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
WIDTH = 16


def value(name, shape, kind=FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def save(path, nodes, inputs, outputs, weights=None, opset=21, ir=10, external=False):
    stored = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, stored)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=ir)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights.bin")
    return path


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def cosines(a, b):
    a, b = np.float64(a), np.float64(b)
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def dense(path, rows="batch", seed=0, **options):
    """Independent rows, and two outputs."""
    nodes = [
        node("MatMul", ["x", "w"], ["h"]),
        node("Tanh", ["h"], ["y"]),
        node("ArgMax", ["h"], ["label"], axis=1, keepdims=0),
    ]
    outputs = [value("y", [rows, 256]), value("label", [rows], INT64)]
    weights = {"w": normal(64, 256, seed=seed) / 8}
    return save(path, nodes, [value("x", [rows, 64])], outputs, weights, **options)


def unary(path, op, shape=("batch", 4), kind=FLOAT, **attributes):
    nodes = [node(op, ["x"], ["y"], **attributes)]
    return save(path, nodes, [value("x", shape, kind)], [value("y", shape, kind)])


def run_reference(path, feed):
    session = onnxruntime.InferenceSession(str(path))
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def letter_tokenizer():
    pieces = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": token, "special": True, **flags} for i, token in enumerate(special)
        ],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: i for i, piece in enumerate(special + pieces)},
        },
    }


def encoder(
    folder, shape=("batch", "length"), masked=True, kind=INT64, pooled=False, terms=56, seed=0
):
    """A text model in which each token sees the others. Unless `masked`, it sees padding too."""
    nodes = [
        node("Gather", ["table", "input_ids"], ["tokens"]),
        node("Cast", ["attention_mask"], ["mask"], to=FLOAT),
        node("Unsqueeze", ["mask", "last"], ["weights"]),
        node("Mul", ["tokens", "weights"], ["kept"]),
        node("ReduceSum", ["kept" if masked else "tokens", "second"], ["context"]),
        node("Add", ["tokens", "context"], ["last_hidden_state"]),
        node("Squeeze", ["context", "second"], ["sentence_embedding"]),
    ]
    inputs = [value(name, shape, kind) for name in ("input_ids", "attention_mask")]
    outputs = [value("last_hidden_state", [*shape, WIDTH])]
    outputs += [value("sentence_embedding", [shape[0], WIDTH])] * pooled
    weights = {
        "table": normal(terms, WIDTH, seed=seed),
        "last": np.array([2]),
        "second": np.array([1]),
    }
    save(folder / "onnx/model.onnx", nodes, inputs, outputs, weights)
    write_json(folder / "tokenizer.json", letter_tokenizer())
    if not pooled:
        declare(folder, "mean_tokens", 512, ("Transformer", "Pooling", "Normalize"))
    return folder


def undeclare(folder):
    """Leaves what a plain export has."""
    for name in ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json"):
        (folder / name).unlink()
    return folder


def declare(folder, pooling="cls_token", max_tokens=12, modules=("Transformer", "Pooling")):
    """Writes sentence-transformers' files."""
    listed = [
        {"path": f"{i}_{name}" if i else "", "type": f"sentence_transformers.models.{name}"}
        for i, name in enumerate(modules)
    ]
    write_json(folder / "modules.json", listed)
    write_json(folder / "1_Pooling/config.json", {f"pooling_mode_{pooling}": True})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": max_tokens})
    return folder


POOLING = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "last": lambda tokens: tokens[-1],
}


def embed_reference(folder, texts, max_tokens, pooling="mean", normalize=True, file="model.onnx"):
    """One text at a time, with no padding."""
    settings = json.loads((folder / "tokenizer.json").read_text())
    tokenizer = tokenizer_from(settings, max_tokens)
    session = onnxruntime.InferenceSession(str(folder / "onnx" / file))
    vectors = []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        hidden = session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})
        vector = POOLING[pooling](hidden[0][0])
        vectors.append(vector / np.linalg.norm(vector) if normalize else vector)
    return np.stack(vectors)


def tokenizer_from(settings, max_tokens):
    truncation = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
    truncation |= (settings.get("truncation") or {}) | {"max_length": max_tokens}
    return Tokenizer.from_str(json.dumps(settings | {"padding": None, "truncation": truncation}))


def write_texts(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def cross_encoder(folder, masked=True, labels=1):
    """Its score depends on each token, and on which of the two texts has it."""
    nodes = [
        node("Gather", ["table", "input_ids"], ["tokens"]),
        node("Gather", ["sides", "token_type_ids"], ["side"]),
        node("Mul", ["tokens", "side"], ["sided"]),
        node("Cast", ["attention_mask"], ["mask"], to=FLOAT),
        node("Unsqueeze", ["mask", "last"], ["weights"]),
        node("Mul", ["sided", "weights"], ["kept"]),
        node("ReduceSum", ["kept" if masked else "sided", "second"], ["logits"], keepdims=0),
    ]
    names = ("input_ids", "attention_mask", "token_type_ids")
    weights = {
        "table": normal(56, labels),
        "sides": np.array([[1], [-2]], np.float32),
        "last": np.array([2]),
        "second": np.array([1]),
    }
    inputs = [value(name, ["batch", "length"], INT64) for name in names]
    save(folder / "model.onnx", nodes, inputs, [value("logits", ["batch", labels])], weights)
    write_json(folder / "tokenizer.json", letter_tokenizer())
    write_json(folder / "tokenizer_config.json", {"model_max_length": 512})
    return folder
