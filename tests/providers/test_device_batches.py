"""Batches on a GPU: their size follows its memory, and they are halved when that runs out."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

from support import graphs, whisper
from support.serving import Server

HALVED = "batches are cut in half"


def on_cuda(stand_in):
    return [*stand_in.runtime, "--provider", "cuda"]


@pytest.mark.parametrize(("gigabytes", "times"), [(4, 1), (8, 1), (16, 2), (24, 2), (80, 4)])
def test_the_default_batch_follows_the_gpus_memory(stand_in, encoder, gigabytes, times):
    stand_in.set(memory=str(int(gigabytes * 0.99 * 2**30)))
    report = stand_in.ortune.json("embed", encoder, "--text=a", *on_cuda(stand_in), "--threads", 4)
    assert report["settings"]["batch_tokens"] == 8192 * times
    assert report["settings"]["streams"] == 2


def test_the_server_runs_batches_as_large_as_the_settings(stand_in, encoder):
    stand_in.set(memory=str(80 * 2**30))
    with Server(stand_in.ortune, encoder, *on_cuda(stand_in)) as server:
        assert server.ask("/v1/embeddings", {"input": ["a b"] * 600}).status == 200
        assert server.metric('ortune_batch_rows_count{model="encoder"}') == 1


def test_texts_are_halved_until_they_fit(stand_in, encoder):
    command = ["embed", encoder, *(f"--text={'a b c d e'[: 1 + i % 9]}" for i in range(100))]
    expected = stand_in.ortune.json(*command, "--provider", "cpu")["embeddings"]
    stand_in.set(most_rows="7")
    actual = stand_in.ortune.json(*command, *on_cuda(stand_in))["embeddings"]
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert stand_in.ortune(*command, *on_cuda(stand_in)).stderr.count(HALVED) == 1


def test_independent_rows_are_halved_down_to_one(stand_in):
    stand_in.set(most_rows="1")
    stand_in.run("--provider", "cuda")
    stand_in.set(most_rows="0")
    stand_in.ortune.fails("io", *stand_in.command, "--provider", "cuda")


def test_rows_that_depend_on_each_other_are_not(stand_in, tmp_path):
    ends = [[graphs.value(name, ["batch", 64])] for name in "xy"]
    model = graphs.save(tmp_path / "mixed.onnx", [node("Softmax", ["x"], ["y"], axis=0)], *ends)
    stand_in.set(most_rows="2")
    flags = ["--inputs", stand_in.folder / "x.npy", *on_cuda(stand_in)]
    assert "out of memory" in stand_in.ortune.fails("io", "run", model, *flags)


def test_clips_are_halved(stand_in, tmp_path):
    clips = [whisper.write_clip(tmp_path / f"{i}.wav", whisper.babble(1, i)) for i in range(7)]
    command = ["transcribe", whisper.write(tmp_path / "model"), *clips, "--streams", 1]
    expected = stand_in.ortune(*command, "--provider", "cpu").stdout
    stand_in.set(most_rows="2")
    done = stand_in.ortune(*command, *on_cuda(stand_in))
    assert done.stdout == expected
    assert stand_in.record.read_text().count('"sdpa_kernel":"19"') == 1  # For the steps alone.
    assert done.stderr.count(HALVED) == 1


def test_an_embedder_with_an_empty_cache_is_halved_too(stand_in, encoder):
    path = encoder / "onnx/model.onnx"
    model = onnx.load(path)
    model.graph.input.append(graphs.value("past_key_values.0.key", ["batch", 1, "past", 4]))
    onnx.save(model, path)
    command = ["embed", encoder, *["--text=a b"] * 5]
    expected = stand_in.ortune.json(*command, "--provider", "cpu")["embeddings"]
    stand_in.set(most_rows="2")
    actual = stand_in.ortune.json(*command, *on_cuda(stand_in))["embeddings"]
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert stand_in.calls("RunConfig")[0][1:] == ["memory.enable_memory_arena_shrinkage", "gpu:0"]


def test_tf32_is_forbidden_only_while_tensorrt_may_compile(stand_in):
    for flags, in_calls in ((["--dim", "batch=1:8"], ""), ([], "0")):
        stand_in.run("--provider", "tensorrt", *flags)
        loading, *calls = (call[1] for call in stand_in.calls("Tf32Override"))
        assert (loading, set(calls)) == ("0", {in_calls})
