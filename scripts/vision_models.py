"""Makes vision models with their makers' libraries and exporters, and prints each one's folder.

All but timm-backbone are small and have seeded random weights: their files are laid out as the real
ones' are, and their answers mean nothing. A folder's source/ holds what vision_answers.py loads.
The folders lie in the user's cache, outside the tree. One that is there is kept.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from pathlib import Path

from model_cache import CACHE, whole_folder
from vision_makers.detrs import dfine, rtdetr, rtdetr_official
from vision_makers.embedders import (
    clip_source,
    joined,
    siglip_source,
    timm_backbone,
    towers,
)
from vision_makers.resizers import depth, sam
from vision_makers.yolos import (
    yolo,
    yolov5,
)

MAKERS: dict[str, Callable[[Path], object]] = {
    "timm-backbone": timm_backbone,
    "clip": functools.partial(joined, clip_source),
    "clip-towers": functools.partial(towers, clip_source),
    "siglip": functools.partial(joined, siglip_source),
    "siglip-towers": functools.partial(towers, siglip_source),
    "rtdetr": rtdetr,
    "rtdetr-official": rtdetr_official,
    "dfine": dfine,
    "yolov8n": functools.partial(yolo, "yolov8n"),
    "yolov8n-640": functools.partial(yolo, "yolov8n", size=640),  # For the benchmark.
    "yolov8n-dynamic": functools.partial(yolo, "yolov8n", dynamic=True),
    "yolov8n-nms": functools.partial(yolo, "yolov8n", nms=True),
    "yolo26n": functools.partial(yolo, "yolo26n", nms=False),  # False picks the end-to-end head.
    "yolov8n-cls": functools.partial(yolo, "yolov8n-cls"),
    "yolov8n-seg": functools.partial(yolo, "yolov8n-seg"),
    "yolov8n-rtdetr": functools.partial(yolo, "yolov8n-rtdetr"),
    "yolov5": yolov5,
    "depth": depth,
    "sam": sam,
}


def make(name: str) -> Path:
    folder = CACHE / "made" / name
    if folder.exists():
        return folder
    import torch  # Slow to import, and seldom needed.

    torch.manual_seed(0)
    with whole_folder(folder) as partial, contextlib.redirect_stdout(sys.stderr):
        MAKERS[name](partial)
    return folder


def main() -> None:
    names = sys.argv[1:]
    if not names or not set(names) <= MAKERS.keys():
        sys.exit(f"usage: vision_models.py NAME...   (of {', '.join(MAKERS)})")
    for name in names:
        print(make(name))


if __name__ == "__main__":
    main()
