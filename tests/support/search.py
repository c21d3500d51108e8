"""Tiny models for search, in their makers' layouts, and the answers that they should give.

All share one tokenizer, which has a token for each letter, digit and punctuation mark.
"""

import json
import string
import struct

import numpy as np
from onnx import TensorProto
from tokenizers import Tokenizer

from support import blocks, graphs

WIDTH, DIMENSIONS, HEADS, POSITIONS = 16, 8, 2, 512
REWRITES = ["--rewrite", "fuse", "--rewrite", "kernels"]
TAGS = ["O", "B-NAME", "I-NAME"]
MARKERS = {"pylate": ("[Q] ", "[D] "), "stanford": ("[unused0]", "[unused1]")}
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<|im_start|>", "<|im_end|>"]
ADDED = [*SPECIAL, *MARKERS["pylate"]]
ALPHANUMERIC = string.ascii_lowercase + string.digits
TOKENS = [
    *ADDED,
    *MARKERS["stanford"],
    *ALPHANUMERIC,
    *(f"##{each}" for each in ALPHANUMERIC),
    *string.punctuation,
    *("yes", "no", "the", "漢", "字"),
]
IDS = {token: i for i, token in enumerate(TOKENS)}


def message(role):
    return f'messages | selectattr("role", "eq", "{role}") | map(attribute="content") | first'


TEMPLATE = (
    f'{{%- set task = {message("system")} | default("find it") -%}}\n'
    f"<|im_start|>{{{{ task }}}}\nQ: {{{{ {message('query')} }}}}\n"
    f"D: {{{{ {message('document')} }}}}<|im_end|> answer:\n"
)


def templated(query, document, instruction="find it"):
    """What TEMPLATE makes of a pair."""
    return f"<|im_start|>{instruction}\nQ: {query}\nD: {document}<|im_end|> answer:"


def tokenizer_settings():
    settings = graphs.letter_tokenizer()
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    settings["added_tokens"] = [
        {"id": IDS[token], "content": token, "special": token in SPECIAL, **flags}
        for token in ADDED
    ]
    settings["normalizer"] = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": None,
        "lowercase": True,
    }
    settings["model"]["vocab"] = IDS
    return settings


def tokenizer(max_tokens=None):
    settings = tokenizer_settings()
    if max_tokens:
        return graphs.tokenizer_from(settings, max_tokens)
    return Tokenizer.from_str(json.dumps(settings))


def write_tokenizer(folder, **config):
    graphs.write_json(folder / "tokenizer.json", tokenizer_settings())
    named = {"pad_token": "[PAD]", "unk_token": "[UNK]", "mask_token": "[MASK]"}
    graphs.write_json(folder / "tokenizer_config.json", named | {"model_max_length": POSITIONS})
    graphs.write_json(folder / "config.json", {"hidden_size": WIDTH} | config)


def write_modules(folder, *types):
    """The first is the transformer. A name with no dot is one of sentence-transformers'."""
    listed = [
        {
            "path": f"{i}_{kind.split('.')[-1]}" if i else "",
            "type": kind if "." in kind else f"sentence_transformers.models.{kind}",
        }
        for i, kind in enumerate(types)
    ]
    graphs.write_json(folder / "modules.json", listed)


def write_layer(folder, config, arrays):
    graphs.write_json(folder / "config.json", config)
    header, data = {}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_dense(folder, weight, bias=None, activation="linear.Identity", **config):
    config |= {
        "in_features": weight.shape[1],
        "out_features": weight.shape[0],
        "bias": bias is not None,
        "activation_function": f"torch.nn.modules.{activation}",
    }
    biases = {} if bias is None else {"linear.bias": bias}
    write_layer(folder, config, {"linear.weight": weight} | biases)


