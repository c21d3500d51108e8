"""Each task is served from its description, with the options of its own model."""

import io

import numpy as np
import pytest
import tritonclient.http as triton

from support import graphs, pictures, text_classifier, whisper
from support.kserve import infer
from support.serving import Server, answer
from support.text_classifier import LABELS, logits, sigmoid, softmax

TEXTS = ["a b", "x", "q r s t"]


def scores(classes, labels=LABELS):
    """In the order of `labels`. The reply must list every class, the best first."""
    listed = [each["score"] for each in classes]
    assert listed == sorted(listed, reverse=True)
    assert sorted(each["label"] for each in classes) == sorted(labels)
    return [each["score"] for each in sorted(classes, key=lambda c: labels.index(c["label"]))]


def signature(server, model):
    described = server.ask(f"/v2/models/{model}").json
    return [
        {each["name"]: (each["datatype"], each["shape"]) for each in described[side]}
        for side in ("inputs", "outputs")
    ]


@pytest.mark.parametrize(
    ("problem", "activation"), [(None, softmax), ("multi_label_classification", sigmoid)]
)
def test_predict_takes_a_text_a_pair_or_a_batch(ortune, tmp_path, problem, activation):
    labels = list("abcdefg")  # More than the default of `top`.
    model = text_classifier.build(tmp_path / "m", labels, problem)
    expected = logits(model, ["a b", ("x", "y z")])
    with Server(ortune, model) as server:

        def predict(inputs, **fields):
            return server.ask("/predict", {"inputs": inputs} | fields).json

        batch = [["a b"], ["x", "y z"]]
        for replies, wanted in (
            ([predict("a b"), predict(["x", "y z"])], activation(expected)),
            ([predict(["a b"], truncation_direction="Right")], activation(expected[:1])),
            (predict(batch), activation(expected)),
            (predict(batch, raw_scores=True), expected),
        ):
            np.testing.assert_allclose(
                [scores(each, labels) for each in replies], wanted, atol=1e-5
            )


def test_predict_obeys_or_refuses_each_field(ortune, encoder, tmp_path):
    model = text_classifier.build(tmp_path / "m")
    long = {"inputs": [["a"], ["b " * 20]]}
    with Server(ortune, model, encoder, "--max-tokens", 8, "--max-inputs", 2) as server:
        cut = server.ask("/predict", long)
        assert cut.getheader("Ortune-Truncated") == "1"
        expected = softmax(logits(model, ["b " * 20], 8))[0]
        np.testing.assert_allclose(scores(cut.json[1]), expected, atol=1e-5)
        for body, status, words in (
            (long | {"truncate": False}, 422, "inputs[1]"),
            (long | {"truncation_direction": "up"}, 422, "`truncation_direction`"),
            (long | {"top_k": 1}, 422, "`top_k`"),
            (long | {"model": "encoder"}, 404, "`encoder`"),
            ({"inputs": [["a"]] * 3}, 422, "2 inputs"),
            *(
                ({"inputs": wrong}, 422, "`inputs`")
                for wrong in (None, [[]], TEXTS, [["a"], "b"], [1])
            ),
        ):
            refused = server.ask("/predict", body)
            assert (refused.status, refused.json["error_type"]) == (status, "Validation")
            assert words in refused.json["error"]
        assert server.ask("/v1/embeddings", {"model": "m", "input": "a"}).status == 404
        assert "post" in server.ask("/openapi.json").json["paths"]["/predict"]


def test_a_text_classifier_through_kserve(ortune, tmp_path):
    model = text_classifier.build(tmp_path / "m")
    with Server(ortune, model) as server:
        assert server.ask("/v1/models/m").json["task"] == "classify_text"
        assert signature(server, "m") == [
            {"text": ("BYTES", [-1])},
            {
                "index": ("INT64", [-1, 3]),
                "score": ("FP32", [-1, 3]),
                "label": ("BYTES", [-1, 3]),
                "truncated": ("BOOL", [-1]),
            },
        ]
        result = infer(server, "m", {"text": np.array(TEXTS, object)})
    expected = softmax(logits(model, TEXTS))
    order = np.argsort(-expected)
    assert result.as_numpy("index").tolist() == order.tolist()
    assert result.as_numpy("label").astype(str).tolist() == np.array(LABELS)[order].tolist()
    np.testing.assert_allclose(result.as_numpy("score"), -np.sort(-expected), atol=1e-5)


