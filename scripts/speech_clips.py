"""Makes a folder of English speech for tuning, tests and benchmarks, and prints its path.

Piper's voices read examples/data/sentences.txt. The clips are 16-bit WAV at 16 kHz, and under 30 s.
The folder lies in the user's cache, and one that is there is kept. There are three sets:

  unseen   passages from a quarter of the sentences, and the LibriVox clips of Debian's
           `pocketsphinx-testdata` if that is installed
  short    single sentences from that quarter, padded to 3 s
  tuning   the other sentences, one at a time, in each voice
"""

import argparse
import itertools
import shutil
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from model_cache import CACHE, whole_folder

RATE = 16_000
SENTENCES = Path(__file__).resolve().parents[1] / "examples/data/sentences.txt"
LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"]

Samples = npt.NDArray[np.float64]


def passages(sentences: list[str]) -> Iterator[str]:
    """One to four sentences each, so that the clips differ in length."""
    rest = iter(sentences)
    for count in itertools.cycle((2, 3, 1, 4)):
        if not (passage := " ".join(itertools.islice(rest, count))):
            return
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


def read_aloud(name: str, texts: list[str]) -> Iterator[Samples]:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    path = f"en/{name.replace('-', '/')}/{name}.onnx"
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json"))
    )
    repeatable = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    for text in texts:
        parts = [chunk.audio_float_array for chunk in voice.synthesize(text, repeatable)]
        samples = np.concatenate([np.pad(part, (0, RATE // 4)) for part in parts])
        yield resampled(samples, voice.config.sample_rate)


def clips_of(kind: str) -> Iterator[Samples]:
    lines = [line for line in SENTENCES.read_text().splitlines() if line.isascii()]
    sentences = [line for line in lines if 3 <= len(line.split()) <= 20]
    unseen = sentences[::4]
    for turn, voice in enumerate(VOICES):
        if kind == "tuning":
            yield from read_aloud(voice, [each for each in sentences if each not in unseen])
        elif kind == "unseen":
            yield from read_aloud(voice, [*passages(unseen)][turn :: len(VOICES)])
        else:
            for samples in read_aloud(voice, [each for each in unseen if len(each) < 55]):
                if 2.4 * RATE <= len(samples) <= 3 * RATE:
                    yield np.pad(samples, (0, 3 * RATE - len(samples)))


def make(kind: str) -> Path:
    folder = CACHE.parent / "clips" / kind
    if folder.exists():
        return folder
    with whole_folder(folder) as partial:
        for clip in LIBRIVOX.glob("*.wav") if kind == "unseen" else []:
            shutil.copy(clip, partial / f"librivox-{clip.stem[-4:]}.wav")
        for number, samples in enumerate(clips_of(kind)):
            write_clip(partial / f"piper-{number:03}.wav", samples)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="unseen", choices=["unseen", "short", "tuning"])
    print(make(parser.parse_args().set))
