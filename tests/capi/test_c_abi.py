"""The C functions, called through ctypes with the layouts that released programs have."""

import ctypes as c
import json
import queue
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from support import graphs, nemo, pictures, text_classifier, whisper
from support.cli import BUILD, ROOT, require

LIBRARY = next((BUILD / "lib").glob("libortune.*"))
OK, INVALID_ARGUMENT, NOT_FOUND, INVALID_INPUT, UNSUPPORTED, CANCELLED = 0, 1, 2, 4, 8, 16
TEXT, POINTER, SIZE = c.c_char_p, c.c_void_p, c.c_size_t


def struct(**members):
    return type("Struct", (c.Structure,), {"_fields_": list(members.items())})


Error = struct(status=c.c_int32, message=TEXT, cause=TEXT, hint=TEXT)
Text = struct(data=TEXT, size=SIZE)
Tensor = struct(
    name=TEXT, type=c.c_int32, rank=SIZE, shape=c.POINTER(c.c_int64), data=POINTER, bytes=SIZE
)
Ranked = struct(index=SIZE, score=c.c_float, logit=c.c_float)
Progress = struct(
    label=TEXT,
    unit=TEXT,
    done=c.c_uint64,
    total=c.c_uint64,
    finished=c.c_int32,
    phase=TEXT,
    current=TEXT,
    best=TEXT,
)
OnLog = c.CFUNCTYPE(None, POINTER, c.c_int32, TEXT)
OnProgress = c.CFUNCTYPE(None, POINTER, c.POINTER(Progress))
Done = c.CFUNCTYPE(None, POINTER, POINTER, c.POINTER(Error))
ContextOptions = struct(
    size=SIZE, more=TEXT, home=TEXT, log=OnLog, progress=OnProgress, user=POINTER, offline=c.c_int64
)
LoadOptions = struct(
    size=SIZE,
    more=TEXT,
    runtime=TEXT,
    providers=c.POINTER(TEXT),
    provider_count=SIZE,
    plan=TEXT,
    accuracy=TEXT,
    goal=TEXT,
    threads=SIZE,
)
BatcherOptions = struct(size=SIZE, more=TEXT, max_batch=SIZE, max_queue=SIZE, max_wait=c.c_double)
Inputs = struct(
    size=SIZE,
    texts=c.POINTER(Text),
    text_count=SIZE,
    calls=c.POINTER(Tensor),
    call_count=SIZE,
    tensors_per_call=SIZE,
)


def sized(kind, **members):
    return c.pointer(kind(size=c.sizeof(kind), **members))


def texts(*items):
    return (Text * len(items))(*(Text(each, len(each)) for each in items)), SIZE(len(items))


def tensors(**arrays):
    def view(name, array):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        shape = (c.c_int64 * array.ndim)(*array.shape)
        return Tensor(name.encode(), kind, array.ndim, shape, array.ctypes.data, array.nbytes)

    return (Tensor * len(arrays))(*map(view, arrays, arrays.values())), SIZE(len(arrays))


class Api:
    def __init__(self, home):
        self.library, self.made, self.messages = c.CDLL(LIBRARY), [], []
        self.library.ortune_last_error.restype = c.POINTER(Error)
        self.library.ortune_result_json.restype = TEXT
        self.library.ortune_result_tensors.restype = c.POINTER(Tensor)
        self.on_progress = lambda step: None
        self.options = sized(
            ContextOptions,
            home=bytes(home),
            log=OnLog(lambda _, level, text: self.messages.append((level, text))),
            progress=OnProgress(lambda _, step: self.on_progress(step.contents)),
        )
        self.context = self.make("context_new", self.options)

    def __call__(self, name, *args):
        return getattr(self.library, f"ortune_{name}")(*args)

    def make(self, name, *args):
        handle = POINTER()
        assert self(name, *args, c.byref(handle)) == OK, self.error()
        is_handle = name.endswith(("_new", "_open", "_from_bytes"))
        self.made.append((name.split("_")[0] if is_handle else "result", handle))
        return handle

    def error(self):
        error = self("last_error").contents
        return b" | ".join((error.message, error.cause, error.hint)).decode()

    def fails(self, status, name, *args):
        handle = POINTER(1)
        assert self(name, *args, c.byref(handle)) == status, self.error()
        assert (handle.value, self("last_error").contents.status) == (None, status)
        return self.error()

    def json(self, name, *args):
        return json.loads(self("result_json", self.make(name, *args)))

    def arrays(self, result):
        count = SIZE()
        return {
            each.name.decode(): np.frombuffer(
                c.string_at(each.data, each.bytes), helper.tensor_dtype_to_np_dtype(each.type)
            ).reshape(each.shape[: each.rank])
            for each in self("result_tensors", result, c.byref(count))[: count.value]
        }

    def model(self, path):
        return self.make("model_open", self.context, bytes(path), None)


@pytest.fixture
def api(ortune):
    api = Api(ortune.home)
    yield api
    for kind, handle in api.made:  # The context goes first.
        api(f"{kind}_free", handle)


