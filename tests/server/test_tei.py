"""TEI's routes, through huggingface_hub's client where that has a method for them."""

import json

import numpy as np
import onnx
import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from support import graphs, search, text_classifier, tokenizing
from support.cli import MINILM, SENTENCES
from support.serving import Server

TEXTS = ["a small dog", "x", "the quick brown fox"]
HEADER = "Ortune-Fingerprint"


def client(server, path=""):
    return InferenceClient(server.url + path, provider="hf-inference", token="none")


def token_states(folder, text):
    settings = json.loads((folder / "tokenizer.json").read_text())
    ids = np.array([graphs.tokenizer_from(settings, 256).encode(text).ids])
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return graphs.run_reference(folder / "onnx/model.onnx", feed)["last_hidden_state"][0]


def test_the_hubs_client_embeds_with_a_real_model(ortune, minilm):
    unit = graphs.embed_reference(minilm, TEXTS, 256)
    raw = graphs.embed_reference(minilm, TEXTS, 256, normalize=False)
    # The kernels pool by themselves, so /embed_all cannot use the graph that /embed runs.
    with Server(ortune, MINILM, "--rewrite", "fuse", "--rewrite", "kernels") as server:
        for path in ("", "/embed", "/models/all-MiniLM-L6-v2", "/models/all-MiniLM-L6-v2/embed"):
            vectors = client(server, path).feature_extraction(TEXTS)
            np.testing.assert_allclose(vectors, unit, atol=1e-5)
        hub = client(server)
        np.testing.assert_allclose(hub.feature_extraction(TEXTS, normalize=False), raw, atol=1e-4)
        short = hub.feature_extraction(TEXTS[0], normalize=False, dimensions=8)
        np.testing.assert_allclose(short, raw[:1, :8], atol=1e-4)
        cosines = hub.sentence_similarity(TEXTS[0], TEXTS[1:])
        np.testing.assert_allclose(cosines, unit[1:] @ unit[0], atol=1e-5)
        states = client(server, "/embed_all").feature_extraction(TEXTS[0])
        np.testing.assert_allclose(states, [token_states(minilm, TEXTS[0])], atol=1e-4)
        assert hub.health_check()
        info = hub.get_endpoint_info()
        assert (
            info.items()
            >= {
                "model_id": MINILM.removeprefix("hf:"),
                "model_dtype": "float32",
                "model_type": {"embedding": {"pooling": "mean"}},
                "max_input_length": 256,
                "auto_truncate": True,
            }.items()
        )
        assert len(info["model_sha"]) == 40
        with pytest.raises(HfHubHTTPError, match="longer than the model's 256") as refused:
            hub.feature_extraction("dog " * 300, truncate=False)
        assert refused.value.response.status_code == 422


def test_each_variant_of_a_vector_has_its_own_fingerprint(ortune, encoder):
    graphs.declare(encoder, "mean_tokens", 5)  # It does not normalise, and takes three letters.
    asked = {"inputs": "a b c d e"}
    with Server(ortune, encoder) as server:
        replies = [
            server.ask("/embed", asked | more)
            for more in ({"normalize": False}, {}, {"parameters": {"truncation_direction": "Left"}})
        ]
        tokens = server.ask("/embed_all", asked)
        own = server.ask("/v1/embeddings", {"input": "a"}).getheader(HEADER)
        by_ids = server.ask("/embed", {"inputs": [2, 4, 5, 6, 3]})
    expected = [
        graphs.embed_reference(encoder, ["a b c"], 5, normalize=False),
        graphs.embed_reference(encoder, ["a b c"], 5),
        graphs.embed_reference(encoder, ["c d e"], 5),
    ]
    np.testing.assert_allclose([each.json for each in replies], expected, atol=1e-5)
    np.testing.assert_allclose(np.mean(tokens.json, axis=1), expected[0], atol=1e-5)
    np.testing.assert_allclose(by_ids.json, expected[1], atol=1e-5)
    assert replies[0].getheader(HEADER) == own
    assert len({each.getheader(HEADER) for each in [*replies, tokens]}) == 4
    assert [tokens.getheader(name) for name in ("x-compute-tokens", "Ortune-Truncated")] == [
        "5",
        "1",
    ]


