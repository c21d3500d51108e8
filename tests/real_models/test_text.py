"""Real models against sentence-transformers on PyTorch."""

import bisect
import colorsys
import getpass
import shutil
import subprocess

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from support import graphs
from support.cli import BUILD, MINILM, ROOT, SENTENCES

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [
    *SENTENCES.read_text().splitlines()[::6],
    "",
    "Où est la gare ? 駅はどこですか。Где вокзал? 🚉",
    (ROOT / "scripts/tidy.py").read_text(),
]


def embed(ortune, model, tmp_path, *flags):
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    return np.array(ortune.json("embed", model, texts, *flags)["embeddings"])


def assert_same(actual, expected):
    lengths = np.linalg.norm(actual, axis=1), np.linalg.norm(expected, axis=1)
    assert ((actual * expected).sum(axis=1) / lengths[0] / lengths[1]).min() >= 0.9999
    np.testing.assert_allclose(*lengths, rtol=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_embeddings(ortune, exported, tmp_path, name):
    assert_same(
        embed(ortune, exported(name), tmp_path),
        SentenceTransformer(name, device="cpu").encode(TEXTS),
    )


@pytest.mark.parametrize("include_prompt", [True, False])
def test_prompts_dense_modules_and_dimensions(ortune, exported, tmp_path, include_prompt):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    torch.manual_seed(0)
    layers = [
        SentenceTransformer(name, device="cpu")[0],
        modules.Pooling(384, include_prompt=include_prompt),
        modules.Dense(384, 96),
        modules.Dense(96, 64, bias=False, activation_function=torch.nn.Identity()),
        modules.Normalize(),
    ]
    model = SentenceTransformer(
        modules=layers, prompts={"query": "Find this: ", "document": "A note: "}
    )
    model.save(str(tmp_path / "model"))
    (tmp_path / "model/model.onnx").symlink_to(exported(name) / "model.onnx")

    assert_same(embed(ortune, tmp_path / "model", tmp_path), model.encode(TEXTS))
    assert_same(
        embed(ortune, tmp_path / "model", tmp_path, "--as", "query"), model.encode_query(TEXTS)
    )
    short = model.encode_document(TEXTS, truncate_dim=16, normalize_embeddings=True)
    assert_same(
        embed(ortune, tmp_path / "model", tmp_path, "--as", "document", "--dimensions", 16), short
    )


def test_reranking(ortune, exported, tmp_path):
    model, query = exported(RERANKER, "text-classification"), "How do I get my money back?"
    expected = CrossEncoder(RERANKER, device="cpu").rank(query, TEXTS)
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    assert (
        ortune.json("tune", model, "--inputs", texts, "--budget", "20s")["plan"]["task"] == "rerank"
    )
    result = ortune.json("rerank", model, texts, "--query", query)
    assert result["plan"]
    assert [each["index"] for each in result["results"]] == [each["corpus_id"] for each in expected]
    scores = [[each["score"] for each in ranking] for ranking in (result["results"], expected)]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_the_code_search_example(ortune, minilm, exported, tmp_path):
    (tmp_path / "tree").mkdir()
    for module in (bisect, colorsys, getpass):
        shutil.copy(module.__file__, tmp_path / "tree")
    command = [BUILD / "bin/example-code-search", MINILM, exported(RERANKER, "text-classification")]
    command += [tmp_path / "tree", "prompt for a password without echoing it"]
    best = subprocess.check_output(command, env=ortune.env, text=True).splitlines()[0]
    assert "getpass.py:" in best
