"""Times ortune with no plan beside Python's ONNX Runtime with every option at its default, on
small and large amounts of work.

Run it with `./dev bench defaults`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import functools
import statistics
import sys
from collections.abc import Iterator
from typing import Any

import stock
from cases import CASES, Case, agreement, corpus
from harness import check, read_corpus, use_own_store
from measure import interleave, speedup, turn

TARGET = 0.97
TURN_SECONDS = 0.1
LEAST_ROUNDS = 4


def jobs() -> Iterator[tuple[str, Case, dict[str, Any]]]:
    """Each model, with the inputs of its calls by name."""
    short = read_corpus(corpus("short"))
    long = sorted(read_corpus(corpus("code")), key=len)[-3:]
    texts = {"one short text": short[:1], "one long text": long[:1], "three long texts": long}
    yield "minilm", CASES["minilm"](), texts | {"500 texts": short[:500]}
    for name, counts in {
        "resnet18": {"one picture": 1, "three pictures": 3, "64 pictures": 64},
        "chess": {"one call of 8 rows": 8},
        "whisper": {"one clip": 1, "three clips": 3},
    }.items():
        case = CASES[name]()
        yield name, case, {what: case.take(count, 0)[0] for what, count in counts.items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench defaults", description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=4, help="for each row (default: %(default)s)"
    )
    args = parser.parse_args()
    use_own_store()
    ratios = {}
    print("| Model | Work | ONNX Runtime, ms | ortune, ms | Speed | Answers |")
    print("|---|---|---|---|---|---|")
    for name, case, calls in jobs():
        runs = {"theirs": stock.plain(case.pipeline), "ours": case.load("none")[0]}
        for what, items in calls.items():
            once = statistics.fmean(turn(run, items)[0] for run in runs.values())  # A warm-up too.
            repeats = max(1, round(TURN_SECONDS / once))
            rounds = max(LEAST_ROUNDS, round(args.seconds / (repeats * once + 0.07) / 4) * 2)
            turns = {who: functools.partial(turn, run, items, repeats) for who, run in runs.items()}
            seconds, answers = interleave(turns, rounds)
            ratio = ratios[f"{name}, {what}"] = speedup(seconds["theirs"], seconds["ours"])
            times = " | ".join(f"{statistics.median(each) * 1e3:.1f}" for each in seconds.values())
            same = agreement(answers["ours"], answers["theirs"])
            print(f"| {name} | {what} | {times} | {ratio} | {same} |", flush=True)
    print()
    results = [
        check(ratio.value >= TARGET, f"{what}: {ratio}; the target is {TARGET}x")
        for what, ratio in ratios.items()
    ]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
