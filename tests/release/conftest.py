"""What `./dev release` left in dist/, or in TEST_DIST. `-k ARCH` picks one architecture."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cli import CACHE, ROOT, skip_unless

DIST = Path(os.environ.get("TEST_DIST", ROOT / "dist"))


@dataclass
class Release:
    arch: str
    wheel: Path
    prefix: Path  # The archive, unpacked.

    def tool(self, name):
        """One of the programs that built it."""
        return CACHE / f"release/tools-{self.arch}/bin/{self.arch}-conda-linux-gnu-{name}"


def unpack(arch, tmp_path_factory):
    wheels = list(DIST.glob(f"ortune-*-manylinux_2_28_{arch}.whl"))
    skip_unless(wheels, f"run ./dev release {arch} first")
    (wheel,), (archive,) = wheels, DIST.glob(f"ortune-*-Linux-{arch}.tar.gz")
    folder = tmp_path_factory.mktemp("archive")
    shutil.unpack_archive(archive, folder)
    return Release(arch, wheel, next(folder.iterdir()))


@pytest.fixture(scope="session", params=["x86_64", "aarch64"])
def release(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory)


@pytest.fixture(scope="session", params=["x86_64"])
def native(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory)


@pytest.fixture(scope="session", params=["aarch64"])
def arm(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory)
