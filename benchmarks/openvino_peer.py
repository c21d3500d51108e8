"""OpenVINO in FP32, behind the interface of ONNX Runtime's InferenceSession."""

import os
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from peers import confined_threads

os.environ["CI"] = "true"  # OpenVINO sends no telemetry from a CI job.


class Session:
    """Each calling thread gets a stream of `threads` threads."""

    def __init__(self, path: Path, threads: int) -> None:
        import openvino

        cores = confined_threads() or os.cpu_count() or 1
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # The default is BF16 where the processor has it.
            "INFERENCE_NUM_THREADS": cores,
            "NUM_STREAMS": cores // threads,
            "ENABLE_HYPER_THREADING": True,
        }
        self.model = openvino.Core().compile_model(path, "CPU", settings)
        self.own = threading.local()

    def get_inputs(self) -> list[Any]:
        return [SimpleNamespace(name=each.any_name) for each in self.model.inputs]

    def get_outputs(self) -> list[Any]:
        return [SimpleNamespace(name=each.any_name) for each in self.model.outputs]

    def run(self, names: list[str] | None, feed: dict[str, Any]) -> list[Any]:
        if not hasattr(self.own, "request"):
            self.own.request = self.model.create_infer_request()
        self.own.request.start_async(feed, share_inputs=True)
        self.own.request.wait()
        return [
            self.own.request.get_tensor(each).data.copy() for each in names or self.model.outputs
        ]
