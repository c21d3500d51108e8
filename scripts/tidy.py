"""Runs clang-tidy on every unit of the build that has changed since it last passed.

A unit is a library's sources together, which saves parsing their headers again and again.
It counts as changed if it, a project header that it includes, its compiler flags, the
configuration or clang-tidy itself has. Results are kept by content, so other checkouts share them.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
FOLDERS = ("include", "src", "tests")
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ortune-dev/tidy"
INCLUDE = re.compile(r'^#include ["<](.+)[">]', re.MULTILINE)
# clang-tidy cannot read GCC's precompiled header. Without it, a missing include is noticed too.
PRECOMPILED = re.compile(r""" -include (\S+|"[^"]+)/cmake_pch\.hxx"?""")


@functools.cache
def includes_of(file: Path) -> list[Path]:
    names = INCLUDE.findall(file.read_text())
    paths = (ROOT / folder / name for name in names for folder in FOLDERS)
    return [path for path in paths if path.is_file()]


def with_includes(file: Path) -> set[Path]:
    """The file, and every project header that it includes, directly or through another."""
    files, pending = {file}, [file]
    while pending:
        fresh = set(includes_of(pending.pop())) - files
        files |= fresh
        pending += fresh
    return files


def key_of(file: Path, command: str, version: str) -> str:
    files = with_includes(file)
    files |= {folder / ".clang-tidy" for folder in file.parents if folder.is_relative_to(ROOT)}
    flags = command.replace(str(ROOT), "").replace(" -Werror", "")
    contents = [path.read_text().replace(str(ROOT), "") for path in sorted(files) if path.is_file()]
    return hashlib.sha256(json.dumps([version, flags, contents]).encode()).hexdigest()


def check(entry: dict[str, str], version: str) -> bool:
    file, flags = Path(entry["file"]), PRECOMPILED.sub("", entry["command"])
    key = key_of(file, flags, version)
    if (PASSED / key).exists():
        return True
    # The build's -Werror is for its own compiler: here it would fault system headers.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps([entry | {"command": flags}]))
        command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-error", f"-p={folder}", str(file)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    (PASSED / key).touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    entries = {entry["file"]: entry for entry in reversed(commands)}.values()
    # The largest units start first, so that none is left running alone at the end.
    ordered = sorted(entries, key=lambda entry: -len(with_includes(Path(entry["file"]))))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(check, version=version), ordered))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
