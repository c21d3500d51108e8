"""The benchmark's texts, drawn from the standard library of the running Python."""

import ast
import random
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

SIZES = {"short": 2000, "code": 400}

# Distributions ship these apart from the interpreter, so they would make corpora differ.
OPTIONAL_PARTS = {
    "dist-packages",
    "distutils",
    "ensurepip",
    "idlelib",
    "lib2to3",
    "site-packages",
    "test",
    "tests",
    "tkinter",
    "turtledemo",
}


def _modules() -> Iterator[tuple[str, ast.Module]]:
    root = Path(sysconfig.get_paths()["stdlib"])
    for path in sorted(root.rglob("*.py")):
        if OPTIONAL_PARTS.intersection(path.relative_to(root).parts):
            continue
        try:
            source = path.read_text(encoding="utf-8")
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(source)
        except (SyntaxError, UnicodeDecodeError):
            continue
        yield source, tree


def build(others: bool = False) -> dict[str, list[str]]:
    """Returns first paragraphs of docstrings ("short") and functions ("code"), shuffled.

    With `others`, as many that are not among those.
    """
    found: dict[str, set[str]] = {name: set() for name in SIZES}
    for source, tree in _modules():
        lines = source.split("\n")
        for node in ast.walk(tree):
            if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                continue
            if docstring := ast.get_docstring(node):
                found["short"].add(" ".join(docstring.split("\n\n")[0].split()))
            if isinstance(node, ast.FunctionDef):
                found["code"].add("\n".join(lines[node.lineno - 1 : node.end_lineno]))

    def draw() -> dict[str, list[str]]:
        return {name: random.Random(0).sample(sorted(found[name]), n) for name, n in SIZES.items()}

    if others:
        for name, taken in draw().items():
            found[name].difference_update(taken)
    return draw()
