"""The real `openai` and `tritonclient` packages against the server, and the command line."""

import io

import numpy as np
import openai
import pytest
import tritonclient.http as triton
from onnx import TensorProto
from onnx.helper import make_node as node
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException

from support import graphs, pictures, whisper
from support.cli import MINILM, SENTENCES
from support.kserve import infer
from support.serving import Server

TEXTS = ["", "naïve café 🙂", "word " * 400, *SENTENCES.read_text().splitlines()[:70]]


def openai_client(server, key="none"):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0)


def test_embeddings_equal_those_of_the_command(ortune, minilm, tmp_path):
    corpus = graphs.write_texts(tmp_path / "t.jsonl", TEXTS)
    expected, short = (
        ortune.json("embed", MINILM, corpus, *each) for each in ([], ["--dimensions", 64])
    )
    tokenizer = graphs.Tokenizer.from_file(str(minilm / "tokenizer.json"))
    tokenizer.no_padding()
    ids = [tokenizer.encode(text).ids for text in TEXTS[3:5]]

    with Server(ortune, MINILM) as server:
        client = openai_client(server)
        (listed,) = client.models.list()
        assert client.models.retrieve(listed.id).id == "all-MiniLM-L6-v2"

        def assert_gives(given, vectors, **options):
            result = client.embeddings.create(model=listed.id, input=given, **options)
            assert [each.index for each in result.data] == list(range(len(vectors)))
            np.testing.assert_allclose([each.embedding for each in result.data], vectors, atol=1e-6)
            return result

        assert assert_gives(TEXTS, expected["embeddings"]).usage.prompt_tokens == expected["tokens"]
        assert_gives(TEXTS, short["embeddings"], dimensions=64, encoding_format="float")
        assert_gives(TEXTS[1], expected["embeddings"][1:2])
        assert_gives(ids, expected["embeddings"][3:5])
        assert_gives(ids[0], expected["embeddings"][3:4])
        for wrong in ([], [10**6], ["a", 1], [[]], [-1]):
            with pytest.raises(openai.BadRequestError):
                client.embeddings.create(model=listed.id, input=wrong)
        with pytest.raises(openai.NotFoundError) as caught:
            client.embeddings.create(model="text-embedding-3-small", input="a secret")
        assert (caught.value.code, caught.value.param) == ("model_not_found", "model")
        vectors = infer(server, listed.id, {"text": np.array(TEXTS, object)}).as_numpy("embedding")
        np.testing.assert_allclose(vectors, expected["embeddings"], atol=1e-6)

        families = {
            each.name: each for each in text_string_to_metric_families(server.ask("/metrics").text)
        }
        assert {
            each.labels["status"]: each.value for each in families["ortune_requests"].samples
        } == {"200": 6, "400": 5, "404": 1}
        assert families["ortune_provider"].samples[0].labels["provider"] == "cpu"
        assert families["ortune_compute_seconds"].samples[0].value > 0
        assert families["ortune_batch_rows"].type == "histogram"
        assert all(each in server.ask("/").text for each in (listed.id, "p95", "MatMul"))
    assert "secret" not in server.logged


@pytest.mark.filterwarnings("ignore:deprecated")  # As the client calls translations.
def test_transcripts_equal_those_of_the_command(ortune, tmp_path):
    model = whisper.write(tmp_path / "speech")
    clip = whisper.write_clip(tmp_path / "clip.flac", whisper.babble(1.5, 3))
    with Server(ortune, f"whisper-1={model}") as server:

        def transcribe(file=clip, **options):
            return openai_client(server).audio.transcriptions.create(
                model="whisper-1", file=file, **options
            )

        (plain,), (french,) = (
            ortune.json("transcribe", model, clip, *flags)["results"]
            for flags in ([], ["--language", "fr", "--timestamps"])
        )
        assert transcribe().text == plain["text"] != ""
        neutral = transcribe(temperature=0, chunking_strategy="auto", stream=False, prompt="")
        assert (neutral.text, neutral.loops) == (plain["text"], 0)
        assert transcribe(response_format="text") == plain["text"] + "\n"
        verbose = transcribe(response_format="verbose_json", language="fr")
        assert (verbose.text, verbose.language, verbose.duration) == (french["text"], "fr", 1.5)
        assert [each.end for each in verbose.segments] == [
            each["end"] for each in french["segments"]
        ]
        (timed,) = ortune.json("transcribe", model, clip, "--timestamps", "--words")["results"]
        words = transcribe(response_format="verbose_json", timestamp_granularities=["word"]).words
        assert [each.end for each in words] == [each["end"] for each in timed["words"]] != []
        translation = openai_client(server).audio.translations.create(model="whisper-1", file=clip)
        expected = ortune.json("transcribe", model, clip, "--translate")
        assert translation.text == expected["results"][0]["text"]
        assert translation.fingerprint == expected["fingerprint"] != neutral.fingerprint
        for kind in ("srt", "vtt"):
            assert (
                transcribe(response_format=kind)
                == ortune("transcribe", model, clip, "--format", kind).stdout
            )
        for wrong in (
            {"file": ("a.wav", b"RIFF")},
            {"language": "xx"},
            {"timestamp_granularities": ["letter"], "response_format": "verbose_json"},
            {"temperature": 0.2},
            {"include": ["logprobs"]},
            {"chunking_strategy": {"type": "server_vad", "threshold": 0.9}},
            {"known_speaker_names": ["a"]},
            {"extra_body": {"task": "translate"}},
            {"languages": ["fr"]},
            {"keywords": ["a"]},
            {"timestamp_granularities": ["word", "segment"]},
        ):
            with pytest.raises(openai.BadRequestError):
                transcribe(**wrong)


