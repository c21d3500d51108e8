"""Today's transformers with their real weights, on the kernels and against PyTorch."""

import numpy as np
import pytest
import skimage.data
import torch
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from support import graphs
from support.cli import ROOT, SENTENCES
from support.graphs import cosines

EXACT = ["--rewrite", "fuse", "--rewrite", "kernels"]
INT16 = [*EXACT, "--rewrite", "int16"]
MAX_TOKENS = 400  # Longer than ModernBERT's window.
TEXTS = [*SENTENCES.read_text().splitlines()[::20], (ROOT / "scripts/tidy.py").read_text()]


@pytest.mark.parametrize(
    ("name", "pooling"),
    [("answerdotai/ModernBERT-base", "mean"), ("HuggingFaceTB/SmolLM2-135M-Instruct", "last")],
)
@torch.no_grad()
def test_embedders(ortune, exported, tmp_path, name, pooling):
    model, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    expected = []
    for text in TEXTS:
        ids = tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt").input_ids
        tokens = model(ids).last_hidden_state[0].numpy()
        expected.append(tokens.mean(axis=0) if pooling == "mean" else tokens[-1])

    folder, flags = exported(name), ["--pooling", pooling, "--max-tokens", MAX_TOKENS]
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    for recipe, least in [(EXACT, 0.999999), (INT16, 0.9999)]:
        vectors = ortune.json("embed", folder, texts, *flags, *recipe)["embeddings"]
        assert cosines(vectors, expected).min() >= least

    found, layers = ortune.operators(folder, *flags, *EXACT), model.config.num_hidden_layers
    assert (found["Attention"], found["Dense"], found["Pack"]) == (layers, 4 * layers, 1)
    # A mask takes a Where. SmolLM2 has another, in the shape of its rotary tables.
    assert found.get("Where", 0) == ("SmolLM2" in name)
    assert not {"Softmax", "Trilu"} & set(found)


@pytest.mark.parametrize("size", [(224, 224), (140, 308)])
@torch.no_grad()
def test_dinov2(ortune, exported, tmp_path, size):
    name = "facebook/dinov2-small"
    pixels = AutoImageProcessor.from_pretrained(name)(
        [skimage.data.chelsea(), skimage.data.coffee()],
        crop_size=dict(zip(("height", "width"), size, strict=True)),
        return_tensors="pt",
    ).pixel_values
    expected = AutoModel.from_pretrained(name)(pixels).last_hidden_state.numpy()
    np.save(tmp_path / "pixels.npy", pixels.numpy())

    given = [exported(name) / "model.onnx", "--inputs", tmp_path / "pixels.npy"]
    for recipe, least in [(EXACT, 0.999999), (INT16, 0.9999)]:
        ortune("run", *given, "-o", tmp_path / "tokens.npy", *recipe)
        assert cosines(np.load(tmp_path / "tokens.npy"), expected).min() >= least
    found = ortune.operators(*given, *EXACT)
    assert (found["Attention"], found["Dense"]) == (12, 48)
