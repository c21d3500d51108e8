"""SPLADE's sparse vectors, on a generated masked language model."""

import json

import numpy as np
import pytest

from support import graphs, search
from support.search import REWRITES, assert_same_terms, term_weights

# Their lengths differ, so a batch of them has padding.
TEXTS = ["Who is it?", "", "f(x) = x + 1", "a", "the quick brown fox, " * 3]
BLOCKS = 2 * 2048 + 5  # The vocabulary is pooled 2048 terms at a time.


def sparse(ortune, model, *flags):
    vectors = search.embedded(ortune, model, TEXTS, *flags)
    return [(each["indices"], each["values"]) for each in vectors]


@pytest.mark.parametrize(
    ("terms", "tied", "pooling", "activation"),
    [
        (300, False, "max", "relu"),
        (2048, True, "sum", "relu"),
        (BLOCKS, True, "max", "log1p_relu"),
        (BLOCKS, False, "sum", "log1p_relu"),
    ],
)
def test_the_declared_pooling(ortune, tmp_path, terms, tied, pooling, activation):
    model = search.splade(tmp_path / "model", terms, tied, pooling, activation)
    expected = term_weights(model, TEXTS, getattr(np, pooling), 1 if activation == "relu" else 2)
    assert 0.01 < (expected > 0).mean() < 0.5
    for flags in ([], REWRITES):
        assert_same_terms(sparse(ortune, model, *flags), expected)


def test_the_vocabulary_is_pooled_in_blocks_inside_the_graph(ortune, tmp_path):
    model = search.splade(tmp_path / "model", BLOCKS, tied=True)
    assert ortune.operators(model)["ReduceMax"] == 3


def test_logits_that_are_not_a_plain_product_are_pooled_whole(ortune, tmp_path):
    model, net = search.splade(tmp_path / "model"), search.Transformer(300)
    logits = net.Mul(net.linear(net.states, search.WIDTH, 300), net.normal(300))
    net.finish(model, logits, "logits", 300)
    assert_same_terms(sparse(ortune, model), term_weights(model, TEXTS))


def test_a_plain_export_with_the_flag(ortune, tmp_path):
    model = search.splade(tmp_path / "model", declared=False)
    expected = term_weights(model, TEXTS)
    assert_same_terms(sparse(ortune, model, "--pooling", "splade"), expected)
    unit = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    assert_same_terms(sparse(ortune, model, "--pooling", "splade", "--normalize"), unit)


def test_output_files(ortune, tmp_path):
    model = search.splade(tmp_path / "model")
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    expected = term_weights(model, TEXTS)
    summary = ortune.json("embed", model, texts, "-o", tmp_path / "out.npz")
    assert (summary["pooling"], summary["dimensions"]) == ("splade", 300)
    saved = np.load(tmp_path / "out.npz")
    kinds = {name: saved[name].dtype for name in saved}
    assert kinds == {"indices": "i4", "values": "f4", "offsets": "i8"}
    columns = (search.per_text(saved[name], saved["offsets"]) for name in ("indices", "values"))
    assert_same_terms(zip(*columns, strict=True), expected)
    lines = map(json.loads, ortune("embed", model, texts).stdout.splitlines())
    assert_same_terms([(line["indices"], line["values"]) for line in lines], expected)


def test_what_cannot_be_sparse(ortune, tmp_path):
    def refusal(code, model, *flags):
        return ortune.fails(code, "embed", model, "--text", "a", *flags)

    model = search.splade(tmp_path / "model")
    assert "--dimensions" in refusal("invalid_argument", model, "--dimensions", 4)
    mean = search.splade(tmp_path / "mean", pooling="mean")
    assert "pooling_strategy" in refusal("unsupported", mean)
    for other in (search.encoder(tmp_path / "encoder"), search.tagger(tmp_path / "tagger")):
        assert "not a SPLADE model" in refusal("invalid_model", other, "--pooling", "splade")
