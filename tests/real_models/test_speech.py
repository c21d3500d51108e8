"""Real Whisper models against `transformers` on PyTorch."""

import difflib
import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from transformers import GenerationConfig, WhisperForConditionalGeneration, WhisperProcessor

from support import devices, traffic
from support.cli import BUILD, ROOT, Ortune
from support.whisper import RATE, write_clip

TINY, BASE = "openai/whisper-tiny", "openai/whisper-base"
TASK = "automatic-speech-recognition-with-past"


@pytest.fixture(scope="module")
def clips():
    command = [sys.executable, ROOT / "scripts/speech_clips.py"]
    folder = Path(subprocess.check_output(command, text=True).splitlines()[-1])
    return tuple(sorted(folder.glob("*.wav"))[:9])


@pytest.fixture(scope="module")
def long_clip(clips, tmp_path_factory):
    samples = [np.pad(soundfile.read(clip)[0], (0, RATE)) for clip in clips]
    return write_clip(tmp_path_factory.mktemp("long") / "long.wav", np.concatenate(samples))


@functools.cache
def reference(name, clips, **options):
    processor = WhisperProcessor.from_pretrained(name)
    model = WhisperForConditionalGeneration.from_pretrained(name)
    sounds = [soundfile.read(clip)[0] for clip in clips]
    features = processor(sounds, sampling_rate=RATE, return_tensors="pt").input_features
    with torch.no_grad():
        tokens = [model.generate(each[None], **options)[0] for each in features]
    timed = options.get("return_timestamps", False)
    return [
        processor.tokenizer.decode(each, skip_special_tokens=True, output_offsets=timed)
        for each in tokens
    ]


def texts_of(document):
    return [each["text"] for each in document["results"]]


def words_of(text):
    return re.findall(r"[a-z']+", text.lower())


@pytest.mark.parametrize("decoder", ["decoder_merged", "decoder"])
@pytest.mark.parametrize("name", [TINY, BASE])
def test_it_gives_the_greedy_transcript(ortune, exported, clips, name, decoder):
    document = ortune.json("transcribe", exported(name, TASK), *clips, "--decoder", decoder)
    assert texts_of(document) == [text.strip() for text in reference(name, clips)]
    assert {each["language"] for each in document["results"]} == {"en"}


def test_an_export_on_the_hub_gives_it_too(kept_store, clips):
    document = kept_store.json("transcribe", "hf:Xenova/whisper-tiny", *clips, "--plan", "none")
    assert texts_of(document) == [text.strip() for text in reference(TINY, clips)]


def test_a_shipped_int8_decoder_runs_one_clip_at_a_time(kept_store, clips):
    flags = ["--decoder", "decoder_merged_quantized", "--plan", "none"]
    document = kept_store.json("transcribe", "hf:Xenova/whisper-tiny", *clips[:2], *flags)
    assert document["settings"]["batch"] == 1
    alone = kept_store.json("transcribe", "hf:Xenova/whisper-tiny", clips[1], *flags)
    assert texts_of(document)[1] == texts_of(alone)[0]
    # INT8 may hear a word or two differently.
    words = words_of(texts_of(document)[1]), words_of(reference(TINY, clips)[1])
    assert difflib.SequenceMatcher(None, *words).ratio() > 0.85


def test_translation_follows_the_same_prompt(ortune, exported, clips):
    flags = ["--language", "de", "--translate"]
    document = ortune.json("transcribe", exported(TINY, TASK), *clips[:2], *flags)
    expected = reference(TINY, clips[:2], language="de", task="translate")
    assert texts_of(document) == [text.strip() for text in expected]


@pytest.mark.parametrize(
    "keys",
    [
        {"language": "french"},
        {"language": "de", "task": "translate"},
        {"forced_decoder_ids": None},
        {"repetition_penalty": 3.0, "no_repeat_ngram_size": 2},
        {"max_length": 8},
        {"min_new_tokens": 14, "max_new_tokens": 16},
        {"suppress_tokens": [264, 13], "max_new_tokens": 16},
    ],
    ids=lambda keys: "-".join(keys),
)
def test_a_saved_generation_config_is_obeyed(ortune, exported, clips, tmp_path, keys):
    export = exported(TINY, TASK)
    for path in export.iterdir():
        if path.name != "generation_config.json":
            (tmp_path / path.name).symlink_to(path)
    config = GenerationConfig.from_pretrained(export)
    for key, value in keys.items():
        setattr(config, key, value)
    config.save_pretrained(tmp_path)

    processor = WhisperProcessor.from_pretrained(TINY)
    model = WhisperForConditionalGeneration.from_pretrained(TINY)
    model.generation_config = GenerationConfig.from_pretrained(tmp_path)
    sound = processor(soundfile.read(clips[0])[0], sampling_rate=RATE, return_tensors="pt")
    expected = processor.decode(model.generate(sound.input_features)[0], skip_special_tokens=True)
    assert texts_of(ortune.json("transcribe", tmp_path, clips[0])) == [expected.strip()]


