"""Each setting that sentence-transformers and transformers save, on a tiny random BERT."""

import json
import shutil
import warnings

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tiny_models import SIZES

from support import graphs, tokenizer_settings

TEXTS = ["The Quick brown fox jumps over the lazy dog", "Été", "a [SEP] B", " "]
PROMPTS = {"query": "find ", "document": "a note ", "code": "some code "}
WIDTH = SIZES["hidden_size"]


def save_bert(folder, kind, output):
    torch.manual_seed(0)
    vocabulary = [*graphs.letter_tokenizer()["model"]["vocab"], "[MASK]"]
    config = transformers.BertConfig(
        **SIZES, vocab_size=len(vocabulary), max_position_embeddings=32, num_labels=1
    )
    config.initializer_range = 0.3
    model = kind.from_config(config, attn_implementation="eager").eval()
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    transformers.BertTokenizerFast(folder / "vocab.txt").save_pretrained(folder)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(torch.ones(2, 5, dtype=torch.int64) for _ in names),
            folder / "model.onnx",
            input_names=names,
            output_names=[output],
            dynamic_axes={name: {0: "batch", 1: "length"} for name in names},
            dynamo=False,
        )
    return folder


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_bert(tmp_path_factory.mktemp("bert"), transformers.AutoModel, "last_hidden_state")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    kind = transformers.AutoModelForSequenceClassification
    return save_bert(tmp_path_factory.mktemp("classifier"), kind, "logits")


def saved(model, base, folder, edits=None):
    """`edits` are what an author changes in the files by hand."""
    model.save(str(folder), create_model_card=False)
    shutil.copy(base / "model.onnx", folder)
    for name, change in (edits or {}).items():
        graphs.write_json(folder / name, json.loads((folder / name).read_text()) | change)
    return type(model)(str(folder), device="cpu")


def embedder(bert, pooling=None, after=(), transformer=None, **options):
    torch.manual_seed(0)
    first = modules.Transformer(str(bert), **(transformer or {}))
    layers = [first, modules.Pooling(WIDTH, **(pooling or {})), *after]
    return SentenceTransformer(modules=layers, device="cpu", **options)


def embed(ortune, folder, *flags):
    texts = (f"--text={text}" for text in TEXTS)
    return np.array(ortune.json("embed", folder, *texts, *flags)["embeddings"])


CASED = {"tokenizer_config.json": {"do_lower_case": False}}
EMBEDDERS = {
    "plain": {},
    "truncate_dim": {"truncate_dim": 16},
    "prompts": {"prompts": PROMPTS, "default_prompt_name": "code"},
    "no prompt for documents": {"prompts": {"query": "find "}, "default_prompt_name": "query"},
    **{
        f"{mode} without the prompt": {
            "pooling": {"pooling_mode": mode, "include_prompt": False},
            "prompts": PROMPTS,
        }
        for mode in ("cls", "mean", "max", "lasttoken")
    },
    "dropout": {"after": [modules.Dropout(0.5), modules.Normalize()]},
    "max_seq_length": {"transformer": {"max_seq_length": 9}},
    "max_length": {"transformer": {"processing_kwargs": {"text": {"max_length": 7}}}},
    "left": {"edits": {"tokenizer_config.json": {"truncation_side": "left"}}},
    "cased": {"edits": CASED},
    "lower case": {"edits": CASED | {"sentence_bert_config.json": {"do_lower_case": True}}},
    "tokenizer_args": {
        "edits": {"sentence_bert_config.json": {"tokenizer_args": {"do_lower_case": False}}}
    },
}


@pytest.mark.parametrize("name", EMBEDDERS)
def test_embeddings(ortune, bert, tmp_path, name):
    options, folder = dict(EMBEDDERS[name]), tmp_path / "model"
    edits = options.pop("edits", None)
    model = saved(embedder(bert, **options), bert, folder, edits)
    calls = {"": model.encode, "--as=query": model.encode_query}
    calls["--as=document"] = model.encode_document
    for flag, encode in calls.items():
        np.testing.assert_allclose(embed(ortune, folder, *flag.split()), encode(TEXTS), atol=1e-4)
    if "code" in model.prompts:
        expected = model.encode(TEXTS, prompt_name="code")
        np.testing.assert_allclose(embed(ortune, folder, "--prompt-name=code"), expected, atol=1e-4)


def test_a_dense_module_on_tokens_is_refused(ortune, bert, tmp_path):
    dense = modules.Dense(WIDTH, WIDTH, module_input_name="token_embeddings")
    saved(embedder(bert, after=[dense]), bert, tmp_path / "model")
    assert "module_input_name" in ortune.fails(
        "unsupported", "embed", tmp_path / "model", "--text=a"
    )


def test_a_chat_template_is_refused(ortune, bert, tmp_path):
    chatty = shutil.copytree(bert, tmp_path / "chatty")
    (chatty / "chat_template.jinja").write_text(
        "{% for m in messages %}x {{ m.content }}{% endfor %}"
    )
    saved(embedder(chatty), bert, tmp_path / "model")
    assert "chat template" in ortune.fails("unsupported", "embed", tmp_path / "model", "--text=a")


@pytest.mark.parametrize(
    ("options", "edits"),
    [
        ({}, None),
        ({"activation_fn": torch.nn.Tanh()}, None),
        ({"activation_fn": torch.nn.Identity(), "max_length": 12}, None),
        ({"prompts": PROMPTS, "default_prompt_name": "query"}, None),
        ({}, {"tokenizer_config.json": {"model_input_names": ["input_ids", "attention_mask"]}}),
        ({}, {"tokenizer_config.json": {"truncation_side": "left"}}),
    ],
)
def test_scores(ortune, classifier, tmp_path, options, edits):
    folder, query = tmp_path / "model", "which animal"
    model = saved(CrossEncoder(str(classifier), device="cpu", **options), classifier, folder, edits)
    result = ortune.json("rerank", folder, "--query", query, *(f"--text={text}" for text in TEXTS))
    scores = [each["score"] for each in sorted(result["results"], key=lambda each: each["index"])]
    np.testing.assert_allclose(scores, model.predict([(query, text) for text in TEXTS]), atol=1e-4)


@pytest.mark.parametrize("name", tokenizer_settings.CASES)
def test_the_expected_tokens_are_those_of_transformers(tmp_path, name):
    text, ids = tokenizer_settings.write(tmp_path, name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert tokenizer(text, truncation=True, max_length=tokenizer_settings.LIMIT)["input_ids"] == ids
