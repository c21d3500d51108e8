"""Official ONNX Runtime wheels, kept between runs."""

import subprocess
import sys

from support.cli import CACHE


def wheel_for(version):
    folder = CACHE / "wheels" / version
    if not list(folder.glob("*.whl")):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        pinned = ["--only-binary=:all:", "--python-version=3.12", f"onnxruntime=={version}"]
        subprocess.run([*pip, *pinned], check=True)
    return next(folder.glob("*.whl"))
