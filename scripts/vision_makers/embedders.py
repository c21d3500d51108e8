"""A timm backbone, CLIP and SigLIP."""

import json
import math
import re
import string
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from model_cache import convert_source
from vision_makers.common import (
    TINY_TRANSFORMER,
    as_module,
    randomize,
    save_source,
    trace,
)

SENTENCES = [
    "this is a photo of a cat asleep on the warm kitchen floor",
    "this is a photo of a dog that isn't allowed on the sofa",
    "a cup of black coffee with a spoon, on a red saucer",
    "an astronaut in an orange suit smiles in front of a flag",
    "the rocket stands on its launch pad at night",
    "a person rides a motorcycle past 2 traffic lights and 10 parked cars",
    "a drawing of a horse, a picture of the moon and a page of text",
    "the quick brown fox jumps over the lazy dog in a café at 3456789",
]


def timm_backbone(folder: Path) -> None:
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    timm.models.save_for_hf(model, folder / "source", safe_serialization=True)
    convert_source(folder)


def clip_tokenizer(scratch: Path) -> Any:
    from tokenizers import pre_tokenizers
    from transformers import CLIPTokenizerFast

    # As in CLIP's own vocabulary: the bytes, the bytes that end a word, merges, and two marks.
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words = [
        splitter.pre_tokenize_str(word)[0][0] for word in re.findall(r"\w+", " ".join(SENTENCES))
    ]
    merges = learn_merges([[*word[:-1], word[-1] + "</w>"] for word in words], 120)
    tokens = [
        *alphabet,
        *(letter + "</w>" for letter in alphabet),
        *dict.fromkeys(left + right for left, right in merges),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    (scratch / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    lines = ["#version: 0.2", *(" ".join(pair) for pair in merges)]
    (scratch / "merges.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return CLIPTokenizerFast.from_pretrained(scratch, model_max_length=77)


def learn_merges(words: list[list[str]], count: int) -> list[tuple[str, str]]:
    """Byte-pair training. The tokenizers library's breaks ties differently in each run."""
    merges = []
    for _ in range(count):
        pairs = [(word[i], word[i + 1]) for word in words for i in range(len(word) - 1)]
        best = max(pairs, key=pairs.count)
        merges.append(best)
        for word in words:
            for i in range(len(word)):
                if tuple(word[i : i + 2]) == best:
                    word[i : i + 2] = ["".join(best)]
    return merges


def clip_source(folder: Path) -> Any:
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel, CLIPProcessor

    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = clip_tokenizer(Path(scratch))
        save_source(folder, CLIPProcessor(CLIPImageProcessor(), tokenizer))
    # OpenAI's configurations have these ids, which are not their tokenizer's.
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = CLIPConfig(
        text_config=TINY_TRANSFORMER | ids | {"vocab_size": len(tokenizer), "projection_dim": 24},
        vision_config=TINY_TRANSFORMER | {"projection_dim": 24},
        projection_dim=24,
    )
    model = CLIPModel(config).eval()
    randomize(model)
    model.logit_scale.data.fill_(math.log(100))  # Where training leaves it, unlike config.json.
    save_source(folder, model)
    return model


def siglip_tokenizer(scratch: Path) -> Any:
    import sentencepiece
    from transformers import SiglipTokenizer

    with (scratch / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(SENTENCES),
            model_writer=file,
            vocab_size=200,
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    return SiglipTokenizer(str(scratch / "spiece.model"), model_input_names=["input_ids"])


def write_siglip_tokenizer_json(slow: Any, file: Path) -> None:
    """SigLIP's repositories have this file, though transformers cannot write it."""
    from tokenizers import Regex, normalizers, processors
    from transformers.convert_slow_tokenizer import SpmConverter

    converter = SpmConverter(slow)
    fast = converter.converted()
    punctuation = re.sub("[/<>]", "", string.punctuation)  # The real file keeps these three.
    fast.normalizer = normalizers.Sequence(
        [
            normalizers.Lowercase(),
            normalizers.Replace(Regex(f"[{re.escape(punctuation)}]"), ""),
            normalizers.Replace(Regex(r"\s+"), " "),
            normalizers.Strip(),
            normalizers.Precompiled(converter.proto.normalizer_spec.precompiled_charsmap),
            normalizers.Replace(Regex(" {2,}"), " "),
        ]
    )
    fast.post_processor = processors.TemplateProcessing(
        single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", slow.eos_token_id)]
    )
    fast.save(str(file))


def siglip_source(folder: Path) -> Any:
    from transformers import SiglipConfig, SiglipImageProcessor, SiglipModel, SiglipProcessor

    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = siglip_tokenizer(Path(scratch))
        save_source(folder, SiglipProcessor(SiglipImageProcessor(), tokenizer))
        write_siglip_tokenizer_json(tokenizer, folder / "source/tokenizer.json")
    config = SiglipConfig(
        text_config=TINY_TRANSFORMER | {"vocab_size": len(tokenizer)},
        vision_config=TINY_TRANSFORMER,
    )
    model = SiglipModel(config).eval()
    randomize(model)
    model.logit_scale.data.fill_(math.log(12))
    model.logit_bias.data.fill_(1.5)  # The real one's -13 would make every score here zero.
    save_source(folder, model)
    return model


def joined(make_source: Callable[[Path], Any], folder: Path) -> Any:
    model = make_source(folder)
    convert_source(folder)
    return model


def towers(make_source: Callable[[Path], Any], folder: Path) -> None:
    """The layout of the repositories for Transformers.js."""
    import torch
    import transformers

    model = joined(make_source, folder)
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx/model.onnx")

    def export(kind: Any, file: str, inputs: dict[str, Any], outputs: list[str]) -> None:
        tower = kind.from_pretrained(folder / "source", attn_implementation="eager")
        axes = {name: {0: "batch_size"} for name in [*inputs, *outputs]}
        if "input_ids" in inputs:
            for name in {"input_ids", "last_hidden_state"} & axes.keys():
                axes[name][1] = "sequence_length"
        else:
            axes["pixel_values"] |= {1: "num_channels", 2: "height", 3: "width"}
        module = as_module(lambda x: tuple(tower(x)[name] for name in outputs), tower)
        trace(module, folder / "onnx" / file, inputs, outputs, axes, opset=14)

    text = {"input_ids": torch.randint(3, 20, (2, 16))}
    picture = {"pixel_values": torch.rand(2, 3, 224, 224)}
    if model.config.model_type == "clip":
        export(transformers.CLIPTextModelWithProjection, "text_model.onnx", text, ["text_embeds"])
        kind = transformers.CLIPVisionModelWithProjection
        export(kind, "vision_model.onnx", picture, ["image_embeds"])
    else:
        outputs = ["last_hidden_state", "pooler_output"]
        export(transformers.SiglipTextModel, "text_model.onnx", text, outputs)
        export(transformers.SiglipVisionModel, "vision_model.onnx", picture, outputs)
