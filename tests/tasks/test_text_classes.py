"""How a text classifier's files decide its task, labels and scores."""

import json

import numpy as np
import pytest

from support import graphs
from support import text_classifier as tiny

TEXTS = ["b c", "", "a b c d e f g h i j k l", "z", "b c", "q r"]


@pytest.fixture
def texts(tmp_path):
    return graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)


def classified(ortune, *arguments):
    return [json.loads(line) for line in ortune("classify", *arguments).stdout.splitlines()]


@pytest.mark.parametrize(
    ("labels", "problem", "function"),
    [
        (tiny.LABELS, None, tiny.softmax),
        (tiny.LABELS, "single_label_classification", tiny.softmax),
        (tiny.LABELS, "multi_label_classification", tiny.sigmoid),
        (tiny.LABELS, "regression", np.asarray),
        (["spam"], None, tiny.sigmoid),
        (["similarity"], "regression", np.asarray),
    ],
)
def test_scores_follow_the_problem_type(ortune, texts, tmp_path, labels, problem, function):
    model = tiny.build(tmp_path / "model", labels, problem)
    results, logits = classified(ortune, model, texts), tiny.logits(model, TEXTS)
    assert [each["index"] for each in results] == list(range(len(TEXTS)))
    np.testing.assert_allclose(tiny.table(results, "logit"), logits, atol=1e-5)
    np.testing.assert_allclose(tiny.table(results), function(logits), atol=1e-5)
    best = [each["classes"][0]["label"] for each in results]
    assert best == [labels[index] for index in logits.argmax(axis=1)]


def test_classes_without_names_get_those_of_transformers(ortune, texts, tmp_path):
    results = classified(ortune, tiny.build(tmp_path / "model", 2), texts)
    assert tiny.table(results, "label")[0].tolist() == ["LABEL_0", "LABEL_1"]


def test_a_model_that_sees_padding_runs_texts_one_at_a_time(ortune, texts, tmp_path):
    model = tiny.build(tmp_path / "model", masked=False)
    results = classified(ortune, model, texts)
    np.testing.assert_allclose(tiny.table(results, "logit"), tiny.logits(model, TEXTS), atol=1e-5)


def test_the_files_of_an_embedding_model_do_not_count(ortune, texts, tmp_path):
    """They stay behind when a classifier is trained from one, and transformers ignores them."""
    model = tiny.build(tmp_path / "model")
    graphs.write_json(model / "sentence_bert_config.json", {"max_seq_length": 4})
    prompts = {"prompts": {"query": "x "}, "default_prompt_name": "query"}
    graphs.write_json(model / "config_sentence_transformers.json", prompts)
    results = classified(ortune, model, texts)
    np.testing.assert_allclose(tiny.table(results, "logit"), tiny.logits(model, TEXTS), atol=1e-5)


def test_tune_bench_and_explain_find_the_task_and_its_plan(ortune, texts, tmp_path):
    model = tiny.build(tmp_path / "model")
    report = ortune.json("tune", model, "--inputs", texts, "--budget", "2s")
    assert report["plan"]["task"] == "classify_text"
    assert ortune.json("classify", model, texts)["plan"]
    assert ortune.json("explain", model)["plan"]
    assert "text" in ortune("bench", model, "--inputs", texts, "--duration", "0.3s").stdout
    # The gate of one label says nothing of several.
    assert not ortune.json("classify", model, texts, "--multi-label")["plan"]


def test_an_embedding_model_is_refused(ortune, encoder):
    assert "text classifier" in ortune.fails("invalid_model", "classify", encoder, "--text", "a")
