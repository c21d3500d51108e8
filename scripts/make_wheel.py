"""Builds the wheel, and makes it self-contained: `./dev wheel [FOLDER]`.

The system's libraries that it links go inside, each with its notice. FFmpeg and the other codecs
that are loaded on first use stay outside. Its tag names the oldest glibc or macOS that it runs on,
which follows from the system that it is built on.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# These are compiled in, so no tool can find them in the binaries.
BUILT_IN = ("libboost-dev", "libcli11-dev", "libonnx-dev", "nlohmann-json3-dev")


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def only_wheel(folder: Path) -> Path:
    (wheel,) = folder.glob("*.whl")
    return wheel


def debian_notices(libraries: list[str]) -> dict[str, Path]:
    packages = set(BUILT_IN)
    for name in libraries:
        original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", name)  # auditwheel adds a hash.
        packages.add(run("dpkg-query", "--search", f"*/{original}").partition(":")[0])
    notices = {package: Path("/usr/share/doc", package, "copyright") for package in packages}
    # Debian's notices refer to these for the licences' texts.
    return notices | {file.name: file for file in Path("/usr/share/common-licenses").iterdir()}


def homebrew_notices() -> dict[str, Path]:
    """Those of every installed formula, since a library's file does not name its own."""
    return {
        f"{file.parent.name}-{file.name}": file
        for pattern in ("LICEN*", "COPYING*", "NOTICE*")
        for file in Path(run("brew", "--prefix").strip(), "opt").glob(f"*/{pattern}")
        if file.is_file()
    }


def add_notices(wheel: Path, scratch: Path, output: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        libraries = [
            Path(name).name for name in archive.namelist() if re.match(r"ortune\.libs/.", name)
        ]
    notices = homebrew_notices() if sys.platform == "darwin" else debian_notices(libraries)
    (nanobind,) = Path(sys.prefix).glob("lib/*/site-packages/nanobind-*-info/**/LICENSE")
    run(sys.executable, "-m", "wheel", "unpack", "--dest", scratch, wheel)
    (information,) = scratch.glob("*/*.dist-info")
    folder = information / "licenses/bundled"
    folder.mkdir(parents=True)
    for name, file in (notices | {"nanobind": nanobind}).items():
        shutil.copyfile(file, folder / name)
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", output, information.parent)


def main() -> None:
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist"
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        built, repaired, unpacked = (Path(name, part) for part in ("built", "repaired", "unpacked"))
        run(
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--no-build-isolation",
            "--no-deps",
            "-w",
            built,
            ROOT,
        )
        repair = ["delocate-wheel"] if sys.platform == "darwin" else ["auditwheel", "repair"]
        run(*repair, "-w", repaired, only_wheel(built))
        add_notices(only_wheel(repaired), unpacked, output)
        print(output / only_wheel(repaired).name)


if __name__ == "__main__":
    main()
