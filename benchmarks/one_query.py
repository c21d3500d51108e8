"""The part of the embedding benchmark that times one query: in a loaded model, and as a process."""

import statistics
from pathlib import Path

import numpy as np

import corpora
from harness import MINILM, ORTUNE, check, write_corpus
from measure import Command, Peer, run_json, speedup, whole_process

QUERY = "How do I read a file line by line?"
LATENCY_TARGET = {False: 2.0, True: 2.5}  # Without and with VNNI.
PROCESS_TARGET = 8


def compare_latency(plan: Path, plain: Peer, rounds: int) -> bool:
    texts = corpora.build()["short"][:400]
    corpus = write_corpus(plan.with_name("queries.jsonl"), texts)
    ortune: Command = [ORTUNE, "bench", MINILM, "--inputs", corpus, "--plan", plan, "--json"]
    theirs, ours = [], []
    for _ in range(rounds):
        latencies = plain.asker(corpus=str(corpus), output=None)()["latencies"]
        theirs.append(float(np.percentile(latencies, 95)))
        report = run_json(
            [*ortune, "--streams", "1", "--batch", "1", "--iterations", str(len(texts))]
        )
        ours.append(report["rows"][0]["latency_seconds"]["p95"])
    target = LATENCY_TARGET[any("vnni" in each for each in report["machine"]["features"])]
    ratio = speedup(theirs, ours)
    return check(
        ratio.value >= target,
        f"p95 is {1000 * statistics.fmean(ours):.2f} ms, and {1000 * statistics.fmean(theirs):.2f} "
        f"with plain ONNX Runtime: {ratio}; the target is {target:.2f}x",
    )


def compare_processes(plan: Path, fastembed: Command, rounds: int) -> list[bool]:
    commands: list[Command] = [
        [*fastembed, "--query", QUERY],
        [ORTUNE, "embed", MINILM, "--plan", plan, "--text", QUERY, "--quiet"],
    ]
    runs = np.array([[whole_process(each) for each in commands] for _ in range(3 * rounds + 1)])[1:]
    ratio = speedup(list(runs[:, 0, 0]), list(runs[:, 1, 0]))
    (their_seconds, their_bytes), (seconds, peak) = runs.mean(axis=0)
    return [
        check(
            ratio.value >= PROCESS_TARGET,
            f"the whole process takes {1000 * seconds:.0f} ms, and fastembed's "
            f"{1000 * their_seconds:.0f}: {ratio}; the target is {PROCESS_TARGET:.2f}x",
        ),
        check(
            peak <= their_bytes / 2,
            f"it peaks at {peak / 1e6:.0f} MB, and fastembed's at {their_bytes / 1e6:.0f}",
        ),
    ]


def compare(plan: Path, plain: Peer, fastembed: Command, rounds: int) -> list[bool]:
    print("\n## One short query\n")
    return [compare_latency(plan, plain, rounds), *compare_processes(plan, fastembed, rounds)]
