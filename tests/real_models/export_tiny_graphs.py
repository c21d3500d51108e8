"""Writes tests/graph/exported/ with the real exporters, so that CI needs no PyTorch.

Run it from tests/, in the environment of `./dev test --models`:

    python -m real_models.export_tiny_graphs [ARCHITECTURE...]
"""

import sys
import tempfile
from pathlib import Path

import onnx

from real_models import tiny_models
from support import exported


def drop_notes(message):
    """Exporters note stack traces, with this machine's paths, in doc strings and metadata."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for each in [value] if hasattr(value, "ListFields") else value:
                drop_notes(each)


def main():
    exported.FOLDER.mkdir(exist_ok=True)
    for case in [*exported.CLASSIFIERS, *exported.MODERN, *exported.ENCODERS]:
        if sys.argv[1:] and case[0] not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            model = onnx.load(tiny_models.export(Path(folder), *case))
        drop_notes(model)
        exported.store(model, case)
        print(exported.file_of(case).name, flush=True)


if __name__ == "__main__":
    main()
