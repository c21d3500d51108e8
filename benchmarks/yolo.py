"""YOLOv8n in the layout of Ultralytics' export, with seeded random weights.

Its pictures have a fixed size, so the anchors are constants. The batch is dynamic.
"""

from pathlib import Path
from typing import Any

import numpy as np

import graphs

SIDE, CLASSES, BINS, STRIDES = 640, 80, 16, (8, 16, 32)
ANCHORS = sum((SIDE // stride) ** 2 for stride in STRIDES)
INPUT, OUTPUT = "images", "output0"
# With these, the deviation of the activations stays between about 0.5 and 4.
GAIN, BIAS = 2.0, 0.9

# A tensor's name, and its number of channels.
Map = tuple[str, int]


class Builder(graphs.Builder):
    def linear(self, x: str, kernel: str, *bias: str, side: int = 1, stride: int = 1) -> str:
        shape: dict[str, Any] = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4}
        shape |= {"strides": [stride] * 2, "dilations": [1, 1], "group": 1}
        return self.node("Conv", x, kernel, *bias, **shape)

    def conv(self, x: Map, outputs: int, side: int = 1, stride: int = 1, silu: bool = True) -> Map:
        name, inputs = x
        kernel = self.weights((outputs, inputs, side, side), inputs * side * side, GAIN)
        y = self.linear(name, kernel, self.bias(outputs, BIAS), side=side, stride=stride)
        return self.node("Mul", y, self.node("Sigmoid", y)) if silu else y, outputs

    def concat(self, *maps: Map) -> Map:
        names, channels = zip(*maps, strict=True)
        return self.node("Concat", *names, axis=1), sum(channels)

    def c2f(self, x: Map, outputs: int, depth: int = 1, shortcut: bool = False) -> Map:
        half = outputs // 2
        parts = [(name, half) for name in self.split(self.conv(x, outputs)[0], half, half)]
        for _ in range(depth):
            y, _ = self.conv(self.conv(parts[-1], half, 3), half, 3)
            parts.append((self.node("Add", parts[-1][0], y) if shortcut else y, half))
        return self.conv(self.concat(*parts), outputs)

    def sppf(self, x: Map) -> Map:
        parts = [self.conv(x, x[1] // 2)]
        window: dict[str, Any] = {"kernel_shape": [5, 5], "pads": [2] * 4, "strides": [1, 1]}
        for _ in range(3):
            pooled = self.node("MaxPool", parts[-1][0], ceil_mode=0, dilations=[1, 1], **window)
            parts.append((pooled, x[1] // 2))
        return self.conv(self.concat(*parts), x[1])

    def doubled(self, x: Map) -> Map:
        scales = self.constant(np.array([1, 1, 2, 2], np.float32))
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.node("Resize", x[0], "", scales, mode="nearest", **how), x[1]

    def head(self, x: Map, stride: int) -> str:
        """For each anchor, the bins of four distances and then the classes' logits."""
        branches = (
            self.conv(self.conv(self.conv(x, width, 3), width, 3), width, silu=False)
            for width in (4 * BINS, CLASSES)
        )
        return self.rows_of(*self.concat(*branches), (SIDE // stride) ** 2)

    def distances(self, bins: str) -> str:
        """DFL: each distance is the mean of a distribution over the bins."""
        bins = self.node("Transpose", self.rows_of(bins, 4, BINS, ANCHORS), perm=[0, 2, 1, 3])
        steps = self.constant(np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1))
        return self.rows_of(self.linear(self.node("Softmax", bins, axis=1), steps), 4, ANCHORS)

    def boxes(self, distances: str) -> str:
        """Centres and sizes, in pixels."""
        grids = [np.indices([SIDE // stride] * 2)[::-1].reshape(1, 2, -1) for stride in STRIDES]
        anchors = self.constant(np.concatenate(grids, axis=2).astype(np.float32) + 0.5)
        strides = np.repeat(np.array(STRIDES, np.float32), [grid.shape[2] for grid in grids])
        before, after = (
            self.node("Slice", distances, *map(self.integers, (first, first + 2, 1)))
            for first in (0, 2)
        )
        low, high = self.node("Sub", anchors, before), self.node("Add", anchors, after)
        two = self.constant(np.array(2, np.float32))
        centres = self.node("Div", self.node("Add", low, high), two)
        both = self.node("Concat", centres, self.node("Sub", high, low), axis=1)
        return self.node("Mul", both, self.constant(strides[None]))


def write(path: Path) -> None:
    net = Builder()
    levels = [net.conv((INPUT, 3), 16, 3, 2)]
    for width, depth in (32, 1), (64, 2), (128, 2), (256, 1):
        levels.append(net.c2f(net.conv(levels[-1], width, 3, 2), width, depth, shortcut=True))
    top = net.sppf(levels[4])
    middle = net.c2f(net.concat(net.doubled(top), levels[3]), 128)
    found = [net.c2f(net.concat(net.doubled(middle), levels[2]), 64)]
    for skip in middle, top:
        halved = net.conv(found[-1], found[-1][1], 3, 2)
        found.append(net.c2f(net.concat(halved, skip), skip[1]))
    joined = net.node("Concat", *map(net.head, found, STRIDES), axis=2)
    bins, logits = net.split(joined, 4 * BINS, CLASSES)
    boxes = net.boxes(net.distances(bins))
    net.node("Concat", boxes, net.node("Sigmoid", logits), axis=1, output=OUTPUT)
    net.write(path, "yolo", {INPUT: [3, SIDE, SIDE]}, {OUTPUT: [4 + CLASSES, ANCHORS]})
