"""Times ortune, plain ONNX Runtime and fastembed on all-MiniLM-L6-v2, and ortune's peak memory.

Run it with `./dev bench`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import corpora
from harness import HERE, ORTUNE, check, say, use_own_store, write_corpus
from measure import Command, Ratio, peak_megabytes, run_json, speedup
from peers import Vectors

MODEL = "hf:Xenova/all-MiniLM-L6-v2"

PLAIN, FASTEMBED, DEFAULTS, TUNED, CLOSE = (
    "plain ONNX Runtime",
    "fastembed",
    "ortune, no plan",
    "ortune, exact",
    "ortune, close",
)
TARGET_OVER_PLAIN = {"short": 4.0, "code": 2.7}
TARGET_OVER_FASTEMBED = 1.1
TARGET_AT_CLOSE = 1.4
SHARE_WITHOUT_PLAN = 0.9
MEMORY_LIMIT_MB = 300
MEMORY_NOISE_MB = 5


def contenders(corpus: Path, plan: Path, output: Path) -> dict[str, Command]:
    """Each writes its vectors to `output` and prints the seconds that it took after loading."""
    probe = run_json([ORTUNE, "embed", MODEL, "--text", "x", "--json", "--plan", "none"])
    folder = Path(probe["model"]["path"]).parent.parent
    rest: Command = [folder, str(probe["max_tokens"]), corpus, output]
    ortune: Command = [ORTUNE, "embed", MODEL, corpus, "-o", output, "--json", "--plan"]
    return {
        PLAIN: [sys.executable, HERE / "peers.py", "plain", *rest],
        FASTEMBED: [sys.executable, HERE / "peers.py", "fastembed", *rest],
        DEFAULTS: [*ortune, "none"],
        TUNED: [*ortune, plan],
    }


def race(
    commands: dict[str, Command], output: Path, rounds: int
) -> tuple[dict[str, list[float]], dict[str, Vectors]]:
    """Returns each contender's seconds by round, and its vectors."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    vectors = {}
    for number in range(rounds):
        for name in reversed(commands) if number % 2 else commands:
            seconds[name].append(run_json(commands[name])["seconds"])
            vectors[name] = np.load(output)
        say(f"round {number + 1}: " + ", ".join(f"{k} {v[-1]:.2f} s" for k, v in seconds.items()))
    return seconds, vectors


def neighbours_kept(reference: Vectors, vectors: Vectors) -> float:
    before, after = (np.argsort(-each @ each.T)[:, 1:11] for each in (reference, vectors))
    return statistics.fmean(len(set(a) & set(b)) / 10 for a, b in zip(before, after, strict=True))


def check_close(
    command: Command, output: Path, seconds: dict[str, list[float]], vectors: dict[str, Vectors]
) -> list[bool]:
    cosines = (vectors[CLOSE] * vectors[PLAIN]).sum(axis=1)
    mean, worst = cosines.mean(), cosines.min()
    run_json([*command, "--batch", "1"])
    alone = (vectors[CLOSE] * np.load(output)).sum(axis=1).min()
    ratio = speedup(seconds[FASTEMBED], seconds[CLOSE]).value
    return [
        check(mean >= 0.997 and worst >= 0.99, f"{CLOSE} has cosine {mean:.4f}, worst {worst:.4f}"),
        check(alone >= 0.9999, f"its texts alone and batched agree to cosine {alone:.6f}"),
        check(
            ratio >= TARGET_AT_CLOSE,
            f"it is {ratio:.2f}x {FASTEMBED}; the target is {TARGET_AT_CLOSE:.2f}x",
        ),
    ]


