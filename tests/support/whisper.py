"""A small generated model in the shape of Optimum's Whisper, and a plain way to decode with it."""

import numpy as np
import onnx
import onnxruntime
import soundfile
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, decoders, models

from support.graphs import INT64, normal, value, write_json

RATE, HOP, BANDS = 16_000, 160, 80
LAYERS, HEADS, SIZE = 2, 2, 8
WIDTH = HEADS * SIZE
AUDIO_POSITIONS, TEXT_POSITIONS = 100, 64
WINDOW = AUDIO_POSITIONS * 2 * HOP  # Two seconds, so that long audio is short.

WORDS = [f"w{number}" for number in range(40)] + ["<b>", "&", "-->", "\x1b[0m"]
SPECIAL = ["endoftext", "startoftranscript", "en", "fr", "de", "translate", "transcribe"]
SPECIAL += ["startofprev", "nospeech", "notimestamps"]
IDS = {name: number for number, name in enumerate(WORDS + SPECIAL)}
END, START, FIRST_TIME = IDS["endoftext"], IDS["startoftranscript"], len(IDS)
VOCABULARY = FIRST_TIME + AUDIO_POSITIONS + 1
SUPPRESSED = [IDS["w1"], IDS["w2"], *range(START, FIRST_TIME)]
SUPPRESSED_FIRST = [IDS["w3"], END]
CACHE = [(layer, kind) for layer in range(LAYERS) for kind in ("key", "value")]


class Builder:
    def __init__(self, weights, prefix):
        self.weights, self.prefix, self.nodes = weights, prefix, []

    def __call__(self, op, *inputs, name=None, **attributes):
        name = name or f"{self.prefix}{len(self.nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [name], **attributes))
        return name

    def constant(self, array):
        name = f"constant{len(self.weights)}"
        self.weights[name] = np.asarray(array)
        return name

    def weight(self, name, *shape, scale=0.5):
        self.weights.setdefault(name, normal(*shape, seed=list(name.encode())) * scale)
        return name

    def heads(self, x, weight, name=None):
        projected = self("MatMul", x, self.weight(weight, WIDTH, WIDTH))
        split = self("Reshape", projected, [0, 0, HEADS, SIZE])
        return self("Transpose", split, perm=[0, 2, 1, 3], name=name)

    def attend(self, x, weight, keys, values, mask=None):
        scaled = self("Mul", self("Transpose", keys, perm=[0, 1, 3, 2]), np.float32(0.3))
        scores = self("MatMul", self.heads(x, weight), scaled)
        scores = self("Add", scores, mask) if mask else scores
        mixed = self("MatMul", self("Softmax", scores, axis=-1), values)
        joined = self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        return self("Tanh", self("Add", x, joined))


def cache_values(prefix, part):
    shape = ["batch", HEADS, f"{prefix}_{part}_length", SIZE]
    return [value(f"{prefix}.{layer}.{part}.{kind}", shape) for layer, kind in CACHE]


def decoder_body(weights, past, script, prefix=""):
    """Its nodes and outputs, whose names start with `prefix`."""
    op = Builder(weights, f"{prefix}node")
    count = op("Gather", op("Shape", "input_ids"), 1)
    first = op("Gather", op("Shape", "past_key_values.0.decoder.key"), 2) if past else 0
    positions = op("Range", first, op("Add", first, count), 1)
    x = op("Gather", op.weight("tokens", VOCABULARY, WIDTH), "input_ids")
    x = op("Add", x, op("Gather", op.weight("places", TEXT_POSITIONS, WIDTH), positions))
    future = np.triu(np.full((TEXT_POSITIONS, TEXT_POSITIONS), -1e9, np.float32), 1)
    mask = None if past else op("Gather", op("Gather", future, positions), positions, axis=1)
    for layer in range(LAYERS):
        own, heard = [], []
        for kind in ("key", "value"):
            text, audio = f"{layer}.decoder.{kind}", f"{layer}.encoder.{kind}"
            name = f"{prefix}present.{text}"
            if past:
                fresh = op.heads(x, text)
                own.append(op("Concat", f"past_key_values.{text}", fresh, axis=2, name=name))
                heard.append(f"past_key_values.{audio}")
            else:
                own.append(op.heads(x, text, name))
                heard.append(op.heads("encoder_hidden_states", audio, f"{prefix}present.{audio}"))
        x = op.attend(op.attend(x, f"{layer}.self", *own, mask), f"{layer}.cross", *heard)
    logits = op(
        "MatMul", x, op.weight("head", WIDTH, VOCABULARY, scale=2 if script.min() < 0 else 0.01)
    )
    weights["script"] = script
    op("Add", logits, op("Gather", "script", positions), name=f"{prefix}logits")
    outputs = [value(f"{prefix}logits", ["batch", "tokens", VOCABULARY])]
    outputs += cache_values(f"{prefix}present", "decoder")
    if past and prefix:  # A merged decoder's branches have the same outputs.
        for output in cache_values(f"{prefix}present", "encoder"):
            op("Identity", np.zeros((0, HEADS, 1, SIZE), np.float32), name=output.name)
    if prefix or not past:
        outputs += cache_values(f"{prefix}present", "encoder")
    return op.nodes, outputs


