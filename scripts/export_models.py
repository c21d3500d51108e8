"""Exports models that the Hub has no ONNX copy of, with Optimum, and prints each one's folder.

The folders lie in the user's cache, outside the tree. An export that is there is kept.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download

from model_cache import CACHE, whole_folder

# What sentence-transformers keeps beside the weights, and Optimum leaves behind.
SENTENCE_FILES = [
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*_Pooling/*.json",
    "*_Dense/*.json",
    "*_Dense/*.safetensors",
]


def add_timm_labels(config: dict[str, Any]) -> dict[str, Any]:
    """timm keeps the names of ImageNet's classes in its package, not with each model."""
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    subset = infer_imagenet_subset(config)
    if "label_names" in config or subset is None:
        return config
    info = ImageNetInfo(subset)
    return config | {
        "label_names": info.label_names(),
        "label_descriptions": info.label_descriptions(as_dict=True),
    }


def export(name: str, task: str) -> Path:
    folder = CACHE / name
    if folder.exists():
        return folder
    from optimum.exporters.onnx import main_export  # Slow to import, and seldom needed.

    with whole_folder(folder) as partial:
        config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
        library = "timm" if "pretrained_cfg" in config else "transformers"
        main_export(name, partial, task=task, library_name=library, do_validation=False)
        if library == "timm":
            (partial / "config.json").write_text(json.dumps(add_timm_labels(config)))
        snapshot_download(name, allow_patterns=SENTENCE_FILES, local_dir=partial)
        shutil.rmtree(partial / ".cache", ignore_errors=True)
    return folder


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: export_models.py TASK NAME...   (TASK as Optimum names it)")
    for name in sys.argv[2:]:
        print(export(name, sys.argv[1]))


if __name__ == "__main__":
    main()
