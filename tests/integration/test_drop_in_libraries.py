"""fastembed and RapidOCR, unchanged, give the same answers on the drop-in."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from support.cli import SENTENCES
from support.drop_in import on_both

FASTEMBED = """
import sys
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

folder, texts = sys.argv[1], open(sys.argv[2]).read().splitlines()[:24]
TextEmbedding.add_custom_model("local", PoolingType.MEAN, True, ModelSource(hf="local"), dim=384)
model = TextEmbedding("local", specific_model_path=folder, cache_dir=folder, threads=2)
session, result = model.model.model, list(model.embed(texts, batch_size=8))
assert model.model.run_options is not None
"""

RAPIDOCR = """
import sys
from rapidocr import RapidOCR

engine = RapidOCR(params={"Det.limit_side_len": 160})
found = engine(sys.argv[1])
session, result = engine.text_rec.session.session, (found.txts, found.boxes, found.scores)
"""


def test_fastembed(ortune, minilm):
    ours, theirs = on_both(ortune, FASTEMBED, minilm, SENTENCES)
    assert np.shape(ours) == (24, 384)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_rapidocr(ortune, tmp_path):
    lines = ("Platform 9 closes at noon", "Total: 42.50")
    picture = Image.new("RGB", (480, 160), "white")
    font = ImageFont.load_default(32)
    ImageDraw.Draw(picture).multiline_text((20, 24), "\n".join(lines), "black", font, spacing=30)
    picture.save(tmp_path / "sign.png")
    ours, theirs = on_both(ortune, RAPIDOCR, tmp_path / "sign.png")
    assert ours[0] == theirs[0] == lines
    np.testing.assert_array_equal(ours[1], theirs[1])
    np.testing.assert_allclose(ours[2], theirs[2], atol=1e-4)
