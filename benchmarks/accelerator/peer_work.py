"""What both peers do around the model: batching texts, and Whisper's rules for greedy decoding."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from accelerator.models import read_json
from accelerator.workloads import MAX_TOKENS, Row
from peers import sorted_batches
from speech_peer import PROMPT

WINDOW_CHARACTERS = 400_000


def batch_sizes(row: Row) -> list[int]:
    """Those worth trying: tokens for texts, and otherwise clips."""
    if row.workload == "whisper":
        return sorted({min(row.size, 16), row.size}, reverse=True)
    return [16_384, 65_536, 4096] if row.size > 64 else [256]


class Batcher:
    """Sorts a window of texts by length, while the next is tokenized on all cores."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "model/tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.no_padding()
        self.ahead = ThreadPoolExecutor(1)

    def batches(self, texts: list[str], tokens: int) -> Iterator[tuple[Any, Any, Any]]:
        """The places of each batch's texts, their ids, and their mask."""
        window = max(1, WINDOW_CHARACTERS * len(texts) // sum(map(len, texts)))
        starts = range(0, len(texts), window)
        windows = [texts[start : start + window] for start in starts]
        encoded = self.ahead.map(self.tokenizer.encode_batch_fast, windows)
        for start, encodings in zip(starts, encoded, strict=True):
            lengths = [len(each) for each in encodings]
            for batch in sorted_batches(lengths, tokens, counts_tokens=True):
                filled = np.arange(lengths[batch[0]]) < np.array([[lengths[at]] for at in batch])
                flat = itertools.chain.from_iterable(encodings[at].ids for at in batch)
                ids = np.zeros(filled.shape, np.int64)
                ids[filled] = np.fromiter(flat, np.int64)
                yield start + np.array(batch), ids, filled.astype(np.int64)


class Decoding:
    """What generation_config.json asks of a greedy search in English."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "model/tokenizer.json"))
        self.filters = np.load(folder / "filters.npy")
        config = read_json(folder / "model/generation_config.json")
        self.prompt = [self.tokenizer.token_to_id(token) for token in PROMPT]
        self.end = config["eos_token_id"]
        self.least = config.get("min_new_tokens", 0)
        self.most = config.get("max_new_tokens", config["max_length"] - len(self.prompt))
        # What is added to the logits: at the first step, until the end is allowed, and after that.
        self.biases = np.zeros((3, read_json(folder / "model/config.json")["vocab_size"]), "f")
        self.biases[:, config["suppress_tokens"]] = -np.inf
        self.biases[0, config["begin_suppress_tokens"]] = -np.inf
        self.biases[: 2 if self.least else 0, self.end] = -np.inf

    def stage(self, step: int) -> int:
        """The row of `biases` for this step."""
        return 0 if step == 0 else 1 if step < self.least else 2

    def texts(self, tokens: list[list[int]]) -> list[str]:
        said = [[*itertools.takewhile(self.end.__ne__, each)] for each in tokens]
        return [text.strip() for text in self.tokenizer.decode_batch(said)]


def by_length(clips: list[Any], size: int) -> list[list[int]]:
    """Clips of like length finish together."""
    return [*sorted_batches([len(clip) for clip in clips], size, counts_tokens=False)]


def in_place(batches: list[list[int]], results: Any) -> list[str]:
    found = dict(zip(itertools.chain(*batches), itertools.chain(*results), strict=True))
    return [found[place] for place in range(len(found))]
