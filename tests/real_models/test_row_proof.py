"""The proof that rows are independent, on real architectures as each exporter writes them."""

import shutil

import numpy as np
import pytest
import tiny_models

from support.rows import is_proved


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta", "vit", "whisper"])
@pytest.mark.parametrize(
    ("exporter", "attention"), [(11, "eager"), ("optimum", "sdpa"), ("dynamo", "sdpa")]
)
def test_transformers(ortune, tmp_path, architecture, exporter, attention):
    model = tiny_models.export(tmp_path / "model", architecture, attention, exporter)
    assert is_proved(ortune, model, tiny_models.inputs_of(architecture, 3, 9))


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "google/vit-base-patch16-224"])
def test_pictures(ortune, exported, tmp_path, name):
    model = tmp_path / "model.onnx"
    shutil.copy(exported(name, "image-classification") / "model.onnx", model)
    pixels = np.random.default_rng(0).normal(size=(3, 3, 224, 224)).astype(np.float32)
    assert is_proved(ortune, model, {"pixel_values": pixels})