def exported(library):
    lines = subprocess.check_output([require("nm"), "-DC", "--defined-only", library], text=True)
    return {line.split(maxsplit=2)[2] for line in lines.splitlines()}


def test_only_marked_symbols_are_exported_and_no_released_function_has_gone():
    symbols = exported(LIBRARY) | exported(BUILD / "lib/libortune_io.so")
    functions = {name for name in symbols if name.startswith("ortune_")}
    headers = "".join(file.read_text() for file in (ROOT / "include/ortune").iterdir())
    assert functions == set(re.findall(r"ORTUNE_API [^;(]*\b(ortune_\w+)\(", headers))
    assert functions >= set(Path(__file__).with_name("symbols.txt").read_text().split())
    # The command line and the Python module also call what the headers in src/ mark for them.
    headers += "".join(file.read_text() for file in (ROOT / "src").rglob("*.h"))
    for symbol in symbols - functions:
        name = re.fullmatch(r"(?:.* for )?ortune::(\w+)(?:::(\w+))?.*", symbol)
        assert name, symbol
        marked = rf"ORTUNE_API [^;{{(]*\b{name[1]}\b"
        if name[2]:  # A class may mark a single function.
            marked += rf"|(?:struct|class) {name[1]} {{[^}}]*ORTUNE_API [^;{{(]*\b{name[2]}\("
        assert re.search(marked, headers), symbol


def test_sessions_and_the_batcher(api, dense):
    graph = dense.read_bytes()
    model = api.make("model_from_bytes", api.context, graph, SIZE(len(graph)))
    x = graphs.normal(3, api.json("model_inspect", model)["inputs"][0]["shape"][1])
    expected = graphs.run_reference(dense, {"x": x})
    options = sized(LoadOptions, providers=(TEXT * 1)(b"cpu"), provider_count=1, threads=3)
    session = api.make("session_new", model, options)
    assert api.json("session_describe", session)["settings"]["threads"] == 3
    mine = {name: np.zeros_like(array) for name, array in expected.items()}
    assert api("session_run_into", session, *tensors(x=x), *tensors(**mine)) == OK

    batcher = api.make("batcher_new", session, sized(BatcherOptions, max_batch=2, max_wait=0.001))
    answers = queue.Queue()
    done = Done(
        lambda _, result, error: answers.put((result, error.contents.status if error else OK))
    )
    assert api("batcher_submit", batcher, *tensors(x=x), done, None) == OK
    result, status = answers.get()
    assert status == OK
    api.made.append(("result", POINTER(result)))
    for outputs in (
        mine,
        api.arrays(POINTER(result)),
        api.arrays(api.make("session_run", session, *tensors(x=x))),
        api.arrays(api.make("batcher_run", batcher, *tensors(x=x))),
    ):
        for name, array in expected.items():
            np.testing.assert_allclose(outputs[name], array, atol=1e-5)
    assert "`x`" in api.fails(INVALID_INPUT, "batcher_run", batcher, *tensors(z=x))


def test_truncation_is_reported(api, encoder, tmp_path, capfd):
    options, given = sized(LoadOptions, more=b'{"max_tokens": 6}'), texts(b"a", b"a b c d e")
    embedder = api.make("embedder_new", api.model(encoder), options)
    assert api.json("embed", embedder, *given, b"query") == {"tokens": 9, "truncated": [1]}
    model, ranked = graphs.cross_encoder(tmp_path / "reranker"), (Ranked * 2)()
    without_log = api.make("context_new", sized(ContextOptions, home=api.options.contents.home))
    for context in (api.context, without_log):
        opened = api.make("model_open", context, bytes(model), None)
        reranker = api.make("reranker_new", opened, options)
        assert api("rerank", reranker, Text(b"q", 1), *given, ranked) == OK
    assert any(level == 2 and b"truncated" in text for level, text in api.messages)
    assert capfd.readouterr().err.count("ortune: warning: a text was truncated") == 1


def test_the_four_tasks_equal_the_command_line(api, ortune, encoder, tmp_path):
    embedder = api.make(
        "embedder_new", api.model(encoder), sized(LoadOptions, more=b'{"pooling": "max"}')
    )
    vectors = api.arrays(api.make("embed", embedder, *texts(b"a b", b""), None))["embeddings"]
    expected = ortune.json("embed", encoder, "--text", "a b", "--text=", "--pooling", "max")
    np.testing.assert_allclose(vectors, expected["embeddings"], atol=1e-6)
    assert api.json("embedder_describe", embedder)["fingerprint"] == expected["fingerprint"]

    model, ranked = graphs.cross_encoder(tmp_path / "reranker"), (Ranked * 2)()
    reranker = api.make("reranker_new", api.model(model), None)
    assert api("rerank", reranker, Text(b"q", 1), *texts(b"a b", b"z"), ranked) == OK
    expected = ortune.json("rerank", model, "--query", "q", "--text", "a b", "--text", "z")[
        "results"
    ]
    assert {r.index: r.logit for r in ranked} == pytest.approx(
        {r["index"]: r["logit"] for r in expected}
    )

    samples = whisper.babble(1.5).astype("f")
    clip = whisper.write_clip(tmp_path / "clip.wav", samples, subtype="FLOAT")
    for model in (whisper.write(tmp_path / "whisper"), nemo.write(tmp_path / "transducer")):
        transcriber = api.make("transcriber_new", api.model(model), None)
        transcript = api.json(
            "transcribe", transcriber, POINTER(samples.ctypes.data), SIZE(len(samples))
        )
        (expected,) = ortune.json("transcribe", model, clip)["results"]
        assert (transcript["text"], transcript["loops"]) == (expected["text"], expected["loops"])

    declared = {"size": 8, "image_mean": 0.5, "image_std": 0.5}
    model = pictures.mirror(tmp_path / "mirror", preprocessor_config=declared)
    pixels = np.array(pictures.picture(40, 30))
    pictures.picture(40, 30).save(tmp_path / "picture.png")
    classifier = api.make(
        "classifier_new", api.model(model), sized(LoadOptions, more=b'{"image_size": 8}')
    )
    (expected,) = ortune.json("classify", model, tmp_path / "picture.png", "--image-size", 8)[
        "results"
    ]
    assert api.json("classify", classifier, *tensors(a=pixels), SIZE(5)) == [expected["classes"]]


