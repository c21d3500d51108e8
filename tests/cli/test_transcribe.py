"""`transcribe` on a small generated Whisper."""

import json
import select
import shutil
import struct
import subprocess

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

from support import whisper
from support.cli import BUILD
from support.hub import Hub
from support.whisper import RATE, babble, write_clip

PROMPT = [{"en": 1000}, "transcribe"]  # What follows the start token, and the language.
OPEN_ENDED_WAV = struct.pack(
    "<4si8sIHHIIHH4si", b"RIFF", -1, b"WAVEfmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16, b"data", -1
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return whisper.write(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return [write_clip(folder / f"{n:02}.wav", babble(0.9 + n / 10, n)) for n in range(12)]


@pytest.fixture(scope="module")
def expected(model, clips):
    answers = [whisper.Reference(model)(clip) for clip in clips]
    # Otherwise the tests could not tell the rows of a batch apart.
    assert len({text for text, _ in answers}) > 8
    assert len({len(text.split()) for text, _ in answers}) > 3
    assert len({language for _, language in answers}) > 1
    return answers


@pytest.fixture
def saying(ortune, tmp_path):
    """Runs a model that says what a script has, on so many seconds of sound."""

    def run(script, seconds, *flags, **options):
        folder = tmp_path / "scripted"
        shutil.rmtree(folder, ignore_errors=True)
        clip = write_clip(tmp_path / "clip.wav", babble(seconds))
        return ortune("transcribe", whisper.write(folder, script, **options), clip, *flags)

    return run


def heard(document):
    return [(each["text"], each["language"]) for each in document["results"]]


def result_of(process):
    return json.loads(process.stdout)["results"][0]


def timed(process):
    return [tuple(each.values()) for each in result_of(process)["segments"]]


@pytest.mark.parametrize("decoder", ["decoder_merged", "decoder"])
@pytest.mark.parametrize(
    "settings",
    [
        ("--threads", 1, "--batch", 1),
        ("--threads", 2, "--streams", 1, "--batch", 12),
        ("--threads", 3, "--streams", 2, "--batch", 4, "--optimization", "none"),
    ],
)
def test_it_gives_the_greedy_transcript(ortune, model, clips, expected, decoder, settings):
    flags = ["--greedy", "--decoder", decoder, *settings]
    document = ortune.json("transcribe", model, clips[0].parent, *flags)
    assert heard(document) == expected
    assert [each["file"] for each in document["results"]] == list(map(str, clips))
    assert document["modules"]["decoder"] == decoder
    assert document["audio_seconds"] == pytest.approx(sum(0.9 + n / 10 for n in range(12)))


@pytest.mark.parametrize("decoder", ["decoder_merged", "decoder"])
def test_the_cache_grows_in_place_unless_the_graph_is_to_stay(ortune, model, clips, decoder):
    command = ["transcribe", model, clips[0], "--decoder", decoder, "--verbose"]
    assert "appends to its cache in place" in ortune(*command).stderr
    assert "copies its cache" in ortune(*command, "--optimization", "basic").stderr


def test_a_rewrite_that_is_asked_for_reaches_the_modules(ortune, model, clips, expected):
    def graphs_kept():
        return len(list((ortune.home / "cache").rglob("*.onnx")))

    ortune("transcribe", model, clips[0])
    before = graphs_kept()
    assert (
        heard(ortune.json("transcribe", model, *clips, "--greedy", "--rewrite", "fuse")) == expected
    )
    assert graphs_kept() >= before + 2


def test_a_decoder_whose_mask_matters_is_left_alone(ortune, clips, tmp_path):
    model = whisper.write(tmp_path / "model")
    path = model / "onnx/decoder_with_past_model.onnx"
    graph = onnx.load(path)
    softmax = next(each for each in graph.graph.node if each.op_type == "Softmax")
    at = list(graph.graph.node).index(softmax)
    graph.graph.node.insert(at, node("Add", [softmax.input[0]] * 2, ["sharper"]))
    graph.graph.node[at + 1].input[0] = "sharper"
    onnx.save(graph, path)
    process = ortune("transcribe", model, clips[0], "--decoder", "decoder", "--verbose")
    assert "copies its cache" in process.stderr


def test_configured_clips_limit_the_streams(ortune, model, clips, tmp_path):
    command = ["transcribe", model, *clips, "--threads", 2]
    assert ortune.json(*command)["settings"]["streams"] == 2
    config = tmp_path / "ortune.toml"
    config.write_text("clips = 1\n")
    assert ortune.json(*command, "--config", config)["settings"]["streams"] == 1


def test_any_module_stands_for_the_model(ortune, model, clips, expected):
    document = ortune.json("transcribe", model / "onnx/decoder_with_past_model.onnx", clips[0])
    assert heard(document) == expected[:1]
    assert list(document["modules"].values()) == ["encoder", "decoder", "decoder_with_past"]


def test_only_the_modules_in_use_are_fetched(ortune, model, clips, expected, tmp_path):
    with Hub() as hub:
        hub.publish("acme/whisper", model)
        ortune.env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
        assert heard(ortune.json("transcribe", "hf:acme/whisper", clips[0])) == expected[:1]
        assert not hub.asked_for("decoder_with_past_model.onnx")
    again = ortune.json("transcribe", "hf:acme/whisper", clips[0], "--offline")
    assert heard(again) == expected[:1]


def test_the_language_and_the_task_are_part_of_the_prompt(ortune, model, clips, expected):
    flags = ["--greedy", "--language", "de-AT", "--translate"]
    document = ortune.json("transcribe", model, *clips, *flags)
    reference = whisper.Reference(model)
    assert heard(document) == [reference(clip, "de", "translate") for clip in clips] != expected
    assert "de en fr" in ortune.fails(
        "invalid_argument", "transcribe", model, clips[0], "--language", "klingon"
    )


def test_a_model_of_english_has_a_shorter_prompt(saying, ortune, tmp_path, clips):
    result = result_of(saying(["w0", "w5", "w6"], 1, "--json", multilingual=False))
    assert (result["text"], result["language"]) == ("w5 w6", "en")
    assert "only English" in ortune.fails(
        "invalid_argument", "transcribe", tmp_path / "scripted", clips[0], "--translate"
    )


def test_suppressed_tokens_give_way(saying):
    first = {"w3": 1000, "endoftext": 900, "w1": 800, "w7": 700}
    later = {"w2": 1000, "w3": 900}
    assert saying([*PROMPT, "w0", first, later], 1).stdout == "w7 w3\n"


def test_timestamps_come_in_pairs_and_never_go_back(saying):
    opening = {"w4": 1000, 1.5: 900, 0.2: 800}  # Neither a word nor too late a time.
    closing = {0.1: 1000, 0.6: 900}
    reopening = {"w9": 1000, 0.4: 900, 0.6: 800}
    script = [*PROMPT, opening, {0.3: 1000, "w5": 900}, closing, reopening, "w6", 1.9]
    segments = timed(saying(script, 1.5, "--timestamps", "--json"))
    assert segments == [(0.2, 0.6, "w5"), (0.6, 1.5, "w6")]


def test_long_audio_goes_on_from_the_last_whole_segment(saying):
    script = [*PROMPT, 0.0, "w5", 1.5, 1.5, "w6"]
    process = saying(script, 5.5, "--json")
    assert timed(process) == [(0, 1.5, "w5"), (1.5, 3, "w5"), (3, 4.5, "w5"), (4.5, 5.5, "w5")]
    assert result_of(process)["seconds"] == 5.5


def test_long_and_short_clips_share_a_batch(ortune, model, clips, expected, tmp_path):
    long = write_clip(tmp_path / "long.wav", babble(7, 40))
    alone = heard(ortune.json("transcribe", model, long))
    together = heard(ortune.json("transcribe", model, long, *clips[:5], "--streams", 1))
    assert alone[0][0]
    assert together == alone + expected[:5]


def test_silence_and_steady_noise_give_no_text(ortune, model, tmp_path):
    hiss = np.random.default_rng(0).normal(size=5 * RATE) / 10
    sounds = {
        "silence": np.zeros(5 * RATE),
        "hiss": hiss,
        "rumble": np.convolve(hiss, np.ones(50) / 20, "same"),
        "hum": np.sin(np.arange(5 * RATE) * 2 * np.pi * 50 / RATE) / 4 + hiss / 100,
        "blip": np.ones(3),
    }
    for name, samples in sounds.items():
        write_clip(tmp_path / f"quiet/{name}.wav", samples)
    assert heard(ortune.json("transcribe", model, tmp_path / "quiet")) == [("", None)] * 5


def test_unsure_words_after_the_no_speech_token_are_dropped(saying):
    opening = [{"nospeech": 1000}, "w0", "w0"]
    assert saying([*opening, *[dict.fromkeys(whisper.WORDS[4:12], 1000)] * 20], 1).stdout == ""
    assert saying([*opening, "w5", "w6"], 1).stdout == "w5 w6\n"


def test_a_loop_is_cut_off_but_repeated_words_stay(saying):
    process = saying([*PROMPT, "w0", "w4", *["w5", "w6"] * 30], 1)
    assert process.stdout == "w4 w5 w6\n"
    assert "repeated itself" in process.stderr
    process = saying([*PROMPT, "w0", "w4", *["w5", "w6"] * 30], 1, "--format", "json")
    assert json.loads(process.stdout)["loops"] == 1
    assert saying([*PROMPT, "w0", *["w5"] * 8], 1).stdout.split() == ["w5"] * 8


def test_text_stays_text_in_subtitles(saying, tmp_path):
    script = [*PROMPT, 0.0, "w5", "\x1b[0m", 0.5, 0.74, "<b>", "&", "-->", 1.2]
    saying(script, 1.5, "-o", tmp_path / "out.vtt")
    assert (tmp_path / "out.vtt").read_text() == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:00.500\nw5  [0m\n\n"
        "00:00:00.740 --> 00:00:01.200\n&lt;b&gt; &amp; --&gt;\n\n"
    )
    assert saying(script, 1.5, "--format", "srt").stdout == (
        "1\n00:00:00,000 --> 00:00:00,500\nw5  [0m\n\n"
        "2\n00:00:00,740 --> 00:00:01,200\n<\u2060b> & --\u2060>\n\n"
    )


def test_many_files_are_listed_or_written_to_a_folder(ortune, model, clips, expected, tmp_path):
    texts = [text for text, _ in expected]
    assert ortune("transcribe", model, *clips[:2]).stdout == "".join(
        f"{clip}\t{text}\n" for clip, text in zip(clips[:2], texts, strict=False)
    )
    lines = ortune("transcribe", model, *clips[:2], "--format", "json").stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == texts[:2]

    for name, clip in zip(("a/x.wav", "b/x.wav"), clips, strict=False):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        shutil.copy(clip, tmp_path / "in" / name)
    ortune("transcribe", model, tmp_path / "in", "-o", tmp_path / "out", "--format", "json")
    written = [json.loads((tmp_path / f"out/{name}/x.json").read_text()) for name in "ab"]
    assert [(each["text"], each["language"]) for each in written] == expected[:2]

    twins = [tmp_path / "in/a/x.wav", tmp_path / "in/b/x.wav"]
    for flags in (("-o", tmp_path / "out"), ("-o", tmp_path / "all.txt"), ("--format", "srt")):
        ortune.fails("invalid_argument", "transcribe", model, *twins, *flags)


def test_each_module_can_have_its_own_table(ortune, model, clips, tmp_path):
    config = tmp_path / "ortune.toml"
    config.write_text('[modules.decoder]\nprovider = "coreml"\n')
    command = ["transcribe", model, clips[0], "--runtime", ortune.json("runtime", "path")["path"]]
    if "coreml" not in ortune.json(*command)["providers"]:
        assert "coreml" in ortune.fails("provider", *command, "--config", config).lower()
    document = ortune.json(*command, "--decoder-provider", "cuda", "--fallback")
    assert document["decoder_providers"] == ["cpu"]
    assert "cuda" in [each["provider"] for each in document["passed_over"]]


def test_a_model_that_cannot_transcribe_says_why(ortune, model, clips, dense, tmp_path):
    assert "not a speech model" in ortune.fails("invalid_model", "transcribe", dense, clips[0])
    copy = shutil.copytree(model, tmp_path / "copy")
    for name in ("decoder_model_merged", "decoder_with_past_model"):
        (copy / f"onnx/{name}.onnx").unlink()
    assert "ortune convert" in ortune.fails("invalid_model", "transcribe", copy, clips[0])


@pytest.mark.parametrize("header", [b"", OPEN_ENDED_WAV], ids=["raw", "wav"])
def test_dictation_answers_at_each_pause(ortune, model, header):
    speech = np.concatenate([babble(0.8), np.zeros(RATE)])
    command = [BUILD / "bin/example-dictation", model]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=ortune.env, **pipes) as process:
        starts = []
        process.stdin.write(header)
        for _ in range(2):
            process.stdin.write((speech * 32767).astype("<i2").tobytes())
            assert select.select([process.stdout], [], [], 60)[0]
            starts.append(float(process.stdout.readline().split()[0][1:]))
        process.stdin.close()
    assert process.returncode == 0
    assert starts[0] == 0
    assert 0.8 < starts[1] <= 1.8


def test_an_unsure_window_is_decoded_again_unless_greedy(saying):
    # The likeliest word is always the same, so only sampling avoids a loop.
    script = [*PROMPT, "notimestamps", *[{"w5": 1000, "w6": 999.9, "w7": 999.9, "w8": 999.9}] * 40]
    greedy, retried = (
        result_of(saying(script, 1, "--json", *flags)) for flags in (["--greedy"], [])
    )
    assert greedy["loops"] == 1
    assert retried["loops"] == 0
    assert len(set(retried["text"].split())) > 2
