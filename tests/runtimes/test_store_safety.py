"""Whatever befalls an install or a removal, the store verifies."""

import itertools
import resource
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from support.stand_ins import ELSEWHERE, NEW, OLD, exporting, tgz, unpacked, wheel, with_fault

RELEASE = [f"cpu@{OLD}", "--source", "release"]


@pytest.mark.parametrize("fault", ["KILL_AT", "FULL_AT"])
@pytest.mark.parametrize("action", ["install", "replace", "remove"])
def test_a_fault_at_each_change_to_the_disk(project, libraries, releases, tmp_path, fault, action):
    # Another platform's runtime verifies without being run, which keeps this quick.
    target = ["--platform", ELSEWHERE]
    install = ["runtime", "install", *RELEASE, *target, "--force"]
    releases.publish(tgz(libraries.cpu(OLD, ELSEWHERE)), OLD, ELSEWHERE)
    start = unpacked(project.home, {})
    if action != "install":
        project(*install)
        releases.publish(tgz(libraries.cpu(OLD, ELSEWHERE, exporting("Added"))), OLD, ELSEWHERE)
    start = shutil.copytree(start, tmp_path / "start")
    command = ["runtime", "remove", "cpu", *target] if action == "remove" else install

    healthy = project.env
    for point in itertools.count(1):
        shutil.rmtree(project.home)
        shutil.copytree(start, project.home)
        project.env = with_fault(healthy, libraries, fault, point)
        with project.start(*command) as process:
            message = process.communicate()[1]
        project.env = healthy
        assert project.verified() in ([], [f"cpu@{OLD}"])
        if process.returncode == 0:
            break
        assert fault == "KILL_AT" or "No space left" in message
        project(*install)
        assert project.stored_files().count("LICENSE") == 1, f"leftovers after {point}"
    assert point > (1 if action == "remove" else 8)


def test_a_kill_in_a_download_holds_up_no_later_install(project, libraries, releases):
    releases.faults[releases.publish(tgz(libraries.cpu()))].append("stall")
    with project.start("runtime", "install", *RELEASE) as process:
        assert releases.stalled.wait(60)
        process.kill()
    assert project.verified() == []
    project.install(*RELEASE)
    assert project.verified() == [f"cpu@{OLD}"]


def test_pip_running_out_of_space_is_not_taken_for_the_network(project, libraries):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    wheel(project.links, "onnxruntime", OLD, libraries.cpu())
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    with project.start("runtime", "install", OLD, preexec_fn=limit) as process:
        assert "free some space" in process.communicate()[1]
    assert project.stored_files() == []


def test_a_dropped_connection_is_tried_again(project, libraries, releases):
    releases.faults[releases.publish(tgz(libraries.cpu()))].append("cut")
    project.install(*RELEASE)
    assert len(releases.requests) == 2
    assert project.verified() == [f"cpu@{OLD}"]


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


DAMAGE = {
    "empty": lambda content: b"",
    "half": lambda content: content[: len(content) // 2],
    "last byte": lambda content: content[:-1],
    "flipped bit": lambda content: flip(content, len(content) // 2),
    "error page": lambda content: b"<html>Sign in to this network</html>",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("form", ["tgz", "zip"])
def test_a_damaged_download_is_neither_kept_nor_trusted(project, libraries, releases, damage, form):
    files = libraries.cpu()
    whole = tgz(files) if form == "tgz" else wheel(project.links, "own", "1", files).read_bytes()
    releases.publish(DAMAGE[damage](whole))
    project.refuses("integrity", *RELEASE)
    assert project.stored_files() == []
    releases.publish(whole)
    assert project.install(*RELEASE)["changed"]


@pytest.mark.parametrize("form", ["up", "absolute", "backslash", "symlink", "hard link", "zip"])
def test_an_entry_that_points_outside_is_refused(project, libraries, tmp_path, form):
    files, outside = libraries.cpu(), tmp_path / "escaped.so"
    up = "../" * 6 + outside.name  # From where an install unpacks, to the test's own folder.
    archive = tmp_path / "archive"
    archive.write_bytes(
        {
            "up": tgz(files | {up: b"x"}),
            "absolute": tgz(files | {str(outside): b"x"}),
            "backslash": tgz(files | {"a/..\\..\\escaped.so": b"x"}),
            "symlink": tgz(files, [("lib", str(tmp_path), tarfile.SYMTYPE)]),
            "hard link": tgz(files, [("lib/libx.so", up, tarfile.LNKTYPE)]),
            "zip": wheel(project.links, "own", "1", files | {up: b"x"}).read_bytes(),
        }[form]
    )
    assert "points outside" in project.refuses("integrity", "--from", archive)
    assert not list(tmp_path.rglob("escaped.so"))
    assert project.stored_files() == []


def test_eight_installs_at_once_fetch_each_build_once_and_lose_no_pin(project, libraries, releases):
    releases.publish(tgz(libraries.cpu()))
    releases.publish(tgz(libraries.cpu(NEW, ELSEWHERE)), NEW, ELSEWHERE)
    commands = [RELEASE, [NEW, "--source", "release", "--platform", ELSEWHERE]] * 4
    processes = [project.start("runtime", "install", *each, "--lock") for each in commands]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0] * 8, outputs
    assert len(releases.requests) == 2
    assert sorted(project.verified()) == [f"cpu@{OLD}", f"cpu@{NEW}"]
    assert all(each["pinned"] for each in project.json("runtime", "list")["runtimes"])


def test_a_running_process_keeps_the_files_of_a_removed_runtime(
    project, libraries, encoder, tmp_path
):
    build = ["mine", "--from", unpacked(tmp_path / "build", libraries.cpu())]
    library = Path(project.install(*build)["path"])
    with project.start(
        "embed", encoder, "-", "--runtime", "mine", stdin=subprocess.PIPE
    ) as process:
        while str(library) not in Path(f"/proc/{process.pid}/maps").read_text():
            assert process.poll() is None, process.communicate()
            time.sleep(0.01)
        assert project.json("runtime", "remove", "mine")["runtimes"][0]["in_use"]
        assert project.verified() == []
        assert library.exists()

        other = unpacked(tmp_path / "other", libraries.cpu(extra=exporting("Added")))
        assert "running process" in project.refuses("io", "mine", "--from", other, "--force")
        project.install(*build)
        assert project.verified() == [f"mine@{OLD}"]
        project("runtime", "remove", "mine")
        output = process.communicate("abc\n")[0]
    assert (process.returncode, len(output.splitlines())) == (0, 1)
    project.install("next", "--from", other)
    assert not library.parent.exists()


def test_remove_takes_only_a_name_that_means_one_build(project, libraries, tmp_path):
    for version in (OLD, NEW):
        project.install("mine", "--from", unpacked(tmp_path / version, libraries.cpu(version)))
    assert "several" in project.fails("invalid_argument", "runtime", "remove", "mine")
    assert "not installed" in project.fails("not_found", "runtime", "remove", "cpu")
    project("runtime", "remove", f"mine@{OLD}")
    assert project.verified() == [f"mine@{NEW}"]
