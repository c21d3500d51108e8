"""Running the built programs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
CACHE = ROOT / ".cache"
SENTENCES = ROOT / "examples/data/sentences.txt"
MINILM = "hf:Xenova/all-MiniLM-L6-v2"


def skip_unless(holds, reason):
    """For what a machine may lack. The test is skipped, but fails in CI."""
    if not holds:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def require(program):
    """The path of an optional program."""
    path = shutil.which(program)
    skip_unless(path, f"{program} is not installed")
    return path


class Ortune:
    """The command line, with a store of its own."""

    def __init__(self, home):
        self.home = home
        self.env = os.environ | {"ORTUNE_HOME": str(home)}

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [BUILD / "bin/ortune", *map(str, args)]
        return subprocess.Popen(command, env=self.env, text=True, **(pipes | options))

    def __call__(self, *args, status=0, stdin=""):
        with self.start(*args, stdin=subprocess.PIPE) as process:
            stdout, stderr = process.communicate(stdin, timeout=600)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(args, status, stdout, stderr)

    def json(self, *args, **options):
        document = json.loads(self(*args, "--json", **options).stdout)
        assert document["schema"] == 1
        return document

    def operators(self, model, *flags):
        """The number of nodes of each operator that `explain` finds."""
        groups = self.json("explain", model, *flags)["operators"]
        return {group["op"]: len(group["nodes"]) for group in groups}

    def fails(self, code, *args):
        """Expects an error with a cause and a hint, and returns all of its text."""
        error = self.json(*args, status=2 if code == "invalid_argument" else 1)["error"]
        assert error["code"] == code, error
        assert all(error.values()), error
        return " | ".join(error.values())


def passes(command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]
