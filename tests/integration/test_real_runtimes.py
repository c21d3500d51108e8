"""Official builds, which are kept between runs."""

import ctypes
import re
import sys

import numpy as np
import pytest

from support import graphs, known_bad, layouts
from support.cli import MINILM, SENTENCES, Ortune

VERSIONS = ["1.20", "1.22.0", "1.23.2", "1.24", "1.32.0"]


def install(ortune, *args):
    return ortune.json("runtime", "install", *args)["runtimes"]


@pytest.fixture
def ortune(ortune, many):
    (many.home / "runtimes").mkdir(parents=True, exist_ok=True)
    (ortune.home / "runtimes").unlink()
    (ortune.home / "runtimes").symlink_to(many.home / "runtimes")
    return ortune


@pytest.fixture(scope="module")
def side_by_side(many):
    return dict(zip(VERSIONS, install(many, *VERSIONS), strict=True))


@pytest.mark.parametrize("version", VERSIONS)
def test_one_binary_serves_every_runtime(ortune, minilm, side_by_side, version):
    assert side_by_side[version]["trust"] == "catalogue"
    assert any(each["ran"] for each in ortune.json("runtime", "verify", version)["runtimes"])
    result = ortune.json("embed", MINILM, SENTENCES, "--runtime", f"cpu@{version}", "--offline")
    assert result["runtime"] == side_by_side[version]["id"]
    expected = graphs.embed_reference(minilm, SENTENCES.read_text().splitlines(), 256)
    np.testing.assert_allclose(result["embeddings"], expected, atol=1e-5)


def test_a_plan_holds_for_the_runtime_that_it_was_tuned_with(ortune, side_by_side, dense, tmp_path):
    runtime = ["--runtime", side_by_side["1.20"]["id"]]
    ortune("tune", dense, "--budget", "4s", *runtime)
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    command = ["run", dense, "--inputs", tmp_path / "x.npy"]
    assert ortune.json(*command, *runtime)["plan"]
    assert f"tuned with the runtime {runtime[1]}" in ortune(*command, "--runtime", "1.32.0").stderr


@pytest.mark.parametrize(
    ("runtime", "platform"),
    [
        ("cpu@1.32.0", "macos-arm64"),
        ("cpu@1.22.0", "macos-x64"),  # A universal library.
        ("cpu@1.32.0", "windows-x64"),
        ("cpu@1.32.0", "windows-arm64"),
        ("directml@1.24.4", "windows-x64"),
        ("cpu@1.32.0", "linux-arm64"),
    ],
)
def test_other_systems_libraries_verify_from_here(many, runtime, platform):
    install(many, runtime, "--platform", platform)
    (result,) = many.json("runtime", "verify", runtime, "--platform", platform)["runtimes"]
    assert (result["ok"], result["trust"]) == (True, "catalogue")


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@pytest.mark.skipif(sys.platform != "linux" or has_driver(), reason="it needs Linux with no driver")
def test_without_a_driver_the_driver_is_what_doctor_names(kept_store):
    # In a store apart, since it would change which runtime other tests get for `cuda`.
    ortune = Ortune(kept_store.home / "with-cuda")
    install(ortune, "cuda13@1.32.0")
    assert ortune.json("runtime", "verify")["runtimes"][0]["ran"]
    reports = {each["name"]: each for each in ortune.json("doctor")["providers"]}
    assert reports["cpu"]["status"] == "ready"
    for report in (reports["cuda"], reports["tensorrt"]):
        assert report["status"] == "no_driver"
        assert report["reason"].startswith("`libcuda.so.1` was not found")
        assert "libnvidia-ml" not in report["reason"]
        assert "driver" in report["remedy"]
        assert not re.search("cuda|cudnn", report["remedy"], re.IGNORECASE)


