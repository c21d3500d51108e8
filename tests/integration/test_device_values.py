"""Values stay on a device that has memory of its own, and the answers are the CPU's."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

from support import graphs, nemo, traffic, whisper
from support.devices import ready
from support.serving import Server, tensor

PROBABILITY = re.compile(r'"probability": ?([0-9.e-]+)')
SCRIPT = ["en", "en", "en", *whisper.WORDS[4:34]]
TEXTS = [f"--text={text}" for text in ("a b c", "d", "e f g h i j k l m", "n o")]


@pytest.fixture
def ortune(on_devices):
    return on_devices


@pytest.fixture(params=["webgpu", "cuda"])
def provider(request, equipped):
    return ready(equipped, request.param)


@pytest.fixture
def clips(tmp_path):
    sounds = [whisper.babble(seconds, seed) for seed, seconds in enumerate([1.3, 0.4, 1.9, 0.9, 1])]
    noisy = [each + nemo.sounds(len(each) / whisper.RATE, (0, 0.4)) / 4 for each in sounds]
    return [whisper.write_clip(tmp_path / f"clips/{i}.wav", each) for i, each in enumerate(noisy)]


def transcribe(ortune, model, clips, *flags):
    done = ortune("transcribe", model, *clips, "--streams", 1, "--verbose", *flags)
    return done.stdout, done.stderr


@pytest.mark.parametrize(
    ("decoder", "flags"),
    [
        ("merged", ["--greedy"]),
        ("merged", ["--timestamps"]),
        ("merged", ["--words", "--greedy", "--format=json"]),
        ("apart", []),
    ],
)
def test_whisper_says_what_it_does_on_the_cpu(ortune, provider, tmp_path, clips, decoder, flags):
    model = whisper.write(tmp_path / "model")
    if decoder == "apart":
        (model / "onnx/decoder_model_merged.onnx").unlink()
    expected, _ = transcribe(ortune, model, clips, *flags, "--provider", "cpu")
    actual, log = transcribe(ortune, model, clips, *flags, "--provider", provider)
    assert "the decoder's cache stays on the device" in log
    assert PROBABILITY.sub("", actual) == PROBABILITY.sub("", expected)
    ours, theirs = (np.float64(PROBABILITY.findall(each)) for each in (actual, expected))
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
    assert len({line.split("\t")[-1] for line in expected.splitlines()}) > 2


@pytest.mark.parametrize("rewrites", [[], ["--rewrite", "fp16"]])
def test_a_whisper_step_moves_only_tokens_and_a_summary(
    ortune, provider, tmp_path, clips, rewrites
):
    model = whisper.write(tmp_path / "model", SCRIPT)
    text, log = transcribe(ortune, model, clips[:2], "--greedy", "--provider", provider, *rewrites)
    assert text.count(" ".join(whisper.WORDS[4:34])) == 2
    assert {took for _, took in traffic.calls(log, "last_hidden_state")} == {0}
    steps = traffic.calls(log, "logit_summary")
    assert len(steps) == 30
    # Two tokens and the position go up. Three numbers and the special tokens' logits come down.
    assert set(steps) == {(2 * 8 + 4, 2 * 4 * (3 + whisper.VOCABULARY - whisper.END))}
    _, graph = traffic.step_graph(ortune)
    assert [each.op_type for each in graph.node].count("MultiHeadAttention") == 2 * whisper.LAYERS
    cache = {each.type.tensor_type.elem_type for each in graph.input if "past_key" in each.name}
    assert cache == {onnx.TensorProto.FLOAT16 if rewrites else graphs.FLOAT}
    short, long = (
        traffic.bytes_inside_a_step(ortune, provider, tmp_path, whisper.AUDIO_POSITIONS, length)
        for length in (4, 60)
    )
    assert short == long < 64  # This model computes its position from shapes.


@pytest.mark.parametrize("apart", ["--decoder-provider", "--provider"])
def test_whispers_modules_may_be_on_different_devices(ortune, provider, tmp_path, clips, apart):
    model = whisper.write(tmp_path / "model")
    flags = {"--provider": provider, "--decoder-provider": provider, apart: "cpu"}
    actual, _ = transcribe(ortune, model, clips, *(f"{key}={to}" for key, to in flags.items()))
    assert actual == transcribe(ortune, model, clips, "--provider", "cpu")[0]


@pytest.mark.parametrize("layout", ["tdt", "rnnt", "joined_tdt"])
def test_a_transducers_state_stays(ortune, provider, tmp_path, clips, layout):
    model = nemo.write(tmp_path / "model", layout)
    text, log = transcribe(ortune, model, clips, "--provider", provider)
    assert [line.split("\t")[1] for line in text.splitlines()] == [
        nemo.reference(model, clip) for clip in clips
    ]
    steps = [(int(sent), int(took)) for _, sent, took in traffic.CALL.findall(log)][-20:]
    assert max(sent for sent, _ in steps) <= len(clips) * (8 + 8 + 4 + 1)
    assert max(took for _, took in steps) <= len(clips) * 4 * (len(nemo.PIECES) + nemo.DURATIONS)


def test_a_transducers_joiner_may_run_on_the_cpu(ortune, provider, tmp_path, clips):
    model = nemo.write(tmp_path / "model")
    text, _ = transcribe(ortune, model, clips[:1], "--provider", provider, "--joiner-provider=cpu")
    assert text.strip() == nemo.reference(model, clips[0])


@pytest.mark.parametrize("pooling", ["mean", "max", "cls", "last"])
def test_an_embedding_batch_downloads_only_its_vectors(ortune, provider, encoder, pooling):
    command = ["embed", encoder, *TEXTS, "--pooling", pooling]
    expected = ortune.json(*command, "--provider", "cpu")["embeddings"]
    np.testing.assert_allclose(
        ortune.json(*command, "--provider", provider)["embeddings"], expected, atol=1e-5
    )
    log = ortune(*command, "--provider", provider, "--verbose").stderr
    assert traffic.calls(log, "pooled_embedding")[-1][1] == len(TEXTS) * graphs.WIDTH * 4


def test_two_models_share_a_device(ortune, provider, tmp_path):
    """On CUDA each new shape is captured, while the other model allocates and runs."""
    ends = [[graphs.value(name, ["batch", 64])] for name in "xy"]
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    models = [
        graphs.save(tmp_path / f"m{i}.onnx", nodes, *ends, {"w": graphs.normal(64, 64, seed=i)})
        for i in range(2)
    ]
    option = ":enable_cuda_graph=true" if provider == "cuda" else ""

    def check(number):
        model, x = models[number % 2], graphs.normal(1 + number // 2 % 30, 64, seed=number)
        answer = server.ask(f"/v2/models/{model.stem}/infer", tensor(x))
        assert answer.status == 200, answer.text
        expected = graphs.run_reference(model, {"x": x})["y"]
        np.testing.assert_allclose(answer.json["outputs"][0]["data"], expected.ravel(), atol=1e-3)

    server = Server(ortune, *models, "--provider", provider + option)
    with server, ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(120)))


def test_a_batch_that_cuda_has_no_memory_for_is_halved(ortune, equipped, tmp_path):
    ready(equipped, "cuda")
    nodes = [node("MatMul", ["x", "w"], ["wide"]), node("MatMul", ["wide", "v"], ["y"])]
    weights = {"w": graphs.normal(4, 1 << 18) / 512, "v": graphs.normal(1 << 18, 4, seed=1)}
    ends = [[graphs.value(name, ["batch", 4])] for name in "xy"]
    model = graphs.save(tmp_path / "wide.onnx", nodes, *ends, weights)
    np.save(tmp_path / "x.npy", x := graphs.normal(512, 4))  # A row takes 1 MB.
    flags = ["--inputs", tmp_path / "x.npy", "-o", tmp_path / "y.npz"]
    done = ortune("run", model, *flags, "--provider", "cuda:gpu_mem_limit=200MB")
    assert "cut in half" in done.stderr
    np.testing.assert_allclose(
        np.load(tmp_path / "y.npz")["y"], x @ weights["w"] @ weights["v"], atol=1e-3
    )