def compare_speed(
    name: str, texts: list[str], others: list[str], scratch: Path, rounds: int, budget: float
) -> bool:
    corpus = write_corpus(scratch / f"{name}.jsonl", texts)
    plan, close, output = scratch / "plan.json", scratch / "close.json", scratch / "vectors.npy"
    commands = contenders(corpus, plan, output)
    commands[CLOSE] = [*commands[TUNED][:-1], close]

    say(f"tuning on other texts like {name}, at close")
    tune: Command = [ORTUNE, "tune", MODEL, "--plan", "none", "--json", "--inputs"]
    samples = write_corpus(scratch / "others.jsonl", others)
    lossy = run_json([*tune, samples, "--budget", str(2 * budget), "-o", close])
    say(f"tuning on {name}")
    start = time.perf_counter()
    report = run_json([*tune, corpus, "--accuracy", "exact", "--budget", str(budget), "-o", plan])
    tuning_seconds = time.perf_counter() - start
    seconds, vectors = race(commands, output, rounds)
    errors = {k: np.linalg.norm(v - vectors[PLAIN], axis=1).max() for k, v in vectors.items()}

    machine = report["plan"]["machine"]
    print(f"\n## {name}: {len(texts)} texts; {machine['cores']} cores of {machine['cpu']}\n")
    print("| | texts/s | against plain | against fastembed | worst error | top-10 kept |")
    print("|---|---|---|---|---|---|")
    for who, times in seconds.items():
        ratios = ["" if who == p else str(speedup(seconds[p], times)) for p in (PLAIN, FASTEMBED)]
        rate = len(texts) / statistics.fmean(times)
        kept = neighbours_kept(vectors[PLAIN], vectors[who])
        print(f"| {who} | {rate:.1f} | {' | '.join(ratios)} | {errors[who]:.0e} | {kept:.0%} |")
    for each in (report, lossy):
        (row,) = (trial for trial in each["trials"] if trial["verdict"] == "chosen")
        print(
            f"\nPlan, in {each['seconds']:.0f} s: {row['rewrites']} {json.dumps(row['settings'])}"
        )
    print()

    results = check_close(commands[CLOSE], output, seconds, vectors)
    del errors[CLOSE]
    results.append(check(max(errors.values()) <= 1e-4, "the others all give the same vectors"))
    for who, share in ((TUNED, 1.0), (DEFAULTS, SHARE_WITHOUT_PLAN)):
        for peer, target in ((PLAIN, TARGET_OVER_PLAIN[name]), (FASTEMBED, TARGET_OVER_FASTEMBED)):
            ratio = speedup(seconds[peer], seconds[who]).value
            claim = f"{who} is {ratio:.2f}x {peer}; the target is {target * share:.2f}x"
            results.append(check(ratio >= target * share, claim))
    claimed = Ratio(**report["plan"]["measured"]["speedup"])
    again = speedup(seconds[PLAIN], seconds[TUNED])
    agree = claimed.low <= again.high and again.low <= claimed.high
    results.append(check(agree, f"tune claimed {claimed}; measured again, {again}"))
    results.append(
        check(tuning_seconds <= budget * 1.1, f"tune took {tuning_seconds:.1f} s of {budget:g} s")
    )
    return all(results)


def compare_memory(texts: list[str], scratch: Path) -> bool:
    print("\n## Peak memory of `ortune embed`\n")
    peaks = []
    for lines in (10_000, 100_000):
        say(f"embedding {lines} lines")
        # Numbered, so that no line repeats and the windows differ.
        many = (f"{text} {i}" for i, text in zip(range(lines), itertools.cycle(texts)))
        corpus = write_corpus(scratch / "many.jsonl", many)
        peaks.append(peak_megabytes([ORTUNE, "embed", MODEL, corpus, "-o", scratch / "many.npy"]))
    return check(
        max(peaks) < MEMORY_LIMIT_MB and peaks[1] - peaks[0] < MEMORY_NOISE_MB,
        f"{peaks[0]:.1f} MB for 10,000 lines and {peaks[1]:.1f} MB for 100,000; "
        f"the target is under {MEMORY_LIMIT_MB} MB, and flat",
    )


def main() -> int:
    parts = [*corpora.SIZES, "memory"]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run just this part")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--budget", type=float, default=60, help="for tune; twice that at close")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("an interval needs at least 2 rounds")

    use_own_store()
    texts, others = corpora.build(), corpora.build(others=True)
    with tempfile.TemporaryDirectory() as folder:
        results = [
            compare_memory(texts["short"], Path(folder))
            if part == "memory"
            else compare_speed(
                part, texts[part], others[part], Path(folder), args.rounds, args.budget
            )
            for part in args.only or parts
        ]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