@pytest.mark.parametrize("version", ["1.22.0", "1.23.0", "1.23.1", "1.23.2", "1.24.1"])
def test_warnings_come_exactly_where_the_runtime_fails(ortune, tmp_path, version):
    install(ortune, version)
    np.save(tmp_path / "float.npy", np.ones((1, 4), np.float32))
    np.save(tmp_path / "bytes.npy", np.ones((1, 1, 3, 3), np.uint8))
    cases = [
        (known_bad.split(tmp_path / "16.onnx", 16), "float.npy", version in ("1.23.0", "1.23.1")),
        (known_bad.split(tmp_path / "15.onnx", 15), "float.npy", False),
        (known_bad.conv_integer(tmp_path / "s.onnx", "int8"), "bytes.npy", version < "1.24"),
        (known_bad.conv_integer(tmp_path / "u.onnx", "uint8"), "bytes.npy", False),
    ]
    target = ["--runtime", version, "--provider", "cpu"]
    for model, inputs, fails in cases:
        findings = ortune.json("doctor", model, *target)["providers"][0]["model_findings"]
        assert len(findings) == fails, model
        command = ["run", model, "--inputs", tmp_path / inputs, *target]
        if fails and "--optimization basic" in findings[0]["remedy"]:
            assert ortune.json(*command)["settings"]["optimization"] == "basic"
        else:
            ortune(*command, status=int(fails))


@pytest.mark.parametrize(
    ("ir", "opset", "first"),
    [(10, 22, "1.21"), (11, 21, "1.23"), (10, 25, "1.24"), (14, 28, "1.32")],
)
def test_a_model_that_is_too_new_names_a_runtime_that_takes_it(
    ortune, side_by_side, tmp_path, ir, opset, first
):
    model = graphs.dense(tmp_path / "new.onnx", ir=ir, opset=opset)
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    command = ["run", model, "--inputs", tmp_path / "x.npy", "--runtime"]
    assert f"`--runtime {first}`" in ortune.fails("invalid_model", *command, "1.20")
    ortune(*command, first)


@pytest.fixture
def lock(ortune, side_by_side, tmp_path):
    ortune.env["ORTUNE_LOCK"] = str(tmp_path / "ortune.lock")
    install(ortune, "1.22.0", "--lock")
    return tmp_path / "ortune.lock"


# Any loss of speed is allowed, so that a busy machine cannot decide the verdict.
UPDATE = ["runtime", "update", "--budget", "1s", "--max-slowdown", "0.999"]


def test_update_moves_the_pin_when_the_models_hold(ortune, lock, dense, encoder):
    before = lock.read_text()
    assert ortune.json(*UPDATE, dense, "--to", "1.23.2", "--dry-run")["held"]
    assert lock.read_text() == before

    report = ortune.json(*UPDATE, dense, encoder, "--to", "1.23.2")
    assert (report["held"], report["moved"], len(report["models"])) == (True, True, 2)
    assert all(each["relative_error"] < 1e-4 and each["speedup"] for each in report["models"])
    assert ortune.json("embed", encoder, "--text", "a")["runtime"] == "cpu@1.23.2"


def test_update_leaves_the_pin_when_one_model_does_not_hold(ortune, lock, dense, tmp_path):
    before = lock.read_text()
    broken = graphs.dense(tmp_path / "new.onnx", opset=22)
    report = ortune.json(*UPDATE, dense, broken, "--to", "1.20.1", status=3)
    assert [each["held"] for each in report["models"]] == [True, False]
    assert "opset 22" in report["models"][1]["failure"]
    assert lock.read_text() == before


@pytest.mark.parametrize("runtime", ["cpu@1.20", "cpu@1.24.1"])
@pytest.mark.parametrize("layout", layouts.LINKED)
def test_linked_weights_load_whatever_the_release_thinks_of_links(
    ortune, tmp_path, runtime, layout
):
    layouts.check_linked(ortune, tmp_path, layout, "--runtime", runtime)


def test_the_runtime_that_is_named_for_a_newer_model_takes_it(ortune, tmp_path):
    model = graphs.dense(tmp_path / "model.onnx", ir=11)
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    command = ["run", model, "--inputs", tmp_path / "x.npy", "--runtime"]
    assert "`--runtime 1.23`" in ortune.fails("invalid_model", *command, "1.20")
    ortune(*command, "1.23")
