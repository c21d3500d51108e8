"""Tokenizer files that are damaged, or beyond what ortune reads."""

import base64
import copy
import json
import random

import pytest

from support import graphs
from support.tokenizing import ask, published

ENCODE = {"text": "ab " + "a" * 50 + " é中 [CLS]", "max_tokens": 64}
BPE = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1.5], ["ab", -2e0]]}


@pytest.fixture
def attempt(tmp_path):
    def run(content, request=ENCODE):
        if isinstance(content, dict):
            content = json.dumps(graphs.letter_tokenizer() | content).encode()
        (tmp_path / "tokenizer.json").write_bytes(content)
        return ask(tmp_path / "tokenizer.json", [request])[0]

    return run


def replace(pattern, content=""):
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def charsmap(data):
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(data).decode()}


@pytest.mark.parametrize(
    ("part", "kind"),
    [
        ("model", "WordLevel"),
        ("normalizer", "Future"),
        ("pre_tokenizer", "UnicodeScripts"),
        ("post_processor", "Future"),
    ],
)
def test_an_unsupported_part_is_refused_by_name(ortune, encoder, part, kind):
    graphs.write_json(
        encoder / "tokenizer.json", graphs.letter_tokenizer() | {part: {"type": kind}}
    )
    assert f"`{kind}`" in ortune.fails("unsupported", "embed", encoder, "--text", "a")


def test_an_unsupported_decoder_stops_only_decoding(attempt):
    assert attempt({"decoder": {"type": "CTC"}}) == attempt({})
    assert "`CTC`" in attempt({"decoder": {"type": "CTC"}}, {"ids": [5]})["message"]


@pytest.mark.parametrize("pattern", ["(", r"\h", "[a[b]]", "[a-z&&b]", "(?m).", "a{,2}"])
def test_an_expression_that_pcre2_would_misread_is_refused(attempt, pattern):
    reply = attempt({"normalizer": replace(pattern)})
    assert reply["error"] == "unsupported"
    assert pattern in reply["message"]


def test_a_piece_that_would_make_the_search_endless_is_refused(attempt):
    wordpiece = graphs.letter_tokenizer()["model"] | {"max_input_chars_per_word": 10**6}
    wordpiece["vocab"]["a" * 2000] = 99
    for model in (wordpiece, UNIGRAM | {"vocab": [["a" * 2000, 0]]}):
        assert "1024 bytes" in attempt({"model": model})["message"]


DAMAGED = {
    "end of input": b"",
    "'model' not found": b"{}",
    "nested": b"[" * 100_000,
    "given twice": b'{"model": {"vocab": [["a", 0]], "vocab": {"a": 9}}}',
    "missing or empty": {"model": BPE | {"vocab": {}}},
    "no id for `a`": {"model": BPE | {"vocab": {"a": -1}}},
    "no id for `b`": {"model": BPE | {"vocab": {"b": 1 << 31}}},
    "`merges` needs `ba`": {"model": BPE | {"merges": [["b", "a"]]}},
    "not two tokens": {"model": BPE | {"merges": ["ab"]}},
    "`unk_token` needs": {"model": BPE | {"unk_token": "?"}},
    "a token and a score": {"model": UNIGRAM | {"vocab": [["a"]]}},
    "tokens and scores": {"model": UNIGRAM | {"vocab": {"a": 0}}},
    "`unk_id` is beyond": {"model": UNIGRAM | {"unk_id": 3}},
    "no `unk_id`": {"model": UNIGRAM | {"unk_id": None}},
    "precompiled_charsmap": {"normalizer": charsmap(b"\xff\xff\xff\x7f")},
    "is damaged": {"normalizer": charsmap(b"\4\0\0\0\xff\xff\xff\xff")},
    "not one character": {"pre_tokenizer": {"type": "Metaspace", "replacement": ""}},
    "in `normalizer`": {"normalizer": {"type": "Strip"}},
    "not an id": {"padding": {"pad_id": 1e30}},
    "match limit": {"normalizer": replace("(a|aa)+$")},
    "times as long": {"normalizer": {"type": "Sequence", "normalizers": [replace("a", "aa")] * 99}},
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_is_explained(attempt, cause):
    reply = attempt(DAMAGED[cause])
    assert reply["error"] == "invalid_model"
    assert cause in reply["message"]


def test_a_byte_order_mark_and_windows_line_ends_are_read(attempt):
    text = json.dumps(graphs.letter_tokenizer(), indent=2).replace("\n", "\r\n")
    assert attempt(text.encode("utf-8-sig")) == attempt({})


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize(("name", "model"), [("whisper", BPE), ("xlm-roberta", UNIGRAM)])
def test_no_wrong_value_crashes(attempt, name, model):
    """`ask` fails on a signal, and on any exception other than an Error."""
    rng = random.Random(0)
    settings = published(name) | {"model": model}
    del settings["added_tokens"][2:]
    for _ in range(60):
        changed = copy.deepcopy(settings)
        parent, key = rng.choice(list(places(changed)))
        parent[key] = rng.choice([None, -1, 1 << 40, 0.5, "", "x", True, [], [[]], {}])
        attempt(changed)
