"""Exports models that the Hub has no ONNX copy of, with Optimum, and prints each one's folder.

The folders lie in the user's cache, outside the tree. An export that is there is kept.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ortune-dev/models"

# What sentence-transformers keeps beside the weights, and Optimum leaves behind.
SENTENCE_FILES = [
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*_Pooling/*.json",
    "*_Dense/*.json",
    "*_Dense/*.safetensors",
]


def export(name: str, task: str) -> Path:
    folder = CACHE / name
    if folder.exists():
        return folder
    from optimum.exporters.onnx import main_export  # Slow to import, and seldom needed.

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch) / "model"
        main_export(name, partial, task=task, library_name="transformers", do_validation=False)
        snapshot_download(name, allow_patterns=SENTENCE_FILES, local_dir=partial)
        shutil.rmtree(partial / ".cache", ignore_errors=True)
        partial.rename(folder)
    return folder


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: export_models.py TASK NAME...   (TASK as Optimum names it)")
    for name in sys.argv[2:]:
        print(export(name, sys.argv[1]))


if __name__ == "__main__":
    main()
