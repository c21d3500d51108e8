"""Compares the CPU time of ortune's tokenizer and Hugging Face `tokenizers`, on one thread."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

os.environ["TOKENIZERS_PARALLELISM"] = "false"

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import corpora
from harness import ORTUNE
from measure import speedup

ROOT = Path(__file__).resolve().parents[1]
MODELS = {
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "MPNet": "sentence-transformers/all-mpnet-base-v2",
    "RoBERTa": "FacebookAI/roberta-base",
    "XLM-RoBERTa": "FacebookAI/xlm-roberta-base",
    "Whisper": "openai/whisper-tiny",
}
NO_LIMIT = 1 << 20

Timing = dict[str, float]


def fetch(model: str) -> Path:
    cache = ROOT / ".cache/tokenizers"
    return Path(hf_hub_download(MODELS[model], "tokenizer.json", cache_dir=cache))


def multilingual() -> list[str]:
    """Pieces of XLM-RoBERTa's vocabulary, which covers a hundred languages."""
    vocabulary = json.loads(fetch("XLM-RoBERTa").read_bytes())["model"]["vocab"]
    pieces = [piece.replace("▁", " ") for piece, _ in vocabulary]
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=20)) for _ in range(1000)]


def time_ours(driver: Path, path: Path, texts: list[str]) -> Timing:
    request = json.dumps({"measure": texts, "max_tokens": NO_LIMIT})
    timing: Timing = json.loads(subprocess.check_output([driver, path], input=request, text=True))
    return timing


def time_theirs(path: Path, texts: list[str]) -> Timing:
    """Their fastest way: one call for all texts, without offsets."""
    start = time.process_time()
    tokenizer = Tokenizer.from_file(str(path))
    load = time.process_time() - start
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_batch_fast(texts)  # Fills its cache of words.
    start = time.process_time()
    encodings = tokenizer.encode_batch_fast(texts)
    encode = time.process_time() - start
    return {"load": load, "encode": encode, "tokens": sum(map(len, encodings))}


def print_row(model: str, work: str, ours: list[float], theirs: list[float]) -> None:
    times = " | ".join(f"{1000 * statistics.median(each):.1f}" for each in (ours, theirs))
    print(f"| {model} | {work} | {times} | {speedup(theirs, ours)} |", flush=True)


def compare(driver: Path, model: str, texts: dict[str, list[str]], rounds: int) -> None:
    path = fetch(model)
    loads: list[tuple[float, float]] = []
    for name, corpus in texts.items():
        pairs = [
            (time_ours(driver, path, corpus), time_theirs(path, corpus)) for _ in range(rounds)
        ]
        if any(ours["tokens"] != theirs["tokens"] for ours, theirs in pairs):
            sys.exit(f"{model} gives another number of tokens for `{name}`")
        print_row(model, name, [a["encode"] for a, _ in pairs], [b["encode"] for _, b in pairs])
        loads += [(ours["load"], theirs["load"]) for ours, theirs in pairs]
    print_row(model, "load", [ours for ours, _ in loads], [theirs for _, theirs in loads])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("an interval needs at least 2 rounds")
    driver = ORTUNE.with_name("ortune-token-ids")
    texts = corpora.build() | {"multilingual": multilingual()}
    print(
        "| Tokenizer | Work | ortune (ms) | `tokenizers` (ms) | Speed-up |\n|---|---|---|---|---|"
    )
    for model in MODELS:
        compare(driver, model, texts, options.rounds)


if __name__ == "__main__":
    main()
