"""Makes a folder of English speech for tuning, tests and benchmarks, and prints its path.

It holds the LibriVox clips of Debian's `pocketsphinx-testdata`, if that is installed, and Piper's
LJ Speech voice reading examples/data/sentences.txt: over 450 words in clips under 30 s, as 16-bit
WAV at 16 kHz. The folder lies in the user's cache, and one that is there is kept.
"""

import itertools
import shutil
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from export_models import CACHE

RATE = 16_000
LEAST_WORDS = 450
SENTENCES = Path(__file__).resolve().parents[1] / "examples/data/sentences.txt"
LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

Samples = npt.NDArray[np.float64]


def passages() -> Iterator[str]:
    """One to four sentences each, so that the clips differ in length."""
    lines = [line for line in SENTENCES.read_text().splitlines() if line.isascii()]
    sentences = (line for line in lines if 5 <= len(line.split()) <= 16)
    words = 0
    for count in itertools.cycle((2, 3, 1, 4)):
        passage = " ".join(itertools.islice(sentences, count))
        if words >= LEAST_WORDS or not passage:
            return
        words += len(passage.split())
        yield passage


def resampled(samples: Samples, rate: int) -> Samples:
    count = len(samples) * RATE // rate
    return np.asarray(np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples))


def write_clip(path: Path, samples: Samples) -> None:
    with wave.open(str(path), "wb") as clip:
        clip.setnchannels(1)
        clip.setsampwidth(2)
        clip.setframerate(RATE)
        clip.writeframes((samples * 0.8 * 32767).round().astype("<i2").tobytes())


def read_aloud(folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    files = [hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")]
    voice = PiperVoice.load(*files)
    repeatable = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    for number, passage in enumerate(passages()):
        parts = [chunk.audio_float_array for chunk in voice.synthesize(passage, repeatable)]
        samples = np.concatenate([np.pad(part, (0, RATE // 4)) for part in parts])
        write_clip(folder / f"piper-{number:02}.wav", resampled(samples, voice.config.sample_rate))


def make() -> Path:
    folder = CACHE.parent / "speech"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch) / "clips"
        partial.mkdir()
        for clip in LIBRIVOX.glob("*.wav"):
            shutil.copy(clip, partial / f"librivox-{clip.stem[-4:]}.wav")
        read_aloud(partial)
        partial.rename(folder)
    return folder


if __name__ == "__main__":
    print(make())
