"""Real speech models behind the real voice detector: which words, and when."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from transformers import AutoProcessor, Wav2Vec2ForCTC, WhisperForConditionalGeneration

from support.cli import ROOT, Ortune
from support.whisper import RATE, write_clip

WHISPER = ("openai/whisper-tiny", "automatic-speech-recognition-with-past")
WAV2VEC2 = ("facebook/wav2vec2-base-960h", "automatic-speech-recognition")
PARAKEET = "parakeet"


@pytest.fixture(scope="module")
def clips():
    command = [sys.executable, ROOT / "scripts/speech_clips.py"]
    folder = Path(subprocess.check_output(command, text=True).splitlines()[-1])
    return sorted(folder.glob("*.wav"))[:6]


@pytest.fixture
def results(kept_store, exported, request):
    ortune = Ortune(kept_store.home)
    del ortune.env["ORTUNE_VAD"]

    def run(model, *arguments):
        folder = request.getfixturevalue(model) if model == PARAKEET else exported(*model)
        return ortune.json("transcribe", folder, *arguments, "--plan", "none")["results"]

    return run


def test_wav2vec2_gives_the_words_and_times_of_transformers(results, clips):
    processor = AutoProcessor.from_pretrained(WAV2VEC2[0])
    model = Wav2Vec2ForCTC.from_pretrained(WAV2VEC2[0])
    for clip, result in zip(clips, results(WAV2VEC2, *clips, "--words"), strict=True):
        sound = processor(soundfile.read(clip)[0], sampling_rate=RATE, return_tensors="pt")
        with torch.no_grad():
            best = model(sound.input_values).logits[0].argmax(-1)
        expected = processor.decode(best, output_word_offsets=True).word_offsets
        words = result["words"]
        assert result["text"].split() == [each["word"] for each in expected]
        starts = [each["start_offset"] / 50 for each in expected]
        assert [each["start"] for each in words] == pytest.approx(starts, abs=0.03)


def test_whispers_words_end_when_those_of_transformers_do(results, clips):
    processor = AutoProcessor.from_pretrained(WHISPER[0])
    model = WhisperForConditionalGeneration.from_pretrained(WHISPER[0])
    sound = processor(
        soundfile.read(clips[0])[0],
        sampling_rate=RATE,
        return_tensors="pt",
        return_attention_mask=True,
    )
    times = model.generate(**sound, return_token_timestamps=True)["token_timestamps"][0].numpy()
    (result,) = results(WHISPER, clips[0], "--words")
    ends = [each["end"] for each in result["words"]]
    assert len(ends) == len(result["text"].split())
    assert np.median([np.abs(times - end).min() for end in ends]) <= 0.02


def test_whisper_takes_a_prompt_as_transformers_does(results, clips):
    processor = AutoProcessor.from_pretrained(WHISPER[0])
    model = WhisperForConditionalGeneration.from_pretrained(WHISPER[0])
    prompt = "so we went on and nobody wrote a comma or a capital"
    sound = processor(soundfile.read(clips[0])[0], sampling_rate=RATE, return_tensors="pt")
    ids = processor.get_prompt_ids(prompt, return_tensors="pt")
    tokens = model.generate(sound.input_features, prompt_ids=ids, language="en")[0]
    (result,) = results(WHISPER, clips[0], "--prompt", prompt, "--language", "en")
    assert result["text"] == processor.decode(tokens, skip_special_tokens=True).strip()
    assert result["text"] != results(WHISPER, clips[0])[0]["text"]


@pytest.mark.parametrize("model", [WHISPER, PARAKEET], ids=["whisper", PARAKEET])
def test_sounds_that_are_not_speech_give_no_words(results, tmp_path, model):
    time = np.arange(8 * RATE) / RATE
    for seed in range(4):
        random = np.random.default_rng(seed)
        noise, since = random.normal(size=len(time)), time % random.uniform(0.7, 3)
        notes = 220 * 2 ** (random.integers(0, 15, 20)[np.int32(time / 0.4)] / 12)
        tones = sum(np.sin(2 * np.pi * notes * n * time) / n for n in (1, 1.5, 2, 3))
        sounds = {
            "silence": noise * seed * 1e-4,
            "noise": np.convolve(noise, np.hanning(3 + 8 * seed), "same") / (10 + 10 * seed),
            "clicks": noise * np.exp(-since * 600) / 4,
            "thuds": np.sin(2 * np.pi * (60 + 20 * seed) * since) * np.exp(-since * 18) * 0.8,
            "music": tones * np.exp(-(time % 0.4) * 4) / 5,
        }
        for name, samples in sounds.items():
            write_clip(tmp_path / f"sounds/{name}-{seed}.wav", samples)
    assert [each["text"] for each in results(model, tmp_path / "sounds")] == [""] * 20


@pytest.mark.parametrize(
    "model", [WHISPER, WAV2VEC2, PARAKEET], ids=["whisper", "wav2vec2", PARAKEET]
)
def test_speech_is_found_wherever_it_lies(results, clips, tmp_path, model):
    samples = np.random.default_rng(0).normal(size=200 * RATE) * 1e-3
    places = []
    for start, clip in zip((12, 58, 89.5, 119, 149.9, 180), clips, strict=True):
        sound = soundfile.read(clip)[0]
        samples[int(start * RATE) :][: len(sound)] += sound
        loud = np.flatnonzero(np.abs(sound) > 0.02) / RATE
        places.append((start + loud[0], start + loud[-1]))
    (result,) = results(model, write_clip(tmp_path / "long.wav", samples), "--words")
    words = result["words"]
    for (start, end), alone in zip(places, results(model, *clips), strict=True):
        near = [each for each in words if start - 2 < each["start"] < end + 2]
        assert len(near) == pytest.approx(len(alone["text"].split()), abs=2)
        assert (near[0]["start"], near[-1]["end"]) == pytest.approx((start, end), abs=0.5)
