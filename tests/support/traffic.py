"""The bytes that cross to and from a device."""

import re

import numpy as np
import onnx

CALL = re.compile(r"the call for `(.+)` sent (\d+) bytes to the device, and took (\d+) from it")


def calls(log, output):
    """What each call of the graph with this first output sent and took, by the `--verbose` log."""
    return [(int(sent), int(took)) for name, sent, took in CALL.findall(log) if name == output]


def step_graph(ortune):
    """The one graph for Whisper's steps that is in the store's cache."""
    graphs = {
        path: onnx.load(path, load_external_data=False).graph
        for path in ortune.home.glob("cache/*/model.onnx")
    }
    (path,) = [path for path, graph in graphs.items() if graph.output[0].name == "logit_summary"]
    return path, graphs[path]


def bytes_inside_a_step(ortune, provider, folder, audio_positions, length):
    """What ONNX Runtime copies around nodes that the provider lacks, which the log cannot see."""
    path, graph = step_graph(ortune)
    inputs = {}
    for each in graph.input:
        declared = each.type.tensor_type
        shape = [axis.dim_value or 1 for axis in declared.shape.dim]
        if each.name.startswith("past_key_values"):
            shape[2] = audio_positions if ".encoder." in each.name else length
        inputs[each.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type))
    np.savez(folder / "step.npz", **inputs)
    flags = ["--task", "tensors", "--inputs", folder / "step.npz", "--provider", provider]
    return sum(each["bytes"] for each in ortune.json("explain", path, *flags)["copies"])
