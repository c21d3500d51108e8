"""A search of every candidate that `tune` could have chosen, which uses none of its timings.

Each candidate is timed between two turns of the plan, since a machine's speed drifts.
"""

import functools
import json
import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import stock
from cases import Case
from harness import say
from measure import turn

REJECTED = ("inaccurate", "failed", "crashed", "hung")
SCREEN_SECONDS = 0.2
HOPELESS = 0.7
SURVIVORS, FINALISTS = 5, 3
MIDDLE = 0.5

Json = dict[str, Any]


def form_of(plan: Json) -> str:
    names = dict.fromkeys(each["name"] for each in plan["recipe"]["rewrites"])
    level = "" if plan["accuracy"] == "exact" else f" ({plan['accuracy']})"
    return ("+".join(names) or "as given") + level


def forms_of(report: Json) -> list[Json]:
    """A plan for each exact form that passed the gate, and each saved lossy plan."""
    plans = [*report["stricter_plans"], report["plan"]]
    exact = next(plan for plan in plans if plan["accuracy"] == "exact")
    passed = dict.fromkeys(
        trial["rewrites"] or ""
        for trial in report["trials"]
        if not trial["lossy"] and trial["verdict"] not in REJECTED
    )
    forms = [exact | {"recipe": {"rewrites": rewrites_in(text)}} for text in passed]
    return list({form_of(plan): plan for plan in [*forms, *plans]}.values())


def rewrites_in(text: str) -> list[Json]:
    """From a description such as `encoder fuse, decoder fuse`."""
    return [
        dict(zip(("name", "module"), reversed(each.split()), strict=False))
        for each in text.split(",")
        if each
    ]


@dataclass(eq=False)
class Contender:
    name: str
    load: Callable[[], stock.Run]
    fill: int  # The units that give each stream a full batch.
    plan: Json = field(default_factory=dict)
    ratios: list[float] = field(default_factory=list)  # Its speed over the plan's, by turn.
    loaded: stock.Run | None = None

    @property
    def score(self) -> float:
        return statistics.geometric_mean(self.ratios or [1])


def best_of(contenders: Iterable[Contender], count: int) -> list[Contender]:
    return sorted(contenders, key=lambda each: -each.score)[:count]


