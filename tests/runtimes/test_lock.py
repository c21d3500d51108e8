import shutil
import tomllib

import pytest

from support.stand_ins import (
    ELSEWHERE,
    HERE,
    NEW,
    OLD,
    Project,
    exporting,
    tgz,
    unpacked,
    wheel,
)

RELEASE = ["--source", "release"]


def pins(project):
    listed = tomllib.loads(project.lock.read_text()).get("runtime", [])
    return {(pin["platform"], pin["flavour"]): pin for pin in listed}


def checkout(project, folder):
    """The same project on another machine."""
    other = Project(folder)
    other.env["ORTUNE_RELEASES_URL"] = project.env["ORTUNE_RELEASES_URL"]
    shutil.copy(project.lock, other.lock)
    return other


@pytest.fixture
def pinned(project, libraries, releases):
    releases.publish(tgz(libraries.cpu()))
    return project.install(OLD, *RELEASE, "--lock")


def test_each_platform_gets_all_of_its_own_pins(project, libraries, releases, pinned, tmp_path):
    releases.publish(tgz(libraries.cpu(NEW, ELSEWHERE)), NEW, ELSEWHERE)
    project.install(NEW, *RELEASE, "--platform", ELSEWHERE, "--lock")
    wheel(project.links, "onnxruntime-gpu", OLD, libraries.cuda())
    project.install(f"cuda12@{OLD}", "--lock")
    assert set(pins(project)) == {(HERE, "cpu"), (HERE, "cuda12"), (ELSEWHERE, "cpu")}

    other = checkout(project, tmp_path / "other")
    other.env["PIP_FIND_LINKS"] = str(project.links)
    other.install("--locked")
    assert other.verified() == [f"cpu@{OLD}", f"cuda12@{OLD}"]
    other.install("--locked", "--platform", ELSEWHERE)
    listed = other.json("runtime", "list")["runtimes"]
    assert [each["sha256"] for each in listed] == [pin["sha256"] for pin in pins(project).values()]
    assert other.lock.read_text() == project.lock.read_text()


def test_a_pin_is_what_commands_use_and_fetch(project, pinned, encoder, tmp_path):
    other = checkout(project, tmp_path / "other")
    assert other.json("embed", encoder, "--text", "a")["runtime"] == f"cpu@{OLD}"


def test_the_nearest_lock_in_the_repository_counts(project, pinned, monkeypatch):
    del project.env["ORTUNE_LOCK"]
    inner = unpacked(project.lock.parent / "a/b", {})
    monkeypatch.chdir(inner)
    assert project.json("runtime", "list")["runtimes"][0]["pinned"]
    (inner.parent / ".git").mkdir()
    assert not project.json("runtime", "list")["runtimes"][0]["pinned"]


def test_a_download_that_is_not_the_pinned_one_is_refused(
    project, libraries, releases, pinned, tmp_path
):
    releases.publish(tgz(libraries.cpu(extra=exporting("Added"))))
    other = checkout(project, tmp_path / "other")
    assert pinned["sha256"] in other.refuses("integrity", "--locked")
    assert other.stored_files() == []


def test_another_build_under_the_pinned_name_is_not_used(
    project, libraries, pinned, encoder, tmp_path
):
    build = unpacked(tmp_path / "build", libraries.cpu(extra=exporting("Added")))
    project.install("cpu", "--from", build, "--force")
    assert "--locked" in project.fails("integrity", "embed", encoder, "--text", "a")
    assert pinned["sha256"] in project("runtime", "verify", status=3).stdout
    assert project.install("--locked")["sha256"] == pinned["sha256"]


def test_pins_are_installed_from_a_folder_with_no_network(project, releases, pinned, tmp_path):
    other = checkout(project, tmp_path / "other")
    command = ["--locked", "--from", other.links, "--offline"]
    assert pinned["origin"] in other.refuses("not_found", *command)
    (other.links / pinned["origin"]).write_bytes(*releases.files.values())
    assert other.install(*command)["pinned"]


def test_a_build_inside_the_project_moves_with_it(project, libraries, tmp_path):
    vendor = unpacked(project.lock.parent / "vendor", libraries.cpu())
    project.install("mine", "--from", vendor, "--compute-capability", "5.0", "--lock")
    other = checkout(project, tmp_path / "other")
    vendor.rename(other.lock.parent / "vendor")
    assert other.install("--locked")["compute_capabilities"] == ["5.0"]


def test_a_pinned_url_is_fetched_only_on_request(project, libraries, releases, encoder, tmp_path):
    releases.files["/own.tgz"] = tgz(libraries.cpu())
    project.install("mine", "--from", releases.url + "/own.tgz", "--lock")
    other = checkout(project, tmp_path / "other")
    assert "install --locked" in other.fails("not_found", "embed", encoder, "--text", "a")
    assert len(releases.requests) == 1
    other.install("--locked")
    assert other.json("embed", encoder, "--text", "a")["runtime"] == f"mine@{OLD}"


def test_locked_installs_nothing_that_is_not_pinned(project, pinned):
    assert "no such entry" in project.refuses("invalid_lock", NEW, "--locked")
    assert ELSEWHERE in project.refuses("invalid_lock", "--locked", "--platform", ELSEWHERE)
    project.lock.unlink()
    assert "no `ortune.lock`" in project.refuses("invalid_lock", "--locked")


def test_a_pin_outlives_removal_unless_it_is_unpinned(project, pinned):
    project("runtime", "remove", "cpu")
    assert "pinned, but not installed" in project("runtime", "verify", status=3).stdout
    project("runtime", "remove", "cpu", "--unpin")
    assert pins(project) == {}


def test_path_prints_the_library_and_never_fetches(project, releases, pinned, tmp_path):
    assert project("runtime", "path").stdout == pinned["path"] + "\n"
    other = checkout(project, tmp_path / "other")
    assert "runtime install" in other.fails("not_found", "runtime", "path")
    assert len(releases.requests) == 1


def test_the_cache_key_follows_this_platforms_pins_alone(
    project, libraries, releases, pinned, tmp_path
):
    def key(machine):
        return machine("runtime", "path", "--cache-key").stdout

    first = key(project)
    assert key(checkout(project, tmp_path / "other")) == first
    releases.publish(tgz(libraries.cpu(NEW, ELSEWHERE)), NEW, ELSEWHERE)
    project.install(NEW, *RELEASE, "--platform", ELSEWHERE, "--lock")
    releases.publish(tgz(libraries.cpu(NEW)), NEW)
    project.install(NEW, *RELEASE)
    assert key(project) == first
    project.install(NEW, "--lock")
    assert key(project) != first
