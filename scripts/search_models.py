"""Makes ColBERT, SPLADE and reranker models with their makers' libraries, and prints each folder.

Their weights are random or were trained for something else, so only their layouts and arithmetic
are real. A folder's `source` is the PyTorch model, which search_answers.py runs. The folders lie in
the user's cache, outside the tree. One that is there is kept.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from model_cache import CACHE, convert_source, whole_folder

REQUIREMENTS = Path(__file__).resolve().parents[1] / "requirements-pylate.txt"
SAMPLE = "Paris is the capital of France, and its largest city."

# Weights larger than usual, so that a wrong token or mask shows in the answer.
TINY = {
    "hidden_size": 64,
    "initializer_range": 0.1,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
}

# The prompt that Qwen3-Reranker was trained with.
INSTRUCTION = "Given a web search query, retrieve relevant passages that answer the query"
PREFIX = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and "
    'the Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n'
    "<|im_start|>user\n"
)
BODY = "<Instruct>: {}\n<Query>: {}\n<Document>: {}"
SUFFIX = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"


def refuse_telemetry() -> None:
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def import_pylate() -> Any:
    """PyLate's models. Call this before anything imports the newer sentence-transformers."""
    packages = CACHE.parent / "packages" / "_".join(REQUIREMENTS.read_text().splitlines()[1:])
    if not packages.exists():
        with whole_folder(packages) as target:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--target", target, "-r", REQUIREMENTS], check=True)
    sys.path.insert(0, str(packages))
    # Only training uses this module, and it would bring in `datasets`, Arrow and pandas.
    training = sys.modules["pylate.utils.processing"] = ModuleType("processing")
    vars(training)["KDProcessing"] = None
    from pylate import models  # type: ignore[import-not-found]

    return models


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


@contextmanager
def saved(*parts: Any) -> Iterator[str]:
    """A passing folder with a model and its tokenizer, for the libraries that want a path."""
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts:
            part.save_pretrained(scratch)
        yield scratch


def tiny_bert() -> tuple[Any, Any]:
    from transformers import AutoTokenizer, BertConfig, BertModel

    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    return BertModel(BertConfig(**TINY)), tokenizer


def tiny_modernbert() -> tuple[Any, Any]:
    from transformers import AutoTokenizer, ModernBertConfig, ModernBertModel

    tokenizer = AutoTokenizer.from_pretrained("answerdotai/ModernBERT-base")
    return ModernBertModel(ModernBertConfig(**TINY, reference_compile=False)), tokenizer


def export_projected(
    path: Path, encoder: Any, layers: list[Any], output: str, axes: list[str], opset: int
) -> None:
    """One graph for the encoder, its linear projections and the normalization of each token."""
    import torch

    projection = torch.nn.Sequential(*layers)

    def forward(ids: Any, mask: Any) -> Any:
        tokens = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize(projection(tokens), dim=2)

    wrapper = torch.nn.ModuleList([encoder, projection]).eval()
    wrapper.forward = forward
    inputs = ["input_ids", "attention_mask"]
    padded = (torch.arange(32) < torch.tensor([[32], [20]])).long()
    torch.onnx.export(
        wrapper,
        (padded * 1000, padded),
        str(path),
        input_names=inputs,
        output_names=[output],
        dynamic_axes={name: dict(enumerate(axes)) for name in [*inputs, output]},
        opset_version=opset,
        dynamo=False,
    )


def save_pylate(folder: Path, model: Any) -> None:
    # As after training, the tokenizer is saved with the length and padding of its last call.
    model.encode([SAMPLE], is_query=False)
    model.save(str(folder / "source"), create_model_card=False)


def colbert_pylate(folder: Path) -> None:
    """next-plaid's layout. The release of its exporter drops every projection but the first."""
    pylate = import_pylate()
    with saved(*tiny_modernbert()) as base:
        model = pylate.ColBERT(
            base,
            device="cpu",
            embedding_size=96,
            query_length=40,
            document_length=200,
            do_query_expansion=False,
        )
    model.append(pylate.Dense(96, 48, bias=False))
    transformer, *dense = model
    transformer.do_lower_case = True
    save_pylate(folder, model)

    layers, axes = [each.linear for each in dense], ["batch_size", "sequence_length"]
    export_projected(folder / "model.onnx", transformer.auto_model, layers, "output", axes, 14)
    shutil.copy(folder / "source/tokenizer.json", folder)
    settings = ["query_prefix", "document_prefix", "query_length", "document_length"]
    settings += ["do_query_expansion", "attend_to_expansion_tokens", "skiplist_words"]
    config = {
        "model_type": "ColBERT",
        "model_name": folder.name,
        "model_class": type(transformer.auto_model).__name__,
        "uses_token_type_ids": False,
        **{name: getattr(model, name) for name in settings},
        "embedding_dim": dense[-1].out_features,
        "mask_token_id": model.tokenizer.mask_token_id,
        "pad_token_id": model.tokenizer.pad_token_id,
        "query_prefix_id": model.query_prefix_id,
        "document_prefix_id": model.document_prefix_id,
        "do_lower_case": transformer.do_lower_case,
    }
    write_json(folder / "onnx_config.json", config)


