"""Prompts, Dense modules and shorter vectors, on a generated model."""

import json
import struct

import numpy as np
import pytest

from support import graphs

TEXTS = ["a b", "c d e", ""]
DENSE = ("Transformer", "Pooling", "Dense", "Normalize")


def embed(ortune, model, *flags):
    result = ortune.json("embed", model, *(f"--text={text}" for text in TEXTS), *flags)
    return np.array(result["embeddings"]), result["fingerprint"]


def reference(model, prompt=""):
    return graphs.embed_reference(model, [prompt + text for text in TEXTS], 12, normalize=False)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def add_dense(model, weights, bias, residual=None, **settings):
    header, data = {}, b""
    arrays = {"linear.weight": weights, "linear.bias": bias}
    for name, array in (
        arrays | ({} if residual is None else {"residual.weight": residual})
    ).items():
        kind = {np.float32: "F32", np.float16: "F16"}[array.dtype.type]
        header[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    sizes = {"in_features": weights.shape[1], "out_features": weights.shape[0], "bias": True}
    graphs.write_json(
        model / "2_Dense/config.json",
        sizes | {"activation_function": "torch.nn.modules.activation.Tanh"} | settings,
    )
    text = json.dumps(header).encode()
    file = model / "2_Dense/model.safetensors"
    file.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return file


def test_prompts(ortune, encoder):
    graphs.declare(encoder, "mean_tokens")
    prompts = {
        "prompts": {"query": "q ", "passage": "p ", "other": "o "},
        "default_prompt_name": "other",
    }
    graphs.write_json(encoder / "config_sentence_transformers.json", prompts)
    cases = {
        "o ": [],
        "q ": ["--as", "query"],
        "p ": ["--as", "document"],
        "x ": ["--prompt", "x "],
        "": ["--as", "query", "--prompt="],
    }
    fingerprints = set()
    for prompt, flags in cases.items():
        vectors, fingerprint = embed(ortune, encoder, *flags)
        np.testing.assert_allclose(vectors, reference(encoder, prompt), atol=1e-5)
        fingerprints.add(fingerprint)
    assert len(fingerprints) == len(cases)


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_a_dense_module_comes_between_pooling_and_normalising(ortune, encoder, kind):
    graphs.declare(encoder, "mean_tokens", modules=DENSE)
    weights, bias = (graphs.normal(5, graphs.WIDTH) / 20).astype(kind), graphs.normal(5)
    add_dense(encoder, weights, bias)
    vectors, fingerprint = embed(ortune, encoder)
    expected = np.tanh(reference(encoder) @ weights.T.astype(np.float32) + bias)
    np.testing.assert_allclose(vectors, unit(expected), atol=1e-5)
    np.testing.assert_allclose(
        embed(ortune, encoder, "--dimensions", 3)[0], unit(expected[:, :3]), atol=1e-5
    )
    assert "has 5" in ortune.fails(
        "invalid_argument", "embed", encoder, "--text", "a", "--dimensions", 6
    )
    add_dense(encoder, weights, bias + 1)
    assert embed(ortune, encoder)[1] != fingerprint


@pytest.mark.parametrize("width", [5, graphs.WIDTH])
def test_a_dense_module_with_a_residual(ortune, encoder, width):
    graphs.declare(encoder, "mean_tokens", modules=DENSE[:3])
    weights, bias = graphs.normal(width, graphs.WIDTH) / 20, graphs.normal(width)
    residual = graphs.normal(width, graphs.WIDTH, seed=1) if width != graphs.WIDTH else None
    add_dense(encoder, weights, bias, residual, use_residual=True)
    pooled = reference(encoder)
    added = pooled if residual is None else pooled @ residual.T
    expected = np.tanh(pooled @ weights.T + bias) + added
    np.testing.assert_allclose(embed(ortune, encoder)[0], expected, atol=1e-4)
    add_dense(encoder, weights, bias, module_input_name="token_embeddings")
    assert "module_input_name" in ortune.fails("unsupported", "embed", encoder, "--text", "a")


def test_a_graph_that_pools_without_the_dense_module(ortune, tmp_path):
    model = graphs.declare(graphs.encoder(tmp_path / "pooled", pooled=True), modules=DENSE)
    add_dense(model, graphs.normal(5, graphs.WIDTH), graphs.normal(5))
    assert "`Dense`" in ortune.fails("unsupported", "embed", model, "--text", "a")
    assert embed(ortune, model, "--pooling", "mean")[0].shape == (len(TEXTS), 5)


def test_a_dense_module_that_cannot_be_used(ortune, encoder):
    graphs.declare(encoder, "mean_tokens", modules=DENSE)
    command = ["embed", encoder, "--text", "a"]
    assert "2_Dense/model.safetensors" in ortune.fails("not_found", *command)
    file = add_dense(encoder, graphs.normal(5, 7), graphs.normal(5))
    assert "takes 7" in ortune.fails("invalid_model", *command)
    whole = file.read_bytes()
    for size in (0, 7, 40, len(whole) - 1):
        file.write_bytes(whole[:size])
        assert "cut short" in ortune.fails("invalid_model", *command)
