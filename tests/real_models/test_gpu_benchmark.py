"""The offline mode of `./dev bench gpu`, on the CPU."""

import json
import os
import subprocess
import sys

from support.cli import ROOT


def test_all_contestants_get_the_same_seeded_weights(ortune, minilm, tmp_path):
    def benchmark(*flags):
        command = [sys.executable, ROOT / "benchmarks/gpu.py", "embed", "--store", ortune.home]
        variables = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
        return subprocess.run([*command, *flags], env=variables, capture_output=True, text=True)

    assert benchmark("--pack", tmp_path).returncode == 0
    assert (tmp_path / "embed.tar.xz").stat().st_size < 1e6
    flags = ["--quick", "--recipe", "--provider", "cpu", "--skip", "conformance", "pooled"]
    result = benchmark("--from", tmp_path, "-o", tmp_path, *flags)
    assert "(seeded weights)" in result.stdout, result.stderr
    for row in json.loads((tmp_path / "gpu.json").read_text())["rows"]:
        assert [*row["results"]] == ["ortune", "ONNX Runtime", "PyTorch"]
        assert all(float(each["error"]) < 1e-2 for each in row["results"].values()), row
