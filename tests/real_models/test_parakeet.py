"""Parakeet against `transformers`, and as the dictation guide and example use it."""

import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from support.cli import BUILD, ROOT, Ortune, require
from support.whisper import RATE

VOICES = Path("/usr/share/pocketsphinx/test/data")
SPOKEN = {
    "de": "Der Zug nach Hamburg fährt heute eine Stunde später ab.",
    "es": "La biblioteca cierra a las ocho de la tarde.",
    "fr": "Nous avons acheté du pain et du fromage au marché.",
}


def script(name, *args):
    command = [sys.executable, ROOT / "scripts" / name, *args]
    return subprocess.check_output(command, text=True).splitlines()[-1]


@pytest.fixture
def ortune(kept_store):
    own = Ortune(kept_store.home)
    del own.env["ORTUNE_VAD"]
    return own


def assert_heard_as_by_transformers(ortune, parakeet, clips):
    expected = json.loads(script("parakeet.py", *clips))
    assert all(expected)
    for flags in ([], ["--rewrite", "fuse", "--rewrite", "lstm_step", "--rewrite", "kernels"]):
        results = ortune.json("transcribe", parakeet, *clips, "--plan", "none", *flags)["results"]
        assert [each["text"] for each in results] == expected


def test_real_voices(ortune, parakeet):
    clips = sorted([*VOICES.glob("librivox/*.wav"), *VOICES.glob("cards/*.wav")])
    if not clips:
        pytest.skip("Debian's pocketsphinx-testdata is not installed")
    assert_heard_as_by_transformers(ortune, parakeet, clips)


def test_three_other_languages(ortune, parakeet, tmp_path):
    require("espeak-ng")
    clips = [tmp_path / f"{language}.wav" for language in SPOKEN]
    for clip in clips:
        sound = subprocess.check_output(
            ["espeak-ng", "-v", clip.stem, "--stdout", SPOKEN[clip.stem]]
        )
        subprocess.run(["ffmpeg", "-i", "-", "-ar", str(RATE), clip], input=sound, check=True)
    assert_heard_as_by_transformers(ortune, parakeet, clips)


def test_the_guide_and_the_example_give_each_utterance(ortune, parakeet):
    clips = sorted(Path(script("speech_clips.py", "short")).glob("*.wav"))[1:3]
    expected = [each["text"] for each in ortune.json("transcribe", parakeet, *clips)["results"]]
    samples = np.concatenate([np.pad(soundfile.read(each)[0], (0, RATE)) for each in clips])
    raw = (samples * 32767).astype("<i2").tobytes()

    printed = subprocess.check_output(
        [BUILD / "bin/example-dictation", parakeet], input=raw, env=ortune.env
    )
    assert [line.partition("] ")[2] for line in printed.decode().splitlines()] == expected

    (line,) = re.findall(r"^arecord .*\| ortune (.*)", (ROOT / "docs/guides.md").read_text(), re.M)
    words = [parakeet if word.startswith("hf:") else word for word in shlex.split(line)]
    process = ortune.start(*words, stdin=subprocess.PIPE)
    for at in range(0, len(raw), RATE // 5):
        process.stdin.buffer.write(raw[at : at + RATE // 5])
        process.stdin.flush()
        time.sleep(0.3)  # A speaker who is slower than the loading.
    final, drafts = process.communicate(timeout=60)
    assert final.splitlines() == expected
    assert "partial: " in drafts
