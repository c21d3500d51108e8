"""ColBERT models in each maker's layout, on a generated transformer."""

import json
import shutil
import string

import numpy as np
import pytest

from support import graphs, search
from support.cli import SENTENCES
from support.search import REWRITES, assert_same_lists, embedded, ranked

TEXTS = ["Who is it?", "", "f(x) = x + 1; é 🚉 [PAD] z", "a b, " * 200]
PUNCTUATION = set(string.punctuation)
Q, D = search.MARKERS["pylate"]
UNUSED_Q, UNUSED_D = search.MARKERS["stanford"]

# The layout, its settings, and what they mean for a query and for a document.
CASES = {
    "pylate": (
        "pylate",
        {},
        {"marker": Q, "length": 32, "expand": 32},
        {"marker": D, "length": 180, "skip": PUNCTUATION},
    ),
    "pylate, attended, with a skip word that is no token": (
        "pylate",
        {
            "query_prefix": UNUSED_Q,
            "query_length": 16,
            "document_length": 24,
            "attend_to_expansion_tokens": True,
            "skiplist_words": ["x", "€"],
        },
        {"marker": UNUSED_Q, "length": 16, "expand": 16, "attend": True},
        {"marker": D, "length": 24, "skip": {"x", "[UNK]"}},
    ),
    "pylate, bare": (
        "pylate",
        {
            "query_prefix": "",
            "document_prefix": "",
            "do_query_expansion": False,
            "skiplist_words": [],
        },
        {"marker": None, "length": 32},
        {"marker": None, "length": 180},
    ),
    "stanford": (
        "stanford",
        {},
        {"marker": UNUSED_Q, "length": 32, "expand": 32},
        {"marker": UNUSED_D, "length": 220, "skip": {*PUNCTUATION, "[PAD]"}},
    ),
    "stanford, attended, with punctuation": (
        "stanford",
        {
            "query_token_id": UNUSED_D,
            "doc_token_id": UNUSED_Q,
            "query_maxlen": 20,
            "doc_maxlen": 30,
            "attend_to_mask_tokens": True,
            "mask_punctuation": False,
        },
        {"marker": UNUSED_D, "length": 20, "expand": 20, "attend": True},
        {"marker": UNUSED_Q, "length": 30, "skip": {"[PAD]"}},
    ),
    "fastembed": (
        "fastembed",
        {},
        {"marker": UNUSED_Q, "length": 512, "expand": 32},
        {"marker": UNUSED_D, "length": 512, "skip": {*PUNCTUATION, "[PAD]"}},
    ),
    "next-plaid": (
        "next-plaid",
        {"skiplist_words": ["?", "€"]},
        {"marker": Q, "length": 48},
        {"marker": D, "length": 300, "skip": {"?"}},
    ),
}


@pytest.fixture
def model(tmp_path):
    return search.colbert(tmp_path / "model")


@pytest.mark.parametrize("case", CASES)
def test_each_layouts_settings_are_followed(ortune, tmp_path, case):
    layout, settings, query, document = CASES[case]
    model = search.colbert(tmp_path / "model", layout, **settings)
    for flags, how in ((["--as", "query"], query), ([], document)):
        expected = [search.token_vectors(model, text, **how) for text in TEXTS]
        assert_same_lists(embedded(ortune, model, TEXTS, *flags), expected)


