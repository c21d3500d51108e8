import os
from pathlib import Path

import pytest

from support import graphs, known_bad
from support.stand_ins import OLD, exporting, unpacked

AMPERE = "580.65.06 8 6"
TOOLKIT = ("libstandin_cublas.so.1", "libstandin_curand.so.1")


def provider(ortune, name, *args):
    (report,) = ortune.json("doctor", "--provider", name, *args)["providers"]
    return report


def problems(ortune):
    findings = ortune.json("doctor", "--provider", "cpu")["findings"]
    return [f"{each['problem']}; {each['remedy']}" for each in findings]


@pytest.fixture
def cuda(project, libraries, tmp_path):
    """A CUDA 12 runtime, whose toolkit is nowhere."""
    build = unpacked(tmp_path / "cuda", libraries.cuda("libcuda.so.1", *TOOLKIT))
    return project.install("cuda12", "--from", build)


@pytest.fixture
def site(project, tmp_path):
    project.env["VIRTUAL_ENV"] = str(tmp_path / "venv")
    return unpacked(tmp_path / "venv/lib/python3.12/site-packages", {})


def test_every_provider_is_ready_or_has_a_reason_and_a_remedy(ortune):
    reports = {each["name"]: each for each in ortune.json("doctor")["providers"]}
    assert reports["cpu"]["status"] == "ready"
    assert {"cuda", "tensorrt", "coreml", "directml", "openvino", "webgpu"} < set(reports)
    for report in reports.values():
        assert report["status"] == "ready" or (report["reason"] and report["remedy"]), report


def test_it_changes_nothing_and_says_what_to_install(project):
    assert provider(project, "cpu")["remedy"] == "run `ortune runtime install cpu`"
    assert not project.home.exists()


def test_a_required_provider_decides_the_exit_status(ortune):
    ortune("doctor", "--require-provider", "cpu")
    ortune("doctor", "--provider", "cpu", "--require-provider", "nnapi", status=3)
    assert "cuda" in ortune.fails("invalid_argument", "doctor", "--require-provider", "cudaa")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there is no affinity mask")
def test_affinity_limits_the_usable_cores(project):
    def confine():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    with project.start("doctor", preexec_fn=confine) as process:
        assert "1 usable" in process.communicate()[0]


def test_its_report_lets_another_machine_choose_for_this_one(project, libraries, tmp_path):
    project.add_driver(libraries, "580.65.06 9 0")
    report = project.json("doctor")
    assert report["hardware"]["gpus"][0]["compute_capability"] == "9.0"
    assert report["recommended"].startswith("cuda13@")
    graphs.write_json(tmp_path / "machine.json", report)
    project.add_driver(libraries, "470.1")
    choice = project.install("auto", "--hardware", tmp_path / "machine.json", "--dry-run")
    assert choice["id"] == report["recommended"]


@pytest.mark.parametrize(
    ("gpu", "status", "words"),
    [
        ("crash", "no_driver", "does not answer"),
        ("mismatch", "no_driver", "reboot"),
        ("580.65.06", "no_device", "no NVIDIA device"),
        ("470.256.02 8 6", "old_driver", "470.256.02 is too old"),
        (AMPERE, "missing_libraries", f"install cuda12@{OLD} --with-cuda-libs"),
    ],
)
def test_the_drivers_answer_decides_the_reason(project, libraries, cuda, gpu, status, words):
    project.add_driver(libraries, gpu)
    report = provider(project, "cuda")
    assert (report["status"], report["runtime"]) == (status, cuda["id"])
    assert words in report["reason"] + report["remedy"]


def test_hidden_gpus_are_named(project, libraries, cuda):
    project.add_driver(libraries, AMPERE)
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "CUDA_VISIBLE_DEVICES" in provider(project, "cuda")["reason"]


def test_libraries_in_wheels_are_found_and_loaded_in_order(
    project, libraries, cuda, site, tmp_path
):
    project.add_driver(libraries, AMPERE)
    assert all(name in provider(project, "cuda")["reason"] for name in TOOLKIT)

    cublas, curand = TOOLKIT
    order = ["libstandin_base.so.1", cublas, curand]
    unpacked(site / "nvidia/base/lib", {order[0]: libraries.library(order[0])})
    unpacked(site / "nvidia/cublas/lib", {cublas: libraries.library(cublas, needs=(order[0],))})
    unpacked(site / "torch/lib", {curand: libraries.library(curand)})
    project.env["LOAD_LOG"] = str(tmp_path / "loaded")
    found = {each["name"]: each["place"] for each in provider(project, "cuda")["libraries"]}
    assert (found[cublas], found[curand]) == ("PyTorch's NVIDIA wheels", "PyTorch")
    assert [name for name in (tmp_path / "loaded").read_text().split() if name in order] == order


