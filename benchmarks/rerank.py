"""Times ortune and sentence-transformers on ms-marco-MiniLM-L6-v2.

Run it with `./dev bench rerank`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

import corpora
from harness import ORTUNE, check, folder_from, saved_plans, say, use_own_store, write_corpus
from measure import Command, interleave, run_json, speedup

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERY = "How do I read a file line by line?"
TARGET = 1.5

Timed = Callable[[], tuple[float, npt.NDArray[np.float64]]]


def documents(texts: dict[str, list[str]]) -> list[str]:
    return texts["short"][:400] + texts["code"][:100]


def peer(texts: list[str]) -> tuple[str, Timed]:
    """With the fastest of four batch sizes."""
    import torch
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(MODEL, device="cpu", activation_fn=torch.nn.Identity())
    pairs = [(QUERY, text) for text in texts]

    def timed(batch: int) -> tuple[float, npt.NDArray[np.float64]]:
        start = time.perf_counter()
        scores = model.predict(pairs, batch_size=batch, show_progress_bar=False)
        return time.perf_counter() - start, np.asarray(scores, dtype=np.float64)

    model.predict(pairs[:8])
    best = min((4, 8, 16, 32), key=lambda batch: timed(batch)[0])
    return f"sentence-transformers, batches of {best}", lambda: timed(best)


def ortune(model: Path, corpus: Path, plan: Path) -> Timed:
    command: Command = [ORTUNE, "rerank", model, corpus, "--query", QUERY, "--plan", plan, "--json"]

    def timed() -> tuple[float, npt.NDArray[np.float64]]:
        result = run_json(command)
        ordered = sorted(result["results"], key=lambda each: each["index"])
        return result["seconds"], np.array([each["logit"] for each in ordered])

    return timed


def spearman(first: npt.NDArray[np.float64], second: npt.NDArray[np.float64]) -> float:
    return float(np.corrcoef(first.argsort().argsort(), second.argsort().argsort())[0, 1])


def compare(scratch: Path, rounds: int, budget: float) -> bool:
    model = folder_from("export_models.py", "text-classification", MODEL)
    texts = documents(corpora.build())
    corpus = write_corpus(scratch / "timed.jsonl", texts)
    others = write_corpus(scratch / "others.jsonl", documents(corpora.build(others=True)))
    theirs, timed = peer(texts)
    contenders = {theirs: timed}

    say("tuning")
    options: Command = ["--query", QUERY, "--budget", str(budget), "--plan", "none", "--json"]
    report = run_json([ORTUNE, "tune", model, "--inputs", others, *options])
    for level, plan in saved_plans(report).items():
        contenders[f"ortune, {level}"] = ortune(model, corpus, plan)

    seconds, scores = interleave(contenders, rounds)

    print(f"\n## {len(texts)} documents\n\n| | documents/s | speed | Spearman |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratio = "" if name == theirs else speedup(seconds[theirs], times)
        rate, order = len(texts) / statistics.fmean(times), spearman(scores[theirs], scores[name])
        print(f"| {name} | {rate:.1f} | {ratio} | {order:.4f} |")
    print()
    gain = speedup(seconds[theirs], seconds["ortune, exact"]).value
    results = [
        check(gain >= TARGET, f"at exact, ortune is {gain:.2f}x; the target is {TARGET:.2f}x"),
        check("ortune, close" in seconds, "a lower precision passes `close`, and is faster"),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench rerank", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=5, metavar="N")
    parser.add_argument("--budget", type=float, default=120, help="for tune (default: %(default)s)")
    args = parser.parse_args()
    use_own_store()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if compare(Path(folder), args.rounds, args.budget) else 3


if __name__ == "__main__":
    sys.exit(main())
