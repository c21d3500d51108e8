"""Tuned ortune beside ONNX Runtime and OpenVINO, each at its best streams and batch size."""

import argparse
import dataclasses
import functools
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import ortune
import stock
from cases import FOLDER, LEAST_COSINE, MEAN_COSINE, SAME_COSINE, Case
from harness import check, saved_plans, say
from measure import Ratio, interleave, speedup, turn
from peers import confined_threads

STOCK, OPENVINO = "ONNX Runtime", "OpenVINO"
CORES = confined_threads() or os.cpu_count() or 1

# A description, and what runs that way.
Setting = tuple[str, stock.Run]


def parser_for(
    name: str, description: str, names: str, budget: str, rounds: int = 6
) -> argparse.ArgumentParser:
    """`names` lists the rows if there are several, and `budget` says what the default is."""
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=description)
    if names:
        parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--budget", type=float, help=f"for tune, in seconds (default: {budget})")
    parser.add_argument(
        "--rounds",
        type=int,
        choices=range(2, 100),
        default=rounds,
        metavar="N",
        help=f"(default: {rounds})",
    )
    parser.add_argument("--reuse", action="store_true", help="take an earlier run's plans, if any")
    return parser


def named_for(name: str, inputs: Iterable[bytes]) -> str:
    """A name for plans, so that they are reused only for the same inputs."""
    return f"{name}-{functools.reduce(lambda crc, each: zlib.crc32(each, crc), inputs, 0):08x}"


def tuned_plans(
    name: str, case: Case, tune: Mapping[str, Any], args: argparse.Namespace
) -> dict[str, Path]:
    """Their files, by accuracy level. `tune` has the inputs, and any other options."""
    return plans_of(name, case.model, {**case.options, **tune, "task": case.task}, args)


def plans_of(
    name: str, model: Path, tune: Mapping[str, Any], args: argparse.Namespace
) -> dict[str, Path]:
    """The same without a case, so `tune` also has the task."""
    folder = FOLDER / f"plans-{name}-{os.environ.get('ORTUNE_KERNELS', 'fastest')}"
    if not (args.reuse and folder.exists()):
        say(f"tuning {name}")
        options: dict[str, Any] = {**tune, "plan": "none"}
        if args.budget:
            options["budget"] = args.budget
        report = ortune.tune(model, **options)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / "report").write_text(json.dumps(report))
        for level, path in saved_plans(report).items():
            shutil.copy(path, folder / f"{level}.json")
    return {path.stem: path for path in sorted(folder.glob("*.json"), reverse=True)}


def peer_settings(case: Case, load: stock.Load) -> Iterator[Setting]:
    for streams in sorted({1, CORES}):
        pipeline = case.pipeline(CORES // streams, load=load)
        for size in case.careful_sizes:
            yield f"streams {streams}, batch {size}", stock.careful(pipeline, streams, size)


def at_its_best(settings: list[Setting], items: Any) -> Setting:
    """All get a turn, and the best three get another."""
    best = sorted(settings, key=lambda each: turn(each[1], items)[0])[:3]
    return min(best, key=lambda each: turn(each[1], items)[0])


def race(
    runs: dict[str, stock.Run], take: Callable[[float], Any], rounds: int, keep: bool = True
) -> tuple[Any, Any]:
    """Each one's seconds by round, and its answers if they are kept. Rounds differ in inputs."""
    jobs = [take((number + 0.5) / rounds)[0] for number in range(rounds)]
    answers: dict[str, list[Any]] = {who: [] for who in runs}

    def next_turn(who: str, waiting: Iterator[Any]) -> tuple[float, None]:
        seconds, answer = turn(runs[who], next(waiting))
        if keep:
            answers[who].extend(answer)
        return seconds, None

    turns = {who: functools.partial(next_turn, who, iter(jobs)) for who in runs}
    return interleave(turns, rounds)[0], answers


@dataclasses.dataclass(frozen=True)
class Result:
    runs: dict[str, stock.Run]  # Of each peer, only its best setting.
    labels: dict[str, str]
    rates: dict[str, float]
    peer: str  # The fastest.
    ratios: dict[str, Ratio]
    answers: dict[str, list[Any]]

    def show(self, title: str, columns: dict[str, dict[str, str]]) -> None:
        """Each further column has a heading, and a cell for each contender."""
        rows = [["", "inputs/s", f"Over {self.peer}", *columns], ["---"] * (3 + len(columns))]
        for who, label in self.labels.items():
            cells = [column[who] for column in columns.values()]
            rows.append([label, f"{self.rates[who]:.2f}", str(self.ratios[who]), *cells])
        print(f"\n## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows))

    def meets(self, name: str, level: str, target: float) -> bool:
        if level not in self.ratios:
            return check(False, f"{name} has no plan at `{level}`; the target is {target}x")
        ratio = self.ratios[level]
        return check(
            ratio.value >= target, f"{name} at `{level}`: {ratio}; the target is {target}x"
        )


def decide(
    chosen: dict[str, Setting],
    ours: dict[str, stock.Run],
    take: Callable[[float], Any],
    rounds: int,
    keep: bool = True,
) -> Result:
    """Races each peer's chosen setting and each of ortune's levels. `take` counts inputs."""
    runs = {who: run for who, (_, run) in chosen.items()} | ours
    seconds, answers = race(runs, take, rounds, keep)
    peer, count = min(chosen, key=lambda who: sum(seconds[who])), take(0)[1]
    return Result(
        runs,
        {who: f"{who}, {chosen[who][0]}" if who in chosen else f"ortune, {who}" for who in runs},
        {who: count * rounds / sum(times) for who, times in seconds.items()},
        peer,
        {who: speedup(seconds[peer], times) for who, times in seconds.items()},
        answers,
    )


def cosine_columns(found: dict[str, Any]) -> dict[str, dict[str, str]]:
    """For `Result.show`, from each contender's cosines with the peer."""
    return {
        "Mean cosine": {who: f"{each.mean():.5f}" for who, each in found.items()},
        "Worst": {who: f"{each.min():.5f}" for who, each in found.items()},
    }


def same_vectors(level: str, found: Any) -> bool:
    """`found` has the cosines with the peer."""
    mean, least = (SAME_COSINE,) * 2 if level == "exact" else (MEAN_COSINE, LEAST_COSINE)
    return check(
        found.mean() >= mean and found.min() >= least,
        f"at `{level}`, the mean cosine is at least {mean}, and the worst at least {least}",
    )
