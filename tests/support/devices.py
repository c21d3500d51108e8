"""The providers that tests can run on: this machine's own, OpenVINO, and WebGPU on lavapipe.

Three variables aim the tests at a machine that is already set up, as `./dev bench gpu` does:

  TEST_PROVIDER   only this provider is checked and tested, and it must be ready
  TEST_STORE      a store with the runtimes to use; nothing is installed or downloaded
  TEST_MINILM     a folder to use in place of the Hub's MiniLM
"""

import os
import subprocess

import pytest

from support.cli import CACHE, require

REQUIRED = {"cpu": "cpu", "openvino": "openvino@1.24.1", "webgpu": "webgpu@1.27.0"}
ONLY, GIVEN_STORE, GIVEN_MINILM = (
    os.environ.get(f"TEST_{name}") for name in ("PROVIDER", "STORE", "MINILM")
)


def lavapipe():
    """The variables that make conda-forge's software Vulkan device the one in use."""
    prefix = CACHE / "lavapipe"
    if not (prefix / "lib/libvulkan.so.1").exists():
        create = [require("micromamba"), "create", "--yes", "--quiet", "-p", prefix]
        packages = ["-c", "conda-forge", "mesa-lavapipe", "libvulkan-loader"]
        subprocess.run([*create, *packages], check=True)
    # Only the loader goes on the library path; the driver finds the rest by itself.
    (prefix / "loader").mkdir(exist_ok=True)
    if not (link := prefix / "loader/libvulkan.so.1").exists():
        link.symlink_to("../lib/libvulkan.so.1")
    return {
        "VK_ICD_FILENAMES": str(next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        "XDG_RUNTIME_DIR": str(prefix),
        "LD_LIBRARY_PATH": str(link.parent),
    }


def ready(equipped, name):
    """Returns the name, or skips the test. A provider that has to work here fails it instead."""
    if ONLY not in (None, name):
        pytest.skip(f"only {ONLY} is being tested")
    report = equipped.reports[name]
    if report["status"] != "ready" and name not in equipped.required:
        pytest.skip(f"{name}: {report['reason']}")
    assert report["status"] == "ready", report
    return name
