"""What the files hold, and what they ask of a system."""

import re
import shutil
import subprocess

import pytest

from support.cli import ROOT, require

# Every system with glibc has these.
SYSTEM = r"(lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)|ld-linux.*)\.so\.\d"
NEWEST = {"GLIBC": (2, 28), "GCC": (7, 0, 0), "CXXABI": (1, 3)}


@pytest.fixture(params=["wheel", "archive"])
def folder(request, release, tmp_path):
    if request.param == "archive":
        return release.prefix
    shutil.unpack_archive(release.wheel, tmp_path, "zip")
    return tmp_path


def binaries(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    found = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert {"ortune", "ortune-worker"} <= {path.name for path in found}
    return found


def test_one_wheel_serves_every_python(release):
    assert "-cp310-abi3-" in release.wheel.name


def test_it_needs_only_an_old_glibc(folder):
    own = {path.name for path in folder.rglob("*")}
    for binary in binaries(folder):
        text = subprocess.check_output([require("readelf"), "-dVW", binary], text=True)
        for library in re.findall(r"Shared library: \[(.*)\]", text):
            assert library in own or re.fullmatch(SYSTEM, library), (binary, library)
        for paths in re.findall(r"Library r(?:un)?path: \[(.*)\]", text):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), binary
        for name, version in re.findall(r"Name: (G[A-Z]+|CXXABI)_([\d.]+) +Flags", text):
            assert tuple(map(int, version.split("."))) <= NEWEST.get(name, ()), (
                binary,
                name,
                version,
            )


def test_it_holds_no_gpl_code(folder):
    for binary in binaries(folder):
        content = binary.read_bytes()
        # FFmpeg's GPL parts, and the GPL libraries that Debian's builds of these link.
        marks = rb"--enable-(gpl|nonfree)|x26[45]_encoder_open|lzo1x_1_compress|jbg_dec_in"
        assert not re.search(marks, content), binary
        if re.match("libav|libsw", binary.name):
            assert b"license: LGPL version 2.1 or later" in content


def test_each_library_has_its_notice(folder):
    (notices,) = folder.rglob("bundled")
    sources = [line.partition("_")[0] for line in (notices / "SOURCES").read_text().split()]
    assert {"ffmpeg", "openssl", "protobuf"} <= set(sources)
    for name in (*sources, "LGPL-2.1", "nanobind", "libcli11-dev"):
        assert (notices / name).stat().st_size > 100


def test_the_archive_has_the_headers_and_the_manual(release):
    for name in ("include/ortune/ortune.h", "share/doc/ortune/docs/shipping.md"):
        original = ROOT / name.removeprefix("share/doc/ortune/")
        assert (release.prefix / name).read_text() == original.read_text()
    assert "ortune runtime install" in (release.prefix / "share/man/man1/ortune.1").read_text()