def colbert_pylate_dense(folder: Path, residual: bool = False) -> None:
    """With `residual`, it also has the options of PyLate that are off by default."""
    pylate = import_pylate()
    import torch

    with saved(*tiny_bert()) as base:
        model = pylate.ColBERT(
            base,
            device="cpu",
            embedding_size=32,
            query_length=24,
            document_length=100,
            attend_to_expansion_tokens=residual,
        )
    if residual:
        model.append(pylate.Dense(32, 32, activation_function=torch.nn.GELU(), use_residual=True))
        model.append(pylate.Dense(32, 16, use_residual=True))
    save_pylate(folder, model)
    convert_source(folder)


def colbert_fastembed(folder: Path) -> None:
    """A checkpoint of Stanford's ColBERT, with the graph that is exported for Vespa."""
    import torch
    from safetensors.torch import save_file
    from transformers import AutoModel, AutoTokenizer

    name, source = "intfloat/e5-small-v2", folder / "source"
    encoder = AutoModel.from_pretrained(name)
    linear = torch.nn.Linear(encoder.config.hidden_size, 96, bias=False)
    encoder.config.architectures = ["HF_ColBERT"]
    encoder.config.save_pretrained(source)
    AutoTokenizer.from_pretrained(name, model_max_length=512).save_pretrained(source)
    weights = torch.nn.ModuleDict({"bert": encoder, "linear": linear}).state_dict()
    save_file(weights, source / "model.safetensors", {"format": "pt"})
    metadata = {
        "query_token_id": "[unused0]",
        "doc_token_id": "[unused1]",
        "query_token": "[Q]",
        "doc_token": "[D]",
        "similarity": "cosine",
        "query_maxlen": 32,
        "attend_to_mask_tokens": False,
        "interaction": "colbert",
        "dim": linear.out_features,
        "doc_maxlen": 300,
        "mask_punctuation": True,
        "meta": {"version": "colbert-v0.4"},
    }
    write_json(source / "artifact.metadata", metadata)
    # That export gives both axes one name, although their sizes differ.
    axes = ["batch", "batch"]
    export_projected(folder / "vespa_colbert.onnx", encoder, [linear], "contextual", axes, 17)
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("model.safetensors"), dirs_exist_ok=True
    )


def splade(folder: Path) -> None:
    import torch
    from sentence_transformers import SparseEncoder
    from sentence_transformers.sparse_encoder.modules import MLMTransformer, SpladePooling

    transformer = MLMTransformer("distilbert/distilbert-base-uncased")
    with torch.no_grad():
        logits = transformer.model(**transformer.tokenizer(SAMPLE, return_tensors="pt")).logits
        # Leaves the sample about 60 terms. Rounded, so that every processor makes the same model.
        threshold = logits[0].amax(0).topk(60).values[-1].round()
        transformer.model.get_output_embeddings().bias -= threshold
    model = SparseEncoder(modules=[transformer, SpladePooling()], device="cpu")
    model.encode([SAMPLE])  # The pooling learns its width from this.
    model.save(str(folder / "source"), create_model_card=False)
    convert_source(folder)


def tiny_qwen() -> tuple[Any, Any]:
    """SmolLM2's vocabulary and chat template, with Qwen's way to split a text and its markers."""
    from tokenizers import AddedToken, models, pre_tokenizers
    from transformers import AutoTokenizer, Qwen2TokenizerFast, Qwen3Config, Qwen3ForCausalLM

    smol = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    bpe = json.loads(smol.backend_tokenizer.to_str())["model"]
    vocabulary = bpe["vocab"]
    for byte in sorted(pre_tokenizers.ByteLevel.alphabet()):  # SmolLM2 lacks a few.
        vocabulary.setdefault(byte, len(vocabulary))
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = Qwen2TokenizerFast(
            *models.BPE(vocabulary, [tuple(pair) for pair in bpe["merges"]]).save(scratch),
            additional_special_tokens=["<|im_start|>", "<|im_end|>"],
            chat_template=smol.chat_template,
            eos_token="<|im_end|>",
            model_max_length=131072,
            unk_token=None,
        )
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in ("<think>", "</think>")])
    config = Qwen3Config(
        **TINY,
        bos_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        head_dim=32,
        max_position_embeddings=40960,
        num_key_value_heads=2,
        rope_theta=1e6,
        tie_word_embeddings=True,
        vocab_size=len(tokenizer),
    )
    return Qwen3ForCausalLM(config), tokenizer


