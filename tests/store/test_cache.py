"""The cache of optimised graphs, and `ortune cache`."""

import os

import numpy as np
import pytest
from onnx.helper import make_node as node

from support import graphs


@pytest.fixture
def run(ortune, tmp_path):
    """Runs a model that is large enough to be cached, and checks its answer."""
    x = graphs.normal(2, 1100)
    np.save(tmp_path / "x.npy", x)

    def run(name, *flags, seed=0):
        nodes = [node("MatMul", ["x", "w"], ["h"]), node("Relu", ["h"], ["y"])]
        ends = [graphs.value("x", ["batch", 1100])], [graphs.value("y", ["batch", 1100])]
        weights = graphs.normal(1100, 1100, seed=seed)
        model = graphs.save(tmp_path / f"{name}.onnx", nodes, *ends, {"w": weights})
        ortune("run", model, "--inputs", tmp_path / "x.npy", "-o", tmp_path / "y.npy", *flags)
        np.testing.assert_allclose(
            np.load(tmp_path / "y.npy"), np.maximum(x @ weights, 0), atol=1e-3
        )

    return run


def names(ortune):
    entries = ortune.json("cache", "list")["entries"]
    return [entry["model"].rsplit("/", 1)[1].removesuffix(".onnx") for entry in entries]


def test_it_is_keyed_on_content(ortune, run):
    run("a")
    run("a")
    run("renamed")
    assert names(ortune) == ["a"]
    run("a", seed=1)
    assert names(ortune) == ["a", "a"]
    run("b", "--no-cache", seed=2)
    assert len(names(ortune)) == 2


@pytest.mark.parametrize("file", ["model.onnx", "weights.bin"])
def test_a_damaged_entry_is_made_again(ortune, run, file):
    run("a")
    (damaged,) = ortune.home.glob(f"cache/*/graph/{file}")
    size = damaged.stat().st_size
    damaged.write_bytes(damaged.read_bytes()[: size // 2])
    run("a")
    run("a")
    assert damaged.stat().st_size == size


@pytest.mark.parametrize("flags", [[], ["--rewrite", "fold"]])
def test_weights_that_were_written_over_are_never_used(ortune, run, flags):
    run("a", *flags)
    weights = max(ortune.home.glob("cache/**/*.*"), key=lambda file: file.stat().st_size)
    before = weights.stat()
    with weights.open("r+b") as file:
        file.write(bytes(1_000_000))
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    run("a", *flags)
    assert any(weights.read_bytes()[:1_000_000])


def test_a_copy_with_other_times_is_not_made_again(ortune, run):
    run("a")
    (weights,) = ortune.home.glob("cache/*/graph/weights.bin")
    os.utime(weights, (1, 1))
    run("a")
    assert weights.stat().st_mtime == 1


def test_the_longest_unused_goes_when_the_limit_is_reached(ortune, run):
    ortune.env["ORTUNE_CACHE_LIMIT"] = "11MB"
    for name, seed in (("a", 0), ("b", 1), ("a", 0), ("c", 2)):
        run(name, seed=seed)
    assert names(ortune) == ["c", "a"]
    assert len(ortune.json("cache", "prune", "--max-size", "6MB")["removed"]) == 1
    assert names(ortune) == ["c"]


def test_clear_keeps_plans_and_what_is_in_use(ortune, run, minilm):
    run("a")
    (ortune.home / "plans").mkdir()
    (ortune.home / "plans/kept.json").write_text("{}")
    with ortune.start("embed", minilm, "--pooling", "mean", stdin=-1) as user:
        user.stdin.write("a text\n" * 4200)
        user.stdin.flush()
        user.stdout.readline()
        assert len(ortune.json("cache", "clear")["removed"]) == 1
        user.communicate()
    assert user.returncode == 0
    assert ortune.json("cache", "clear")["bytes"] == 0
    assert (ortune.home / "plans/kept.json").exists()


def test_a_store_that_cannot_take_it_only_costs_time(ortune, run):
    (ortune.home / "cache").write_text("a file in the way")
    run("a")


def test_only_its_own_files_are_ever_removed(ortune):
    mine = [ortune.home / "cache/mine/data", ortune.home / "checks/test.py"]
    for file in mine:
        file.parent.mkdir(parents=True)
        file.write_text("kept")
    ortune("cache", "clear")
    assert [file.read_text() for file in mine] == ["kept", "kept"]


def test_a_failure_of_another_kind_leaves_the_entry_alone(ortune, run, tmp_path):
    flags = ["--provider", "cpu:intra_op_thread_affinities=1"]
    run("a", *flags, "--threads", 2)
    ortune(
        "run", tmp_path / "a.onnx", "--inputs", tmp_path / "x.npy", *flags, "--threads", 3, status=1
    )
    assert list(ortune.home.glob("cache/*/graph/complete"))
