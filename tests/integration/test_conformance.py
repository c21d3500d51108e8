"""One suite for every provider that works here: the CPU, OpenVINO, WebGPU on lavapipe, and any
other that `ortune doctor` finds ready with the runtime that suits this machine.

support/devices.py says how to run it for one provider, or with no network."""

import json
import subprocess

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node

from support import graphs
from support.cli import BUILD, SENTENCES
from support.devices import GIVEN_STORE, ONLY, REQUIRED, ready

PROVIDERS = json.loads(subprocess.check_output([BUILD / "bin/ortune", "providers", "--json"]))[
    "providers"
]


@pytest.fixture
def ortune(on_devices):
    return on_devices


@pytest.fixture(params=[ONLY] if ONLY else [p["name"] for p in PROVIDERS if p["name"] != "plugin"])
def provider(request, equipped):
    return ready(equipped, request.param)


@pytest.fixture
def lavapipe(equipped):
    """WebGPU, for tests that count on its device being a software one."""
    if GIVEN_STORE:
        pytest.skip("it needs the tests' own runtimes, and lavapipe")
    return ready(equipped, "webgpu")


def options_of(equipped, provider):
    """Those that its runtime has."""
    (options,) = [each["options"] for each in PROVIDERS if each["name"] == provider]
    version = equipped.reports[provider]["runtime"].split("@")[1]
    return [each for each in options if each["since"] <= version]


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


def check(ortune, model, x, *flags, error=1e-4):
    np.save(model.parent / "x.npy", x)
    result = ortune.json(
        "run", model, "--inputs", model.parent / "x.npy", "-o", model.parent / "y.npz", *flags
    )
    actual = np.load(model.parent / "y.npz")
    for name, expected in graphs.run_reference(model, {"x": x}).items():
        assert np.linalg.norm(actual[name] - expected) <= error * np.linalg.norm(expected), name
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


def test_every_default_and_every_exact_tuning_is_accepted(ortune, equipped, provider, tmp_path):
    options = options_of(equipped, provider)
    settings = [",".join(f"{each['key']}={each['default']}" for each in options if each["default"])]
    tunable = [each for each in options if not each["lossy"] and each["key"] != "device_type"]
    settings += [f"{each['key']}={value}" for each in tunable for value in each["tuning"]]
    model = convnet(tmp_path / "net.onnx")
    for setting in settings:
        check(ortune, model, graphs.normal(1, 3, 8, 8), "--provider", f"{provider}:{setting}")


def test_its_lower_precisions_stay_near(ortune, equipped, provider, tmp_path):
    lossy = [each for each in options_of(equipped, provider) if each["lossy"]]
    ways = [[f"{provider}:{each['key']}={value}"] for each in lossy for value in each["tuning"]]
    model, x = convnet(tmp_path / "net.onnx"), graphs.normal(4, 3, 16, 16)
    for flags in [*ways, [provider, "--rewrite", "fp16"]]:
        check(ortune, model, x, "--provider", *flags, error=2e-2)


def test_calls_in_flight_together_keep_their_own_data(ortune, provider, tmp_path):
    flags = ["--provider", provider, "--batch", 3, "--streams", 4, "--threads", 4]
    check(ortune, convnet(tmp_path / "net.onnx"), graphs.normal(50, 3, 32, 32), *flags)


def test_a_device_that_is_not_there_is_an_error(ortune, equipped, provider, tmp_path):
    if "device_id" not in [each["key"] for each in options_of(equipped, provider)]:
        pytest.skip("it does not number its devices")
    np.save(tmp_path / "x.npy", graphs.normal(1, 3, 8, 8))
    command = ["run", convnet(tmp_path / "net.onnx"), "--inputs", tmp_path / "x.npy"]
    ortune.fails("provider", *command, "--provider", f"{provider}:device_id=99")


