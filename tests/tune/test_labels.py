"""`tune --max-accuracy-loss`. What passes the gate is asserted; what is faster is not."""

import json

import numpy as np
import pytest
from onnx.helper import make_node as node
from PIL import Image

from support import graphs, text_classifier
from support.pictures import SIDE

LIMIT = ["--max-accuracy-loss", "5%"]
NAMES = ["tench, Tinca tinca", "sea lion", "Goldfish"]
FOLDERS = ["tench", "sea_lion", "goldfish"]


@pytest.fixture
def colours(tmp_path):
    """Its classes are the red, green and blue of a picture, through layers that can be INT8."""
    width = 3 * SIDE * SIDE
    weights = {
        "mix": np.eye(width, dtype=np.float32) + graphs.normal(width, width) / 1000,
        "sum": np.repeat(np.eye(3, dtype=np.float32), SIDE * SIDE, axis=0),
    }
    nodes = [
        node("Flatten", ["x"], ["flat"]),
        node("MatMul", ["flat", "mix"], ["mixed"]),
        node("MatMul", ["mixed", "sum"], ["logits"]),
    ]
    x, logits = graphs.value("x", ["batch", 3, SIDE, SIDE]), graphs.value("logits", ["batch", 3])
    folder = tmp_path / "colours"
    graphs.save(folder / "model.onnx", nodes, [x], [logits], weights)
    graphs.write_json(folder / "preprocessor_config.json", {"size": SIDE, "do_normalize": False})
    graphs.write_json(folder / "config.json", {"id2label": dict(enumerate(NAMES))})
    return folder


def tinted(root, folders, each=60):
    random = np.random.default_rng(0)
    for channel, name in enumerate(folders):
        (root / name / "more").mkdir(parents=True)
        for index in range(each):
            pixels = random.integers(0, 100, (SIDE, SIDE, 3), np.uint8)
            pixels[..., channel] += 150
            Image.fromarray(pixels).save(root / name / ("more" * (index % 2)) / f"{index}.png")
        (root / name / "damaged.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    return root


def int8_trial(ortune, model, inputs):
    report = ortune.json("tune", model, "--inputs", inputs, "--budget", "8s", *LIMIT)
    return report, next(trial for trial in report["trials"] if trial["name"] == "int8")


def test_folders_label_their_pictures_and_damaged_ones_shift_nothing(ortune, colours, tmp_path):
    _, trial = int8_trial(ortune, colours, tinted(tmp_path / "pictures", FOLDERS))
    assert trial["verdict"] != "inaccurate"
    expected = {"accuracy": 1, "reference_accuracy": 1, "accuracy_loss": 0, "top1": 1}
    assert trial["quality"].items() >= expected.items()


def test_mismatched_labels_get_no_lossy_plan(ortune, colours, tmp_path):
    report, trial = int8_trial(ortune, colours, tinted(tmp_path / "pictures", ["1", "2", "0"]))
    assert (report["plan"]["accuracy"], trial["verdict"]) == ("exact", "inaccurate")
    assert "the original model gets only 0.0% right" in trial["detail"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b", "label": "bored"}\n'),
        ("a.csv", "Label,text\nCALM,a\n,\nbored,b\n"),
        ("a.tsv", "text\tlabel\na\t2\nb\tbored\n"),
        ("bored/a.txt", "a\n\nb\n"),
    ],
)
def test_texts_get_labels_from_a_field_or_a_folder(ortune, tmp_path, name, content):
    model = text_classifier.build(tmp_path / "model")
    file = tmp_path / "texts" / name
    file.parent.mkdir(parents=True)
    file.write_text(content)
    said = ortune.fails("invalid_input", "tune", model, "--inputs", tmp_path / "texts", *LIMIT)
    assert "`bored` names no class" in said
    assert "`calm`, `angry`, `puzzled`" in said


def test_what_cannot_be_gated_is_refused_at_once(ortune, dense, tmp_path):
    def refused(code, model, records, *flags):
        file = tmp_path / "texts.jsonl"
        file.write_text("".join(json.dumps(each) + "\n" for each in records))
        return ortune.fails(code, "tune", model, "--inputs", file, *LIMIT, *flags)

    model = text_classifier.build(tmp_path / "model")
    good = [{"text": "a", "label": "calm"}]
    assert "no labelled inputs" in refused("invalid_input", model, ["a"])
    assert "no labelled inputs" in ortune.fails("invalid_input", "tune", model, *LIMIT)
    assert "is input 2" in refused("invalid_input", model, [*good, {"text": "b", "label": [1]}])
    assert "`exact` tries none" in refused("invalid_argument", model, good, "--accuracy", "exact")
    assert "`--min-top1`" in refused("invalid_argument", model, good, "--multi-label")
    regression = text_classifier.build(tmp_path / "regression", problem_type="regression")
    assert "a regression" in refused("invalid_argument", regression, good)
    assert "for classifiers" in ortune.fails("invalid_argument", "tune", dense, *LIMIT)
