from pathlib import Path

import pytest

from support.stand_ins import ELSEWHERE, OLD, exporting, tgz, unpacked

RELEASE = [f"cpu@{OLD}", "--source", "release"]


def change_a_byte(library):
    library.write_bytes(library.read_bytes()[:-1] + b"x")
    return library


def cut(library):
    library.write_bytes(library.read_bytes()[:1000])
    return library


def lose_licence(library):
    library.with_name("LICENSE").unlink()
    return library.with_name("LICENSE")


def add_library(library):
    library.with_name("libstray.so").write_bytes(b"")
    return library.with_name("libstray.so")


def spoil_manifest(library):
    library.with_name("manifest.json").write_text("{")
    return library.with_name("manifest.json")


@pytest.mark.parametrize("harm", [change_a_byte, cut, lose_licence, add_library, spoil_manifest])
def test_a_mismatch_names_the_file_and_install_repairs_it(
    project, libraries, releases, tmp_path, harm
):
    releases.publish(tgz(libraries.cpu()))
    file = harm(Path(project.install(*RELEASE)["path"]))
    project.env["LOAD_LOG"] = str(tmp_path / "loaded")
    assert str(file) in project("runtime", "verify", status=3).stdout
    (result,) = project.json("runtime", "verify", status=3)["runtimes"]
    assert [problem["file"] for problem in result["problems"]] == [str(file)]
    assert not (tmp_path / "loaded").exists(), "a library that was changed was run"

    assert project.install(*RELEASE)["changed"]
    assert project.verified() == [f"cpu@{OLD}"]


def test_whole_files_that_no_longer_run_do_not_verify(project, libraries, tmp_path):
    crash = '__attribute__((constructor)) void crash(void) { if (getenv("CRASH")) abort(); }'
    project.install("mine", "--from", unpacked(tmp_path / "build", libraries.cpu(extra=crash)))
    project.env["CRASH"] = "1"
    assert "it crashed" in project("runtime", "verify", status=3).stdout


def test_another_platforms_runtime_is_checked_but_not_run(project, libraries, tmp_path):
    build = unpacked(tmp_path / "build", libraries.cpu(OLD, ELSEWHERE))
    project.install("mine", "--from", build, "--platform", ELSEWHERE)
    (result,) = project.json("runtime", "verify")["runtimes"]
    assert (result["ok"], result["ran"]) == (True, False)


def test_a_system_library_that_was_replaced_does_not_verify(project, libraries, tmp_path):
    project.env["LD_LIBRARY_PATH"] = str(unpacked(tmp_path / "usr", libraries.cpu()))
    library = project.install("system")["path"]
    unpacked(tmp_path / "usr", libraries.cpu(extra=exporting("Added")))
    assert library in project("runtime", "verify", status=3).stdout
    assert project.install("system")["changed"]
    assert project.verified() == [f"system@{OLD}"]


def test_a_name_that_is_not_installed_is_an_error(project):
    assert "not installed" in project.fails("not_found", "runtime", "verify", "cpu")
