"""Published tokenizers, texts to try them on, and comparisons with Hugging Face `tokenizers`."""

import functools
import inspect
import json
import random
import subprocess
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer

from support.cli import BUILD, CACHE, SENTENCES

PUBLISHED = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "whisper": "openai/whisper-tiny",
}
NO_LIMIT = 1 << 20

WORDS = (
    "hello World unaffable DON'T it's we'll they've I'd 'm 're e-mail 3.14 1111111 x_y foo::bar() "
    "..... ---- aaaaa İ ß ǅ ΟΔΟΣ ﬁ ① ½ ² Å é e\u0301 ª\u0301 ｶﾞ Ａ\u0308 ㍿ ﷺ 中文 ひらがな 한글 "
    "\u1112\u1161\u11ab עברית العربية \u0600\u0661 ไทย กำ हिन्दी क्षि 👍🏽 👨\u200d👩\u200d👧 "
    "🇫🇷 ❤\ufe0f "
    "™\ufe0f 1\ufe0f\u20e3 \u0301 \u0323\u0307 ▁ Ġ ## new york [SEP] [sep] [MASK] [CLS <s> </s> "
    "<mask> <pad> <unk> <|en|> <|0.00|> <|endoftext|> <|en <0x41>"
)
FRAGMENTS = [
    *WORDS.split(" "),
    *" \t\n\r\x00\x0b\x1f\x85\xa0\u180e\u200b\u2003\u2028\u3000\ufeff\ufffd",
    *[" "] * 20,
    "\r\n",
    "    ",
    "new york",
    "a" * 100,
]


def published_path(name):
    where = {"filename": "tokenizer.json", "cache_dir": CACHE / "tokenizers"}
    repository = PUBLISHED[name]
    return Path(try_to_load_from_cache(repository, **where) or hf_hub_download(repository, **where))


def published(name):
    return json.loads(published_path(name).read_bytes())


def random_texts(count, longest):
    rng = random.Random(0)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(longest))) for _ in range(count)]


@functools.cache
def varied_texts(count):
    """Distinct texts: prose, code, words of a hundred languages, fragments and stray characters."""
    rng = random.Random(0)
    pieces = [piece.replace("▁", " ") for piece, _ in published("xlm-roberta")["model"]["vocab"]]
    prose = SENTENCES.read_text().splitlines()
    code = inspect.getsource(inspect) + inspect.getsource(subprocess)

    def neighbours():
        start = rng.randrange(rng.choice([0x3400, 0x3400, 0x20000, 0x10FF80]))
        codes = [start + rng.randrange(128) for _ in range(rng.randrange(1, 12))]
        return "".join(chr(code) for code in codes if not 0xD800 <= code <= 0xDFFF)

    def some_code():
        start = rng.randrange(len(code))
        return code[start : start + rng.randrange(160)]

    makers = [
        lambda: rng.choice(prose),
        some_code,
        lambda: "".join(rng.choices(pieces, k=rng.randrange(12))),
        lambda: "".join(rng.choices(FRAGMENTS, k=rng.randrange(12))),
        lambda: rng.choice(FRAGMENTS) + chr(rng.randrange(0x300, 0x370)),
        neighbours,
    ]
    texts = {"": None}
    while len(texts) < count:
        texts["".join(make() for make in rng.choices(makers, k=rng.randrange(1, 5)))] = None
    return list(texts)


def ask(path, requests):
    """ortune's replies. If it cannot load the file, the only reply is the error."""
    result = subprocess.run(
        [BUILD / "bin/ortune-token-ids", path],
        input="".join(json.dumps(request) + "\n" for request in requests).encode(),
        capture_output=True,
        timeout=600,
        check=False,
    )
    assert result.returncode in (0, 1), result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


class Comparison:
    """Gathers requests and the replies of `tokenizers`, so that ortune loads the file once."""

    def __init__(self, path):
        self.path = path
        self.reference = Tokenizer.from_file(str(path))
        self.reference.no_padding()
        self.direction = (self.reference.truncation or {}).get("direction", "right")
        self.cases = []

    def encode(self, texts, max_tokens=NO_LIMIT, decode=False):
        self.reference.enable_truncation(max_tokens, direction=self.direction)
        for text in texts:
            ids = self.reference.encode(text).ids
            self.cases.append(({"text": text, "max_tokens": max_tokens}, ids))
            if decode:
                self.decode([ids])
        return self

    def encode_pairs(self, pairs, max_tokens, strategy="longest_first"):
        self.reference.enable_truncation(max_tokens, strategy=strategy, direction=self.direction)
        limits = {"max_tokens": max_tokens, "strategy": strategy}
        for first, second in pairs:
            try:
                encoding = self.reference.encode(first, second)
                expected = [encoding.ids, encoding.type_ids]
            except Exception as error:
                if "too short" not in str(error):
                    raise
                expected = "invalid_input"
            self.cases.append(({"text": first, "second": second} | limits, expected))
        return self

    def decode(self, lists):
        for ids in lists:
            texts = [self.reference.decode(ids, skip_special_tokens=skip) for skip in (False, True)]
            self.cases.append(({"ids": ids}, texts))
        return self

    def decode_random(self, count):
        """Low ids are bytes and special tokens, and the highest are added or have no token."""
        rng = random.Random(0)
        size = self.reference.get_vocab_size()
        spans = [range(300), range(size), range(max(size - 20, 0), size + 3)]
        return self.decode(
            [rng.choice(rng.choice(spans)) for _ in range(rng.randrange(12))] for _ in range(count)
        )

    def check(self):
        replies = ask(self.path, [request for request, _ in self.cases])
        assert len(replies) == len(self.cases), replies[:1]
        wrong = [
            (request, expected, reply)
            for (request, expected), reply in zip(self.cases, replies, strict=True)
            if (reply["error"] if isinstance(reply, dict) else reply) != expected
        ]
        assert not wrong, f"{len(wrong)} differ: {min(wrong, key=lambda case: len(str(case)))!a}"
