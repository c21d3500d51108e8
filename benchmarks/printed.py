"""Pictures of printed text, as inputs of OCR models."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

LINE, PAGE = (320, 48), (640, 640)


def lines(texts: Iterable[str]) -> Iterator[Image.Image]:
    """The start of each text, in dark letters on light paper."""
    draw = random.Random(0)
    for text in texts:
        line = Image.new("L", LINE, draw.randint(200, 255))
        font = ImageFont.load_default(draw.randint(24, 36))
        words, ink = " ".join(text.split())[:40], draw.randint(0, 70)
        ImageDraw.Draw(line).text((4, LINE[1] // 2), words, ink, font, anchor="lm")
        yield line.convert("RGB")


def pages(backgrounds: Iterable[Path], texts: Iterable[str]) -> Iterator[Image.Image]:
    """Each background, with six of the texts on it."""
    draw, waiting = random.Random(0), lines(texts)
    for path in backgrounds:
        page = Image.open(path).resize(PAGE)
        for top in range(40, 600, 100):
            page.paste(next(waiting), (draw.randint(0, PAGE[0] - LINE[0]), top))
        yield page
