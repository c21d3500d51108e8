"""The side files: adapting the source's for loading, and writing the export's."""

import re
import shutil
from pathlib import Path
from typing import Any

import torch
from optimum.utils.save_utils import maybe_save_preprocessors
from safetensors.torch import save_file

from ortune_convert.refusal import Refusal
from ortune_convert.source import Source, read_json, write_json

WEIGHTS = ("*.safetensors", "*.bin", "*.index.json")
# The arguments by which tokenizers take their files.
PATH_KEYS = r".*_file|.*_spm|(src_|tgt_|target_)?vocab|init_inputs"


def with_older_rope(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 4 ignores the `rope_parameters` that 5 saves, and would use its defaults."""
    rope = config.get("rope_parameters")
    config = {k: with_older_rope(v) if isinstance(v, dict) else v for k, v in config.items()}
    if not rope:
        return config
    if "rope_theta" in rope:
        moved = {key: rope[key] for key in ("rope_theta", "partial_rotary_factor") if key in rope}
        scaling = {key: value for key, value in rope.items() if key not in moved}
        is_scaled = scaling.get("rope_type", "default") != "default"
        return config | moved | {"rope_scaling": scaling if is_scaled else None}
    names = {
        "modernbert": ("global_rope_theta", "local_rope_theta"),
        "gemma3_text": ("rope_theta", "rope_local_base_freq"),
    }.get(config.get("model_type", ""))
    kinds = [rope.get(kind) or {} for kind in ("full_attention", "sliding_attention")]
    if not names or any(kind.get("rope_type") != "default" for kind in kinds):
        raise Refusal(
            "unsupported",
            "its `rope_parameters` need transformers 5, which Optimum's exporter cannot use",
            "export it with `torch.onnx.export`",
        )
    return config | {name: kind["rope_theta"] for name, kind in zip(names, kinds, strict=True)}


def adapt_config(source: Source) -> None:
    """Replaces the link to `config.json` with one that loads rightly here."""
    config = with_older_rope(source.config)
    # Another attention would need a GPU, or be code from the Hub.
    config = {key: value for key, value in config.items() if "attn_implementation" not in key}
    if source.uses_timm or "use_pretrained_backbone" in config:
        config["use_pretrained_backbone"] = False  # The model's own weights replace it anyway.
    write_json(source.folder / "config.json", config)


def forget_paths(source: Source) -> None:
    """transformers would take these paths over the model's own files, and copy what they name."""
    for name in ("tokenizer_config.json", "special_tokens_map.json"):
        settings = read_json(source.folder / name)
        kept = {k: v for k, v in settings.items() if not re.fullmatch(PATH_KEYS, k)}
        if kept != settings:
            write_json(source.folder / name, kept)


def timm_config(source: Source, model: Any) -> dict[str, Any]:
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    # The first configurations on the Hub were `pretrained_cfg` alone.
    config = {"pretrained_cfg": source.config} | source.config | {"num_classes": model.num_classes}
    if model.num_classes == 0:
        return {key: value for key, value in config.items() if not key.startswith("label")}
    if names := model.pretrained_cfg.get("label_names"):
        return config | {"label_names": names}
    # timm keeps the names of ImageNet's classes in its package, not with each model.
    if subset := infer_imagenet_subset(config):
        info = ImageNetInfo(subset)
        config["label_names"] = info.label_names()
        config["label_descriptions"] = info.label_descriptions(as_dict=True)
    return config


def copy_modules_weights(source: Source, output: Path) -> None:
    """ortune computes these modules itself, and reads only safetensors."""
    for module in source.modules[1:]:
        folder, copy = source.root / module.path, output / module.path / "model.safetensors"
        if folder == source.folder:
            continue
        if (folder / "model.safetensors").is_file():
            shutil.copyfile(folder / "model.safetensors", copy)
        elif (folder / "pytorch_model.bin").is_file():
            weights = torch.load(folder / "pytorch_model.bin", "cpu", weights_only=True)
            save_file({name: each.contiguous() for name, each in weights.items()}, copy)


def write_side_files(source: Source, config: dict[str, Any], output: Path) -> None:
    """The source's own files replace those of the exporter, which edits them for its needs."""
    skipped = shutil.ignore_patterns(*WEIGHTS, "*.py", "__pycache__")
    shutil.copytree(
        source.root, output, ignore=skipped, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    if not source.is_timm:
        # Saved anew, these spell out their defaults, and an old tokenizer gains `tokenizer.json`.
        maybe_save_preprocessors(str(source.folder), output, trust_remote_code=source.names_code)
        declared = read_json(source.folder / "config.json")
        config = config | {key: value for key, value in declared.items() if value is not None}
    write_json(output / "config.json", config)
    copy_modules_weights(source, output)
