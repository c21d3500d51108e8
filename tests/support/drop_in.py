"""Runs a program that imports `onnxruntime`, on that package and on the drop-in."""

import pickle
import subprocess
import sys

from support.cli import BUILD

INSTALL = "import ortune.onnxruntime; ortune.onnxruntime.install()\n"
REPORT = """
import pickle, sys
with open(sys.argv[-1], "wb") as file:
    pickle.dump((type(session).__module__, result), file)
"""
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


def on_both(ortune, program, *arguments):
    """`program` sets `session` and `result`. Returns the drop-in's result, then the original's."""
    file, results = ortune.home / "result.pickle", []
    env = ortune.env | OFFLINE | {"PYTHONPATH": str(BUILD / "python")}
    for prelude, package in ((INSTALL, "ortune."), ("", "onnxruntime.")):
        command = [sys.executable, "-c", prelude + program + REPORT, *map(str, arguments), file]
        ran = subprocess.run(command, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr[-6000:]
        assert "ProviderWarning" not in ran.stderr
        module, result = pickle.loads(file.read_bytes())
        assert module.startswith(package)
        results.append(result)
    return results
