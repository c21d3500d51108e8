"""Decoding, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image, ImageOps

from support import pictures
from support.pictures import SIDE

PICTURE = pictures.picture(37, 29)


@pytest.fixture
def centre(tmp_path):
    """A model that gets the pixels in the centre as they are."""
    config = {"size": SIDE, "do_resize": False}
    shape = ("batch", SIDE, SIDE, 3)
    return pictures.mirror(tmp_path / "model", shape, TensorProto.UINT8, preprocessor_config=config)


def centre_of(pixels):
    top, left = ((side - SIDE) // 2 for side in pixels.shape[:2])
    return pixels[top : top + SIDE, left : left + SIDE].ravel()


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def png(width, height, depth, colour, rows, interlaced=False):
    """For the kinds that Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = (b"IHDR" + header, b"IDAT" + data, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in chunks
    )


def every_kind():
    pixels = np.array(PICTURE)
    translucent = Image.merge("RGBA", [*PICTURE.split(), PICTURE.getchannel(0)])
    for mode in ("RGB", "RGBA", "L", "LA", "1"):
        yield f"{mode}.png", encoded(translucent.convert(mode), "PNG")
    yield "palette.png", encoded(PICTURE.quantize(200), "PNG", transparency=3)
    yield "palette4.png", encoded(PICTURE.quantize(16), "PNG", bits=4)
    yield "deep.png", png(37, 29, 16, 2, (pixels * np.uint16(256) + 200).astype(">u2"))
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*adam7, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    yield "interlaced.png", png(37, 29, 8, 2, rows, interlaced=True)
    for mode in ("RGB", "L"):
        yield f"{mode}.jpg", encoded(PICTURE.convert(mode), "JPEG")
    yield "CMYK.jpg", encoded(Image.merge("CMYK", translucent.split()), "JPEG")
    yield "progressive.JPEG", encoded(PICTURE, "JPEG", progressive=True, subsampling=0)
    yield "a JPEG.png", encoded(PICTURE, "JPEG")
    yield "no extension", encoded(PICTURE, "PNG")
    for orientation in range(1, 10):
        exif = Image.Exif()
        exif[0x0112] = orientation
        exif.endian = "<>"[orientation % 2]
        for kind in ("JPEG", "PNG"):
            yield f"turned{orientation}.{kind}", encoded(PICTURE, kind, exif=exif)


def test_every_kind_of_file_has_the_pixels_that_pillow_reads(ortune, centre, tmp_path):
    folder = tmp_path / "images"
    folder.mkdir()
    for name, content in every_kind():
        (folder / name).write_bytes(content)
    seen = pictures.seen_by(ortune, centre, folder)
    for path, actual in zip(sorted(folder.iterdir()), seen, strict=True):
        expected = np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        np.testing.assert_array_equal(actual, centre_of(expected), err_msg=path.name)


def test_16_bits_of_grey_are_scaled(ortune, centre, tmp_path):
    grey = PICTURE.convert("L")
    Image.fromarray(np.array(grey) * np.uint16(257)).save(tmp_path / "deep.png")
    (seen,) = pictures.seen_by(ortune, centre, tmp_path / "deep.png")
    np.testing.assert_array_equal(seen, centre_of(np.array(grey.convert("RGB"))))


def test_bad_files_are_named_and_the_others_are_classified(ortune, centre, tmp_path):
    jpeg, whole = encoded(PICTURE, "JPEG"), encoded(PICTURE, "PNG")
    size_at = jpeg.index(b"\xff\xc0") + 5
    bad = {
        "empty.jpg": (b"", "empty"),
        "text.png": (b"not a picture", "neither"),
        "short.jpg": (jpeg[:-100], "Premature end"),
        "short.png": (whole[:-100], "cut short"),
        "flipped.png": (whole[:200] + bytes([whole[200] ^ 1]) + whole[201:], "IDAT"),
        "wide.png": (png(60000, 60000, 8, 2, []), "120 million"),
        "wide.jpg": (jpeg[:size_at] + b"\xf0\0\xf0\0" + jpeg[size_at + 4 :], "120 million"),
        "heavy.jpg": (jpeg, "500 MB"),
    }
    for name, (content, _) in bad.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "heavy.jpg").open("ab") as file:
        file.truncate(600_000_000)
    (tmp_path / "good.png").write_bytes(whole)
    names = ["good.png", *bad, "missing.jpg", "good.png"]
    command = ["classify", centre, *(tmp_path / name for name in names), "--batch", 3]

    document = ortune.json(*command, status=1)
    first, *failed, missing, last = document["results"]
    assert (document["images"], document["failed"]) == (2, len(bad) + 1)
    assert first == last
    assert missing["error"]["code"] == "not_found"
    for entry, (name, (_, cause)) in zip(failed, bad.items(), strict=True):
        assert entry["file"] == str(tmp_path / name)
        assert cause in entry["error"]["cause"]
    plain = ortune(*command, status=1)
    assert len(plain.stdout.splitlines()) == 2
    assert all(f"{name}`" in plain.stderr for name in names[1:-1])


def test_damage_anywhere_in_a_file_ends_in_a_result_or_an_error(ortune, centre, tmp_path):
    random = np.random.default_rng(0)
    folder = tmp_path / "images"
    folder.mkdir()
    for name, content in every_kind():
        for attempt in range(6):
            damaged = np.frombuffer(content, np.uint8).copy()
            damaged[random.integers(4, min(len(damaged), 60 << attempt), 2)] ^= 1 << attempt
            (folder / f"{attempt}{name}.png").write_bytes(damaged.tobytes())
    document = ortune.json("classify", centre, folder, status=1)
    assert document["images"] > 0
    assert document["images"] + document["failed"] == len(list(folder.iterdir()))
