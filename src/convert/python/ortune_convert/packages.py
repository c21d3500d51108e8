"""What this Python has, and installing the pinned packages for it."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata, util
from pathlib import Path
from typing import Any

from ortune_convert.refusal import Refusal
from ortune_convert.source import Source

PINS = Path(__file__).resolve().parents[1] / "requirements.txt"

# The first release that will do, and the first that will not.
RANGES = {
    "torch": ("2.6", ""),  # Before it, a pickle could run code even with `weights_only`.
    "transformers": ("4.56", "4.58"),
    "optimum-onnx": ("0.1", "0.2"),
    "onnx": ("1.17", ""),
    "onnxruntime": ("1.20", ""),
    "pillow": ("10", ""),
    "timm": ("1.0.17", ""),
    "sentence-transformers": ("5", ""),
}


def needed_for(source: Source) -> list[str]:
    optional = {
        "pillow": source.has("preprocessor_config.json"),
        "timm": source.uses_timm,
        "sentence-transformers": source.needs_modules_in_graph,
    }
    return [name for name in RANGES if optional.get(name, True)]


def version_of(name: str) -> str:
    # Each build of ONNX Runtime has its own name.
    for suffix in ("", "-gpu", "-openvino", "-directml") if name == "onnxruntime" else ("",):
        for found in metadata.distributions(name=name + suffix):
            return found.version
    return ""


def numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)]


def versions(source: Source) -> dict[str, str]:
    return {name: version_of(name) for name in needed_for(source)}


def obstacle() -> str | None:
    """Why the pinned packages cannot be installed for this Python."""
    version = sys.version.split()[0]
    threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
    # torchvision excludes 3.14.1.
    if sys.version_info >= (3, 15) or version == "3.14.1" or threaded:
        return f"the pinned packages are not for {'free-threaded ' * bool(threaded)}{version}"
    if not util.find_spec("pip") and not util.find_spec("ensurepip"):
        return "it has no pip"
    return None


def survey(source: Source) -> dict[str, Any]:
    missing = []
    for name, version in versions(source).items():
        first, beyond = RANGES[name]
        if not version:
            missing.append(name)
        elif numbers(version) < numbers(first) or (beyond and numbers(version) >= numbers(beyond)):
            missing.append(f"{name}>={first}{',<' * bool(beyond)}{beyond} (it has {version})")
    abi = f"{sys.implementation.cache_tag} {sysconfig.get_platform()}"
    return {"abi": abi, "missing": missing, "obstacle": obstacle()}


def pip_failure(output: str) -> Refusal:
    lines = output.strip().splitlines() or ["it printed nothing"]
    for line in lines:
        if "No space left" in line or "quota exceeded" in line:
            return Refusal("io", line, "free some space; ORTUNE_HOME moves the store")
    # With no network pip ends on "no matching distribution"; the reason is in an earlier line.
    reason = next((line for line in lines if "Retrying" in line), lines[-1])
    return Refusal(
        "network",
        f"pip could not install the pinned packages: {reason:.400}",
        "check pip's index and proxy, or name a Python that has the packages with `--python`",
    )


def install(target: Path) -> None:
    """Not a virtual environment, which could not be renamed into place and breaks with its Python.

    pip does the work, so that the user's mirror and proxy apply.
    """
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        python = Path(sys.executable)
        if not util.find_spec("pip"):
            import venv

            venv.create(scratch, with_pip=True, symlinks=os.name == "posix")
            python = Path(scratch, "bin/python" if os.name == "posix" else "Scripts/python.exe")
        command = [str(python), "-E", "-m", "pip", "install", "--target", str(target)]
        command += ["--requirement", str(PINS), "--only-binary=:all:", "--no-cache-dir"]
        command += ["--no-compile", "--no-input", "--quiet", "--disable-pip-version-check"]
        variables = {"TMPDIR": scratch, "PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0"}
        pip = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, errors="replace"
        )
    print(pip.stderr, file=sys.stderr)
    if pip.returncode != 0:
        raise pip_failure(pip.stderr)
