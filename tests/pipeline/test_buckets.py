"""Sessions of fixed shape, which the caller must not be able to tell from a dynamic one."""

import numpy as np
import pytest

from support import graphs
from support.cli import MINILM, SENTENCES


def run(ortune, model, rows, *flags):
    np.save(model.parent / "x.npy", rows)
    result = ortune(
        "run", model, "--inputs", model.parent / "x.npy", "-o", model.parent / "y.npz", "-v", *flags
    )
    for name, expected in graphs.run_reference(model, {"x": rows}).items():
        np.testing.assert_allclose(np.load(model.parent / "y.npz")[name], expected, atol=1e-5)
    return result.stderr


@pytest.mark.parametrize(
    ("rows", "compiled"), [(1, [2]), (3, [2, 8]), (8, [2, 8]), (39, [2, 8, 32]), (34, [2, 32])]
)
def test_a_call_goes_to_the_smallest_bucket_that_fits(ortune, dense, rows, compiled):
    log = run(ortune, dense, graphs.normal(rows, 64), "--buckets", "32,2,8", "--lazy-buckets")
    ready = [size for size in (2, 8, 32) if f"the bucket {size}x0 was ready" in log]
    assert ready == compiled


def test_buckets_are_compiled_ahead_from_the_config(ortune, dense):
    config = dense.with_name("ortune.toml")
    config.write_text("buckets = [1, 4, 16]\n")
    assert run(ortune, dense, graphs.normal(3, 64), "--config", config).count("was ready") == 3
    assert "outside" in ortune.fails(
        "invalid_argument",
        "run",
        dense,
        "--inputs",
        dense.with_name("x.npy"),
        "--config",
        config,
        "--dim",
        "batch=1:8",
    )
    config.write_text("buckets = [1, 0]\n")
    assert "list of whole numbers" in ortune.fails(
        "invalid_config", "run", dense, "--inputs", dense.with_name("x.npy"), "--config", config
    )


def test_rows_that_depend_on_each_other_are_never_padded(ortune, tmp_path):
    model = graphs.unary(tmp_path / "m.onnx", "Softmax", axis=0)
    assert "not cut, merged or padded" in run(ortune, model, graphs.normal(3, 4), "--buckets", 8)


def test_texts_are_padded_in_rows_and_length(ortune, minilm, tmp_path):
    texts = [*SENTENCES.read_text().splitlines()[:30], "word " * 100]
    flags = ["--buckets", "1,8", "--length-buckets", "16,32", "-o", tmp_path / "v.npy"]
    ortune("embed", MINILM, graphs.write_texts(tmp_path / "t.jsonl", texts), *flags)
    np.testing.assert_allclose(
        np.load(tmp_path / "v.npy"), graphs.embed_reference(minilm, texts, 256), atol=1e-5
    )


def test_tune_derives_buckets_from_the_calls(ortune, dense, tmp_path):
    (tmp_path / "calls").mkdir()
    for index, rows in enumerate([1, 1, 7, 7, 1, 30]):
        np.save(tmp_path / f"calls/{index}.npy", graphs.normal(rows, 64, seed=index))
    flags = ["--budget", "15s", "--streams", 1, "--batch", 0]
    trials = ortune.json("tune", dense, "--inputs", tmp_path / "calls", *flags)["trials"]
    fixed = [trial for trial in trials if "buckets" in trial["settings"]]
    assert {tuple(trial["settings"]["buckets"]) for trial in fixed} == {(1, 7, 30)}
    assert {trial["verdict"] for trial in fixed} <= {"chosen", "no_gain", "slower", "unfinished"}
