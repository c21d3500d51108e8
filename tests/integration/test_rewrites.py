"""Rewriting against the ONNX project's operator cases, on other releases, and at over 2 GB."""

import os
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from support import blocks, graphs
from support.blocks import Builder, operators
from support.cli import BUILD, SENTENCES
from support.graphs import value


def as_arrays(declared, values):
    """As `ortune run` names them: a sequence's elements are numbered, and None is left out."""
    arrays = {}
    for each, item in zip(declared, values, strict=True):
        if isinstance(item, list):
            arrays |= {f"{each.name}.{i}": part for i, part in enumerate(item)}
        elif item is not None:
            arrays[each.name] = item
    return {
        name: np.asarray(array, str) if array.dtype == object else np.asarray(array)
        for name, array in arrays.items()
    }


def agree(actual, expected, case):
    def same(a, b):
        if a.shape != b.shape or a.dtype.kind != b.dtype.kind:
            return False
        if b.dtype.kind in "fc":
            return np.allclose(a, b, case.rtol, case.atol, equal_nan=True)
        return np.array_equal(a, b)

    return actual.keys() == expected.keys() and all(same(actual[k], expected[k]) for k in expected)


def passes_on_stock(case, path):
    inputs, outputs = case.data_sets[0]
    graph = case.model.graph
    try:
        feed = {
            each.name: item if item is None or isinstance(item, list) else np.asarray(item)
            for each, item in zip(graph.input, inputs, strict=True)
        }
        actual = as_arrays(graph.output, blocks.run(path, feed))
        return agree(actual, as_arrays(graph.output, outputs), case)
    except Exception:  # ONNX Runtime's errors have no common base.
        return False


def failure_of(ortune, case, path):
    inputs, outputs = case.data_sets[0]
    given, made = path.with_suffix(".in.npz"), path.with_suffix(".out.npz")
    np.savez(given, **as_arrays(case.model.graph.input, inputs))
    words = ["run", path, "--inputs", given, "-o", made, "--rewrite", "fuse", "--no-cache"]
    command = [BUILD / "bin/ortune", *words, "--threads", "1", "--provider", "cpu"]
    result = subprocess.run(command, env=ortune.env, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return result.stderr or f"status {result.returncode}"
    expected = as_arrays(case.model.graph.output, outputs)
    return None if agree(dict(np.load(made)), expected, case) else "wrong outputs"


def test_each_operator_case_that_the_runtime_passes_also_passes_rewritten(ortune, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)

    def outcome(case):
        path = tmp_path / f"{case.name}.onnx"
        onnx.save(case.model, path)
        if any(isinstance(each, list) and not each for each in case.data_sets[0][0]):
            return "skipped"  # A file has no way to hold an empty sequence.
        return failure_of(ortune, case, path) if passes_on_stock(case, path) else "skipped"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = dict(zip((case.name for case in cases), pool.map(outcome, cases), strict=True))
    assert {name: why for name, why in outcomes.items() if why not in (None, "skipped")} == {}
    assert list(outcomes.values()).count(None) > 1000


@pytest.mark.parametrize("runtime", ["cpu@1.20", "cpu@1.24"])
def test_older_releases_run_a_fused_model(many, minilm_folder, runtime):
    texts = SENTENCES.read_text().splitlines()[:16]
    words = [*(f"--text={text}" for text in texts), "--runtime", runtime, "--no-cache"]
    words += ["--pooling", "mean"]
    vectors = many.json("embed", minilm_folder, *words, "--rewrite", "fuse")["embeddings"]
    np.testing.assert_allclose(
        vectors, graphs.embed_reference(minilm_folder, texts, 256), atol=1e-5
    )


def test_a_model_over_2_gb_survives(ortune, tmp_path):
    rows, width = 1_100_000, 512
    last = graphs.normal(width)
    with (tmp_path / "table.bin").open("wb") as file:
        file.seek((rows - 1) * width * 4)
        file.write(last.tobytes())
    net = Builder(0, opset=14)
    y = blocks.gelu(net, net.Gather("table", "ids"))
    path = net.save(tmp_path / "model.onnx", [value("ids", ["n"], graphs.INT64)], [y])
    model = onnx.load(path)
    table = model.graph.initializer.add(name="table", dims=[rows, width], data_type=graphs.FLOAT)
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    onnx.save(model, path)

    fused = tmp_path / "fused.onnx"
    weights = tmp_path / "fused.onnx.data"
    try:
        files = ortune.json("export", path, "-o", fused, "--rewrite", "fuse")["files"]
        assert files == [str(fused), str(weights)]
        assert operators(fused)["Gelu"] == 1
        blocks.assert_same_outputs(path, fused, {"ids": np.array([0, rows - 1])})
        np.save(tmp_path / "ids.npy", [rows - 1])
        words = ["--inputs", tmp_path / "ids.npy", "-o", tmp_path / "y.npy"]
        ortune("run", path, *words, "--rewrite", "fuse", "--no-cache")
        (expected,) = blocks.run(path, {"ids": np.array([rows - 1])})
        blocks.assert_same(np.load(tmp_path / "y.npy"), expected)
    finally:
        weights.unlink(missing_ok=True)
