import shutil
import zipfile

from support.cli import BUILD
from support.stand_ins import OLD, unpacked
from support.wheels import wheel_for


def test_it_is_fetched_once_and_then_needs_no_python(project, encoder):
    shutil.copy(wheel_for("1.32.0"), project.links)
    processes = [project.start("embed", encoder, "--text", "a") for _ in range(3)]
    notices = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], notices
    assert "".join(notices).count("fetching ONNX Runtime cpu@1.32.0") == 1
    assert "first use" not in "".join(notices)
    assert project.stored_files()[:2] == ["LICENSE", "ThirdPartyNotices.txt"]
    assert not [name for name in project.stored_files() if ".py" in name or "pybind" in name]

    project.env["PATH"] = str(project.links)
    assert project.json("embed", encoder, "--text", "a", "--offline")["runtime"] == "cpu@1.32.0"


def test_a_wheel_with_another_hash_is_refused(project, encoder):
    with zipfile.ZipFile(shutil.copy(wheel_for("1.32.0"), project.links), "a") as wheel:
        wheel.writestr("onnxruntime/extra.txt", "one file too many")
    assert "SHA-256" in project.fails("integrity", "embed", encoder, "--text", "a")
    assert project.stored_files() == []


def test_when_it_cannot_be_had(project, encoder):
    command = ["embed", encoder, "--text", "a"]
    assert "offline" in project.fails("network", *command, "--offline")
    both = project.fails("network", *command)
    assert "pip failed" in both
    assert "for the release archive" in both
    assert "cpu" in project.fails("unsupported", *command, "--runtime", "abacus@1.0")
    project.env["PATH"] = str(project.links)
    assert "pip is needed" in project.fails("network", *command)


def test_what_is_installed_stands_in_for_a_default_that_cannot_be_had(
    project, libraries, encoder, tmp_path
):
    project.install("mine", "--from", unpacked(tmp_path / "build", libraries.cpu()))
    assert f"using mine@{OLD}" in project("embed", encoder, "--text", "a", "--offline").stderr


def test_a_library_by_its_path(project, kept_store, encoder, tmp_path):
    command = ["embed", encoder, "--text", "a", "--runtime"]
    library = shutil.copy(kept_store.json("runtime", "path")["path"], tmp_path)
    assert project.json(*command, library)["runtime"] == "custom@1.32.0"
    assert "OrtGetApiBase" in project.fails(
        "runtime", *command, next(BUILD.glob("lib/libortune.*"))
    )
    assert "cannot load" in project.fails("runtime", *command, encoder / "tokenizer.json")
    assert "no such file" in project.fails("not_found", *command, tmp_path / "absent.so")


def test_pip_imports_nothing_from_the_current_folder(project, encoder, tmp_path, monkeypatch):
    shutil.copy(wheel_for("1.32.0"), project.links)
    monkeypatch.chdir(tmp_path)
    for name in ("pip", "runpy", "linecache", "logging"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    assert project.json("embed", encoder, "--text", "a")["runtime"] == "cpu@1.32.0"
