import os
import shutil
import zipfile

import pytest

from support.cli import BUILD, Ortune
from support.wheels import wheel_for


@pytest.fixture
def links(tmp_path):
    (tmp_path / "links").mkdir()
    return tmp_path / "links"


@pytest.fixture
def ortune(tmp_path, links):
    """An empty store, and a pip that sees nothing but the folder `links`."""
    fresh = Ortune(tmp_path / "store")
    fresh.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(links), "PIP_CONFIG_FILE": os.devnull}
    return fresh


def visible_files(ortune):
    files = [path for path in ortune.home.rglob("*") if path.is_file()]
    return sorted(path.name for path in files if path.suffix != ".lock")


def test_it_is_fetched_once_and_then_needs_no_python(ortune, links, encoder):
    shutil.copy(wheel_for("1.32.0"), links)
    processes = [ortune.start("embed", encoder, "--text", "a") for _ in range(3)]
    notices = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], notices
    assert "".join(notices).count("fetching ONNX Runtime cpu@1.32.0") == 1
    assert visible_files(ortune)[:2] == ["LICENSE", "ThirdPartyNotices.txt"]
    assert len(visible_files(ortune)) == 3

    ortune.env["PATH"] = str(links)
    assert ortune.json("embed", encoder, "--text", "a", "--offline")["runtime"] == "cpu@1.32.0"


def test_a_wheel_with_another_hash_is_refused(ortune, links, encoder):
    with zipfile.ZipFile(shutil.copy(wheel_for("1.32.0"), links), "a") as wheel:
        wheel.writestr("onnxruntime/extra.txt", "one file too many")
    assert "SHA-256" in ortune.fails("integrity", "embed", encoder, "--text", "a")
    assert visible_files(ortune) == []


def test_when_it_cannot_be_had(ortune, links, encoder):
    command = ["embed", encoder, "--text", "a"]
    assert "offline" in ortune.fails("network", *command, "--offline")
    assert "pip" in ortune.fails("network", *command)
    assert "`cpu@1.32.0`" in ortune.fails("unsupported", *command, "--runtime", "abacus@1.0")
    ortune.env["PATH"] = str(links)
    assert "install Python" in ortune.fails("not_found", *command)


def test_a_library_by_its_path(ortune, kept_store, encoder, tmp_path):
    command = ["embed", encoder, "--text", "a", "--runtime"]
    library = next(kept_store.home.rglob("libonnxruntime*"))
    assert ortune.json(*command, library)["runtime"] == "custom@1.32.0"
    assert "OrtGetApiBase" in ortune.fails("runtime", *command, next(BUILD.glob("lib/libortune.*")))
    assert "cannot load" in ortune.fails("runtime", *command, encoder / "tokenizer.json")
    assert "no such file" in ortune.fails("not_found", *command, tmp_path / "absent.so")
