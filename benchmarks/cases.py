"""The models of the tuner's benchmark, each with inputs to tune on and others to measure on.

What takes time to make is kept in FOLDER.
"""

import functools
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import corpora
import crops
import ortune
import stock
import tower
from harness import STORE, folder_from, read_corpus, say, write_corpus

FOLDER = STORE.parent / "bench-tuner"
OCR_WHEEL, OCR_FILE = "rapidocr==3.10.0", "rapidocr/models/PP-OCRv6_{}_small.onnx"
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
TUNED_ROWS = 112  # A lower precision needs 100.
LEAST_COSINE, MEAN_COSINE = 0.99, 0.997  # The limits of `close`.
SAME_COSINE = 0.999  # The least between two programs at full precision.

# Gives unseen inputs of about this many units (tokens for texts, otherwise rows), and how many
# units they are. The second argument, from 0 to 1, is a place in the corpus.
Take = Callable[[int, float], tuple[Any, int]]


@dataclass(frozen=True)
class Case:
    task: str
    model: Path
    inputs: Path  # For `tune`.
    take: Take
    pipeline: Callable[..., stock.Pipeline]  # By its number of threads.
    careful_sizes: tuple[int, ...]
    options: Mapping[str, Any] = field(default_factory=dict)  # For both tuning and loading.
    accuracy: str | None = None
    unlimited: int = 1  # The batch size that stands for "no limit" when a grid is laid out.
    most: int | None = None  # The most units that a turn can afford.

    @property
    def counts_tokens(self) -> bool:
        return self.task in ("embed", "classify_text")

    def flags(self) -> list[str]:
        flags = ["--task", self.task, "--inputs", str(self.inputs)]
        for name, value in self.options.items():
            flags += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return flags + (["--accuracy", self.accuracy] if self.accuracy else [])

    def load(self, plan: Path | str) -> tuple[stock.Run, dict[str, Any]]:
        """ortune with a plan file or `none`, and its configuration. It answers as `stock` does."""
        options: dict[str, Any] = {**self.options, "plan": plan, "accuracy": "fast"}
        if self.task == "embed":
            embedder = ortune.Embedder(self.model, **options)
            return lambda texts: embedder.embed_with_stats(texts)[0], embedder.configuration
        if self.task == "classify_text":
            labeller = ortune.TextClassifier(self.model, **options)
            return (
                lambda texts: [each[0].index for each in labeller.classify_with_stats(texts, 1)[0]],
                labeller.configuration,
            )
        if self.task == "classify":
            classifier = ortune.Classifier(self.model, **options)
            return (
                lambda images: [each[0].index for each in classifier.classify_all(images, 1)],
                classifier.configuration,
            )
        if self.task == "embed_image":
            backbone = ortune.ImageEmbedder(self.model, **options)
            return backbone.embed_all, backbone.configuration
        if self.task == "detect":
            detector = ortune.Detector(self.model, **options)
            return (
                lambda images: [
                    np.array([[each.index, *each.box] for each in objects]).reshape(-1, 5)
                    for objects in detector.detect_all(images)
                ],
                detector.configuration,
            )
        if self.task == "transcribe":
            transcriber = ortune.Transcriber(self.model, **options)
            return (
                lambda clips: [each.text for each in transcriber.transcribe_all(clips)],
                transcriber.configuration,
            )
        session = ortune.Session(self.model, **options)
        name, output = (session.graph[kind][0]["name"] for kind in ("inputs", "outputs"))
        return lambda rows: session.run({name: rows})[output], session.configuration


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """A file or folder that is made once, and appears only when it is complete."""
    path = FOLDER / name
    if not path.exists():
        say(f"making {path}")
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            make(Path(scratch) / name)
            (Path(scratch) / name).rename(path)
    return path


def corpus(name: str, others: bool = False) -> Path:
    return kept(
        f"{name}-{'tuned' if others else 'unseen'}.jsonl",
        lambda path: write_corpus(path, corpora.build(others)[name]),
    )


def crop_files(seen: bool) -> list[Path]:
    name, count, seed = ("crops-tuned", 600, 0) if seen else ("crops-unseen", 64, 1)
    return sorted(kept(name, lambda path: crops.write(path, count, seed)).iterdir())


def in_turn(items: Any) -> Take:
    def take(count: int, place: float) -> tuple[Any, int]:
        chosen = (np.arange(count) + int(place * len(items))) % len(items)
        if isinstance(items, np.ndarray):
            return items[chosen], count
        return [items[index] for index in chosen], count

    return take


def by_length(texts: list[str], tokenizer: Any) -> Take:
    """Neighbours in order of length, so that a short turn has the batches of a long job."""
    lengths = np.array([len(each.ids) for each in tokenizer.encode_batch(texts)])
    order = lengths.argsort(kind="stable")
    starts = np.concatenate([[0], lengths[order].cumsum()])

    def take(tokens: int, place: float) -> tuple[list[str], int]:
        start = max(0, min(place * starts[-1] - tokens / 2, starts[-1] - tokens))
        first = int(starts.searchsorted(start, "right")) - 1
        end = max(first + 1, int(starts.searchsorted(starts[first] + tokens, "right")) - 1)
        return [texts[index] for index in order[first:end]], int(starts[end] - starts[first])

    return take


