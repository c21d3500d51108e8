"""Where a runtime can come from, and what its hash is held against."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from support.stand_ins import ELSEWHERE, HERE, NEW, OLD, exporting, sha256, tgz, unpacked, wheel
from support.wheels import wheel_for

RELEASE = [f"cpu@{OLD}", "--source", "release"]


def test_a_release_archive_is_unpacked_without_its_links_and_headers(project, libraries, releases):
    link = ("onnxruntime/lib/libonnxruntime.so", f"libonnxruntime.so.{OLD}", tarfile.SYMTYPE)
    archive = tgz(libraries.cpu() | {"onnxruntime/include/api.h": b""}, [link])
    releases.publish(archive)
    runtime = project.install(*RELEASE)
    assert (runtime["source"], runtime["sha256"]) == ("release", sha256(archive))
    files = {path.name for path in Path(runtime["path"]).parent.iterdir()}
    assert files == {*libraries.cpu(), "manifest.json"}
    assert project.json("runtime", "verify")["runtimes"][0]["ran"]


def test_what_is_there_is_not_fetched_again(project, libraries, releases):
    releases.publish(tgz(libraries.cpu()))
    assert [project.install(*RELEASE)["changed"] for _ in range(2)] == [True, False]
    assert len(releases.requests) == 1


def test_the_wheel_comes_first_and_then_the_release_archive(project, libraries, releases):
    wheel(project.links, "onnxruntime", OLD, libraries.cpu())
    releases.publish(tgz(libraries.cpu()))
    releases.publish(tgz(libraries.cpu(NEW)), NEW)
    assert project.install(OLD)["source"] == "wheel"
    assert project.install(NEW)["source"] == "release"


def test_a_version_that_does_not_exist_is_refused(project, releases):
    assert "HTTP 404" in project.refuses("network", *RELEASE)
    assert "1.20 or newer" in project.refuses("unsupported", "cpu@1.19.2")
    assert "did you mean `cuda13`" in project.refuses(
        "unsupported", "cuda31", "--platform=linux-x64"
    )


def test_an_unknown_hash_is_trusted_once_and_then_held_to(project, libraries, releases, tmp_path):
    first = tgz(libraries.cpu())
    releases.publish(first)
    notice = project("runtime", "install", *RELEASE).stderr
    assert f"{sha256(first)} is trusted on first use" in notice
    project("runtime", "remove", "cpu")

    releases.publish(tgz(libraries.cpu(extra=exporting("Added"))))
    project.env["LOAD_LOG"] = str(tmp_path / "loaded")
    assert f"was {sha256(first)}" in project.refuses("integrity", *RELEASE)
    assert not (tmp_path / "loaded").exists(), "the changed library was run"
    assert project.install(*RELEASE, "--force")["sha256"] != sha256(first)


def test_a_given_hash_must_match(project, libraries, releases):
    archive = tgz(libraries.cpu())
    releases.publish(archive)
    assert sha256(archive) in project.refuses("integrity", *RELEASE, "--sha256", "0" * 64)
    assert project.stored_files() == []
    assert project.install(*RELEASE, "--sha256", sha256(archive).upper())["trust"] == "given"
    project.refuses("integrity", *RELEASE, "--sha256", "0" * 64)


@pytest.mark.parametrize("form", ["tgz", "wheel", "folder", "prefix", "library"])
def test_a_build_of_ones_own_from_a_path(project, libraries, tmp_path, form):
    build = tmp_path / "build"
    folder = unpacked(build / "lib", libraries.cpu())
    source = {
        "tgz": shutil.make_archive(tmp_path / "own", "gztar", build),
        "wheel": wheel(build, "own", "1", libraries.cpu()),
        "folder": folder,
        "prefix": build,
        "library": folder / f"libonnxruntime.so.{OLD}",
    }[form]
    assert project.install("mine", "--from", source, "--offline")["id"] == f"mine@{OLD}"
    shutil.rmtree(build)
    assert project.verified() == [f"mine@{OLD}"]


def test_a_url_is_recorded_without_its_secrets(project, libraries, releases):
    releases.files["/own.tgz"] = tgz(libraries.cpu())
    url = releases.url.replace("//", "//user:hunter2@") + "/own.tgz?token=hunter2"
    assert project.install("mine", "--from", url, "--lock")["source"] == "url"
    written = [project.lock, *(path for path in project.home.rglob("*") if path.is_file())]
    assert not [path for path in written if b"hunter2" in path.read_bytes()]
    plain = releases.url + "/own.tgz?ref=main"
    assert project.install("other", "--from", plain)["origin"] == plain


def test_an_official_wheel_is_known_under_any_name(project, tmp_path):
    renamed = shutil.copy(wheel_for("1.32.0"), tmp_path / "download.zip")
    runtime = project.install("cpu", "--from", renamed, "--offline")
    assert (runtime["id"], runtime["trust"]) == ("cpu@1.32.0", "catalogue")


def test_the_newest_is_picked_from_a_folder_of_downloads(project, libraries):
    for version in (OLD, NEW):
        wheel(project.links, "onnxruntime", version, libraries.cpu(version))
    (project.links / "onnxruntime-1.24.99-py3-none-macosx_14_0_universal2.whl").touch()
    assert "none of the downloads" in project.refuses("not_found", "1.22", "--from", project.links)
    assert project.install("--from", project.links)["id"] == f"cpu@{NEW}"
    assert project.install(OLD, "--from", project.links)["id"] == f"cpu@{OLD}"


def test_the_systems_runtime_is_used_where_it_is(project, libraries, encoder, tmp_path):
    folder = unpacked(tmp_path / "usr", libraries.cpu())
    project.env["LD_LIBRARY_PATH"] = str(folder)
    library = Path(project.install("--from", "system")["path"])
    assert library.parent == folder
    used = project.json("embed", encoder, "--text", "a", "--runtime", "system")["runtime"]
    assert used == f"system@{OLD}"
    project("runtime", "remove", "system")
    assert library.exists()


def test_a_name_must_fit_what_is_inside(project, libraries, tmp_path):
    source = ["--from", unpacked(tmp_path / "build", libraries.cpu())]
    assert "no `cuda12` build" in project.refuses("integrity", "cuda12", *source)
    assert f"version is {OLD}" in project.refuses("integrity", "mine@1.22", *source)
    assert f"not for {ELSEWHERE}" in project.refuses("integrity", *source, "--platform", ELSEWHERE)
    assert "OrtGetApiBase" in project.refuses("integrity", "--from", libraries.path("libother.so"))
    cuda13 = unpacked(tmp_path / "cuda", libraries.cuda("libcudart.so.13"))
    assert "for CUDA 13, not 12" in project.refuses("integrity", "cuda12", "--from", cuda13)
    assert project.stored_files() == []


def test_another_build_of_the_same_name_needs_force(project, libraries, tmp_path):
    command = ["mine", "--from", unpacked(tmp_path / "build", libraries.cpu())]
    first = project.install(*command)
    unpacked(tmp_path / "build", libraries.cpu(extra=exporting("Added")))
    assert "--force" in project.refuses("integrity", *command)
    assert project.install(*command, "--force")["sha256"] != first["sha256"]


def describe(path, capability, driver, platform="linux-x64"):
    gpus = [{"vendor": "nvidia", "compute_capability": capability}]
    path.write_text(json.dumps({"platform": platform, "nvidia_driver": driver, "gpus": gpus}))
    return ["auto", "--hardware", path]


@pytest.mark.parametrize("platform", ["linux-x64", "linux-x86_64"])
def test_auto_explains_its_choice_for_a_described_machine(project, tmp_path, platform):
    pascal = describe(tmp_path / "pascal.json", "6.1", "580.65", platform)
    text = project("runtime", "install", *pascal, "--dry-run").stdout
    assert "CUDA 13 builds have no code" in text
    assert "would install cuda12@" in text
    assert project.stored_files() == []


def test_auto_picks_a_build_for_the_gpus_that_it_was_given(project, libraries, tmp_path):
    build = unpacked(tmp_path / "build", libraries.cuda())
    project.install("maxwell", "--from", build, "--compute-capability", "sm_50,5.2")
    old = describe(tmp_path / "old.json", "5.0", "550.54", HERE)
    assert project.install(*old)["id"] == f"maxwell@{OLD}"


@pytest.mark.parametrize(
    "options",
    [
        ["--lock", "--locked"],
        ["--from", ".", "--source", "wheel"],
        ["--sha256", "abc"],
        ["--platform", "amiga"],
        ["--compute-capability", "six"],
        ["../cpu"],
    ],
)
def test_options_that_do_not_fit_are_wrong_usage(project, options):
    project.refuses("invalid_argument", *options)
