"""`fuse` on transformers' architectures, as each exporter writes them."""

import numpy as np
import pytest
import tiny_models
from tiny_models import CONFIGS, LAYERS

from support import blocks
from support.blocks import assert_same_outputs, operators

EXPORTERS = [
    (11, "eager"),
    (14, "sdpa"),
    ("optimum", "sdpa"),
    ("dynamo", "sdpa"),
    ("dynamo", "eager"),
]
# MPNet has no SDPA, and its export needs an opset with Min of integers.
CASES = [
    *((name, *exporter) for name in CONFIGS if name != "mpnet" for exporter in EXPORTERS),
    *(("mpnet", exporter, "eager") for exporter in (12, "optimum", "dynamo")),
]


def fuse(ortune, model):
    path = model.with_name(f"fused-{model.name}")
    ortune("export", model, "-o", path, "--rewrite", "fuse")
    return path


@pytest.mark.parametrize(("architecture", "exporter", "attention"), CASES)
def test_every_layer_is_fused(ortune, tmp_path, architecture, exporter, attention):
    model = tiny_models.export(tmp_path / "model", architecture, attention, exporter)
    fused = fuse(ortune, model)
    feeds = [tiny_models.inputs_of(architecture, *sizes) for sizes in [(1, 1), (5, 9), (2, 30)]]
    assert_same_outputs(model, fused, *feeds)

    found = operators(fused)
    assert found["MultiHeadAttention"] == found["BiasGelu"] == found["Split"] == LAYERS
    assert (found["LayerNormalization"], found["MatMul"]) == (2 * LAYERS + 1, 4 * LAYERS)
    assert found["Softmax"] == found["Erf"] == 0
    # What is left belongs to the embeddings and the mask.
    assert found["Transpose"] <= 1
    # Some exports reshape to sizes that differ from the result's when the mask is broadcast.
    assert found["Reshape"] <= 2 * LAYERS


def decoder_feed(batch, tokens, past):
    random = np.random.default_rng(past)
    feed = {
        "input_ids": random.integers(0, 50, (batch, tokens)),
        "encoder_hidden_states": random.normal(size=(batch, 10, 32)).astype(np.float32),
        "cache_position": np.arange(past, past + tokens),
        "use_cache_branch": np.array([past > 0]),
    }
    for layer in range(LAYERS):
        for part, length in [("decoder", past), ("encoder", 10)]:
            for kind in ("key", "value"):
                values = random.normal(size=(batch, 4, length, 8)).astype(np.float32)
                feed[f"past_key_values.{layer}.{part}.{kind}"] = values
    return feed


def test_whisper_decoders_keep_their_outputs(ortune, tmp_path):
    folder = tiny_models.export(tmp_path / "model", "whisper", "sdpa", "optimum").parent
    first, later = [(3, 4, 0)], [(3, 1, 4), (1, 1, 1)]
    for name, steps in [
        ("decoder_model", first),
        ("decoder_with_past_model", later),
        ("decoder_model_merged", first + later),
    ]:
        model = folder / f"{name}.onnx"
        fused = fuse(ortune, model)
        assert operators(fused)["Erf"] == 0
        names = blocks.input_names(model)
        for feed in (decoder_feed(*step) for step in steps):
            assert_same_outputs(model, fused, {name: feed[name] for name in names})
