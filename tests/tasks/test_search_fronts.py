"""Token vectors, sparse vectors and raw outputs for texts, through each way to use ortune."""

import json

import numpy as np
import pytest

import ortune as package
from capi.test_c_abi import SIZE, Api, Text, texts
from support import graphs, search
from support.cli import Ortune
from support.search import assert_same_lists, assert_same_terms, per_text
from support.serving import Server

QUERY = "who is it?"
TEXTS = ["It is I.", "", "f(x) = x + 1"]
QUICK = ["--iterations", 2, "--duration", "20ms"]
LINES = "é a b c\nd e f g\nh\n"


@pytest.fixture(scope="module")
def colbert(tmp_path_factory):
    return search.colbert(tmp_path_factory.mktemp("models") / "colbert")


@pytest.fixture(scope="module")
def splade(tmp_path_factory):
    return search.splade(tmp_path_factory.mktemp("models") / "splade")


@pytest.fixture(scope="module")
def causal(tmp_path_factory):
    return search.causal_reranker(tmp_path_factory.mktemp("models") / "causal")


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return search.tagger(tmp_path_factory.mktemp("models") / "tagger")


@pytest.fixture
def python(ortune, monkeypatch):
    monkeypatch.setenv("ORTUNE_HOME", str(ortune.home))
    return package


@pytest.fixture
def api(ortune):
    api = Api(ortune.home)
    yield api
    for kind, handle in api.made:
        freed = {"token": "token_embedder", "sparse": "sparse_embedder"}.get(kind, kind)
        api(f"{freed}_free", handle)


def documents(colbert):
    return [search.document_vectors(colbert, text) for text in TEXTS]


def terms_in(arrays):
    columns = (per_text(arrays[name], arrays["offsets"]) for name in ("indices", "values"))
    return zip(*columns, strict=True)


def causal_logits(causal, *instruction):
    texts = [search.templated(QUERY, text, *instruction) for text in TEXTS]
    encodings = search.tokenizer().encode_batch(texts, add_special_tokens=False)
    last = np.stack([search.run(causal, each.ids)[-1] for each in encodings])
    return last[:, search.IDS["yes"]] - last[:, search.IDS["no"]]


def test_token_vectors_in_python(python, colbert):
    model = python.TokenEmbedder(colbert)
    query, vectors = model.embed(QUERY, "query"), model.embed(iter(TEXTS))
    assert_same_lists(
        [query, *vectors], [search.query_vectors(colbert, QUERY), *documents(colbert)]
    )
    assert (model.dimensions, model.embed([])) == (search.DIMENSIONS, [])
    assert list(model.embed_with_stats(["a", "a " * 200])[1].truncated) == [1]
    expected = search.max_sim(colbert, QUERY, TEXTS)
    assert [python.max_sim(query, each) for each in vectors] == pytest.approx(expected, abs=1e-3)
    assert python.max_sim(query, vectors[0][:0]) == 0
    results = python.Reranker(colbert).rank(QUERY, TEXTS)
    scores = {each.index: each.score for each in results}
    assert scores == pytest.approx(dict(enumerate(expected)), abs=1e-3)


def test_sparse_vectors_in_python(python, splade):
    model, expected = python.SparseEmbedder(splade), search.term_weights(splade, TEXTS)
    assert_same_terms(model.embed(TEXTS), expected)
    assert_same_terms([model.embed(TEXTS[0])], expected[:1])
    assert (model.dimensions, model.embed([])) == (300, [])


def test_chunks_in_python(python, colbert):
    model = python.TokenEmbedder(colbert)
    assert model.chunk(LINES, 8) == [
        python.Chunk("é a b c", 1, 1),
        python.Chunk("d e f g\nh", 2, 3),
    ]
    assert model.chunk(LINES) == [python.Chunk(LINES[:-1], 1, 3)]
    assert model.chunk(" \n") == []
    for wrong in (-1, 3):
        with pytest.raises(python.InvalidArgumentError, match="chunks"):
            model.chunk(LINES, wrong)


