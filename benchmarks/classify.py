"""Times ortune and Python ONNX Runtime with sorted batches on DistilBERT for SST-2.

Run it with `./dev bench classify`, on an idle machine. docs/performance.md describes the method.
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
from peers import confined_threads

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TARGET = 1.3
SAME_LABELS = 0.99

# The seconds, and the best class of each text.
Outcome = tuple[float, npt.NDArray[np.int64]]


def peer(model: Path, texts: list[str]) -> tuple[str, Callable[[], Outcome]]:
    """It sorts by the number of tokens, and uses the fastest of four batch sizes."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.enable_truncation(512)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = confined_threads() or 0
    session = onnxruntime.InferenceSession(str(model / "model.onnx"), options)

    def timed(some: list[str], batch: int) -> Outcome:
        start = time.perf_counter()
        rows = [encoding.ids for encoding in tokenizer.encode_batch(some)]
        lengths = np.array([len(row) for row in rows])
        order, best = lengths.argsort(), np.zeros(len(rows), np.int64)
        for first in range(0, len(rows), batch):
            chosen = order[first : first + batch]
            mask = np.arange(lengths[chosen].max()) < lengths[chosen, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate([rows[index] for index in chosen])
            feed = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
            best[chosen] = session.run(None, feed)[0].argmax(axis=1)
        seconds = time.perf_counter() - start
        time.sleep(0.2)  # Until its threads stop spinning.
        return seconds, best

    timed(texts[:8], 8)
    size = min((4, 8, 16, 32), key=lambda batch: timed(texts[: len(texts) // 3], batch)[0])
    return f"Python ONNX Runtime, sorted batches of {size}", lambda: timed(texts, size)


def ortune(model: Path, corpus: Path, plan: Path) -> Callable[[], Outcome]:
    command: Command = [ORTUNE, "classify", model, corpus, "--plan", plan, "--json"]

    def timed() -> Outcome:
        result = run_json(command)
        best = [each["classes"][0]["index"] for each in result["results"]]
        return result["seconds"], np.array(best)

    return timed


def compare(scratch: Path, rounds: int, budget: float) -> bool:
    model = folder_from("export_models.py", "text-classification", MODEL)
    texts = corpora.build()["short"]
    corpus = write_corpus(scratch / "timed.jsonl", texts)
    others = write_corpus(scratch / "others.jsonl", corpora.build(others=True)["short"])

    say("tuning")
    options: Command = ["--budget", str(budget), "--plan", "none", "--json"]
    report = run_json([ORTUNE, "tune", model, "--inputs", others, *options])
    theirs, timed = peer(model, texts)
    contenders = {theirs: timed}
    for level, plan in saved_plans(report).items():
        contenders[f"ortune, {level}"] = ortune(model, corpus, plan)

    seconds, labels = interleave(contenders, rounds)

    same = {name: float(np.mean(labels[name] == labels[theirs])) for name in contenders}
    print(f"\n## {len(texts)} texts\n\n| | texts/s | speed | same label |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratio = "" if name == theirs else speedup(seconds[theirs], times)
        print(
            f"| {name} | {len(texts) / statistics.fmean(times):.1f} | {ratio} | {same[name]:.2%} |"
        )
    print()
    # Where no lower precision passes the gate, `close` runs the exact plan.
    close = "ortune, close" if "ortune, close" in seconds else "ortune, exact"
    gain = speedup(seconds[theirs], seconds[close]).value
    results = [
        check(gain >= TARGET, f"at close, ortune is {gain:.2f}x; the target is {TARGET:.2f}x"),
        check(same[close] >= SAME_LABELS, f"{same[close]:.2%} of unseen texts keep their label"),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench classify", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=5, metavar="N")
    parser.add_argument("--budget", type=float, default=240, help="for tune (default: %(default)s)")
    args = parser.parse_args()
    use_own_store()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if compare(Path(folder), args.rounds, args.budget) else 3


if __name__ == "__main__":
    sys.exit(main())
