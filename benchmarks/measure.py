"""Running programs, and comparing their times."""

import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

# A child's peak memory starts at that of the process that forked it, so a small one does the fork.
WHOLE_PROCESS = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
print([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit])
"""

Command = Sequence[str | Path]
Answer = TypeVar("Answer")


def run_json(command: Command) -> Any:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return json.loads(result.stdout)


def whole_process(command: Command) -> list[float]:
    """Its seconds, and its peak memory in bytes."""
    return list(run_json([sys.executable, "-c", WHOLE_PROCESS, *command]))


@dataclass(frozen=True)
class Peer:
    """A process that answers each line of JSON with one."""

    process: "subprocess.Popen[str]"

    def asker(self, **request: Any) -> Callable[[], Any]:
        def ask() -> Any:
            assert self.process.stdout
            print(json.dumps(request), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline() or sys.exit("a peer has failed"))

        return ask


def turn(run: Callable[[Any], Answer], items: Any, calls: int = 1) -> tuple[float, Answer]:
    """The seconds of a call in this process. It then waits until idle threads stop spinning."""
    start = time.perf_counter()
    for _ in range(calls):
        answer = run(items)
    seconds = time.perf_counter() - start
    time.sleep(0.07)
    return seconds / calls, answer


def interleave(
    contenders: Mapping[str, Callable[[], tuple[float, Answer]]], rounds: int
) -> tuple[dict[str, list[float]], dict[str, Answer]]:
    """Each one's seconds by round, and its last answer. Every other round runs in reverse order."""
    names = list(contenders)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    answers = {}
    for number in range(rounds):
        for name in reversed(names) if number % 2 else names:
            taken, answers[name] = contenders[name]()
            seconds[name].append(taken)
    return seconds, answers


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f}x ({self.low:.2f} to {self.high:.2f})"


def speedup(baseline: Sequence[float], candidate: Sequence[float]) -> Ratio:
    """The geometric mean of the rounds' ratios, with a 95% interval."""
    logs = [math.log(theirs / ours) for theirs, ours in zip(baseline, candidate, strict=True)]
    freedom = len(logs) - 1
    student = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}.get(
        freedom, 1.96 + 2.3723 / freedom + 2.8225 / freedom**2
    )
    mean = statistics.fmean(logs)
    margin = student * statistics.stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))