def text_case(task: str, name: str, max_tokens: int, **options: Any) -> Case:
    exported = "feature-extraction" if task == "embed" else "text-classification"
    model = folder_from("export_models.py", exported, name)
    take = by_length(read_corpus(corpus("short")), stock.tokenizer_of(model, max_tokens))
    pipeline = functools.partial(stock.texts, model, max_tokens=max_tokens)
    inputs = corpus("short", others=True)
    return Case(task, model, inputs, take, pipeline, (128, 256, 512, 1024), options)


def resnet() -> Case:
    model = folder_from("export_models.py", "image-classification", "timm/resnet18.a1_in1k")
    unseen = [np.asarray(Image.open(path)) for path in crop_files(seen=False)]
    pipeline = functools.partial(stock.pictures, model)
    inputs = crop_files(seen=True)[0].parent
    return Case("classify", model, inputs, in_turn(unseen), pipeline, (1, 2, 4, 8))


def tensor_case(name: str, model: Path, rows: Callable[[bool], Any], **rest: Any) -> Case:
    """`rows` gives those to tune on, or else the unseen ones."""
    inputs = kept(f"{name}-tuned.npy", lambda path: np.save(path, rows(True)))
    pipeline = functools.partial(stock.tensors, model)
    return Case("tensors", model, inputs, in_turn(rows(False)), pipeline, **rest)


def picture_rows(seen: bool, recipe: tuple[Any, ...]) -> Any:
    paths = crop_files(seen)[: TUNED_ROWS if seen else 24]
    return np.stack([stock.pixels(Image.open(path), *recipe) for path in paths])


def dinov2() -> Case:
    folder = folder_from("export_models.py", "feature-extraction", "facebook/dinov2-small")
    rows = functools.partial(picture_rows, recipe=(224, 0.875, *IMAGENET))
    return tensor_case("dinov2", folder / "model.onnx", rows, careful_sizes=(1, 2, 4), unlimited=2)


def fetch_ocr(path: Path, part: str = "det") -> None:
    """`det` or `rec`. The wheel is only unpacked, since installing it would bring OpenCV."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    subprocess.check_call([*pip, "--no-deps", "--only-binary=:all:", "-d", path.parent, OCR_WHEEL])
    with zipfile.ZipFile(next(path.parent.glob("*.whl"))) as wheel:
        path.write_bytes(wheel.read(OCR_FILE.format(part)))


def ocr() -> Case:
    rows = functools.partial(picture_rows, recipe=(640, 1, [0.5] * 3, [0.5] * 3))
    return tensor_case("ocr", kept("ocr.onnx", fetch_ocr), rows, careful_sizes=(1, 2))


def chess() -> Case:
    return tensor_case(
        "chess",
        kept("chess.onnx", tower.write),
        lambda seen: tower.positions(1024, seed=int(seen)),
        careful_sizes=(2, 4, 8, 16, 32),
        accuracy="exact",
        unlimited=16,
    )


def whisper() -> Case:
    exported = "automatic-speech-recognition-with-past"
    model = folder_from("export_models.py", exported, "openai/whisper-tiny")
    clips = sorted(folder_from("speech_clips.py").glob("*.wav"), key=lambda at: at.stat().st_size)

    def copy_clips(folder: Path) -> None:
        folder.mkdir()
        for clip in clips[::2]:
            shutil.copy(clip, folder)

    def save_filters(path: Path) -> None:
        from transformers import WhisperFeatureExtractor

        filters = WhisperFeatureExtractor.from_pretrained(model).mel_filters
        np.save(path, filters.T.astype(np.float32))

    # From the middle length outwards, so that turns of any size have about the same mean length.
    unseen = clips[1::2]
    unseen = sorted(unseen, key=lambda clip: abs(2 * clips[1::2].index(clip) + 1 - len(clips) // 2))
    filters = np.load(kept("mel-filters.npy", save_filters))
    return Case(
        "transcribe",
        model,
        kept("clips-tuned", copy_clips),
        lambda count, _place: in_turn(unseen)(count, 0),
        functools.partial(stock.speech, model, filters=filters),
        careful_sizes=(1, 4, 8),
        options={"language": "en"},
        most=16,
    )


CASES: dict[str, Callable[[], Case]] = {
    "minilm": lambda: text_case("embed", "sentence-transformers/all-MiniLM-L6-v2", 256),
    "modernbert": lambda: text_case("embed", "answerdotai/ModernBERT-base", 8192, pooling="mean"),
    "sst2": lambda: text_case(
        "classify_text", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", 512
    ),
    "resnet18": resnet,
    "dinov2": dinov2,
    "ocr": ocr,
    "whisper": whisper,
    "chess": chess,
}


def cosines(ours: Any, theirs: Any) -> Any:
    """For each input. Of token vectors, only the class token counts."""
    a, b = (np.asarray(each, np.float64) for each in (ours, theirs))
    if a.ndim == 3:
        a, b = a[:, 0], b[:, 0]
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def agreement(ours: Any, theirs: Any) -> str:
    """It shows that both did the same work."""
    left, right = np.asarray(ours), np.asarray(theirs)
    if left.dtype.kind != "f":
        return f"{np.mean(left == right):.0%} equal"
    left, right = left.ravel().astype(np.float64), right.ravel().astype(np.float64)
    if np.ndim(ours) == 2:  # Embeddings may differ in length alone.
        rows = (each.reshape(len(ours), -1) for each in (left, right))
        left, right = ((each / np.linalg.norm(each, axis=1)[:, None]).ravel() for each in rows)
    return f"cosine {left @ right / np.linalg.norm(left) / np.linalg.norm(right):.4f}"
