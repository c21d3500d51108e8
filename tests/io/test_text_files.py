import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pytest

from support import graphs
from support.texts import texts_read

LINES = ["first line", "", "é 🙂 third", "last"]
PLAIN = "".join(line + "\n" for line in LINES)
RECORDS = "".join(json.dumps({"id": 1, "text": line}, ensure_ascii=False) + "\n" for line in LINES)

SAVED_AS = {
    "clean": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text[:-1].encode(),
    "utf-16": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", ["texts.txt", "texts.JSONL"])
def test_however_it_was_saved(ortune, encoder, tmp_path, name, saved_as):
    # Long enough for characters and line endings to fall across the reader's chunks.
    repeats = 6000
    content = PLAIN if name.endswith("txt") else RECORDS
    (tmp_path / name).write_bytes(SAVED_AS[saved_as](content * repeats))
    ortune("embed", encoder, tmp_path / name, "-o", tmp_path / "v.npy")
    expected = np.tile(graphs.embed_reference(encoder, LINES, 512), (repeats, 1))
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), expected, atol=1e-5)


def test_json_lines_may_be_strings_blank_or_use_another_field(ortune, encoder):
    result = ortune.json("embed", encoder, "--field", "body", stdin='"a"\n\n  \n{"body": "b"}\n')
    expected = graphs.embed_reference(encoder, ["a", "b"], 512)
    np.testing.assert_allclose(result["embeddings"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.jsonl.gz", gzip.compress(b'"a"\n') + gzip.compress(b'"b"\n'), ["a", "b"]),
        ("a.csv.GZ", gzip.compress(b"id,text\n1,a\n"), ["a"]),
        ("a.gz", gzip.compress(b""), []),
        ("joined.txt", "a\n".encode("utf-8-sig") * 2, ["a", "a"]),
        ("a.txt", b"+/v8 a\n", ["+/v8 a"]),
        ("a.txt", b"a\r\r\nb\r\nc\nd\r", ["a", "b", "c", "d"]),
        ("a.txt", b"a\n\n b \n\n", ["a", "", " b ", ""]),
        ("a.txt", b'{a} b\n[1] c\n"d"\n{}\n', ["{a} b", "[1] c", '"d"', "{}"]),
        ("a.log", RECORDS.encode(), LINES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_texts_of_a_file(ortune, tmp_path, name, content, texts):
    (tmp_path / name).write_bytes(content)
    assert texts_read(ortune, tmp_path, tmp_path / name) == texts


def test_braces_are_kept_only_on_request(ortune, tmp_path):
    assert texts_read(ortune, tmp_path, stdin=RECORDS) == LINES
    kept = texts_read(ortune, tmp_path, "--input-format", "text", stdin=RECORDS)
    assert kept == RECORDS.splitlines()


def test_whatever_pythons_json_writes(ortune, tmp_path):
    texts = ["NaN", "cut \ud83d", "\ude00 cut", "\\ud83d 🙂", '"-Infinity\\']
    numbers = [float(word) for word in ("nan", "inf", "-inf")]
    records = "".join(json.dumps({"x": numbers, "text": text}) + "\n" for text in texts)
    expected = [
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts
    ]
    assert texts_read(ortune, tmp_path, stdin=records) == expected


def test_a_models_files_may_be_saved_by_powershell(ortune, encoder):
    graphs.declare(encoder)
    expected = ortune.json("embed", encoder, "--text", "a b")["embeddings"]
    for file in encoder.rglob("*.json"):
        file.write_text(file.read_text(), encoding="utf-16")
    assert ortune.json("embed", encoder, "--text", "a b")["embeddings"] == expected


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("xl/workbook.xml", content)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("pack", "called"),
    [
        (zipped, ".xlsx"),
        (lzma.compress, "xz"),
        (bz2.compress, "bzip2"),
        (lambda content: gzip.compress(content)[:-9], "ends too early"),
        (lambda content: gzip.compress(content, 0).replace(b"last", b"lost"), "data check"),
    ],
)
def test_other_formats_and_damage_are_named(ortune, encoder, tmp_path, pack, called):
    (tmp_path / "a.jsonl").write_bytes(pack(RECORDS.encode()))
    assert called in ortune.fails("invalid_input", "embed", encoder, tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.txt", "ok\ncafé\n".encode("latin-1"), 2, "UTF-8"),
        ("a.txt", "ok\n".encode("utf-16-le"), 1, "UTF-16"),
        ("a.txt", "ok\n\ud83d\nok".encode("utf-16", "surrogatepass"), 2, "UTF-16"),
        ("a.txt", b"a\nb\rc\n", 2, "carriage return"),
        ("a.txt", b"a\rb\n", 1, "carriage return"),
        ("a.txt", b'a\n{"text": "b"}\n', 2, "JSON object"),
        ("a.txt", b'{"body": "a"}\n', 1, "--field"),
        ("a.txt", b'[\n  {"text": "a"}\n]\n', 1, "jq -c"),
        ("a.txt", "ok\nno".encode("utf-16")[:-1], 2, "UTF-16"),
        ("a.txt", b"x" * (17 << 20), 1, "16 MB"),
        ("a.jsonl", b'"ok"\n\n{"text": "cut', 3, "not JSON"),
        ("a.jsonl", b'{"body": "a"}', 1, "only `body`"),
        ("a.jsonl", b'{"text": null}', 1, "not a string"),
        ("a.jsonl", b"[" * 100000, 1, "nested"),
        ("a.json", b'["a", "b"]', 1, "array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_line(ortune, encoder, tmp_path, name, content, line, cause):
    (tmp_path / name).write_bytes(content)
    error = ortune.fails("invalid_input", "embed", encoder, tmp_path / name)
    assert f"line {line} of" in error
    assert cause in error
