"""Transducers and CTC models in each layout, against plain decoding on Python ONNX Runtime."""

import json
import shutil
from pathlib import Path

import pytest
from onnxruntime.quantization import quantize_dynamic

from support import nemo, whisper
from support.whisper import write_clip


@pytest.fixture
def clips(tmp_path):
    sounds = [whisper.babble(seconds, seed) for seed, seconds in enumerate([1.3, 0.4, 2.5, 0.9])]
    noisy = [each + nemo.sounds(len(each) / whisper.RATE, (0, 0.4)) / 4 for each in sounds]
    return [write_clip(tmp_path / f"clips/{i}.wav", each) for i, each in enumerate(noisy)]


def texts(ortune, *args):
    return [each["text"] for each in ortune.json("transcribe", *args)["results"]]


@pytest.mark.parametrize("layout", nemo.LAYOUTS)
def test_the_words_are_the_references_alone_and_together(ortune, tmp_path, clips, layout):
    model = nemo.write(tmp_path / "model", layout)
    expected = [nemo.reference(model, clip) for clip in clips]
    assert len(set(expected)) == len(clips)
    assert texts(ortune, model, *clips, "--streams", 1) == expected
    assert texts(ortune, model, *clips, "--batch", 1) == expected


@pytest.mark.parametrize("layout", ["tdt", "rnnt", "joined_tdt"])
def test_clips_share_the_steps_of_rewritten_graphs(ortune, tmp_path, clips, layout):
    model = nemo.write(tmp_path / "model", layout)
    flags = ["--streams", 1, "--rewrite", "fuse", "--rewrite", "kernels"]
    report = ortune.json("transcribe", model, *clips, *flags)
    assert report["settings"]["batch"] == 8
    assert "projections are cut off" in ortune("transcribe", model, clips[0], "-v").stderr
    assert [each["text"] for each in report["results"]] == [nemo.reference(model, c) for c in clips]


@pytest.mark.parametrize("layout", ["tdt", "ctc", "wav2vec2"])
def test_words_are_timed_in_order(ortune, tmp_path, clips, layout):
    model = nemo.write(tmp_path / "model", layout)
    printed = json.loads(ortune("transcribe", model, clips[2], "--words", "--format=json").stdout)
    words = printed["words"]
    assert " ".join(word["text"] for word in words) == printed["text"]
    times = [time for word in words for time in (word["start"], word["end"])]
    assert times == sorted(times)
    assert times[0] >= 0
    assert 1.5 < times[-1] <= 2.5
    assert all(0 < word["probability"] <= 1 for word in words)
    assert ortune.json("transcribe", model, clips[2], "--words")["results"][0]["words"] == words
    assert "--format json" in ortune("transcribe", model, clips[2], "--words", status=2).stderr


def test_subtitles_are_two_short_lines_at_most(ortune, tmp_path):
    model = nemo.write(tmp_path / "model", "wav2vec2")
    clip = write_clip(tmp_path / "long.wav", nemo.sounds(20, (0, 20)))
    cues = ortune("transcribe", model, clip, "--format", "srt").stdout.strip().split("\n\n")
    lines = [cue.split("\n")[2:] for cue in cues]
    assert len(cues) > 3
    assert {len(each) for each in lines} <= {1, 2}
    assert all(len(line) <= 42 or " " not in line for each in lines for line in each)
    assert " ".join(line for each in lines for line in each) == nemo.reference(model, clip)


def test_a_prompt_favours_its_words(ortune, tmp_path, clips):
    model = nemo.write(tmp_path / "model")
    plain, favoured = (texts(ortune, model, *clips, *each) for each in ([], ["--prompt", "w7, w9"]))
    assert " ".join(favoured).count("w7") > " ".join(plain).count("w7")
    ctc = nemo.write(tmp_path / "ctc", "ctc")
    assert "CTC" in ortune.fails("invalid_argument", "transcribe", ctc, clips[0], "--prompt", "w7")
    assert "translate" in ortune.fails(
        "invalid_argument", "transcribe", model, *clips, "--translate"
    )


