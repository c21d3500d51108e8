"""What the benchmarks share: the program, its store, and how they report."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ORTUNE = HERE.parent / "build/bin/ortune"
STORE = HERE.parent / ".cache/bench-store"
MINILM = "hf:Xenova/all-MiniLM-L6-v2"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def check(holds: bool, claim: str) -> bool:
    print(f"- {'met' if holds else 'MISSED'}: {claim}", flush=True)
    return holds


def use_own_store() -> None:
    """It keeps downloads between runs, but no plans. Of the settings, only the kernels stay."""
    for variable in [name for name in os.environ if name.startswith("ORTUNE_")]:
        if variable != "ORTUNE_KERNELS":
            del os.environ[variable]
    os.environ["ORTUNE_HOME"] = str(STORE)
    shutil.rmtree(STORE / "plans", ignore_errors=True)


def saved_plans(report: Any) -> dict[str, Path]:
    """The store's files for the model, task and goal of a report from `tune`, by accuracy level."""
    files = sorted(Path(report["saved_to"]).parent.glob("*.json"))
    plans = {path: json.loads(path.read_text()) for path in files}
    return {
        plan["accuracy"]: path
        for path, plan in plans.items()
        if all(plan[key] == report["plan"][key] for key in ("task", "goal"))
    }


def kind_of_kernels() -> str:
    """`vnni`, `avx512` or `avx2`, by which targets differ. Arm's dot product counts as VNNI."""
    name = json.loads(subprocess.check_output([ORTUNE.with_name("ortune-peak"), "0"]))["kernels"]
    return str(name) if name in ("avx2", "avx512") else "vnni"


def write_corpus(path: Path, texts: Iterable[str]) -> Path:
    path.write_text("".join(json.dumps(text) + "\n" for text in texts))
    return path


def read_corpus(path: Path) -> list[str]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def folder_from(script: str, *args: str) -> Path:
    """The folder that one of the project's scripts fills, and then prints."""
    command = [sys.executable, str(HERE.parent / "scripts" / script), *args]
    return Path(subprocess.check_output(command, text=True).splitlines()[-1])
