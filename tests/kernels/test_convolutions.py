"""The kernels for convolutions, against Python ONNX Runtime on the graph without them."""

import numpy as np
import onnx
import pytest
from onnx import helper

from support import blocks, graphs, precision
from support.cli import Ortune
from support.convnets import Map, Network
from support.graphs import value
from support.precision import error_of

EXACT = ["--rewrite", "fuse", "--rewrite", "kernels"]


def save(net, folder, shape, *outputs):
    return net.save(folder / "m.onnx", [value("x", shape)], [each.name for each in outputs])


def given(model, x):
    np.savez(model.with_name("in.npz"), x=x)
    return [model, "--inputs", model.with_name("in.npz")]


def run(ortune, model, x, *flags):
    ortune("run", *given(model, x), "-o", model.with_name("out.npz"), *flags)
    return list(np.load(model.with_name("out.npz")).values())


def check(ortune, model, x, *flags):
    expected = blocks.run(model, {"x": x}, optimise=False)
    for pair in zip(run(ortune, model, x, *EXACT, *flags), expected, strict=True):
        blocks.assert_same(*pair)


@pytest.mark.parametrize("seed", range(60))
def test_any_network_keeps_its_outputs_at_any_size(ortune, tmp_path, seed):
    net = Network(seed, axes=1 if seed % 5 == 0 else 2)
    channels = net.choose([1, 3, 16, 21])
    maps = [net.unit(Map("x", channels), net.choose([8, 16, 33]))]
    for _ in range(4):
        maps.append(net.any_block(maps[-1]))
    shapes = [
        (batch, channels, *(net.choose(sizes) for _ in range(net.axes)))
        for batch, sizes in ((1, [1, 2, 7, 8]), (3, [5, 12, 19]))
    ]
    declared = ["n", net.choose([channels, "c"]), *"hw"[: net.axes]]
    if seed % 3 == 0:
        declared, shapes = shapes[1], shapes[1:]
    model = save(net, tmp_path, declared, net.choose(maps[:-1]), maps[-1])
    for threads, shape in enumerate(shapes, 1 + seed % 3):
        check(ortune, model, graphs.normal(*shape), "--threads", threads)


def operators(ortune, net, folder, output, shape=(2, 16, 8, 8)):
    """Of a network that gives the right answer, without the two changes of layout."""
    model, x = save(net, folder, ["n", shape[1], "h", "w"], output), graphs.normal(*shape)
    check(ortune, model, x)
    found = ortune.operators(*given(model, x), *EXACT)
    assert found.pop("Transpose") == 2
    return found


@pytest.mark.parametrize("name", Network(0).activations())
def test_a_norm_a_residual_and_an_activation_are_one_node(ortune, tmp_path, name):
    net, x = Network(len(name)), Map("x", 16)
    activate = net.activations()[name]
    for side, group in ((3, 1), (1, 1), (5, 16)):
        x = Map(activate(net.add(net.affine(net.conv(x, 16, side, group)), x).name), 16)
        x = net.add(Map(activate(net.conv(x, 16, side, group).name), 16), x)
    found = operators(ortune, net, tmp_path, x)
    assert found == {"WinogradConv": 2, "DirectConv": 2, "DepthwiseConv": 2}


def test_yolos_splits_joins_and_upsampling_copy_nothing(ortune, tmp_path):
    net = Network(0, opset=17)
    net.activate = lambda x: Map(net.activations()["silu"](x.name), x.channels)
    halves = net.split(net.unit(Map("x", 16), 32, 1), 16)
    fine = net.join(*halves, net.add(net.unit(halves[1], 16), halves[1]))
    coarse = net.unit(fine, 16, strides=[2, 2], pads=[1] * 4)
    enlarged = Map(net.Resize(coarse.name, "", np.float32([1, 1, 2, 2])), 16)
    found = operators(ortune, net, tmp_path, net.unit(net.join(enlarged, fine), 24))
    assert found == {"DirectConv": 2, "WinogradConv": 2}