class Search:
    def __init__(self, case: Case, report: Json, scratch: Path, switches: list[str]) -> None:
        self.case, self.scratch, self.switches = case, scratch, switches
        self.forms = forms_of(report)
        self.key = "batch_tokens" if case.counts_tokens else "batch"
        self.defaults = case.load("none")[1]["settings"]
        self.cores = report["plan"]["machine"]["cores"]
        self.notes: list[str] = []
        self.timed: list[Contender] = []
        self.plan = self.contender(report["plan"], {})
        self.rate = 0.0  # The plan's, in units a second. It sets the length of turns.
        for _ in range(2):
            self.rate = self.time(self.plan)

    def size_of(self, settings: Json) -> int:
        return int(settings[self.key] or self.case.unlimited)

    def contender(self, form: Json, changes: Json) -> Contender:
        settings = form["settings"] | changes
        plan = form | {"settings": settings}

        def load() -> stock.Run:
            path = self.scratch / "plan.json"
            path.write_text(json.dumps(plan))
            run, configuration = self.case.load(path)
            used = configuration["settings"]
            if wrong := {
                key: used[key] for key in used if settings.get(key, used[key]) != used[key]
            }:
                raise RuntimeError(f"the plan's settings were replaced by {wrong}")
            return run

        size = settings[self.key] or "unlimited"
        words = [form_of(plan), layout(settings["threads"], settings["streams"], size, self.case)]
        words += [
            f"{key} {json.dumps(settings[key])}"
            for key in (*self.switches, "optimization")
            if key in settings and settings[key] != self.defaults.get(key)
        ]
        fill = settings["streams"] * self.size_of(settings)
        return Contender(", ".join(words), load, fill, plan)

    def units(self, seconds: float, fill: int) -> int:
        """Whole batches for every stream, which take the plan about this long or longer."""
        return fill * max(1, round(seconds * self.rate / fill))

    def ready(self, contender: Contender) -> stock.Run:
        if contender.loaded is None:
            contender.loaded = contender.load()
            # A turn of large batches is long enough to bear its own first allocations.
            warm_up = min(contender.fill, max(self.cores, round(SCREEN_SECONDS * self.rate)))
            contender.loaded(self.case.take(warm_up, MIDDLE)[0])
        return contender.loaded

    def time(self, contender: Contender) -> float:
        """Its units a second in one short turn."""
        items, units = self.case.take(self.units(SCREEN_SECONDS, contender.fill), MIDDLE)
        return units / turn(self.ready(contender), items)[0]

    def screen(self, contenders: list[Contender], keep: bool = True) -> list[Contender]:
        """Gives each a turn, and returns those that ran. Only the best so far stay loaded."""
        plan_units = self.units(SCREEN_SECONDS, self.plan.fill)
        before, units = self.time(self.plan), 0
        ran: list[Contender] = []
        waiting: dict[Contender, float] = {}
        for contender in contenders:
            try:
                waiting[contender] = self.time(contender)
                units += self.units(SCREEN_SECONDS, contender.fill)
            except Exception as error:
                self.notes.append(f"{contender.name} could not run: {error}")
            if waiting and (units >= 2 * plan_units or contender is contenders[-1]):
                after = self.time(self.plan)
                for each, rate in waiting.items():
                    each.ratios.append(rate / math.sqrt(before * after))
                    say(f"  {each.ratios[-1]:.2f}x the plan: {each.name}")
                ran += waiting
                if keep:
                    self.keep(waiting)
                before, waiting, units = after, {}, 0
        return ran

    def keep(self, contenders: Iterable[Contender]) -> None:
        self.timed += [each for each in contenders if each not in self.timed]
        for each in best_of(self.timed, len(self.timed))[SURVIVORS:]:
            each.loaded = None

    def is_new(self, contender: Contender) -> bool:
        return all(contender.name != each.name for each in [self.plan, *self.timed])

    def grid(self) -> list[tuple[int, int]]:
        """Each number of streams with each size."""
        ends = self.size_of(self.defaults), self.size_of(self.plan.plan["settings"])
        least = min(ends) // 4 if self.case.task not in ("tensors", "classify") else 1
        sizes = [2**power for power in range(21) if least <= 2**power <= 4 * max(ends)]
        splits = [streams for streams in range(1, self.cores + 1) if self.cores % streams == 0]
        points = [(streams, size) for streams in splits for size in sizes]
        most = max((self.case.most or math.inf) * max(1, self.cores // 2), self.plan.fill)
        if left_out := [point for point in points if math.prod(point) > most]:
            self.notes.append(
                f"Left out, since they need over {most} inputs a turn: "
                + "; ".join(layout(self.cores, *point, self.case) for point in left_out)
            )
        return [point for point in points if point not in left_out]

    def point(self, form: Json, streams: int, size: int) -> Contender:
        usual = {key: value for key, value in self.defaults.items() if key in form["settings"]}
        if form["measured"].get("reference_optimization"):
            del usual["optimization"]  # The model fails at the usual level.
        changes = {"threads": self.cores, "streams": streams, self.key: size}
        return self.contender(form, usual | changes)

    def screen_form(self, form: Json, grid: list[tuple[int, int]]) -> None:
        """Its most sensible points come first: the plan's size, with the most streams and one."""
        wanted = self.size_of(self.plan.plan["settings"])
        sensible = [
            min((at for at in grid if at[0] == streams), key=lambda at: abs(at[1] - wanted))
            for streams in sorted({max(grid)[0], 1})
        ]
        first = [self.point(form, *each) for each in sensible]
        ran = self.screen([each for each in first if self.is_new(each)])
        best = max((each.score for each in ran), default=0)
        if best < HOPELESS and form_of(form) != form_of(self.plan.plan):
            self.notes.append(
                f"`{form_of(form)}` was dropped whole: at its two most sensible settings it was at "
                f"most {best:.2f}x the plan"
            )
            return
        rest = [self.point(form, *each) for each in grid if each not in sensible]
        self.screen([each for each in rest if self.is_new(each)])

    def variants(self, plan: Json) -> list[Contender]:
        changes: list[Json] = [
            {key: value}
            for key in self.switches
            for value in (True, False)
            if plan["settings"].get(key, self.defaults.get(key)) != value
        ]
        if not plan["recipe"]["rewrites"] and "reference_optimization" not in plan["measured"]:
            changes += [{"optimization": level} for level in ("basic", "extended", "all")]
        return [each for change in changes if self.is_new(each := self.contender(plan, change))]

    def finalists(self) -> list[Contender]:
        grid = self.grid()
        for form in self.forms:
            self.screen_form(form, grid)
        self.screen(best_of(self.timed, SURVIVORS))
        (leader,) = best_of([self.plan, *self.timed], 1)
        self.screen(self.variants(leader.plan))
        self.screen([each for each in best_of(self.timed, SURVIVORS) if len(each.ratios) == 1])
        best = best_of(self.timed, FINALISTS)
        for each in self.timed:
            each.loaded = each.loaded if each in best else None
        return best

    def careful(self) -> Contender:
        """Python's ONNX Runtime at its best, of threads against streams and a few batch sizes."""
        contenders = []
        for streams in sorted({1, self.cores}):
            pipeline = self.case.pipeline(self.cores // streams)
            contenders += [
                Contender(
                    layout(self.cores, streams, size, self.case),
                    functools.partial(stock.careful, pipeline, streams, size),
                    streams * size,
                )
                for size in self.case.careful_sizes
            ]
        say("  ONNX Runtime:")
        if len(self.screen(contenders, keep=False)) < len(contenders):
            raise RuntimeError(self.notes[-1])
        return best_of(self.screen(best_of(contenders, 3), keep=False), 1)[0]


def layout(threads: int, streams: int, size: int | str, case: Case) -> str:
    unit = "tokens" if case.counts_tokens else "rows"
    return f"threads {threads}, streams {streams}, {unit} {size}"