def test_the_wrong_class_names_the_right_one(python, colbert, splade, causal):
    for wrong, model, right in (
        (python.Embedder, colbert, "TokenEmbedder"),
        (python.Embedder, splade, "SparseEmbedder"),
        (python.Embedder, causal, "Reranker"),
        (python.SparseEmbedder, colbert, "TokenEmbedder"),
        (python.TokenEmbedder, splade, "SparseEmbedder"),
    ):
        with pytest.raises(python.Error, match=right):
            wrong(model)


def test_the_c_functions(api, colbert, splade, encoder):
    given = texts(*(text.encode() for text in TEXTS))
    tokens = api.make("token_embedder_new", api.model(colbert), None)
    assert api.json("token_embedder_describe", tokens)["dimensions"] == search.DIMENSIONS
    arrays = api.arrays(api.make("embed_tokens", tokens, *given, None))
    assert_same_lists(per_text(arrays["vectors"], arrays["offsets"]), documents(colbert))
    arrays = api.arrays(api.make("embed_tokens", tokens, *texts(QUERY.encode()), b"query"))
    assert_same_lists([arrays["vectors"]], [search.query_vectors(colbert, QUERY)])

    sparse = api.make("sparse_embedder_new", api.model(splade), None)
    assert api.json("sparse_embedder_describe", sparse)["pooling"] == "splade"
    arrays = api.arrays(api.make("embed_sparse", sparse, *given, None))
    assert_same_terms(terms_in(arrays), search.term_weights(splade, TEXTS))

    dense, content = api.make("embedder_new", api.model(encoder), None), LINES.encode()
    assert api.json("chunk", dense, Text(content, len(content)), SIZE(7), SIZE(0), None) == [
        {"begin": 0, "end": 8, "start_line": 1, "end_line": 1},
        {"begin": 9, "end": 18, "start_line": 2, "end_line": 3},
    ]


def test_the_server(ortune, colbert, splade, causal):
    with Server(ortune, colbert, splade, causal) as server:

        def infer(model, texts, **parameters):
            given = {"name": "text", "datatype": "BYTES", "shape": [len(texts)], "data": texts}
            body = {"inputs": [given], "parameters": parameters}
            reply = server.ask(f"/v2/models/{model}/infer", body)
            assert reply.status == 200, reply.text
            outputs = reply.json["outputs"]
            declared = server.ask(f"/v2/models/{model}").json["outputs"]
            assert [(each["name"], each["datatype"]) for each in outputs] == [
                (each["name"], each["datatype"]) for each in declared
            ]
            return {each["name"]: np.reshape(each["data"], each["shape"]) for each in outputs}

        def rerank(model, **fields):
            body = {"model": model, "query": QUERY, "documents": TEXTS} | fields
            reply = server.ask("/v1/rerank", body)
            assert reply.status == 200, reply.text
            results = sorted(reply.json["results"], key=lambda each: each["index"])
            return [each["relevance_score"] for each in results]

        arrays = infer("colbert", TEXTS)
        assert_same_lists(per_text(arrays["vectors"], arrays["offsets"]), documents(colbert))
        arrays = infer("colbert", [QUERY], input_type="query")
        assert_same_lists([arrays["vectors"]], [search.query_vectors(colbert, QUERY)])
        assert_same_terms(terms_in(infer("splade", TEXTS)), search.term_weights(splade, TEXTS))

        # This route's scores go from 0 to 1, so it scales the mean cosine of the query's vectors.
        mean = np.array(search.max_sim(colbert, QUERY, TEXTS)) / 32
        assert rerank("colbert") == pytest.approx((1 + mean) / 2, abs=1e-4)
        for fields in ({}, {"instruction": "be kind"}):
            expected = 1 / (1 + np.exp(-causal_logits(causal, *fields.values())))
            assert rerank("causal", **fields) == pytest.approx(expected, abs=1e-4)
        for model in ("colbert", "splade"):
            assert server.ask("/v1/embeddings", {"model": model, "input": "a"}).status == 404


