"""From a picture's file to its answer on Python's `onnxruntime`, by each maker's recipe.

A picture's objects are an array, whose rows hold a class and the left, top, right and bottom.
"""

import math
import threading
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

import stock
from cases import IMAGENET

DETR_SHORTER, DETR_LONGEST, DETR_THRESHOLD = 800, 1333, 0.5
YOLO_THRESHOLD, YOLO_OVERLAP, YOLO_OBJECTS, YOLO_GREY = 0.25, 0.7, 300, (114, 114, 114)


class OneCallAtATime:
    """A session whose callers take turns, so that one decodes while another's call runs."""

    def __init__(self, path: Path, threads: int) -> None:
        self._session, self._lock = stock.session_of(path, threads), threading.Lock()
        self.get_inputs = self._session.get_inputs

    def run(self, outputs: list[str] | None, feed: dict[str, Any]) -> Any:
        with self._lock:
            return self._session.run(outputs, feed)


def decoded(path: Path) -> Image.Image:
    picture = Image.open(path)
    ImageOps.exif_transpose(picture, in_place=True)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def corners(boxes: Any) -> Any:
    """From centres and sizes."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def dinov2(folder: Path, threads: int, load: stock.Load = stock.session_of) -> stock.Pipeline:
    session = load(folder / "model.onnx", threads)

    def answer(paths: list[Path]) -> Any:
        rows = [stock.pixels(decoded(at), 224, 0.875, *IMAGENET, math.floor) for at in paths]
        return session.run(["last_hidden_state"], {"pixel_values": np.stack(rows)})[0][:, 0].copy()

    return stock.Pipeline(answer)


def detr_size(width: int, height: int) -> tuple[int, int]:
    shorter, longer = sorted((width, height))
    side = min(DETR_SHORTER, DETR_LONGEST * shorter / longer)
    if round(side) != shorter:
        shorter, longer = round(side), int(side * longer / shorter)
    return (shorter, longer) if width < height else (longer, shorter)


def detr(folder: Path, threads: int, load: stock.Load = stock.session_of) -> stock.Pipeline:
    """A call for each picture: the graph takes no mask, so padding would change the answers."""
    session = load(folder / "model.onnx", threads)

    def objects(path: Path) -> Any:
        picture = decoded(path)
        resized = picture.resize(detr_size(*picture.size), Image.Resampling.BILINEAR)
        feed = {"pixel_values": stock.normalised(np.asarray(resized), *IMAGENET)[None]}
        (logits,), (boxes,) = session.run(["logits", "pred_boxes"], feed)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = odds[:, :-1] / odds.sum(axis=1, keepdims=True)  # The last is for no object.
        kept = scores.max(axis=1) > DETR_THRESHOLD
        in_pixels = corners(boxes[kept]) * np.tile(picture.size, 2)
        return np.column_stack([scores[kept].argmax(axis=1), in_pixels])

    return stock.Pipeline(lambda paths: [objects(path) for path in paths])


def yolo(model: Path, threads: int, load: stock.Load = stock.session_of) -> stock.Pipeline:
    """A call for each picture, which is all that Ultralytics' default export takes."""
    cv2.setNumThreads(1)  # The streams keep the cores busy.
    session = load(model, threads)
    side = session.get_inputs()[0].shape[-1]

    def objects(path: Path) -> Any:
        picture = cv2.imread(str(path))
        given = np.array(picture.shape[1::-1])
        width, height = (round(each * side / given.max()) for each in given)
        left, top = (side - width) // 2, (side - height) // 2
        margins = top, side - height - top, left, side - width - left
        resized = cv2.resize(picture, (width, height))
        boxed = cv2.copyMakeBorder(resized, *margins, cv2.BORDER_CONSTANT, value=YOLO_GREY)
        planes = np.multiply(boxed.transpose(2, 0, 1)[::-1], np.float32(1 / 255), order="C")
        ((output,),) = session.run(None, {"images": planes[None]})

        rows = output[:, output[4:].max(axis=0) > YOLO_THRESHOLD].T
        boxes, scores, classes = corners(rows[:, :4]), rows[:, 4:].max(1), rows[:, 4:].argmax(1)
        rectangles = np.hstack([boxes[:, :2], rows[:, 2:4]])
        best = cv2.dnn.NMSBoxesBatched(rectangles, scores, classes, YOLO_THRESHOLD, YOLO_OVERLAP)
        kept = np.array(best, int)[:YOLO_OBJECTS]
        limits = np.tile(given, 2)
        in_pixels = (boxes[kept] - (left, top) * 2) * limits / ((width, height) * 2)
        return np.column_stack([classes[kept], in_pixels.clip(0, limits)])

    return stock.Pipeline(lambda paths: [objects(path) for path in paths])
