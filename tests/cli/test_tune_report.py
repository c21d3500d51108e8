"""What `tune` shows of a real run. The wording is tested in tune_report_test.cpp."""

import math

import pytest

from support import graphs


@pytest.mark.parametrize("flags", [[], ["--verbose"], ["--goal", "latency"]])
def test_the_result_leads_with_the_answer_and_fits_80_columns(ortune, encoder, tmp_path, flags):
    texts = graphs.write_texts(tmp_path / "texts.jsonl", [f"text {n} " * n for n in range(1, 40)])
    result = ortune("tune", encoder, "--inputs", texts, "--budget", "4s", *flags)
    assert max(map(len, result.stdout.splitlines())) <= 80
    headline = " ".join(result.stdout.split("\n\n")[0].split())
    assert "ONNX Runtime set up with care" in headline
    assert "chosen" in result.stdout
    # Standard error is a pipe, so it gets plain lines instead of one that is redrawn.
    assert any(line.startswith("tuning: ") for line in result.stderr.splitlines())
    assert "\x1b" not in result.stderr


def test_the_document_accounts_for_the_headline(ortune, dense):
    report = ortune.json("tune", dense, "--budget", "4s")
    assert report["budget_seconds"] == pytest.approx(4, abs=2)
    assert report["inputs"]
    assert report["fingerprint"]
    assert {"careful", "unused", "changed_results", "needed_seconds"} <= report.keys()
    sources = {"batching", "threads", "fusion", "precision", "provider", "options"}
    assert {gain["source"] for gain in report["gains"] + report["gains_of_care"]} <= sources
    headline = (report["over_careful"] or {"value": 1})["value"]
    assert math.prod(gain["ratio"] for gain in report["gains"]) == pytest.approx(headline, rel=0.01)
    for trial in report["trials"]:
        assert {"speedup", "over_careful", "careful", "lossy", "module_providers"} <= trial.keys()
