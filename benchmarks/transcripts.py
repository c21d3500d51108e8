"""What the speech benchmarks share: tuning on other clips, racing programs, and counting words."""

import re
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import ORTUNE, folder_from, saved_plans, say
from measure import Command, interleave, run_json, speedup


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def changed_words(reference: list[str], texts: list[str]) -> int:
    """Those that are changed, added or lost. Case and punctuation do not count."""
    errors = 0
    for right, given in zip(map(words_of, reference), map(words_of, texts), strict=True):
        row = list(range(len(given) + 1))
        for word in right:
            above, row = row, [row[0] + 1]
            for at, other in enumerate(given):
                row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
        errors += row[-1]
    return errors


def texts_of(result: Any) -> list[str]:
    return [each["text"] for each in result["results"]]


def tuned_plans(model: Path, level: str, budget: float | None, *flags: str) -> dict[str, Path]:
    """By accuracy level. They are tuned on sentences that no other set of clips has."""
    clips = folder_from("speech_clips.py", "tuning")
    say("tuning")
    command: Command = [ORTUNE, "tune", model, "--inputs", clips, "--accuracy", level, *flags]
    limit = [] if budget is None else ["--budget", str(budget)]
    report = run_json([*command, *limit, "--json", "--plan", "none"])
    say(f"tuned in {report['seconds']:.0f} s, to `{report['plan']['accuracy']}`")
    return saved_plans(report)


def fastest_setting(start: Command, cores: int, batches: Iterable[int]) -> Command:
    """Completes a peer's command. It tries a worker for each core and one for all."""
    seconds = {}
    for batch in batches:
        for workers in {cores, 1}:
            setting = (str(workers), str(cores // workers), str(batch))
            seconds[setting] = run_json([*start, *setting])["seconds"]
            say(f"{start[-1]}; workers, threads and batch {setting}: {seconds[setting]:.2f} s")
    return [*start, *min(seconds, key=lambda setting: seconds[setting])]


@dataclass(frozen=True)
class Race:
    seconds: dict[str, list[float]]
    results: dict[str, Any]  # Of the last round.

    def mean(self, name: str) -> float:
        return statistics.fmean(self.seconds[name])

    def gain(self, name: str, over: str) -> float:
        return speedup(self.seconds[over], self.seconds[name]).value

    def ratio(self, name: str, over: str) -> str:
        return "" if name == over else str(speedup(self.seconds[over], self.seconds[name]))

    def changed(self, name: str, reference: str) -> int:
        return changed_words(texts_of(self.results[reference]), texts_of(self.results[name]))

    def words(self, name: str) -> int:
        return len(words_of(" ".join(texts_of(self.results[name]))))


def race(commands: Mapping[str, Command], rounds: int) -> Race:
    def timed(name: str) -> tuple[float, Any]:
        result = run_json(commands[name])
        say(f"{name}: {result['seconds']:.2f} s")
        return result["seconds"], result

    return Race(*interleave({name: partial(timed, name) for name in commands}, rounds))
