"""Picture vectors, boxes and raw outputs against the libraries of the models' makers."""

import functools
import importlib
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from PIL import Image

from support import graphs
from support.cli import ROOT

REAL = {
    "facebook/dinov2-small": "feature-extraction",
    "facebook/detr-resnet-50": "object-detection",
}
TOWERS = ["clip", "clip-towers", "siglip", "siglip-towers"]
DETRS = ["facebook/detr-resnet-50", "rtdetr", "rtdetr-official", "dfine"]
YOLOS = ["yolov8n", "yolov8n-dynamic", "yolov8n-nms", "yolo26n", "yolov8n-rtdetr", "yolov5"]
TEXTS = ["a cat", "an astronaut in an orange suit", "A cup of Coffee, isn't it?"]

with_and_without_rewrites = pytest.mark.parametrize(
    "rewrites", [[], ["--rewrite", "fuse", "--rewrite", "kernels"]], ids=["plain", "rewritten"]
)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A square, a wide and a tall one."""
    folder = tmp_path_factory.mktemp("photos")
    arrays = [skimage.data.astronaut(), skimage.data.chelsea(), skimage.data.coffee()[:, 150:457]]
    for index, array in enumerate(arrays):
        Image.fromarray(array).save(folder / f"{index}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def folder_of(exported):
    @functools.cache
    def find(name):
        if name in REAL:
            return exported(name, REAL[name])
        command = [sys.executable, ROOT / "scripts/vision_models.py", name]
        return Path(subprocess.check_output(command, text=True).splitlines()[-1])

    return find


@pytest.fixture(scope="module")
def makers(folder_of, photos):
    """Gives a library's answer from another process, since Ultralytics patches Pillow and torch."""
    spawn = multiprocessing.get_context("spawn")
    with (
        pytest.MonkeyPatch.context() as patch,
        ProcessPoolExecutor(1, spawn, torch.set_grad_enabled, (False,)) as process,
    ):
        patch.syspath_prepend(ROOT / "scripts")
        answer = importlib.import_module("vision_answers").answer

        @functools.cache
        def ask(name, threshold=None):
            request = {"pictures": list(map(str, photos)), "texts": TEXTS, "threshold": threshold}
            return process.submit(answer, name, folder_of(name), request).result()

        yield ask


def scores_by_index(document):
    ordered = [sorted(each["classes"], key=lambda c: c["index"]) for each in document["results"]]
    return [[each["score"] for each in classes] for classes in ordered]


@with_and_without_rewrites
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "timm-backbone", *TOWERS])
def test_vectors_of_pictures(ortune, folder_of, makers, photos, name, rewrites):
    vectors = ortune.json("embed", folder_of(name), *photos, *rewrites)["embeddings"]
    assert graphs.cosines(vectors, makers(name)["pictures"]).min() > 0.9999


@with_and_without_rewrites
@pytest.mark.parametrize("name", TOWERS)
def test_vectors_of_texts_and_classes_without_training(
    ortune, folder_of, makers, photos, tmp_path, name, rewrites
):
    labels = tmp_path / "labels.txt"
    labels.write_text("\n".join(TEXTS))
    vectors = ortune.json("embed", folder_of(name), labels, *rewrites)["embeddings"]
    assert graphs.cosines(vectors, makers(name)["texts"]).min() > 0.9999
    found = ortune.json("classify", folder_of(name), *photos, "--labels", labels, *rewrites)
    np.testing.assert_allclose(scores_by_index(found), makers(name)["scores"], atol=2e-3)


def without_partner(objects, partners, threshold):
    """One that barely passes the threshold needs none."""

    def alike(a, b):
        return (
            a["index"] == b["index"]
            and abs(a["score"] - b["score"]) < 0.01
            and np.abs(np.subtract(a["box"], b["box"])).max() < 2
        )

    sure = [each for each in objects if each["score"] > threshold + 0.01]
    return [each for each in sure if not any(alike(each, other) for other in partners)]


@with_and_without_rewrites
@pytest.mark.parametrize("name", DETRS + YOLOS)
def test_boxes(ortune, folder_of, makers, photos, name, rewrites):
    found = ortune.json("detect", folder_of(name), *photos, *rewrites)
    threshold = 0.25 if name in YOLOS else 0.5
    expected = makers(name)["objects"]
    assert sum(map(len, expected)) >= 3
    for result, wanted in zip(found["results"], expected, strict=True):
        assert without_partner(wanted, result["objects"], threshold) == []
        assert without_partner(result["objects"], wanted, threshold) == []
        if name != "rtdetr-official":  # Its export names no classes.
            labels = {each["index"]: each["label"] for each in result["objects"]}
            assert all(labels.get(each["index"], each["label"]) == each["label"] for each in wanted)


@with_and_without_rewrites
def test_an_ultralytics_classifier(ortune, folder_of, makers, photos, rewrites):
    found = ortune.json("classify", folder_of("yolov8n-cls"), *photos, *rewrites)
    np.testing.assert_allclose(scores_by_index(found), makers("yolov8n-cls")["scores"], atol=1e-3)


def test_a_segmenter_is_no_detector(ortune, folder_of, photos):
    assert "segment" in ortune.fails("invalid_model", "detect", folder_of("yolov8n-seg"), photos[0])


@with_and_without_rewrites
@pytest.mark.parametrize(
    ("name", "file"), [("depth", "model.onnx"), ("sam", "vision_encoder.onnx")]
)
def test_raw_outputs_for_a_picture(
    ortune, folder_of, makers, photos, tmp_path, name, file, rewrites
):
    saved = tmp_path / "outputs.npz"
    for photo, outputs in zip(photos, makers(name)["outputs"], strict=True):
        ortune("run", folder_of(name) / file, "--inputs", photo, "-o", saved, *rewrites)
        [(output, wanted)] = outputs.items()
        with np.load(saved) as arrays:
            expected = np.reshape(wanted["values"], wanted["shape"])
            np.testing.assert_allclose(arrays[output], expected, atol=2e-3)


@with_and_without_rewrites
def test_raw_outputs_for_a_text(ortune, exported, tmp_path, rewrites):
    name, text = "dslim/bert-base-NER", "Ada Lovelace wrote to Charles Babbage from London."
    folder = exported(name, "token-classification")
    ortune("run", folder, "--text", text, "-o", tmp_path / "outputs.npz", *rewrites)
    tokens = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
    with torch.inference_mode():
        logits = transformers.AutoModelForTokenClassification.from_pretrained(name)(**tokens).logits
    with np.load(tmp_path / "outputs.npz") as arrays:
        np.testing.assert_allclose(arrays["logits"], logits, atol=1e-3)