def test_each_model_has_its_own_options_under_the_flags(ortune, tmp_path):
    first, second = (graphs.encoder(tmp_path / name) for name in ("first", "second"))
    config = tmp_path / "ortune.toml"
    config.write_text(
        '[models.first]\npooling = "max"\nmax_tokens = 4\nnormalize = true\n'
        '[models.second]\npooling = "mean"\nmax_tokens = 12\ntruncate = false\n'
    )
    with Server(ortune, first, second, "--config", config, "--no-normalize") as server:

        def embed(model, text):
            return server.ask("/v1/embeddings", {"model": model.name, "input": text})

        for model, pooling, tokens in ((first, "max", 4), (second, "mean", 12)):
            expected = graphs.embed_reference(model, ["a b c d"], tokens, pooling, False)
            vector = embed(model, "a b c d").json["data"][0]["embedding"]
            np.testing.assert_allclose([vector], expected, atol=1e-5)
        assert [embed(each, "a " * 20).status for each in (first, second)] == [200, 400]


def test_token_ids_and_pairs_through_kserve(ortune, encoder, tmp_path):
    ranker = graphs.cross_encoder(tmp_path / "ranker")
    with Server(ortune, encoder, ranker) as server:
        ids = np.int32([[2, 4, 5, 3], [2, 4, 3, -1]])
        by_ids = infer(server, "encoder", {"input_ids": ids})
        by_text = infer(server, "encoder", {"text": np.array(["a b", "a"], object)})
        np.testing.assert_array_equal(by_ids.as_numpy("embedding"), by_text.as_numpy("embedding"))
        assert by_ids.as_numpy("tokens").tolist() == [4, 3]

        pairs = [("a", "b c"), ("x y", "z")]
        queries, texts = np.array(pairs, object).T
        ranked = infer(server, "ranker", {"query": queries, "text": texts})
        np.testing.assert_allclose(ranked.as_numpy("logit"), logits(ranker, pairs)[:, 0], atol=1e-5)
        with pytest.raises(triton.InferenceServerException, match="for each `text`"):
            infer(server, "ranker", {"query": queries[:1], "text": texts})


def test_speech_through_kserve(ortune, tmp_path):
    model = whisper.write(tmp_path / "m")
    clip = whisper.write_clip(tmp_path / "clip.wav", whisper.babble(1.5, 3))
    flags = ("--language", "fr", "--timestamps")
    (expected,) = ortune.json("transcribe", model, clip, *flags)["results"]
    feed = {
        "audio": np.array([clip.read_bytes()], object),
        "language": np.array(["fr"], object),
        "timestamps": np.array([True]),
    }
    with Server(ortune, model) as server:
        assert signature(server, "m")[1]["times"] == ("FP64", [1, -1, 2])
        result = infer(server, "m", feed)
    assert result.as_numpy("text")[0].decode() == expected["text"]
    assert result.as_numpy("language")[0] == b"fr"
    times = [[each["start"], each["end"]] for each in expected["segments"]]
    np.testing.assert_allclose(result.as_numpy("times")[0], times)


def test_a_bad_picture_fails_only_its_own_request(ortune, tmp_path):
    config = {"size": 16, "image_mean": 0.5, "image_std": 0.5}
    model, file = pictures.mirror(tmp_path / "m", preprocessor_config=config), io.BytesIO()
    pictures.picture(40, 30).save(file, "png")
    with Server(ortune, model, "--max-batch", 3, "--max-wait", "10m") as server:

        def send(content):
            given = triton.InferInput("image", [1], "BYTES")
            given.set_data_from_numpy(np.array([content], object))
            body, length = triton.InferenceServerClient.generate_request_body([given])
            return server.send("/v2/models/m/infer", body, Inference_Header_Content_Length=length)

        sent = [send(each) for each in (file.getvalue(), b"no picture", file.getvalue())]
        assert [answer(each).status for each in sent] == [200, 400, 200]
        assert server.metric("ortune_batch_rows_count") == 1
