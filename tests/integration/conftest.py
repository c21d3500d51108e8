import platform
import sys
from pathlib import Path

import pytest

from support import devices
from support.cli import MINILM, Ortune


@pytest.fixture(scope="session")
def many(kept_store):
    """For any runtime but the default. In the store of other tests, `tune` would race them all."""
    return Ortune(kept_store.home / "with-many")


@pytest.fixture(scope="session")
def equipped(isolation, request):
    """Has every provider that can work here, and `doctor`'s report on each, for `ready`.

    It is a store of its own, since `tune` races every runtime in it.
    """
    required = {devices.ONLY}
    if devices.GIVEN_STORE:
        ortune = Ortune(Path(devices.GIVEN_STORE))
        ortune.env["ORTUNE_OFFLINE"] = "1"
    else:
        ortune = Ortune(request.getfixturevalue("kept_store").home / "with-providers")
        ortune("runtime", "install", "cpu", "auto")
        if (sys.platform, platform.machine()) == ("linux", "x86_64"):
            ortune.env |= devices.lavapipe()
            ortune("runtime", "install", *devices.REQUIRED.values())
            required |= set(devices.REQUIRED)
    reports = ortune.json("doctor", *(["--provider", devices.ONLY] if devices.ONLY else []))
    ortune.reports = {each["name"]: each for each in reports["providers"]}
    ortune.required = required
    return ortune


@pytest.fixture
def on_devices(equipped, tmp_path):
    """Has the runtimes of `equipped`, but no models, plans or caches."""
    fresh = Ortune(tmp_path / "device-store")
    fresh.env = equipped.env | {"ORTUNE_HOME": str(fresh.home)}
    fresh.home.mkdir()
    (fresh.home / "runtimes").symlink_to(equipped.home / "runtimes")
    return fresh


@pytest.fixture
def device_minilm(on_devices, request):
    """MiniLM's name for `on_devices`, and its folder."""
    if devices.GIVEN_MINILM:
        return devices.GIVEN_MINILM, Path(devices.GIVEN_MINILM)
    if devices.GIVEN_STORE:
        pytest.skip("MiniLM is not downloaded with TEST_STORE; set TEST_MINILM to its folder")
    (on_devices.home / "models").symlink_to(request.getfixturevalue("kept_store").home / "models")
    return MINILM, request.getfixturevalue("minilm_folder")
