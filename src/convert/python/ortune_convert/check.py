"""Compares the exported graphs with the PyTorch model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from ortune_convert.refusal import Refusal
from ortune_convert.samples import SHAPES, sample
from ortune_convert.source import Source

# Rounding stays far below this, and a size or a branch that tracing has frozen goes far above.
LIMIT = 1e-3

Arrays = dict[str, Any]
Comparison = tuple[str, Any, Any]  # What it is, PyTorch's values and the graph's.


class Graph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.enable_cpu_mem_arena = False
        self.name = path.name
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = {each.name: each.shape for each in self.session.get_inputs()}
        self.outputs = [each.name for each in self.session.get_outputs()]

    def value_for(self, name: str, given: Arrays, seen: int) -> Any:
        """An input that PyTorch would have made itself, after `seen` tokens."""
        if name in given:
            return given[name]
        if name == "use_cache_branch":
            return np.array([seen > 0])
        if name in ("cache_position", "position_ids"):
            rows, length = given["input_ids"].shape
            positions = np.arange(seen, seen + length, dtype=np.int64)
            return positions if name == "cache_position" else np.tile(positions, (rows, 1))
        if name.startswith("past_key_values."):
            sizes = [size if isinstance(size, int) else 0 for size in self.inputs[name][1:]]
            return np.zeros((len(given["input_ids"]), *sizes), np.float32)
        raise Refusal(
            "unsupported",
            f"`{self.name}` cannot be checked, since its input `{name}` is of an unknown kind",
            "pass another `--task`, or export it with Optimum yourself",
        )

    def run(self, given: Arrays, seen: int = 0) -> Arrays:
        feeds = {name: self.value_for(name, given, seen) for name in self.inputs}
        try:
            return dict(zip(self.outputs, self.session.run(None, feeds), strict=True))
        except Exception as error:
            raise mismatch(f"`{self.name}` fails ({str(error).strip():.200})", given) from error


def shapes_of(inputs: Arrays) -> dict[str, list[int]]:
    names = ("input_ids", "pixel_values", "input_points", "input_values", "input_features")
    return {name: list(inputs[name].shape) for name in names if name in inputs}


def mismatch(what: str, inputs: Arrays) -> Refusal:
    shapes = ", ".join(f"`{name}` {shape}" for name, shape in shapes_of(inputs).items())
    return Refusal(
        "unsupported",
        f"the export does not match PyTorch: for {shapes}, {what}",
        "the model's code does not trace faithfully; use an ONNX export from its maker",
    )


def relative_error(expected: Any, actual: Any) -> float:
    if expected.shape != actual.shape or not np.isfinite(actual).all():
        return np.inf
    expected = expected.astype(np.float64)
    least = 0.1 if expected.size < 10 else 1e-30  # A few logits may all happen to be near zero.
    return float(np.linalg.norm(actual - expected) / max(float(np.linalg.norm(expected)), least))


def in_order_of(expected: Arrays, actual: Arrays) -> Arrays:
    """RT-DETR sorts its queries by a score, so rounding can swap two of them."""
    theirs, ours = (np.concatenate([a["pred_boxes"], a["logits"]], 2) for a in (expected, actual))
    nearest = torch.cdist(torch.tensor(theirs).double(), torch.tensor(ours).double()).argmin(2)
    rows = np.arange(len(ours))[:, None]
    return actual | {name: actual[name][rows, nearest.numpy()] for name in ("pred_boxes", "logits")}


def compare_chain(model: Any, graphs: list[Graph], inputs: Arrays) -> Iterator[Comparison]:
    """Each graph may take the outputs of those before it."""
    answer = model(**inputs)
    expected = {name: each.numpy() for name, each in answer.items() if torch.is_tensor(each)}
    values = {name: each.numpy() for name, each in inputs.items()}
    for graph in graphs:
        values |= graph.run(values)
    if "pred_boxes" in values:
        values = in_order_of(expected, values)
    mask = values.get("attention_mask", np.ones(0)) > 0
    for name in graphs[-1].outputs:
        if not name.startswith("present."):
            pair = expected[name], values[name]
            # Nothing reads the outputs of padding.
            by_token = all(each.shape[:2] == mask.shape for each in pair)
            yield (name, pair[0][mask], pair[1][mask]) if by_token else (name, *pair)


def compare_decoding(model: Any, graphs: list[Graph], inputs: Arrays) -> Iterator[Comparison]:
    """Each decoder reads a few tokens at once, and then one more with its cache."""
    encoder, *decoders = graphs
    values = {name: each.numpy() for name, each in inputs.items()}
    states = encoder.run(values)["last_hidden_state"]
    seen = len(states) + 2
    tokens = np.random.default_rng(0).integers(4, 24, (len(states), seen + 1), np.int64)
    expected = model(**inputs, decoder_input_ids=torch.tensor(tokens))[0].numpy()
    shared = {"encoder_hidden_states": states}
    if "attention_mask" in values:
        shared["encoder_attention_mask"] = values["attention_mask"]
    cache: Arrays = {}
    for decoder in decoders:
        output = decoder.outputs[0]
        if "with_past" not in decoder.name:
            first = decoder.run(shared | {"input_ids": tokens[:, :seen]})
            cache = {name.replace("present", "past_key_values"): first[name] for name in first}
            yield f"{output}` of `{decoder.name}", expected[:, :seen], first[output]
        if cache.keys() & decoder.inputs.keys():
            step = decoder.run(shared | cache | {"input_ids": tokens[:, seen:]}, seen)
            yield f"{output}` of `{decoder.name}", expected[:, seen:], step[output]


def open_graphs(folder: Path) -> list[Graph]:
    """An encoder comes first, and a decoder without a cache before those with one."""
    paths = sorted(folder.glob("*.onnx"), key=lambda path: ("decoder" in path.name, path.name))
    return [Graph(path) for path in paths]


def check(source: Source, model: Any, graphs: list[Graph]) -> list[dict[str, Any]]:
    decodes = graphs[0].name == "encoder_model.onnx"
    names = [name for graph in (graphs[:1] if decodes else graphs) for name in graph.inputs]
    checks = []
    for shape in SHAPES:
        inputs = sample(source, model.config, names, shape)
        compare = compare_decoding if decodes else compare_chain
        with torch.no_grad():
            worst, name = max(
                (relative_error(a, b), n) for n, a, b in compare(model, graphs, inputs)
            )
        if not worst <= LIMIT:
            raise mismatch(f"`{name}` has a relative error of {worst:.1e}", inputs)
        checks.append({"inputs": shapes_of(inputs), "relative_error": worst})
    return checks
