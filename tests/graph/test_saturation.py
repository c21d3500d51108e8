"""INT8 with all 8 bits, on an emulated processor that has AVX2 and no VNNI."""

import platform
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from support import blocks, graphs
from support.blocks import Builder
from support.cli import BUILD, require
from support.graphs import value

FEED = {"x": np.random.default_rng(0).uniform(0.5, 1, (4, 64)).astype(np.float32)}
STEP, ZERO = np.float32(1 / 255), np.uint8(0)


def weights(seed):
    """The first rows are small, so that a glance at them would miss the others."""
    matrix = np.random.default_rng(seed).integers(-127, 128, (64, 32)).astype(np.int8)
    matrix[:16] //= 4
    return matrix


def stock_model(path, shared):
    """An integer product and two QDQ layers, and what they give in exact arithmetic."""
    net = Builder(0, opset=17)
    codes = net.QuantizeLinear("x", STEP, ZERO)
    outputs = [net.Cast(net.MatMulInteger(codes, weights(0)), to=TensorProto.FLOAT)]
    one_zero = net.constant(np.int8(0))
    for seed in (1, 2):
        matrix = net.DequantizeLinear(weights(seed), 1.0, one_zero if shared else np.int8(0))
        outputs.append(net.MatMul(net.DequantizeLinear(codes, 1.0, ZERO), matrix))
    net.save(path, [value("x", ["batch", 64])], [net.Concat(*outputs, axis=1)])
    return path, np.round(FEED["x"] / STEP) @ np.hstack([weights(seed) for seed in range(3)])


@pytest.fixture
def run_without_vnni(ortune, tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("only x86 saturates")
    np.savez(tmp_path / "in.npz", **FEED)

    def run(model, *flags):
        command = [require("qemu-x86_64"), "-cpu", "Haswell", BUILD / "bin/ortune", "run", model]
        command += ["--inputs", tmp_path / "in.npz", "-o", tmp_path / "y.npy", "--threads", "1"]
        done = subprocess.run([*command, *flags], env=ortune.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return np.load(tmp_path / "y.npy")

    return run


@pytest.mark.parametrize(("shared", "level"), [(False, "all"), (False, "none"), (True, "all")])
def test_a_stock_model_gives_exact_sums(run_without_vnni, tmp_path, shared, level):
    model, expected = stock_model(tmp_path / "model.onnx", shared)
    actual = run_without_vnni(model, "--provider=cpu", f"--optimization={level}")
    np.testing.assert_array_equal(actual, expected)


def test_an_export_needs_no_cure(run_without_vnni, rewrite, tmp_path):
    model, expected = stock_model(tmp_path / "model.onnx", shared=False)
    uncured = "--provider=cpu:x64quantprecision=false"
    assert not np.allclose(run_without_vnni(model, uncured), expected, rtol=0.01)
    exported = rewrite(model)
    np.testing.assert_array_equal(run_without_vnni(exported, uncured), expected)
    np.testing.assert_array_equal(blocks.run(exported, FEED)[0], expected)


def test_narrow_weights_stay_signed_and_fast(rewrite, tmp_path):
    exported = rewrite(graphs.dense(tmp_path / "model.onnx"), "int8")
    stored = map(numpy_helper.to_array, onnx.load(exported).graph.initializer)
    assert [each.dtype for each in stored if each.ndim == 2] == [np.int8]


def test_weights_that_the_graph_rounds_are_made_unsigned(rewrite, tmp_path):
    net = Builder(0, opset=17)

    def rounded(x, zero):
        return net.DequantizeLinear(net.QuantizeLinear(x, 0.01, zero), 0.01, zero)

    y = net.MatMul(rounded("x", ZERO), rounded(net.normal(64, 32), np.int8(3)))
    model = net.save(tmp_path / "model.onnx", [value("x", ["batch", 64])], [y])
    exported = rewrite(model, "fold")
    assert TensorProto.INT8 not in {
        each.data_type for each in onnx.load(exported).graph.initializer
    }
    blocks.assert_same_outputs(model, exported, FEED)