def test_a_loop_that_was_cut_off_is_reported(ortune, tmp_path):
    script = [{"en": 1000}, "transcribe", "w0", "w4", *["w5", "w6"] * 30]
    clip = whisper.write_clip(tmp_path / "clip.wav", whisper.babble(1))
    with Server(ortune, whisper.write(tmp_path / "m", script)) as server:
        create = openai_client(server).audio.transcriptions.with_raw_response.create
        assert create(model="m", file=clip).parse().loops == 1
        assert create(model="m", file=clip, response_format="text").headers["Ortune-Loops"] == "1"
        assert list(create(model="m", file=clip, stream=True).parse())[-1].loops == 1


@pytest.mark.parametrize("binary", [True, False])
def test_an_empty_axis_and_the_ends_of_float32(ortune, tmp_path, binary):
    model = graphs.unary(tmp_path / "negate.onnx", "Neg", ("batch", "past"))
    with Server(ortune, model) as server:
        empty = infer(server, "negate", {"x": np.zeros((1, 0), np.float32)}, binary, ["y"])
        assert empty.get_output("y")["shape"] == [1, 0]
        ends = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [3.4028235e38, 0]}
        assert "-3.4028235e+38" in server.ask("/v2/models/negate/infer", {"inputs": [ends]}).text
        for wrong in ({"data": [3.41e38, 0]}, {"shape": [0, 2], "data": []}):
            assert server.ask("/v2/models/negate/infer", {"inputs": [ends | wrong]}).status == 400


@pytest.mark.parametrize("binary", [True, False])
def test_any_model_through_kserve(ortune, dense, tmp_path, binary):
    kinds = {
        "BOOL": np.array([True, False]),
        "INT64": np.array([-(2**63), 2**63 - 1]),
        "UINT8": np.uint8([0, 255]),
    }
    kinds |= {"DOUBLE": np.array([0.1, 1e300]), "STRING": np.array([b"a\\", b""], object)}
    kinds |= {"FLOAT16": np.float16([0.5, -2])} if binary else {}
    inputs, outputs = (
        [graphs.value(each + end, ["n"], getattr(TensorProto, each)) for each in kinds]
        for end in ("", ".out")
    )
    echo = graphs.save(
        tmp_path / "echo.onnx",
        [node("Identity", [each], [f"{each}.out"]) for each in kinds],
        inputs,
        outputs,
    )
    rows = graphs.normal(70, 64)

    with Server(ortune, dense, echo) as server:
        with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
            assert (client.is_server_live(), client.is_server_ready()) == (True, True)
            assert (client.is_model_ready("dense", "1"), client.is_model_ready("other")) == (
                True,
                False,
            )
            assert client.get_server_metadata()["extensions"] == [
                "binary_tensor_data",
                "model_configuration",
            ]
            assert client.get_model_metadata("dense")["inputs"] == [
                {"name": "x", "datatype": "FP32", "shape": [-1, 64]}
            ]
        result = infer(server, "dense", {"x": rows}, binary, ["y", "label"])
        assert result.get_response()["id"] == "7"
        for name, expected in graphs.run_reference(dense, {"x": rows}).items():
            np.testing.assert_allclose(result.as_numpy(name), expected, atol=1e-5)
        result = infer(server, "echo", kinds, binary, [f"{each}.out" for each in kinds])
        for name, array in kinds.items():
            back = [
                each.encode() if isinstance(each, str) else each
                for each in result.as_numpy(f"{name}.out")
            ]
            assert back == list(array)
        with pytest.raises(InferenceServerException, match=r"float32 \[batch, 64\]"):
            infer(server, "dense", {"x": rows[:, :5]}, binary)


def test_pictures_through_kserve(ortune, tmp_path):
    config = {"size": 16, "image_mean": 0.5, "image_std": 0.5}
    model, file = pictures.mirror(tmp_path / "m", preprocessor_config=config), io.BytesIO()
    pictures.picture(40, 30).save(file, "png")
    (tmp_path / "a.png").write_bytes(file.getvalue())
    classes = ortune.json("classify", model, tmp_path / "a.png")["results"][0]["classes"]
    with Server(ortune, model, "--max-batch", 1) as server:
        result = infer(server, "m", {"image": np.array([file.getvalue()] * 2, object)})
        assert result.as_numpy("index").tolist() == [[each["index"] for each in classes]] * 2
        with pytest.raises(InferenceServerException):
            infer(server, "m", {"image": np.array([b"no picture"], object)})


def test_reranking_equals_the_command(ortune, tmp_path):
    model, documents = (
        graphs.cross_encoder(tmp_path / "m"),
        ["ab cd", "x", "the quick fox", "zz top"],
    )
    flags = [f"--text={each}" for each in documents]
    expected = ortune.json("rerank", model, "--query", "a dog", "--top", 3, *flags)["results"]
    body = {"query": "a dog", "documents": [*documents[:3], {"text": documents[3]}], "top_n": 3}
    with Server(ortune, model) as server:
        results = server.ask("/v1/rerank", body | {"return_documents": True}).json["results"]
    assert [(each["index"], each["document"]["text"]) for each in results] == [
        (each["index"], each["text"]) for each in expected
    ]
    assert [each["logit"] for each in results] == pytest.approx(
        [each["logit"] for each in expected], abs=1e-5
    )
    assert [each["relevance_score"] for each in results] == pytest.approx(
        [each["score"] for each in expected], abs=1e-6
    )