class Transformer(blocks.Builder):
    """One layer with real attention. `states` are its hidden states."""

    def __init__(self, terms=None, causal=False, past=False):
        super().__init__(seed=1, opset=17)
        self.choose = lambda ways: ways[-1]  # Weights are initialisers, as in an export.
        self.inputs = [
            graphs.value(name, ["batch", "length"], graphs.INT64)
            for name in ("input_ids", "attention_mask")
        ]
        self.outputs = []
        self.table = self.constant(self.normal(terms or len(TOKENS), WIDTH))
        steps = self.Range(0, self.Gather(self.Shape("input_ids"), 1), 1)
        if past:
            self.inputs.append(graphs.value("position_ids", ["batch", "length"], graphs.INT64))
        places = self.Gather(self.normal(POSITIONS, WIDTH), "position_ids" if past else steps)
        x = self.norm(self.Add(self.Gather(self.table, "input_ids"), places))
        hidden = self.Equal(self.Unsqueeze("attention_mask", [1, 2]), 0)
        if causal:
            hidden = self.Or(hidden, self.Greater(steps, self.Unsqueeze(steps, [1])))
        x = self.norm(self.Add(self.attend(x, hidden, past), x))
        inner = blocks.gelu(self, self.linear(x, WIDTH, 2 * WIDTH))
        self.states = self.norm(self.Add(self.linear(inner, 2 * WIDTH, WIDTH), x))

    def norm(self, x):
        return self.LayerNormalization(x, 1 + self.normal(WIDTH) / 4, self.normal(WIDTH) / 4)

    def heads(self, x):
        split = self.Reshape(self.linear(x, WIDTH, WIDTH), [0, 0, HEADS, WIDTH // HEADS])
        return self.Transpose(split, perm=[0, 2, 1, 3])

    def with_past(self, x, name):
        shape = ["batch", HEADS, "past_sequence_length", WIDTH // HEADS]
        self.inputs.append(graphs.value(f"past_key_values.0.{name}", shape))
        whole = self.Concat(f"past_key_values.0.{name}", x, axis=2)
        return self.give(whole, f"present.0.{name}", ["batch", HEADS, "total", WIDTH // HEADS])

    def attend(self, x, hidden, past):
        queries, keys, values = self.heads(x), self.heads(x), self.heads(x)
        if past:
            keys, values = self.with_past(keys, "key"), self.with_past(values, "value")
        scores = self.Mul(self.MatMul(queries, self.Transpose(keys, perm=[0, 1, 3, 2])), 0.1)
        bias = self.Mul(self.Cast(hidden, to=TensorProto.FLOAT), blocks.LOWEST)
        context = self.MatMul(self.Softmax(self.Add(scores, bias), axis=-1), values)
        merged = self.Reshape(self.Transpose(context, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        return self.linear(merged, WIDTH, WIDTH)

    def give(self, value, name, shape):
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if each == value else each for each in names]
        self.outputs.insert(0, graphs.value(name, shape))
        return name

    def finish(self, folder, value, name, width):
        self.give(value, name, ["batch", "length", width])
        graphs.save(folder / "model.onnx", self.nodes, self.inputs, self.outputs, self.weights, 17)


def run(folder, ids, mask=None):
    """The first output for one text, by Python ONNX Runtime."""
    session = blocks.load(folder / "model.onnx", optimise=False)
    feed = {
        "input_ids": np.array([ids]),
        "attention_mask": np.array([mask or [1] * len(ids)]),
        "position_ids": np.arange(len(ids))[None],
    }
    empty = np.zeros((1, HEADS, 0, WIDTH // HEADS), np.float32)
    return session.run(None, {x.name: feed.get(x.name, empty) for x in session.get_inputs()})[0][0]


PROJECTION = graphs.normal(DIMENSIONS, WIDTH, seed=3)


def colbert(folder, layout="pylate", **settings):
    """`layout` is pylate, stanford, fastembed or next-plaid, and `settings` go in its file.

    Only PyLate's keeps the projection outside the graph.
    """
    net = Transformer()
    write_tokenizer(folder, architectures=["HF_ColBERT" if layout == "fastembed" else "BertModel"])
    if layout == "pylate":
        net.finish(folder, net.states, "last_hidden_state", WIDTH)
        write_modules(folder, "Transformer", "pylate.models.Dense.Dense")
        write_dense(folder / "1_Dense", PROJECTION)
        usual = {"model_type": "ColBERT", "similarity_fn_name": "MaxSim"}
        graphs.write_json(folder / "config_sentence_transformers.json", usual | settings)
        return folder
    net.finish(folder, net.MatMul(net.states, PROJECTION.T.copy()), "output", DIMENSIONS)
    if layout == "stanford":
        graphs.write_json(folder / "artifact.metadata", {"dim": DIMENSIONS} | settings)
    if layout == "next-plaid":
        usual = {"model_type": "ColBERT", "do_query_expansion": False}
        graphs.write_json(folder / "onnx_config.json", usual | settings)
    return folder


def token_vectors(folder, text, marker, length, expand=0, attend=False, skip=()):
    """What ColBERT makes of a text. `marker` and `skip` are tokens, and `expand` is a length."""
    ids = tokenizer(length - bool(marker)).encode(text).ids
    ids[1:1] = [IDS[marker]] if marker else []
    filler = max(0, expand - len(ids))
    mask = [1] * len(ids) + [int(attend)] * filler
    ids += [IDS["[MASK]"]] * filler
    vectors = run(folder, ids, mask)[[TOKENS[each] not in skip for each in ids]]
    if vectors.shape[1] == WIDTH:
        vectors = vectors @ PROJECTION.T
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def query_vectors(folder, text):
    """For colbert() with no arguments, as are the next two."""
    return token_vectors(folder, text, "[Q] ", 32, expand=32)


def document_vectors(folder, text):
    return token_vectors(folder, text, "[D] ", 180, skip=set(string.punctuation))


def max_sim(folder, query, documents):
    asked = query_vectors(folder, query)
    return [(asked @ document_vectors(folder, each).T).max(axis=1).sum() for each in documents]


def splade(folder, terms=300, tied=False, pooling="max", activation="relu", declared=True):
    """Unless `declared`, it is a plain export of a masked language model."""
    net = Transformer(terms)
    matrix = net.Transpose(net.table, perm=[1, 0]) if tied else net.normal(WIDTH, terms)
    logits = net.Add(net.MatMul(net.states, matrix), net.normal(terms) - 4)
    net.finish(folder, logits, "logits", terms)
    write_tokenizer(folder, architectures=["BertForMaskedLM"])
    if declared:
        write_modules(folder, "MLMTransformer", "SpladePooling")
        config = {"pooling_strategy": pooling, "activation_function": activation}
        graphs.write_json(folder / "1_SpladePooling/config.json", config)
        kind = {"model_type": "SparseEncoder"}
        graphs.write_json(folder / "config_sentence_transformers.json", kind)
    return folder


def term_weights(folder, texts, pool=np.max, logarithms=1):
    """SPLADE's vectors, with their zeros."""
    rows = []
    for text in texts:
        weights = np.maximum(run(folder, tokenizer(POSITIONS).encode(text).ids), 0)
        for _ in range(logarithms):
            weights = np.log1p(weights)
        rows.append(pool(weights, axis=0))
    return np.stack(rows)


def causal_reranker(folder, template=TEMPLATE, past=False, model_type="qwen3", answers=None):
    """`answers` are the tokens for true and false. With no `template`, it is a plain export."""
    net = Transformer(causal=True, past=past)
    logits = net.MatMul(net.states, net.Transpose(net.table, perm=[1, 0]))
    net.finish(folder, logits, "logits", len(TOKENS))
    write_tokenizer(folder, model_type=model_type, architectures=["Qwen3ForCausalLM"])
    if template:
        (folder / "chat_template.jinja").write_text(template)
        write_modules(folder, "Transformer", "LogitScore")
        ids = [IDS[each] for each in answers or ("yes", "no")]
        config = dict(zip(("true_token_id", "false_token_id"), ids, strict=False))
        graphs.write_json(folder / "1_LogitScore/config.json", config)
        kind = {"model_type": "CrossEncoder"}
        graphs.write_json(folder / "config_sentence_transformers.json", kind)
    return folder


def encoder(folder):
    """A plain export, which gives hidden states."""
    net = Transformer()
    net.finish(folder, net.states, "last_hidden_state", WIDTH)
    write_tokenizer(folder)
    return folder


def tagger(folder):
    """It gives logits over TAGS for each token, which no task reads."""
    net = Transformer()
    net.finish(folder, net.linear(net.states, WIDTH, len(TAGS)), "logits", len(TAGS))
    labels = dict(enumerate(TAGS))
    write_tokenizer(folder, architectures=["BertForTokenClassification"], id2label=labels)
    return folder


def embedded(ortune, model, texts, *flags):
    return ortune.json("embed", model, *(f"--text={text}" for text in texts), *flags)["embeddings"]


def ranked(ortune, model, query, documents, *flags):
    """The results in the order of the documents."""
    given = (f"--text={text}" for text in documents)
    results = ortune.json("rerank", model, "--query", query, *given, *flags)["results"]
    scores = [each["score"] for each in results]
    assert scores == sorted(scores, reverse=True)
    return sorted(results, key=lambda each: each["index"])


def assert_same_lists(actual, expected):
    """Each text has an array of its own length."""
    assert [len(each) for each in actual] == [len(each) for each in expected]
    np.testing.assert_allclose(np.concatenate(actual), np.concatenate(expected), atol=1e-4)


def per_text(array, offsets):
    assert (offsets[0], offsets[-1]) == (0, len(array))
    return np.split(array, offsets[1:-1])


def assert_same_terms(vectors, expected):
    """`vectors` are pairs of indices and values, and `expected` has the zeros too."""
    table = np.zeros_like(expected)
    for row, (indices, values) in zip(table, vectors, strict=True):
        assert list(indices) == sorted(set(indices))
        assert 0 not in values
        row[indices] = values
    np.testing.assert_allclose(table, expected, atol=1e-4)
