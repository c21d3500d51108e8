import os
import socket
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, it keeps Ray to loopback.

import pytest

from support import graphs, stand_ins
from support.cli import CACHE, MINILM, Ortune


@pytest.fixture(scope="session", autouse=True)
def isolation():
    """No file around the checkout counts, and release archives come from a closed port."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("ORTUNE_RELEASES_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("ORTUNE_LOCK", "none")
        patch.setenv("ORTUNE_CONFIG", "none")
        patch.setenv("ORTUNE_VAD", "none")  # Most tests' sounds are not speech.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
        patch.setenv("no_proxy", direct if direct == "*" else f"{direct},127.0.0.1")
        yield


@pytest.fixture(scope="session")
def kept_store(isolation, tmp_path_factory):
    """A store that outlives the run, so that downloads happen once. It has the runtime."""
    ortune = Ortune(Path(os.environ.get("TEST_KEPT", CACHE / "store")))
    ortune("embed", graphs.encoder(tmp_path_factory.mktemp("first")), "--text", "a")
    yield ortune
    others = ortune.json("runtime", "list")["runtimes"][1:]
    assert not others, f"`tune` would race the runtimes in {ortune.home}; use the fixture `many`"


@pytest.fixture
def ortune(kept_store, tmp_path):
    """Has the runtime, but no models or plans."""
    home = tmp_path / "store"
    home.mkdir()
    (home / "runtimes").symlink_to(kept_store.home / "runtimes")
    return Ortune(home)


@pytest.fixture(scope="session")
def minilm_folder(kept_store):
    return Path(kept_store.json("inspect", MINILM)["model"]["path"]).parents[1]


@pytest.fixture
def minilm(ortune, kept_store, minilm_folder):
    """Gives `ortune` the real model too, and returns its folder."""
    (ortune.home / "models").symlink_to(kept_store.home / "models")
    return minilm_folder


@pytest.fixture
def encoder(tmp_path):
    return graphs.encoder(tmp_path / "encoder")


@pytest.fixture
def dense(tmp_path):
    return graphs.dense(tmp_path / "dense.onnx")


@pytest.fixture(scope="session")
def libraries(kept_store, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the stand-in libraries are ELF files")
    real = kept_store.json("runtime", "path")["path"]
    return stand_ins.Libraries(tmp_path_factory.mktemp("libraries"), real)


@pytest.fixture
def project(tmp_path):
    return stand_ins.Project(tmp_path / "project")


@pytest.fixture
def releases(project):
    """`project` is pointed at it."""
    with stand_ins.Releases() as server:
        project.env["ORTUNE_RELEASES_URL"] = server.url
        yield server
