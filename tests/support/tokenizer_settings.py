"""Settings of tokenizer_config.json, and the tokens that transformers gives with them.

tests/real_models checks these against transformers, and tests/tasks checks ortune against them.
"""

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

from support import graphs

WORDS = ["<unk>", "<s>", "</s>", "red", "Red", "Ġred", "kite", "Ġkite", "é", "e", "<", "s", ">"]
WORDS += ["山", "川", "new", "old"]
LIMIT = 5
BERT = {"tokenizer_class": "BertTokenizer", "unk_token": "<unk>"}
BERT |= dict.fromkeys(("cls_token", "sep_token", "pad_token", "mask_token"), "<s>")
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
LLAMA = {"tokenizer_class": "LlamaTokenizerFast"}
FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)

# A text and its tokens, with the files that lead from one to the other.
CASES = {
    "as written": ("Red é", "<s> Red é", PLAIN),
    "lower case": ("Red é", "<s> red e", BERT | {"do_lower_case": True}),
    "the class's default": ("Red", "<s> red", BERT),
    "cased": ("Red é", "<s> Red é", BERT | {"do_lower_case": False}),
    "accents": ("Red é", "<s> red é", BERT | {"strip_accents": False}),
    "ideographs": ("山川", "<s> <unk>", BERT | {"tokenize_chinese_chars": False}),
    "a class that ignores case": ("Red", "<s> Red", PLAIN | {"do_lower_case": True}),
    "left": ("old red red red new", "<s> red red red new", PLAIN | {"truncation_side": "left"}),
    "end token": ("red " * 9, "<s> red red red </s>", LLAMA | {"add_eos_token": True}),
    "no start token": ("red", "red", LLAMA | {"add_bos_token": False}),
    "a class without one": ("red", "red", {"tokenizer_class": "GPTNeoXTokenizerFast"}),
    "a class that ignores the end": ("red", "<s> red", PLAIN | {"add_eos_token": True}),
    "an end token in the older file": (
        "red",
        "<s> red old",
        LLAMA | {"add_eos_token": True},
        {"eos_token": {"content": "old"}},
    ),
    "special tokens are whole": ("red<s>", "<s> red <s>", PLAIN),
    "or split": ("<s>", "<s> < s >", PLAIN | {"split_special_tokens": True}),
    "a further special token": (
        "redkite",
        "<s> red kite",
        PLAIN | {"additional_special_tokens": ["kite"]},
    ),
    "a further added token": (
        "redkite",
        "<s> red kite",
        PLAIN | {"added_tokens_decoder": {"6": FLAGS | {"content": "kite"}}},
    ),
    "bytes": ("red kite", "<s> red Ġkite", PLAIN | {"add_prefix_space": False}),
    "bytes after a space": ("red kite", "<s> Ġred Ġkite", PLAIN | {"add_prefix_space": True}),
}


def write(folder, name):
    """Returns the case's text and its ids."""
    text, tokens, settings, *older = CASES[name]
    tokenizer = Tokenizer(models.WordPiece({w: i for i, w in enumerate(WORDS)}, unk_token="<unk>"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if "add_prefix_space" in settings:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(
            add_prefix_space=not settings["add_prefix_space"]
        )
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    tokenizer.add_special_tokens([AddedToken(word, normalized=False) for word in WORDS[:3]])
    graphs.write_json(folder / "tokenizer_config.json", settings)
    tokenizer.save(str(folder / "tokenizer.json"))
    for special in older:
        graphs.write_json(folder / "special_tokens_map.json", special)
    return text, [WORDS.index(token) for token in tokens.split()]
