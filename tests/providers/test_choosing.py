"""`auto`, `--fallback`, and tuning across providers."""

import pytest

OTHERS = "CoreMLExecutionProvider DmlExecutionProvider"


def reasons(result):
    return {each["provider"]: each["reason"] for each in result["passed_over"]}


@pytest.fixture
def only_cuda(stand_in):
    """Leaves CUDA as the only provider that is not the CPU."""
    names = "CoreML Dml Nnapi ArmNN WebGpu Xnnpack QNN"
    stand_in.set(lacks=" ".join(f"{name}ExecutionProvider" for name in names.split()))
    for library in stand_in.folder.glob("libonnxruntime_providers_*"):
        if library.name != "libonnxruntime_providers_cuda.so":
            library.unlink()
    return stand_in


def test_a_named_provider_that_cannot_start_is_an_error(stand_in):
    stand_in.set(fault="start:Tensorrt")
    flags = ["--provider", "tensorrt", "--provider", "cuda"]
    assert "refuses to start" in stand_in.ortune.fails("provider", *stand_in.command, *flags)


@pytest.mark.parametrize(("broken", "left"), [("Tensorrt", "cuda"), ("CUDA", "tensorrt")])
def test_fallback_drops_the_one_that_failed_and_says_so(stand_in, broken, left):
    stand_in.set(fault=f"start:{broken}")
    flags = ["--provider", "tensorrt", "--provider", "cuda", "--fallback"]
    result = stand_in.run(*flags)
    assert (result["providers"], list(reasons(result))) == ([left], [broken.lower()])
    assert (
        f"warning: falling back to `{left}`"
        in stand_in.ortune(*stand_in.command, *flags, "-q").stderr
    )


def test_a_provider_that_takes_no_node_is_an_error(stand_in):
    stand_in.set(fault="idle")
    assert "every node to the CPU" in stand_in.ortune.fails(
        "provider", *stand_in.command, "--provider", "coreml"
    )
    assert stand_in.run("--provider", "coreml", "--fallback")["providers"] == ["cpu"]


def test_auto_takes_cuda_after_one_check(only_cuda):
    only_cuda.set(fault="fast")
    assert only_cuda.run()["providers"] == ["cuda"]
    assert len(only_cuda.calls("CreateSession")) == 3
    assert only_cuda.run()["providers"] == ["cuda"]
    assert len(only_cuda.calls("CreateSession")) == 1

    only_cuda.set(fault="slow", driver="590.1")
    assert "times as long as the CPU" in reasons(only_cuda.run())["cuda"]


def test_auto_refuses_wrong_numbers(only_cuda):
    only_cuda.set(fault="wrong")
    result = only_cuda.run()
    assert result["providers"] == ["cpu"]
    assert "not the CPU's" in reasons(result)["cuda"]
    assert "provider: cpu; not cuda: its numbers" in only_cuda.ortune(*only_cuda.command).stderr


def test_auto_tries_again_what_could_not_start(only_cuda):
    only_cuda.set(fault="start:CUDA")
    assert "refuses to start" in reasons(only_cuda.run())["cuda"]
    only_cuda.set(fault="fast")
    assert only_cuda.run()["providers"] == ["cuda"]


def test_auto_goes_on_to_coreml_but_never_to_webgpu(stand_in):
    (stand_in.folder / "libonnxruntime_providers_cuda.so").unlink()
    stand_in.set(fault="fast")
    assert stand_in.run()["providers"] == ["coreml"]
    stand_in.set(lacks=OTHERS)
    assert stand_in.run()["providers"] == ["cpu"]


def tune(stand_in, *flags):
    inputs = ["--inputs", stand_in.folder / "x.npy", "--goal", "latency"]
    return ["tune", stand_in.model, *inputs, *stand_in.runtime, "--budget", "5s", *flags]


def test_tune_finds_the_provider_and_runs_use_its_plan(only_cuda):
    only_cuda.set(fault="fast")
    report = only_cuda.ortune.json(*tune(only_cuda))
    (provider,) = report["plan"]["settings"]["providers"]
    assert provider.startswith("cuda")
    assert report["trials"][0]["providers"] == ["cpu"]
    tried = {trial["providers"][0] for trial in report["trials"]}
    assert any("prefer_nhwc=true" in each for each in tried)
    assert not any("use_tf32" in each for each in tried)

    assert only_cuda.run()["providers"] == [provider]
    assert only_cuda.run("--provider", "cuda")["plan"]
    assert not only_cuda.run("--provider", "cpu")["plan"]
    only_cuda.set(driver="590.1")
    assert "another device or driver" in only_cuda.ortune(*only_cuda.command).stderr


def test_tune_rejects_a_provider_with_wrong_numbers(only_cuda):
    only_cuda.set(fault="wrong")
    report = only_cuda.ortune.json(*tune(only_cuda))
    assert report["plan"]["settings"]["providers"] == ["cpu"]
    assert [trial["verdict"] for trial in report["trials"] if trial["providers"] == ["cuda"]] == [
        "inaccurate"
    ]
    assert "accuracy gate" in only_cuda.ortune.fails(
        "provider", *tune(only_cuda, "--provider", "cuda")
    )


def test_compiling_has_a_budget_of_its_own(only_cuda):
    only_cuda.set(fault="compile")
    report = only_cuda.ortune.json(*tune(only_cuda, "--compile-budget", "1s"))
    (row,) = [trial for trial in report["trials"] if trial["providers"] == ["cuda"]]
    assert (row["verdict"], row["detail"]) == ("unfinished", "the compile budget of 1 s ran out")
    assert report["plan"]["settings"]["providers"] == ["cpu"]


def test_tune_names_a_runtime_worth_installing(only_cuda):
    report = only_cuda.ortune.json("tune", only_cuda.model, "--budget", "3s")
    assert report["worth_installing"].startswith("cuda13@")
    assert any("accelerator: pass `--install`" in note for note in report["notes"])


def test_auto_leaves_aside_a_plan_whose_named_provider_lost(only_cuda):
    only_cuda.set(fault="slow")
    only_cuda.ortune(*tune(only_cuda, "--provider", "cuda"))
    assert only_cuda.run("--provider", "cuda")["plan"]
    assert only_cuda.run()["providers"] == ["cpu"]
    assert not only_cuda.run("--provider", "cuda", "--dim", "batch=1:2:4")["plan"]


def test_a_plan_stays_if_its_provider_could_not_be_raced_again(only_cuda):
    only_cuda.set(fault="fast")
    plan = only_cuda.ortune.json(*tune(only_cuda, "--compile-budget", "1s"))["plan"]
    assert plan["settings"]["providers"][0].startswith("cuda")
    again = only_cuda.ortune.json(*tune(only_cuda, "--compile-budget", "1ms"))["plan"]
    assert again["settings"] == plan["settings"]
