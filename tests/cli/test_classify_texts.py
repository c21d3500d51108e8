"""`ortune classify` with a model of texts."""

import json

import numpy as np
import pytest

from support import text_classifier as tiny

TEXTS = ["a long text of many letters", "b", "", "c d e", "zebra"]


@pytest.fixture
def model(tmp_path):
    return tiny.build(tmp_path / "model")


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def test_each_text_gets_a_line_in_its_order(ortune, model, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS[1:3]) + "\n")
    sources = ["--text", TEXTS[0], tmp_path / "texts.txt", "-"]
    results = lines_of(ortune("classify", model, *sources, stdin="\n".join(TEXTS[3:])).stdout)
    assert [each["index"] for each in results] == list(range(len(TEXTS)))
    logits = tiny.logits(model, TEXTS)
    np.testing.assert_allclose(tiny.table(results, "logit"), logits, atol=1e-5)
    np.testing.assert_allclose(tiny.table(results), tiny.softmax(logits), atol=1e-5)
    best = [tiny.LABELS[row.argmax()] for row in logits]
    assert [each["classes"][0]["label"] for each in results] == best


def test_flags_set_the_scores_the_labels_and_the_length(ortune, model, tmp_path):
    (tmp_path / "labels.txt").write_text("x\ny\nz\n")
    flags = ["--multi-label", "--max-tokens", 6, "--top", 1, "--labels", tmp_path / "labels.txt"]
    report = ortune.json("classify", model, "--text", TEXTS[0], *flags)
    expected = {"texts": 1, "tokens": 6, "truncated": 1, "multi_label": True, "max_tokens": 6}
    assert report.items() >= expected.items()
    scores = tiny.sigmoid(tiny.logits(model, TEXTS[:1], 6))[0]
    [best] = report["results"][0]["classes"]
    assert (best["label"], best["score"]) == (
        "xyz"[scores.argmax()],
        pytest.approx(scores.max(), abs=1e-5),
    )


def test_records_go_to_a_file(ortune, model, tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"body": t}) + "\n" for t in TEXTS))
    command = ["classify", model, tmp_path / "in.jsonl", "--field", "body"]
    report = ortune.json(*command, "-o", tmp_path / "out.jsonl")
    assert (report["texts"], "results" in report) == (len(TEXTS), False)
    assert (tmp_path / "out.jsonl").read_text() == ortune(*command).stdout


def test_a_failure_leaves_no_output(ortune, model, tmp_path):
    flags = ["--max-tokens", 6, "--no-truncate", "-o", tmp_path / "out.jsonl"]
    error = ortune.fails(
        "invalid_input", "classify", model, "--text", "a", "--text", TEXTS[0], *flags
    )
    assert "text 2" in error
    assert not (tmp_path / "out.jsonl").exists()


def test_an_image_option_is_refused(ortune, model):
    error = ortune.fails("invalid_argument", "classify", model, "--text", "a", "--image-size", 8)
    assert "`image_size`" in error
