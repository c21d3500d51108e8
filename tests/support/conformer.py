"""Small Conformer encoders, spelled as NeMo and `transformers` export them."""

import numpy as np
from onnx import TensorProto

from support import blocks, graphs
from support.graphs import INT64, value

BANDS, END = 12, np.iinfo(np.int64).max


class Encoder:
    """From `audio_signal` and `length`. A `flaw` makes its attention a different function."""

    def __init__(self, seed, style, heads, size, flaw=None):
        self.net = blocks.Builder(seed, opset=17)
        self.nemo, self.heads, self.size, self.flaw = style == "nemo", heads, size, flaw
        self.width = heads * size

    def weights(self, *shape):
        return self.net.normal(*shape) / np.float32(np.sqrt(np.prod(shape[1:]) / 4))

    def linear(self, x, rows, columns, bias=None):
        product = self.net.MatMul(x, self.weights(columns, rows).T.copy())
        biased = self.nemo if bias is None else bias
        return self.net.Add(self.net.normal(columns), product) if biased else product

    def norm(self, x):
        vectors = 1 + self.net.normal(self.width) / 4, self.net.normal(self.width)
        return self.net.LayerNormalization(x, *vectors)

    def silu(self, x):
        return self.net.Mul(x, self.net.Sigmoid(x))

    def heard(self, x, axis, lengths):
        count = self.net.Gather(self.net.Shape(x), axis)
        return self.net.Less(self.net.Range(0, count, 1), self.net.Unsqueeze(lengths, [1]))

    def masked(self, x, flags):
        net = self.net
        if not self.nemo:
            spread = net.Unsqueeze(net.Unsqueeze(flags, [1]), [3])
            return net.Mul(x, net.Cast(spread, to=TensorProto.FLOAT))
        plane = net.Concat(*(net.size(x, axis) for axis in (0, 2, 3)), axis=0)
        spread = net.Cast(net.Expand(net.Unsqueeze(flags, [-1]), plane), to=TensorProto.FLOAT)
        return net.Mul(x, net.Expand(net.Unsqueeze(spread, [1]), net.Shape(x)))

    def subsample(self):
        net, window = self.net, {"pads": [1] * 4, "strides": [2, 2]}
        x = net.Unsqueeze(net.Transpose("audio_signal", perm=[0, 2, 1]), [1])
        lengths = "length"
        for weights, groups in ((self.weights(16, 1, 3, 3), 1), (self.weights(16, 1, 3, 3), 16)):
            x = net.Conv(x, weights, net.normal(16), group=groups, **window)
            lengths = net.Div(net.Add(lengths, 1), 2)
            flags = self.heard(x, 2, lengths)
            x = self.masked(x, flags)
            if groups > 1:
                x = self.masked(net.Conv(x, self.weights(16, 16, 1, 1), net.normal(16)), flags)
            x = self.masked(net.Relu(x), flags) if self.nemo else net.Relu(x)
        rows = net.reshape(net.Transpose(x, perm=[0, 2, 1, 3]), net.size(x, 0), net.size(x, 2), -1)
        return self.linear(rows, 16 * BANDS // 4, self.width, True), flags

    def positions(self, x):
        net = self.net
        if self.nemo:
            count = net.size(x, 1)
            table = net.normal(1, 999, self.width)
            return net.Slice(table, net.Sub([500], count), net.Add([499], count), [1])
        count = net.Gather(net.Shape(x), 1)
        first = count if self.flaw == "distances" else net.Sub(count, 1)
        steps = net.Cast(net.Range(first, net.Neg(count), -1), to=TensorProto.FLOAT)
        return net.Sin(net.Mul(net.Unsqueeze(steps, [0, 2]), net.normal(self.width)))

    def shifted(self, scores, count):
        net = self.net
        pads = [0, 0, 0, 0, 0, 0, 0, 1] if self.flaw == "pad" else [0, 0, 0, 1, 0, 0, 0, 0]
        sizes = [net.size(scores, axis) for axis in range(4)]
        turned = net.reshape(net.Pad(scores, pads), *sizes[:2], -1, sizes[2])
        cut = ([0], [-1]) if self.flaw == "cut" else ([1], [END])
        return net.Slice(net.reshape(net.Slice(turned, *cut, [2]), *sizes), [0], count, [3])

    def attend(self, x, positions, hidden):
        net, count, scale = self.net, self.net.size(x, 1), self.size**-0.5

        def heads(source, bias=None):
            projected = self.linear(source, self.width, self.width, bias)
            return net.reshape(projected, net.size(source, 0), -1, self.heads, self.size)

        def front(each):
            return net.Transpose(each, perm=[0, 2, 1, 3])

        def score(keys):
            bias = net.normal(self.heads, self.size)
            biased = net.Add(queries, bias if self.nemo else bias[None, :, None])
            turned = net.Transpose(keys, perm=[0, 2, 3, 1])
            return net.MatMul(front(biased) if self.nemo else biased, turned)

        queries = heads(x) if self.nemo else front(heads(x))
        content, position = score(heads(x)), self.shifted(score(heads(positions, False)), count)
        if self.nemo:
            fill = -2.0 if self.flaw == "fill" else -1e4
            scores = net.Where(hidden, fill, net.Div(net.Add(content, position), 1 / scale))
            weights = net.Where(hidden, 0.0, net.Softmax(scores))
        else:
            position = net.Mul(position, 1.5 if self.flaw == "scale" else scale)
            bias = net.Where(hidden, blocks.LOWEST, position)
            weights = net.Softmax(net.Add(net.Mul(content, scale), bias))
        mixed = front(net.MatMul(weights, front(heads(x))))
        return self.linear(net.reshape(mixed, net.size(x, 0), -1, self.width), *[self.width] * 2)

    def convolve(self, x, padding):
        net, width = self.net, self.width
        signal = net.Transpose(x, perm=[0, 2, 1])
        bias = [net.normal(2 * width)] * self.nemo
        wide = net.Conv(signal, self.weights(2 * width, width, 1), *bias)
        value, gate = net.Split(wide, axis=1, outputs=2)
        x = net.Where(padding, 0.0, net.Mul(value, net.Sigmoid(gate)))
        x = net.Pad(x, [0, 0, 4, 0, 0, 4]) if self.nemo else x
        pads = [0, 0] if self.nemo else [4, 4]
        x = net.Conv(x, self.weights(width, 1, 9), net.normal(width), group=width, pads=pads)
        return net.Transpose(net.Conv(self.silu(x), self.weights(width, width, 1)), perm=[0, 2, 1])

    def save(self, path, layers):
        net, width = self.net, self.width
        x, flags = self.subsample()
        positions, padding = self.positions(x), net.Not(net.Unsqueeze(flags, [1]))
        hidden = net.Unsqueeze(net.Or(padding, net.Transpose(padding, perm=[0, 2, 1])), [1])
        for _ in range(layers):
            inner = self.silu(self.linear(self.norm(x), width, 2 * width))
            x = net.Add(x, net.Mul(self.linear(inner, 2 * width, width), 0.5))
            x = net.Add(x, self.attend(self.norm(x), positions, hidden))
            x = self.norm(net.Add(x, self.convolve(self.norm(x), padding)))
        inputs = [
            value("audio_signal", ["batch", BANDS, "time"]),
            value("length", ["batch"], INT64),
        ]
        outputs = [value(x, ["batch", "frames", width])]
        return graphs.save(path, net.nodes, inputs, outputs, net.weights, net.opset, 8)
