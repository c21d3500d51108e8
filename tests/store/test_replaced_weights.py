"""A model is its content, and a process keeps the weights that it loaded."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

from support import graphs
from support.serving import Server

ROWS = [3, 9_000, 19_999]


def table(path, seed, nested=False, **options):
    """Looks rows up in 5 MB of weights, which the runtime uses where they lie. Returns those."""
    weights = graphs.normal(20_000, 64, seed=seed)
    ends = [graphs.value("x", ["n"], TensorProto.INT64)], [graphs.value("y", ["n", 64])]
    if nested:

        def branch(name):
            stored = [numpy_helper.from_array(weights, f"table_{name}")]
            lookup = [node("Gather", [stored[0].name, "x"], [name])]
            return helper.make_graph(lookup, name, [], [graphs.value(name, ["n", 64])], stored)

        nodes = [
            node("Size", ["x"], ["size"]),
            node("Cast", ["size"], ["any"], to=TensorProto.BOOL),
            node("If", ["any"], ["y"], then_branch=branch("a"), else_branch=branch("b")),
        ]
        graphs.save(path, nodes, *ends, **options)
    else:
        graphs.save(
            path, [node("Gather", ["table", "x"], ["y"])], *ends, {"table": weights}, **options
        )
    return weights


def look_up(server, rows=ROWS):
    tensor = {"name": "x", "shape": [len(rows)], "datatype": "INT64", "data": rows}
    response = server.ask("/v2/models/m/infer", {"inputs": [tensor]})
    assert response.status == 200, response.text
    return np.float32(response.json["outputs"][0]["data"]).reshape(-1, 64)


def wreck(files):
    """Yields with other bytes in the files, and then with none, as `cp` leaves one at first."""
    assert files
    for file in files:
        with file.open("r+b") as stream:
            stream.write(bytes(file.stat().st_size))
    yield
    for file in files:
        os.truncate(file, 0)
    yield


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("flags", [[], ["--no-cache"], ["--rewrite", "fold"]])
def test_a_server_keeps_its_weights_cached_or_not(ortune, tmp_path, nested, flags):
    model = tmp_path / "model/m.onnx"
    weights = table(model, 1, nested, external=True)
    with Server(ortune, model, *flags) as cold, Server(ortune, model, *flags) as warm:
        files = [*model.parent.iterdir(), *ortune.home.glob("cache/**/*")]
        for _ in wreck([file for file in files if file.is_file()]):
            for server in (cold, warm):
                np.testing.assert_array_equal(look_up(server), weights[ROWS])
        assert not list(ortune.home.glob("running/*"))


@pytest.mark.parametrize("external", [False, True])
def test_a_bucket_that_loads_late_has_the_same_weights(ortune, tmp_path, external):
    model = tmp_path / "model/m.onnx"
    weights = table(model, 1, external=external)
    with Server(ortune, model, "--buckets", "1,2,4", "--lazy-buckets") as server:
        for _, rows in zip(wreck(list(model.parent.iterdir())), (ROWS[:2], ROWS), strict=True):
            np.testing.assert_array_equal(look_up(server, rows), weights[rows])


def test_with_no_room_for_a_copy_the_weights_are_in_memory(ortune, tmp_path):
    model = tmp_path / "model/m.onnx"
    weights = table(model, 1, external=True)
    (ortune.home / "running").write_text("in the way")
    ortune.env["TMPDIR"] = str(tmp_path / "absent")
    with Server(ortune, model) as server:
        for _ in wreck([model.parent / "weights.bin"]):
            np.testing.assert_array_equal(look_up(server), weights[ROWS])


def test_the_copy_of_a_killed_process_is_removed(ortune, tmp_path):
    left = ortune.home / "running/ortune-weights-0"
    left.mkdir(parents=True)
    (left / "weights.bin").touch()
    np.save(tmp_path / "x.npy", ROWS)
    table(tmp_path / "m.onnx", 1, external=True)
    ortune("run", tmp_path / "m.onnx", "--inputs", tmp_path / "x.npy")
    assert not list(left.parent.iterdir())


@pytest.mark.parametrize("flags", [[], ["--rewrite", "fold"]])
@pytest.mark.parametrize("external", [False, True])
def test_a_model_that_changes_as_it_loads_poisons_nothing(ortune, tmp_path, flags, external):
    """`run` reads its inputs, here a pipe, between opening the model and loading it."""
    model, pipe = tmp_path / "old/m.onnx", tmp_path / "x.npy"
    old = table(model, 1, external=external)
    table(tmp_path / "new/m.onnx", 2, external=external)
    originals = {file: file.read_bytes() for file in model.parent.iterdir()}
    np.save(tmp_path / "rows.npy", ROWS)
    os.mkfifo(pipe)
    command = ["run", model, "-o", tmp_path / "y.npy", *flags, "--inputs"]
    with ortune.start(*command, pipe) as process:
        with pipe.open("wb") as stream:
            for file in originals:
                file.write_bytes((tmp_path / "new" / file.name).read_bytes())
            stream.write((tmp_path / "rows.npy").read_bytes())
        assert "has changed since it was opened" in process.communicate()[1]
    for file, content in originals.items():
        file.write_bytes(content)
    ortune(*command, tmp_path / "rows.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), old[ROWS])


@pytest.mark.skipif(sys.platform != "linux", reason="squashfs is Linux's")
def test_two_images_with_equal_stamps_give_their_own_answers(ortune, tmp_path):
    if not shutil.which("mksquashfs"):
        pytest.skip("mksquashfs is not installed")
    np.save(tmp_path / "x.npy", ROWS)
    mounted = tmp_path / "mounted"
    mounted.mkdir()
    for version in (1, 2):
        folder, image = tmp_path / f"v{version}", tmp_path / f"v{version}.img"
        weights = table(folder / "m.onnx", version)
        os.utime(folder / "m.onnx", (1e9, 1e9))
        subprocess.run(["mksquashfs", folder, image, "-noD", "-quiet", "-no-progress"], check=True)
        if subprocess.run(["mount", "-o", "loop,ro", image, mounted]).returncode != 0:
            pytest.skip("this user cannot mount an image")
        try:
            ortune(
                "run", mounted / "m.onnx", "--inputs", tmp_path / "x.npy", "-o", tmp_path / "y.npy"
            )
        finally:
            subprocess.run(["umount", mounted], check=True)
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), weights[ROWS])
