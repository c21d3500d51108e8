"""Tuned ortune beside ONNX Runtime and OpenVINO, each at its best streams and batch size."""

import argparse
import functools
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import ortune
import stock
from cases import FOLDER, Case
from harness import saved_plans, say
from measure import interleave, turn
from peers import confined_threads

STOCK, OPENVINO = "ONNX Runtime", "OpenVINO"
CORES = confined_threads() or os.cpu_count() or 1

# A description, and what runs that way.
Setting = tuple[str, stock.Run]


def parser_for(name: str, description: str, names: str, budget: str) -> argparse.ArgumentParser:
    """`names` lists the rows, and `budget` says what the default is."""
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--budget", type=float, help=f"for tune, in seconds (default: {budget})")
    parser.add_argument(
        "--rounds", type=int, choices=range(2, 100), default=6, metavar="N", help="(default: 6)"
    )
    parser.add_argument("--reuse", action="store_true", help="take an earlier run's plans, if any")
    return parser


def tuned_plans(
    name: str, case: Case, tune: Mapping[str, Any], args: argparse.Namespace
) -> dict[str, Path]:
    """Their files, by accuracy level. `tune` has the inputs, and any other options."""
    folder = FOLDER / f"plans-{name}-{os.environ.get('ORTUNE_KERNELS', 'fastest')}"
    if not (args.reuse and folder.exists()):
        say(f"tuning {name}")
        options: dict[str, Any] = {**case.options, **tune, "task": case.task, "plan": "none"}
        if args.budget:
            options["budget"] = args.budget
        report = ortune.tune(case.model, **options)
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
