"""Real image classifiers against transformers and timm on PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image

from support import pictures
from support.cli import ROOT

RESNET18 = "timm/resnet18.a1_in1k"


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    subprocess.check_call([sys.executable, ROOT / "benchmarks/crops.py", folder, "12"])
    return sorted(folder.iterdir())


def assert_same(results, expected):
    for result, logits in zip(results, expected.numpy(), strict=True):
        best = [each["index"] for each in result["classes"]]
        assert best[0] == logits.argmax()
        np.testing.assert_allclose([c["logit"] for c in result["classes"]], logits[best], atol=1e-3)


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_classes_are_those_of_transformers(ortune, exported, crops, name):
    results = ortune.json("classify", exported(name, "image-classification"), *crops)["results"]
    processor = transformers.AutoImageProcessor.from_pretrained(name, use_fast=False)
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    with torch.inference_mode():
        logits = model(
            **processor([Image.open(each) for each in crops], return_tensors="pt")
        ).logits
    assert_same(results, logits)
    labels = [model.config.id2label[index] for index in logits.argmax(1).tolist()]
    assert [each["classes"][0]["label"] for each in results] == labels


def test_classes_are_those_of_timm(ortune, exported, crops):
    results = ortune.json("classify", exported(RESNET18, "image-classification"), *crops)["results"]
    model = timm.create_model(f"hf-hub:{RESNET18}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.inference_mode():
        assert_same(results, model(torch.stack([prepare(Image.open(each)) for each in crops])))
    assert any("cat" in each["classes"][0]["label"] for each in results)


def assert_sees(ortune, model, crops, prepare):
    for actual, path in zip(pictures.seen_by(ortune, model, *crops), crops, strict=True):
        np.testing.assert_allclose(actual, np.ravel(prepare(Image.open(path))), atol=1e-5)


FAMILIES = """Beit Bit CLIP ConvNext DeiT EfficientFormer EfficientNet Levit MobileNetV1 MobileNetV2
MobileViT PoolFormer Pvt Segformer Siglip ViT ViTHybrid"""
CHANGED = {"size": 40, "crop_size": 32, "do_center_crop": True, "crop_pct": 0.8, "resample": 1}
CHANGED |= {"rescale_factor": 0.01, "rescale_offset": True, "do_flip_channel_order": False}


@pytest.mark.parametrize("family", FAMILIES.split())
def test_each_processor_of_transformers_is_followed(ortune, crops, tmp_path, family):
    kind = getattr(transformers, f"{family}ImageProcessor")
    named = {"image_processor_type": kind.__name__}
    kind().save_pretrained(pictures.mirror(tmp_path / "saved"))
    pictures.mirror(tmp_path / "defaults", preprocessor_config=named)
    # SigLIP's processor takes no plain number.
    size = {"size": {"height": 40, "width": 40}} if family == "Siglip" else {}
    pictures.mirror(tmp_path / "changed", preprocessor_config=named | CHANGED | size)
    for name in ("saved", "defaults", "changed"):
        processor = kind.from_pretrained(tmp_path / name)
        assert_sees(ortune, tmp_path / name, crops[:1], lambda i, p=processor: p(i).pixel_values)


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("size", [(32, 32), (24, 41)])
def test_each_crop_mode_of_timm_is_followed(ortune, crops, tmp_path, mode, size):
    config = {"input_size": (3, *size), "crop_mode": mode, "crop_pct": 0.95}
    config |= {"interpolation": "bicubic", "mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4)}
    model = pictures.mirror(tmp_path, config={"pretrained_cfg": config})
    assert_sees(ortune, model, crops, timm.data.create_transform(**config))
