"""Shows that `ortune embed` takes no more memory for ten times the input."""

import itertools
import sys
import tempfile
from pathlib import Path

import corpora
from harness import MINILM, ORTUNE, check, use_own_store, write_corpus
from measure import whole_process

LIMIT, NOISE = 300e6, 5e6


def main() -> int:
    use_own_store()
    texts, peaks = corpora.build()["short"], []
    with tempfile.TemporaryDirectory() as folder:
        for lines in (10, 10_000, 100_000):  # The first fills the cache.
            # Numbered, so that no line repeats and the windows differ.
            many = (f"{text} {i}" for i, text in zip(range(lines), itertools.cycle(texts)))
            corpus = write_corpus(Path(folder) / "many.jsonl", many)
            output = corpus.with_suffix(".npy")
            seconds, peak = whole_process(
                [ORTUNE, "embed", MINILM, corpus, "-o", output, *sys.argv[1:]]
            )
            print(f"{lines} lines: {seconds:.1f} s, {peak / 1e6:.1f} MB")
            peaks.append(peak)
    holds = max(peaks[1:]) < LIMIT and peaks[2] - peaks[1] < NOISE
    return 0 if check(holds, f"the peak is under {LIMIT / 1e6:.0f} MB, and flat") else 3


if __name__ == "__main__":
    sys.exit(main())
