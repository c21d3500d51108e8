"""Drives the contestants' processes: finds each one's best setting, and races those."""

import contextlib
import dataclasses
import functools
import json
import os
import select
import subprocess
import sys
from pathlib import Path
from typing import Any

from accelerator.child import Job
from accelerator.workloads import TRIAL, WARM_UP, Row, error_of
from harness import say
from measure import interleave, speedup

HOPELESS = 2.5  # A form is dropped once a setting of it takes this many times the best time.


class Failure(Exception):
    pass


class Entrant:
    """A contestant's process. After a failure, the next request starts it again."""

    def __init__(self, job: Job, variables: dict[str, str], log: Path, patience: float) -> None:
        self.job, self.variables, self.log, self.patience = job, variables, log, patience
        self.process: subprocess.Popen[str] | None = None
        self.version = ""

    def start(self) -> None:
        command = [sys.executable, "-m", "accelerator.child", json.dumps(vars(self.job))]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | self.variables,
            )
        self.version = self.reply()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            with contextlib.suppress(BrokenPipeError):
                self.process.communicate()
        self.process = None

    def reply(self) -> Any:
        assert self.process
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], self.patience)[0]:
            message = {"error": f"no answer in {self.patience:.0f} s"}
        elif line := self.process.stdout.readline():
            message = json.loads(line)
        else:
            status, last = self.process.wait(), self.log.read_text(errors="replace")[-300:]
            message = {"error": f"it ended with status {status}: {last}"}
        if "error" in message:
            self.stop()
            raise Failure(" ".join(message["error"].split())[:600])
        return message["answer"]

    def ask(self, do: str, *rows: Row, **rest: Any) -> Any:
        if not self.process:
            self.start()
        assert self.process
        request = {"do": do, "rows": [vars(row) for row in rows], **rest}
        with contextlib.suppress(BrokenPipeError):  # `reply` says why.
            print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.reply()


def reference_answers(reference: Entrant, row: Row, rounds: int) -> dict[int, list[Any]]:
    """By turn."""
    ((form, settings),) = reference.ask("list", row).items()
    return {
        turn: reference.ask("check", row, setting=[form, settings[0]], turn=turn)
        for turn in (TRIAL, *range(rounds))
    }


@dataclasses.dataclass
class Race:
    """One row of the table."""

    row: Row
    seeded: bool
    reference: dict[int, list[Any]]
    results: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    def rate(self, seconds: float) -> float:
        return self.row.size * self.row.calls / seconds

    def trial(self, entrant: Entrant, setting: list[str]) -> dict[str, Any]:
        """It warms up on other inputs, so whatever is compiled for each new shape is timed."""
        try:
            entrant.ask("run", self.row, setting=setting, turn=WARM_UP)
            found = entrant.ask("run", self.row, setting=setting, turn=TRIAL)
        except Failure as failure:
            return {"setting": setting, "failure": str(failure)}
        error = error_of(self.row.workload, self.seeded, found["answers"], self.reference[TRIAL])
        if error.broken:
            return {"setting": setting, "failure": f"wrong answers: the error is {error.text}"}
        return {"setting": setting, "rate": self.rate(found["seconds"]), "error": error.text}

    def choose(self, who: str, entrant: Entrant) -> list[str]:
        """Its fastest setting that gives the right answers, which is left warm."""
        trials = self.results[who]["trials"] = []
        for form, settings in entrant.ask("list", self.row).items():
            for setting in settings:
                trials.append(tried := self.trial(entrant, [form, setting]))
                outcome = tried.get("failure") or f"{tried['rate']:,.2f}/s, {tried['error']}"
                say(f"  {who}, {form}{setting and ', '}{setting}: {outcome}")
                if tried.get("rate", 0) * HOPELESS <= max(each.get("rate", 0) for each in trials):
                    break
        best = max(trials, key=lambda each: each.get("rate", 0))
        if "failure" in best:
            raise Failure(best["failure"])
        if best is not trials[-1]:
            entrant.ask("run", self.row, setting=best["setting"], turn=WARM_UP)
        return list(best["setting"])

    def run(self, entrants: dict[str, Entrant], rounds: int) -> None:
        chosen: dict[str, list[str]] = {}
        turns: dict[str, list[Any]] = {who: [] for who in entrants}
        for who, entrant in entrants.items():
            self.results[who] = {}
            try:
                chosen[who] = self.choose(who, entrant)
            except Failure as failure:
                self.results[who]["failure"] = str(failure)

        def take_turn(who: str) -> tuple[float, None]:
            if "failure" in self.results[who]:
                return 0, None
            try:
                done = turns[who]
                done.append(entrants[who].ask("run", self.row, setting=chosen[who], turn=len(done)))
            except Failure as failure:
                self.results[who]["failure"] = str(failure)
                return 0, None
            return done[-1]["seconds"], None

        seconds = interleave({who: functools.partial(take_turn, who) for who in chosen}, rounds)[0]
        finished = [who for who in chosen if "failure" not in self.results[who]]
        reference = [answer for turn in range(rounds) for answer in self.reference[turn]]
        for who in finished:
            answers = [answer for turn in turns[who] for answer in turn["answers"]]
            error = error_of(self.row.workload, self.seeded, answers, reference)
            self.results[who] |= {
                "setting": ", ".join(filter(None, [*chosen[who], turns[who][-1]["detail"]])),
                "seconds": seconds[who],
                "rate": self.rate(sum(seconds[who]) / rounds),
                "error": error.text,
                "close": error.close,
            }
            if "ortune" in finished and who != "ortune":
                self.results[who]["ortune_over_it"] = vars(speedup(seconds[who], seconds["ortune"]))
