import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest

from support import graphs
from support.cli import CACHE, MINILM, Ortune


@pytest.fixture(scope="session")
def kept_store(tmp_path_factory):
    """A store that outlives the run, so that downloads happen once. It has the runtime."""
    ortune = Ortune(CACHE / "store")
    ortune("embed", graphs.encoder(tmp_path_factory.mktemp("first")), "--text", "a")
    return ortune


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
