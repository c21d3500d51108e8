"""`--with-cuda-libs`, with a pip that sees only stand-in wheels."""

import pytest

from support.stand_ins import OLD, unpacked, wheel


def flavours(project, *args):
    runtimes = project.json("runtime", "install", "--with-cuda-libs", *args)["runtimes"]
    return {each["flavour"]: each for each in runtimes}


@pytest.mark.parametrize("major", [12, 13])
def test_the_plan_has_cuda_cudnn_and_tensorrt_10_for_that_major(project, major):
    command = [f"cuda{major}", "--platform", "linux-x64", "--dry-run"]
    plan = flavours(project, *command)
    suffix = "-cu12" if major == 12 else ""
    assert plan[f"nvidia-cuda-runtime{suffix}"]["version"].startswith(f"{major}.")
    assert plan[f"nvidia-cudnn-cu{major}"]["trust"] == "catalogue"
    assert plan[f"tensorrt-cu{major}-libs"]["version"].startswith("10.")
    assert not [name for name in plan if f"-cu{25 - major}" in name]
    assert set(plan) - set(flavours(project, *command, "--no-tensorrt")) == {
        f"tensorrt-cu{major}-libs"
    }


def test_a_runtime_without_cuda_gets_none(project):
    assert list(flavours(project, "cpu", "--dry-run")) == ["cpu"]


def test_a_build_of_ones_own_gets_those_that_it_is_linked_with(project, libraries, tmp_path):
    packages = project.pin_nvidia_wheels(libraries)
    project.install(*packages[1:], "--from", project.links, "--locked")  # Spares pip's start-ups.
    build = unpacked(tmp_path / "build", libraries.cuda("libcudart.so.12"))
    result = project("runtime", "install", "mine", "--from", build, "--with-cuda-libs")
    assert "TensorRT is left out" in result.stderr
    assert project.verified() == [f"mine@{OLD}", *(f"{name}@12.0" for name in packages)]


def test_all_of_them_can_come_from_a_folder(project, libraries):
    project.pin_wheel("cuda12", "onnxruntime-gpu", libraries.cuda())
    packages = project.pin_nvidia_wheels(libraries)
    files = {"libnvinfer.so.10": libraries.library("libnvinfer.so.10")}
    for version in ("10.9.0", "11.0.0"):
        wheel(project.links, "tensorrt-cu12-libs", version, files)
    installed = flavours(project, "cuda12", "--from", project.links, "--offline")
    assert list(installed) == ["cuda12", *packages, "tensorrt-cu12-libs"]
    assert installed["tensorrt-cu12-libs"]["version"] == "10.9.0"
