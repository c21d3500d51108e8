"""What every loaded model has. Threads may share one, and it pickles as its name and options."""

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ortune import _core
from ortune._calls import LOGGER, Caller
from ortune._errors import Error, invalid_input
from ortune._options import Media, Source

BRIEF = 32  # A call with this many texts or fewer ends too soon to need Ctrl-C.


def as_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise invalid_input("cannot read the texts", "one text was given", "put it into a list")
    listed = list(texts)
    for index, text in enumerate(listed):
        try:
            if not str.isascii(text):
                text.encode()
        except (TypeError, UnicodeError):
            cause = "it has a lone surrogate" if isinstance(text, str) else f"it is {text!r:.40}"
            hint = "give valid strings, and an empty one for a text that is missing"
            raise invalid_input(f"cannot read text {index}", cause, hint) from None
    return listed


def as_media(items: Iterable[Media]) -> list[Media]:
    if isinstance(items, str | os.PathLike):
        raise invalid_input("cannot read the files", "one path was given", "put it into a list")
    return list(items)


def as_sounds(items: Iterable[Media]) -> list[Media]:
    def converted(item: Media) -> Media:
        if isinstance(item, str | os.PathLike):
            return item
        samples = np.asarray(item)
        if samples.ndim != 1 or samples.dtype.kind != "f":
            raise invalid_input(
                "cannot use an array as audio",
                f"it is {samples.dtype} {list(samples.shape)}",
                "give mono floats from -1 to 1 at 16 kHz, or the path of a file",
            )
        return samples.astype(np.float32, copy=False)

    return [converted(item) for item in as_media(items)]


class _Forked:
    def __getattr__(self, name: str) -> NoReturn:
        raise Error(
            "unsupported",
            "the model was loaded before this process was forked",
            "its threads do not survive a fork",
            "load it after the fork, or start processes with the `spawn` method",
        )


def _after_fork() -> None:
    for loaded in _ALIVE:
        # Freeing it would wait for those threads.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(loaded._core))
        if loaded._has_threads:
            loaded._core = _Forked()  # type: ignore[assignment]


_ALIVE: "weakref.WeakSet[Loaded]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)


@dataclass(frozen=True)
class Stats:
    """`truncated` has the indices of the texts that were cut at the length limit."""

    tokens: int
    truncated: list[int]


def warn_of_truncation(stats: Stats, count: int) -> None:
    if stats.truncated:
        message = "%d of %d texts were truncated at the length limit, first the one at index %d"
        LOGGER.warning(message, len(stats.truncated), count, stats.truncated[0])


class Loaded:
    _has_threads = True  # ONNX Runtime's own do not count: it runs without them after a fork.

    def __init__(self, task: str, model: Source, options: Mapping[str, Any]) -> None:
        if not isinstance(model, bytes) and not os.fspath(model).startswith("hf:"):
            self._source: Source = os.path.abspath(model)  # noqa: PTH100
        else:
            self._source = model
        self._options = {key: value for key, value in options.items() if key != "progress"}
        self._caller = caller = Caller(options)
        self._model = caller.open(model)
        self._core = caller.call(
            lambda: _core.Task(caller.context, self._model, task, caller.rest())
        )
        _ALIVE.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        task: Any = type(self)
        return functools.partial(task, self._source, **self._options), ()

    def _answer(
        self, items: list[Any], options: _core.Options, brief: int = BRIEF
    ) -> tuple[Any, Stats]:
        """Vectors as arrays by name, or each result's document. Up to `brief` items run inline."""
        results, tokens, truncated = self._caller.call(
            lambda: self._core.answer(items, options), brief=len(items) <= brief
        )
        stats = Stats(tokens, truncated)
        return (json.loads(results) if isinstance(results, str) else results), stats

    @functools.cached_property
    def configuration(self) -> dict[str, Any]:
        """The runtime, providers, settings and plan that it ended up with."""
        return dict(json.loads(self._core.describe()))

    @property
    def fingerprint(self) -> str:
        """A hash of everything that affects the results beyond the `exact` tolerance."""
        return str(self.configuration["fingerprint"])
