"""`convert` and then the task's command, with no flags, against the models' own libraries."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import soundfile
import timm
import torch
import transformers
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from support import graphs
from support.cli import ROOT, SENTENCES

# The last is longer than any of the models' limits.
TEXTS = [*SENTENCES.read_text().splitlines()[::24], "Où est la gare ? 🚉", SENTENCES.read_text()]
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
TINY |= {"num_attention_heads": 2, "initializer_range": 0.2}

OWN_MODEL = """
from transformers import BertConfig, BertModel

class OwnModel(BertModel):
    config_class = BertConfig

    def forward(self, input_ids, attention_mask=None, token_type_ids=None, **others):
        outputs = super().forward(input_ids, attention_mask, token_type_ids)
        outputs["last_hidden_state"] = outputs.last_hidden_state {change}
        return outputs
"""
OWN_MODULE = """
import torch

class Shift(torch.nn.Module):
    def forward(self, features):
        return features | {"sentence_embedding": features["sentence_embedding"] + 1}

    @staticmethod
    def load(path):
        return Shift()
"""


@pytest.fixture
def convert(ortune, kept_store, tmp_path):
    """Converts a model that `command` should run, with the Python that it finds by itself."""
    (kept_store.home / "models").mkdir(exist_ok=True)
    (ortune.home / "models").symlink_to(kept_store.home / "models")
    ortune.env["VIRTUAL_ENV"] = sys.prefix

    def run(model, command, *flags):
        document = ortune.json("convert", model, "-o", tmp_path / "converted", *flags)
        assert (document["command"], document["pinned"]) == (command, False)
        first, second = document["checks"]
        assert first["inputs"] != second["inputs"]
        assert max(first["relative_error"], second["relative_error"]) < 1e-4
        return tmp_path / "converted"

    return run


@pytest.fixture
def texts(tmp_path):
    return graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)


@pytest.fixture
def photos(tmp_path):
    for name in ("chelsea", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()).save(tmp_path / f"{name}.png")
    return sorted(map(str, tmp_path.glob("*.png")))


@pytest.fixture
def source(tmp_path):
    """A small BERT with random weights."""
    torch.manual_seed(0)
    folder = tmp_path / "my source #1"
    transformers.BertModel(transformers.BertConfig(**TINY)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained("intfloat/e5-small-v2").save_pretrained(folder)
    return folder


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def save_embedder(source, *layers, safe=True, **settings):
    transformer = modules.Transformer(str(source), max_seq_length=40)
    model = SentenceTransformer(modules=[transformer, *layers], **settings)
    model.save(str(source), create_model_card=False, safe_serialization=safe)
    return model


def assert_embeds(ortune, folder, texts, expected, *flags):
    actual = ortune.json("embed", folder, texts, *flags)["embeddings"]
    np.testing.assert_allclose(actual, expected, atol=2e-5)


@pytest.mark.parametrize(
    "name", ["intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2"]
)
def test_embedders(ortune, convert, texts, name):
    folder = convert(name, "embed")
    assert_embeds(ortune, folder, texts, SentenceTransformer(name, device="cpu").encode(TEXTS))
    assert (folder / "README.md").is_file()


def test_a_cross_encoder(ortune, convert, texts):
    name, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "How do I get my money back?"
    found = ortune.json("rerank", convert(f"hf:{name}", "rerank"), texts, "--query", query)
    expected = CrossEncoder(name, device="cpu").rank(query, TEXTS)
    for ours, theirs in zip(found["results"], expected, strict=True):
        assert ours["index"] == theirs["corpus_id"]
        assert ours["score"] == pytest.approx(theirs["score"], abs=1e-4)


@pytest.mark.parametrize("name", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_speech(ortune, convert, name):
    printed = subprocess.check_output([sys.executable, ROOT / "scripts/speech_clips.py"], text=True)
    clips = sorted(Path(printed.splitlines()[-1]).glob("*.wav"))[:3]
    found = ortune.json("transcribe", convert(name, "transcribe"), *clips)["results"]
    recognise = transformers.pipeline("automatic-speech-recognition", name, device="cpu")
    # The pipeline has five beams of its own, which the model does not declare.
    options = {"generate_kwargs": {"num_beams": 1}} if "whisper" in name else {}
    sounds = [soundfile.read(clip, dtype="float32")[0] for clip in clips]
    expected = [recognise(each, **options)["text"].strip() for each in sounds]
    assert [each["text"] for each in found] == expected


@torch.no_grad()
def test_a_timm_classifier(ortune, convert, photos):
    name = "timm/resnet18.a1_in1k"
    found = ortune.json("classify", convert(name, "classify"), *photos)["results"]
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    for result, photo in zip(found, photos, strict=True):
        best = model(prepare(Image.open(photo))[None])[0].softmax(0).topk(5)
        assert [each["index"] for each in result["classes"]] == best.indices.tolist()
        np.testing.assert_allclose([c["score"] for c in result["classes"]], best.values, atol=1e-4)
    assert "cat" in found[0]["classes"][0]["label"]


def test_a_detector(ortune, convert, photos):
    name = "facebook/detr-resnet-50"
    found = ortune.json("detect", convert(name, "detect"), *photos)["results"]
    detect = transformers.pipeline("object-detection", name, device="cpu", use_fast=False)
    for result, photo in zip(found, photos, strict=True):
        expected = sorted(detect(photo), key=lambda each: -each["score"])
        assert expected
        for ours, theirs in zip(result["objects"], expected, strict=True):
            assert ours["label"] == theirs["label"]
            assert ours["score"] == pytest.approx(theirs["score"], abs=1e-3)
            # The pipeline cuts the corners to whole pixels.
            np.testing.assert_allclose(ours["box"], list(theirs["box"].values()), atol=1.1)


def test_prompts_and_pickled_dense_layers(ortune, convert, source, texts):
    layers = [modules.Pooling(32, "cls"), modules.Dense(32, 16), modules.Normalize()]
    model = save_embedder(source, *layers, safe=False, prompts={"query": "Find: "})
    (source / "model.safetensors").unlink()
    (source / "tokenizer.json").unlink()  # Older models have only `vocab.txt`.
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    folder = convert(source, "embed")
    assert_embeds(ortune, folder, texts, model.encode_query(TEXTS), "--as", "query")
    assert before == {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    assert not any(path.is_symlink() for path in folder.rglob("*"))


def test_a_pooling_that_ortune_lacks_goes_into_the_graph(ortune, convert, source, texts):
    model = save_embedder(source, modules.Pooling(32, "weightedmean"), modules.Dense(32, 16))
    assert_embeds(ortune, convert(source, "embed"), texts, model.encode(TEXTS))


def test_a_trusted_module_goes_into_the_graph(ortune, convert, source, texts):
    expected = save_embedder(source, modules.Pooling(32), modules.Normalize()).encode(TEXTS) + 1
    (source / "own.py").write_text(OWN_MODULE)
    entry = {"idx": 3, "name": "3", "path": "", "type": "own.Shift"}
    edit_json(source / "modules.json", lambda entries: [*entries, entry])
    assert_embeds(ortune, convert(source, "embed", "--trust-remote-code"), texts, expected)


def give_own_class(source, change):
    (source / "own.py").write_text(OWN_MODEL.format(change=change))
    edit_json(source / "config.json", lambda c: c | {"auto_map": {"AutoModel": "own.OwnModel"}})


def test_a_trusted_class_is_the_one_exported(ortune, convert, source, texts):
    expected = -save_embedder(source, modules.Pooling(32)).encode(TEXTS)
    give_own_class(source, "* -1")
    assert_embeds(ortune, convert(source, "embed", "--trust-remote-code"), texts, expected)


def refusal(ortune, code, source, *flags):
    folder = source.parent / "refused"
    error = ortune.fails(code, "convert", source, "-o", folder, "--python", sys.executable, *flags)
    assert not list(source.parent.glob("*refused*"))
    return error


def test_a_length_that_tracing_freezes_fails_the_check(ortune, source):
    give_own_class(source, "* int(input_ids.shape[1])")
    assert "does not match PyTorch" in refusal(ortune, "unsupported", source, "--trust-remote-code")


def test_a_head_that_would_be_random_is_refused(ortune, source):
    assert "classifier." in refusal(ortune, "invalid_model", source, "--task", "rerank")


def test_a_pickle_runs_no_code(ortune, source, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (source / "model.safetensors").unlink()
    torch.save({"weight": Touches()}, source / "pytorch_model.bin")
    ortune.env["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    assert "more than tensors" in refusal(ortune, "invalid_model", source)
    assert not (tmp_path / "ran").exists()


def test_a_tokenizer_cannot_name_a_file_of_this_machine(convert, source, tmp_path):
    (secret := tmp_path / "token").write_text("hf_secret")
    named = {"tokenizer_class": "XLMRobertaTokenizerFast", "vocab_file": str(secret)}
    edit_json(source / "tokenizer_config.json", lambda settings: settings | named)
    files = [path for path in convert(source, "embed").rglob("*") if path.is_file()]
    assert not [path for path in files if b"hf_secret" in path.read_bytes()]


def test_rope_as_transformers_5_saves_it(ortune, convert, source, texts):
    config = transformers.LlamaConfig(**TINY, rope_theta=50.0, vocab_size=30522)
    transformers.LlamaModel(config).save_pretrained(source)
    fed = {"model_input_names": ["input_ids", "attention_mask"]}
    edit_json(source / "tokenizer_config.json", lambda settings: settings | fed)
    expected = save_embedder(source, modules.Pooling(32, "lasttoken")).encode(TEXTS)

    def as_newer(config):
        rope = {"rope_theta": config.pop("rope_theta"), "rope_type": "default"}
        return config | {"rope_parameters": rope}

    edit_json(source / "config.json", as_newer)
    assert_embeds(ortune, convert(source, "embed"), texts, expected)


def test_stanfords_colbert_keeps_its_projection(ortune, convert, source):
    encoder, linear = transformers.AutoModel.from_pretrained(source), torch.nn.Linear(32, 8, False)
    (source / "model.safetensors").unlink()
    weights = torch.nn.ModuleDict({"bert": encoder, "linear": linear}).state_dict()
    torch.save(weights, source / "pytorch_model.bin")
    edit_json(source / "config.json", lambda config: config | {"architectures": ["HF_ColBERT"]})
    printed = ortune("embed", convert(source, "embed"), "--text", "hello").stdout
    with torch.no_grad():  # [CLS] [unused1] hello [SEP]
        vectors = linear(encoder(torch.tensor([[101, 2, 7592, 102]])).last_hidden_state[0])
    expected = torch.nn.functional.normalize(vectors)
    np.testing.assert_allclose(json.loads(printed)["vectors"], expected, atol=1e-5)


def test_an_encoder_that_optimum_has_no_recipe_for(ortune, convert, photos, tmp_path):
    model = transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(**TINY)).eval()
    processor = transformers.DINOv3ViTImageProcessorFast()
    model.save_pretrained(tmp_path / "source", max_shard_size="50KB")
    processor.save_pretrained(tmp_path / "source")
    found = ortune.json("embed", convert(tmp_path / "source", "embed"), *photos)["embeddings"]
    with torch.no_grad():
        expected = model(**processor([Image.open(each) for each in photos], return_tensors="pt"))
    assert graphs.cosines(found, expected.pooler_output.numpy()).min() > 0.9999