def test_a_base_url_picks_one_of_several_models(ortune, tmp_path):
    splade, colbert = search.splade(tmp_path / "splade"), search.colbert(tmp_path / "colbert")
    ranker, moods = graphs.cross_encoder(tmp_path / "r"), text_classifier.build(tmp_path / "moods")
    logits = text_classifier.logits(ranker, [("a dog", text) for text in TEXTS])[:, 0]
    asked = {"query": "a dog", "texts": TEXTS}
    with Server(ortune, splade, colbert, ranker, moods) as server:
        for path in ("/embed_sparse", "/models/splade/"):
            rows = server.ask(path, {"inputs": TEXTS}).json
            terms = [[[each[key] for each in row] for key in ("index", "value")] for row in rows]
            search.assert_same_terms(terms, search.term_weights(splade, TEXTS))
        vectors = server.ask("/embed_all", {"inputs": TEXTS, "input_type": "query"}).json
        search.assert_same_lists(vectors, [search.query_vectors(colbert, text) for text in TEXTS])

        ranks = server.ask("/models/r/rerank", asked | {"return_text": True}).json
        order = np.argsort(-logits)
        assert [(each["index"], each["text"]) for each in ranks] == [(i, TEXTS[i]) for i in order]
        scores = text_classifier.sigmoid(logits[order])
        np.testing.assert_allclose([each["score"] for each in ranks], scores, atol=1e-5)
        best = server.ask("/models/r", asked | {"raw_scores": True}).json[0]
        assert best == {"index": order[0], "score": pytest.approx(logits.max(), abs=1e-5)}
        pair = server.ask("/models/r/predict", {"inputs": ["a dog", TEXTS[order[0]]]}).json
        assert pair == [{"label": "LABEL_0", "score": pytest.approx(scores[0], abs=1e-5)}]
        late = server.ask("/models/colbert/rerank", asked).json
        assert late[0]["index"] == np.argmax(search.max_sim(colbert, "a dog", TEXTS))

        top = text_classifier.LABELS[text_classifier.logits(moods, ["a b"]).argmax()]
        assert client(server, "/models/moods").text_classification("a b").label == top
        types = {
            name: client(server, f"/models/{name}").get_endpoint_info()["model_type"]
            for name in ("splade", "colbert", "r", "moods")
        }
        assert types["splade"] == {"embedding": {"pooling": "splade"}}
        assert types["colbert"] == {"embedding": {"pooling": "tokens"}}
        assert list(types["r"]) == ["reranker"]
        assert types["moods"]["classifier"]["label2id"] == {"calm": 0, "angry": 1, "puzzled": 2}
        assert client(server, "/models/r").health_check()
        assert not client(server, "/models/absent").health_check()
        for path, body in (("/info", None), ("/rerank", asked), ("/tokenize", {"inputs": "a"})):
            assert "/models/NAME" in server.ask(path, body).json["error"]


def test_errors_have_teis_statuses_and_bodies(ortune, tmp_path):
    model = graphs.encoder(tmp_path / "m")
    with Server(ortune, model, "--max-inputs", 2) as server:
        for path, body, status, kind, words in (
            ("/embed", b"{", 400, "Validation", "not JSON"),
            ("/embed", {"inputs": []}, 400, "Empty", "`inputs`"),
            ("/tokenize", {"inputs": []}, 400, "Empty", "`inputs`"),
            ("/embed", {}, 422, "Validation", "`inputs`"),
            ("/embed", {"inputs": TEXTS}, 422, "Validation", "2 inputs"),
            ("/embed", {"inputs": "a", "prompt_name": "b"}, 422, "Validation", "prompt"),
            ("/embed", {"inputs": "a", "dimensions": 0}, 422, "Validation", "`dimensions`"),
            ("/embed", {"inputs": "a", "unit_length": False}, 422, "Validation", "not supported"),
            ("/", {"inputs": {"source_sentence": "a"}}, 422, "Validation", "`sentences`"),
            ("/tokenize", {"inputs": [1]}, 422, "Validation", "`inputs`"),
            ("/tokenize", {"inputs": "a" * (1 << 20) + "a"}, 413, "Validation", "bytes"),
            ("/decode", {"ids": [-1]}, 422, "Validation", "token id"),
            ("/rerank", {"query": "a", "texts": ["b"]}, 404, "Validation", "`rerank`"),
            ("/models/m/absent", None, 404, "Validation", "no such route"),
            ("/models/m", None, 405, "Validation", "method"),
        ):
            refused = server.ask(path, body)
            assert (refused.status, refused.json["error_type"]) == (status, kind), body
            assert words in refused.json["error"]


