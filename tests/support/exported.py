"""Tiny graphs from the real exporters, which real_models/export_tiny_graphs.py writes.

The stored graphs have zeros for weight matrices, so that they compress to a few kilobytes each.
"""

import gzip
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

FOLDER = Path(__file__).parents[1] / "graph/exported"
LAYERS = 2

# Architecture, attention implementation, and exporter. That is `dynamo`, `dynamo-23` for opset 23,
# `optimum`, `optimum-cache` with past inputs, ONNX Runtime's `optimiser`, or a TorchScript opset.
ENCODERS = [
    ("bert", "eager", 11),
    ("bert", "sdpa", "dynamo"),
    ("bert", "sdpa", "optimum"),
    ("mpnet", "eager", 12),
    ("roberta", "sdpa", 14),
    ("vit", "eager", "dynamo"),
    ("whisper", "sdpa", 14),
]
CLASSIFIERS = [
    ("distilbert-classifier", "eager", 14),
    ("distilbert-classifier", "sdpa", "dynamo"),
    ("distilbert-classifier", "sdpa", "optimum"),
]
# Only `kernels` fuses these. Each comes with its number of gated feed-forward layers.
MODERN = {
    ("llama", "sdpa", "dynamo"): LAYERS,
    ("llama", "sdpa", "optimum"): LAYERS,
    ("llama", "sdpa", "optimum-cache"): LAYERS,
    ("modernbert", "sdpa", "optimum"): LAYERS,
    ("modernbert", "eager", "dynamo"): LAYERS,
    ("qwen2", "eager", "dynamo"): LAYERS,
    ("qwen3", "sdpa", "optimum"): LAYERS,
    ("qwen3", "sdpa", "dynamo-23"): LAYERS,
    ("gemma3_text", "sdpa", "dynamo"): LAYERS,
    ("gptj", "eager", "dynamo"): 0,
    ("gpt_neox", "sdpa", "dynamo"): 0,
    ("clip_text_model", "eager", 14): 0,
    ("mpt", "eager", "dynamo"): 0,
    ("bert", "eager", "optimiser"): 0,
    ("bert", "sdpa", "dynamo-23"): 0,
}


def file_of(case):
    return FOLDER / ("-".join(map(str, case)) + ".onnx.gz")


def matrices(model):
    """The weight matrices, tables and filters. Vectors and scalars are stored as they are."""
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 3 and tensor.dims[1] == 1:  # ALiBi's table, `[heads, 1, keys]`.
            continue
        if tensor.data_type == onnx.TensorProto.FLOAT and sum(n > 1 for n in tensor.dims) > 1:
            yield tensor


def store(model, case):
    for tensor in matrices(model):
        tensor.CopyFrom(numpy_helper.from_array(np.zeros(tensor.dims, np.float32), tensor.name))
    file_of(case).write_bytes(gzip.compress(model.SerializeToString(), mtime=0))


def unpack(case, path):
    """Writes the graph to `path` with seeded random weights, and returns `path`."""
    model = onnx.load_from_string(gzip.decompress(file_of(case).read_bytes()))
    random = np.random.default_rng(0)
    for tensor in matrices(model):
        values = random.normal(scale=0.2, size=tensor.dims).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    onnx.save(model, path)
    return path


def inputs_of(architecture, batch, length):
    """Masks have holes anywhere, and the last row of a large batch is all padding."""
    random = np.random.default_rng(batch)
    if architecture == "vit":
        return {"pixel_values": random.normal(size=(batch, 3, 12, 12)).astype(np.float32)}
    if architecture == "whisper":
        return {"input_features": random.normal(size=(batch, 8, 20)).astype(np.float32)}
    mask = random.integers(0, 2, (batch, length))
    mask[:, length // 2] = 1
    mask[3:] = 0
    feed = {"input_ids": random.integers(1, 50, (batch, length)), "attention_mask": mask}
    if architecture == "bert":
        feed["token_type_ids"] = random.integers(0, 2, (batch, length))
    return feed
