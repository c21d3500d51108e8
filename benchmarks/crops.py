"""Varied crops of scikit-image's sample pictures, for tests and benchmarks of image models.

Many show no ImageNet class, so their margins are small: a hard test for lower precision.

    python benchmarks/crops.py FOLDER [COUNT]
"""

import importlib.resources
import random
import sys
from pathlib import Path

from PIL import Image, ImageOps

# Those that come in the package itself, so nothing is downloaded.
PICTURES = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "coins.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "retina.jpg",
    "rocket.jpg",
]


def _crop(picture: Image.Image, draw: random.Random) -> Image.Image:
    side = min(picture.size) * draw.uniform(0.45, 1)
    stretch = draw.uniform(0.87, 1.15)
    width = min(picture.width, round(side * stretch))
    height = min(picture.height, round(side / stretch))
    left, top = draw.randint(0, picture.width - width), draw.randint(0, picture.height - height)
    crop = picture.crop((left, top, left + width, top + height))
    return ImageOps.mirror(crop) if draw.random() < 0.5 else crop


def write(folder: Path, count: int = 600, seed: int = 0) -> list[Path]:
    """Writes the same JPEG files each time. Any run of them covers the pictures evenly."""
    source = Path(str(importlib.resources.files("skimage"))) / "data"
    pictures = [Image.open(source / name).convert("RGB") for name in PICTURES]
    draw = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:04}.jpg" for index in range(count)]
    order: list[Image.Image] = []
    for path in paths:
        order = order or draw.sample(pictures, len(pictures))
        _crop(order.pop(), draw).save(path, quality=92)
    return paths


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: crops.py FOLDER [COUNT]")
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
