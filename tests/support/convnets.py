"""Seeded convolutional networks, written in the many ways that exporters write them."""

import dataclasses

import numpy as np

from support import blocks


@dataclasses.dataclass(frozen=True)
class Map:
    name: str
    channels: int


class Network(blocks.Builder):
    """Its methods take and give a Map, which has `axes` axes after its channels."""

    def __init__(self, seed, opset=None, axes=2):
        super().__init__(seed, opset)
        self.axes = axes

    def by_channel(self, channels):
        return self.normal(*[1] * self.choose([0, 1]), channels, *[1] * self.axes)

    def conv(self, x, filters, side=3, group=1, **window):
        """Without `window`, it keeps the size."""
        kernel = [side] * self.axes if isinstance(side, int) else side
        before, after = [(each - 1) // 2 for each in kernel], [each // 2 for each in kernel]
        window = window or self.choose([{"pads": before + after}, {"auto_pad": "SAME_UPPER"}])
        weights = self.normal(filters, x.channels // group, *kernel)
        weights *= 2 / np.sqrt(weights[0].size)
        bias = self.choose([[], [self.normal(filters)]])
        return Map(self.Conv(x.name, weights, *bias, group=group, **window), filters)

    def affine(self, x):
        count = x.channels
        norm = [self.normal(count) + 1, self.normal(count), self.normal(count)]
        forms = [
            lambda: self.BatchNormalization(x.name, *norm, np.abs(self.normal(count)) + 0.5),
            lambda: self.either_way("Add", x.name, self.by_channel(count)),
            lambda: self.Sub(self.either_way("Mul", x.name, self.by_channel(count) + 1), 0.25),
        ]
        return Map(self.choose(forms)(), count)

    def activations(self):
        """Each is a function of a value's name."""

        def gated(gate):
            return lambda x: self.either_way("Mul", x, gate(x))

        return {
            "relu": self.Relu,
            "relu6": lambda x: self.Clip(x, 0.0, 6.0),
            "leaky_relu": lambda x: self.LeakyRelu(x, alpha=0.1),
            "sigmoid": self.Sigmoid,
            "hard_sigmoid": self.HardSigmoid,
            "silu": gated(self.Sigmoid),
            "hard_swish": gated(lambda x: self.HardSigmoid(x, alpha=1 / 6)),
            "clipped_swish": gated(lambda x: self.Div(self.Clip(self.Add(x, 3.0), 0.0, 6.0), 6.0)),
            "gelu": lambda x: blocks.gelu(self, x),
            "mish": gated(lambda x: self.Tanh(self.Softplus(x))),
        }

    def activate(self, x):
        others = [self.Tanh, self.Elu, lambda v: self.PRelu(v, self.by_channel(x.channels))]
        return Map(self.choose([*self.activations().values(), *others])(x.name), x.channels)

    def unit(self, x, filters, side=3, **options):
        y = self.conv(x, filters, side, **options)
        return self.activate(self.choose([self.affine, lambda same: same])(y))

    def add(self, a, b):
        return Map(self.either_way("Add", a.name, b.name), a.channels)

    def join(self, *maps):
        axis = self.choose([1, -1 - self.axes])
        joined = self.Concat(*(each.name for each in maps), axis=axis)
        return Map(joined, sum(each.channels for each in maps))

    def split(self, x, first):
        sizes = [first, x.channels - first]
        if self.choose([0, 1]):
            limits = ((0, first), (first, 1 << 40))
            names = [self.Slice(x.name, [start], [end], [1]) for start, end in limits]
        elif self.opset >= 13:
            names = self.Split(x.name, sizes, axis=1, outputs=2)
        else:
            names = self.Split(x.name, split=sizes, axis=1, outputs=2)
        return list(map(Map, names, sizes))

    def mean(self, x, keep=True):
        if keep and self.choose([0, 1]):
            return self.GlobalAveragePool(x.name)
        axes = self.choose([[2, 3][: self.axes], [-1, -2][: self.axes]])
        if self.opset >= 18:
            return self.ReduceMean(x.name, axes, keepdims=keep)
        return self.ReduceMean(x.name, axes=axes, keepdims=keep)

    def excite(self, x):
        """Squeeze-and-excite, as vision models write it."""
        squeezed = self.conv(Map(self.mean(x), x.channels), 4, 1)
        gate = self.conv(Map(self.Relu(squeezed.name), 4), x.channels, 1).name
        return Map(self.either_way("Mul", x.name, self.HardSigmoid(gate)), x.channels)

    def excite_and_shift(self, x):
        """The same as lc0 writes it."""
        count = x.channels
        squeezed = self.Relu(self.linear(self.mean(x, keep=False), count, 16))
        both = self.Reshape(self.linear(squeezed, 16, 2 * count), [-1, 2 * count, *[1] * self.axes])
        gate, shift = self.split(Map(both, 2 * count), count)
        return Map(self.Add(self.Mul(self.Sigmoid(gate.name), x.name), shift.name), count)

    def residual(self, x):
        y = self.conv(self.unit(x, self.choose([8, 16, 37]), self.choose([1, 3])), x.channels)
        y = self.choose([self.affine, self.excite, self.excite_and_shift, self.activate])(y)
        return self.activate(self.add(y, x))

    def csp(self, x, repeats=None):
        """A C2f block of YOLO."""
        half = self.choose([5, 16, 24])
        parts = self.split(self.unit(x, 2 * half, 1), half)
        for _ in range(repeats or self.choose([1, 2, 9])):
            parts.append(self.add(self.unit(parts[-1], half), parts[-1]))
        return self.unit(self.join(*parts), self.choose([7, 32]), self.choose([1, 3]))

    def enlarge(self, x):
        modes = [{}, {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}]
        modes += [{"mode": "linear"}, {"coordinate_transformation_mode": "align_corners"}]
        scales = np.float32([1, 1, *[2] * self.axes])
        return Map(self.Resize(x.name, np.float32([]), scales, **self.choose(modes)), x.channels)

    def spread(self, x):
        filters, side = self.choose([1, 6, 20]), self.choose([2, 2, 3])
        weights = self.normal(x.channels, filters, *[side] * self.axes) / np.float32(
            x.channels**0.5
        )
        bias = self.choose([[], [self.normal(filters)]])
        y = self.ConvTranspose(x.name, weights, *bias, strides=[2] * self.axes)
        return self.activate(self.affine(Map(y, filters)))

    def pyramid(self, x):
        """A level that is halved, enlarged again, and merged with the one that it came from."""
        fine = self.unit(self.enlarge(x), 16, 1)
        coarse = self.enlarge(self.unit(fine, 16, strides=[2] * self.axes, auto_pad="SAME_LOWER"))
        return self.unit(self.choose([self.join, self.add])(coarse, fine), 20, self.choose([1, 3]))

    def any_window(self, x):
        kernel, strides, dilations = (
            [self.choose(sizes) for _ in range(self.axes)]
            for sizes in ([1, 2, 3, 5, 7], [1, 1, 2, 3], [1, 1, 2])
        )
        extents = [(side - 1) * step for side, step in zip(kernel, dilations, strict=True)]
        before = [self.choose(range(each + 1)) for each in extents]
        after = [
            each - pad + self.choose([0, 1]) for each, pad in zip(extents, before, strict=True)
        ]
        group = self.choose([each for each in (1, 1, 2, 4, x.channels) if x.channels % each == 0])
        window = {"strides": strides, "dilations": dilations, "pads": before + after}
        if self.choose([0, 0, 1]):
            x = Map(self.Pad(x.name, [0, 0, *before, 0, 0, *after]), x.channels)
            del window["pads"]
        return self.unit(x, group * self.choose([1, 1, 5, 17]), kernel, group=group, **window)

    def pool(self, x):
        side, stride = self.choose([(3, 2), (3, 1), (5, 1), (5, 2)])
        window = {"kernel_shape": [side] * self.axes, "strides": [stride] * self.axes}
        pads = {"pads": [side // 2] * 2 * self.axes}
        window |= self.choose([pads, pads | {"ceil_mode": 1}, {"auto_pad": "SAME_UPPER"}])
        if self.choose([0, 1]):
            return Map(self.MaxPool(x.name, **window), x.channels)
        counts = 0 if "ceil_mode" in window else self.choose([0, 1])
        return Map(self.AveragePool(x.name, count_include_pad=counts, **window), x.channels)

    def dense_block(self, x):
        return self.join(x, self.conv(self.activate(self.affine(x)), self.choose([4, 16])))

    def any_block(self, x):
        forms = [self.residual, self.csp, self.pyramid, self.spread, self.pool, self.dense_block]
        return self.choose([*forms, self.any_window, self.any_window])(x)
