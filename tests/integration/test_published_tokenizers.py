"""The published tokenizers at full length, against Hugging Face `tokenizers`."""

import itertools
import sys

import pytest

from support.tokenizing import PUBLISHED, Comparison, published_path, varied_texts


@pytest.mark.parametrize("name", PUBLISHED)
def test_fifty_thousand_texts(name):
    texts = varied_texts(50_000)
    comparison = Comparison(published_path(name)).encode(texts, decode=True)
    comparison.encode_pairs(itertools.pairwise(texts[:5000]), 48).decode_random(5000).check()


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_code_point(name):
    codes = [code for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
    words = [f"a{chr(code)}b" for code in codes]
    texts = [" ".join(words[i : i + 64]) for i in range(0, len(words), 64)]
    Comparison(published_path(name)).encode(texts).check()
