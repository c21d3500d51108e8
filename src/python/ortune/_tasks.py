"""Loaded models. Threads may share one, and it pickles as its model's name and its options."""

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ortune import _core
from ortune._calls import LOGGER, Caller, encoded
from ortune._errors import Error, invalid_input
from ortune._options import (
    ClassifyOptions,
    EmbedOptions,
    Media,
    RerankOptions,
    SessionOptions,
    Source,
    TextClassifyOptions,
    TranscribeOptions,
)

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


_ALIVE: "weakref.WeakSet[_Loaded]" = weakref.WeakSet()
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


class _Loaded:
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
        """An array of embeddings, or each result's document. Up to `brief` items run inline."""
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


class Session(_Loaded):
    """Runs any model on arrays, which it neither copies nor converts."""

    def __init__(self, model: Source, **options: Unpack[SessionOptions]) -> None:
        super().__init__("tensors", model, options)
        self._has_threads = self.configuration["settings"]["batch"] > 0

    @functools.cached_property
    def graph(self) -> dict[str, Any]:
        """What `ortune inspect` says: `inputs`, `outputs`, `metadata` and more."""
        return dict(json.loads(self._model.inspect()))

    def run(
        self, inputs: Mapping[str, ArrayLike], outputs: Sequence[str] = ()
    ) -> dict[str, NDArray[Any]]:
        """Computes the named outputs, or all of them."""
        return self._core.run(inputs if type(inputs) is dict else dict(inputs), outputs)

    def run_into(
        self, inputs: Mapping[str, ArrayLike], outputs: Mapping[str, NDArray[Any]]
    ) -> None:
        """Computes straight into arrays that have the results' types and shapes."""
        self._core.run_into(dict(inputs), dict(outputs))


class Embedder(_Loaded):
    """Turns texts into vectors."""

    def __init__(self, model: Source, **options: Unpack[EmbedOptions]) -> None:
        super().__init__("embed", model, options)

    @property
    def dimensions(self) -> int:
        return int(self.configuration["dimensions"])

    def embed(self, texts: str | Iterable[str], kind: str | None = None) -> NDArray[np.float32]:
        """A row for each text, or for one string its vector. Truncation is logged as a warning.

        `kind` is `plain`, `query`, `document`, or the name of another of the model's prompts.
        """
        rows, stats = self.embed_with_stats([texts] if isinstance(texts, str) else texts, kind)
        warn_of_truncation(stats, len(rows))
        return rows[0] if isinstance(texts, str) else rows

    def embed_with_stats(
        self, texts: Iterable[str], kind: str | None = None
    ) -> tuple[NDArray[np.float32], Stats]:
        """Says which texts were truncated, in the place of the warning."""
        return self._answer(as_texts(texts), _core.Options.for_prompt(kind or ""))


class Ranked(NamedTuple):
    index: int  # type: ignore[assignment]
    score: float
    logit: float


class Reranker(_Loaded):
    """Scores documents against a query with a cross-encoder."""

    def __init__(self, model: Source, **options: Unpack[RerankOptions]) -> None:
        super().__init__("rerank", model, options)

    def rank(self, query: str, documents: Iterable[str]) -> list[Ranked]:
        """The best first. Documents with equal scores keep their order."""
        ranked, stats = self.rank_with_stats(query, documents)
        warn_of_truncation(stats, len(ranked))
        return ranked

    def rank_with_stats(self, query: str, documents: Iterable[str]) -> tuple[list[Ranked], Stats]:
        """Says which pairs were truncated, in the place of the warning."""
        (question,), listed = as_texts([query]), as_texts(documents)
        rows, stats = self._answer(listed, encoded({"query": question}))
        # The logit still tells documents apart where the sigmoid rounds to 1.
        return sorted((Ranked(**row) for row in rows), key=lambda each: -each.logit), stats


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str
    probability: float


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None
    seconds: float
    tokens: int
    loops: int
    segments: list[Segment]
    words: list[Word] | None = None  # With `words=True`.


class Transcriber(_Loaded):
    """Turns speech into text. Audio is a file, or mono floats at 16 kHz."""

    def __init__(self, model: Source, **options: Unpack[TranscribeOptions]) -> None:
        super().__init__("transcribe", model, options)

    def transcribe(self, audio: Media) -> Transcript:
        return self.transcribe_all([audio])[0]

    def transcribe_all(self, clips: Iterable[Media]) -> list[Transcript]:
        """Decodes several clips at once, which is much faster than one by one."""
        results, _ = self._answer(as_sounds(clips), encoded({}), brief=0)
        for each in results:
            each["segments"] = [Segment(**part) for part in each["segments"]]
            if "words" in each:
                each["words"] = [Word(**word) for word in each["words"]]
        return [Transcript(**each) for each in results]


@dataclass(frozen=True)
class Prediction:
    index: int
    label: str | None
    score: float
    logit: float


Predictions = list[Prediction]  # The best first.


class Classifier(_Loaded):
    """Classifies pictures: files, or uint8 RGB arrays of `[height, width, 3]`."""

    def __init__(self, model: Source, **options: Unpack[ClassifyOptions]) -> None:
        super().__init__("classify", model, options)

    def classify(self, image: Media, top: int | None = None) -> Predictions:
        """The best `top` classes, by default 5."""
        return self.classify_all([image], top)[0]

    def classify_all(self, images: Iterable[Media], top: int | None = None) -> list[Predictions]:
        results, _ = self._answer(as_media(images), encoded({"top": top}), brief=1)
        return [[Prediction(**each) for each in classes] for classes in results]


class TextClassifier(_Loaded):
    """Classifies texts, with the scores of the `transformers` text-classification pipeline."""

    def __init__(self, model: Source, **options: Unpack[TextClassifyOptions]) -> None:
        super().__init__("classify_text", model, options)

    @property
    def labels(self) -> list[str]:
        """By the index of their class."""
        return list(self.configuration["labels"])

    @overload
    def classify(self, texts: str, top: int | None = None) -> Predictions: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, texts: Iterable[str], top: int | None = None) -> list[Predictions]: ...
    def classify(self, texts: Iterable[str], top: int | None = None) -> Any:
        """The best `top` classes, by default 5, for one string or for each of many texts."""
        results, stats = self.classify_with_stats([texts] if isinstance(texts, str) else texts, top)
        warn_of_truncation(stats, len(results))
        return results[0] if isinstance(texts, str) else results

    def classify_with_stats(
        self, texts: Iterable[str], top: int | None = None
    ) -> tuple[list[Predictions], Stats]:
        """Says which texts were truncated, in the place of the warning."""
        results, stats = self._answer(as_texts(texts), encoded({"top": top}))
        return [[Prediction(**each) for each in classes] for classes in results], stats
