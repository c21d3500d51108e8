"""The keyword options, for type checkers. docs/python.md says what they mean."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike, NDArray

from ortune._calls import Progress

Path = str | PathLike[str]
Source = Path | bytes
Media = Path | NDArray[Any]
Shapes = Mapping[str, Sequence[int]]


class ContextOptions(TypedDict, total=False):
    home: Path
    offline: bool
    cache_limit: int
    progress: Callable[[Progress], object]


class ModelOptions(ContextOptions, total=False):
    file: str
    module: str


class LoadOptions(ModelOptions, total=False):
    runtime: Path
    providers: str | Sequence[str]
    fallback: bool
    cache: bool
    config: Path
    plan: Path
    goal: Literal["throughput", "latency"]
    accuracy: Literal["exact", "close", "fast"]
    rewrites: Sequence[str]
    dims: Mapping[str, int | Sequence[int]]
    shapes: Shapes
    min_shapes: Shapes
    opt_shapes: Shapes
    max_shapes: Shapes
    threads: int
    streams: int
    spinning: bool
    optimization: Literal["none", "basic", "extended", "all"]
    arena: bool
    memory_pattern: bool
    batch: int
    batch_tokens: int
    buckets: Sequence[int]
    length_buckets: Sequence[int]
    lazy_buckets: bool
    assume_independent_rows: bool


class SessionOptions(LoadOptions, total=False):
    concurrent: bool


class RerankOptions(LoadOptions, total=False):
    max_tokens: int
    force_batching: bool
    truncate: bool


class EmbedOptions(RerankOptions, total=False):
    pooling: Literal["mean", "cls", "max", "last", "graph"]
    normalize: bool
    dimensions: int
    prompts: Mapping[Literal["plain", "query", "document"], str]
    kind: Literal["plain", "query", "document"]
    prompt_name: str


class ClassifyOptions(LoadOptions, total=False):
    image_size: int
    crop: float
    keep_aspect: bool
    resample: Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]
    mean: Sequence[float]
    deviation: Sequence[float]
    bgr: bool
    labels: Sequence[str]


class TextClassifyOptions(RerankOptions, total=False):
    multi_label: bool
    labels: Sequence[str]


class SpeechOptions(LoadOptions, total=False):
    language: str
    translate: bool
    greedy: bool
    timestamps: bool
    decoder: str


class TranscribeOptions(SpeechOptions, total=False):
    clips: int
    decoder_providers: str | Sequence[str]


class WorkOptions(EmbedOptions, ClassifyOptions, SpeechOptions, total=False):
    task: Literal["embed", "rerank", "transcribe", "classify", "tensors"]
    query: str
    texts: Iterable[str]
    calls: Iterable[Mapping[str, ArrayLike]]
    images: Iterable[Media]
    audio: Iterable[Media]


class TuneOptions(WorkOptions, total=False):
    budget: float
    compile_budget: float
    max_p95: float
    max_memory: int
    save: bool
    output: Path
    max_relative_error: float
    min_invariance: float
    min_cosine: float
    min_mean_cosine: float
    min_spearman: float
    min_top1: float
    max_word_error: float


class BenchOptions(WorkOptions, total=False):
    batches: Sequence[int]
    duration: float
    iterations: int
    concurrency: int
    rate: float


class DoctorOptions(ModelOptions, total=False):
    runtime: Path
    providers: str | Sequence[str]
    fix: bool


class InstallOptions(ContextOptions, total=False):
    platform: str
    origin: Path
    sha256: str
    cuda_libraries: bool
    tensorrt: bool
    lock: bool
    locked: bool
    force: bool
    dry_run: bool
