"""The kernels on Conformers and LSTMs, against Python ONNX Runtime on the graph as it was."""

import numpy as np
import onnx
import pytest
from onnx import helper

from support import blocks, graphs, precision
from support.conformer import BANDS, Encoder
from support.graphs import value

EXACT = ["--rewrite", "fuse", "--rewrite", "kernels"]
INT8 = ["--rewrite", "fuse", "--rewrite", "int8", "--rewrite", "kernels"]


def run(ortune, model, feed, *flags):
    np.savez(model.with_name("in.npz"), **feed)
    ortune(
        "run", model, "--inputs", model.with_name("in.npz"), "-o", model.with_name("y.npz"), *flags
    )
    return list(np.load(model.with_name("y.npz")).values())


def signal(*lengths):
    return {
        "audio_signal": graphs.normal(len(lengths), BANDS, max(lengths)),
        "length": np.int64(lengths),
    }


def operators(ortune, model, *flags):
    return ortune.operators(model, "--inputs", model.with_name("in.npz"), *flags)


# Three layers' projections of the positions are merged into one. 1,700 is past their table.
@pytest.mark.parametrize("style", ["nemo", "transformers"])
@pytest.mark.parametrize(("heads", "size", "layers"), [(2, 32, 2), (3, 7, 3), (1, 20, 1)])
def test_a_conformer_keeps_its_outputs(ortune, tmp_path, style, heads, size, layers):
    model = Encoder(layers, style, heads, size).save(tmp_path / "m.onnx", layers)
    for threads, lengths in enumerate([(1,), (1700,), (230, 37, 101), (1536,), (61,)]):
        feed = signal(*lengths)
        (actual,) = run(ortune, model, feed, *EXACT, "--threads", 1 + threads % 3)
        blocks.assert_same(actual, blocks.run(model, feed)[0], lengths)
    found = operators(ortune, model, *EXACT)
    assert (found["RelativeAttention"], found["DepthwiseConv"]) == (layers, layers + 1)
    assert found["PositionDense"] == (1 if layers == 3 else layers)
    assert not {"Conv", "MatMul", "Softmax", "Sigmoid", "Relu", "Split"} & set(found)


@pytest.mark.parametrize(
    ("style", "flaw"),
    [("nemo", each) for each in ("pad", "cut", "fill")]
    + [("transformers", each) for each in ("scale", "distances")],
)
def test_another_function_is_left_alone(ortune, tmp_path, style, flaw):
    model = Encoder(0, style, 2, 16, flaw).save(tmp_path / "m.onnx", 1)
    feed = signal(90, 50)
    blocks.assert_same(run(ortune, model, feed, *EXACT)[0], blocks.run(model, feed)[0])
    assert "RelativeAttention" not in operators(ortune, model, *EXACT)


@pytest.mark.parametrize("style", ["nemo", "transformers"])
def test_int8_takes_the_pointwise_convolutions_and_not_the_positions(ortune, tmp_path, style):
    model = Encoder(0, style, 2, 32).save(tmp_path / "m.onnx", 2)
    feed, fused = signal(200), tmp_path / "fused.onnx"
    ortune("export", model, "-o", fused, "--rewrite", "fuse")
    parameters, _ = precision.calibrate("int8", fused, signal(300, 300))
    stock = precision.apply("int8", fused, parameters)
    (expected,) = blocks.run(model, feed)
    for (actual,) in (blocks.run(stock, feed), run(ortune, stock, feed, "--rewrite", "kernels")):
        assert 1e-3 < np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 0.1
    found = operators(ortune, stock, "--rewrite", "kernels")
    assert (found["Linear"], found["PositionDense"], found["RelativeAttention"]) == (12, 2, 2)

    # A recipe without that parameter may go on to name the convolutions.
    ortune("export", model, "-o", fused, "--rewrite", "int8")
    assert ortune.json("inspect", fused)["operators"]["Conv"] == 9
    assert operators(ortune, model, *INT8)["RelativeAttention"] == 2


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("biased", [False, True])
def test_an_lstm_of_one_step_becomes_gemms(ortune, tmp_path, opset, biased):
    net = blocks.Builder(0, opset)
    weights = net.normal(1, 80, 24), net.normal(1, 80, 20), net.normal(1, 160) if biased else ""
    results = net.LSTM("x", *weights, "", "h", "c", hidden_size=20, outputs=3)
    inputs = [value("x", ["steps", "n", 24]), *(value(each, [1, "n", 20]) for each in "hc")]
    model = net.save(tmp_path / "m.onnx", inputs, results)
    feed = {"x": graphs.normal(1, 3, 24), "h": graphs.normal(1, 3, 20, seed=1)}
    feed["c"] = graphs.normal(1, 3, 20, seed=2)
    flags = ["--rewrite", "lstm_step", "--rewrite", "kernels"]
    for pair in zip(run(ortune, model, feed, *flags), blocks.run(model, feed), strict=True):
        blocks.assert_same(*pair)
    assert operators(ortune, model, *flags)["Dense"] == 2
    np.savez(tmp_path / "in.npz", **feed | {"x": graphs.normal(2, 3, 24)})
    ortune("run", model, "--inputs", tmp_path / "in.npz", *flags, status=1)


@pytest.mark.parametrize(
    ("positions", "bias", "attributes"),
    [
        ((1, 8, 8), 8, {}),
        ((3, 9, 8), 8, {}),
        ((1, 9, 8), 7, {}),
        ((1, 9, 8), 8, {"position_start": 1}),
    ],
)
def test_operands_that_do_not_fit_are_an_error(ortune, tmp_path, positions, bias, attributes):
    net = blocks.Builder(0, 17)
    given = np.float32([]), net.normal(*positions), net.normal(bias), net.normal(8)
    sizes = {"columns": 8, "heads": 2, "group": 1, "head_stride": 4}
    y = net.RelativeAttention(*"xxx", *given, domain="ortune", **sizes, **attributes)
    model = onnx.load(net.save(tmp_path / "m.onnx", [value("x", [2, 5, 8])], [y]))
    model.opset_import.append(helper.make_opsetid("ortune", 1))
    onnx.save(model, tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", x=graphs.normal(2, 5, 8))
    failed = ortune.json("run", tmp_path / "m.onnx", "--inputs", tmp_path / "in.npz", status=1)
    assert "RelativeAttention node" in failed["error"]["cause"]
