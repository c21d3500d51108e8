import csv

import numpy as np
import pytest

from support import graphs
from support.texts import texts_read

TEXTS = ["plain", "a, b; c\td", 'say "hi"', "two\nlines", "", '"', " =x "]


@pytest.mark.parametrize(
    ("name", "encoding", "dialect"),
    [
        ("a.csv", "utf-8", {}),
        ("a.csv", "utf-8-sig", {"delimiter": ";"}),
        ("a.CSV", "utf-8", {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}),
        ("a.tsv", "utf-16", {"delimiter": "\t"}),
    ],
)
def test_what_pythons_csv_writes(ortune, encoder, tmp_path, name, encoding, dialect):
    with (tmp_path / name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(
            [("id", "Text", "note"), *((i, text, "x") for i, text in enumerate(TEXTS))]
        )
    result = ortune.json("embed", encoder, tmp_path / name)
    np.testing.assert_allclose(
        result["embeddings"], graphs.embed_reference(encoder, TEXTS, 512), atol=1e-5
    )
    notes = ortune.json("embed", encoder, tmp_path / name, "--field", "note")["embeddings"]
    assert notes == [notes[0]] * len(TEXTS)


def test_standard_input_and_excels_separator_line(ortune, encoder):
    result = ortune.json(
        "embed", encoder, "--input-format", "csv", stdin="sep=|\nid|text\n1|a,b\n\n"
    )
    np.testing.assert_allclose(
        result["embeddings"], graphs.embed_reference(encoder, ["a,b"], 512), atol=1e-5
    )


@pytest.mark.parametrize(
    ("content", "line", "expected"),
    [
        ("id,body\n1,a\n", 1, "`id`, `body`"),
        ("text,text\na,b\n", 1, "twice"),
        ("id,text\n1,a\n2,b, c\n", 3, "3 cells"),
        ("id,text\n1\n", 2, "1 cell"),
        ('id,text\n1,"a" b\n', 2, "after its closing quote"),
        ('id,text\n1,"open\n2,b\n', 2, "never closed"),
        ("text\na\n\nb\n", 3, "one column"),
        ("id,text,body\n1,,a\n2, ,b\n", 1, "empty in every row"),
        ("id,text\n1,a\r2,b\n", 2, "carriage return"),
        ('id\ttext\n1\t"a\n2\tb"\n3\tc\n', 2, "--input-format tabs"),
    ],
)
def test_a_row_that_does_not_fit_names_its_line(ortune, encoder, tmp_path, content, line, expected):
    (tmp_path / "a.csv").write_text(content)
    error = ortune.fails("invalid_input", "embed", encoder, tmp_path / "a.csv")
    assert expected in error
    assert f"line {line} " in error


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "id,text\n1,a\n\n  \n,\n2,b\n3,\n", ["a", "", "b", ""]),
        ("a.csv", "id,text\n1,a\n,\n,\n", ["a"]),
        ("a.csv", 'text\na\n""\nb\n\n\n', ["a", "", "b"]),
        ("a.csv", 'id, "text"\n1, "a, b"\n2, c\n', ["a, b", "c"]),
        ("a.csv", 'id,text\r1,"a\nb"\r2,c\r', ["a\nb", "c"]),
        ("a.csv", 'id,text\n1,"a\rb"\n', ["a\rb"]),
        ("a.tsv", "text\na, b\n", ["a, b"]),
        ("a.tab", "last, first\ttext\nx, y\ta\n", ["a"]),
        ("a.tsv", 'id\ttext\n1\t"a\tb\nc"\n', ["a\tb\nc"]),
    ],
)
def test_each_row_gives_one_text(ortune, tmp_path, name, content, texts):
    (tmp_path / name).write_text(content, newline="")
    assert texts_read(ortune, tmp_path, tmp_path / name) == texts


def test_tabs_without_quoting(ortune, tmp_path):
    rows = 'id\ttext\n1\t"a\n2\tb"\n3\t"c" d\n'
    texts = texts_read(ortune, tmp_path, "--input-format", "tabs", stdin=rows)
    assert texts == ['"a', 'b"', '"c" d']


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "id,text\n1,a\nTotal,\n2,\n"), ("a.txt", "a\nb\n\n\n")]
)
def test_the_first_empty_text_is_named(ortune, encoder, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    said = ortune("embed", encoder, tmp_path / name).stderr
    assert "warning: line 3 of" in said
    assert said.count("warning: line") == 1
