"""Kills, full disks, closed pipes and stores that cannot be used lose nothing."""

import itertools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import graphs
from support.cli import BUILD, require
from support.stand_ins import with_fault

FULL = Path("/dev/full")


def workers_in(ortune):
    """Of this store alone, since other tests may be running."""
    listing = subprocess.run([require("ps"), "axeww", "-o", "command"], capture_output=True).stdout
    mark = os.fsencode(f"ORTUNE_HOME={ortune.home}")
    return [line for line in listing.splitlines() if b"ortune-worker" in line and mark in line]


@pytest.mark.parametrize("fault", ["KILL_AT", "FULL_AT"])
@pytest.mark.parametrize("name", ["embed", "run", "export"])
def test_a_fault_at_each_write_leaves_the_old_output_or_the_new(
    ortune, libraries, encoder, dense, tmp_path, fault, name
):
    """`--rewrite` makes each command write to the cache too."""
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    output = tmp_path / "out" / ("y.onnx" if name == "export" else "y.npy")
    command = {
        "embed": ["embed", encoder, "--text", "a"],
        "run": ["run", dense, "--inputs", tmp_path / "x.npy", "--output-name", "y"],
        "export": ["export", dense],
    }[name] + ["--rewrite", "fold", "-o", output]
    output.parent.mkdir()
    ortune(*command)
    expected, healthy = output.read_bytes(), ortune.env
    for point in itertools.count(1):
        shutil.rmtree(ortune.home / "cache", ignore_errors=True)
        output.write_bytes(b"old")
        ortune.env = with_fault(healthy, libraries, fault, point)
        with ortune.start(*command) as process:
            said = process.communicate()[1]
        ortune.env = healthy
        if process.returncode == 0:
            break
        assert output.read_bytes() in (b"old", expected), point
        assert fault == "KILL_AT" or "No space left" in said
        ortune(*command)
        assert output.read_bytes() == expected, point
    assert point > 2
    assert output.read_bytes() == expected


@pytest.mark.parametrize("fault", ["KILL_AT", "FULL_AT"])
def test_a_fault_in_tune_leaves_a_whole_plan(ortune, libraries, dense, tmp_path, fault):
    plan = tmp_path / "plan.json"
    command = ["tune", dense, "--budget", "2s", "--accuracy", "exact", "-o", plan]
    ortune(*command)
    old, healthy = plan.read_text(), ortune.env
    for point in itertools.count(1):
        ortune.env = with_fault(healthy, libraries, fault, point)
        with ortune.start(*command) as process:
            process.communicate()
        assert json.loads(plan.read_text()).keys() == json.loads(old).keys(), point
        if process.returncode == 0:
            break
    assert point > 2
    assert plan.read_text() != old
    assert workers_in(ortune) == []


def test_a_read_only_store_serves_what_it_has(ortune, encoder):
    command = ["embed", encoder, "--text", "a", "--json", "--rewrite"]
    expected = json.loads(ortune(*command, "fold").stdout)["embeddings"]
    # Root writes anywhere, unless it gives that up.
    wrapper = [require("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", ortune.home], check=True)
    before = sorted(ortune.home.rglob("*"))
    try:
        for rewrite in ("fold", "fuse"):
            words = [*wrapper, BUILD / "bin/ortune", *command, rewrite]
            output = subprocess.check_output(words, env=ortune.env)
            np.testing.assert_allclose(json.loads(output)["embeddings"], expected, atol=1e-5)
    finally:
        subprocess.run(["chmod", "-R", "u+w", ortune.home], check=True)
    assert sorted(ortune.home.rglob("*")) == before


@pytest.mark.parametrize("content", ['{"ortune_plan": 2}', '{"ortune_plan": 1, "mod', "my notes"])
def test_tune_does_not_write_over_what_it_cannot_read(ortune, dense, tmp_path, content):
    plan = tmp_path / "plan.json"
    plan.write_text(content)
    assert "will not overwrite" in ortune.fails("invalid_plan", "tune", dense, "-o", plan)
    assert plan.read_text() == content


def test_a_plan_is_replaced_and_read_as_powershell_saves_it(ortune, dense, tmp_path):
    plan = tmp_path / "plan.json"
    plan.touch()  # As `mktemp` leaves it.
    ortune("tune", dense, "--budget", "4s", "-o", plan)
    settings = json.loads(plan.read_text())["settings"]
    plan.write_text(plan.read_text(), encoding="utf-16", newline="\r\n")
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    result = ortune.json("run", dense, "--inputs", tmp_path / "x.npy", "--plan", plan)
    assert result["plan"]["settings"] == settings


@pytest.mark.parametrize("words", [["embed", "--text", "a"], ["inspect"], ["explain"]])
def test_a_closed_pipe_ends_it_quietly(ortune, encoder, words):
    reader, writer = os.pipe()
    os.close(reader)
    with ortune.start(words[0], encoder, *words[1:], stdout=writer) as process:
        os.close(writer)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGPIPE
    assert "error" not in said
    assert workers_in(ortune) == []


@pytest.mark.skipif(not FULL.exists(), reason="there is no /dev/full")
def test_output_that_is_lost_is_an_error(ortune, encoder):
    with FULL.open("w") as full:
        process = ortune.start("embed", encoder, "--text", "a", stdout=full)
        assert "No space left" in process.communicate()[1]
    assert process.returncode == 1


def test_without_a_place_for_the_store_only_what_needs_one_fails(ortune, encoder, dense, tmp_path):
    """A file in the way stops root too, as permissions would not."""
    runtime = ["--runtime", ortune.json("runtime", "path")["path"]]
    expected = ortune.json("embed", encoder, "--text", "a")["embeddings"]
    (tmp_path / "file").touch()
    ortune.env["HOME"] = str(tmp_path / "file/home")
    for name in ("ORTUNE_HOME", "XDG_CACHE_HOME"):
        ortune.env.pop(name, None)
    result = ortune.json("embed", encoder, "--text", "a", "--rewrite", "fold", *runtime)
    np.testing.assert_allclose(result["embeddings"], expected, atol=1e-6)
    assert "file/home" in ortune.fails("io", "tune", dense, *runtime)
