"""The functions that concern the whole process."""

import functools
import logging
import os

import ortune
from ortune import _core
from ortune._calls import LOGGER
from ortune.onnxruntime._errors import invalid, warn
from ortune.onnxruntime._providers import CPU, ort_name

_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


def get_all_providers() -> list[str]:
    return list(_core.provider_names())


@functools.cache
def _ready() -> tuple[str, ...]:
    ready = {each["name"] for each in ortune.doctor()["providers"] if each["status"] == "ready"}
    return tuple(ort_name(name) for name in sorted(ready - {"cpu"}))


def get_available_providers() -> list[str]:
    """Those that have run a model here."""
    return [*_ready(), CPU]


def get_device() -> str:
    return "GPU" if {"CUDAExecutionProvider", "MIGraphXExecutionProvider"} & {*_ready()} else "CPU"


def get_version_string() -> str:
    """The version of the default runtime, which is neither downloaded nor loaded for this."""
    builds = ortune.install_runtime(dry_run=True, offline=True)["runtimes"]
    runtimes = [each for each in builds if each["kind"] == "runtime"]
    return str(min(runtimes, key=lambda each: each["flavour"] != "cpu")["version"])


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger `ortune`."""
    if severity not in range(len(_LEVELS)):
        hint = "give 0 (verbose) to 4 (fatal)"
        raise invalid("cannot set the logger's severity", f"it is {severity!r}", hint)
    LOGGER.setLevel(_LEVELS[severity])


def set_default_logger_verbosity(level: int) -> None:
    """Does nothing, as in every release build of ONNX Runtime."""


def disable_telemetry_events() -> None:
    """Does nothing, since ortune turns telemetry off before it loads a runtime."""


def preload_dlls(
    cuda: bool = True,
    cudnn: bool = True,
    msvc: bool = True,
    directory: str | os.PathLike[str] | None = None,
) -> None:
    """Does nothing, since ortune finds NVIDIA's libraries when a session needs them."""
    if directory:
        warn(f"`{directory}` is not searched: `ortune doctor` shows the folders that are")
