"""Exporting a model, and giving it random weights whose answers depend on the picture."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

CLASSES = ["person", "cat", "traffic light", "coffee cup", "pilot's seat"]
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
TINY_TRANSFORMER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}


def photographs() -> list[Any]:
    import skimage.data
    from PIL import Image

    names = ["astronaut", "chelsea", "coffee", "rocket", "camera", "coins"]
    return [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in names]


def as_module(forward: Callable[..., Any], *parts: Any) -> Any:
    """A function as the module that the exporter wants. `parts` hold its weights."""
    import torch

    module = torch.nn.Module()
    module.parts = torch.nn.ModuleList(parts)
    module.forward = forward
    return module.eval()


def trace(
    module: Any,
    file: Path,
    inputs: dict[str, Any],
    outputs: list[str],
    axes: dict[str, dict[int, str]],
    opset: int = 17,
) -> None:
    import torch

    torch.onnx.export(
        module,
        tuple(inputs.values()),
        file,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=opset,
        dynamo=False,
    )


def save_source(folder: Path, *parts: Any) -> None:
    for part in parts:
        part.save_pretrained(folder / "source")


def copy_side_files(folder: Path) -> None:
    for file in (folder / "source").iterdir():
        if file.suffix != ".safetensors":
            shutil.copy(file, folder)


def randomize(model: Any) -> None:
    """Makes each layer keep its input's scale. The makers' own starts are near zero, or zero."""
    import torch

    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.weight.data.normal_(std=layer.weight[0].numel() ** -0.5)
        elif isinstance(layer, torch.nn.Embedding):
            layer.weight.data.normal_(std=0.5)


def fit_batch_norms(model: Any, pixels: Any) -> None:
    import torch

    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train()
            layer.momentum = 1.0
            # Keeps the activations nearly linear. A deep random network is otherwise chaotic, and
            # turns rounding errors into other answers.
            layer.weight.data.fill_(0.5)
            layer.bias.data.fill_(1.0)
    with torch.no_grad():
        model(pixels)
    model.eval()


def fit_layer(model: Any, pixels: Any, layer: Any, mean: Any, spread: Any) -> Any:
    """Gives each channel of a layer's output this mean and spread.

    Returns the outputs that it then has, as [picture, place, channel].
    """
    import torch

    seen: list[Any] = []
    hook = layer.register_forward_hook(lambda _layer, _inputs, output: seen.append(output.clone()))
    with torch.no_grad():
        model(pixels)
    hook.remove()
    values = seen[0].movedim(1, -1) if isinstance(layer, torch.nn.Conv2d) else seen[0]
    values = values.reshape(len(pixels), -1, values.shape[-1])
    gain = spread / values.std((0, 1))
    shift = mean - gain * values.mean((0, 1))
    layer.weight.data.movedim(0, -1).mul_(gain)
    layer.bias.data.mul_(gain).add_(shift)
    return values * gain + shift


def shift_to_pass(logits: Any, count: int, threshold: float) -> float:
    """What to add so that about `count` of a typical picture's logits pass the threshold."""
    ranked = logits.flatten(1).sort(descending=True).values
    edge = ranked[:, count - 1 : count + 1].mean(1).median()
    return math.log(threshold / (1 - threshold)) - float(edge)
