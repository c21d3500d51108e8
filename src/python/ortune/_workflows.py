"""Each of these returns the document that its command prints with `--json`."""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from typing_extensions import Unpack

from ortune import _core
from ortune._calls import Caller
from ortune._loaded import as_media, as_sounds, as_texts
from ortune._options import (
    BenchOptions,
    DoctorOptions,
    InstallOptions,
    ModelOptions,
    Source,
    TuneOptions,
    WorkOptions,
)

MOST_TEXTS = 200_000

Outputs = list[dict[str, Any]]
Measure = Callable[[Outputs, Outputs], str | None]


def _label(label: object) -> str:
    return "" if label is None else str(label)


def _measure(
    work: Callable[..., str],
    source: Source,
    options: Mapping[str, Any],
    true_labels: Iterable[object] = (),
    *rest: object,
) -> dict[str, Any]:
    caller = Caller(options)
    texts, calls, images, audio = (
        () if (given := caller.options.pop(name, None)) is None else given
        for name in ("texts", "calls", "images", "audio")
    )
    inputs = (
        as_texts(texts if isinstance(texts, str) else itertools.islice(texts, MOST_TEXTS)),
        [dict(call) for call in ([calls] if isinstance(calls, Mapping) else calls)],
        as_media(images),
        as_sounds(audio),
    )
    # Labels are cut short along with their texts.
    most = MOST_TEXTS if len(inputs[0]) == MOST_TEXTS else None
    labels = [_label(each) for each in itertools.islice(true_labels, most)]
    return caller.report(work, caller.open(source), *inputs, labels, *rest)


def tune(
    model: Source, *, measure: Measure | None = None, **options: Unpack[TuneOptions]
) -> dict[str, Any]:
    """Finds and saves the fastest plan that keeps the answers. Ctrl-C saves the best so far.

    `measure(reference, candidate)` replaces the task's accuracy limits. It gets each input's
    outputs by name, and returns why the candidate's will not do, or None.
    """
    labels = options.pop("true_labels", None)

    def objection(reference: Outputs, candidate: Outputs) -> str:
        found = measure(reference, candidate) if measure else None
        if found is not None and not isinstance(found, str):
            raise TypeError(f"`measure` must return a reason or None, not {type(found).__name__}")
        return found or ""

    judge = measure is not None and objection
    return _measure(_core.tune, model, options, () if labels is None else labels, judge)


def bench(model: Source, **options: Unpack[BenchOptions]) -> dict[str, Any]:
    """Times the model at each batch size."""
    return _measure(_core.bench, model, options)


def explain(model: Source, **options: Unpack[WorkOptions]) -> dict[str, Any]:
    """Shows which provider ran each node, and why."""
    return _measure(_core.explain, model, options)


def inspect(model: Source, **options: Unpack[ModelOptions]) -> dict[str, Any]:
    """Describes a model without running it."""
    return dict(json.loads(Caller(options).open(model).inspect()))


def doctor(model: Source | None = None, **options: Unpack[DoctorOptions]) -> dict[str, Any]:
    """Shows which providers work here, and why the others do not."""
    caller = Caller(options)
    return caller.report(_core.doctor, None if model is None else caller.open(model))


def install_runtime(runtime: str = "", **options: Unpack[InstallOptions]) -> dict[str, Any]:
    """Fetches `FLAVOUR[@VERSION]`, or with `auto` what suits this machine, into the store."""
    return Caller(options).report(_core.install_runtime, runtime)
