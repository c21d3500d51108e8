"""Loaded models that give vectors."""

import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from ortune import _core
from ortune._calls import encoded
from ortune._errors import error_for
from ortune._loaded import Loaded, Stats, as_media, as_texts, warn_of_truncation
from ortune._options import EmbedOptions, ImageEmbedOptions, Media, Source

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Chunk:
    """Lines are counted from 1, and `end_line` is the chunk's last."""

    text: str
    start_line: int
    end_line: int


class SparseVector(NamedTuple):
    indices: NDArray[np.int32]
    values: Vectors


def _slices(offsets: NDArray[np.int64]) -> list[slice]:
    return [slice(start, end) for start, end in itertools.pairwise(offsets.tolist())]


class _WithDimensions(Loaded):
    @property
    def dimensions(self) -> int:
        return int(self.configuration["dimensions"])


class _OfTexts(_WithDimensions, ABC):
    def chunk(
        self, text: str, tokens: int = 0, overlap: int = 0, kind: str | None = None
    ) -> list[Chunk]:
        """Cuts a text at line ends into chunks of at most `tokens`, or of what the model takes."""
        if min(tokens, overlap) < 0:
            cause = "`tokens` or `overlap` is negative"
            raise error_for("invalid_argument", "cannot cut chunks", cause, "use 0 or more")
        content = as_texts([text])[0].encode()
        listed = self._core.chunks(text, tokens, overlap, _core.Options.for_prompt(kind or ""))
        return [
            Chunk(
                content[each["begin"] : each["end"]].decode(), each["start_line"], each["end_line"]
            )
            for each in json.loads(listed)
        ]

    @abstractmethod
    def embed_with_stats(
        self, texts: Iterable[str], kind: str | None = None
    ) -> tuple[Any, Stats]: ...

    def _arrays(self, texts: Iterable[str], kind: str | None) -> tuple[dict[str, Any], Stats]:
        return self._answer(as_texts(texts), _core.Options.for_prompt(kind or ""))

    def _embed(self, texts: str | Iterable[str], kind: str | None) -> Any:
        rows, stats = self.embed_with_stats([texts] if isinstance(texts, str) else texts, kind)
        warn_of_truncation(stats, len(rows))
        return rows[0] if isinstance(texts, str) else rows


class Embedder(_OfTexts):
    """Turns texts into vectors."""

    def __init__(self, model: Source, **options: Unpack[EmbedOptions]) -> None:
        super().__init__("embed", model, options)

    def embed(self, texts: str | Iterable[str], kind: str | None = None) -> Vectors:
        """A row for each text, or for one string its vector. Truncation is logged as a warning.

        `kind` is `plain`, `query`, `document`, or the name of another of the model's prompts.
        """
        rows: Vectors = self._embed(texts, kind)
        return rows

    def embed_with_stats(
        self, texts: Iterable[str], kind: str | None = None
    ) -> tuple[Vectors, Stats]:
        """Says which texts were truncated, in the place of the warning."""
        arrays, stats = self._arrays(texts, kind)
        return arrays["embeddings"], stats


class TokenEmbedder(_OfTexts):
    """Gives a vector for each token, as ColBERT does. Its methods are those of `Embedder`."""

    def __init__(self, model: Source, **options: Unpack[EmbedOptions]) -> None:
        super().__init__("embed_tokens", model, options)

    @overload
    def embed(self, texts: str, kind: str | None = None) -> Vectors: ...  # type: ignore[overload-overlap]
    @overload
    def embed(self, texts: Iterable[str], kind: str | None = None) -> list[Vectors]: ...
    def embed(self, texts: Iterable[str], kind: str | None = None) -> Any:
        """`[tokens, dimensions]` for each text. A text is a document unless `kind` is `query`."""
        return self._embed(texts, kind)

    def embed_with_stats(
        self, texts: Iterable[str], kind: str | None = None
    ) -> tuple[list[Vectors], Stats]:
        arrays, stats = self._arrays(texts, kind)
        return [arrays["vectors"][rows] for rows in _slices(arrays["offsets"])], stats


class SparseEmbedder(_OfTexts):
    """Turns texts into SPLADE's sparse vectors. Its methods are those of `Embedder`."""

    def __init__(self, model: Source, **options: Unpack[EmbedOptions]) -> None:
        super().__init__("embed_sparse", model, options)

    @overload
    def embed(self, texts: str, kind: str | None = None) -> SparseVector: ...  # type: ignore[overload-overlap]
    @overload
    def embed(self, texts: Iterable[str], kind: str | None = None) -> list[SparseVector]: ...
    def embed(self, texts: Iterable[str], kind: str | None = None) -> Any:
        return self._embed(texts, kind)

    def embed_with_stats(
        self, texts: Iterable[str], kind: str | None = None
    ) -> tuple[list[SparseVector], Stats]:
        arrays, stats = self._arrays(texts, kind)
        indices, values = arrays["indices"], arrays["values"]
        return [SparseVector(indices[at], values[at]) for at in _slices(arrays["offsets"])], stats


class ImageEmbedder(_WithDimensions):
    """Turns pictures into vectors. A picture is a file, or a uint8 RGB `[height, width, 3]`."""

    def __init__(self, model: Source, **options: Unpack[ImageEmbedOptions]) -> None:
        super().__init__("embed_image", model, options)

    def embed(self, image: Media) -> Vectors:
        vector: Vectors = self.embed_all([image])[0]
        return vector

    def embed_all(self, images: Iterable[Media]) -> Vectors:
        """A row for each picture."""
        arrays, _ = self._answer(as_media(images), encoded({}), brief=1)
        rows: Vectors = arrays["embeddings"]
        return rows


def max_sim(query: Vectors, document: Vectors) -> float:
    """The sum, over the query's vectors, of each one's best dot product with the document's."""
    return float((query @ document.T).max(axis=1).sum()) if len(document) else 0.0
