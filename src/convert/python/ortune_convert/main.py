"""Runs one action in the folder that exporter.cpp has filled, and writes `answer.json` there.

Only `export` imports anything but the standard library.
"""

import errno
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any

from ortune_convert import packages
from ortune_convert.refusal import Refusal
from ortune_convert.source import Source

CHANNEL = 3  # As in base/platform/process_posix.cpp.


def end_with_parent(work: Path) -> None:
    """A killed ortune cannot stop this process or clean up. On Windows, the system stops it."""

    def watch() -> None:
        os.read(CHANNEL, 1)
        shutil.rmtree(work, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def confine(work: Path, online: bool) -> None:
    """Keeps the libraries from reporting, downloading, unpickling code and leaving files."""
    (work / "tmp").mkdir(exist_ok=True)
    tempfile.tempdir = str(work / "tmp")
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
    os.environ.update(
        TMPDIR=tempfile.tempdir,
        HF_MODULES_CACHE=str(work / "modules"),
        HF_HUB_OFFLINE="0" if online else "1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        ORT_DISABLE_TELEMETRY="1",
        TORCH_FORCE_WEIGHTS_ONLY_LOAD="1",
        CUDA_VISIBLE_DEVICES="",
        USE_TORCH="1",  # And not TensorFlow or JAX, which may be installed too.
    )
    # Through this package, a configuration could name code on the Hub as its attention.
    sys.modules["kernels"] = None  # type: ignore[assignment]


def act(action: str, work: Path, pinned: str) -> dict[str, Any]:
    if action == "install":
        packages.install(Path(pinned))
        return {}
    request = json.loads(Path("request.json").read_bytes())
    source = Source(Path("source"), request["task"], request["trust_remote_code"])
    if action == "survey":
        return packages.survey(source)
    # A model's own code may lie in another repository.
    confine(work, online=source.names_code and not request["offline"])
    if pinned:
        sys.path.insert(1, pinned)
    from ortune_convert.convert import convert

    return convert(source, Path("output")) | {"packages": packages.versions(source)}


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    traceback.print_exc()
    # PyTorch's own advice is to turn the protection off.
    if "Weights only load failed" in traceback.format_exc():
        cause = "its pickled weights are damaged, or hold more than tensors and could run code"
        return Refusal("invalid_model", cause, "get its weights as `model.safetensors`")
    first_line = str(error).strip().partition("\n")[0]
    cause = f"{type(error).__name__}: {first_line:.400}"
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return Refusal("io", cause, "free some space, or write to another disk")
    return Refusal(
        "unsupported",
        f"the exporter stopped with {cause}",
        "`--verbose` shows where; `--task` or another `--python` may help",
    )


def main(action: str, pinned: str) -> None:
    work = Path(__file__).resolve().parents[2]
    # The libraries then see only short, relative paths, whatever characters the real ones have.
    os.chdir(work)
    end_with_parent(work)
    try:
        answer = act(action, work, pinned)
    except Exception as error:
        answer = {"error": vars(refusal_for(error))}
    Path("answer.json").write_text(json.dumps(answer))
