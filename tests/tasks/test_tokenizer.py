"""Token ids and decoded texts against Hugging Face `tokenizers`."""

import itertools
import json
import subprocess
import sys

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from support import graphs
from support.cli import ROOT
from support.tokenizing import (
    PUBLISHED,
    Comparison,
    published,
    published_path,
    random_texts,
    varied_texts,
)

STRATEGIES = ("longest_first", "only_first", "only_second")


@pytest.fixture
def compare(tmp_path):
    def start(settings):
        graphs.write_json(tmp_path / "tokenizer.json", settings)
        return Comparison(tmp_path / "tokenizer.json")

    return start


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(name):
    comparison = Comparison(published_path(name))
    comparison.encode(varied_texts(1000), decode=True).decode_random(500)
    for max_tokens in (4, 16, 512):
        comparison.encode(random_texts(200, 30) + random_texts(5, 3000), max_tokens)
    for strategy, max_tokens in itertools.product(STRATEGIES, (5, 24, 25)):
        comparison.encode_pairs(itertools.pairwise(random_texts(100, 12)), max_tokens, strategy)
    comparison.check()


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
    "cut on the left": {
        "truncation": {
            "direction": "Left",
            "max_length": 9,
            "strategy": "LongestFirst",
            "stride": 0,
        }
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_wordpiece_pipelines(compare, variant):
    texts = random_texts(500, 30)
    comparison = compare(published("minilm") | VARIANTS[variant]).encode(texts, 24)
    comparison.encode_pairs(itertools.pairwise(texts[:100]), 24).check()


def trained(model, trainer):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(random_texts(300, 30), trainer)
    return json.loads(tokenizer.to_str()) | {"added_tokens": []}


SPECIAL = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(0xF0))]
TRAINING = {"vocab_size": 600, "special_tokens": SPECIAL, "show_progress": False}


def small_bpe(**options):
    return trained(
        models.BPE(unk_token="<unk>"), trainers.BpeTrainer(limit_alphabet=80, **TRAINING, **options)
    )


@pytest.fixture(scope="module")
def unsplit():
    """Each character of each word is a token, and the last is marked: ids show every boundary."""
    characters = sorted({*"".join(random_texts(300, 30)), *map(chr, range(0x144))})
    tokens = ["<unk>", *characters, *(f"{character}</w>" for character in characters)]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    model = {"type": "BPE", "unk_token": "<unk>", "end_of_word_suffix": "</w>", "merges": []}
    added = [added_token("<s>", len(tokens)), added_token("york", len(tokens) + 1, normalized=True)]
    return {"added_tokens": added, "model": model | {"vocab": vocabulary}}


def added_token(content, number, **flags):
    unset = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    return {"id": number, "content": content} | unset | flags


def part(kind, **settings):
    return {"type": kind} | settings


def metaspace(scheme, split=True):
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def byte_level(**changes):
    return part("ByteLevel", add_prefix_space=False, trim_offsets=True) | changes


def split(pattern, behavior="Isolated", invert=False):
    return part("Split", pattern=pattern, behavior=behavior, invert=invert)


BEHAVIORS = ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")
WORD_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PRE_TOKENIZERS = [
    None,
    *(metaspace(*each) for each in itertools.product(("always", "first", "never"), (True, False))),
    byte_level(add_prefix_space=True),
    byte_level(use_regex=False),
    *(split({"String": " "}, *each) for each in itertools.product(BEHAVIORS, (False, True))),
    *(split({"Regex": each}) for each in (WORD_PATTERN, r"\w+|\d", r"[^\w\s]+", r"\W", "a*")),
    part("Punctuation", behavior="Contiguous"),
    part("Digits", individual_digits=True),
    part("Digits", individual_digits=False),
    part("CharDelimiterSplit", delimiter="a"),
    part("Sequence", pretokenizers=[part("WhitespaceSplit"), metaspace("first")]),
    part("Sequence", pretokenizers=[split({"Regex": WORD_PATTERN}), byte_level(use_regex=False)]),
]


def label(settings):
    return settings["type"] if settings else "none"


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=label)
def test_pre_tokenizers(compare, unsplit, pre_tokenizer):
    comparison = compare(unsplit | {"pre_tokenizer": pre_tokenizer})
    comparison.encode(random_texts(300, 30)).encode(random_texts(10, 1000), 20).check()


NORMALIZERS = [
    part("Replace", pattern={"String": "aa"}, content="b"),
    part("Replace", pattern={"Regex": " {2,}"}, content=" "),
    part("Replace", pattern={"Regex": r"\s+$"}, content=""),
    part("Strip", strip_left=True, strip_right=False),
    part("Strip", strip_left=False, strip_right=True),
    part("Prepend", prepend="▁"),
    part("Nmt"),
    part("ByteLevel"),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=label)
def test_normalizers(compare, unsplit, normalizer):
    settings = unsplit | {"normalizer": normalizer, "pre_tokenizer": metaspace("first")}
    compare(settings).encode(random_texts(300, 30), decode=True).check()


@pytest.mark.parametrize("flag", ["fuse_unk", "byte_fallback", "ignore_merges"])
@pytest.mark.parametrize(
    "marks", [{}, {"continuing_subword_prefix": "##"}], ids=["plain", "marked"]
)
def test_bpe_options(compare, flag, marks):
    settings = small_bpe(**marks)
    settings["model"][flag] = True
    del settings["model"]["merges"][-50:]
    compare(settings).encode(varied_texts(1000)).check()


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_unigram_options(compare, byte_fallback):
    settings = trained(models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **TRAINING))
    settings["model"]["byte_fallback"] = byte_fallback
    compare(settings).encode(varied_texts(1000)).check()


DECODERS = [
    None,
    part("BPEDecoder", suffix="a"),
    part("WordPiece", prefix="▁", cleanup=False),
    metaspace("first"),
    metaspace("never"),
    part(
        "Sequence",
        decoders=[
            part("Replace", pattern={"String": "▁"}, content=" "),
            part("ByteFallback"),
            part("Fuse"),
            part("Strip", content=" ", start=1, stop=0),
        ],
    ),
]


@pytest.mark.parametrize("decoder", DECODERS, ids=label)
def test_decoders(compare, decoder):
    settings = small_bpe() | {"decoder": decoder}
    settings["model"]["byte_fallback"] = True
    comparison = compare(settings).encode(filter(None, random_texts(200, 30)), decode=True)
    if label(decoder) != "BPEDecoder":  # In `tokenizers`, it panics when given no tokens.
        comparison.decode_random(300)
    comparison.check()


def test_a_sequence_of_post_processors(compare, unsplit):
    steps = [byte_level(), published("minilm")["post_processor"]]
    comparison = compare(unsplit | {"post_processor": part("Sequence", processors=steps)})
    comparison.encode(["a b"]).encode_pairs([("a b", "c"), ("", "")], 6).check()


@pytest.mark.parametrize("flag", ["normalized", "single_word", "lstrip", "rstrip", "special"])
def test_added_tokens(compare, unsplit, flag):
    # The ids are wrong on purpose, since `tokenizers` assigns its own.
    added = [added_token(text, 7, **{flag: True}) for text in ("New York", "new", "ello", "a")]
    settings = unsplit | {"added_tokens": added, "normalizer": part("Lowercase")}
    compare(settings).encode(random_texts(500, 30), decode=True).check()


def test_the_character_classes_are_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/unicode_classes.py"], text=True)
    assert made == (ROOT / "tests/tasks/unicode_classes.inc").read_text()
