"""The race of `./dev bench gpu`, on the CPU and without its peers' libraries."""

import json
import os
import subprocess
import sys

from support.cli import ROOT


def test_a_contestant_fails_alone(ortune, tmp_path):
    command = [sys.executable, ROOT / "benchmarks/gpu.py", "chess", "--quick", "--recipe"]
    command += ["--provider", "cpu", "--store", ortune.home, "-o", tmp_path]
    command += ["--skip", "conformance", "stock", "torch"]
    for rewrite in ("fp16", "unheard_of"):
        command += ["--variant", "chess", json.dumps({"rewrites": [rewrite]})]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 3, result.stderr

    (row,) = json.loads((tmp_path / "gpu.json").read_text())["rows"]
    exact, half, unknown = row["results"].values()
    assert float(exact["error"]) < 1e-4 < float(half["error"]) < 1e-2
    assert half["ortune_over_it"]["low"] <= half["ortune_over_it"]["high"]
    assert "unheard_of" in unknown["failure"]
    assert (tmp_path / "gpu.md").read_text().strip() == result.stdout.strip()
    assert "(seeded weights)" in result.stdout
    assert result.stdout.count("MISSED") == 1
