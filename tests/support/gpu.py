"""Graphs for a GPU, made and run without one."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from support import precision

TEXTS = {"mask": "attention_mask"}
ATTENTION = ("Attention", "MultiHeadAttention", "PackedMultiHeadAttention")


def rewritten(model, recipe, promises=None, fp16=None, release=None):
    """Returns the file after each rewrite of `recipe`, and the sentences for the last's misses."""
    model, own = Path(model), {"fp16": fp16, "cuda_check": release and {"release": release}}
    for name in recipe.split():
        parameters = own.get(name, promises) or {}
        written, result = model.with_suffix(".json"), model.with_suffix(f".{name}.onnx")
        written.write_text(json.dumps(parameters))
        missed = json.loads(precision.call("apply", name, model, written, result))
        model = result
    return model, missed


def float32_layers(path):
    """The GEMMs and norms whose weights are float32."""
    graph = onnx.load(path).graph
    full = {each.name for each in graph.initializer if each.data_type == onnx.TensorProto.FLOAT}
    full -= {each.name for each in graph.initializer if len(each.dims) > 2}  # RoPE's frequencies.
    return [
        node.name
        for node in graph.node
        if node.op_type.endswith(("MatMul", "Attention", "Normalization")) and full & {*node.input}
    ]


def packed_attention(query, key, value, bias, offsets, starts, scores_bias=None, **attributes):
    """PackedMultiHeadAttention, from its specification."""
    heads, (texts, length) = attributes["num_heads"], offsets.shape
    assert offsets.dtype == starts.dtype == np.int32
    assert (query.ndim, len(starts), starts[-1]) == (2, texts + 1, len(query))
    assert sorted(offsets.flat) == list(range(offsets.size))
    parts = [each.astype(np.float32) for each in (query, key, value)]
    if bias is not None:
        parts = [each + part for each, part in zip(parts, np.split(bias, 3), strict=True)]
    if scores_bias is not None:
        assert (scores_bias.shape[2:], scores_bias.dtype) == ((length, length), query.dtype)
        assert length % 8 == 0  # Or else CUDA would not take its memory-efficient kernel.
        scores_bias = np.broadcast_to(scores_bias, (texts, heads, length, length))
    results = []
    for text in range(texts):
        own = slice(starts[text], starts[text + 1])
        count = own.stop - own.start
        assert list(offsets.flat[own]) == list(text * length + np.arange(count))
        q, k, v = (each[own].reshape(count, heads, -1).transpose(1, 0, 2) for each in parts)
        scores = q @ k.transpose(0, 2, 1) * attributes.get("scale", q.shape[-1] ** -0.5)
        if scores_bias is not None:
            scores += scores_bias[text, :, :count, :count]
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = weights / weights.sum(-1, keepdims=True) @ v
        results.append(mixed.transpose(1, 0, 2).reshape(count, -1))
    return np.concatenate(results).astype(query.dtype)


def restore_padding(tokens, offsets):
    """RestorePadding, from its specification."""
    assert (tokens.ndim, offsets.dtype) == (2, np.int32)
    padded = np.zeros((offsets.size, tokens.shape[1]), tokens.dtype)
    padded[offsets.flat[: len(tokens)]] = tokens
    return padded.reshape(*offsets.shape, -1)


ONLY_CUDA = {"PackedMultiHeadAttention": packed_attention, "RestorePadding": restore_padding}


def run_node(model, node, values):
    if node.op_type in ONLY_CUDA:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        return [ONLY_CUDA[node.op_type](*map(values.get, node.input), **attributes)]
    feed = {name: values[name] for name in node.input if name}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in feed.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    graph = helper.make_graph([node], "node", inputs, outputs)
    alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(alone.SerializeToString(), options).run(None, feed)


def run_by_node(path, feed, wanted=None):
    """The first output, or the value `wanted`.

    Each node runs alone, so every float16 value is really rounded, which the CPU provider skips
    within a graph. NumPy stands in for the operators that only CUDA has.
    """
    model = onnx.load(path)
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer} | feed
    for node in model.graph.node:
        names = [name for name in node.output if name]
        values.update(zip(names, run_node(model, node, values), strict=True))
    return values[wanted or model.graph.output[0].name]