def test_lc0s_scale_shift_residual_and_activation_are_one_node(ortune, tmp_path):
    net, x = Network(0, opset=17), Map("x", 16)
    y = net.add(net.excite_and_shift(net.conv(x, 16)), x)
    found = operators(ortune, net, tmp_path, Map(net.Relu(y.name), 16))
    assert (found["GlobalPool"], found["Combine"]) == (1, 1)
    assert not found.keys() & {"Mul", "Add", "Relu"}


def test_layers_that_would_not_gain_stay_with_the_runtime(ortune, tmp_path):
    net, x = Network(0), Map("x", 16)
    model = save(net, tmp_path, [1, 16, 8, 8], net.conv(x, 8, 1), net.conv(x, 16, group=8))
    assert not ortune.operators(model, *EXACT).keys() & {"DirectConv", "Transpose"}
    assert "its groups are too small" in ortune("explain", model, *EXACT).stdout


@pytest.mark.parametrize("batch", [1, 9])
def test_large_filters_serve_few_tiles_and_many(ortune, tmp_path, batch):
    net = Network(0)
    model = save(net, tmp_path, ["n", 400, 8, 8], net.conv(Map("x", 400), 330))
    check(ortune, model, graphs.normal(batch, 400, 8, 8))


def test_a_sum_of_sizes_that_may_differ_still_broadcasts(ortune, tmp_path):
    net, x = Network(0), Map("x", 16)
    y = net.add(net.conv(x, 16), net.conv(x, 16, pads=[0] * 4))
    check(ortune, save(net, tmp_path, ["n", 16, "h", "w"], y), graphs.normal(2, 16, 3, 3))


@pytest.mark.parametrize("first", ["Conv", "MatMul"])
def test_a_tiny_margin_before_a_logarithm_is_kept(ortune, tmp_path, first):
    net = Network(0, opset=17)

    def layer():
        if first == "Conv":
            return net.Mul(net.conv(Map("x", 16), 16).name, 200.0)
        return net.MatMul("x", net.normal(8, 8) * 200)

    margins = [net.Clip(layer(), 1e-10), net.Max(layer(), 1e-8)]
    margins += [net.Clip(net.Sigmoid(layer()), 1e-7), net.Add(net.Sigmoid(layer()), 1e-8)]
    margins += [net.Sub(1.0, net.Clip(net.Sigmoid(layer()), "", 1 - 1e-7))]
    model = save(net, tmp_path, [2, 16, 8, 8], *(Map(net.Log(each), 16) for each in margins))
    assert np.isfinite(run(ortune, model, graphs.normal(2, 16, 8, 8), *EXACT)).all()


def test_rare_forms_of_pooling_clipping_and_batch_norm(ortune, tmp_path):
    net = Network(0, opset=17)
    x, ones = net.conv(Map("x", 16), 16).name, np.ones(16, np.float32)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    outputs = [net.MaxPool(x, **halving), net.AveragePool(x, count_include_pad=1, **halving)]
    outputs += [net.Clip(x, np.float32([-1]), np.float32([1]))]
    outputs += [net.BatchNormalization(x, ones * 1e13, ones, ones, ones)]
    model = save(net, tmp_path, ["n", 16, "h", "w"], *(Map(each, 16) for each in outputs))
    check(ortune, model, graphs.normal(2, 16, 1, 5))


def test_threads_share_one_long_signal(ortune, tmp_path):
    net = Network(1, opset=17, axes=1)
    x = net.unit(Map("x", 32), 32, 31, group=32, strides=[2], pads=[15, 15])
    model = save(net, tmp_path, [1, 32, "w"], net.spread(net.affine(net.pool(x))))
    check(ortune, model, graphs.normal(1, 32, 9001), "--threads", 3)


def test_an_empty_batch_gives_one_and_a_misfit_gives_an_error(ortune, tmp_path):
    net = Network(0)
    y = net.residual(net.conv(Map("x", 16), 16, pads=[0] * 4))
    model = save(net, tmp_path, list("nchw"), y)
    assert run(ortune, model, graphs.normal(0, 16, 5, 5), *EXACT)[0].shape == (0, 16, 3, 3)
    for shape, cause in (((1, 17, 5, 5), "number of channels"), ((1, 16, 2, 5), "the window")):
        error = ortune.json("run", *given(model, graphs.normal(*shape)), *EXACT, status=1)["error"]
        assert cause in error["cause"]


