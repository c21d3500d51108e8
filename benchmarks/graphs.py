"""Builds ONNX graphs with seeded random weights."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper

# The shape of one row of each tensor, by name.
Rows = Mapping[str, Sequence[int]]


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

    def split(self, x: str, *sizes: int) -> tuple[str, str]:
        """In two along the channels. Without sizes, the parts are equal."""
        parts = f"{x}/first", f"{x}/second"
        inputs = [x, self.integers(*sizes)] if sizes else [x]
        self.nodes.append(helper.make_node("Split", inputs, parts, f"{x}/split", axis=1))
        return parts

    def constant(self, values: npt.NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(values, f"/constant{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def weights(self, shape: tuple[int, ...], inputs: int, gain: float = 1) -> str:
        """Scaled so that a sum over `inputs` values multiplies their variance by `gain`."""
        limit = math.sqrt(3 * gain / inputs)
        return self.constant(self.draw.uniform(-limit, limit, shape).astype(np.float32))

    def bias(self, size: int, limit: float = 0.05) -> str:
        return self.constant(self.draw.uniform(-limit, limit, size).astype(np.float32))

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.weights((inputs, outputs), inputs))
        return self.node("Add", product, self.bias(outputs))

    def rows_of(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.integers(-1, *shape))

    def write(self, path: Path, name: str, inputs: Rows, outputs: Rows) -> None:
        def declared(rows: Rows) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(tensor, TensorProto.FLOAT, ["batch", *shape])
                for tensor, shape in rows.items()
            ]

        graph = helper.make_graph(
            self.nodes, name, declared(inputs), declared(outputs), self.constants
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        path.write_bytes(model.SerializeToString())
