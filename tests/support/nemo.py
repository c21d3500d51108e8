"""Small generated transducers and CTC models in each usual layout, and plain decoders for them."""

import numpy as np
import onnx
import onnxruntime
import soundfile
from onnx import TensorProto

from support import graphs
from support.graphs import INT64, value, write_json
from support.whisper import HOP, RATE, Builder, mel_filters, save

BANDS, WIDTH, HIDDEN, FACTOR, DURATIONS = 80, 24, 12, 4, 5
PIECES = ["<unk>", *(f"▁w{i}" for i in range(12)), "a", "b", "é", ".", "▁", "<blk>"]
BLANK, INT32 = len(PIECES) - 1, TensorProto.INT32
LAYOUTS = ["tdt", "rnnt", "joined_tdt", "joined_rnnt", "ctc", "wav2vec2"]
LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAON'"]
SIGNAL = [value("audio_signal", ["batch", BANDS, "time"]), value("length", ["batch"], INT64)]


def encode(op, name=None):
    kernel = op.weight("kernel", WIDTH, BANDS, FACTOR, scale=0.1)
    return op("Tanh", op("Conv", "audio_signal", kernel, strides=[FACTOR]), name=name)


def with_blanks(op, x, rows, columns, blank, name=None):
    """Logits in which the blank wins about half of the time."""
    bias = np.float32(np.arange(columns) == blank) * 5
    return op("Add", op("MatMul", x, op.weight("head", rows, columns, scale=1)), bias, name=name)


def predict(op, states):
    """A recurrent cell of two layers. It gives `[batch, hidden, 1]`."""
    embedded = op("Gather", op.weight("table", len(PIECES), HIDDEN, scale=1), "targets")
    mixed = op("MatMul", op("Add", *states), op.weight("mix", HIDDEN, HIDDEN, scale=0.3))
    state = op("Tanh", op("Add", mixed, op("Transpose", embedded, perm=[1, 0, 2])), name="next.0")
    op("Mul", op("Add", states[1], state), np.float32(0.5), name="next.1")
    op("Identity", "target_length", name="prednet_lengths")
    return op("Transpose", op("ReduceSum", state, [0]), perm=[1, 2, 0])


def join(op, predicted, durations):
    frame, said = (op("Transpose", each, perm=[0, 2, 1]) for each in ("encoder_outputs", predicted))
    both = op("Tanh", op("Add", op("MatMul", frame, op.weight("project", WIDTH, HIDDEN)), said))
    with_blanks(op, op("Unsqueeze", both, [1]), HIDDEN, len(PIECES) + durations, BLANK, "outputs")


def write_transducer(folder, joined, durations):
    op = Builder({}, "node")
    encode(op, "outputs")
    op("Div", "length", FACTOR, name="encoded_lengths")
    outputs = [value("outputs", ["batch", WIDTH, "frames"]), value("encoded_lengths", None, INT64)]
    save(folder / f"encoder{'-model' * joined}.onnx", op.nodes, SIGNAL, outputs, op.weights)

    states = ["input_states_1", "input_states_2"] if joined else ["states.1", "onnx::Slice_3"]
    inputs = [value("targets", ["batch", 1], INT32), value("target_length", ["batch"], INT32)]
    # The exports of sherpa-onnx fix the batch of one state.
    rows = ["batch", "batch" if joined or durations else 1]
    inputs += [value(name, [2, size, HIDDEN]) for name, size in zip(states, rows, strict=True)]
    outputs = [value("outputs", None), value("prednet_lengths", None, INT32)]
    outputs += [value("next.0", None), value("next.1", None)]
    frame = value("encoder_outputs", ["batch", WIDTH, 1])
    op = Builder({}, "node")
    predicted = predict(op, states)
    if joined:
        join(op, predicted, durations)
        save(folder / "decoder_joint-model.onnx", op.nodes, [frame, *inputs], outputs, op.weights)
        return
    op("Identity", predicted, name="outputs")
    save(folder / "decoder.onnx", op.nodes, inputs, outputs, op.weights)
    op = Builder({}, "node")
    join(op, "decoder_outputs", durations)
    inputs = [frame, value("decoder_outputs", ["batch", HIDDEN, 1])]
    save(folder / "joiner.onnx", op.nodes, inputs, outputs[:1], op.weights)


