"""The fastest correct way to run an ONNX model on this machine.

>>> ortune.tune("hf:Xenova/all-MiniLM-L6-v2", texts=samples)
>>> vectors = ortune.Embedder("hf:Xenova/all-MiniLM-L6-v2", accuracy="close").embed(texts)
"""

from ortune import _core
from ortune._calls import Progress
from ortune._errors import Error, InvalidArgumentError, NotFoundError, ProviderError
from ortune._tasks import (
    Classifier,
    Embedder,
    Prediction,
    Ranked,
    Reranker,
    Segment,
    Session,
    Stats,
    TextClassifier,
    Transcriber,
    Transcript,
    Word,
)
from ortune._workflows import bench, doctor, explain, inspect, install_runtime, tune

__version__ = _core.version()
__all__ = [
    "Classifier",
    "Embedder",
    "Error",
    "InvalidArgumentError",
    "NotFoundError",
    "Prediction",
    "Progress",
    "ProviderError",
    "Ranked",
    "Reranker",
    "Segment",
    "Session",
    "Stats",
    "TextClassifier",
    "Transcriber",
    "Transcript",
    "Word",
    "bench",
    "doctor",
    "explain",
    "inspect",
    "install_runtime",
    "tune",
]
