"""Lower precisions in `tune`. What passes the gate is asserted; what is faster is not."""

import json
from pathlib import Path

import numpy as np
from onnx.helper import make_node as node
from onnxruntime.quantization import quantize_dynamic

from support import graphs, pictures

BUDGET = ["--budget", "8s"]
WIDTH = 256


def stack(path, first=None):
    weights = {f"w{i}": graphs.normal(WIDTH, WIDTH, seed=i + 1) / 16 for i in range(4)}
    if first is not None:
        weights["w0"] = first(weights["w0"]).astype(np.float32)
    names = ["x", "h0", "h1", "h2", "y"]
    nodes = [node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(4)]
    x, y = (graphs.value(name, ["batch", WIDTH]) for name in "xy")
    return graphs.save(path, nodes, [x], [y], weights)


def tune(ortune, model, rows, *flags):
    np.save(model.parent / "x.npy", rows.astype(np.float32))
    report = ortune.json("tune", model, "--inputs", model.parent / "x.npy", *BUDGET, *flags)
    assert [trial["verdict"] for trial in report["trials"]].count("chosen") == 1
    return report, {trial["name"]: trial for trial in report["trials"]}


def test_smoothing_absorbs_outlier_channels(ortune, tmp_path):
    sizes = np.where(np.arange(WIDTH) % 64 == 0, 200, 1)
    model = stack(tmp_path / "m.onnx", lambda weights: weights / sizes[:, None])
    report, trials = tune(ortune, model, graphs.normal(400, WIDTH) * sizes)
    assert trials["int8"]["verdict"] != "inaccurate"
    assert trials["int8"]["quality"]["invariance"] >= 0.9999

    unseen = (graphs.normal(100, WIDTH, seed=9) * sizes).astype(np.float32)
    np.save(tmp_path / "unseen.npy", unseen)
    expected = graphs.run_reference(model, {"x": unseen})["y"]

    def error(*flags):
        ortune("run", model, "--inputs", tmp_path / "unseen.npy", "-o", tmp_path / "y.npy", *flags)
        return np.linalg.norm(np.load(tmp_path / "y.npy") - expected) / np.linalg.norm(expected)

    assert error("--rewrite", "int8") > 0.3
    assert error() < 0.04
    assert error("--accuracy", "exact") < 1e-4
    levels = [plan["accuracy"] for plan in [*report["stricter_plans"], report["plan"]]]
    files = Path(report["saved_to"]).parent.glob("*.json")
    saved = [json.loads(file.read_text()) for file in files]
    assert levels[0] == "exact"
    assert sorted(plan["accuracy"] for plan in saved) == sorted(levels)
    for plan in saved:
        if plan["accuracy"] != "exact":
            held_out, bounds = plan["measured"]["held_out"], plan["measured"]["bounds"]
            assert 75 <= held_out <= 375
            assert 0.95 <= bounds["within_worst"] <= 0.05 ** (1 / held_out)


def test_a_rotation_absorbs_outliers_that_move_between_channels(ortune, tmp_path):
    def rows(count, seed):
        spikes = np.eye(WIDTH)[np.random.default_rng(seed).integers(0, WIDTH, count)]
        return np.float32(graphs.normal(count, WIDTH, seed=seed) + 40 * spikes + 50)

    model = stack(tmp_path / "m.onnx", lambda weights: weights - weights.mean(axis=0))
    report, _ = tune(ortune, model, rows(400, 0), "--min-cosine", "y=0.995")
    recipe = json.loads(Path(report["saved_to"]).read_text())["recipe"]["rewrites"]
    (int8,) = (each["parameters"] for each in recipe if each["name"] == "int8")
    assert {"centre", "rotation"} <= int8["layers"]["h0"].keys()

    unseen = {"x": rows(100, 9)}
    np.savez(tmp_path / "in.npz", **unseen)
    ortune("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "y.npy")
    ortune("export", model, "-o", tmp_path / "stock.onnx")
    expected = graphs.run_reference(model, unseen)["y"]
    stock = graphs.run_reference(tmp_path / "stock.onnx", unseen)["y"]
    for actual in (np.load(tmp_path / "y.npy"), stock):
        assert 1e-3 < np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 0.05


def test_too_few_pictures_keep_the_exact_plan_and_say_how_many_it_takes(ortune, tmp_path):
    config = {"size": pictures.SIDE, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    model = pictures.mirror(tmp_path / "model", preprocessor_config=config)
    images = [pictures.picture(20, 20, seed % 130) for seed in range(400)]
    folder = pictures.save_all(tmp_path / "pictures", images)
    result = ortune("tune", model, "--inputs", folder, "--budget", "3s", "--json")
    report = json.loads(result.stdout)
    assert report["plan"]["accuracy"] == "exact"
    for said in (result.stderr, " ".join(report["notes"])):
        assert "under 346 real inputs (here 130)" in said


def test_the_layer_that_does_the_damage_is_kept_out_of_int8(ortune, tmp_path):
    # The first layer cancels a direction that dwarfs the rest, but not the noise of rounding it.
    loud = graphs.normal(WIDTH, seed=7) / np.linalg.norm(graphs.normal(WIDTH, seed=7))
    model = stack(tmp_path / "m.onnx", lambda weights: weights - np.outer(loud, loud @ weights))
    rows = graphs.normal(400, WIDTH) + 500 * graphs.normal(400, 1, seed=8) * loud
    _, trials = tune(ortune, model, rows)
    assert trials["int8"]["verdict"] == "inaccurate"
    assert "`y` has cosine 0." in trials["int8"]["detail"]
    mixed = trials.get("int8, 1 of 4 layers int16") or trials["int8, 1 of 4 layers FP32"]
    assert mixed["quality"]["cosine"] >= 0.999


def test_if_nothing_passes_the_report_says_by_how_much(ortune, tmp_path):
    model = stack(tmp_path / "m.onnx")
    quantize_dynamic(model, tmp_path / "m_quantized.onnx", reduce_range=True)
    report, trials = tune(ortune, model, graphs.normal(400, WIDTH), "--min-cosine", "y=0.999999999")
    assert (report["plan"]["accuracy"], report["stricter_plans"]) == ("exact", [])
    assert "under 0.999999999" in trials["int8"]["detail"]
    assert trials["shipped m_quantized"]["verdict"] == "inaccurate"
    assert "the model keeps its own" in " ".join(report["notes"])


def test_the_first_node_that_makes_nan_is_named(ortune, tmp_path):
    nodes = [
        node("Add", ["x", "mask"], ["masked"], name="harmless"),
        node("Softmax", ["masked"], ["shares"]),
        node("Neg", ["shares"], ["negative"]),
        node("Sqrt", ["negative"], ["root"], name="culprit"),
        node("Abs", ["root"], ["y"]),
    ]
    x, y = (graphs.value(name, ["batch", 4]) for name in "xy")
    model = graphs.save(
        tmp_path / "m.onnx", nodes, [x], [y], {"mask": np.float32([0, 0, 0, -np.inf])}
    )
    assert "the node `culprit` (Sqrt)" in ortune.fails("invalid_input", "tune", model)


def test_limits_are_checked_before_any_time_is_spent(ortune, dense):
    assert "0 to 1" in ortune.fails("invalid_argument", "tune", dense, "--min-top1", "95")
    assert "`z`" in ortune.fails("invalid_input", "tune", dense, "--min-cosine", "z=0.9")
