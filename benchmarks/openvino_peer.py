"""OpenVINO, behind the interface of ONNX Runtime's InferenceSession."""

import functools
import os
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from peers import confined_threads

# OpenVINO and NNCF send no telemetry from a CI job.
os.environ.update(CI="true", NNCF_CI="1")
QUANTISED = "model.xml"


class Session:
    """Each calling thread gets a stream of `threads` threads. Floats stay in FP32.

    `alone` is for a single caller, which then runs the model on its own thread.
    `shapes` fixes those of the inputs, by name.
    """

    def __init__(self, path: Path, threads: int, alone: bool = False, shapes: Any = None) -> None:
        import openvino

        cores = threads if alone else confined_threads() or os.cpu_count() or 1
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # The default is BF16 where the processor has it.
            "INFERENCE_NUM_THREADS": cores,
            "NUM_STREAMS": cores // threads,
            "ENABLE_HYPER_THREADING": True,
        }
        core = openvino.Core()
        graph = core.read_model(path)
        if shapes:
            graph.reshape(shapes)
        self.model = core.compile_model(graph, "CPU", settings)
        self.alone = alone
        self.own = threading.local()

    def get_inputs(self) -> list[Any]:
        return [SimpleNamespace(name=each.any_name) for each in self.model.inputs]

    def get_outputs(self) -> list[Any]:
        return [SimpleNamespace(name=each.any_name) for each in self.model.outputs]

    def run(self, names: list[str] | None, feed: dict[str, Any]) -> list[Any]:
        if not hasattr(self.own, "request"):
            self.own.request = self.model.create_infer_request()
        if self.alone and not names:
            return list(self.own.request.infer(feed, share_inputs=True).to_tuple())
        self.own.request.start_async(feed, share_inputs=True)
        self.own.request.wait()
        return [
            self.own.request.get_tensor(each).data.copy() for each in names or self.model.outputs
        ]


class FixedShapes:
    """Compiles a model of one input for each shape that it meets, as suits convolutions."""

    def __init__(self, path: Path, threads: int, alone: bool = False) -> None:
        import openvino

        self.name = openvino.Core().read_model(path).input().any_name
        self.compile = functools.partial(Session, path, threads, alone)
        self.sessions: dict[tuple[int, ...], Session] = {}
        self.lock = threading.Lock()

    def get_inputs(self) -> list[Any]:
        return [SimpleNamespace(name=self.name)]

    def run(self, names: list[str] | None, feed: dict[str, Any]) -> list[Any]:
        shape = feed[self.name].shape
        with self.lock:
            if shape not in self.sessions:
                self.sessions[shape] = self.compile({self.name: list(shape)})
        return self.sessions[shape].run(names, feed)


def quantise(model: Path, rows: Any, folder: Path) -> None:
    """With NNCF's defaults, which calibrate on the first 300 rows. It writes QUANTISED."""
    import nncf
    import openvino

    graph = openvino.convert_model(model)  # After `read_model`, NNCF would correct no biases.
    graph.reshape([-1, *rows.shape[1:]])
    quantised = nncf.quantize(graph, nncf.Dataset(rows, lambda row: row[None]))
    folder.mkdir()
    openvino.save_model(quantised, folder / QUANTISED, compress_to_fp16=False)