@pytest.mark.parametrize("attend", [False, True])
def test_rewrites_keep_the_vectors_of_an_expanded_query(ortune, tmp_path, attend):
    """Fused attention may skip masked tokens as padding, but these ones are part of the answer."""
    model = search.colbert(tmp_path / "model", attend_to_expansion_tokens=attend)
    assert "Softmax" not in ortune.operators(model, *REWRITES)
    queries = [search.token_vectors(model, text, Q, 32, 32, attend) for text in TEXTS]
    documents = [search.document_vectors(model, text) for text in TEXTS]
    for flags in (REWRITES[:2], REWRITES):
        assert_same_lists(embedded(ortune, model, TEXTS, "--as", "query", *flags), queries)
    assert_same_lists(embedded(ortune, model, TEXTS[:1], "--as", "query", *REWRITES), queries[:1])
    assert_same_lists(embedded(ortune, model, TEXTS, *REWRITES), documents)
    scores = [each["score"] for each in ranked(ortune, model, TEXTS[0], TEXTS, *REWRITES)]
    expected = [(queries[0] @ each.T).max(axis=1).sum() for each in documents]
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_output_files(ortune, model, tmp_path):
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    expected = [search.document_vectors(model, text) for text in TEXTS]
    summary = ortune.json("embed", model, texts, "-o", tmp_path / "out.npz")
    assert (summary["pooling"], summary["dimensions"], summary["truncated"]) == ("tokens", 8, 1)
    saved = np.load(tmp_path / "out.npz")
    assert {name: saved[name].dtype for name in saved} == {"vectors": "f4", "offsets": "i8"}
    assert_same_lists(search.per_text(saved["vectors"], saved["offsets"]), expected)

    lines = [json.loads(line) for line in ortune("embed", model, texts).stdout.splitlines()]
    assert [line["index"] for line in lines] == [0, 1, 2, 3]
    assert_same_lists([line["vectors"] for line in lines], expected)

    ortune("embed", model, "-", "-o", tmp_path / "none.npz")
    empty = np.load(tmp_path / "none.npz")
    assert (empty["vectors"].shape, empty["offsets"].tolist()) == ((0, 8), [0])
    assert ".npz" in ortune.fails(
        "invalid_argument", "embed", model, texts, "-o", tmp_path / "a.npy"
    )
    assert not list(tmp_path.glob(".*"))


def test_fewer_dimensions_and_tokens(ortune, model):
    cut = [search.token_vectors(model, text, D, 9, skip=PUNCTUATION)[:, :3] for text in TEXTS]
    expected = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in cut]
    flags = ["--dimensions", 3, "--max-tokens", 9]
    assert_same_lists(embedded(ortune, model, TEXTS, *flags), expected)


def test_a_plain_encoder_gives_every_tokens_state(ortune, tmp_path):
    model = search.encoder(tmp_path / "model")
    states = [search.run(model, search.tokenizer(512).encode(text).ids) for text in TEXTS]
    flags = ["--pooling", "tokens"]
    assert_same_lists(embedded(ortune, model, TEXTS, *flags, "--no-normalize"), states)
    unit = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in states]
    assert_same_lists(embedded(ortune, model, TEXTS, *flags), unit)


def test_rerank_scores_by_max_sim(ortune, model):
    for query in (TEXTS[0], TEXTS[3]):
        results = ranked(ortune, model, query, TEXTS)
        expected = search.max_sim(model, query, TEXTS)
        np.testing.assert_allclose([each["score"] for each in results], expected, atol=1e-3)
        assert [each["truncated"] for each in results] == [query == TEXTS[3]] * 3 + [True]
    command = ["rerank", model, "--text", "a", "--query"]
    assert "the query" in ortune.fails("invalid_input", *command, TEXTS[3], "--no-truncate")
    assert "apart" in ortune.fails("invalid_argument", *command, "q", "--pair-template", "qwen3")


def test_a_missing_projection_is_an_error(ortune, model):
    command = ["embed", model, "--text", "a"]
    shutil.rmtree(model / "1_Dense")
    assert "1_Dense/model.safetensors" in ortune.fails("not_found", *command)
    (model / "modules.json").unlink()
    assert "projection" in ortune.fails("unsupported", *command)


@pytest.mark.parametrize(
    ("layout", "settings", "code", "words"),
    [
        ("pylate", {"document_prefix": "[X] "}, "invalid_model", "[X]"),
        ("stanford", {"similarity": "l2"}, "unsupported", "`similarity`"),
    ],
)
def test_settings_that_cannot_be_followed(ortune, tmp_path, layout, settings, code, words):
    model = search.colbert(tmp_path / "model", layout, **settings)
    assert words in ortune.fails(code, "embed", model, "--text", "a")


def test_one_plan_serves_embed_and_rerank(ortune, model):
    plan = ortune.json("tune", model, "--inputs", SENTENCES, "--budget", "3s")["plan"]
    assert plan["task"] == "embed_tokens"
    made = ortune.json("embed", model, "--text", TEXTS[0], "--as", "query")
    scored = ortune.json("rerank", model, "--query", TEXTS[0], "--text", TEXTS[2])
    assert made["plan"]
    assert scored["plan"] == made["plan"]
    assert_same_lists(made["embeddings"], [search.query_vectors(model, TEXTS[0])])
    (expected,) = search.max_sim(model, TEXTS[0], TEXTS[2:3])
    assert scored["results"][0]["score"] == pytest.approx(expected, abs=1e-3)
