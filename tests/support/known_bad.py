"""Models that some releases of ONNX Runtime cannot load, and their harmless neighbours."""

import numpy as np
from onnx import TensorProto

from support.graphs import node, save, value


def conv_integer(path, weights):
    inputs = [value("x", [1, 1, 3, 3], TensorProto.UINT8)]
    outputs = [value("y", [1, 1, 2, 2], TensorProto.INT32)]
    nodes = [node("ConvInteger", ["x", "w"], ["y"])]
    return save(path, nodes, inputs, outputs, {"w": np.ones((1, 1, 2, 2), weights)})


def split(path, parts):
    """The sizes take 8 bytes a part. Gemm and Relu get fused, so shapes are inferred again."""
    names = [f"y{i}" for i in range(parts)]
    nodes = [
        node("Gemm", ["x", "w"], ["h"]),
        node("Relu", ["h"], ["r"]),
        node("Split", ["r", "sizes"], names, axis=1),
    ]
    weights = {"w": np.ones((4, parts), np.float32), "sizes": np.ones(parts, np.int64)}
    return save(path, nodes, [value("x", [1, 4])], [value(name, [1, 1]) for name in names], weights)


def folded_identity(path):
    """y = Identity(x) * (1 / 1) + 0, which loses a node once its constants are folded."""
    nodes = [
        node("Identity", ["x"], ["same"]),
        node("Div", ["one", "one"], ["ratio"]),
        node("Mul", ["same", "ratio"], ["scaled"]),
        node("Add", ["scaled", "zero"], ["y"]),
    ]
    weights = {"one": np.array(1, np.float32), "zero": np.array(0, np.float32)}
    return save(path, nodes, [value("x", ["batch", 4])], [value("y", ["batch", 4])], weights)
