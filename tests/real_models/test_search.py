"""ColBERT, SPLADE and rerankers against their makers' libraries, on models that those exported."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import graphs
from support.cli import ROOT, SENTENCES

QUERIES = ["What is the capital of France?", " Où est la gare ? ", "sort a list, then " * 20]
DOCUMENTS = [
    *SENTENCES.read_text().splitlines()[:4],
    "",
    "  def main(argv): return {'a': [1, 2]}  # ~`^\n",
    "Où est la gare ? 駅はどこですか。Где вокзал? 🚉",
    "Paris is the capital of France, and its largest city. " * 60,
]
CAUSAL = ["reranker-causal", "reranker-causal-past", "reranker-causal-seqcls"]

rewritten_or_not = pytest.mark.parametrize(
    "flags", [[], ["--rewrite", "fuse", "--rewrite", "kernels"]], ids=["plain", "rewritten"]
)


def last_line(script, *args, stdin=""):
    command = [sys.executable, ROOT / "scripts" / script, *args]
    return subprocess.check_output(command, text=True, input=stdin).splitlines()[-1]


@functools.cache
def made(name):
    return Path(last_line("search_models.py", name))


@functools.cache
def answers(name, *flags, **settings):
    request = json.dumps({"queries": QUERIES, "documents": DOCUMENTS} | settings)
    return json.loads(last_line("search_answers.py", name, made(name), *flags, stdin=request))


@pytest.fixture
def documents(tmp_path):
    return graphs.write_texts(tmp_path / "documents.jsonl", DOCUMENTS)


def scores(ortune, name, documents, *flags, key="score"):
    def row(query):
        results = ortune.json("rerank", made(name), documents, "--query", query, *flags)["results"]
        return [each[key] for each in sorted(results, key=lambda each: each["index"])]

    return [row(query) for query in QUERIES]


@rewritten_or_not
@pytest.mark.parametrize(
    "name",
    ["colbert-pylate", "colbert-pylate-dense", "colbert-pylate-residual", "colbert-fastembed"],
)
def test_late_interaction(ortune, documents, tmp_path, name, flags):
    # fastembed cuts documents at the tokenizer's limit, and not at the one in artifact.metadata.
    expected = answers(name, *["--other"] * (name == "colbert-fastembed"))
    queries = graphs.write_texts(tmp_path / "queries.jsonl", QUERIES)
    for file, kind, key in ((queries, "query", "queries"), (documents, "document", "documents")):
        actual = ortune.json("embed", made(name), file, "--as", kind, *flags)["embeddings"]
        assert [len(each) for each in actual] == [len(each) for each in expected[key]]
        np.testing.assert_allclose(np.vstack(actual), np.vstack(expected[key]), atol=1e-4)
    actual = scores(ortune, name, documents, *flags)
    np.testing.assert_allclose(actual, expected["scores"], atol=1e-3)


@rewritten_or_not
def test_token_vectors_against_fastembed(ortune, flags):
    """For the texts that neither cuts."""
    model, expected = made("colbert-fastembed"), answers("colbert-fastembed")
    for texts, kind, key in ((QUERIES, "query", "queries"), (DOCUMENTS, "document", "documents")):
        given = [f"--text={text}" for text in texts[:-1]]
        actual = ortune.json("embed", model, *given, "--as", kind, *flags)["embeddings"]
        assert [len(each) for each in actual] == [len(each) for each in expected[key][:-1]]
        np.testing.assert_allclose(np.vstack(actual), np.vstack(expected[key][:-1]), atol=1e-4)


def with_zeros(vectors, terms):
    table = np.zeros((len(vectors), terms))
    for row, vector in zip(table, vectors, strict=True):
        row[vector["indices"]] = vector["values"]
    return table


@rewritten_or_not
def test_sparse_vectors(ortune, documents, flags):
    result = ortune.json("embed", made("splade"), documents, "--as", "document", *flags)
    actual = with_zeros(result["embeddings"], result["dimensions"])
    assert actual.any(axis=1).all()
    for library in ([], ["--other"]):
        expected = with_zeros(answers("splade", *library)["documents"], result["dimensions"])
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@rewritten_or_not
@pytest.mark.parametrize("name", CAUSAL)
@pytest.mark.parametrize(
    "settings", [{}, {"instruction": "Find the code", "max_length": 256}], ids=["usual", "cut"]
)
def test_causal_rerankers_against_qwens_recipe(ortune, documents, name, flags, settings):
    if settings:
        limit = settings["max_length"]
        flags = [*flags, "--instruction", settings["instruction"], "--max-tokens", limit]
    if name.endswith("seqcls"):
        flags = [*flags, "--pair-template", "qwen3"]
    logits = np.array(scores(ortune, name, documents, *flags, key="logit"))
    expected = answers(name, **settings)["scores"]
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), expected, atol=1e-4)


@rewritten_or_not
@pytest.mark.parametrize("name", [*CAUSAL[:2], "reranker-head"])
def test_rerankers_against_sentence_transformers(ortune, documents, name, flags):
    expected = answers(name, *["--other"] * (name in CAUSAL))["scores"]
    np.testing.assert_allclose(scores(ortune, name, documents, *flags), expected, atol=2e-4)
