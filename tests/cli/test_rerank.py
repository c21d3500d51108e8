import json

import numpy as np
import pytest

from support import graphs

DOCUMENTS = ["b c", "", "a b c d e f g h i j k l", "z", "b c", 'say "\x1b[31m"']


def logits(model, query, max_tokens=512):
    tokenizer = graphs.tokenizer_from(graphs.letter_tokenizer(), max_tokens)
    for document in DOCUMENTS:
        pair = tokenizer.encode(query, document)
        ids, types = np.array([pair.ids]), np.array([pair.type_ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": types}
        yield graphs.run_reference(model / "model.onnx", feed)["logits"].item()


@pytest.fixture
def documents(tmp_path):
    return graphs.write_texts(tmp_path / "documents.jsonl", DOCUMENTS)


@pytest.mark.parametrize(("masked", "max_tokens"), [(True, 512), (True, 9), (False, 512)])
def test_scores_and_order(ortune, documents, tmp_path, masked, max_tokens):
    model, query = graphs.cross_encoder(tmp_path / "model", masked), "q r s t u"
    expected = np.array(list(logits(model, query, max_tokens)))
    result = ortune("rerank", model, documents, "--query", query, "--max-tokens", max_tokens)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    order = np.argsort(-expected, kind="stable")
    assert [(row["index"], row["text"]) for row in rows] == [(i, DOCUMENTS[i]) for i in order]
    np.testing.assert_allclose(
        [row["score"] for row in rows], 1 / (1 + np.exp(-expected[order])), atol=1e-5
    )
    assert ("one at a time" in result.stderr) == (not masked)
    assert ("truncated" in result.stderr) == (max_tokens == 9)


def test_a_model_may_declare_raw_scores(ortune, documents, tmp_path):
    model = graphs.cross_encoder(tmp_path / "model")
    activation = {"activation_fn": "torch.nn.modules.linear.Identity"}
    graphs.write_json(model / "config.json", {"sentence_transformers": activation})
    (best,) = ortune.json("rerank", model, documents, "--query", "q", "--top", 1)["results"]
    assert best["score"] == pytest.approx(max(logits(model, "q")), abs=1e-5)


def test_what_cannot_be_ranked(ortune, encoder, documents, tmp_path):
    assert "--query" in ortune.fails("invalid_argument", "rerank", encoder, documents)
    # A missing file is reported before the model is looked for.
    absent = [tmp_path / "absent.onnx", tmp_path / "absent.txt", "--query", "q"]
    assert "absent.txt" in ortune.fails("not_found", "rerank", *absent)
    command = [documents, "--query", "q"]
    assert "cross-encoder" in ortune.fails("invalid_model", "rerank", encoder, *command)
    assert "3 scores" in ortune.fails(
        "invalid_model", "rerank", graphs.cross_encoder(tmp_path / "three", labels=3), *command
    )
    assert (
        ortune.json("rerank", graphs.cross_encoder(tmp_path / "one"), "--query", "q")["results"]
        == []
    )


def test_tune_and_explain_detect_the_task(ortune, documents, tmp_path):
    model = graphs.cross_encoder(tmp_path / "model")
    assert (
        ortune.json("tune", model, "--inputs", documents, "--budget", "3s")["plan"]["task"]
        == "rerank"
    )
    assert ortune.json("rerank", model, documents, "--query", "q")["plan"]
    assert ortune.json("explain", model, "--query", "q")["plan"]
    assert not ortune.json("explain", model, "--task", "tensors")["plan"]
    assert "embedding model" in ortune.fails("invalid_model", "tune", model, "--task", "embed")
