"""Decoding, against Pillow."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image, ImageDraw, ImageOps

from support import pictures
from support.cli import require
from support.pictures import SIDE

PICTURE = pictures.picture(37, 29)


@pytest.fixture
def centre(tmp_path):
    """A model that gets the pixels in the centre as they are."""
    config = {"size": SIDE, "do_resize": False, "do_center_crop": True, "crop_size": SIDE}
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
        for kind in ("JPEG", "PNG", "WEBP", "TIFF")[: 4 if orientation < 9 else 3]:
            yield f"turned{orientation}.{kind}", encoded(PICTURE, kind, exif=exif)

    for kind, modes in {
        "WEBP": "RGB RGBA",
        "BMP": "RGB RGBA L 1",
        "TIFF": "RGB RGBA L LA 1",
    }.items():
        for mode in modes.split():
            yield f"{mode}.{kind}", encoded(translucent.convert(mode), kind)
    for kind in ("BMP", "TIFF", "GIF"):
        yield f"palette.{kind}", encoded(PICTURE.quantize(200), kind)
    yield "lossless.webp", encoded(PICTURE, "WEBP", lossless=True)
    yield "plain.gif", encoded(PICTURE.quantize(20), "GIF", interlace=False, transparency=3)
    for method in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"):
        yield f"{method}.tif", encoded(PICTURE, "TIFF", compression=method)
    yield "fax.tif", encoded(PICTURE.convert("1"), "TIFF", compression="group4")
    yield "big.tif", encoded(PICTURE, "TIFF", big_tiff=True)
    for kind in ("WEBP", "GIF", "TIFF", "PNG"):
        later = [pictures.picture(37, 29, seed=1)]
        yield f"frames.{kind}", encoded(PICTURE, kind, save_all=True, append_images=later)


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
    for name in ("deep.png", "deep.tif"):
        Image.fromarray(np.array(grey) * np.uint16(257)).save(tmp_path / name)
        (seen,) = pictures.seen_by(ortune, centre, tmp_path / name)
        np.testing.assert_array_equal(seen, centre_of(np.array(grey.convert("RGB"))))


def test_other_decoders_come_close_to_pillow(ortune, centre, tmp_path):
    smooth = pictures.picture(4, 4).resize((320, 256), Image.Resampling.BICUBIC)
    Image.merge("CMYK", [*smooth.split(), smooth.getchannel(0)]).save(tmp_path / "inks.tif")
    smooth.save(tmp_path / "full.avif", subsampling="4:4:4")
    smooth.save(tmp_path / "limited.avif", range="limited")
    smooth.save(tmp_path / "frames.avif", save_all=True, append_images=[smooth.rotate(180)])
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        smooth.save(tmp_path / f"turned{orientation}.avif", exif=exif)
    files = sorted(tmp_path.glob("*.*"))
    for path, actual in zip(files, pictures.seen_by(ortune, centre, *files), strict=True):
        expected = np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        # Where colour is stored at half size, the libraries enlarge it differently.
        tolerance = 1 if path.name in ("inks.tif", "full.avif") else 8
        np.testing.assert_allclose(actual, centre_of(expected), atol=tolerance, err_msg=path.name)

    smooth.save(tmp_path / "source.png")
    encode = [require("heif-enc"), "-q", "95", tmp_path / "source.png", "-o", tmp_path / "a.heic"]
    subprocess.run(encode, check=True, capture_output=True)
    (seen,) = pictures.seen_by(ortune, centre, tmp_path / "a.heic")
    np.testing.assert_allclose(seen, centre_of(np.array(smooth)), atol=8)


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
def test_a_drawing_that_only_alpha_holds_stays_visible(ortune, centre, tmp_path, ink, paper):
    drawing = Image.new("RGBA", (SIDE, SIDE), (ink, ink, ink, 0))
    ImageDraw.Draw(drawing).line((0, 0, SIDE, 9), (ink, ink, ink, 255), 3)
    files = [tmp_path / f"drawing.{kind}" for kind in ("png", "webp", "tiff")]
    for path in files:
        drawing.save(path, lossless=True, exact=True)
    expected = Image.alpha_composite(Image.new("RGBA", drawing.size, (paper,) * 3), drawing)
    for seen in pictures.seen_by(ortune, centre, *files):
        np.testing.assert_array_equal(seen, np.array(expected.convert("RGB")).ravel())


def test_a_folder_names_what_it_leaves_out(ortune, centre, tmp_path):
    folder = pictures.save_all(tmp_path / "images", [PICTURE])
    (folder / "link").symlink_to(pictures.save_all(tmp_path / "more", [PICTURE]))
    PICTURE.save(folder / ".hidden.png")
    PICTURE.save(folder / "camera.nef", "TIFF")
    (folder / "logo.svg").write_text("<svg/>")
    names = [str(folder / name) for name in (".hidden.png", "camera.nef", "link", "logo.svg")]
    document = ortune.json("classify", centre, folder)
    assert (document["images"], document["left_out"]) == (1, names)
    notice = ortune("classify", centre, folder).stderr
    assert all(name in notice for name in names)


def test_bad_files_are_named_and_the_others_are_classified(ortune, centre, tmp_path):
    jpeg, whole = encoded(PICTURE, "JPEG"), encoded(PICTURE, "PNG")
    gif = encoded(PICTURE, "GIF")
    size_at = jpeg.index(b"\xff\xc0") + 5
    bad = {
        "empty.jpg": (b"", "empty"),
        "text.png": (b"not a picture", "not a JPEG"),
        "drawing.png": (b'<svg><image href="good.png"/></svg>', "not a JPEG"),
        "floats.tif": (encoded(PICTURE.convert("F"), "TIFF"), "no set range"),
        "short.webp": (encoded(PICTURE, "WEBP")[:-100], "cut short"),
        "short.gif": (encoded(PICTURE, "GIF")[:-100], "cut short"),
        "short.bmp": (encoded(PICTURE, "BMP")[:-100], "not enough data"),
        "short.tif": (encoded(PICTURE, "TIFF")[:-100], "Read error"),
        "short.avif": (encoded(PICTURE, "AVIF")[:-100], "end of file"),
        "wide.gif": (gif[:6] + b"\xff" * 4 + gif[10:], "120 million"),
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
