"""Compiles the platform layer for macOS and Windows, with the clang and headers that Zig ships.

A warning fails the check, and so does a function that the layer's headers declare and a system's
files do not define. Nothing is linked or run. Results are kept by content.
"""

import hashlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidy import ROOT, with_includes

CACHE = ROOT / ".cache/cross"
FLAGS = ["-std=c++20", "-Iinclude", "-Isrc"]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wno-missing-field-initializers"]
# The only third-party headers in view, by their folder and their name for pkg-config.
LIBRARIES = {"fmt": "fmt"}
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl"}
DEFINITION = re.compile(r"^(?:define [^@]*@(\w+)\(|@(\w+) = .*\balias\b)", re.MULTILINE)

# Mangled names, each with how to show it.
Symbols = dict[str, str]


@dataclass(frozen=True)
class System:
    target: str
    triple: str  # The target in clang's words.
    foreign: tuple[str, ...]  # How the names of other systems' files end.
    defines: tuple[str, ...] = ()

    def files(self, extension: str) -> list[Path]:
        files = sorted(ROOT.glob(f"src/*/platform/*{extension}"))
        return [file for file in files if not file.name.endswith(self.foreign)]


SYSTEMS = [
    System("aarch64-macos", "arm64-apple-macos14", ("_windows.cpp", "win32.h")),
    # The same definitions as in cmake/libraries.cmake.
    System(
        "x86_64-windows-gnu",
        "x86_64-w64-windows-gnu",
        ("_posix.cpp",),
        ("-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN"),
    ),
]


def declarations(node: dict[str, Any], scope: str = "") -> Iterator[tuple[str, str]]:
    """The functions in a syntax tree that need a definition in some other file."""
    name = scope + node.get("name", "")
    children = node.get("inner", [])
    if node["kind"] in ("NamespaceDecl", "CXXRecordDecl"):
        for child in children:
            yield from declarations(child, name + "::")
    elif node["kind"] in FUNCTIONS:
        marks = ("isImplicit", "explicitlyDefaulted", "explicitlyDeleted", "pure")
        has_body = any(child.get("kind") == "CompoundStmt" for child in children)
        if not has_body and not any(node.get(mark) for mark in marks):
            yield node["mangledName"].lstrip("_"), name


def documents(text: str) -> Iterator[dict[str, Any]]:
    """Clang prints one JSON document for each declaration that passes its filter."""
    while text := text.lstrip():
        document, end = json.JSONDecoder().raw_decode(text)
        yield document
        text = text[end:]


def package_config(*arguments: str) -> str:
    return subprocess.check_output(["pkg-config", *arguments], text=True).strip()


class Compiler:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        # The folder that holds these also holds this system's own headers.
        for folder, package in LIBRARIES.items():
            parent = Path(package_config("--variable=includedir", package))
            (scratch / folder).symlink_to(parent / folder)
        self.versions = [
            importlib.metadata.version("ziglang"),
            package_config("--modversion", *LIBRARIES.values()),
            Path(__file__).read_text(),
        ]

    def zig(self, *arguments: str | Path) -> str:
        # Zig would keep a copy of every output, so its cache lasts for one run.
        cache = str(self.scratch / "zig")
        environment = {**os.environ, "ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache}
        for name in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"):
            environment.pop(name, None)
        command = [sys.executable, "-m", "ziglang", *map(str, arguments)]
        return subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True
        ).stdout

    def compile(self, system: System, *arguments: str | Path) -> None:
        flags = [*FLAGS, *system.defines, "-Wno-unused-command-line-argument"]
        self.zig("c++", "-target", system.target, *flags, "-isystem", self.scratch, *arguments)

    def defined(self, system: System, source: Path, output: Path) -> Symbols:
        # The command line is a client of the library, so it takes the other side of export.h.
        side = [] if source.is_relative_to(ROOT / "src/cli") else ["-DORTUNE_BUILDING"]
        code = output.with_suffix(".ll")
        flags = [*side, *WARNINGS, "-Werror", "-g0", "-fno-sanitize=all", "-S", "-emit-llvm"]
        self.compile(system, *flags, source.relative_to(ROOT), "-o", code)
        names = (function or alias for function, alias in DEFINITION.findall(code.read_text()))
        return {name.lstrip("_"): source.name for name in names if "ortune" in name}

    def declared(self, system: System, headers: list[Path], output: Path) -> Symbols:
        source, expanded = output.with_suffix(".cpp"), output.with_suffix(".ii")
        source.write_text("".join(f'#include "{header}"\n' for header in headers))
        # `zig c++` insists on an output file, and plain clang does not know where the headers are.
        self.compile(system, "-E", source, "-o", expanded)
        parse = ["clang", "-target", system.triple, *FLAGS, "-w", "-fsyntax-only", str(expanded)]
        symbols: Symbols = {}
        for namespace in ("ortune::platform", "ortune::cli"):
            dump = ["-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={namespace}"]
            trees = documents(self.zig(*parse, *dump))
            symbols.update(found for tree in trees for found in declarations(tree))
        return symbols

    def symbols(self, system: System, files: list[Path]) -> Symbols | None:
        """What one source defines, or what headers declare. None after printing an error."""
        inputs = sorted({path for file in files for path in with_includes(file)})
        contents = {str(path.relative_to(ROOT)): path.read_text() for path in inputs}
        key = hashlib.sha256(json.dumps([self.versions, system.target, contents]).encode())
        result, output = CACHE / key.hexdigest(), self.scratch / key.hexdigest()
        if not result.exists():
            try:
                if files[0].suffix == ".h":
                    output.write_text(json.dumps(self.declared(system, files, output)))
                else:
                    output.write_text(json.dumps(self.defined(system, files[0], output)))
            except subprocess.CalledProcessError as error:
                print(f"{system.target}:\n{error.stderr}", end="", flush=True)
                return None
            output.replace(result)
        return dict(json.loads(result.read_text()))


def check(compiler: Compiler, system: System) -> bool:
    units = [system.files(".h"), *([source] for source in system.files(".cpp"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda files: compiler.symbols(system, files), units))
    if None in results:
        return False
    declared, *sources = (symbols or {} for symbols in results)
    missing = set(declared).difference(*sources)
    for symbol in sorted(missing):
        print(f"{system.target}: {declared[symbol]} is declared, but not defined")
    print(
        f"{system.target}: {len(sources)} files compile, and define "
        f"{len(declared) - len(missing)} of {len(declared)} functions"
    )
    return bool(declared) and not missing


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        compiler = Compiler(Path(scratch))
        results = [check(compiler, system) for system in SYSTEMS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
