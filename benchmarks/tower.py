"""A chess network in the layout of Leela Chess Zero's converter, with seeded random weights."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import graphs

PLANES, MOVES = 112, 1858
INPUT, POLICY, VALUE = "/input/planes", "/output/policy", "/output/wdl"


class Builder(graphs.Builder):
    """A network with lc0's input and outputs."""

    def save(self, path: Path) -> None:
        self.write(path, "chess", {INPUT: [PLANES, 8, 8]}, {POLICY: [MOVES], VALUE: [3]})


class Tower(Builder):
    def conv(self, x: str, inputs: int, outputs: int, side: int = 3) -> str:
        kernel = self.weights((outputs, inputs, side, side), inputs * side * side)
        shape: dict[str, Any] = {"pads": [side // 2] * 4, "kernel_shape": [side, side]}
        return self.node("Conv", x, kernel, self.bias(outputs), **shape)

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def block(self, skip: str, filters: int, squeezed: int) -> str:
        x = self.conv(self.relu(self.conv(skip, filters, filters)), filters, filters)
        means = self.node("ReduceMean", x, axes=[2, 3], keepdims=0)
        both = self.dense(self.relu(self.dense(means, filters, squeezed)), squeezed, 2 * filters)
        gate, shift = self.split(self.rows_of(both, 2 * filters, 1, 1))
        excited = self.node("Add", self.node("Mul", self.node("Sigmoid", gate), x), shift)
        return self.relu(self.node("Add", excited, skip))

    def heads(self, x: str, filters: int) -> None:
        moves = self.conv(self.relu(self.conv(x, filters, filters)), filters, 80)
        legal = self.constant(self.draw.permutation(80 * 64)[:MOVES].astype(np.int32))
        self.node("Gather", self.rows_of(moves, 80 * 64), legal, axis=1, output=POLICY)
        value = self.rows_of(self.relu(self.conv(x, filters, 32, side=1)), 32 * 64)
        value = self.dense(self.relu(self.dense(value, 32 * 64, 128)), 128, 3)
        self.node("Softmax", value, axis=1, output=VALUE)


def write(path: Path, blocks: int = 15, filters: int = 192, squeezed: int = 32) -> None:
    """Maia has 6 blocks of 64 filters, squeezed to 8."""
    net = Tower()
    x = net.relu(net.conv(INPUT, PLANES, filters))
    for _ in range(blocks):
        x = net.block(x, filters, squeezed)
    net.heads(x, filters)
    net.save(path)


def positions(count: int, seed: int) -> npt.NDArray[np.float32]:
    """Random planes that are about as sparse as a game's."""
    return (np.random.default_rng(seed).random((count, PLANES, 8, 8)) < 0.05).astype(np.float32)
