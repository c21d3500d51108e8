import json
import shutil
import sys

import numpy as np
import pytest

from support import graphs
from support.cli import BUILD

LIBRARIES = ["cuda", "tensorrt", "nv_tensorrt_rtx", "openvino", "dnnl", "migraphx", "cann"]


class StandIn:
    """The command line on a runtime that records what is asked of providers."""

    def __init__(self, ortune, folder, model):
        self.ortune, self.folder, self.model = ortune, folder, model
        self.runtime = ["--runtime", folder / "libonnxruntime.so"]
        self.record = folder / "record"
        self.x = graphs.normal(3, 64)
        np.save(folder / "x.npy", self.x)
        self.command = ["run", model, "--inputs", folder / "x.npy", *self.runtime, "--threads", 2]

    def set(self, **variables):
        self.ortune.env |= {f"STAND_IN_{name.upper()}": value for name, value in variables.items()}

    def run(self, *args):
        """Also checks that the answer came through whole."""
        self.record.write_text("")
        result = self.ortune.json(*self.command, *args)
        expected = graphs.run_reference(self.model, {"x": self.x})["y"]
        np.testing.assert_allclose(result["outputs"][0]["values"], expected.ravel(), atol=1e-5)
        return result

    def calls(self, *kinds):
        """Since the last run. A cache entry's folder is written CACHE."""
        text = self.record.read_text()
        for entry in (self.ortune.home / "cache").glob("[0-9a-f]*"):
            text = text.replace(str(entry), "CACHE")
        return [call for call in map(json.loads, text.splitlines()) if call[0] in kinds]


@pytest.fixture
def stand_in(ortune, dense, tmp_path):
    if sys.platform != "linux":
        pytest.skip("the stand-in's libraries have Linux's names")
    folder = tmp_path / "stand-in"
    folder.mkdir()
    shutil.copy(BUILD / "lib/libstand-in-runtime.so", folder / "libonnxruntime.so")
    names = [f"libonnxruntime_providers_{name}.so" for name in LIBRARIES]
    for name in [*names, "libcuda.so.1", "libnvidia-ml.so.1", "libvulkan.so.1", "libacme.so"]:
        shutil.copy(BUILD / "lib/libcudart.so.13", folder / name)
    shutil.copy(BUILD / "lib/libcudart.so.13", folder / "libcudnn.so.9")
    made = StandIn(ortune, folder, dense)
    real = ortune("runtime", "path").stdout.strip()
    made.set(real=real, version="1.32.0", record=str(made.record))
    ortune.env["LD_LIBRARY_PATH"] = str(folder)
    return made
