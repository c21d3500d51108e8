"""What a provider keeps in its own form is trusted only while it has the same content."""

import os

from support import graphs


def test_damaged_files_of_a_provider_are_made_again(stand_in):
    graphs.dense(stand_in.model, external=True)
    stand_in.run("--provider", "tensorrt")
    assert stand_in.calls("CreateSession") == [["CreateSession", "CACHE/source/dense.onnx"]]
    (weights,) = stand_in.ortune.home.glob("cache/*/source/weights.bin")
    os.utime(weights, (1, 1))
    stand_in.run("--provider", "tensorrt")
    assert weights.stat().st_mtime == 1

    weights.write_bytes(bytes(weights.stat().st_size))
    os.utime(weights, (1, 1))
    stand_in.run("--provider", "tensorrt")
    assert any(weights.read_bytes())
