"""`tune --install`, with a pip that sees only stand-in wheels."""

import pytest

from support.stand_ins import HERE, NEW, OLD, unpacked

CUDA = f"cuda12@{NEW}"


def tune(project, model, *flags):
    report = project.json("tune", model, "--budget", "5s", *flags)
    return report, " ".join(report["notes"])


def installed(project):
    return [each["id"] for each in project.json("runtime", "list")["runtimes"]]


@pytest.fixture
def gpu(project, libraries):
    project.add_driver(libraries, "550.54 8 6")
    project.pin_wheel("cpu", "onnxruntime", libraries.cpu())
    project.install("cpu")
    return project


def pin_cuda(project, libraries, *needs):
    project.pin_wheel("cuda12", "onnxruntime-gpu", libraries.cuda(*needs, version=NEW), NEW)


def test_it_installs_and_races_what_the_note_recommends(gpu, libraries, dense):
    pin_cuda(gpu, libraries, "libstandin_cublas.so.1")
    others = set(gpu.pin_nvidia_wheels(libraries)) - {"nvidia-cublas-cu12"}
    gpu.install(*others, "--from", gpu.links, "--locked")
    lock = gpu.lock.read_text()
    report, notes = tune(gpu, dense)
    assert (report["worth_installing"], CUDA in installed(gpu)) == (CUDA, False)
    assert "pass `--install`" in notes

    report, notes = tune(gpu, dense, "--install")
    assert f"Installed {CUDA}." in notes
    assert {CUDA, "nvidia-cublas-cu12@12.0"} <= set(installed(gpu))
    assert CUDA in {trial["runtime"] for trial in report["trials"]}
    assert (gpu.json("runtime", "path")["id"], gpu.lock.read_text()) == (f"cpu@{OLD}", lock)


def test_it_says_why_it_installs_nothing(gpu, libraries, dense):
    assert "the lock file does not pin it" in tune(gpu, dense, "--install")[1]
    pin_cuda(gpu, libraries)
    report, notes = tune(gpu, dense, "--install", "--offline")
    assert f"Could not install {CUDA}" in notes
    assert report["worth_installing"] == CUDA
    for flag in ("--runtime", "--provider"):
        assert f"nothing, since `{flag}`" in tune(gpu, dense, "--install", flag, "cpu")[1]
    assert installed(gpu) == [f"cpu@{OLD}"]


def test_auto_leaves_aside_a_runtime_that_is_for_plans_only(gpu, libraries, encoder, tmp_path):
    def reason():
        passed = gpu.json("embed", encoder, "--text", "a")["passed_over"]
        return " ".join(each["reason"] for each in passed if each["provider"] == "cuda")

    build = unpacked(tmp_path / "cuda", libraries.cuda())
    gpu.install("cuda12", "--from", build)
    # `--install` marks only builds that are not pinned, and no stand-in passes for one of those.
    (gpu.home / f"runtimes/{HERE}/.cuda12@{OLD}.plans-only").touch()
    assert "for plans only" in reason()
    gpu.install("cuda12", "--from", build)
    assert "for plans only" not in reason()
