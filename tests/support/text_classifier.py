"""A tiny text classifier, and the scores that it should give."""

import numpy as np

from support import graphs

LABELS = ["calm", "angry", "puzzled"]


def build(folder, labels=LABELS, problem_type=None, masked=True):
    """Its tokens are the letters. With `labels` a number, its config.json names no class."""
    named = not isinstance(labels, int)
    graphs.cross_encoder(folder, masked, len(labels) if named else labels)
    config = {"id2label": dict(enumerate(labels))} if named else {}
    graphs.write_json(folder / "config.json", config | {"problem_type": problem_type})
    return folder


def logits(folder, texts, max_tokens=512):
    """From Python ONNX Runtime, one text at a time. A text may be a pair."""
    tokenizer = graphs.tokenizer_from(graphs.letter_tokenizer(), max_tokens)
    rows = []
    for text in texts:
        encoding = tokenizer.encode(text) if isinstance(text, str) else tokenizer.encode(*text)
        ids, types = np.array([encoding.ids]), np.array([encoding.type_ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": types}
        rows.append(graphs.run_reference(folder / "model.onnx", feed)["logits"][0])
    return np.array(rows)


def softmax(rows):
    powers = np.exp(rows - rows.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def sigmoid(rows):
    return 1 / (1 + np.exp(-rows))


def table(results, key="score"):
    """`key` of each class of each result, by the class's index."""
    return np.array(
        [[c[key] for c in sorted(each["classes"], key=lambda c: c["index"])] for each in results]
    )
