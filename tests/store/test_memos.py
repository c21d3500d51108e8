"""What a short run keeps of a model's hash and of its tokenizer must never go stale."""

import os
import shutil
import time

import numpy as np
from onnx.helper import make_node as node

from support import graphs
from support.cli import MINILM


def test_a_model_that_changes_behind_its_old_time_is_hashed_again(ortune, tmp_path):
    def write(path, seed):
        x, y = graphs.value("x", [1, 1024]), graphs.value("y", [1, 1024])
        weights = {"w": graphs.normal(1024, 1024, seed=seed)}
        return graphs.save(path, [node("MatMul", ["x", "w"], ["y"])], [x], [y], weights)

    model = write(tmp_path / "m.onnx", 0)
    np.save(tmp_path / "x.npy", graphs.normal(1, 1024))

    def fingerprint():
        return ortune.json("run", model, "--inputs", tmp_path / "x.npy")["fingerprint"]

    fresh, before = fingerprint(), model.stat()
    assert not (ortune.home / "checks").exists()
    time.sleep(3.1)
    assert fingerprint() == fresh
    model.write_bytes(write(tmp_path / "other.onnx", 1).read_bytes())
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint() != fresh


def test_a_damaged_tokenizer_is_prepared_again(ortune, minilm):
    def embed():
        return ortune.json("embed", MINILM, "--text", "Ångström's naïve café")["embeddings"]

    first = embed()
    memo = max((ortune.home / "checks").iterdir(), key=lambda each: each.stat().st_size)
    whole = memo.read_bytes()
    assert embed() == first
    for damaged in (b"", whole[:1000], whole[:-5000] + bytes([7]) * 5000):
        memo.write_bytes(damaged)
        assert embed() == first
        assert memo.stat().st_size == len(whole)
    shutil.rmtree(ortune.home / "checks")
    (ortune.home / "checks").write_text("in the way")
    assert embed() == first
