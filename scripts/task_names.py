"""Checks that tune, measure and workflows name no task: they must work from a task's description.

A task is a folder of src/tasks whose task.cpp defines a TaskSpec. Its name may not occur in an
include, in an identifier, as a whole string, or in a string as something to type. Comments and
the plain word in a sentence are allowed, and so is the type `Tensors`.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"
GENERIC = ("tune", "measure", "workflows")
TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?P<include>\#include\s*"[^"]*")|(?P<string>"(?:\\.|[^"\\])*")"""
    r"""|\d[\w']*|'(?:\\.|[^'\\])'|(?P<identifier>\w+)""",
    re.DOTALL,
)


def task_names(sources: Path) -> list[str]:
    files = sorted(sources.glob("tasks/*/task.cpp"))
    return [file.parent.name for file in files if "TaskSpec" in file.read_text()]


def names_task(kind: str, token: str, task: str) -> bool:
    if kind == "include":
        return f"tasks/{task}/" in token
    if kind == "string":
        return token == f'"{task}"' or bool(re.search(rf"(`|--task |ortune ){task}\b", token))
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", token).lower()
    return token != "Tensors" and f"_{task}_" in f"_{words}_"


def findings(text: str, tasks: list[str]) -> Iterator[tuple[int, str]]:
    for match in TOKEN.finditer(text):
        kind = match.lastgroup
        if kind and any(names_task(kind, match[0], task) for task in tasks):
            yield text.count("\n", 0, match.start()) + 1, match[0]


def main(sources: Path) -> int:
    tasks = task_names(sources)
    if not tasks:
        sys.exit(f"no task was found in {sources / 'tasks'}")
    found = [
        f"{file}:{line}: {token} names a task"
        for folder in GENERIC
        for file in sorted((sources / folder).rglob("*"))
        if file.suffix in (".cpp", ".h")
        for line, token in findings(file.read_text(), tasks)
    ]
    for each in found:
        print(each)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else SOURCES))
