"""Prints src/tasks/text/tokenizer/unicode_classes.inc.

Hugging Face `tokenizers` classifies characters by an older Unicode version than any system library
does, and token ids must agree with it. So the classes are found by trying every code point on it.
"""

import sys
import textwrap
from collections.abc import Callable

from tokenizers import normalizers, pre_tokenizers


def ranges(belongs: Callable[[str], bool]) -> list[list[int]]:
    found: list[list[int]] = []
    for code in range(sys.maxunicode + 1):
        if 0xD800 <= code <= 0xDFFF or not belongs(chr(code)):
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


def main() -> None:
    clean, space_out, strip = map(
        bert_step, ("clean_text", "handle_chinese_chars", "strip_accents")
    )
    splitter = pre_tokenizers.BertPreTokenizer()

    def pieces(char: str) -> int:
        return len(splitter.pre_tokenize_str(f"a{char}a"))

    classes: dict[str, Callable[[str], bool]] = {
        "kControl": lambda char: clean(char) == "",
        "kIdeograph": lambda char: len(space_out(char)) == 3,
        "kAccent": lambda char: strip(char) == "",
        "kSpace": lambda char: pieces(char) == 2,
        "kPunctuation": lambda char: pieces(char) == 3,
    }
    print("// Written by scripts/unicode_classes.py. Do not edit.\n// clang-format off")
    for name, belongs in classes.items():
        items = " ".join(f"{{{first:#x},{last:#x}}}," for first, last in ranges(belongs))
        body = textwrap.fill(items, 100, initial_indent="    ", subsequent_indent="    ")
        print(f"constexpr auto {name} = std::to_array<Range>({{\n{body}\n}});")
    print("// clang-format on")


if __name__ == "__main__":
    main()