def test_the_timestamps_are_those_of_transformers(ortune, exported, clips):
    document = ortune.json("transcribe", exported(TINY, TASK), *clips[-3:], "--timestamps")
    expected = reference(TINY, clips[-3:], return_timestamps=True)
    for ours, theirs in zip(document["results"], expected, strict=True):
        for segment, other in zip(ours["segments"], theirs["offsets"], strict=True):
            start, end = other["timestamp"]
            assert segment["text"] == other["text"].strip()
            times = (start, min(end, ours["seconds"]))
            assert (segment["start"], segment["end"]) == pytest.approx(times)


def test_long_audio_loses_no_passage(ortune, exported, clips, long_clip):
    result = ortune.json("transcribe", exported(TINY, TASK), long_clip)["results"][0]
    assert result["seconds"] > 60
    times = [each[key] for each in result["segments"] for key in ("start", "end")]
    assert times == sorted(times)
    expected, actual = words_of(" ".join(reference(TINY, clips))), words_of(result["text"])
    assert len(actual) == pytest.approx(len(expected), rel=0.05)
    assert len(set(expected) & set(actual)) > 0.9 * len(set(expected))


def test_silence_and_steady_noise_give_no_text(ortune, exported, tmp_path):
    hiss = np.random.default_rng(0).normal(size=40 * RATE) / 20
    time = np.arange(len(hiss)) / RATE
    sounds = {
        "silence": 0 * hiss,
        "hiss": hiss,
        "hiss-then-silence": hiss * (time < 7),
        "silence-then-hiss": hiss * (time > 3) / 10,
        "hum": np.sin(2 * np.pi * 50 * time) / 10 + hiss / 100,
    }
    for name, samples in sounds.items():
        write_clip(tmp_path / f"sounds/{name}.wav", samples)
        write_clip(tmp_path / f"sounds/{name}-short.wav", samples[: 10 * RATE])
    document = ortune.json("transcribe", exported(TINY, TASK), tmp_path / "sounds")
    assert texts_of(document) == [""] * 10


def test_speech_in_loud_noise_is_still_heard(ortune, exported, clips, tmp_path):
    speech = soundfile.read(clips[-1])[0]
    noise = np.random.default_rng(0).normal(size=len(speech)) * speech.std()
    clip = write_clip(tmp_path / "noisy.wav", (speech + noise) / 2)
    document = ortune.json("transcribe", exported(TINY, TASK), clip)
    assert texts_of(document) == [reference(TINY, (clip,))[0].strip()]


def test_dictation_gives_each_utterance(ortune, exported, clips):
    samples = np.concatenate([np.pad(soundfile.read(c)[0], (0, 2 * RATE)) for c in clips[5:8]])
    command = [BUILD / "bin/example-dictation", exported(TINY, TASK), "en"]
    raw = (samples * 32767).astype("<i2").tobytes()
    lines = subprocess.check_output(command, input=raw, env=ortune.env).decode().splitlines()
    assert len(lines) >= 3
    said = words_of(" ".join(line.partition("]")[2] for line in lines))
    assert len(set(said) ^ set(words_of(" ".join(reference(TINY, clips)[5:8])))) <= 4


def test_on_webgpu_a_step_moves_a_few_kilobytes(exported, clips, tmp_path):
    ortune = Ortune(tmp_path / "with-webgpu")
    ortune.env |= devices.lavapipe()
    ortune("runtime", "install", devices.REQUIRED["webgpu"])
    done = ortune("transcribe", exported(TINY, TASK), clips[0], "--provider", "webgpu", "--verbose")
    assert done.stdout.strip() == reference(TINY, clips)[0].strip()
    steps = traffic.calls(done.stderr, "logit_summary")
    assert len(steps) > 20
    assert set(steps) == {(12, 6444)}
    for length in (4, 400):
        assert traffic.bytes_inside_a_step(ortune, "webgpu", tmp_path, 1500, length) < 64