def test_a_provider_that_crashes_harms_no_other(project, libraries, tmp_path):
    project.install("cpu", "--from", unpacked(tmp_path / "cpu", libraries.cpu()))
    name = "libonnxruntime_providers_webgpu.so"
    source = "void CreateEpFactories(void) { abort(); }" + exporting("ReleaseEpFactory")
    plugin = unpacked(tmp_path / "plugin", {name: libraries.library(name, source)})
    project.install("plugin-webgpu@0.0.1", "--from", plugin)
    vulkan = unpacked(tmp_path / "vulkan", {"libvulkan.so.1": libraries.library("libvulkan.so.1")})
    project.env["LD_LIBRARY_PATH"] = str(vulkan)
    reports = {each["name"]: each for each in project.json("doctor")["providers"]}
    assert (reports["cpu"]["status"], reports["webgpu"]["status"]) == ("ready", "failed")
    assert "it crashed" in reports["webgpu"]["reason"]
    assert f"with cpu@{OLD} and plugin-webgpu@0.0.1" in project("doctor").stdout


def pip_install(site, name, size):
    unpacked(site / "onnxruntime/capi", {"state.so": b"x" * size})
    record = f"onnxruntime/capi/state.so,sha256=x,{size}\n"
    unpacked(site / f"{name}.dist-info", {"RECORD": record.encode()})


def test_wheels_that_overwrote_each_other_are_spotted(project, site):
    def in_site():
        return [each for each in problems(project) if str(site) in each]

    pip_install(site, "onnxruntime_gpu-1.24.1", 20)
    unpacked(site / "onnxruntime_extensions-0.14.0.dist-info", {"RECORD": b"other/a.so,,1\n"})
    (site / "onnxruntime/capi/state.so").write_bytes(b"stripped")
    assert in_site() == []
    pip_install(site, "onnxruntime-1.23.2", 10)
    (problem,) = in_site()
    assert "Python gets onnxruntime 1.23.2" in problem
    assert "pip uninstall onnxruntime onnxruntime-gpu`" in problem


def test_a_wheel_that_lost_its_files_is_spotted(project, site):
    pip_install(site, "onnxruntime_gpu-1.24.1", 20)
    (site / "onnxruntime/capi/state.so").unlink()
    assert "onnxruntime-gpu 1.24.1 has lost files" in problems(project)[0]


def test_a_corrupt_lock_is_a_finding_and_stops_nothing(project):
    project.lock.write_text("<<<<<<< HEAD\n")
    assert "ortune.lock:1" in problems(project)[0]


def test_fix_installs_what_the_gpu_needs_and_repairs_damage(project, libraries, site):
    project.add_driver(libraries, "550.54 8 6")
    project.pin_wheel("cpu", "onnxruntime", libraries.cpu())
    project.pin_wheel("cuda12", "onnxruntime-gpu", libraries.cuda(*TOOLKIT))
    packages = ["nvidia-cublas-cu12", "nvidia-curand-cu12"]
    others = set(project.pin_nvidia_wheels(libraries)) - set(packages)
    project.install(*others, "--from", project.links, "--locked")
    lock = project.lock.read_text()
    assert "pinned, but not installed" in problems(project)[0]

    report = project.json("doctor", "--fix")
    assert [each["flavour"] for each in report["installed"]] == ["cuda12", "cpu", *packages]
    found = {each["name"]: each["place"] for each in provider(project, "cuda")["libraries"]}
    assert [found[name] for name in TOOLKIT] == ["store", "store"]
    assert (project.lock.read_text(), list(site.iterdir())) == (lock, [])

    Path(report["installed"][1]["path"]).unlink()
    assert f"cpu@{OLD} is damaged" in problems(project)[0]
    project("doctor", "--fix", "--require-provider", "cpu")


def test_a_model_is_checked_against_the_runtime_in_hand(project, libraries, tmp_path):
    model = known_bad.conv_integer(tmp_path / "int8.onnx", "int8")
    for version, count in (("1.22.90", 1), (OLD, 0)):
        project.install("mine", "--from", unpacked(tmp_path / version, libraries.cpu(version)))
        report = provider(project, "cpu", model, "--runtime", f"mine@{version}")
        assert len(report["model_findings"]) == count
