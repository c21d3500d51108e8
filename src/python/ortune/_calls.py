"""Calling the library: its options, its messages, and Ctrl-C."""

import json
import logging
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from ortune import _core
from ortune._errors import Error, error_for

T = TypeVar("T")
LOGGER = logging.getLogger("ortune")
LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)
_CONTEXT_OPTIONS = _core.Options.types("context")
_MODEL_OPTIONS = _core.Options.types("model")


@dataclass(frozen=True)
class Progress:
    """The state of a long step. `total` is 0 when it is unknown.

    Tuning also gives its `phase`, the `current` candidate and the `best` result so far.
    """

    label: str
    unit: str
    done: int
    total: int
    finished: bool
    phase: str = ""
    current: str = ""
    best: str = ""


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a `{type(value).__name__}` is among them")


def encoded(options: Mapping[str, object]) -> _core.Options:
    try:
        text = json.dumps(options, default=_plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        hint = "give texts, paths, finite numbers, lists and dictionaries"
        raise error_for("invalid_argument", "cannot read the options", str(error), hint) from None
    return _core.Options.parse(text)


class Caller:
    """A context of the library. It takes its own options and the model's, and keeps the rest."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = dict(options)
        self._progress = self.options.pop("progress", None)
        self._stopping = threading.Lock()
        self.context = _core.Context.make(
            self._take(_CONTEXT_OPTIONS),
            LOGGER.isEnabledFor(logging.DEBUG),
            self._progress is not None,
        )

    def _take(self, names: Iterable[str]) -> _core.Options:
        return encoded({name: self.options.pop(name, None) for name in names})

    def rest(self) -> _core.Options:
        return encoded(self.options)

    def open(self, source: str | os.PathLike[str] | bytes) -> _core.Model:
        if isinstance(source, bytes):
            return _core.Model.from_bytes(source)
        picked = self._take(_MODEL_OPTIONS)
        return self.call(lambda: _core.Model.open(self.context, source, picked))

    def deliver(self) -> None:
        for message in self.context.messages():
            if len(message) == 2:
                LOGGER.log(LEVELS[message[0]], "%s", message[1])
            else:
                self._progress(Progress(*message))

    def call(self, work: Callable[[], T], *, brief: bool = False) -> T:
        """Work that is not brief runs on another thread, so that this one can handle Ctrl-C."""
        while True:
            try:
                return work() if brief else self._watch(work)
            except Error as error:
                if error.code != "cancelled":
                    raise
                # Ctrl-C was meant for another thread's call on this object. Wait, then try again.
                with self._stopping:
                    pass
            finally:
                self.deliver()

    def report(self, work: Callable[..., str], *arguments: object) -> dict[str, Any]:
        """Runs a workflow of the library with the remaining options, and returns its document."""
        return dict(json.loads(self.call(lambda: work(self.context, self.rest(), *arguments))))

    def _watch(self, work: Callable[[], T]) -> T:
        if self._progress is None and threading.current_thread() is not threading.main_thread():
            return work()
        future: Future[T] = Future()

        def settle() -> None:
            try:
                if future.set_running_or_notify_cancel():
                    future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        try:
            threading.Thread(target=settle, name="ortune").start()
            while not wait([future], 0.05).done:
                self.deliver()
        except BaseException:
            with self._stopping:
                self.context.cancel()
                try:
                    wait([] if future.cancel() else [future])
                finally:
                    self.context.resume()
            raise
        return future.result()
