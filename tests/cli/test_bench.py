"""What `bench` reports. No test depends on how fast the machine is."""

import csv
import json

import numpy as np
import pytest
from onnx.helper import make_node as node

from support import graphs, pictures, whisper

QUICK = ["--iterations", 8, "--duration", "200ms"]
HOSTILE = '=1+1"<script>document.title="x"</script>|\x1b[2J'


def test_each_size_gets_a_row(ortune, dense):
    rows = ortune.json("bench", dense, "--batch", "1:32:16", *QUICK)["rows"]
    assert [(row["batch"], row["inputs"], row["calls"]) for row in rows] == [
        (size, f"x [{size}, 64]", 8) for size in (1, 16, 32)
    ]
    for row in rows:
        latencies, speed = list(row["latency_seconds"].values()), row["items_per_second"]
        assert 0 < latencies[0] <= latencies[1] <= latencies[2] <= latencies[3]
        assert 0 < speed["low"] <= speed["value"] <= speed["high"]
        assert row["step_seconds"]["inference"] <= latencies[3]
        assert min(row[f"{each}_seconds"] for each in ("cold_load", "cached_load", "first_run")) > 0
        assert row["peak_bytes"] > 1e6


def test_tasks_show_their_steps(ortune, encoder, tmp_path):
    side_files = {"preprocessor_config": {"size": 16, "image_mean": 0.5, "image_std": 0.5}}
    models = {
        "embed": encoder,
        "classify": pictures.mirror(tmp_path / "images", **side_files),
        "transcribe": whisper.write(tmp_path / "speech"),
    }
    for task, model in models.items():
        report = ortune.json("bench", model, "--batch", 3, "--concurrency", 2, *QUICK)
        assert report["task"] == task
        assert set(report["rows"][0]["step_seconds"]) == {
            "preprocessing",
            "inference",
            "postprocessing",
        }


def test_rivals_run_with_their_own_settings(ortune, dense, tmp_path):
    other = graphs.dense(tmp_path / "other.onnx", seed=1)
    rivals = ["--vs", "threads=1 rewrite=int8", "--vs", f"model={other}"]
    rows = ortune.json("bench", dense, "--threads", 2, *rivals, *QUICK)["rows"]
    assert [(row["settings"]["threads"], row["rewrites"]) for row in rows] == [
        (2, None),
        (1, "int8"),
        (2, None),
    ]
    assert [row["speedup"] is None for row in rows] == [True, False, False]
    assert "`colour=red`" in ortune.fails("invalid_argument", "bench", dense, "--vs", "colour=red")


def test_a_dimension_can_be_swept(ortune, tmp_path):
    model = graphs.unary(tmp_path / "m.onnx", "Relu", ("batch", "length"))
    rows = ortune.json("bench", model, "--sweep", "length=4,9", "--batch", 2, *QUICK)["rows"]
    assert [row["inputs"] for row in rows] == ["x [2, 4]", "x [2, 9]"]


def test_an_open_loop_counts_the_queue(ortune, dense):
    report = ortune.json("bench", dense, "--batch", 64, "--rate", 1e8, "--iterations", 2000)
    (row,) = report["rows"]
    assert row["latency_seconds"]["p50"] > 100 * row["step_seconds"]["inference"]
    assert "cannot keep up" in " ".join(report["notes"])


def test_limits_and_baselines_set_the_status(ortune, dense, tmp_path):
    report = ortune.json("bench", dense, "--max-p95", "1h", *QUICK)
    assert "p95" in ortune.json("bench", dense, "--max-p95", "1e-9s", *QUICK, status=3)["missed"][0]
    baseline = tmp_path / "old.json"
    for speed, status in ((1e-9, 0), (1e30, 3)):
        report["rows"][0]["items_per_second"] = dict.fromkeys(("value", "low", "high"), speed)
        baseline.write_text(json.dumps(report))
        ortune("bench", dense, "--baseline", baseline, *QUICK, status=status)
    assert (
        "no row"
        in ortune("bench", dense, "--baseline", baseline, "--batch", 5, *QUICK, status=3).stderr
    )
    baseline.write_text("[" * 100_000)
    ortune.fails("invalid_input", "bench", dense, "--baseline", baseline)


@pytest.mark.parametrize("sizes", ["0", "8:1", "1:9999", "1,,2", "1.5", "1:2:3:4", "x"])
def test_sizes_are_checked(ortune, dense, sizes):
    assert "`--batch`" in ortune.fails("invalid_argument", "bench", dense, "--batch", sizes)


def test_names_from_a_model_stay_text(ortune, tmp_path):
    x, y = graphs.value(HOSTILE, ["batch", 4]), graphs.value("y", ["batch", 4])
    model = graphs.save(
        tmp_path / "m.onnx", [node("Relu", [HOSTILE], ["y"], name=HOSTILE)], [x], [y]
    )
    page = tmp_path / "page.html"
    table, markdown, sheet = (
        ortune("bench", model, "--format", each, "--report", page, *QUICK).stdout
        for each in ("table", "markdown", "csv")
    )
    assert "\x1b" not in table + markdown + sheet + page.read_text()
    assert "<script" not in page.read_text()
    assert r"\</script\>\|" in markdown
    (row,) = csv.DictReader(sheet.splitlines())
    assert row["inputs"].startswith("'=1+1\"<script>")
    assert (row["batch"], row["noisy"] in ("true", "false")) == ("1", True)


def test_tune_keeps_to_limits(ortune, dense, tmp_path):
    np.save(tmp_path / "x.npy", graphs.normal(64, 64))
    tune = ["tune", dense, "--inputs", tmp_path / "x.npy", "--budget"]
    assert ortune.json(*tune, "3s", "--max-p95", "1m", "--max-memory", "100GB")["plan"]
    for limit, cause in (("--max-p95=1e-9s", "p95 is"), ("--max-memory=1MB", "it takes")):
        error = ortune.json(*tune, "30s", limit, status=3)["error"]
        assert (error["code"], cause in error["cause"]) == ("over_limit", True)
