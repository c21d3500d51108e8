"""What `tune` reports and saves. Which candidate wins is up to the machine, and never asserted.

Decisions are tested on a simulated machine, in tests/tune. These runs cover the real processes.
"""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node as node

from support import graphs
from support.cli import require

BUDGET = ["--budget", "3s"]


def chosen(report):
    (trial,) = [trial for trial in report["trials"] if trial["verdict"] == "chosen"]
    return trial


def notes(report):
    return " ".join(report["notes"])


def children_of(process):
    command = [require("pgrep"), "-x", "-P", str(process.pid), "ortune-worker"]
    found = subprocess.run(command, capture_output=True)
    return sorted(map(int, found.stdout.split()))


def wait_for_workers(process, count):
    """Baseline and defaults are the first two; a third means that both have been timed."""
    while len(workers := children_of(process)) < count:
        assert process.poll() is None
        time.sleep(0.01)
    return workers


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_tensors_from_tuning_to_running(ortune, dense, tmp_path):
    x, inputs = graphs.normal(200, 64), tmp_path / "in.npz"
    np.savez(inputs, x=x)
    flags = ["--accuracy", "exact", *BUDGET, "-o", tmp_path / "plan.json"]
    report = ortune.json("tune", dense, "--inputs", inputs, *flags)
    plan = report["plan"]
    assert (plan["task"], plan["accuracy"], report["items"]) == ("tensors", "exact", "rows")
    assert report["trials"][0]["verdict"] == "baseline"
    assert chosen(report)["over_careful"] == report["over_careful"]
    assert chosen(report)["relative_error"] <= 1e-4
    for file in (report["saved_to"], tmp_path / "plan.json"):
        assert json.loads(Path(file).read_text()) == plan

    # The plan belongs to the content, whatever the file is called.
    moved = dense.rename(tmp_path / "moved.onnx")
    command = ["run", moved, "--inputs", inputs, "-o", tmp_path / "out.npz"]
    result = ortune.json(*command)
    assert (result["plan"], result["settings"]) == (plan, chosen(report)["settings"])
    expected = graphs.run_reference(moved, {"x": x})["y"]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["y"], expected, atol=1e-5)
    assert ortune.json(*command, "--plan", "none")["plan"] is None
    assert ortune.json(*command, "--threads", 7)["settings"]["threads"] == 7

    graphs.dense(moved, seed=1)
    assert ortune.json(*command)["plan"] is None
    assert "another model" in ortune.fails(
        "invalid_plan", *command, "--plan", tmp_path / "plan.json"
    )


def test_latency_with_generated_texts(ortune, encoder):
    table = " ".join(ortune("tune", encoder, "--goal", "latency", *BUDGET).stdout.split())
    assert "mean ms" in table
    assert "one text at a time" in table
    assert "random words" in table
    result = ortune.json("embed", encoder, "--text", "a")
    assert (result["plan"]["goal"], result["settings"]["streams"]) == ("latency", 1)
    assert ortune.json("embed", encoder, "--text", "a", "--goal", "throughput")["plan"] is None


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the system has no affinity")
@pytest.mark.skipif(os.cpu_count() == 1, reason="there is only one core to choose from")
def test_the_baseline_gets_the_same_cores(ortune, dense):
    one_core = {min(os.sched_getaffinity(0))}
    confine = {"preexec_fn": lambda: os.sched_setaffinity(0, one_core)}
    with ortune.start("tune", dense, *BUDGET, "--json", **confine) as process:
        report = json.loads(process.communicate()[0])
    assert report["plan"]["machine"]["cores"] == 1
    assert {trial["settings"]["threads"] for trial in report["trials"]} == {1}


def test_a_model_that_sees_its_padding_gets_a_plan_without_batches(ortune, tmp_path):
    # With this many streams and such long texts, no check of a candidate would ever batch.
    model = graphs.encoder(tmp_path / "leaky", masked=False)
    texts = graphs.write_texts(tmp_path / "texts.jsonl", ["a" * n for n in range(30, 70)])
    command = ["tune", model, "--inputs", texts, "--threads", 16, *BUDGET]
    report = ortune.json(*command)
    assert {trial["settings"]["batch"] for trial in report["trials"][1:]} == {1}
    assert "one text at a time" in notes(report)
    assert "batching changes" in ortune.fails("invalid_argument", *command, "--batch", 8)


def test_an_exact_plan_has_the_fingerprint_of_its_reference(ortune, encoder, tmp_path):
    command, file = ["embed", encoder, "--text", "a"], tmp_path / "plan.json"
    default = ortune.json(*command)["fingerprint"]
    basic = ortune.json(*command, "--optimization", "basic")["fingerprint"]
    assert basic != default
    ortune("tune", encoder, "--optimization", "basic", "-o", file, *BUDGET)
    assert ortune.json(*command)["fingerprint"] == basic

    plan = json.loads(file.read_text())
    del plan["measured"]["reference_optimization"]  # As when the search itself picks the level.
    file.write_text(json.dumps(plan))
    after = ortune.json(*command, "--plan", file)
    assert (after["settings"]["optimization"], after["fingerprint"]) == ("basic", default)


def test_rows_that_depend_on_each_other_are_never_cut(ortune, tmp_path):
    model = graphs.unary(tmp_path / "m.onnx", "Softmax", axis=0)
    report = ortune.json("tune", model, "--shapes", "x:[500,4]", *BUDGET)
    assert report["items"] == "calls"
    assert {trial["settings"]["batch"] for trial in report["trials"]} == {0}
    assert "`x` [500, 4]" in notes(report)