def write(folder, layout="tdt"):
    folder.mkdir(parents=True)
    op = Builder({}, "node")
    if layout == "wav2vec2":
        kernel = op.weight("kernel", WIDTH, 1, 400, scale=0.1)
        frames = op("Tanh", op("Conv", op("Unsqueeze", "input_values", [1]), kernel, strides=[320]))
        with_blanks(op, op("Transpose", frames, perm=[0, 2, 1]), WIDTH, len(LETTERS), 0, "logits")
        inputs = [value("input_values", ["batch", "samples"])]
        save(folder / "model.onnx", op.nodes, inputs, [value("logits", None)], op.weights)
        write_json(folder / "vocab.json", {letter: i for i, letter in enumerate(LETTERS)})
        write_json(folder / "preprocessor_config.json", {"do_normalize": True})
        return folder
    if layout == "ctc":
        frames = op("Transpose", encode(op), perm=[0, 2, 1])
        op("LogSoftmax", with_blanks(op, frames, WIDTH, len(PIECES), BLANK), name="logprobs")
        save(folder / "model.onnx", op.nodes, SIGNAL, [value("logprobs", None)], op.weights)
    else:
        write_transducer(folder, "joined" in layout, DURATIONS * layout.endswith("tdt"))
    lines = "".join(f"{piece} {i}\n" for i, piece in enumerate(PIECES))
    (folder / ("vocab.txt" if "joined" in layout else "tokens.txt")).write_text(lines, "utf-8")
    return folder


def declare(path, **properties):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, path)


def features(samples):
    emphasised = np.append(samples[0], samples[1:] - 0.97 * samples[:-1])
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(emphasised, 200), 400)[::HOP]
    power = np.abs(np.fft.rfft(frames[: len(samples) // HOP] * np.hanning(400), 512)) ** 2
    levels = np.log(mel_filters(BANDS, 512) @ power.T + 2**-24)
    deviation = levels.std(axis=1, ddof=1, keepdims=True) + 1e-5
    return np.float32((levels - levels.mean(axis=1, keepdims=True)) / deviation)[None]


def run(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    names = [each.name for each in session.get_inputs()]
    return lambda *values: session.run(None, dict(zip(names, values, strict=True)))


def search(folder, frames):
    """Greedy, one frame at a time, with the decoder run afresh at each step."""
    joined = (folder / "vocab.txt").exists()
    decoder = run(folder / ("decoder_joint-model.onnx" if joined else "decoder.onnx"))
    joiner = None if joined else run(folder / "joiner.onnx")
    states, said, at, count = [np.zeros((2, 1, HIDDEN), np.float32)] * 2, [BLANK], 0, 0
    while at < frames.shape[2]:
        frame, last = frames[:, :, at : at + 1], (np.int32([said[-1:]]), np.int32([1]))
        first, _, *after = decoder(*[frame] * joined, *last, *states)
        logits = (first if joined else joiner(frame, first)[0]).ravel()
        token = logits[: len(PIECES)].argmax()
        step = logits[len(PIECES) :].argmax() if len(logits) > len(PIECES) else 0
        if token != BLANK:
            said, states, count = [*said, token], after, count + 1
        if step > 0 or token == BLANK or count == 10:
            at, count = at + max(step, 1), 0
    return said


def reference(folder, clip):
    samples = soundfile.read(clip)[0]
    if (folder / "vocab.json").exists():
        values = np.float32((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))
        pieces, best = LETTERS, run(folder / "model.onnx")(values[None])[0][0].argmax(axis=1)
    else:
        signal, pieces = features(samples), PIECES
        graph = min(path for path in folder.glob("[em]*.onnx") if "int8" not in path.name)
        first = run(graph)(signal, np.int64([signal.shape[2]]))[0]
        best = first[0].argmax(axis=1) if graph.name == "model.onnx" else search(folder, first)
    if (folder / "model.onnx").exists():
        best = best[np.diff(best, prepend=-1) != 0]
    text = "".join(pieces[each] for each in best if not pieces[each].startswith("<"))
    return " ".join(text.replace("▁", " ").replace("|", " ").split())


def detector(path, signature="sequence"):
    """A stand-in for Silero VAD, to which any loud frame is speech."""
    name, states, outputs, shape, width = {
        "sequence": ("input", ["h", "c"], ["speech_probs", "hn", "cn"], [1, 1, 128], 576),
        "current": ("input", ["state"], ["output", "stateN"], [2, 1, 128], 576),
        "sherpa": ("x", ["h", "c"], ["prob", "new_h", "new_c"], [2, 1, 64], 512),
    }[signature]
    op = Builder({}, "node")
    peak = op("ReduceMax", op("Abs", op("Slice", name, [-512], [576], [1])), [1], keepdims=0)
    op("Cast", op("Greater", peak, np.float32(0.01)), to=TensorProto.FLOAT, name=outputs[0])
    for state, output in zip(states, outputs[1:], strict=True):
        op("Identity", state, name=output)
    inputs = [value(name, ["frames" if signature == "sequence" else 1, width])]
    inputs += [value(each, shape) for each in states]
    inputs += [value("sr", [], INT64)] * (signature == "current")
    save(path, op.nodes, inputs, [value(each, None) for each in outputs], op.weights)
    return path


def sounds(seconds, *spans, seed=0):
    """Silence, with noise from each start to its end."""
    samples = np.zeros(round(seconds * RATE))
    for start, end in spans:
        first, last = round(start * RATE), round(end * RATE)
        samples[first:last] = graphs.normal(last - first, seed=seed) / 8
    return samples.clip(-1, 1)
