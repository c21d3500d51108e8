"""Prints tests/tasks/unicode_classes.inc.

Each part of Hugging Face `tokenizers` classifies characters by a Unicode version of its own, older
or newer than a system library's, and token ids must agree with it. This script finds its classes
by trying every code point on it. unicode_classes_test.cpp compares ortune's classes with them.
"""

import struct
import sys
import textwrap
from collections.abc import Callable

from tokenizers import normalizers, pre_tokenizers

# Surrogates are not characters, and planes 4 to 13 are empty.
CODES = [*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, sys.maxunicode + 1)]


def ranges(belongs: Callable[[str], bool]) -> list[list[int]]:
    found: list[list[int]] = []
    for code in CODES:
        if not belongs(chr(code)):
            continue
        if found and found[-1][1] == code - 1:
            found[-1][1] = code
        else:
            found.append([code, code])
    return found


def bert_step(step: str) -> Callable[[str], str]:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    normalizer = normalizers.BertNormalizer(**{name: name == step for name in steps})
    return lambda text: str(normalizer.normalize_str(text))


def extends_grapheme() -> Callable[[str], bool]:
    """A SentencePiece map with the one rule `a` to `x` replaces the whole grapheme of an `a`."""
    root, leaf = 256, 512
    node = root ^ ord("a")
    trie = [0] * 1024
    trie[0] = root << 10
    trie[node] = (node ^ leaf) << 10 | 1 << 8 | ord("a")
    trie[leaf] = 1 << 31
    normalizer = normalizers.Precompiled(struct.pack("<1025I", 4 * len(trie), *trie) + b"x\0")
    return lambda char: bool(normalizer.normalize_str(f"a{char}") == "x")


def joins(splitter: pre_tokenizers.PreTokenizer, before: str) -> Callable[[str], bool]:
    return lambda char: len(splitter.pre_tokenize_str(before + char + before)) == 1


def main() -> None:
    clean, space_out, strip = map(
        bert_step, ("clean_text", "handle_chinese_chars", "strip_accents")
    )
    splitter = pre_tokenizers.BertPreTokenizer()
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False)

    def pieces(char: str) -> int:
        return len(splitter.pre_tokenize_str(f"a{char}a"))

    classes: dict[str, Callable[[str], bool]] = {
        "kControl": lambda char: clean(char) == "",
        "kIdeograph": lambda char: len(space_out(char)) == 3,
        "kAccent": lambda char: strip(char) == "",
        "kSpace": lambda char: pieces(char) == 2,
        "kPunctuation": lambda char: pieces(char) == 3,
        "kWord": joins(pre_tokenizers.Whitespace(), "a"),
        "kLetter": joins(byte_level, "a"),
        "kNumber": joins(byte_level, "1"),
        "kExtender": extends_grapheme(),
    }
    print("// Written by scripts/unicode_classes.py. Do not edit.\n// clang-format off")
    for name, belongs in classes.items():
        items = " ".join(f"{{{first:#x},{last:#x}}}," for first, last in ranges(belongs))
        body = textwrap.fill(items, 100, initial_indent="    ", subsequent_indent="    ")
        print(f"constexpr auto {name} = std::to_array<Range>({{\n{body}\n}});")
    print("// clang-format on")


if __name__ == "__main__":
    main()
