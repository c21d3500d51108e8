"""Chooses the provider, installs what it and its peer need, and runs the conformance suite."""

import importlib.util
import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from accelerator.models import FOLDER
from harness import HERE, ORTUNE, say
from measure import run_json

# The best first. TensorRT is raced only if it is named, since it compiles for minutes.
PREFERRED = ("cuda", "migraphx", "coreml", "directml", "webgpu")


def ortune(*args: str) -> Any:
    return run_json([ORTUNE, *args, "--json"])


@dataclass(frozen=True)
class Machine:
    provider: str
    ort_name: str
    runtime: dict[str, Any]
    libraries: list[str]  # The folders in which ortune found the provider's.
    hardware: dict[str, Any]
    software: bool  # The device is lavapipe.

    def describe(self) -> str:
        gpus = ", ".join(each["name"] for each in self.hardware["gpus"])
        device = "lavapipe (Vulkan in software)" if self.software else gpus or "No GPU"
        driver = self.hardware["nvidia_driver"] or self.hardware["rocm"]
        parts = [device, *([f"driver {driver}"] if driver else []), f"provider `{self.provider}`"]
        return ", ".join([*parts, f"{self.hardware['cores']} cores of {self.hardware['cpu']}"])

    def recipe(self, for_texts: bool) -> list[str]:
        """The rewrites that `tune` tries first. Those marked `?` pay only for texts."""
        names = ortune("providers", self.provider)["providers"][0]["recipe"]
        return [name.rstrip("?") for name in names if for_texts or not name.endswith("?")]


def use_lavapipe() -> None:
    say("there is no GPU here, so WebGPU runs on lavapipe, a Vulkan device in software")
    code = "import json, support.devices as devices; print(json.dumps(devices.lavapipe()))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=HERE.parent / "tests")
    os.environ.update(json.loads(printed.splitlines()[-1]))


def best_of(names: list[str]) -> tuple[Any, Any]:
    """`doctor`'s document, and its report on the first ready provider, or else on the first."""
    found = ortune("doctor", *(f"--provider={name}" for name in names))
    reports = sorted(found["providers"], key=lambda each: names.index(each["name"]))
    return found, next((each for each in reports if each["status"] == "ready"), reports[0])


def set_up(provider: str | None, offline: bool) -> Machine:
    names = [provider] if provider else [*PREFERRED]
    found, report = best_of(names)
    no_gpu = not found["hardware"]["gpus"] and not found["hardware"]["nvidia_driver"]
    other = report["status"] == "ready" and report["name"] != "webgpu"
    software = no_gpu and not other and "webgpu" in names and platform.system() == "Linux"
    if software:
        use_lavapipe()
        names = ["webgpu"]
        found, report = best_of(names)
    if not offline and (report["status"] != "ready" or report["name"] != names[0]):
        say("installing ortune's runtime")
        ortune("doctor", "--fix", *(["--provider", provider] if provider else []))
        found, report = best_of(names)
        if report["status"] != "ready" and names[-1] in ("webgpu", "openvino"):
            ortune("runtime", "install", names[-1])
            found, report = best_of(names)
    if report["status"] != "ready":
        sys.exit(f"`{report['name']}` is not ready: {report['reason']}\nhint: {report['remedy']}")
    (spec,) = [each for each in ortune("providers")["providers"] if each["name"] == report["name"]]
    (runtime,) = [each for each in found["runtimes"] if each["id"] == report["runtime"]]
    paths = [Path(each["path"]) for each in report["libraries"] if each["path"]]
    folders = [*dict.fromkeys(str(path.parent) for path in paths)]
    return Machine(report["name"], spec["ort_name"], runtime, folders, found["hardware"], software)


def stock_variables(machine: Machine, offline: bool) -> dict[str, str]:
    """For a process that imports the wheel of ortune's runtime, which may be installed apart."""

    def before(variable: str, folders: list[str]) -> dict[str, str]:
        return {variable: os.pathsep.join(filter(None, [*folders, os.environ.get(variable)]))}

    variables = before("LD_LIBRARY_PATH", machine.libraries)
    code = "import onnxruntime as o; print(o.__version__, *o.get_available_providers())"
    has = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    version, package = machine.runtime["version"], machine.runtime["origin"].partition("-")[0]
    if machine.ort_name in has and (offline or version in has):
        return variables
    folder = FOLDER / f"{package}-{version}-python{sys.version_info.minor}"
    if not folder.exists():
        if offline:
            raise RuntimeError(f"`onnxruntime` lacks {machine.ort_name}; install {package}")
        say(f"installing {package} {version} into {folder}")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.check_call([*pip, "--no-deps", "--target", str(folder), f"{package}=={version}"])
    return variables | before("PYTHONPATH", [str(folder)])


SUITE = ("test_conformance.py", "test_device_values.py")


def conformance(provider: str, minilm: Path | None, log: Path) -> dict[str, Any]:
    """How many tests `passed` and were `skipped`, and the names of those that `failed`."""
    variables = {"TEST_PROVIDER": provider, "TEST_STORE": os.environ["ORTUNE_HOME"]}
    variables |= {"TEST_MINILM": str(minilm)} if minilm else {}
    workers = min(8, (os.cpu_count() or 1) // 2) if importlib.util.find_spec("xdist") else 0
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        results = Path(scratch) / "results.xml"
        command = [sys.executable, "-m", "pytest", "-v", "--tb=short", f"--junitxml={results}"]
        command += [str(HERE.parent / "tests/integration" / name) for name in SUITE]
        command += [f"--numprocesses={workers}"] if workers > 1 else []
        subprocess.run(command, env=os.environ | variables, stdout=output, stderr=output)
        tests = [*ElementTree.parse(results).iter("testcase")] if results.exists() else []
    failed = [each.get("name") for each in tests if {"failure", "error"} & {x.tag for x in each}]
    skipped = sum(each.find("skipped") is not None for each in tests)
    passed = len(tests) - len(failed) - skipped
    if failed or not passed:
        say(log.read_text()[-4000:])
    return {"passed": passed, "skipped": skipped, "failed": failed or ([] if passed else ["all"])}
