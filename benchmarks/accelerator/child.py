"""One contestant on one workload, in a process of its own. It answers each line of JSON with one.

An error ends the process, since a GPU's context may not survive one.
"""

import abc
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accelerator.workloads import Row, answer_at, calls_of, checked_places
from measure import turn

# Takes the inputs of one call, in the host's memory, and gives their answers there.
Run = Callable[[Any], Any]
# For each form of the model, a function that loads each of its settings. The likeliest come first.
Settings = dict[str, dict[str, Callable[[], Run]]]


@dataclass(frozen=True)
class Job:
    module: str  # The one in this package that has the contestant's `enter(job)`.
    workload: str
    folder: str
    provider: str
    options: dict[str, Any] = field(default_factory=dict)


class Contestant(abc.ABC):
    """Its constructor may run while others do, so it must time nothing."""

    version = ""  # It stays empty if the contestant cannot use this device at all.

    def __init__(self, job: Job) -> None:
        self.job, self.folder = job, Path(job.folder)

    def tune(self, _rows: list[Row]) -> Any:
        """Has the machine to itself. What it returns goes into the JSON."""
        return None

    @abc.abstractmethod
    def settings(self, row: Row) -> Settings: ...

    def describe(self, _row: Row) -> str:
        """What is known of a setting only once it has been loaded."""
        return ""


def serve(contestant: Contestant, reply: Callable[[Any], None]) -> None:
    @functools.lru_cache(maxsize=1)
    def loaded(row: Row, form: str, setting: str) -> Run:
        return contestant.settings(row)[form][setting]()

    inputs = functools.cache(calls_of)
    reply(contestant.version)
    for request in map(json.loads, sys.stdin):
        rows = [Row(**each | {"joined": tuple(each["joined"])}) for each in request["rows"]]
        row = rows[0]
        if request["do"] == "tune":
            reply(contestant.tune(rows))
        elif request["do"] == "list":
            reply({form: [*each] for form, each in contestant.settings(row).items()})
        elif request["do"] == "check":
            calls = inputs(row, contestant.folder, request["turn"])
            some = [calls[call][place] for call, place in checked_places(row)]
            result = loaded(row, *request["setting"])(some)
            reply([answer_at(row.workload, result, place) for place in range(len(some))])
        else:
            run = loaded(row, *request["setting"])
            calls = inputs(row, contestant.folder, request["turn"])
            seconds, results = turn(lambda each: [*map(run, each)], calls)  # noqa: B023
            places = checked_places(row)
            answers = [answer_at(row.workload, results[call], place) for call, place in places]
            reply({"seconds": seconds, "answers": answers, "detail": contestant.describe(row)})


def main(job: Job) -> None:
    # Libraries print, also from C++.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def send(**message: Any) -> None:
        print(json.dumps(message), file=replies, flush=True)

    try:
        contestant = importlib.import_module(f"accelerator.{job.module}").enter(job)
        serve(contestant, lambda answer: send(answer=answer))
    except Exception as error:
        sys.excepthook(*sys.exc_info())
        send(error=f"{type(error).__name__}: {error}")
    os._exit(0)  # Unloading a GPU's libraries is slow, and can crash.


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])))
