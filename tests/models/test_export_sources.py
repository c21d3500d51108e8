"""A Hub export takes the settings of its source. They never depend on luck."""

import contextlib
import json
import shutil
import struct

import huggingface_hub
import onnx
import pytest

from support import graphs

EXPORT = "hf:acme/export"
ALL_SETTINGS = ["--pooling", "max", "--normalize", "--max-tokens", 9, "--prompt", ""]
NORM = graphs.normal(16, seed=5)


def write_weights(folder, norm):
    entry = {"dtype": "F32", "shape": [len(norm)], "data_offsets": [64, 64 + norm.nbytes]}
    header = json.dumps({"layer.0.LayerNorm.weight": entry}).encode()
    content = struct.pack("<Q", len(header)) + header + bytes(64) + norm.tobytes() + bytes(64)
    (folder / "model.safetensors").write_bytes(content)


def add_norm(export, norm):
    model = onnx.load(export / "onnx/model.onnx")
    model.graph.initializer.append(onnx.numpy_helper.from_array(norm, "renamed"))
    onnx.save(model, export / "onnx/model.onnx")


@pytest.fixture
def export(hub, encoder):
    graphs.undeclare(encoder)
    graphs.write_json(encoder / "config.json", {"_name_or_path": "acme/source"})
    hub.publish("acme/export", encoder)
    return encoder


@pytest.fixture
def source(hub, tmp_path):
    folder = graphs.declare(tmp_path / "source", "cls_token", 12)
    hub.publish("acme/source", folder)
    return folder


def settings(ortune, model=EXPORT, *flags):
    result = ortune.json("embed", model, "--text", "a", *flags)
    return result["pooling"], result["max_tokens"], result["normalize"]


def refusal(ortune, code, model=EXPORT, *flags):
    return ortune.fails(code, "embed", model, "--text", "a", *flags)


def test_one_download_brings_the_settings_of_the_source(ortune, hub, export, source):
    ortune("inspect", EXPORT)
    hub.requests.clear()
    assert settings(ortune) == ("cls", 12, False)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("status", "code"), [(400, "network"), (401, "not_found"), (404, "not_found")]
)
def test_a_source_that_cannot_be_had_stops_only_what_needs_it(
    ortune, hub, export, source, status, code
):
    hub.faults["acme/source"].extend([status] * 3)
    ortune("inspect", EXPORT)
    assert "acme/source" in refusal(ortune, code)
    alone = f"{EXPORT}+{EXPORT}"
    assert f"`{alone}`" in refusal(ortune, code, EXPORT, *ALL_SETTINGS)
    hub.requests.clear()
    ortune("inspect", EXPORT)
    assert settings(ortune, alone, *ALL_SETTINGS) == ("max", 9, True)
    assert hub.requests == []
    assert settings(ortune) == ("cls", 12, False)


def test_an_outage_does_not_change_the_task(ortune, hub, export, source):
    hub.faults["acme/source"].extend([404] * 3)
    assert "acme/source" in ortune.fails("not_found", "serve", EXPORT, "--port", 0)


def test_a_source_whose_weights_cannot_be_compared_must_be_named(ortune, hub, export, source):
    (source / "pytorch_model.bin").write_bytes(b"weights")
    hub.publish("acme/source", source)
    assert "+hf:OWNER/NAME" in refusal(ortune, "invalid_model")
    assert settings(ortune, f"{EXPORT}+hf:acme/source") == ("cls", 12, False)


def test_a_released_store_works_offline_and_is_checked_online(ortune, hub, export, source):
    add_norm(export, NORM)
    write_weights(source, NORM)
    for name, folder in (("export", export), ("source", source)):
        graphs.write_json(folder / "special_tokens_map.json", {})
        hub.publish(f"acme/{name}", folder)
    settings(ortune)
    for later in ("format", "source", "files/special_tokens_map.json"):
        for path in ortune.home.glob(f"models/acme/*/*/{later}"):
            path.unlink()
    assert settings(ortune, EXPORT, "--offline") == ("cls", 12, False)
    hub.requests.clear()
    assert settings(ortune) == ("cls", 12, False)
    assert "model.safetensors" in str(hub.requests)


def test_the_exports_own_prompt_beats_its_sources(ortune, hub, export, source):
    for name, folder, prompt in (("export", export, "OWN: "), ("source", source, "BASE: ")):
        declared = {"prompts": {"query": prompt}}
        graphs.write_json(folder / "config_sentence_transformers.json", declared)
        hub.publish(f"acme/{name}", folder)
    result = ortune.json("embed", EXPORT, "--text", "a", "--as", "query")
    assert (result["prompt"], result["pooling"]) == ("OWN: ", "cls")


