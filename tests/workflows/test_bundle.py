import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import graphs, whisper
from support.cli import MINILM, Ortune


def content_of(folder):
    return {
        str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in folder.rglob("*")
        if file.is_file()
    }


@pytest.fixture
def elsewhere(tmp_path):
    """Has an empty store, and may fetch nothing."""
    other = Ortune(tmp_path / "empty")
    other.env["ORTUNE_OFFLINE"] = "1"
    return other


@pytest.fixture
def bundle(ortune, encoder, tmp_path):
    graphs.declare(encoder)
    for name in ("LICENSE", "secrets.env"):
        (encoder / name).write_text(name)
    ortune("bundle", encoder, "-o", tmp_path / "bundle")
    return tmp_path / "bundle"


def test_a_moved_bundle_runs_on_its_own_runtime_and_plan(ortune, minilm, elsewhere, tmp_path):
    ortune("tune", MINILM, "--budget", "20s", "--no-arena")
    text = ["--text", "word " * 300]  # Only the source model's files say where it is cut.
    expected = ortune.json("embed", MINILM, *text)
    made = ortune.json("bundle", MINILM, "-o", tmp_path / "made")
    assert made["plans"] == [expected["plan"]]
    bundle = (tmp_path / "made").rename(tmp_path / "moved é")
    before = content_of(bundle)
    listed = json.loads((bundle / "ortune-bundle.json").read_text())["files"]
    assert {each["name"]: each["sha256"] for each in listed}.items() < before.items()
    assert len(listed) == len(before) - 1

    for source in (bundle, bundle / "model/onnx/model.onnx"):
        result = elsewhere.json("embed", source, *text)
        assert (result["plan"], result["fingerprint"]) == (
            expected["plan"],
            expected["fingerprint"],
        )
        np.testing.assert_allclose(result["embeddings"], expected["embeddings"], atol=1e-6)
    assert elsewhere.json("explain", bundle)["plan"] == expected["plan"]
    assert (
        elsewhere.json("doctor", bundle, "--provider", "cpu")["providers"][0]["status"] == "ready"
    )
    assert content_of(bundle) == before
    assert not (elsewhere.home / "runtimes").exists()


def test_it_holds_licences_and_only_what_is_read(bundle):
    names = set(content_of(bundle))
    assert {
        "licences/model/LICENSE",
        "licences/cpu@1.32.0/LICENSE",
        "model/1_Pooling/config.json",
    } < names
    assert not [name for name in names if "secrets" in name]


def test_it_needs_no_store_at_all(bundle, elsewhere):
    elsewhere.env["ORTUNE_HOME"] = "/dev/null/store"
    assert elsewhere.json("embed", bundle, "--text", "a")["pooling"] == "cls"


def test_on_another_machine_the_recipe_is_checked_again(ortune, elsewhere, tmp_path):
    model = graphs.dense(tmp_path / "dense.onnx", external=True)
    ortune("tune", model, "--budget", "3s", "-o", tmp_path / "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_text())
    plan["machine"]["cpu"] = "another"
    graphs.write_json(tmp_path / "plan.json", plan)
    ortune("bundle", model, "--plan", tmp_path / "plan.json", "-o", tmp_path / "bundle")
    assert "another CPU" in elsewhere("explain", tmp_path / "bundle").stderr


def test_models_of_several_modules(ortune, elsewhere, tmp_path):
    model = whisper.write(tmp_path / "whisper")
    clip = whisper.write_clip(tmp_path / "clip.wav", whisper.babble(1))
    assert ortune.json("bundle", model, "-o", tmp_path / "speech")["modules"] == [
        "encoder",
        "decoder_merged",
    ]
    assert (
        elsewhere("transcribe", tmp_path / "speech", clip).stdout
        == ortune("transcribe", model, clip).stdout
    )

    for name in ("detect", "read"):
        (tmp_path / "vision" / name).mkdir(parents=True)
        graphs.dense(tmp_path / "vision" / name / "model.onnx", seed=len(name))
    assert ortune.json("bundle", tmp_path / "vision", "-o", tmp_path / "both")["modules"] == [
        "detect",
        "read",
    ]
    assert (
        elsewhere.json("explain", tmp_path / "both", "--module", "read")["model"]["module"]
        == "read"
    )


def test_damage_is_named(ortune, bundle, elsewhere):
    assert ortune.json("bundle", bundle, "--verify")["ok"]
    assert "cuda13" in elsewhere.fails(
        "not_found", "embed", bundle, "--text", "a", "--runtime", "cuda13"
    )
    graph = next(bundle.rglob("model.onnx"))
    graph.write_bytes(graph.read_bytes()[::-1])
    (bundle / "model/modules.json").unlink()
    (bundle / "plans/extra.json").touch()
    problems = ortune.json("bundle", bundle, "--verify", status=3)["problems"]
    assert {Path(each["file"]).name for each in problems} == {
        "model.onnx",
        "modules.json",
        "extra.json",
    }
    assert "modules.json" in elsewhere.fails("integrity", "embed", bundle, "--text", "a")


@pytest.mark.parametrize("quick_hashes", [True, False])
@pytest.mark.parametrize("name", ["model.onnx", "sentence_bert_config.json"])
def test_damage_that_keeps_the_size_stops_a_load(bundle, elsewhere, name, quick_hashes):
    manifest = json.loads((bundle / "ortune-bundle.json").read_text())
    for each in [] if quick_hashes else manifest["files"]:
        del each["xxh3"]
    (bundle / "ortune-bundle.json").write_text(json.dumps(manifest))
    elsewhere("embed", bundle, "--text", "a")
    file = next(bundle.rglob(name))
    content = bytearray(file.read_bytes())
    content[len(content) // 2 if name == "model.onnx" else -2] ^= 1
    file.write_bytes(content)
    assert name in elsewhere.fails("integrity", "embed", bundle, "--text", "a")


def test_nothing_is_overwritten_or_left_half_made(ortune, bundle, encoder, tmp_path):
    before = content_of(bundle)
    assert "already" in ortune.fails("io", "bundle", encoder, "-o", bundle)
    ortune.fails(
        "network", "bundle", encoder, "-o", tmp_path / "new", "--runtime", "cpu@1.99", "--offline"
    )
    assert content_of(bundle) == before
    assert not list(tmp_path.glob("*new*"))


def test_format_1_opens_and_a_newer_one_is_refused(ortune, tmp_path):
    manifest = tmp_path / "bundle/ortune-bundle.json"
    (tmp_path / "bundle/model").mkdir(parents=True)
    for name in ("first", "second"):
        graphs.dense(tmp_path / f"bundle/model/{name}.onnx")
    (tmp_path / "bundle/model/config.json").write_text("{}")
    shutil.copyfile(Path(__file__).with_name("bundle-format-1.json"), manifest)
    assert ortune.json("inspect", manifest.parent)["model"]["module"] == "second"
    assert "has no intact copy" in ortune.fails("not_found", "explain", manifest.parent)
    manifest.write_text('{"ortune_bundle": 2}')
    assert "upgrade" in ortune.fails("invalid_model", "inspect", manifest.parent)
