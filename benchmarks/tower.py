"""A chess network in the layout of Leela Chess Zero's converter, with seeded random weights."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper

BLOCKS, FILTERS, SQUEEZED, PLANES, MOVES = 15, 192, 32, 112, 1858
INPUT, POLICY, VALUE = "/input/planes", "/output/policy", "/output/wdl"


class Builder:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.draw = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = output or f"/{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, values: npt.NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(values, f"/constant{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, shape: tuple[int, ...], inputs: int) -> str:
        """Scaled so that a sum over `inputs` values keeps their variance."""
        limit = math.sqrt(3 / inputs)
        return self.constant(self.draw.uniform(-limit, limit, shape).astype(np.float32))

    def bias(self, size: int) -> str:
        return self.constant(self.draw.uniform(-0.05, 0.05, size).astype(np.float32))

    def conv(self, x: str, inputs: int, outputs: int, side: int = 3) -> str:
        kernel = self.weights((outputs, inputs, side, side), inputs * side * side)
        shape: dict[str, Any] = {"pads": [side // 2] * 4, "kernel_shape": [side, side]}
        return self.node("Conv", x, kernel, self.bias(outputs), **shape)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.weights((inputs, outputs), inputs))
        return self.node("Add", product, self.bias(outputs))

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def rows_of(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.constant(np.array([-1, *shape], np.int64)))

    def block(self, skip: str) -> str:
        x = self.conv(self.relu(self.conv(skip, FILTERS, FILTERS)), FILTERS, FILTERS)
        means = self.node("ReduceMean", x, axes=[2, 3], keepdims=0)
        squeezed = self.relu(self.dense(means, FILTERS, SQUEEZED))
        both = self.rows_of(self.dense(squeezed, SQUEEZED, 2 * FILTERS), 2 * FILTERS, 1, 1)
        gate, shift = f"{both}/gate", f"{both}/shift"
        self.nodes.append(helper.make_node("Split", [both], [gate, shift], f"{both}/split", axis=1))
        excited = self.node("Add", self.node("Mul", self.node("Sigmoid", gate), x), shift)
        return self.relu(self.node("Add", excited, skip))

    def heads(self, x: str) -> None:
        moves = self.conv(self.relu(self.conv(x, FILTERS, FILTERS)), FILTERS, 80)
        legal = self.constant(self.draw.permutation(80 * 64)[:MOVES].astype(np.int32))
        self.node("Gather", self.rows_of(moves, 80 * 64), legal, axis=1, output=POLICY)
        value = self.rows_of(self.relu(self.conv(x, FILTERS, 32, side=1)), 32 * 64)
        value = self.dense(self.relu(self.dense(value, 32 * 64, 128)), 128, 3)
        self.node("Softmax", value, axis=1, output=VALUE)

    def save(self, path: Path) -> None:
        planes, *outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])
            for name, shape in ((INPUT, [PLANES, 8, 8]), (POLICY, [MOVES]), (VALUE, [3]))
        )
        graph = helper.make_graph(self.nodes, "chess", [planes], outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        path.write_bytes(model.SerializeToString())


def write(path: Path) -> None:
    net = Builder()
    x = net.relu(net.conv(INPUT, PLANES, FILTERS))
    for _ in range(BLOCKS):
        x = net.block(x)
    net.heads(x)
    net.save(path)


def positions(count: int, seed: int) -> npt.NDArray[np.float32]:
    """Random planes that are about as sparse as a game's."""
    return (np.random.default_rng(seed).random((count, PLANES, 8, 8)) < 0.05).astype(np.float32)
