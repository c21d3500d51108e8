"""`import ortune.onnxruntime as ort` runs code for `InferenceSession` on the tuned plan."""

from typing import Any

from ortune.onnxruntime import capi
from ortune.onnxruntime._binding import IOBinding
from ortune.onnxruntime._errors import ProviderWarning, UnsupportedError, refuse
from ortune.onnxruntime._install import install
from ortune.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ortune.onnxruntime._process import (
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ortune.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg
from ortune.onnxruntime._values import OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "ProviderWarning",
    "RunOptions",
    "SessionOptions",
    "UnsupportedError",
    "capi",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def __getattr__(name: str) -> Any:
    if name != "__version__":
        refuse(name)
    return get_version_string()  # It reads the store, which an import should not.