def test_tokens_as_an_editor_saves_them_and_damaged_ones(ortune, tmp_path, clips):
    model = nemo.write(tmp_path / "model")
    expected, tokens = texts(ortune, model, clips[0]), model / "tokens.txt"
    lines = tokens.read_text("utf-8").splitlines()
    tokens.write_bytes(("\ufeff" + " \r\n".join(reversed(lines)) + "\r\n\r\n").encode())
    assert texts(ortune, model, clips[0]) == expected
    damaged = {"gap": lines[1:], "<blk>": lines[:-1], "line 3": [*lines[:2], "w", *lines[2:]]}
    damaged |= {"logits": [*lines, *(f"x {len(lines) + i}" for i in range(9))]}
    for cause, content in damaged.items():
        tokens.write_text("\n".join(content), "utf-8")
        assert cause in ortune.fails("invalid_model", "transcribe", model, clips[0])
    tokens.write_text("\n".join(lines), "utf-16")
    assert texts(ortune, model, clips[0]) == expected
    tokens.write_text("\n".join(["<unk> 0", *lines[1:]]), "utf-8")  # As NeMo's lists start.
    texts(ortune, model, clips[0])
    tokens.write_bytes(b"\xe9 0\n<blk> 1")
    assert "UTF-8" in ortune.fails("invalid_model", "transcribe", model, clips[0])


def test_other_features_and_missing_graphs_are_refused(ortune, tmp_path, clips):
    model = nemo.write(tmp_path / "model")
    nemo.declare(model / "encoder.onnx", is_giga_am="1")
    assert "other features" in ortune.fails("unsupported", "transcribe", model, clips[0])
    (model / "decoder.onnx").unlink()
    assert "`decoder`" in ortune.fails("invalid_model", "transcribe", model, clips[0])


@pytest.mark.parametrize("layout", ["tdt", "joined_rnnt", "wav2vec2"])
def test_it_is_tuned_explained_and_bundled(ortune, tmp_path, clips, layout):
    model = nemo.write(tmp_path / "model", layout)
    expected = texts(ortune, model, *clips)
    report = ortune.json("tune", model, "--inputs", clips[0].parent, "--budget", "3s")
    assert report["plan"]["task"] == "transcribe"
    for graph in model.glob("*.onnx"):
        assert ortune.operators(model, "--file", graph.name)
    ortune("bench", model, "--duration", "0.2s")
    ortune("bundle", model, "-o", tmp_path / "bundle")
    shutil.rmtree(model)
    assert texts(ortune, tmp_path / "bundle", *clips, "--offline") == expected


def test_a_shipped_int8_file_is_a_candidate(ortune, tmp_path):
    model = nemo.write(tmp_path / "model")
    quantize_dynamic(model / "joiner.onnx", model / "joiner.int8.onnx")
    for seed in range(170):  # With fewer, only exact candidates are tried.
        write_clip(tmp_path / f"clips/{seed}.wav", nemo.sounds(1, (0, 1), seed=seed))
    report = ortune.json("tune", model, "--inputs", tmp_path / "clips", "--budget", "30s")
    assert any("shipped joiner.int8" in trial["name"] for trial in report["trials"])

    # Its one scale for a call would make a clip's words depend on the other clips.
    plan = json.loads(Path(report["saved_to"]).read_text())
    own = ortune.json("tune", model / "joiner.int8.onnx", "--budget", "1s")
    digest = own["plan"]["task_options"]["joiner"]
    parameters = {"module": "joiner.int8", "digest": digest}
    plan["recipe"] = {
        "rewrites": [{"name": "variant", "module": "joiner", "parameters": parameters}]
    }
    plan["settings"]["batch"] = 8
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    used = ortune.json(
        "transcribe", model, tmp_path / "clips/0.wav", "--plan", tmp_path / "plan.json"
    )
    assert used["settings"]["batch"] == 1
