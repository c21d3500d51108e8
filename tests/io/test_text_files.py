import json

import numpy as np
import pytest

from support import graphs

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


def test_json_read_as_plain_text_gets_a_warning(ortune, encoder):
    assert "--input-format jsonl" in ortune("embed", encoder, stdin=RECORDS).stderr


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.txt", "ok\ncafé\n".encode("latin-1"), 2, "UTF-8"),
        ("a.txt", "ok\n".encode("utf-16-le"), 1, "UTF-16"),
        ("a.txt", "ok\n".encode("utf-32"), 1, "UTF-32"),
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
