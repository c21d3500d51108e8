"""A name from a user or a model stays text wherever it is shown."""

import os
import pty
import subprocess

import numpy as np
import pytest
from onnx.helper import make_node as node

from support import graphs
from support.cli import require

NAME = "é\nerror: forged\x1b[2J\x9b\u202e\u2028"
SHOWN = "é\\x0aerror: forged\\x1b[2J\\u009b\\u202e\\u2028"


@pytest.fixture
def model(tmp_path):
    nodes = [node("Relu", [NAME], ["y"])]
    values = [[graphs.value(name, [1])] for name in (NAME, "y")]
    return graphs.save(tmp_path / "m.onnx", nodes, *values)


def test_in_errors_and_tables(ortune, model, tmp_path):
    np.savez(tmp_path / "in.npz", other=np.float32([1]))
    said = ortune("run", model, "--inputs", tmp_path / "in.npz", status=1).stderr
    assert SHOWN in said
    assert [line.split()[0] for line in said.splitlines() if line] == ["error:", "cause:", "hint:"]
    assert SHOWN in ortune("inspect", model).stdout


def test_json_has_the_name_itself_except_on_a_terminal(ortune, model):
    assert ortune.json("inspect", model)["inputs"][0]["name"] == NAME
    screen, terminal = pty.openpty()
    ortune.start("inspect", model, "--json", stdout=terminal).communicate()
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert '"é\\nerror: forged\\u001b[2J\\u009b\\u202e\\u2028"' in shown


def test_a_hint_keeps_its_own_lines_and_its_command_works(ortune, tmp_path):
    folder = tmp_path.resolve() / NAME
    folder.mkdir()
    lines = ortune.json("inspect", folder, status=1)["error"]["hint"].split("\n")
    assert len(lines) > 1
    assert all(line.startswith("  ") and line.isprintable() for line in lines[1:])
    words = subprocess.check_output([require("bash"), "-c", f"printf '%s\\0' {lines[-1]}"])
    assert bytes(folder) in words.split(b"\0")