def classify_texts(ortune, *args):
    command = [BUILD / "bin/ortune-classify-texts", *map(str, args)]
    done = subprocess.run(command, env=ortune.env, capture_output=True, text=True, timeout=120)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def test_a_c_program_classifies_texts(ortune, tmp_path):
    model, given = text_classifier.build(tmp_path / "model"), ["b c", "", "a b c d e f g h"]
    (described, first, second), log = classify_texts(
        ortune, model, '{"max_tokens": 6}', 2**64 - 1, *given
    )
    assert (described["labels"], described["max_tokens"]) == (text_classifier.LABELS, 6)
    expected = text_classifier.softmax(text_classifier.logits(model, given, 6))
    scores = text_classifier.table([{"classes": each} for each in first])
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert first == second
    assert log.count("a text was truncated to 6 tokens") == 1

    (_, best, _), _ = classify_texts(ortune, model, '{"max_tokens": 6}', 1, *given)
    assert best == [each[:1] for each in first]
    assert classify_texts(ortune, model, "", 0, "a")[0][1] == [[]]
    assert classify_texts(ortune, model, "", 5)[0][1] == []
    _, log = classify_texts(ortune, model, '{"max_tokens": 6, "truncate": false}', 1, *given)
    assert log.startswith(f"{INVALID_INPUT}: ")
    _, log = classify_texts(ortune, model, '{"pooling": "max"}', 1, "a")
    assert log == f"{INVALID_ARGUMENT}: unknown option `pooling`\n"


def test_workflows_with_progress_and_cancellation(api, dense):
    model = api.model(dense)
    x = graphs.normal(8, api.json("model_inspect", model)["inputs"][0]["shape"][1])
    inputs = sized(Inputs, calls=tensors(x=x)[0], call_count=1, tensors_per_call=1)
    api.on_progress = lambda step: api("context_cancel", api.context)
    api.fails(CANCELLED, "tune", model, inputs, None, c.c_double(600))
    api.fails(CANCELLED, "session_new", model, None)
    api("context_resume", api.context)
    steps = []
    api.on_progress = lambda step: steps.append((step.label, step.unit, step.finished, step.phase))
    assert not api.json("tune", model, inputs, None, c.c_double(3))["interrupted"]
    assert (b"tuning", b"milliseconds", 1) in [step[:3] for step in steps]
    assert any(step[3] for step in steps)
    placement = api.json("explain", model, inputs, None)
    assert (placement["placement"][0]["provider"], placement["plan"]["task"]) == ("cpu", "tensors")
    doctor = api.json("doctor", api.context, model, b'{"providers": ["cpu"]}')
    assert doctor["providers"][0]["status"] == "ready"
    assert api.json("install_runtime", api.context, None, None)["runtimes"][0]["flavour"] == "cpu"


def test_mistakes_and_structs_of_other_releases(api, dense):
    model = api.model(dense)
    assert "hf:owner/name" in api.fails(NOT_FOUND, "model_open", api.context, b"absent.onnx", None)
    assert "null" in api.fails(INVALID_ARGUMENT, "session_new", None, None)
    assert "null" in api.fails(
        INVALID_ARGUMENT, "session_run", api.make("session_new", model, None), None, SIZE(1)
    )
    assert "ORTUNE_INIT" in api.fails(
        INVALID_ARGUMENT, "session_new", model, c.pointer(LoadOptions())
    )
    for more, text in (
        (b"[", "JSON object"),
        (b'{"treads": 1}', "`threads`"),
        (b"[" * 100_000, "JSON"),
    ):
        assert text in api.fails(
            INVALID_ARGUMENT, "session_new", model, sized(LoadOptions, more=more)
        )
    api.make("session_new", model, c.pointer(LoadOptions(size=16, runtime=b"beyond its size")))
    newer = struct(**dict(LoadOptions._fields_), later=SIZE)
    api.make("session_new", model, sized(newer))
    assert "upgrade" in api.fails(UNSUPPORTED, "session_new", model, sized(newer, later=1))
