"""A chess transformer in the layout of Leela Chess Zero's converter, with seeded random weights.

It is a small form of BT3 and BT4: activations of two axes, Mish, and smolgen's attention bias.
"""

from pathlib import Path

import numpy as np

import tower
from tower import INPUT, MOVES, PLANES, POLICY, VALUE

LAYERS, WIDTH, HEADS, HIDDEN, SQUARES = 10, 256, 8, 512, 64
COMPRESSED, GENERATED = 32, 256


class Builder(tower.Builder):
    def __init__(self) -> None:
        super().__init__()
        self.smolgen_weights = self.weights((GENERATED, SQUARES * SQUARES), GENERATED)

    def times(self, x: str, factor: float) -> str:
        return self.node("Mul", x, self.constant(np.array([factor], np.float32)))

    def mish(self, x: str) -> str:
        return self.node("Mul", self.node("Tanh", self.node("Softplus", x)), x)

    def norm(self, x: str, width: int, epsilon: float) -> str:
        gain = self.constant(self.draw.uniform(0.8, 1.2, width).astype(np.float32))
        return self.node("LayerNormalization", x, gain, self.bias(width), axis=1, epsilon=epsilon)

    def smolgen(self, x: str) -> str:
        x = self.node("MatMul", x, self.weights((WIDTH, COMPRESSED), WIDTH))
        x = self.rows_of(x, SQUARES * COMPRESSED)
        for inputs, outputs in (SQUARES * COMPRESSED, GENERATED), (GENERATED, HEADS * GENERATED):
            x = self.dense(x, inputs, outputs)
            x = self.norm(self.node("Mul", self.node("Sigmoid", x), x), outputs, 1e-3)
        x = self.node("MatMul", self.rows_of(x, HEADS, GENERATED), self.smolgen_weights)
        return self.rows_of(x, HEADS, SQUARES, SQUARES)

    def attention(self, x: str) -> str:
        def heads(*order: int) -> str:
            split = self.rows_of(self.dense(x, WIDTH, WIDTH), SQUARES, HEADS, WIDTH // HEADS)
            return self.node("Transpose", split, perm=order)

        scores = self.node("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))
        scores = self.node("Add", self.times(scores, (WIDTH // HEADS) ** -0.5), self.smolgen(x))
        mixed = self.node("MatMul", self.node("Softmax", scores, axis=3), heads(0, 2, 1, 3))
        joined = self.rows_of(self.node("Transpose", mixed, perm=[0, 2, 1, 3]), WIDTH)
        return self.dense(joined, WIDTH, WIDTH)

    def block(self, skip: str) -> str:
        def added(branch: str, x: str) -> str:
            scaled = self.times(branch, (2 * LAYERS) ** -0.25)
            return self.norm(self.node("Add", scaled, x), WIDTH, 1e-6)

        x = added(self.attention(skip), skip)
        return added(self.dense(self.mish(self.dense(x, WIDTH, HIDDEN)), HIDDEN, WIDTH), x)

    def heads(self, x: str) -> None:
        moves = self.mish(self.dense(x, WIDTH, WIDTH))
        start, end = (self.rows_of(self.dense(moves, WIDTH, WIDTH), SQUARES, WIDTH) for _ in "se")
        pairs = self.node("MatMul", start, self.node("Transpose", end, perm=[0, 2, 1]))
        pairs = self.rows_of(self.times(pairs, WIDTH**-0.5), SQUARES * SQUARES)
        legal = self.constant(self.draw.permutation(SQUARES * SQUARES)[:MOVES].astype(np.int32))
        self.node("Gather", pairs, legal, axis=1, output=POLICY)
        value = self.rows_of(self.mish(self.dense(x, WIDTH, 32)), 32 * SQUARES)
        value = self.dense(self.mish(self.dense(value, 32 * SQUARES, 128)), 128, 3)
        self.node("Softmax", value, axis=1, output=VALUE)


def write(path: Path) -> None:
    net = Builder()
    x = net.rows_of(net.node("Transpose", INPUT, perm=[0, 2, 3, 1]), PLANES)
    x = net.rows_of(net.mish(net.dense(x, PLANES, WIDTH)), SQUARES, WIDTH)
    for gate in ("Mul", "Add"):
        x = net.node(gate, x, net.weights((SQUARES, WIDTH), 1))
    x = net.rows_of(x, WIDTH)
    for _ in range(LAYERS):
        x = net.block(x)
    net.heads(x)
    net.save(path)