def test_nan_stays_in_its_own_picture(ortune, tmp_path):
    net = Network(0)
    y = Map(net.MaxPool(net.Relu(net.conv(Map("x", 16), 16).name), kernel_shape=[2, 2]), 16)
    x = graphs.normal(3, 16, 6, 6)
    x[1, 5, 2, 2] = np.nan
    (found,) = run(ortune, save(net, tmp_path, ["n", 16, 6, 6], y), x, *EXACT)
    assert np.isfinite(found[[0, 2]]).all()
    assert np.isnan(found[1, :, :4, :4]).all()


def test_export_writes_stock_operators(ortune, tmp_path):
    net, x = Network(0), graphs.normal(2, 16, 8, 8)
    model = save(net, tmp_path, ["n", 16, 8, 8], net.csp(net.residual(Map("x", 16))))
    ortune("export", model, "-o", tmp_path / "stock.onnx", *EXACT)
    blocks.assert_same(
        *(blocks.run(each, {"x": x})[0] for each in (tmp_path / "stock.onnx", model))
    )


def smooth(count, seed):
    coarse = graphs.normal(count, 3, 5, 5, seed=seed).repeat(4, 2).repeat(4, 3)
    return coarse + graphs.normal(count, 3, 20, 20, seed=seed) / 8


@pytest.fixture
def backbone(tmp_path):
    """Its channels differ in size a hundredfold, which the next layer's weights undo."""
    net = Network(0, opset=17)
    sizes = np.float32(np.where(np.arange(64) % 16 == 0, 100, 1))[:, None, None]
    stem = net.Relu(net.conv(Map("x", 3), 64, 7, strides=[2, 2], pads=[3] * 4).name)
    weights = net.normal(64, 64, 3, 3) / 12 / sizes
    x = Map(net.Relu(net.Conv(net.Mul(stem, sizes), weights, strides=[2, 2], pads=[1] * 4)), 64)
    y = net.add(net.affine(net.conv(Map(net.Relu(net.conv(x, 64).name), 64), 64, 1)), x)
    y = net.conv(net.join(y, x), 50, 2)
    return net.save(tmp_path / "m.onnx", [value("x", ["n", 3, "h", "w"])], [y.name])


@pytest.mark.parametrize("bits", [7, 8])
def test_int8_is_close_at_any_brightness_batch_and_number_of_threads(ortune, backbone, bits):
    model = onnx.load(backbone)
    model.graph.output[0].CopyFrom(value(model.graph.output[0].name, list("nkyz")))
    onnx.save(model, backbone)
    parameters, errors = precision.calibrate("int8_conv", backbone, {"x": smooth(16, 1)}, bits)
    assert len(parameters["layers"]) == len(errors) == 5
    model = precision.apply("int8_conv", backbone, parameters)
    x = smooth(5, 2) * np.float32([1, 1, 30, 0.03, 1]).reshape(-1, 1, 1, 1)
    (together,) = run(ortune, model, x, "--threads", 2)
    for found, expected in zip(together, blocks.run(backbone, {"x": x})[0], strict=True):
        assert 1e-3 < error_of(found, expected) < 0.04
    for row, threads in ((0, 1), (3, 3)):
        (alone,) = run(ortune, model, x[row : row + 1], "--threads", threads)
        np.testing.assert_array_equal(alone[0], together[row])
    x[1, 0, 4, 4] = np.inf
    (broken,) = run(ortune, model, x)
    assert np.isnan(broken[1]).all()
    np.testing.assert_array_equal(broken[2], together[2])


def test_int8_refuses_parameters_that_are_for_another_graph(backbone):
    parameters, _ = precision.calibrate("int8_conv", backbone, {"x": smooth(4, 1)})
    (name, first), *_ = parameters["layers"].items()
    for layers in ({"missing": first}, {name: first | {"rotation": 32}}):
        with pytest.raises(ValueError, match="cannot be applied"):
            precision.apply("int8_conv", backbone, {"layers": layers})


