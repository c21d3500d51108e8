"""Valid models that ONNX Runtime does not take as they are."""

import numpy as np
import onnxruntime
import pytest

from support import graphs, known_bad, layouts


@pytest.fixture
def x(tmp_path):
    np.save(tmp_path / "x.npy", graphs.normal(3, 4))
    return tmp_path / "x.npy"


def highest_level(model):
    """As Python ONNX Runtime finds it."""
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    for name in ("all", "extended", "basic"):
        options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{name.upper()}")
        try:
            onnxruntime.InferenceSession(str(model), options)
        except Exception:  # Its errors have no common class.
            continue
        return name
    return "none"


def test_a_graph_that_the_optimiser_breaks_runs_at_a_lower_level(ortune, tmp_path, x):
    model = known_bad.folded_identity(tmp_path / "model.onnx")
    assert highest_level(model) == "none"
    command = ["run", model, "--inputs", x, "-o", tmp_path / "y.npy"]
    assert "runs with `--optimization none`" in ortune(*command).stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.load(x))
    assert ortune.json(*command)["settings"]["optimization"] == "none"
    assert ortune.json(*command, "--buckets", "2,4")["settings"]["optimization"] == "none"
    assert "optimiser" not in ortune(*command, "--optimization", "none").stderr


def test_such_a_graph_can_be_tuned_and_explained(ortune, tmp_path, x):
    model = known_bad.folded_identity(tmp_path / "model.onnx")
    ortune("explain", model, "--inputs", x)
    report = ortune.json("tune", model, "--inputs", x, "--budget", "4s")
    assert report["plan"]["settings"]["optimization"] == "none"
    assert report["plan"]["measured"]["reference_optimization"] == "none"
    assert "optimiser breaks" in " ".join(report["notes"])
    said = ortune("run", model, "--inputs", x, "-o", tmp_path / "y.npy").stderr
    assert "using the" in said
    assert "optimiser" not in said
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.load(x))


@pytest.mark.parametrize(
    ("versions", "cause"), [({"ir": 99}, "IR version 99"), ({"opset": 99}, "opset 99 of ai.onnx")]
)
def test_a_model_from_the_future_is_called_that(ortune, tmp_path, versions, cause):
    model = graphs.dense(tmp_path / "model.onnx", **versions)
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    error = ortune.fails("invalid_model", "run", model, "--inputs", tmp_path / "x.npy")
    assert cause in error
    assert "export it with" in error
    (report,) = ortune.json("doctor", model, "--provider", "cpu")["providers"]
    assert cause in report["model_findings"][0]["problem"]


@pytest.mark.parametrize("layout", layouts.LINKED)
def test_external_weights_load_through_the_links_that_download_tools_make(ortune, tmp_path, layout):
    layouts.check_linked(ortune, tmp_path, layout)


@pytest.mark.parametrize("words", [["inspect"], ["export", "--rewrite", "fold", "-o", "out.onnx"]])
def test_a_link_to_any_other_file_is_refused(ortune, tmp_path, words):
    model = graphs.dense(tmp_path / "model/model.onnx", external=True)
    layouts.move_behind_link(model.parent / "weights.bin", tmp_path / "private")
    error = ortune.fails("invalid_model", words[0], model, *words[1:])
    assert "outside the model's folder" in error


@pytest.mark.parametrize(
    ("content", "called"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xef\xbb\xbf<!DOCTYPE html>", "web page"),
    ],
)
@pytest.mark.parametrize("file", ["model.onnx", "weights.bin", "tokenizer.json", "config.json"])
def test_a_failed_download_of_any_file_is_called_that(ortune, tmp_path, file, content, called):
    folder = tmp_path / "model"
    if file == "weights.bin":
        graphs.dense(folder / "model.onnx", external=True)
    else:
        graphs.encoder(folder)
    (folder / file).write_bytes(content)
    error = ortune.fails("invalid_model", "embed", folder, "--text", "a")
    assert file in error
    assert called in error
