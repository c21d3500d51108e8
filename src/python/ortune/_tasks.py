"""Loaded models that give anything but vectors."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

from numpy.typing import ArrayLike, NDArray
from typing_extensions import Unpack

from ortune._calls import encoded
from ortune._loaded import Loaded, Stats, as_media, as_sounds, as_texts, warn_of_truncation
from ortune._options import (
    ClassifyOptions,
    DetectOptions,
    Media,
    RerankOptions,
    SessionOptions,
    Source,
    TextClassifyOptions,
    TranscribeOptions,
)


class Session(Loaded):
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


class Ranked(NamedTuple):
    index: int  # type: ignore[assignment]
    score: float
    logit: float


class Reranker(Loaded):
    """Scores documents against a query: by a cross-encoder, a causal model or late interaction."""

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


class Transcriber(Loaded):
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


class Classifier(Loaded):
    """Classifies pictures: files, or uint8 RGB arrays of `[height, width, 3]`."""

    def __init__(self, model: Source, **options: Unpack[ClassifyOptions]) -> None:
        super().__init__("classify", model, options)

    def classify(self, image: Media, top: int | None = None) -> Predictions:
        """The best `top` classes, by default 5."""
        return self.classify_all([image], top)[0]

    def classify_all(self, images: Iterable[Media], top: int | None = None) -> list[Predictions]:
        results, _ = self._answer(as_media(images), encoded({"top": top}), brief=1)
        return [[Prediction(**each) for each in classes] for classes in results]


@dataclass(frozen=True)
class Detection:
    """`box` is left, top, right and bottom, in the picture's pixels."""

    index: int
    label: str | None
    score: float
    box: tuple[float, float, float, float]


class Detector(Loaded):
    """Finds the objects in pictures: files, or uint8 RGB arrays of `[height, width, 3]`."""

    def __init__(self, model: Source, **options: Unpack[DetectOptions]) -> None:
        super().__init__("detect", model, options)

    def detect(self, image: Media, threshold: float | None = None) -> list[Detection]:
        """The objects that score over `threshold`, the best first."""
        return self.detect_all([image], threshold)[0]

    def detect_all(
        self, images: Iterable[Media], threshold: float | None = None
    ) -> list[list[Detection]]:
        results, _ = self._answer(as_media(images), encoded({"threshold": threshold}), brief=0)
        return [
            [Detection(**each | {"box": tuple(each["box"])}) for each in objects]
            for objects in results
        ]


class TextClassifier(Loaded):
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
