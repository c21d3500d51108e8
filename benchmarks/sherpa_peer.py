"""Times sherpa-onnx on a folder of clips, in a process of its own, and prints the texts too.

The clock covers reading, the features and greedy decoding. Loading and a warm-up come before it.
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sherpa_onnx
import soundfile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("clips", type=Path)
    parser.add_argument("suffix", help="of the graphs, such as .onnx")
    for name in ("workers", "threads", "batch"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()

    recogniser = sherpa_onnx.OfflineRecognizer.from_transducer(
        *(str(args.model / (name + args.suffix)) for name in ("encoder", "decoder", "joiner")),
        tokens=str(args.model / "tokens.txt"),
        num_threads=args.threads,
        model_type="nemo_transducer",
    )

    def transcribe(clips: list[Path]) -> dict[Path, str]:
        streams = [recogniser.create_stream() for _ in clips]
        for stream, clip in zip(streams, clips, strict=True):
            samples, rate = soundfile.read(clip, dtype="float32")
            stream.accept_waveform(rate, samples)
        recogniser.decode_streams(streams)
        return {clip: each.result.text.strip() for clip, each in zip(clips, streams, strict=True)}

    clips = sorted(args.clips.glob("*.wav"))
    # A batch is padded to its longest clip, and the longest of all should not come last.
    order = sorted(clips, key=lambda clip: -clip.stat().st_size)
    transcribe(order[-1:])
    start = time.perf_counter()
    with ThreadPoolExecutor(args.workers) as pool:
        batches = [order[at : at + args.batch] for at in range(0, len(order), args.batch)]
        texts = {
            clip: text for done in pool.map(transcribe, batches) for clip, text in done.items()
        }
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "results": [{"text": texts[clip]} for clip in clips]}))


if __name__ == "__main__":
    main()