def test_tune_quantises_the_convolutions_and_the_gemms_of_one_model(ortune, tmp_path):
    net = Network(0, opset=17)
    x = Map(net.Relu(net.conv(Map("x", 64), 128, 1).name), 128)
    tokens = net.Transpose(net.Reshape(net.conv(x, 128, 2).name, [0, 128, 64]), perm=[0, 2, 1])
    y = net.MatMul(net.Relu(net.MatMul(tokens, net.normal(128, 256))), net.normal(256, 128))
    model = net.save(tmp_path / "m.onnx", [value("x", ["n", 64, 8, 8])], [y])
    report = ortune.json("tune", *given(model, graphs.normal(300, 64, 8, 8)), "--budget", "40s")
    (trial,) = (each for each in report["trials"] if each["name"] == "int8 GEMMs and convolutions")
    assert trial["verdict"] not in ("inaccurate", "failed")
    assert 1e-3 < trial["relative_error"] < 0.05


MAP, NONE = np.ones((1, 4, 4, 16), np.float32), np.float32([])
WHOLE, SIXTEEN = [[16, 0, 16, 0]], np.ones(16, np.float32)
THREE = {"kernel_y": 3, "kernel_x": 3, "columns": 16}
MISFITS = [
    ("GlobalPool", [[16, 8, 9, 0]], [], {}),
    ("GlobalPool", [[16, -1, 8, 0]], [], {}),
    ("GlobalPool", [[16, 0, 16, 1]], [], {}),
    ("GlobalPool", WHOLE * 9, [], {}),
    ("WindowPool", WHOLE, [], {"kernel_x": 5}),
    ("WindowPool", WHOLE, [], {"stride_x": 0}),
    ("WindowPool", WHOLE, [], {"before_y": -1}),
    ("WindowPool", WHOLE, [], {"kernel_y": 1 << 20, "kernel_x": 1 << 20, "same_y": 1, "same_x": 1}),
    ("Combine", [*WHOLE, [16, 0, 16, 1]], [NONE] * 3, {}),
    ("Combine", WHOLE, [SIXTEEN[:5], NONE, NONE], {}),
    ("Combine", WHOLE, [NONE, NONE, MAP[:, :3]], {}),
    ("Combine", WHOLE, [NONE, NONE, MAP], {"residual_start": 1}),
    ("Combine", WHOLE, [NONE] * 3, {"activation": 99}),
    ("DepthwiseConv", WHOLE, [SIXTEEN, SIXTEEN, NONE, NONE], THREE),
    ("DepthwiseConv", WHOLE, [SIXTEEN, SIXTEEN, NONE, MAP[:, :1, :3, :1]], {"columns": 16}),
    ("DirectConv", WHOLE, [SIXTEEN, SIXTEEN, NONE, NONE], THREE),
    ("DirectConv", WHOLE, [SIXTEEN, SIXTEEN, NONE, NONE], THREE | {"group": 3}),
    ("TransposedConv", WHOLE, [SIXTEEN, SIXTEEN, NONE, NONE], THREE),
    ("WinogradConv", WHOLE, [NONE, NONE, SIXTEEN, NONE], THREE),
    ("WinogradConv", [[16, 0, 4, 0]], [NONE, NONE, SIXTEEN, NONE], THREE),
    ("DirectConv8", WHOLE, [np.int8([1]), np.int32([1]), *[NONE] * 5], THREE),
]


@pytest.mark.parametrize(("op", "parts", "others", "attributes"), MISFITS)
def test_operands_that_do_not_fit_are_an_error(ortune, tmp_path, op, parts, others, attributes):
    net = Network(0)
    names = [net.constant(each) for each in (np.int32(parts), *others)]
    attributes = attributes | {"domain": "ortune", "panel": 16}
    net.nodes.append(helper.make_node(op, ["x"] * 8 + names, ["y"], **attributes))
    model = onnx.load(save(net, tmp_path, MAP.shape, Map("y", 0)))
    model.opset_import.append(helper.make_opsetid("ortune", 1))
    onnx.save(model, tmp_path / "m.onnx")
    plain = Ortune(ortune.home)
    plain.env["ORTUNE_KERNELS"] = "reference"  # Its panels have that width.
    error = plain.json("run", *given(tmp_path / "m.onnx", MAP), status=1)["error"]
    assert f"{op} node" in error["cause"]
