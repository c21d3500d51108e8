"""A real classifier against the transformers pipeline on PyTorch."""

import json

import numpy as np
import pytest
from transformers import pipeline

from support import graphs
from support.cli import ROOT, SENTENCES

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    *SENTENCES.read_text().splitlines()[::3],
    "",
    "Où est la gare ? 駅はどこですか。Где вокзал? 🚉",
    (ROOT / "scripts/tidy.py").read_text(),
]


@pytest.mark.parametrize("flags", [[], ["--rewrite", "fuse", "--rewrite", "kernels"]])
@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_equals_the_pipeline(ortune, exported, tmp_path, problem, flags):
    model = tmp_path / "model"
    model.mkdir()
    for file in exported(SST2, "text-classification").iterdir():
        if file.name == "config.json":
            config = json.loads(file.read_text()) | {"problem_type": problem}
            graphs.write_json(model / file.name, config)
        else:
            (model / file.name).symlink_to(file)
    reference = pipeline("text-classification", SST2, device="cpu")
    reference.model.config.problem_type = problem
    expected = reference(TEXTS, top_k=None, truncation=True)

    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    lines = ortune("classify", model, texts, *flags).stdout.splitlines()
    for line, theirs in zip(lines, expected, strict=True):
        ours = json.loads(line)["classes"]
        assert [each["label"] for each in ours] == [each["label"] for each in theirs]
        scores = [[each["score"] for each in classes] for classes in (ours, theirs)]
        np.testing.assert_allclose(*scores, atol=1e-4)
