"""Token ids against Hugging Face `tokenizers`."""

import json
import random
import subprocess
import sys

import pytest

from support import graphs
from support.cli import BUILD, ROOT

FRAGMENTS = [
    *[
        "hello",
        "World",
        "unaffable",
        "DON'T",
        "e-mail",
        "3.14",
        "x_y",
        "foo::bar()",
        "İ",
        "ß",
        "ǅ",
        "ΟΔΟΣ",
        "ﬁ",
        "①",
        "Å",
        "é",
    ],
    *[
        "中文",
        "ひらがな",
        "한글",
        "עברית",
        "ไทย",
        "हिन्दी",
        "👍🏽",
        "́",
        "̣̇",
        "[SEP]",
        "[sep]",
        "[MASK]",
        "[CLS",
        "new",
        "york",
    ],
    *" \t\n\r\x00\x0b\x1f\x85\xa0\u200b\u2028\u3000\ufeff\ufffd",
    *[" "] * 12,
    "new york",
    "a" * 100,
]


def random_texts(count, longest):
    rng = random.Random(0)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(longest))) for _ in range(count)]


@pytest.fixture
def settings(minilm_folder):
    return json.loads((minilm_folder / "tokenizer.json").read_text())


@pytest.fixture
def check(ortune, encoder, tmp_path):
    def compare(settings, texts, max_tokens=512):
        graphs.write_json(encoder / "tokenizer.json", settings)
        corpus = graphs.write_texts(tmp_path / "texts.jsonl", texts)
        command = [BUILD / "bin/ortune-token-ids", encoder, corpus, str(max_tokens)]
        lines = subprocess.check_output(command, env=ortune.env, text=True).splitlines()
        tokenizer = graphs.tokenizer_from(settings, max_tokens)
        wrong = [
            text
            for text, line in zip(texts, lines, strict=True)
            if list(map(int, line.split())) != list(tokenizer.encode(text).ids)
        ]
        assert wrong[:5] == []

    return compare


def test_every_code_point(check, settings):
    codes = [code for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
    words = [f"a{chr(code)}b" for code in codes]
    check(settings, [" ".join(words[i : i + 64]) for i in range(0, len(words), 64)])


@pytest.mark.parametrize("max_tokens", [3, 16, 512])
def test_mixed_texts_at_any_length_limit(check, settings, max_tokens):
    check(settings, random_texts(3000, 30) + random_texts(100, 3000), max_tokens)


def bert(**changes):
    flags = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    return {"normalizer": {"type": "BertNormalizer", "lowercase": True} | flags | changes}


def steps(*names):
    return {"normalizer": {"type": "Sequence", "normalizers": [{"type": name} for name in names]}}


ROBERTA = {"cls": ["[CLS]", 101], "sep": ["[SEP]", 102], "trim_offsets": True}
VARIANTS = {
    "cased": bert(lowercase=False),
    "accents kept": bert(strip_accents=False),
    "raw": bert(clean_text=False, handle_chinese_chars=False),
    "no normalizer": {"normalizer": None},
    "nfd": steps("NFD", "Lowercase", "StripAccents"),
    "nfc": steps("NFC"),
    "nfkc": steps("NFKC", "Lowercase"),
    "whitespace": {"pre_tokenizer": {"type": "Whitespace"}},
    "whitespace split": {"pre_tokenizer": {"type": "WhitespaceSplit"}},
    "no template": {"post_processor": None},
    "roberta": {
        "post_processor": {"type": "RobertaProcessing", "add_prefix_space": False} | ROBERTA
    },
    "cut on the left": {"truncation": {"direction": "Left"}},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_wordpiece_pipelines(check, settings, variant):
    check(settings | VARIANTS[variant], random_texts(1500, 30), 24)


@pytest.mark.parametrize("flag", ["normalized", "single_word", "lstrip", "rstrip"])
def test_added_tokens(check, settings, flag):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    for content in ("New York", "new york", "ello"):
        if content != "new york" or flag != "normalized":
            identity = {"id": len(settings["added_tokens"]) - 5 + 30522, "content": content}
            settings["added_tokens"].append(flags | identity | {flag: True})
    check(settings, random_texts(1500, 30))


@pytest.mark.parametrize(
    ("part", "kind"),
    [("model", "BPE"), ("normalizer", "Precompiled"), ("pre_tokenizer", "ByteLevel")],
)
def test_an_unsupported_part_is_refused_by_name(ortune, encoder, part, kind):
    graphs.write_json(
        encoder / "tokenizer.json", graphs.letter_tokenizer() | {part: {"type": kind}}
    )
    assert f"`{kind}`" in ortune.fails("unsupported", "embed", encoder, "--text", "a")


def test_the_character_classes_are_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/unicode_classes.py"], text=True)
    assert made == (ROOT / "src/tasks/text/tokenizer/unicode_classes.inc").read_text()