def save(path, nodes, inputs, outputs, weights):
    stored = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, stored)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def write_encoder(path):
    op = Builder({}, "node")
    frames = op("Transpose", "input_features", perm=[0, 2, 1])
    pairs = op("Reshape", frames, [0, AUDIO_POSITIONS, 2 * BANDS])
    op("Tanh", op("MatMul", pairs, op.weight("w", 2 * BANDS, WIDTH)), name="last_hidden_state")
    features = value("input_features", ["batch", BANDS, 2 * AUDIO_POSITIONS])
    hidden = value("last_hidden_state", ["batch", AUDIO_POSITIONS, WIDTH])
    save(path, op.nodes, [features], [hidden], op.weights)


def write_decoders(folder, script):
    ids = value("input_ids", ["batch", "tokens"], INT64)
    hidden = value("encoder_hidden_states", ["batch", "frames", WIDTH])
    pasts = cache_values("past_key_values", "decoder") + cache_values("past_key_values", "encoder")
    for name, inputs in (("decoder_with_past", [ids, *pasts]), ("decoder", [ids, hidden])):
        weights = {}
        nodes, outputs = decoder_body(weights, name != "decoder", script)
        save(folder / f"{name}_model.onnx", nodes, inputs, outputs, weights)
    weights, branches = {}, {}
    for name in ("then_branch", "else_branch"):
        nodes, own = decoder_body(weights, name == "then_branch", script, f"{name}.")
        branches[name] = helper.make_graph(nodes, name, [], own)
    choice = helper.make_node("If", ["use_cache_branch"], [o.name for o in outputs], **branches)
    inputs = [ids, hidden, *pasts, value("use_cache_branch", [1], TensorProto.BOOL)]
    save(folder / "decoder_model_merged.onnx", [choice], inputs, outputs, weights)


def bias_for(script):
    """Row N favours what `script` has at N: a token's name, a time, or several with their weights.

    With no script, only words are likely, and the end grows likelier as the text goes on.
    """
    bias = np.zeros((TEXT_POSITIONS, VOCABULARY), np.float32)
    if script is None:
        bias[:, IDS["w39"] + 1 :] = -100
        bias[0, IDS["en"] : IDS["translate"]] = 0
        bias[:, END] = np.arange(TEXT_POSITIONS) * 0.8 - 6
        return bias
    bias[len(script) :, END] = 1000
    for row, entry in enumerate(script):
        for token, weight in (entry if isinstance(entry, dict) else {entry: 1000}).items():
            bias[row, IDS[token] if token in IDS else FIRST_TIME + round(token * 50)] = weight
    return bias


def write(folder, script=None, multilingual=True):
    (folder / "onnx").mkdir(parents=True)
    write_encoder(folder / "onnx/encoder_model.onnx")
    write_decoders(folder / "onnx", bias_for(script))
    vocabulary = {"Ġ" + word.replace("\x1b", "ě"): IDS[word] for word in WORDS}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in SPECIAL])
    tokenizer.save(str(folder / "tokenizer.json"))
    sizes = {"d_model": WIDTH, "decoder_layers": LAYERS, "decoder_attention_heads": HEADS}
    sizes |= {"max_source_positions": AUDIO_POSITIONS, "max_target_positions": TEXT_POSITIONS}
    sizes |= {"vocab_size": VOCABULARY, "num_mel_bins": BANDS}
    write_json(folder / "config.json", {"model_type": "whisper"} | sizes)
    rules = {"suppress_tokens": SUPPRESSED, "begin_suppress_tokens": SUPPRESSED_FIRST}
    rules |= {"is_multilingual": multilingual, "max_initial_timestamp_index": 50}
    write_json(folder / "generation_config.json", rules)
    return folder


def babble(seconds, seed=0, rate=RATE):
    """Chords that swell and fade. It is the same sound at any rate."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    sound = np.zeros_like(time)
    for hertz, pace, phase in random.uniform((100, 0.5, 0), (3000, 1.5, 3), (12, 3)):
        sound += np.sin(2 * np.pi * hertz * time) * np.sin(np.pi * pace * time + phase) ** 8
    return sound / 16


def write_clip(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def mel_filters(bands, size):
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    return np.array([np.interp(hertz, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners])


def log_mel(samples):
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), 200, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters(BANDS, 400) @ power.T, 1e-10))
    return ((np.maximum(levels, levels.max() - 8) + 4) / 4).astype(np.float32)


class Reference:
    """Greedy decoding with no cache: Python ONNX Runtime reads all tokens again at each step."""

    def __init__(self, folder):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.encoder, self.decoder = (
            onnxruntime.InferenceSession(str(folder / f"onnx/{name}_model.onnx"), options)
            for name in ("encoder", "decoder")
        )

    def __call__(self, path, language=None, task="transcribe"):
        features = log_mel(soundfile.read(path)[0])[None]
        hidden = self.encoder.run(None, {"input_features": features})[0]

        def logits_after(tokens):
            feed = {"input_ids": np.array([tokens]), "encoder_hidden_states": hidden}
            return self.decoder.run(["logits"], feed)[0][0, -1]

        opening = logits_after([START])
        language = language or max(("en", "fr", "de"), key=lambda code: opening[IDS[code]])
        prompt, said = [START, IDS[language], IDS[task], IDS["notimestamps"]], []
        while True:
            logits = logits_after(prompt + said)
            logits[SUPPRESSED + ([] if said else SUPPRESSED_FIRST)] = -np.inf
            if logits.argmax() == END:
                return " ".join(WORDS[token] for token in said), language
            said.append(int(logits.argmax()))