HIDDEN_DEPENDENCE = {
    "largest": [
        node("ReduceMax", ["x"], ["most"]),
        node("Max", ["most", "one"], ["scale"]),
        node("Div", ["x", "scale"], ["y"]),
    ],
    "smallest": [
        node("ReduceMin", ["x"], ["least"]),
        node("Neg", ["least"], ["depth"]),
        node("Max", ["depth", "one"], ["scale"]),
        node("Div", ["x", "scale"], ["y"]),
    ],
    "quantized": [
        node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ],
}


@pytest.mark.parametrize("kind", HIDDEN_DEPENDENCE)
def test_a_dependence_that_similar_rows_hide_is_found(ortune, tmp_path, kind):
    x, y = (graphs.value(name, ["batch", 50000]) for name in "xy")
    one = {"one": np.float32([1])}
    model = graphs.save(tmp_path / "m.onnx", HIDDEN_DEPENDENCE[kind], [x], [y], one)
    assert "independent" in ortune.fails("invalid_argument", "tune", model, "--batch", 4)


def test_one_row_proves_nothing_about_batches(ortune, dense):
    command = ["tune", dense, "--shapes", "x:1x64", "--batch", 8]
    assert "independent" in ortune.fails("invalid_argument", *command)


@pytest.mark.parametrize(("axis", "items"), [(0, "calls"), (1, "rows")])
def test_a_large_call_is_cut_only_if_its_rows_are_independent(ortune, tmp_path, axis, items):
    model = graphs.unary(tmp_path / "m.onnx", "Softmax", ("batch", 1000), axis=axis)
    np.save(tmp_path / "x.npy", graphs.normal(4300, 1000))
    report = ortune.json("tune", model, "--inputs", tmp_path / "x.npy", "--budget", "10s")
    assert report["items"] == items
    assert (report["plan"]["settings"]["batch"] > 0) == (items == "rows")


def test_a_folder_of_calls_for_a_model_of_fixed_shape(ortune, tmp_path):
    (tmp_path / "calls").mkdir()
    for seed in range(3):
        np.save(tmp_path / f"calls/{seed}.npy", graphs.normal(1, 64, seed=seed))
    model = graphs.dense(tmp_path / "m.onnx", rows=1)
    report = ortune.json("tune", model, "--inputs", tmp_path / "calls", *BUDGET, "--no-arena")
    assert "(here 3)" in notes(report)
    assert not report["plan"]["settings"]["arena"]


def test_a_short_budget_saves_a_plan_and_names_a_longer_one(ortune, dense):
    report = ortune.json("tune", dense, "--budget", "1ms")
    assert Path(report["saved_to"]).exists()
    assert (report["over_careful"], report["needed_seconds"] > 1) == (None, True)


def test_what_cannot_be_tuned_is_an_error_and_saves_nothing(ortune, dense, tmp_path):
    assert "no input `z`" in ortune.fails("invalid_argument", "tune", dense, "--shapes", "z:1x64")
    assert "does not fit" in ortune.fails("invalid_argument", "tune", dense, "--shapes", "x:1x63")
    (tmp_path / "texts.txt").write_text("")
    assert "empty" in ortune.fails(
        "invalid_input", "tune", dense, "--inputs", tmp_path / "texts.txt"
    )
    (tmp_path / "texts.txt").write_text("hello")
    assert "input_ids" in ortune.fails(
        "invalid_model", "tune", dense, "--inputs", tmp_path / "texts.txt"
    )
    assert "NaN" in ortune.fails(
        "invalid_input", "tune", graphs.unary(tmp_path / "n.onnx", "Acosh")
    )

    nodes, shape = [node("Reshape", ["x", "s"], ["y"])], {"s": np.array([7])}
    values = [graphs.value("x", ["n"])], [graphs.value("y", [7])]
    picky = graphs.save(tmp_path / "picky.onnx", nodes, *values, shape)
    assert "--shapes" in ortune.fails("runtime", "tune", picky)
    assert list(ortune.home.glob("plans/*/*")) == []


@pytest.mark.parametrize(
    ("how", "verdict"), [(signal.SIGKILL, "crashed"), (signal.SIGSTOP, "hung")]
)
def test_a_trial_that_dies_or_hangs_is_a_row(ortune, dense, how, verdict):
    with ortune.start("tune", dense, "--budget", "10s", "--json") as process:
        os.kill(wait_for_workers(process, 3)[-1], how)
        report = json.loads(process.communicate()[0])
    assert process.returncode == 0
    (failed,) = [trial for trial in report["trials"] if trial["verdict"] == verdict]
    assert failed["detail"]
    assert Path(report["saved_to"]).exists()


def test_ctrl_c_keeps_the_best_plan_so_far(ortune, encoder):
    with ortune.start("tune", encoder, "--budget", "100s", "--json") as process:
        workers = wait_for_workers(process, 3)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    assert (process.returncode, report["interrupted"]) == (0, True)
    assert ortune.json("embed", encoder, "--text", "a")["plan"] == report["plan"]
    assert not any(map(is_running, workers))


def test_workers_die_with_a_killed_parent(ortune, dense):
    with ortune.start("tune", dense, "--budget", "100s") as process:
        workers = wait_for_workers(process, 3)
        process.kill()
    for _ in range(600):
        if not any(map(is_running, workers)):
            return
        time.sleep(0.05)
    pytest.fail("a worker is still running")