def reranker_template() -> str:
    """A chat template for the roles that sentence-transformers gives to a prompt and a pair."""
    roles = {"instruction": "system", "query_text": "query", "document_text": "document"}
    lines = []
    for name, role in roles.items():
        first = f'messages | selectattr("role", "eq", "{role}") | map(attribute="content") | first'
        default = f' | default("{INSTRUCTION}")' if role == "system" else ""
        lines.append(f"{{%- set {name} = {first}{default} -%}}\n")
    body = BODY.format(*(f"{{{{ {name} }}}}" for name in roles))
    return "".join([*lines, PREFIX, body, SUFFIX, "\n"])  # Jinja drops the last newline.


def reranker_causal(folder: Path, flags: tuple[str, ...] = ()) -> None:
    import torch
    from sentence_transformers import CrossEncoder

    language_model, tokenizer = tiny_qwen()
    tokenizer.chat_template = reranker_template()
    with saved(language_model, tokenizer) as base:
        model = CrossEncoder(
            base,
            device="cpu",
            prompts={"query": INSTRUCTION},
            default_prompt_name="query",
            activation_fn=torch.nn.Identity(),
        )
        model.save(str(folder / "source"), create_model_card=False)
    convert_source(folder, *flags)


def reranker_causal_seqcls(folder: Path) -> None:
    """The same weights, with one label for the difference between "yes" and "no"."""
    from transformers import Qwen3ForSequenceClassification

    language_model, tokenizer = tiny_qwen()
    with saved(language_model) as base:
        model = Qwen3ForSequenceClassification.from_pretrained(
            base, num_labels=1, pad_token_id=tokenizer.pad_token_id
        )
    yes, no = language_model.lm_head.weight.data[tokenizer.convert_tokens_to_ids(["yes", "no"])]
    model.score.weight.data[0] = yes - no
    for part in (model, tokenizer):
        part.save_pretrained(folder / "source")
    convert_source(folder, "--task", "rerank")  # It needs `--pair-template`.


def reranker_head(folder: Path) -> None:
    import torch
    from sentence_transformers import CrossEncoder
    from sentence_transformers.sentence_transformer import modules

    with saved(*tiny_modernbert()) as base:
        transformer = modules.Transformer(base, max_seq_length=256)
    width = transformer.get_embedding_dimension()
    norm = modules.LayerNorm(width)
    for parameter in norm.parameters():  # They start as ones and zeros, which would test nothing.
        parameter.data += 0.3 * torch.randn(width)
    head = [
        modules.Pooling(width, pooling_mode="cls"),
        modules.Dense(width, width, bias=False, activation_function=torch.nn.GELU()),
        norm,
        modules.Dense(width, 1, activation_function=None, module_output_name="scores"),
    ]
    model = CrossEncoder(
        modules=[transformer, *head], device="cpu", activation_fn=torch.nn.Identity()
    )
    model.save(str(folder / "source"), create_model_card=False)
    convert_source(folder)


MAKERS: dict[str, Callable[[Path], None]] = {
    "colbert-pylate": colbert_pylate,
    "colbert-pylate-dense": colbert_pylate_dense,
    "colbert-pylate-residual": partial(colbert_pylate_dense, residual=True),
    "colbert-fastembed": colbert_fastembed,
    "splade": splade,
    "reranker-causal": reranker_causal,
    "reranker-causal-past": partial(reranker_causal, flags=("--task", "text-generation-with-past")),
    "reranker-causal-seqcls": reranker_causal_seqcls,
    "reranker-head": reranker_head,
}


def fill(name: str, folder: Path) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Standard output is for the folders.
    import torch

    torch.manual_seed(0)
    MAKERS[name](folder)


def make(name: str) -> Path:
    folder = CACHE / "made" / name
    if not folder.exists():
        # A process for each, because they need different versions of sentence-transformers.
        spawn = multiprocessing.get_context("spawn")
        with whole_folder(folder) as target, ProcessPoolExecutor(1, spawn) as process:
            process.submit(fill, name, target).result()
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=MAKERS, metavar="NAME", help="%(choices)s")
    refuse_telemetry()
    for each in parser.parse_args().names:
        print(make(each), flush=True)
