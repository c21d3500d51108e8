"""Ultralytics' exports, and a YOLOv5 with anchors."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vision_makers.common import (
    CLASSES,
    as_module,
    fit_batch_norms,
    fit_layer,
    photographs,
    randomize,
    shift_to_pass,
    trace,
)

YOLO_SIZE = 320


@contextlib.contextmanager
def offline_ultralytics() -> Iterator[Any]:
    """The package, without its telemetry, online checks, installs and settings file."""
    with tempfile.TemporaryDirectory() as settings:
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=settings)
        import ultralytics

        ultralytics.settings.update(sync=False)
        yield ultralytics


def letterboxed(pictures: list[Any], size: int = YOLO_SIZE) -> Any:
    import numpy as np
    import torch
    from ultralytics.data.augment import LetterBox

    boxed = [LetterBox(size)(image=np.asarray(picture)) for picture in pictures]
    return torch.from_numpy(np.stack(boxed)).permute(0, 3, 1, 2) / 255


def fit_yolo_head(network: Any, pixels: Any) -> None:
    import torch

    head = network.model[-1]
    if hasattr(head, "linear"):
        fit_layer(network, pixels, head.linear, 0.0, 1.5)
    elif hasattr(head, "dec_score_head"):
        last = head.dec_score_head[-1]
        last.bias.data += shift_to_pass(fit_layer(network, pixels, last, 0.0, 1.5), 15, 0.25)
    else:
        end_to_end = hasattr(head, "one2one_cv2")
        branch = head.one2one if end_to_end else head.one2many
        for level in branch["box_head"]:  # Distances to the sides, or logits of such distances.
            fit_layer(network, pixels, level[-1], *((4.0, 0.6) if head.reg_max == 1 else (0, 1.0)))
        layers = [level[-1] for level in branch["cls_head"]]
        logits = torch.cat([fit_layer(network, pixels, layer, 0.0, 1.5) for layer in layers], 1)
        for layer in layers:
            layer.bias.data += shift_to_pass(logits, 15 if end_to_end else 40, 0.25)


def yolo(layout: str, folder: Path, size: int = YOLO_SIZE, **options: Any) -> None:
    import torch

    with offline_ultralytics() as ultralytics:
        kind = ultralytics.RTDETR if "rtdetr" in layout else ultralytics.YOLO
        model = kind(f"{layout}.yaml")
        start = model.model
        network = model.model = type(start)(start.yaml, nc=len(CLASSES), verbose=False)
        network.args, network.task = start.args, start.task
        network.names = dict(enumerate(CLASSES))
        for name, layer in network.named_modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and ".dfl" not in name:
                randomize(layer)
                if re.search(r"\.cv3\.\d\.", name):
                    # The class branch blurs, so that neighbours find the same object.
                    layer.weight.data[:] = layer.weight.data.mean((2, 3), keepdim=True)
        pixels = letterboxed(photographs(), size)
        fit_batch_norms(network, pixels)
        fit_yolo_head(network, pixels)
        # A checkpoint is in half precision, so the export must start from it to agree with it.
        checkpoint = folder / "source/model.pt"
        checkpoint.parent.mkdir()
        model.save(checkpoint)
        exported = kind(str(checkpoint)).export(format="onnx", imgsz=size, **options)
        Path(exported).rename(folder / f"{layout}.onnx")


def yolov5_network() -> Any:
    """Ultralytics' YOLOv5 body under the head with anchors, which its package no longer has."""
    import torch
    from ultralytics.nn.tasks import DetectionModel

    *body, modern = DetectionModel("yolov5n.yaml", verbose=False).model
    widths = [level[0].conv.in_channels for level in modern.cv2]
    head = torch.nn.ModuleList(torch.nn.Conv2d(n, 3 * (5 + len(CLASSES)), 1) for n in widths)
    shapes = torch.tensor([[4.0, 6.0], [6.0, 4.0], [7.0, 7.0]])  # The anchors, in cells.

    def decode(raw: Any) -> Any:
        count, _, rows, columns = map(int, raw.shape)
        cells = raw.reshape(count, 3, -1, rows * columns).transpose(2, 3).sigmoid()
        places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1)
        stride = YOLO_SIZE / rows
        centre = (2 * cells[..., :2] - 0.5 + places) * stride
        size = 4 * cells[..., 2:4].square() * shapes[:, None] * stride
        return torch.cat([centre, size, cells[..., 4:]], -1).flatten(1, 2)

    def forward(x: Any) -> Any:
        outputs: list[Any] = []
        for layer in body:
            x = layer(x if layer.f == -1 else [outputs[i] for i in layer.f])
            outputs.append(x)
        levels = zip(head, modern.f, strict=True)
        return torch.cat([decode(last(outputs[i])) for last, i in levels], 1)

    return as_module(forward, *body, head)


def yolov5(folder: Path) -> None:
    import onnx
    import torch

    with offline_ultralytics():
        network = yolov5_network()
        pixels = letterboxed(photographs())
    randomize(network)
    fit_batch_norms(network, pixels)
    head = network.parts[-1]
    for layer in head:  # A cell's three anchors nearly agree, so that they find the same object.
        anchors = layer.weight.data.unflatten(0, (3, -1))
        anchors[1:] = anchors[0] + 0.3 * anchors[1:]
    spread = torch.tensor([0.3] * 4 + [1.5] * (1 + len(CLASSES))).repeat(3)
    logits = torch.cat([fit_layer(network, pixels, layer, 0.0, spread) for layer in head], 1)
    objectness = slice(4, None, 5 + len(CLASSES))
    for layer in head:
        layer.bias.data[objectness] += shift_to_pass(logits[..., objectness], 25, 0.3)
    (folder / "source").mkdir()
    torch.save(network.state_dict(), folder / "source/weights.pt")
    file = folder / "yolov5n.onnx"
    trace(network, file, {"images": pixels[:1]}, ["output0"], {})
    graph = onnx.load(file)
    onnx.helper.set_model_props(graph, {"stride": "32", "names": str(dict(enumerate(CLASSES)))})
    onnx.save(graph, file)
