"""The fastest correct way to run an ONNX model on this machine.

>>> ortune.tune("hf:Xenova/all-MiniLM-L6-v2", texts=samples)
>>> vectors = ortune.Embedder("hf:Xenova/all-MiniLM-L6-v2", accuracy="close").embed(texts)
"""

from ortune import _core
from ortune._calls import Progress
from ortune._embedders import (
    Chunk,
    Embedder,
    ImageEmbedder,
    SparseEmbedder,
    SparseVector,
    TokenEmbedder,
    max_sim,
)
from ortune._errors import Error, InvalidArgumentError, NotFoundError, ProviderError
from ortune._loaded import Stats
from ortune._tasks import (
    Classifier,
    Detection,
    Detector,
    Prediction,
    Ranked,
    Reranker,
    Segment,
    Session,
    TextClassifier,
    Transcriber,
    Transcript,
    Word,
)
from ortune._workflows import bench, doctor, explain, inspect, install_runtime, tune

__version__ = _core.version()
__all__ = [
    "Chunk",
    "Classifier",
    "Detection",
    "Detector",
    "Embedder",
    "Error",
    "ImageEmbedder",
    "InvalidArgumentError",
    "NotFoundError",
    "Prediction",
    "Progress",
    "ProviderError",
    "Ranked",
    "Reranker",
    "Segment",
    "Session",
    "SparseEmbedder",
    "SparseVector",
    "Stats",
    "TextClassifier",
    "TokenEmbedder",
    "Transcriber",
    "Transcript",
    "Word",
    "bench",
    "doctor",
    "explain",
    "inspect",
    "install_runtime",
    "max_sim",
    "tune",
]
