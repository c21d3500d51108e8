"""Lossy rewrites, by way of the test program that calibrates and applies them."""

import collections
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from support.cli import BUILD


def call(*arguments):
    command = [BUILD / "bin/ortune-lower-precision", *map(str, arguments)]
    runtime = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*"))
    environment = os.environ | {"ORTUNE_RUNTIME": str(runtime), "ORTUNE_THREADS": "1"}
    environment["ORTUNE_PROVIDER"] = "cpu"
    done = subprocess.run(command, text=True, capture_output=True, env=environment, check=False)
    assert done.returncode in (0, 1), done
    if done.returncode == 1:
        raise ValueError(done.stderr)
    return done.stdout


def calibrate(rewrite, model, feed, weight_bits=7, symmetric=False):
    """Returns the parameters, and each layer's error."""
    inputs = model.with_suffix(".npz")
    np.savez(inputs, **feed)
    found = json.loads(call("calibrate", rewrite, model, inputs, weight_bits, *["-"] * symmetric))
    return found["parameters"], found["errors"]


def apply(rewrite, model, parameters):
    """Returns the new file, which ONNX's checker has passed."""
    written, result = model.with_suffix(".json"), model.with_suffix(f".{rewrite}.onnx")
    written.write_text(json.dumps(parameters))
    call("apply", rewrite, model, written, result)
    onnx.checker.check_model(result, full_check=True)
    return result


def run(model, feed, optimize=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.optimized_model_filepath = str(model.with_suffix(".optimized.onnx"))
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options).run(None, feed)


def executed(model):
    """The operators of the graph that ONNX Runtime made of `model` in the last `run`."""
    nodes = onnx.load(model.with_suffix(".optimized.onnx")).graph.node
    return collections.Counter(node.op_type for node in nodes)


def error_of(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)
