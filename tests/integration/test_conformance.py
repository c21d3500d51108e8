"""One suite for every provider that works here: the CPU, OpenVINO, WebGPU on lavapipe, and any
other that `ortune doctor` finds ready with the runtime that suits this machine."""

import json
import platform
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node

from support import graphs
from support.cli import BUILD, CACHE, MINILM, SENTENCES, Ortune, require

REQUIRED = {"cpu": "cpu", "openvino": "openvino@1.24.1", "webgpu": "webgpu@1.27.0"}
PROVIDERS = json.loads(subprocess.check_output([BUILD / "bin/ortune", "providers", "--json"]))[
    "providers"
]


def lavapipe():
    """The variables that make conda-forge's software Vulkan device the one in use."""
    prefix = CACHE / "lavapipe"
    if not (prefix / "lib/libvulkan.so.1").exists():
        create = [
            require("micromamba"),
            "create",
            "--yes",
            "--quiet",
            "-p",
            prefix,
            "-c",
            "conda-forge",
        ]
        subprocess.run([*create, "mesa-lavapipe", "libvulkan-loader"], check=True)
    # Only the loader goes on the library path; the driver finds the rest by itself.
    (prefix / "loader").mkdir(exist_ok=True)
    if not (link := prefix / "loader/libvulkan.so.1").exists():
        link.symlink_to("../lib/libvulkan.so.1")
    return {
        "VK_ICD_FILENAMES": str(next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        "XDG_RUNTIME_DIR": str(prefix),
        "LD_LIBRARY_PATH": str(link.parent),
    }


@pytest.fixture(scope="module")
def equipped(kept_store, minilm_folder):
    """A store of its own, since `tune` races every runtime in it."""
    ortune = Ortune(kept_store.home / "with-providers")
    ortune("runtime", "install", "cpu", "auto")
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        ortune.env |= lavapipe()
        ortune("runtime", "install", *REQUIRED.values())
    ortune.reports = {each["name"]: each for each in ortune.json("doctor")["providers"]}
    return ortune


@pytest.fixture
def ortune(equipped, kept_store, tmp_path):
    fresh = Ortune(tmp_path / "store")
    fresh.env = equipped.env | {"ORTUNE_HOME": str(fresh.home)}
    fresh.home.mkdir()
    (fresh.home / "runtimes").symlink_to(equipped.home / "runtimes")
    (fresh.home / "models").symlink_to(kept_store.home / "models")
    return fresh


def ready(equipped, name):
    report = equipped.reports[name]
    if report["status"] != "ready" and not (
        name in REQUIRED and "VK_ICD_FILENAMES" in equipped.env
    ):
        pytest.skip(f"{name}: {report['reason']}")
    assert report["status"] == "ready", report
    return name


@pytest.fixture(params=[each["name"] for each in PROVIDERS if each["name"] != "plugin"])
def provider(request, equipped):
    return ready(equipped, request.param)


def convnet(path, seed=0, **options):
    nodes = [
        node("Conv", ["x", "k"], ["c"], pads=[1, 1, 1, 1]),
        node("Relu", ["c"], ["r"]),
        node("GlobalAveragePool", ["r"], ["p"]),
        node("Flatten", ["p"], ["f"]),
        node("MatMul", ["f", "w"], ["scores"]),
        node("Softmax", ["scores"], ["y"]),
    ]
    weights = {"k": graphs.normal(16, 3, 3, 3, seed=seed), "w": graphs.normal(16, 32, seed=seed)}
    outputs = [graphs.value("y", ["batch", 32]), graphs.value("scores", ["batch", 32])]
    return graphs.save(
        path,
        nodes,
        [graphs.value("x", ["batch", 3, "side", "side"])],
        outputs,
        weights,
        opset=17,
        **options,
    )


def check(ortune, model, x, *flags):
    np.save(model.parent / "x.npy", x)
    result = ortune.json(
        "run", model, "--inputs", model.parent / "x.npy", "-o", model.parent / "y.npz", *flags
    )
    actual = np.load(model.parent / "y.npz")
    for name, expected in graphs.run_reference(model, {"x": x}).items():
        assert np.linalg.norm(actual[name] - expected) <= 1e-4 * np.linalg.norm(expected), name
    return result


@pytest.mark.parametrize("external", [False, True])
def test_it_gives_the_cpus_numbers_at_any_shape(ortune, provider, tmp_path, external):
    model = convnet(tmp_path / "net.onnx", external=external)
    for rows, side in ((1, 8), (5, 13)):
        result = check(ortune, model, graphs.normal(rows, 3, side, side), "--provider", provider)
        assert result["providers"] == [provider]


@pytest.mark.parametrize("dims", ["batch=2,side=8", "batch=1:2:4,side=4:8:16"])
def test_with_ranges(ortune, provider, tmp_path, dims):
    check(
        ortune,
        convnet(tmp_path / "net.onnx"),
        graphs.normal(2, 3, 8, 8),
        "--provider",
        provider,
        "--dim",
        dims,
    )


def test_a_changed_model_never_gets_the_old_ones_cache(ortune, provider, tmp_path):
    for seed in (0, 0, 1):
        check(
            ortune,
            convnet(tmp_path / "net.onnx", seed),
            graphs.normal(1, 3, 8, 8),
            "--provider",
            provider,
        )


def test_every_default_and_every_exact_tuning_is_accepted(ortune, provider, tmp_path):
    (options,) = [each["options"] for each in PROVIDERS if each["name"] == provider]
    version = ortune.json("doctor", "--provider", provider)["providers"][0]["runtime"].split("@")[1]
    options = [each for each in options if each["since"] <= version]
    settings = [",".join(f"{each['key']}={each['default']}" for each in options if each["default"])]
    tunable = [each for each in options if not each["lossy"] and each["key"] != "device_type"]
    settings += [f"{each['key']}={value}" for each in tunable for value in each["tuning"]]
    model = convnet(tmp_path / "net.onnx")
    for setting in settings:
        check(ortune, model, graphs.normal(1, 3, 8, 8), "--provider", f"{provider}:{setting}")


def test_minilm(ortune, provider, minilm_folder):
    texts = SENTENCES.read_text().splitlines()[:6]
    result = ortune.json(
        "embed",
        MINILM,
        "--provider",
        provider,
        "--streams",
        2,
        "--threads",
        2,
        stdin="\n".join(texts),
    )
    np.testing.assert_allclose(
        result["embeddings"], graphs.embed_reference(minilm_folder, texts, 256), atol=2e-5
    )


def test_explain_shows_it_at_work(ortune, provider, tmp_path):
    flags = [
        "--provider",
        provider,
        "--shapes",
        "x:8x3x64x64",
        "--require-provider",
        f"{provider}:90%",
    ]
    result = ortune.json("explain", convnet(tmp_path / "net.onnx"), *flags)
    assert result["placement"][0]["partitions"] == 1


def test_a_model_that_it_cannot_run_is_never_passed_off_as_its_work(ortune, provider, tmp_path):
    if provider == "cpu":
        pytest.skip("the CPU runs everything")
    ends = [[graphs.value(name, [1], TensorProto.STRING)] for name in "xy"]
    model = graphs.save(tmp_path / "text.onnx", [node("StringConcat", ["x", "x"], ["y"])], *ends)
    np.save(tmp_path / "x.npy", np.array(["a"]))
    command = ["run", model, "--inputs", tmp_path / "x.npy", "--provider", provider]
    ortune.fails("provider", *command)
    assert ortune.json(*command, "--fallback")["outputs"][0]["values"] == ["aa"]


def test_webgpu_replays_a_captured_graph_on_new_inputs(ortune, equipped, tmp_path):
    ready(equipped, "webgpu")
    flags = ["--provider", "webgpu:enableGraphCapture=true", "--dim", "batch=2,side=8"]
    # The warm-up captures it, on other numbers.
    check(ortune, convnet(tmp_path / "net.onnx"), graphs.normal(2, 3, 8, 8), *flags)


def test_explain_accounts_for_all_of_minilm_on_webgpu(ortune, equipped):
    result = ortune.json(
        "explain", MINILM, "--provider", ready(equipped, "webgpu"), "--require-provider", "webgpu"
    )
    assert sum(each["seconds"] for each in result["placement"]) == pytest.approx(result["seconds"])
    assert result["placement"][0]["nodes"] > 100
    assert result["copies"]
    assert all(group["reason"] for group in result["left_on_cpu"])


def test_tune_sees_lavapipe_lose(ortune, equipped):
    ready(equipped, "webgpu")
    report = ortune.json("tune", MINILM, "--inputs", SENTENCES, "--budget", "40s")
    verdicts = {trial["providers"][0]: trial["verdict"] for trial in report["trials"]}
    assert verdicts["webgpu"] == "slower"
    assert "openvino" in verdicts
    result = ortune.json("embed", MINILM, "--text", "a")
    assert result["providers"] == report["plan"]["settings"]["providers"] != ["webgpu"]


def test_auto_never_takes_a_software_device(ortune, equipped):
    ready(equipped, "webgpu")
    result = ortune.json("embed", MINILM, "--text", "a", "--runtime", REQUIRED["webgpu"])
    assert result["providers"] == ["cpu"]
    assert "webgpu" in [each["provider"] for each in result["passed_over"]]


def test_a_graph_is_not_captured_around_an_input_that_the_cpu_reads(ortune, equipped, tmp_path):
    inputs = [graphs.value("x", [4]), graphs.value("fill", [])]
    nodes = [node("Pad", ["x", "pads", "fill"], ["y"])]
    model = graphs.save(
        tmp_path / "pad.onnx",
        nodes,
        inputs,
        [graphs.value("y", [6])],
        {"pads": np.array([1, 1])},
        opset=17,
    )
    np.savez(tmp_path / "in.npz", x=graphs.normal(4), fill=np.float32(7))
    provider = f"{ready(equipped, 'webgpu')}:enableGraphCapture=true"
    error = ortune.fails(
        "provider", "run", model, "--inputs", tmp_path / "in.npz", "--provider", provider
    )
    assert "`fill` is read on the CPU" in error
