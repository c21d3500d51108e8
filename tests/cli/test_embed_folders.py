"""`embed` on folders, in chunks, and with a record's own fields."""

import csv
import itertools
import json
import os
import random
import subprocess

import numpy as np
import pytest

from support import graphs, search
from support.cli import require

LIMIT = 512


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its vectors depend on each token and on their order."""
    folder = search.encoder(tmp_path_factory.mktemp("model"))
    return graphs.declare(folder, "mean_tokens", LIMIT)


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def files_of(result, folder):
    return [os.path.relpath(each["file"], folder) for each in result["origins"]]


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_vectors_of(model, vectors, texts):
    tokenizer = search.tokenizer(LIMIT)
    expected = [search.run(model, tokenizer.encode(text).ids).mean(axis=0) for text in texts]
    np.testing.assert_allclose(vectors, expected, atol=1e-4)


def git(folder, *args):
    """No settings of the user's or the system's count."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "HOME": str(folder.parent)}
    return subprocess.check_output([require("git"), "-C", folder, *args], env=env).decode()


def seen_by_git(folder):
    listed = git(folder, "ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1]
    return sorted(name for name in listed if not name.endswith(".gitignore"))


FOLDERS = ["a", "b", "ab", "a b", "doc.c"]
FILES = [
    *("x", "y", "x.c", "y.c", "X.C", "xy.h", "x1", "é", "ab"),
    *("#x", "!x", "x ", " x", "*", "[x]", "x?", "x\\", "-", "]", "^"),
]
PATTERNS = [
    *("x", "/x", "x/", "a", "a/", "/a/", "a/b", "a/b/", "a/x", "b/*", "*/x", "/*/x.c", "a//x"),
    *("*", "*/", "/*", "*.c", "*.c/", "/*.c", "x*", "*y*", "?", "??", "x?", "a?x", "a*x"),
    *("**", "**/", "/**", "**/x", "**/b/x", "a/**", "a/**/", "a/**/x", "**/b/**", "a/**/**/x"),
    *("**.c", "x**", "a/**.c", "a/***/x", "***/x", "a**b", "**/*.c", "a/**/*", "**/a/"),
    *("[xy]", "[!x]", "[^x]", "[a-x].c", "x[0-9]", "[]]", "[!]]", "[x-]", "[-x]", "[x^]", "[x"),
    *("x[[:digit:]]", "[[:upper:]].*", "[[:punct:]]", "[[:no:]]", "a[/]x", "a[!b]x", "[\\]]"),
    *("[é]", "é", "[!a-z][!a-z]"),
    *("#x", "\\#x", "\\!x", "\\*", "\\[x]", "x\\?", "\\x", "x\\", "x\\\\", "a\\/x", "a\\ b"),
    *("x ", "x   ", "x\\ ", "x\\  ", " x", "a b", "a/ ", "x\t", "x\r", "", "/", "!", "./x"),
]


def test_each_kind_of_pattern_means_what_it_does_to_git(ortune, model, tree):
    git(tree, "init", "-q")
    sample = tree.parent / "sample"
    sample.write_text("a")
    names = [*FILES, *(f"{folder}/x" for folder in ("a", "a/b", "a/b/a", "b", "a b", "doc.c"))]
    for number, pattern in enumerate(PATTERNS):
        write(tree, {f"{number}/.gitignore": pattern + "\n"})
        for name in (*names, "a/x.c", "a/b/y.c"):
            (tree / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(sample, tree / str(number) / name)
    read = files_of(ortune.json("embed", model, tree, "--dimensions", 1), tree)
    differences = (name.split("/", 1) for name in set(read) ^ set(seen_by_git(tree)))
    assert not sorted((PATTERNS[int(number)], name) for number, name in differences)


def grow(folder, choices, depth):
    rules = choices.choices(PATTERNS, k=choices.randint(0, 4))
    rules += [f"!{each}" for each in choices.choices(PATTERNS, k=choices.randint(0, 4))]
    choices.shuffle(rules)
    ending = choices.choice(["\n", "\r\n"])
    start = choices.choice(["", "\ufeff"])
    write(folder, dict.fromkeys(choices.sample(FILES[:8], 3) + choices.sample(FILES[9:], 2), "a"))
    write(folder, {".gitignore": start + ending.join(rules)})
    for name in choices.sample(FOLDERS, 2 if depth else 0):
        grow(folder / name, choices, depth - 1)


def test_nested_rules_and_negations_agree_with_git_on_a_random_tree(ortune, model, tree):
    git(tree, "init", "-q")
    choices = random.Random(0)
    for number in range(24):
        grow(tree / f"part/{number}", choices, depth=2)
    rules = {".gitignore": "/part/1*/x\n*.h\n", "part/.gitignore": "!/2*/*.h\n3/\n"}
    write(tree, rules | {".git/info/exclude": "y.c\n", "x": "a"})
    # In a subfolder, the rules of the folders above it hold too.
    for folder in (tree, tree / "part"):
        result = ortune.json("embed", model, folder, "--dimensions", 1)
        assert sorted(files_of(result, folder)) == seen_by_git(folder)
        assert min(result["files"], result["left_out"]["ignored"]) > 100


def test_what_is_read_and_what_is_left_out(ortune, model, tree):
    text = "int é;\nreturn 1;\n"
    read = {
        "a/bom.c": text.encode("utf-8-sig"),
        "a/crlf.c": text.replace("\n", "\r\n"),
        "a/plain.c": text,
        "cr.c": text.replace("\n", "\r"),
        "utf16.c": text.encode("utf-16"),
        "z unended": text[:-1],
    }
    binary = {"image.png": b"\x89PNG\r\n\x1a\n\0\0", "late.bin": b"a" * 9000 + b"\0"}
    others = {"empty": "", "blank": " \n\t\n", "latin.c": text.encode("latin-1"), "a/x.log": "a"}
    hidden = {".gitignore": "*.log", ".env": "a", ".secret/a": "a", ".secret/b": "a"}
    write(tree, read | binary | others | hidden)
    (tree / "link.c").symlink_to("cr.c")
    (tree / "loop").symlink_to(".")
    (tree / "dangling").symlink_to("absent")
    os.mkfifo(tree / "pipe")

    ran = ortune("embed", model, tree, "--json")
    result = json.loads(ran.stdout)
    assert files_of(result, tree) == list(read)
    assert {(each["start_line"], each["end_line"]) for each in result["origins"]} == {(1, 2)}
    assert_vectors_of(model, result["embeddings"], [text] * len(read))
    assert result["files"] == len(read)
    assert result["left_out"] == {"binary": 2, "blank": 2, "failed": 1, "hidden": 7, "ignored": 1}
    assert "2 binary" in ran.stderr
    assert "latin.c" in ran.stderr


def test_a_folder_with_nothing_to_read(ortune, model, tree):
    assert "no files" in ortune.fails("not_found", "embed", model, tree)
    write(tree, {"a.bin": b"\0"})
    assert "1 binary" in ortune.fails("not_found", "embed", model, tree)


@pytest.mark.parametrize("output", ["index.jsonl", "index.npy", None])
def test_an_output_inside_the_folder_is_not_read(ortune, model, tree, output):
    # The last is reached long after the first lines are written.
    write(tree, {f"a{number:03}": "a" for number in range(300)})
    for _ in range(2):
        if output:
            assert ortune.json("embed", model, tree, "-o", tree / output)["files"] == 300
            continue
        with (tree / "out").open("w") as stdout, (tree / "said").open("w") as stderr:
            assert (
                ortune.start("embed", model, tree, "-v", stdout=stdout, stderr=stderr).wait() == 0
            )
        assert len(lines_of((tree / "out").read_text())) == 300
        assert "left out" not in (tree / "said").read_text()


def source_code():
    choices = random.Random(0)
    lines = []
    for number in range(8):
        body = [f"    x = y({'a, ' * choices.randint(0, 6)})" for _ in range(choices.randint(1, 7))]
        lines += [f"def f{number}():", *body, *[""] * choices.randint(1, 3)]
    return lines


@pytest.mark.parametrize("overlap", [0, 20])
def test_chunks_are_whole_lines_that_fit(ortune, model, tree, overlap):
    lines = source_code()
    write(tree, {"a.py": "\r\n".join(lines), "b.py": "\n\n\nb\n"})
    result = ortune.json("embed", model, tree, "--chunk", 64, "--overlap", overlap)
    assert result["truncated"] == 0
    *names, last = files_of(result, tree)
    assert (set(names), last, result["origins"][-1]["end_line"]) == ({"a.py"}, "b.py", 4)
    spans = [range(each["start_line"] - 1, each["end_line"]) for each in result["origins"][:-1]]
    assert {i for i, line in enumerate(lines) if line} <= {i for span in spans for i in span}

    def text(span):
        return "\n".join(lines[i] for i in span)

    def tokens(span):
        return len(search.tokenizer().encode(text(span)).ids)

    assert_vectors_of(model, result["embeddings"][:-1], map(text, spans))
    assert max(map(tokens, spans)) <= 64
    assert np.mean([tokens(span) for span in spans[:-1]]) > 40
    shared = [tokens(range(b.start, a.stop)) - 2 for a, b in itertools.pairwise(spans)]
    assert overlap / 2 <= max(shared) <= overlap
    assert [span.stop for span in spans] == sorted({span.stop for span in spans})


def test_a_line_that_is_too_long_is_cut_inside(ortune, model, tree):
    write(tree, {"a.js": "a\n" + "x=1;" * 300 + "\nb\n"})
    assert ortune.json("embed", model, tree)["truncated"] == 1
    # More than the model takes means what it takes.
    result = ortune.json("embed", model, tree, "--chunk", 10_000)
    spans = [(each["start_line"], each["end_line"]) for each in result["origins"]]
    assert (spans[0][0], spans[1], spans[-1][1], result["truncated"]) == (1, (2, 2), 3, 0)
    assert result["tokens"] == 1202 + 2 * len(spans)


@pytest.mark.parametrize("overlap", [0, 8])
def test_long_records_are_chunked_and_say_where(ortune, model, tmp_path, overlap):
    texts = ["Où est la gare? " * 12, "", "漢字かな🚉" * 30, "short", "a b c\nd e f\n" * 8]
    records = tmp_path / "records.jsonl"
    records.write_text(
        "".join(json.dumps({"id": f"r{i}", "text": text}) + "\n" for i, text in enumerate(texts))
    )
    ran = ortune("embed", model, records, "--chunk", 32, "--overlap", overlap, "--keep", "id")
    lines = lines_of(ran.stdout)
    assert [line["index"] for line in lines] == list(range(len(lines)))
    assert {(line["record"], line["id"]) for line in lines} == {(i, f"r{i}") for i in range(5)}
    pieces = [texts[line["record"]][line["start"] : line["end"]] for line in lines]
    assert max(len(search.tokenizer().encode(piece).ids) for piece in pieces) <= 32
    assert_vectors_of(model, [line["embedding"] for line in lines], pieces)
    for record, text in enumerate(texts):
        own = [line for line in lines if line["record"] == record]
        covered = [i for line in own for i in range(line["start"], line["end"])]
        assert {i for i, letter in enumerate(text) if letter.strip()} <= set(covered)
        assert overlap or len(covered) == len(set(covered))
        assert [line["start_line"] for line in own] == [
            text.count("\n", 0, line["start"]) + 1 for line in own
        ]


def test_chunks_of_a_colbert_model_leave_room_for_its_marker(ortune, tree, tmp_path):
    model = search.colbert(tmp_path / "colbert", document_length=24)
    write(tree, {"a": "a\n" * 100})
    result = ortune.json("embed", model, tree, "--chunk", 24, "-o", tmp_path / "index.npz")
    assert result["truncated"] == 0
    origins = lines_of((tmp_path / "index.origins.jsonl").read_text())
    lengths = np.diff(np.load(tmp_path / "index.npz")["offsets"]).tolist()
    assert lengths == [each["end_line"] - each["start_line"] + 4 for each in origins]
    assert (max(lengths), sum(lengths)) == (24, 100 + 3 * len(lengths))


def test_keep_copies_members_and_columns(ortune, model, tmp_path):
    kept = [{"id": 2**63 + 1, "more": {"a": [1.5, None]}}, {"id": 'é "b"\n', "more": None}]
    records = tmp_path / "records.jsonl"
    records.write_text(
        "".join(json.dumps(each | {"text": "a", "other": 1}) + "\n" for each in kept)
    )
    lines = lines_of(ortune("embed", model, records, "--keep", "id", "--keep", "more").stdout)
    assert_vectors_of(model, [line.pop("embedding") for line in lines], ["a", "a"])
    assert lines == [{"index": i} | each for i, each in enumerate(kept)]

    rows = [{"id": "007", "text": "a, b"}, {"id": 'x,"y"\nz', "text": "c"}]
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    command = ["embed", model, tmp_path / "table.csv", "--keep", "id", "--keep", "text"]
    result = ortune.json(*command, "-o", tmp_path / "index.npy")
    assert result["origins_file"] == str(tmp_path / "index.origins.jsonl")
    origins = lines_of((tmp_path / "index.origins.jsonl").read_text())
    assert origins == [{"index": i} | row for i, row in enumerate(rows)]
    assert_vectors_of(model, np.load(tmp_path / "index.npy"), ["a, b", "c"])
    assert "`absent`" in ortune.fails("invalid_input", *command, "--keep", "absent")


def test_keep_copies_a_large_float_but_no_integer_that_would_be_rounded(ortune, model, tmp_path):
    records = tmp_path / "records.jsonl"
    records.write_text('{"text": "a", "n": 6.02e23}')
    assert lines_of(ortune("embed", model, records, "--keep", "n").stdout)[0]["n"] == 6.02e23
    records.write_text(json.dumps({"text": "a", "n": 2**70 + 1}))
    assert "as a string" in ortune.fails("invalid_input", "embed", model, records, "--keep", "n")


def test_origins_never_describe_older_vectors(ortune, model, tree, tmp_path):
    write(tree, {"a": "a", "b": "b"})
    ortune("embed", model, tree, "-o", tmp_path / "index.npy")
    ortune("embed", model, "--text", "c", "-o", tmp_path / "index.npy")
    assert lines_of((tmp_path / "index.origins.jsonl").read_text()) == [{"index": 0}]


def test_an_earlier_index_is_not_indexed(ortune, model, tree):
    write(tree, {"a": "a", "records.jsonl": '{"index":0,"text":"b"}'})
    for output in ("first.jsonl", "second.npy"):
        ortune("embed", model, tree, "-o", tree / output)
    assert files_of(ortune.json("embed", model, tree), tree) == ["a", "records.jsonl"]


def test_tune_measures_the_chunks_that_embed_would_make(ortune, model, tree):
    write(tree, {".gitignore": "*.log", "run.log": "c", "deep/er/a.py": "a b\n" * 40, "b.py": "b"})
    chunks = ortune.json("embed", model, tree, "--chunk", 16)["origins"]
    assert len(chunks) > 4
    report = ortune("tune", model, "--inputs", tree, "--chunk", 16, "--budget", "1s").stdout
    assert f"{len(chunks)} real texts" in report


def test_whole_takes_a_named_file_as_one_text(ortune, model, tree):
    files = {"a.txt": "a\nb\nc\n", "b.jsonl": '{"text": "a"}\n'}
    write(tree, files | {"c.bin": b"\0"})
    paths = [tree / name for name in files]
    assert "origins_file" not in ortune.json("embed", model, *paths, "-o", tree / "lines.npy")
    assert len(np.load(tree / "lines.npy")) == 4
    ortune("embed", model, *paths, "--whole", "-o", tree / "whole.npy")
    assert_vectors_of(model, np.load(tree / "whole.npy"), files.values())
    assert lines_of((tree / "whole.origins.jsonl").read_text()) == [
        {"index": 0, "file": str(paths[0]), "start_line": 1, "end_line": 3},
        {"index": 1, "file": str(paths[1]), "start_line": 1, "end_line": 1},
    ]
    assert "binary" in ortune.fails("invalid_input", "embed", model, tree / "c.bin", "--whole")


def test_flags_that_do_not_go_together(ortune, model, tree):
    records = graphs.write_texts(tree / "records.jsonl", ["a"])
    for words, *flags in (
        ("--chunk", records, "--overlap", 4),
        ("use 7 or more", records, "--chunk", 3),
        ("use 15 or fewer", records, "--chunk", 32, "--overlap", 16),
        ("for records", tree, "--keep", "id"),
        ("`index`", records, "--keep", "index"),
        ("`start`", records, "--keep", "start", "--chunk", 32),
        ("no name", "-", "--whole"),
    ):
        assert words in ortune.fails("invalid_argument", "embed", model, *flags)
