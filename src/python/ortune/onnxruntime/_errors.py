"""ortune's errors, under the names by which programs catch those of ONNX Runtime."""

import os
import sys
import warnings
from pathlib import Path
from typing import NoReturn

import ortune

_FOLDER = f"{Path(__file__).parent}{os.sep}"


class UnsupportedError(ortune.Error, NotImplementedError, AttributeError):
    """A part of `onnxruntime` that this module lacks."""


class ProviderWarning(UserWarning):
    """A provider of the list, or one of its options, was passed over."""


# ONNX Runtime raises a plain RuntimeError from a binding, where `run` raises one of these.
class Fail(ortune.Error, RuntimeError):
    """Any failure that has no class of its own."""


class InvalidArgument(ortune.InvalidArgumentError, RuntimeError):
    pass


class NoSuchFile(ortune.NotFoundError, RuntimeError):
    pass


class EPFail(ortune.ProviderError, RuntimeError):
    pass


class InvalidProtobuf(ortune.Error, RuntimeError):
    pass


class _MissingEntry(Fail, KeyError):
    pass


# ortune's codes do not tell these apart.
InvalidGraph = InvalidProtobuf
RuntimeException = Fail

_CLASSES: dict[str, type[ortune.Error]] = {
    "invalid_argument": InvalidArgument,
    "invalid_input": InvalidArgument,
    "invalid_model": InvalidProtobuf,
    "not_found": NoSuchFile,
    "provider": EPFail,
}


def renamed(error: ortune.Error) -> ortune.Error:
    return _CLASSES.get(error.code, Fail)(*error.args)


def invalid(message: str, cause: str, hint: str) -> InvalidArgument:
    return InvalidArgument("invalid_input", message, cause, hint)


def missing_entry(key: str) -> Fail:
    return _MissingEntry("not_found", f"there is no entry `{key}`", "it was not added", "add it")


def refuse(
    name: str,
    cause: str = "ortune.onnxruntime has only what running a model needs",
    hint: str = "see ortune.Session, or import onnxruntime itself for this",
) -> NoReturn:
    raise UnsupportedError("unsupported", f"`{name}` is not supported", cause, hint)


def warn(message: str) -> None:
    """Points at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ProviderWarning, stacklevel=level)