def test_a_gated_source_is_called_that(ortune, hub, export, source):
    write_weights(source, NORM)
    hub.publish("acme/source", source)
    hub.faults["model.safetensors"].extend(["gated"] * 2)
    assert "accept its terms" in refusal(ortune, "not_found")


def test_a_commit_must_pin_its_source_too(ortune, hub, export, source):
    pinned = f"{EXPORT}@{hub.refs['acme/export', 'main']}"
    both = f"{pinned}+hf:acme/source@{hub.refs['acme/source', 'main']}"
    settings(ortune)  # What this leaves in the store must not count.
    assert f"`{both}`" in refusal(ortune, "invalid_argument", pinned)
    assert f"`{both}`" in refusal(ortune, "invalid_argument", f"{pinned}+hf:acme/source")
    assert settings(ortune, f"{pinned}+{pinned}", *ALL_SETTINGS) == ("max", 9, True)

    hub.publish("acme/source", graphs.declare(source, "mean_tokens", 20))
    shutil.rmtree(ortune.home / "models")
    assert settings(ortune, both) == ("cls", 12, False)
    assert settings(ortune, both, "--offline") == ("cls", 12, False)


@pytest.mark.parametrize("stored", [NORM, NORM.astype("f2"), NORM + 1])
@pytest.mark.parametrize("faults", [[], ["no-range"] * 3])
def test_of_two_names_the_source_is_the_one_with_the_same_weights(
    ortune, hub, export, source, stored, faults
):
    add_norm(export, stored)
    hub.publish("acme/export", export)
    hub.cards["acme/export"] = {"base_model": "acme/tuned"}
    write_weights(source, NORM * 1.01)
    hub.publish("acme/source", source)
    write_weights(graphs.declare(source, "mean_tokens", 20), NORM)
    hub.publish("acme/tuned", source)
    hub.faults["model.safetensors"].extend(faults)
    assert settings(ortune) == ("mean", 20, False)


def test_the_base_of_a_fine_tuned_model_is_not_its_source(ortune, hub, export, source):
    add_norm(export, NORM)
    hub.publish("acme/export", export)
    write_weights(source, NORM * 1.001)
    hub.publish("acme/source", source)
    assert "other weights" in refusal(ortune, "invalid_model")
    assert settings(ortune, f"{EXPORT}+hf:acme/source") == ("cls", 12, False)

    write_weights(export, NORM)
    hub.publish("acme/trained", export)
    hub.requests.clear()
    assert "--pooling" in refusal(ortune, "invalid_argument", "hf:acme/trained")
    assert not [path for path, _ in hub.requests if "acme/source" in path]


@pytest.fixture
def cache(hub, tmp_path):
    """Options for huggingface_hub."""
    return {"endpoint": hub.url, "cache_dir": tmp_path / "hf/hub", "token": False}


def test_a_partial_cache_does_not_drop_a_prompt(ortune, hub, encoder, cache):
    prompts = "config_sentence_transformers.json"
    graphs.write_json(graphs.declare(encoder) / prompts, {"prompts": {"query": "q: "}})
    hub.publish("acme/export", encoder)
    huggingface_hub.snapshot_download("acme/export", ignore_patterns=prompts, **cache)
    assert prompts in refusal(ortune, "network", EXPORT, "--offline")
    assert prompts in refusal(ortune, "network", EXPORT, "--offline", *ALL_SETTINGS)
    huggingface_hub.snapshot_download("acme/export", **cache)
    assert settings(ortune, EXPORT, "--offline") == ("cls", 12, False)


def test_a_partial_cache_needs_the_config(ortune, hub, encoder, cache):
    graphs.write_json(graphs.declare(encoder) / "config.json", {})
    hub.publish("acme/export", encoder)
    huggingface_hub.snapshot_download("acme/export", ignore_patterns="config.json", **cache)
    assert "`config.json`" in refusal(ortune, "network", EXPORT, "--offline")


def test_a_partial_cache_of_the_source_does_not_change_the_pooling(
    ortune, hub, export, source, cache
):
    def download(*files):
        for file in files:
            with contextlib.suppress(huggingface_hub.errors.EntryNotFoundError):
                huggingface_hub.hf_hub_download("acme/source", file, **cache)

    hub.faults["acme/source"].append(400)
    ortune("inspect", EXPORT)
    download("modules.json", "sentence_bert_config.json", "tokenizer_config.json")
    download("config_sentence_transformers.json")
    named = f"{EXPORT}+hf:acme/source"
    assert "1_Pooling" in refusal(ortune, "network", named, "--offline")
    download("1_Pooling/config.json")
    assert settings(ortune, named, "--offline") == ("cls", 12, False)
