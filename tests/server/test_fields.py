"""Each field of a request is obeyed or refused, and a reply says what was done to its texts."""

import numpy as np
import pytest

from support import graphs
from support.serving import Server, answer, tensor

EMBED = "/v1/embeddings"
PROMPTS = {"query": "q ", "document": "d e ", "title": "t u v "}


@pytest.fixture
def prompted(encoder):
    graphs.declare(encoder, "mean_tokens", 12, ("Transformer", "Pooling", "Normalize"))
    graphs.write_json(encoder / "config_sentence_transformers.json", {"prompts": PROMPTS})
    return encoder


def vectors(response):
    assert response.status == 200, response.text
    return [each["embedding"] for each in response.json["data"]]


def refusal(response):
    assert response.status == 400, response.text
    error = response.json["error"]
    return error if isinstance(error, str) else error["message"]


def texts(*values, **parameters):
    given = {"name": "text", "datatype": "BYTES", "shape": [len(values)], "data": values}
    return {"inputs": [given], "parameters": parameters}


def test_requests_that_share_a_batch_keep_their_own_prompts(ortune, prompted):
    choices = [
        ({}, "d e "),
        ({"input_type": "query"}, "q "),
        ({"input_type": "search_document"}, "d e "),
        ({"prompt_name": "title"}, "t u v "),
    ]
    flags = ("--as", "document", "--max-batch", len(choices), "--max-wait", "1s")
    with Server(ortune, prompted, *flags) as server:
        sent = [server.send(EMBED, {"input": "ab"} | fields) for fields, _ in choices]
        answers = [answer(each) for each in sent]
        for response, (_, prompt) in zip(answers, choices, strict=True):
            expected = graphs.embed_reference(prompted, [prompt + "ab"], 12)
            np.testing.assert_allclose(vectors(response), expected, atol=1e-6)
        assert "title" in refusal(server.ask(EMBED, {"input": "a", "prompt_name": "nope"}))
        assert "input_type" in refusal(server.ask(EMBED, {"input": "a", "input_type": "image"}))
        assert "prompt" in refusal(server.ask(EMBED, {"input": [2, 4, 3]}))
    command = ortune.json("embed", prompted, "--text", "ab", "--as", "query")
    assert answers[1].json["fingerprint"] == command["fingerprint"]
    assert answers[1].getheader("Ortune-Fingerprint") == command["fingerprint"]
    assert answers[0].json["fingerprint"] != command["fingerprint"]


@pytest.mark.parametrize("modules", [(), ("Normalize",)])
def test_shortened_vectors_are_those_of_the_command(ortune, encoder, modules):
    graphs.declare(encoder, "mean_tokens", 12, ("Transformer", "Pooling", *modules))
    expected = ortune.json("embed", encoder, "--text", "ab", "--dimensions", 5)["embeddings"]
    with Server(ortune, encoder) as server:
        short = vectors(server.ask(EMBED, {"input": "ab", "dimensions": 5}))
        outputs = server.ask("/v2/models/encoder/infer", texts("ab", dimensions=5)).json["outputs"]
    np.testing.assert_allclose([short[0], outputs[0]["data"]], expected * 2, atol=1e-6)


@pytest.mark.parametrize("flags", [(), ("--no-truncate",)])
def test_truncation_is_reported_or_refused(ortune, encoder, tmp_path, flags):
    given = ["a", "b " * 20, "c " * 8]
    bodies = {
        EMBED: ({"input": given}, "input[1]"),
        "/v1/rerank": ({"query": "q", "documents": given, "top_n": 1}, "documents[1]"),
    }
    ranker = graphs.cross_encoder(tmp_path / "ranker")
    with Server(ortune, encoder, ranker, "--max-tokens", 12, *flags) as server:
        for path, (body, name) in bodies.items():
            cut = server.ask(path, body | {"truncate": True})
            assert (cut.json["truncated"], cut.getheader("Ortune-Truncated")) == ([1], "1")
            assert name in refusal(server.ask(path, body | {"truncate": False}))
            assert server.ask(path, body).status == (400 if flags else 200)
        assert server.metric("ortune_truncated_texts_total") == (2 if flags else 4)
        cut = server.ask("/v2/models/encoder/infer", texts(*given, truncate=True))
        assert cut.json["outputs"][2]["data"] == [False, True, False]


def test_ids_of_another_tokenizer_are_refused(ortune, encoder):
    with Server(ortune, encoder, "--max-tokens", 12) as server:
        own = vectors(server.ask(EMBED, {"input": [2, 4, 5, 3]}))
        assert own == vectors(server.ask(EMBED, {"input": "a b"}))
        for ids in ([4, 5], [[2, 4, 3], [2, 4]], [[99_999]], [4] * 13):
            assert "check_embedding_ctx_length=False" in refusal(server.ask(EMBED, {"input": ids}))


def test_half_of_an_emoji_is_a_replacement_character(ortune, encoder):
    with Server(ortune, encoder) as server:
        half, replaced = vectors(server.ask(EMBED, {"input": ["a \ud83d", "a \ufffd"]}))
        assert half == replaced
        assert "byte 12" in refusal(server.ask(EMBED, b'{"input": "\xff"}'))


def test_scores_lie_from_0_to_1_for_a_model_that_gives_logits(ortune, tmp_path):
    model = graphs.cross_encoder(tmp_path / "m")
    identity = {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}
    graphs.write_json(model / "config.json", identity)
    expected = ortune.json("rerank", model, "--query", "a", "--text=bc d", "--text=zz")["results"]
    logits = np.array([each["score"] for each in expected])
    with Server(ortune, model) as server:
        for path in ("/v1/rerank", "/v2/rerank"):
            results = server.ask(path, {"query": "a", "documents": ["bc d", "zz"]}).json["results"]
            np.testing.assert_allclose(
                [[each[key] for each in results] for key in ("logit", "relevance_score")],
                [logits, 1 / (1 + np.exp(-logits))],
                atol=1e-5,
            )


def test_no_field_is_ignored(ortune, encoder, dense, tmp_path):
    row = tensor(graphs.normal(1, 64))
    (x,) = row["inputs"]
    cases = {
        EMBED: (
            {"input": "a", "user": "me", "encoding_format": None, "task": None},
            {"normalize": {"normalize": False}, "truncate": {"truncate": "START"}},
        ),
        "/v2/rerank": (
            {"query": "a", "documents": ["b"], "rank_fields": ["text"], "max_tokens_per_doc": 4096},
            {
                "rank_fields": {"rank_fields": ["title"]},
                "max_tokens_per_doc": {"max_tokens_per_doc": 0},
                "max_chunks_per_doc": {"max_chunks_per_doc": 3},
                "top_k": {"top_k": 1},
            },
        ),
        "/v2/models/dense/infer": (
            row | {"parameters": {"priority": 1}, "model_name": "dense"},
            {
                "sequence_id": {"parameters": {"sequence_id": 5}},
                "truncate": {"parameters": {"truncate": True}},
                "model_name": {"model_name": "encoder"},
                "content_type": {"inputs": [x | {"parameters": {"content_type": "np"}}]},
                "classification": {"outputs": [{"name": "y", "parameters": {"classification": 2}}]},
            },
        ),
    }
    with Server(ortune, encoder, dense, graphs.cross_encoder(tmp_path / "m")) as server:
        for path, (good, wrong) in cases.items():
            assert server.ask(f"{path}?api-version=1", good).status == 200
            assert "URL" in refusal(server.ask(f"{path}?dimensions=2", good))
            for name, fields in wrong.items():
                assert f"`{name}`" in refusal(server.ask(path, good | fields))
