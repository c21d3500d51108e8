"""The CUDA graphs of real models: every attention layer fused in FP16, and `close`.

They run node by node on the CPU, so that each value is rounded, with NumPy for packed attention.
"""

import shutil

import numpy as np
import pytest
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

from support import blocks, gpu, precision
from support.cli import SENTENCES

WORST_COSINE = 0.999  # That of `close` for tensors, which is stricter than for embeddings.


@pytest.fixture(autouse=True)
def leave_no_graphs(tmp_path):
    yield
    shutil.rmtree(tmp_path)  # ModernBERT's come to 4 GB.


def linked(source, folder, name):
    (folder / name).mkdir()
    (link := folder / name / "model.onnx").symlink_to(source)
    return link


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def feed_of(tokenizer, model, texts):
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(texts)
    feed = {
        "input_ids": np.array([each.ids for each in encoded]),
        "attention_mask": np.array([each.attention_mask for each in encoded]),
    }
    feed["token_type_ids"] = np.zeros_like(feed["input_ids"])
    return {name: feed[name] for name in blocks.input_names(model)}


def check_embedder(source, tokenizer, folder, layers):
    """Returns the calibration, and what the padded graph misses."""
    tokenizer = Tokenizer.from_file(str(tokenizer))
    lines = SENTENCES.read_text().splitlines()
    plain, _ = gpu.rewritten(linked(source, folder, "plain"), "fuse gpu_ops")
    calibration, _ = precision.calibrate("fp16", plain, feed_of(tokenizer, source, lines[:4]))
    model = linked(source, folder, "texts")
    half, _ = gpu.rewritten(model, "fuse gpu_ops fp16", gpu.TEXTS, fp16=calibration)
    packed, missed = gpu.rewritten(half, "packed", gpu.TEXTS)
    assert missed == gpu.rewritten(packed, "cuda_check")[1] == []
    assert blocks.operators(packed)["PackedMultiHeadAttention"] == layers

    feed = feed_of(tokenizer, source, [*lines[4:7], " ".join(lines[7:19])])
    assert feed["input_ids"].shape[1] > 100  # Longer than ModernBERT's window reaches.
    mask = feed["attention_mask"][..., None]
    expected = (blocks.run(source, feed)[0] * mask).sum(1)
    for graph in half, packed:
        assert gpu.float32_layers(graph) == []
        actual = (gpu.run_by_node(graph, feed) * mask).sum(1)
        assert cosines(actual, expected).min() > WORST_COSINE
    return calibration, gpu.rewritten(half, "cuda_check")[1]


def test_minilm(minilm, tmp_path):
    _, missed = check_embedder(minilm / "onnx/model.onnx", minilm / "tokenizer.json", tmp_path, 6)
    assert missed == []


def test_modernbert(exported, tmp_path):
    folder = exported("answerdotai/ModernBERT-base")
    found, missed = check_embedder(folder / "model.onnx", folder / "tokenizer.json", tmp_path, 22)
    assert found["residual_shift"] >= 3  # Its residual stream passes 25,000.
    assert missed == [
        "attention gets no fused CUDA kernel in 14 layers: on sm_75, sm_80, sm_86, sm_89, "
        "the memory-efficient kernel takes a bias only if the length is a multiple of 8."
    ]


@pytest.mark.parametrize("calibrated", [False, True])
def test_whisper_encoder(exported, tmp_path, calibrated):
    folder = exported("openai/whisper-tiny", "automatic-speech-recognition-with-past")
    seconds = np.arange(80_000) / 16_000
    sweeps = [np.sin(rate * seconds**2) * np.sin(3 * seconds) for rate in (300, 900)]
    features = WhisperFeatureExtractor.from_pretrained(folder)(sweeps, sampling_rate=16_000)
    seen, unseen = ({"input_features": each[None]} for each in features["input_features"])
    source = folder / "encoder_model.onnx"
    exact, _ = gpu.rewritten(linked(source, tmp_path, "encoder"), "fuse gpu_ops")
    calibration = precision.calibrate("fp16", exact, seen)[0] if calibrated else None
    half, _ = gpu.rewritten(exact, "fp16", fp16=calibration)
    assert gpu.rewritten(half, "cuda_check")[1] == gpu.float32_layers(half) == []
    assert (blocks.operators(half)["Attention"], blocks.operators(half)["Cast"]) == (4, 2)
    actual, expected = gpu.run_by_node(half, unseen), blocks.run(source, unseen)[0]
    assert cosines(actual.ravel(), expected.ravel()) > WORST_COSINE