def test_a_graph_that_only_pools_gives_no_token_vectors(ortune, tmp_path):
    model = graphs.encoder(tmp_path / "m", pooled=True)
    graph = onnx.load(model / "onnx/model.onnx")
    del graph.graph.output[0]
    onnx.save(graph, model / "onnx/model.onnx")
    with Server(ortune, model, "--max-tokens", 8, "--normalize") as server:
        for _ in range(2):
            assert "one vector a text" in server.ask("/embed_all", {"inputs": "a"}).json["error"]
        assert server.ask("/embed", {"inputs": "a", "normalize": False}).status == 422
        assert server.ask("/embed", {"inputs": "a"}).status == 200


def test_tokenize_adds_the_prompt_and_does_not_truncate(ortune, encoder):
    graphs.write_json(encoder / "config_sentence_transformers.json", {"prompts": {"query": "q "}})
    with Server(ortune, encoder, "--max-tokens", 4) as server:
        asked = {"inputs": "Ab c", "prompt_name": "query", "add_special_tokens": False}
        [tokens] = server.ask("/tokenize", asked).json
    assert [each["text"] for each in tokens] == ["q", "A", "b", "c"]


@pytest.mark.parametrize("published", ["minilm", "roberta", "xlm-roberta"])
def test_tokens_and_their_places_are_those_of_tokenizers(ortune, tmp_path, published):
    settings = tokenizing.published(published)
    encoder = graphs.encoder(tmp_path / "m", terms=251_000)
    graphs.write_json(encoder / "tokenizer.json", settings)
    reference = graphs.tokenizer_from(settings, tokenizing.NO_LIMIT)
    texts = [
        *SENTENCES.read_text().splitlines()[:100],
        "Ünïcödé  naïve 中文 ひらがな 👍 ①, ΟΔΟΣ עברית [SEP] </s>\n<mask> unaffable\tend",
    ]
    varied = tokenizing.varied_texts(1000)
    with Server(ortune, encoder) as server:
        placed = server.ask("/tokenize", {"inputs": texts + varied}).json
        ids = [[each["id"] for each in tokens] for tokens in placed]
        assert ids == [each.ids for each in reference.encode_batch(texts + varied)]
        for skip in (True, False):
            decoded = server.ask("/decode", {"ids": ids, "skip_special_tokens": skip}).json
            assert decoded == reference.decode_batch(ids, skip_special_tokens=skip)
    for text, tokens in zip(texts, placed, strict=False):
        encoding = reference.encode(text)
        assert [each["special"] for each in tokens] == encoding.special_tokens_mask
        for token, name, (start, stop) in zip(
            tokens, encoding.tokens, encoding.offsets, strict=True
        ):
            if token["special"]:
                assert (token["text"], token["start"], token["stop"]) == (name, None, None)
            elif name.strip("▁Ġ"):
                assert token["text"] == text[start:stop].strip(" ").replace("\n<", "<")
                assert token["stop"] == len(text[:stop].encode())
    for text, tokens in zip(texts + varied, placed, strict=True):
        plain = [each for each in tokens if not each["special"]]
        assert [each["start"] for each in plain] == sorted(each["start"] for each in plain)
        for each in plain:
            assert text.encode()[each["start"] : each["stop"]].decode() == each["text"]
