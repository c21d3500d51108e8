"""The action `export`: load, export, write the side files, and check."""

from pathlib import Path
from typing import Any

import transformers
from optimum.exporters.utils import DisableCompileContextManager

from ortune_convert.check import Graph, check, open_graphs
from ortune_convert.export import export
from ortune_convert.models import load
from ortune_convert.settings import adapt_config, forget_paths, write_side_files
from ortune_convert.source import SPEECH, Source


def ortune_tasks(source: Source, config: Any, graphs: list[Graph]) -> list[str]:
    """The tasks of ortune that the export is meant for. With none, it gives raw tensors."""
    task = source.task.removesuffix("-with-past")
    if task == "text-classification":
        scores_pairs = config.num_labels == 1 and config.problem_type != "regression"
        is_cross_encoder = source.kind == "CrossEncoder" and config.num_labels == 1
        return ["rerank" if scores_pairs or is_cross_encoder else "classify_text"]
    if source.kind == "CrossEncoder" or source.has_module("LogitScore"):
        return ["rerank"]
    if source.has_module("SpladePooling") and task == "fill-mask":
        return ["embed_sparse"]
    if task == SPEECH:
        is_known = config.model_type == "whisper" or not config.is_encoder_decoder
        return ["transcribe"] * is_known
    if task in ("feature-extraction", "zero-shot-image-classification") and len(graphs) == 1:
        by_input = {"input_ids": "embed", "pixel_values": "embed_image"}
        return [name for needed, name in by_input.items() if needed in graphs[0].inputs]
    return {"image-classification": ["classify"], "object-detection": ["detect"]}.get(task, [])


def warnings_about(source: Source) -> list[str]:
    saved_by = str(source.config.get("transformers_version"))
    if not saved_by.startswith("5."):
        return []
    return [
        f"it was saved by transformers {saved_by}, but exported and checked with "
        f"{transformers.__version__}, which ignores settings that are newer"
    ]


def convert(source: Source, output: Path) -> dict[str, Any]:
    adapt_config(source)
    forget_paths(source)
    with DisableCompileContextManager():
        model, config = load(source)
        export(source, model, output)
        write_side_files(source, config, output)
        # The exporter patches the model and its settings, so the check gets a fresh one.
        del model
        model, _ = load(source)
        graphs = open_graphs(output)
        checks = check(source, model, graphs)
    return {
        "task": source.task,
        "runs_as": ortune_tasks(source, model.config, graphs),
        "checks": checks,
        "warnings": warnings_about(source),
    }
