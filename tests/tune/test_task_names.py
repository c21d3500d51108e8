"""The lint that keeps the names of tasks out of tune, measure and workflows."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/task_names.py"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ('#include "tasks/embed/task.h"', 1),
        ('if (name == "tensors") return;', 1),
        ('hint("pass `--task tensors`");', 1),
        ("use(kEmbedTask, 1'000);", 1),
        ("load_tensors();", 1),
        ('Tensors embedding = fail("its tensors differ");  // Unlike `embed`.', 0),
    ],
)
def test_what_counts_as_a_name(tmp_path, line, status):
    files = {"tasks/embed/task.cpp": "TaskSpec", "tasks/tensors/task.cpp": "TaskSpec"}
    for name, text in (files | {"tune/stage.cpp": line}).items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert (result.returncode, "stage.cpp:1" in result.stdout) == (status, status == 1)
