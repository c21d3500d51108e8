"""Times ortune, plain ONNX Runtime and fastembed on all-MiniLM-L6-v2, and ortune's peak memory.

Run it with `./dev bench`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import corpora
from measure import Command, Ratio, peak_megabytes, run_json, speedup

HERE = Path(__file__).resolve().parent
ORTUNE = HERE.parent / "build/bin/ortune"
STORE = HERE.parent / ".cache/bench-store"
MODEL = "hf:Xenova/all-MiniLM-L6-v2"

PLAIN, FASTEMBED, DEFAULTS, TUNED = (
    "plain ONNX Runtime",
    "fastembed",
    "ortune, no plan",
    "ortune, tuned",
)
TARGET_OVER_PLAIN = {"short": 4.0, "code": 2.7}
TARGET_OVER_FASTEMBED = 1.1
SHARE_WITHOUT_PLAN = 0.9
MEMORY_LIMIT_MB = 300
MEMORY_NOISE_MB = 5


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def write_corpus(path: Path, texts: Iterable[str]) -> Path:
    path.write_text("".join(json.dumps(text) + "\n" for text in texts))
    return path


def check(holds: bool, claim: str) -> bool:
    print(f"- {'met' if holds else 'MISSED'}: {claim}", flush=True)
    return holds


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
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Returns each contender's seconds by round, and its worst error against the first one."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    vectors = {}
    for number in range(rounds):
        for name in reversed(commands) if number % 2 else commands:
            seconds[name].append(run_json(commands[name])["seconds"])
            vectors[name] = np.load(output)
        say(f"round {number + 1}: " + ", ".join(f"{k} {v[-1]:.2f} s" for k, v in seconds.items()))
    reference = next(iter(vectors.values()))
    errors = {k: float(np.linalg.norm(v - reference, axis=1).max()) for k, v in vectors.items()}
    return seconds, errors


def compare_speed(name: str, texts: list[str], scratch: Path, rounds: int, budget: float) -> bool:
    corpus = write_corpus(scratch / f"{name}.jsonl", texts)
    plan, output = scratch / "plan.json", scratch / "vectors.npy"
    commands = contenders(corpus, plan, output)

    say(f"tuning on {name}")
    start = time.perf_counter()
    options: Command = ["--accuracy", "exact", "--budget", str(budget), "--plan", "none", "--json"]
    report = run_json([ORTUNE, "tune", MODEL, "--inputs", corpus, "-o", plan, *options])
    tuning_seconds = time.perf_counter() - start
    seconds, errors = race(commands, output, rounds)

    machine = report["plan"]["machine"]
    print(f"\n## {name}: {len(texts)} texts; {machine['cores']} cores of {machine['cpu']}\n")
    print("| | texts/s | against plain | against fastembed | worst error |\n|---|---|---|---|---|")
    for who, times in seconds.items():
        ratios = ["" if who == p else str(speedup(seconds[p], times)) for p in (PLAIN, FASTEMBED)]
        rate = len(texts) / statistics.fmean(times)
        print(f"| {who} | {rate:.1f} | {' | '.join(ratios)} | {errors[who]:.0e} |")
    print(f"\nPlan: {json.dumps(report['plan']['settings'])}\n")

    results = [check(max(errors.values()) <= 1e-4, "every contender gives the same vectors")]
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
    parser.add_argument("--budget", type=float, default=60, help="for tune (default: %(default)s)")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("an interval needs at least 2 rounds")

    for variable in [name for name in os.environ if name.startswith("ORTUNE_")]:
        del os.environ[variable]
    os.environ["ORTUNE_HOME"] = str(STORE)
    shutil.rmtree(STORE / "plans", ignore_errors=True)
    texts = corpora.build()
    with tempfile.TemporaryDirectory() as folder:
        results = [
            compare_memory(texts["short"], Path(folder))
            if part == "memory"
            else compare_speed(part, texts[part], Path(folder), args.rounds, args.budget)
            for part in args.only or parts
        ]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