@pytest.mark.parametrize("name", ["colbert", "splade", "causal"])
def test_a_bundle_has_all_that_the_task_reads(ortune, request, tmp_path, name):
    model = request.getfixturevalue(name)
    ortune("bundle", model, "-o", tmp_path / "bundle")
    elsewhere = Ortune(tmp_path / "empty")
    elsewhere.env["ORTUNE_OFFLINE"] = "1"
    command, *flags = ["rerank", "--query", QUERY] if name == "causal" else ["embed"]
    flags += ["--text", TEXTS[0]]
    expected = ortune(command, model, *flags).stdout
    assert json.loads(expected)["index"] == 0
    assert elsewhere(command, tmp_path / "bundle", *flags).stdout == expected


@pytest.mark.parametrize(
    ("name", "task"),
    [("colbert", "embed_tokens"), ("splade", "embed_sparse"), ("causal", "rerank")],
)
def test_bench_and_explain_choose_the_task(ortune, request, tmp_path, name, task):
    model = request.getfixturevalue(name)
    inputs = ["--inputs", graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)]
    assert ortune.json("bench", model, *inputs, *QUICK)["task"] == task
    assert ortune.json("explain", model, *inputs)["inputs"].startswith("input_ids [3, ")


def test_a_model_with_no_task_takes_texts(ortune, tagger, tmp_path):
    rows = [each.ids for each in search.tokenizer().encode_batch([QUERY, TEXTS[0], TEXTS[2]])]
    file = tmp_path / "texts.txt"
    file.write_text(f"{TEXTS[0]}\n{TEXTS[2]}\n")
    ortune("run", tagger, "--text", QUERY, "--inputs", file, "-o", tmp_path / "out.npz")
    logits = np.load(tmp_path / "out.npz")["logits"]
    assert logits.shape == (3, max(map(len, rows)), len(search.TAGS))
    unpadded = [row[: len(ids)] for row, ids in zip(logits, rows, strict=True)]
    assert_same_lists(unpadded, [search.run(tagger, ids) for ids in rows])

    (alone,) = ortune.json("run", tagger, "--text", QUERY)["outputs"]
    np.testing.assert_allclose(alone["values"], unpadded[0].ravel(), atol=1e-4)
    explained = ortune.json("explain", tagger, "--inputs", file)
    assert explained["inputs"].startswith(f"input_ids [1, {len(rows[1])}]")
    assert ortune.json("bench", tagger, "--inputs", file, *QUICK)["task"] == "tensors"


def test_texts_that_run_cannot_take(ortune, tagger, dense, tmp_path):
    assert "tokenizer.json" in ortune.fails("invalid_input", "run", dense, "--text", "a")
    for content, words in (("", "no texts"), ("a\n" * 1025, "1024")):
        (tmp_path / "texts.txt").write_text(content)
        given = ["--inputs", tmp_path / "texts.txt"]
        assert words in ortune.fails("invalid_input", "run", tagger, *given)


@pytest.mark.parametrize(
    ("command", "name", "right"),
    [
        ("classify", "colbert", "embed"),
        ("rerank", "splade", "embed"),
        ("embed", "causal", "rerank"),
        ("embed", "tagger", "run"),
        ("classify", "tagger", "run"),
        ("rerank", "tagger", "run"),
    ],
)
def test_the_wrong_command_names_the_right_one(ortune, request, command, name, right):
    flags = ["--text", "a", *["--query", "q"] * (command == "rerank")]
    error = ortune.json(command, request.getfixturevalue(name), *flags, status=1)["error"]
    assert f"`ortune {right}`" in error["hint"]
