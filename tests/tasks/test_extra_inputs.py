"""Embedders whose graphs also take an empty KV cache, or the number of an adapter."""

import json

import numpy as np
import pytest
from onnx.helper import make_node as node

from support import graphs
from support.graphs import INT64, value

TABLE, ADAPTERS = graphs.normal(60, 4), graphs.normal(3, 4, seed=1)
FLAGS = ["--pooling", "last", "--no-normalize", "--text", "abc"]


def embedder(folder, task_shape=(), adapters=None):
    """Each token's vector is its row of TABLE plus the adapter's, if the cache is empty."""
    nodes = [
        node("Gather", ["table", "input_ids"], ["tokens"]),
        node("Unsqueeze", ["tokens", "one"], ["keys"]),
        node("Concat", ["past_key_values.0.key", "keys"], ["present.0.key"], axis=2),
        node("Squeeze", ["present.0.key", "one"], ["all"]),
        node("Gather", ["adapters", "task_id"], ["adapter"]),
        node("Reshape", ["adapter", "rows"], ["shift"]),
        node("Add", ["all", "shift"], ["last_hidden_state"]),
    ]
    inputs = [value(name, ["batch", "length"], INT64) for name in ("input_ids", "attention_mask")]
    inputs += [
        value("past_key_values.0.key", ["batch", 1, "past", 4]),
        value("task_id", task_shape, INT64),
    ]
    outputs = [
        value("present.0.key", ["batch", 1, "total", 4]),
        value("last_hidden_state", ["batch", "total", 4]),
    ]
    weights = {"table": TABLE, "adapters": ADAPTERS, "one": np.int64([1])}
    graphs.write_json(folder / "tokenizer.json", graphs.letter_tokenizer())
    graphs.write_json(folder / "config.json", {"lora_adaptations": adapters})
    graphs.save(
        folder / "model.onnx", nodes, inputs, outputs, weights | {"rows": np.int64([-1, 1, 4])}
    )
    return folder


def adapter_used(ortune, folder, *flags):
    vector = json.loads(ortune("embed", folder, *FLAGS, *flags).stdout)["embedding"]
    last = graphs.tokenizer_from(graphs.letter_tokenizer(), 9).encode("abc").ids[-1]
    (found,) = np.flatnonzero(np.abs(TABLE[last] + ADAPTERS - vector).max(axis=1) < 1e-5)
    return found


@pytest.mark.parametrize("shape", [(), (1,), ("batch",)])
@pytest.mark.parametrize("recipe", [[], ["--rewrite", "fuse", "--rewrite", "kernels"]])
def test_the_cache_is_empty_and_the_adapter_is_the_one_asked_for(ortune, tmp_path, shape, recipe):
    folder = embedder(tmp_path / "model", shape)
    assert adapter_used(ortune, folder, *recipe) == 0
    assert adapter_used(ortune, folder, "--task-id", 2, *recipe) == 2


def test_the_default_adapter_is_the_symmetric_one(ortune, tmp_path):
    folder = embedder(tmp_path / "model", adapters=["retrieval.query", "text-matching", "other"])
    assert adapter_used(ortune, folder) == 1
    assert "`text-matching`" in ortune.fails(
        "invalid_argument", "embed", folder, *FLAGS, "--task-id", 3
    )


def test_a_plan_is_for_one_adapter(ortune, tmp_path):
    folder = embedder(tmp_path / "model")
    report = ortune.json("tune", folder, *FLAGS[:3], "--task-id", 2, "--budget", 2)
    assert report["plan"]["task_options"]["task_id"] == "2"


def test_a_graph_with_no_adapters_refuses_the_option(ortune, tmp_path):
    folder = graphs.encoder(tmp_path / "model")
    assert "no input `task_id`" in ortune.fails(
        "invalid_argument", "embed", folder, *FLAGS, "--task-id", 0
    )
