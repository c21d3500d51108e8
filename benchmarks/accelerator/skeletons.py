"""Takes the weights out of a model's files, and puts seeded ones back.

A model is a folder with ONNX graphs, and a PyTorch checkpoint in `checkpoint/`. Exporters rename
and transpose weights, so each is known by a hash of its values. That hash seeds its replacement,
which has the same shape, mean and deviation. The graphs and the checkpoint thus still agree.
"""

import hashlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

CHECKPOINT, INDEX = "checkpoint/model.safetensors", "weights.json"
LARGEST_KEPT = 64  # A graph's own constants, such as an epsilon, have no more values than this.


def digest(values: Any) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:16]


def strip(source: Path, target: Path) -> None:
    """Writes the graphs of `source` without their weights, and an index of those, to `target`."""
    from safetensors.numpy import load_file

    index: dict[str, Any] = {"weights": {}, "checkpoint": {}, "graphs": {}}
    spellings: dict[str, tuple[str, bool]] = {}
    for name, values in load_file(source / CHECKPOINT).items():
        if values.dtype != np.float32:
            continue
        key = index["checkpoint"][name] = digest(values)
        moments = float(values.mean()), float(values.std())
        index["weights"][key] = [values.shape, *moments]
        spellings |= {digest(values.T): (key, True), key: (key, False)}
    for path in sorted(source.glob("model/**/*.onnx")):
        model, file = onnx.load(path), path.relative_to(source)
        found = index["graphs"][file.as_posix()] = {}
        for tensor in model.graph.initializer:
            if tensor.data_type != tensor.FLOAT:
                continue
            if spelling := spellings.get(digest(numpy_helper.to_array(tensor))):
                found[tensor.name] = spelling
                tensor.ClearField("raw_data")
                tensor.ClearField("float_data")
            elif math.prod(tensor.dims) > LARGEST_KEPT:
                raise ValueError(f"{path}: the checkpoint has no weight equal to `{tensor.name}`")
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, target / file)
    (target / INDEX).write_text(json.dumps(index))


def fill(folder: Path) -> None:
    """Gives seeded weights to what `strip` wrote, in place."""
    from safetensors.numpy import save_file

    index = json.loads((folder / INDEX).read_text())
    weights = {
        key: np.random.default_rng(int(key, 16)).standard_normal(shape, np.float32) * spread + mean
        for key, (shape, mean, spread) in index["weights"].items()
    }
    (folder / CHECKPOINT).parent.mkdir(exist_ok=True)
    named = {name: weights[key] for name, key in index["checkpoint"].items()}
    save_file(named, folder / CHECKPOINT, {"format": "pt"})
    for file, found in index["graphs"].items():
        model = onnx.load(folder / file)
        for tensor in model.graph.initializer:
            if tensor.name in found:
                key, transposed = found[tensor.name]
                tensor.raw_data = (weights[key].T if transposed else weights[key]).tobytes()
        onnx.save(model, folder / file)
