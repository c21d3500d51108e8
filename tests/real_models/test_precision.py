"""What the gate makes of stock INT8 files of real models, and of one that is random by design."""

import shutil
import subprocess
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from PIL import Image

from support.cli import MINILM, ROOT, SENTENCES


def trials_of(report):
    return {trial["name"]: trial for trial in report["trials"]}


def test_stock_int8_of_resnet18_is_rejected(ortune, exported, tmp_path):
    folder = shutil.copytree(
        exported("timm/resnet18.a1_in1k", "image-classification"), tmp_path / "m"
    )
    # With fewer than 346 pictures, no lower precision is tried at `close`.
    subprocess.check_call([sys.executable, ROOT / "benchmarks/crops.py", tmp_path / "crops", "400"])

    class Crops(quantization.CalibrationDataReader):
        files = iter(sorted((tmp_path / "crops").iterdir())[:24])

        def get_next(self):
            if file := next(self.files, None):
                pixels = np.asarray(Image.open(file).resize((224, 224))) / 255
                pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
                return {"pixel_values": np.float32([pixels.transpose(2, 0, 1)])}
            return None

    stock = folder / "model_quantized.onnx"
    quantization.quantize_static(folder / "model.onnx", stock, Crops(), per_channel=True)
    report = ortune.json("tune", folder, "--inputs", tmp_path / "crops", "--budget", "100s")
    shipped = trials_of(report)["shipped model_quantized"]
    assert (report["plan"]["task"], shipped["verdict"]) == ("classify", "inaccurate")
    assert "same top-1" in shipped["detail"]


def test_stock_int8_as_the_model_is_offered_other_forms(ortune, minilm):
    flags = ["--file", "model_quantized.onnx", "--inputs", SENTENCES, "--accuracy", "fast"]
    report = ortune.json("tune", MINILM, *flags, "--budget", "60s")
    assert [*report["stricter_plans"], report["plan"]][0]["settings"]["batch"] == 1
    for name in ("per-token int8", "int8 of model", "shipped model"):
        assert trials_of(report)[name]["quality"]["invariance"] >= 0.9999


def test_a_piper_voice_keeps_its_graph(ortune, tmp_path):
    voice = hf_hub_download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    )
    model = shutil.copy(voice, tmp_path / "voice.onnx")
    scales = np.float32([0.667, 1, 0.8])
    np.savez(tmp_path / "in.npz", input=[np.arange(1, 21)], input_lengths=[20], scales=scales)
    report = ortune.json("tune", model, "--inputs", tmp_path / "in.npz", "--budget", "25s")
    assert "other outputs on every run" in " ".join(report["notes"])
    assert {(t["rewrites"], t["settings"]["optimization"]) for t in report["trials"]} == {
        (None, "all")
    }
