"""Runs `tune` with no budget, and compares its plan with an exhaustive search and with Python's
ONNX Runtime set up with care, on inputs that it never saw.

Run it with `./dev bench tuner`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

from cases import CASES, FOLDER, Case, agreement
from exhaustive import Contender, Json, Search, form_of
from harness import ORTUNE, check, say, use_own_store
from measure import Ratio, speedup, turn

OF_BEST, OF_CAREFUL = 0.93, 0.97
TURN_SECONDS = 0.5
LEAST_ROUNDS, MOST_ROUNDS = 4, 20


def with_whole_plans(report: Json) -> Json:
    """The report leaves out the parameters of rewrites, so its plans are taken from the store."""
    stored = [json.loads(at.read_text()) for at in Path(report["saved_to"]).parent.glob("*.json")]
    by_time = {plan["measured"]["tuned_at_ms"]: plan for plan in stored}
    plan, *stricter = (
        by_time[each["measured"]["tuned_at_ms"]]
        for each in [report["plan"], *report["stricter_plans"]]
    )
    return report | {"plan": plan, "stricter_plans": stricter}


def tuned(name: str, case: Case, args: argparse.Namespace) -> Json:
    path = FOLDER / f"{name}-report.json"
    if not (args.reuse and path.exists()):
        command = [str(ORTUNE), "tune", str(case.model), *case.flags(), "--plan", "none", "--json"]
        command += ["--budget", str(args.budget)] if args.budget else []
        say(shlex.join(command))
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"tune exited with {result.returncode}: {result.stdout}")
        path.write_text(json.dumps(with_whole_plans(json.loads(result.stdout))))
    return dict(json.loads(path.read_text()))


def switches() -> list[str]:
    """The settings that are on or off."""
    usage = subprocess.check_output([ORTUNE, "tune", "--help"], text=True)
    names = ("spinning", "arena", "memory_pattern", "lend_threads")
    return [name for name in names if f"--{name.replace('_', '-')}" in usage]


def final_rounds(
    search: Search, contenders: list[Contender], seconds: float
) -> tuple[dict[Contender, list[float]], dict[Contender, Any]]:
    """Each one's seconds for a unit by round, and its last answers. A round's work is the same for
    all, and the rounds are spread evenly over the corpus."""
    units = search.units(TURN_SECONDS, max(each.fill for each in contenders))
    affordable = round(seconds / (len(contenders) * (units / search.rate + 0.1)) / 2) * 2
    rounds = min(MOST_ROUNDS, max(LEAST_ROUNDS, affordable))
    say(f"  {rounds} final rounds")
    times: dict[Contender, list[float]] = {each: [] for each in contenders}
    answers = {}
    for number in range(rounds):
        items, taken = search.case.take(units, (number + 0.5) / rounds)
        for each in reversed(contenders) if number % 2 else contenders:
            spent, answers[each] = turn(search.ready(each), items)
            times[each].append(spent / taken)
    return times, answers


def claims(report: Json, budget: float | None) -> tuple[str, str]:
    """The time that `tune` took and announced, and the speed-up that it claimed."""
    measured = report["plan"]["measured"]
    allowed = f"{budget:.0f} s given" if budget else f"{report['budget_seconds']:.0f} s announced"
    claimed = measured.get("over_careful")
    return (
        f"{report['seconds']:.0f} s ({allowed})",
        str(Ratio(**claimed)) if claimed else "nothing",
    )


def compare(name: str, args: argparse.Namespace, scratch: Path) -> tuple[bool, str]:
    """Prints one model's results. Returns whether it met the targets, and its summary."""
    case = CASES[name]()
    report = tuned(name, case, args)
    start = time.perf_counter()
    search = Search(case, report, scratch, switches())
    plan, finalists, careful = search.plan, search.finalists(), search.careful()
    # The plan runs in the middle, so that each of the others is near it in time.
    order = [*finalists[::2], plan, careful, *finalists[1::2]]
    times, answers = final_rounds(search, order, args.seconds)
    ratios = {each: speedup(times[each], times[plan]) for each in [*finalists, careful]}
    of_best = min((ratios[each] for each in finalists), key=lambda ratio: ratio.value)
    took, claimed = claims(report, args.budget)

    unit = "tokens" if case.counts_tokens else "inputs"
    print(f"\n## {name}\n\n| | {unit}/s | The plan's speed over it | Answers beside the plan's |")
    print("|---|---|---|---|")
    labels = {plan: "The plan: ", careful: "ONNX Runtime: "}
    for each in [plan, *finalists, careful]:
        same = "" if each is plan else agreement(answers[each], answers[plan])
        rate = 1 / statistics.fmean(times[each])
        print(
            f"| {labels.get(each, '')}{each.name} | {rate:.1f} | {ratios.get(each, '')} | {same} |"
        )
    print(f"\n`tune` took {took}, and claimed {claimed} over ONNX Runtime set up with care.")
    print(
        f"The search took {time.perf_counter() - start:.0f} s. It timed {len(search.timed)} "
        f"candidates, of the forms {', '.join(f'`{form_of(form)}`' for form in search.forms)}. "
        f"The table is from {len(times[plan])} further rounds."
    )
    print(*(f"{note}.\n" for note in search.notes), sep="")
    results = [
        check(value.value >= target, f"{name}'s plan is {value} {what}; the target is {target}x")
        for value, what, target in (
            (of_best, "the best of the search", OF_BEST),
            (ratios[careful], "ONNX Runtime set up with care", OF_CAREFUL),
        )
    ]
    cells = [plan.name, took, of_best, ratios[careful], claimed]
    return all(results), " | ".join(map(str, cells))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench tuner", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--budget", type=float, help="for tune, in seconds (default: none)")
    parser.add_argument("--reuse", action="store_true", help="take an earlier run's plan, if any")
    parser.add_argument(
        "--seconds", type=float, default=35, help="for the final rounds (default: %(default)s)"
    )
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CASES]:
        parser.error(f"there is no model {unknown[0]}; choose from {', '.join(CASES)}")
    use_own_store()
    results = {}
    for name in args.names or CASES:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                results[name] = compare(name, args, Path(scratch))
        except Exception:
            traceback.print_exc()
            print(f"\n## {name}\n")
            results[name] = check(False, f"{name} could not be measured"), "failed | | | |"
    print("\n## Summary\n")
    print("| Model | Plan | Tuning | Over the search's best | Over care | Claimed | Targets |")
    print("|---|---|---|---|---|---|---|")
    for name, (met, summary) in results.items():
        print(f"| {name} | {summary} | {'met' if met else 'MISSED'} |")
    return 0 if all(met for met, _ in results.values()) else 3


if __name__ == "__main__":
    sys.exit(main())
