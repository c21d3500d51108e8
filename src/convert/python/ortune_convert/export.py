"""Writes a model's graphs with Optimum."""

import functools
from pathlib import Path
from typing import Any

import optimum.exporters.onnx.model_configs  # noqa: F401
import torch
from optimum.exporters import onnx as exporter
from optimum.utils import NormalizedConfig
from optimum.utils.save_utils import maybe_load_preprocessors

from ortune_convert.models import Plain
from ortune_convert.samples import SHAPES, TRACED, sample
from ortune_convert.source import Source


def unbind_partials(recipe: Any) -> None:
    """Optimum keeps partial functions in its classes, and Python 3.14 binds them like methods."""
    for name, value in list(vars(recipe).items()):
        if isinstance(value, functools.partial):
            setattr(recipe, name, staticmethod(value))
    for subclass in recipe.__subclasses__():
        unbind_partials(subclass)


def free_axes(first: dict[str, Any], second: dict[str, Any]) -> dict[str, dict[int, str]]:
    """Names the axes whose size differs between two calls."""
    axes = {}
    for name, tensor in first.items():
        sizes = enumerate(zip(tensor.shape, second[name].shape, strict=True))
        by_token = "input_ids" in first
        axes[name] = {
            axis: "sequence_length" if by_token and axis == 1 else f"{name}_{axis}"
            for axis, (one, other) in sizes
            if one != other
        } | {0: "batch_size"}
    return axes


def export_plain(source: Source, model: Plain, output: Path) -> None:
    traced, other = (sample(source, model.config, model.inputs, s) for s in (TRACED, SHAPES[0]))
    with torch.no_grad():
        results = model(**traced)
        axes = free_axes(traced | results, other | model(**other))
    if source.is_timm and not model.config.has_one_size:
        axes["pixel_values"] |= {2: "height", 3: "width"}

    class Recipe(exporter.OnnxConfig):  # type: ignore[misc]
        NORMALIZED_CONFIG_CLASS = NormalizedConfig
        inputs = property(lambda _: {name: axes[name] for name in traced})
        outputs = property(lambda _: {name: axes[name] for name in results})

        def generate_dummy_inputs(self, framework: str, **_: Any) -> dict[str, Any]:
            return {name: t if framework == "pt" else t.numpy() for name, t in traced.items()}

    exporter.export(model, Recipe(model.config), output / "model.onnx")


def export(source: Source, model: Any, output: Path) -> None:
    if isinstance(model, Plain):
        export_plain(source, model, output)
        return
    unbind_partials(exporter.OnnxConfig)
    model.config.use_cache = source.task.endswith("-with-past")
    preprocessors = maybe_load_preprocessors(
        str(source.folder), trust_remote_code=source.names_code
    )
    exporter.onnx_export_from_model(
        model, output, task=source.task, preprocessors=preprocessors, do_validation=False
    )