def test_a_plan_that_was_tuned_for_it_runs_there(ortune, provider, tmp_path):
    if provider in REQUIRED and not ONLY:
        pytest.skip("other tests tune with it")
    model, x = convnet(tmp_path / "net.onnx"), graphs.normal(8, 3, 16, 16)
    np.save(tmp_path / "x.npy", x)
    flags = ["--provider", provider, "--accuracy", "exact", "--budget", "4s"]
    ortune("tune", model, "--inputs", tmp_path / "x.npy", "-o", tmp_path / "plan.json", *flags)
    result = check(ortune, model, x[::-1], "--plan", tmp_path / "plan.json")
    assert result["providers"][0].partition(":")[0] == provider


def test_minilm(ortune, provider, device_minilm):
    model, folder = device_minilm
    texts = SENTENCES.read_text().splitlines()[:6]
    result = ortune.json(
        "embed",
        model,
        "--provider",
        provider,
        "--batch",
        2,
        "--streams",
        2,
        "--threads",
        2,
        stdin="\n".join(texts),
    )
    np.testing.assert_allclose(
        result["embeddings"], graphs.embed_reference(folder, texts, 256), atol=2e-5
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


@pytest.mark.parametrize(("recipe", "error"), [("", 1e-6), ("webgpu_ops fp16", 4e-3)])
def test_webgpus_fused_graph_keeps_minilms_vectors(
    ortune, equipped, device_minilm, tmp_path, recipe, error
):
    """Its flash attention would go wrong on the software device, from the ninth token on."""
    texts = ["--text", "Short.", "--text", "This one has a good many more than eight tokens in it."]
    flags = [f"--rewrite={name}" for name in f"fuse {recipe}".split()]
    provider, (model, _) = ready(equipped, "webgpu"), device_minilm
    ortune("embed", model, *texts, "-o", tmp_path / "a.npy", "--provider", provider, *flags)
    ortune("embed", model, *texts, "-o", tmp_path / "b.npy", "--provider", "cpu")
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"), atol=error)


def test_webgpu_replays_a_captured_graph_on_new_inputs(ortune, equipped, tmp_path):
    ready(equipped, "webgpu")
    flags = ["--provider", "webgpu:enableGraphCapture=true", "--dim", "batch=2,side=8"]
    # The warm-up captures it, on other numbers.
    check(ortune, convnet(tmp_path / "net.onnx"), graphs.normal(2, 3, 8, 8), *flags)


def test_cuda_replays_a_graph_for_each_shape_on_new_inputs(ortune, equipped, tmp_path):
    flags = ["--provider", f"{ready(equipped, 'cuda')}:enable_cuda_graph=true", "--batch", 4]
    check(ortune, convnet(tmp_path / "net.onnx"), graphs.normal(23, 3, 8, 8), *flags)


def test_explain_accounts_for_all_of_minilm_on_webgpu(ortune, equipped, device_minilm):
    model, _ = device_minilm
    result = ortune.json(
        "explain", model, "--provider", ready(equipped, "webgpu"), "--require-provider", "webgpu"
    )
    assert sum(each["seconds"] for each in result["placement"]) == pytest.approx(result["seconds"])
    assert result["placement"][0]["nodes"] > 100
    assert all(each["bytes"] > 0 for each in result["copies"])
    assert result["copies"]
    assert all(group["reason"] for group in result["left_on_cpu"])


def test_tune_sees_lavapipe_lose(ortune, lavapipe, device_minilm):
    model, _ = device_minilm
    report = ortune.json("tune", model, "--inputs", SENTENCES, "--budget", "40s")
    verdicts = {trial["providers"][0]: trial["verdict"] for trial in report["trials"]}
    assert verdicts["webgpu"] == "slower"
    assert "openvino" in verdicts
    result = ortune.json("embed", model, "--text", "a")
    assert result["providers"] == report["plan"]["settings"]["providers"] != ["webgpu"]


def test_auto_never_takes_a_software_device(ortune, lavapipe, device_minilm):
    model, _ = device_minilm
    result = ortune.json("embed", model, "--text", "a", "--runtime", REQUIRED["webgpu"])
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
