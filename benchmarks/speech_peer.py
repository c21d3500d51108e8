"""Times CTranslate2 on a folder of clips, in a process of its own, and prints the texts too.

The clock covers reading, the spectrogram, greedy decoding and the text. Loading and a warm-up come
before it.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
RATE, FRAMES, HOP, SIZE = 16_000, 3000, 160, 400


def spectrogram(path: Path, filters: Any) -> Any:
    import soundfile  # The GPU benchmark does without it.

    return log_mel(soundfile.read(path, dtype="float32")[0], filters)


def log_mel(samples: Any, filters: Any) -> Any:
    """Like ortune's, it spends no time on the silence that pads a clip to 30 s."""
    samples = np.pad(samples, (0, SIZE))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, SIZE // 2, "reflect"), SIZE)
    window = np.hanning(SIZE + 1)[:-1].astype(np.float32)
    power = np.abs(np.fft.rfft(frames[::HOP][:FRAMES] * window)) ** 2
    levels = np.full((len(filters), FRAMES), -10, np.float32)
    levels[:, : len(power)] = np.log10(np.maximum(filters @ power.T, 1e-10))
    return (np.maximum(levels, levels.max() - 8) + 4) / 4


def main() -> None:
    import ctranslate2  # Others import this file for its spectrogram.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="converted, with tokenizer.json and filters.npy")
    parser.add_argument("clips", type=Path)
    parser.add_argument("precision", choices=["float32", "int8"])
    for name in ("workers", "threads", "batch"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()

    model = ctranslate2.models.Whisper(
        str(args.model),
        compute_type=args.precision,
        inter_threads=args.workers,
        intra_threads=args.threads,
    )
    tokenizer = Tokenizer.from_file(str(args.model / "tokenizer.json"))
    filters = np.load(args.model / "filters.npy")

    def transcribe(clips: list[Path]) -> dict[Path, str]:
        # Clips of like length finish together, and the longest should not come last.
        order = sorted(clips, key=lambda clip: -clip.stat().st_size)
        pending = []
        for first in range(0, len(order), args.batch):
            batch = order[first : first + args.batch]
            features = np.stack([spectrogram(clip, filters) for clip in batch])
            view = ctranslate2.StorageView.from_array(features)
            pending += model.generate(view, [PROMPT] * len(batch), beam_size=1, asynchronous=True)
        texts = [tokenizer.decode(each.result().sequences_ids[0]).strip() for each in pending]
        return dict(zip(order, texts, strict=True))

    clips = sorted(args.clips.glob("*.wav"))
    transcribe(clips[: args.workers])
    start = time.perf_counter()
    texts = transcribe(clips)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "results": [{"text": texts[clip]} for clip in clips]}))


if __name__ == "__main__":
    main()
