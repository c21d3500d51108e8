import json
import logging
import os
import pickle
import runpy
import signal
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import ortune as package
from ortune import _options
from support import graphs, nemo, pictures, text_classifier, whisper
from support.cli import BUILD, MINILM, ROOT, SENTENCES

TEXTS = ["b c", "", "a b c d e f g h i j k l", "z"]


def test_its_version_is_the_library_s():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert package.__version__ == project["version"]


def test_embeddings_equal_the_reference_also_after_pickling(encoder, monkeypatch, tmp_path):
    monkeypatch.chdir(encoder.parent)
    embedder = package.Embedder(encoder.name, max_tokens=9, pooling="cls", progress=lambda _: None)
    expected = graphs.embed_reference(encoder, TEXTS, 9, "cls")
    np.testing.assert_allclose(embedder.embed(iter(TEXTS)), expected, atol=1e-5)
    np.testing.assert_allclose(embedder.embed(TEXTS * 20)[-4:], expected, atol=1e-5)
    assert embedder.embed([]).shape == (0, embedder.dimensions)
    pickled = pickle.dumps(embedder)
    assert len(pickled) < 1000
    monkeypatch.chdir("/")
    copy = pickle.loads(pickled)
    assert copy.fingerprint == embedder.fingerprint
    np.testing.assert_allclose(copy.embed(TEXTS[2]), expected[2], atol=1e-5)


def test_truncation_is_reported_or_refused(encoder, tmp_path, caplog):
    embedder = package.Embedder(encoder, max_tokens=9)
    assert embedder.embed_with_stats(TEXTS)[1] == package.Stats(tokens=18, truncated=[2])
    reranker = package.Reranker(graphs.cross_encoder(tmp_path / "reranker"), max_tokens=9)
    assert reranker.rank_with_stats("q", TEXTS)[1].truncated == [2]
    assert not caplog.records
    embedder.embed(TEXTS)
    reranker.rank("q", TEXTS)
    assert caplog.text.count("1 of 4 texts were truncated") == 2
    with pytest.raises(package.Error, match="over 9 tokens"):
        package.Embedder(encoder, max_tokens=9, truncate=False).embed(TEXTS)


def test_prompts_by_kind_and_by_name(encoder):
    prompts = {"prompts": {"query": "q ", "code": "c "}}
    graphs.write_json(encoder / "config_sentence_transformers.json", prompts)
    expected = graphs.embed_reference(encoder, ["q a", "c a", "a"], 512)
    embedder = package.Embedder(encoder, kind="query")
    vectors = [embedder.embed("a", kind) for kind in (None, "code", "plain")]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    named = package.Embedder(encoder, prompt_name="code")
    np.testing.assert_allclose(named.embed("a"), expected[1], atol=1e-5)


def test_the_other_tasks_equal_the_command_line(ortune, tmp_path):
    model = graphs.cross_encoder(tmp_path / "reranker")
    documents = graphs.write_texts(tmp_path / "documents.jsonl", TEXTS)
    expected = ortune.json("rerank", model, documents, "--query", "q")["results"]
    ranked = package.Reranker(model).rank("q", TEXTS)
    assert [each.index for each in ranked] == [each["index"] for each in expected]
    assert [each.score for each in ranked] == pytest.approx([each["score"] for each in expected])

    samples = whisper.babble(1.5)
    clip = whisper.write_clip(tmp_path / "clip.wav", samples, subtype="FLOAT")
    for model in (whisper.write(tmp_path / "whisper"), nemo.write(tmp_path / "transducer")):
        (expected,) = ortune.json("transcribe", model, clip)["results"]
        for transcript in package.Transcriber(model).transcribe_all([clip, samples]):
            assert transcript.text == expected["text"] != ""
            assert transcript.loops == expected["loops"]
            assert [vars(each) for each in transcript.segments] == expected["segments"]

    declared = {"size": 8, "image_mean": 0.5, "image_std": 0.5}
    model = pictures.mirror(tmp_path / "mirror", preprocessor_config=declared)
    picture = pictures.picture(40, 30)
    picture.save(tmp_path / "picture.png")
    (expected,) = ortune.json("classify", model, tmp_path / "picture.png", "--image-size", 8)[
        "results"
    ]
    classifier = package.Classifier(model, image_size=8)
    for classes in classifier.classify_all([tmp_path / "picture.png", np.array(picture)]):
        assert [vars(each) for each in classes] == expected["classes"]
    with pytest.raises(package.Error, match=r"absent\.png"):
        classifier.classify(tmp_path / "absent.png")


@pytest.mark.parametrize(
    "array",
    [
        *(np.arange(8).reshape(2, 4).astype(each) for each in "fde?bBhHiIlLqQ"),
        np.arange(8, dtype=ml_dtypes.bfloat16).reshape(2, 4),
        np.arange(8, dtype=">f4").reshape(2, 4),
        np.arange(8, dtype=np.float32).reshape(4, 2).T,
        np.frombuffer(bytes(range(33)), np.float32, offset=1).reshape(2, 4),
        np.zeros((0, 4), np.float32),
        np.array([["a", "", "é\0x", "日本"]], dtype=object),
    ],
    ids=lambda array: array.dtype.str,
)
def test_any_array_goes_through_a_session(array, tmp_path):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype.type))
    model = graphs.unary(tmp_path / "identity.onnx", "Identity", kind=kind)
    result = package.Session(model.read_bytes()).run({"x": array})["y"]
    assert (result.dtype.name, result.shape) == (array.dtype.name, array.shape)
    assert result.tolist() == array.tolist()


def test_outputs_are_not_copied_and_outlive_their_session(dense):
    session = package.Session(dense)
    feed = {"x": graphs.normal(3, session.graph["inputs"][0]["shape"][1])}
    expected = graphs.run_reference(dense, feed)
    mine = {name: np.zeros_like(array) for name, array in expected.items()}
    session.run_into(feed, mine)
    outputs = session.run(feed)
    with pytest.raises(package.InvalidArgumentError, match="in place"):
        session.run_into(feed, {name: array[::-1] for name, array in mine.items()})
    del session
    for name, array in expected.items():
        assert not outputs[name].flags.owndata
        assert outputs[name].flags.writeable
        np.testing.assert_allclose(outputs[name], array, atol=1e-5)
        np.testing.assert_array_equal(mine[name], outputs[name])


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda m: package.Embedder(m, treads=2), ValueError, "did you mean `threads`"),
        (lambda m: package.Embedder(m, threads="2"), ValueError, "whole number"),
        (lambda m: package.Embedder(m, threads=2**40), ValueError, "whole number"),
        (lambda m: package.Embedder(m, pooling="avg"), ValueError, "one of mean, cls"),
        (lambda m: package.Embedder(m, plan=object()), ValueError, "`object`"),
        (lambda m: package.Embedder(m).embed(["a", None]), ValueError, "text 1"),
        (lambda m: package.Embedder(m).embed("\ud800"), ValueError, "surrogate"),
        (lambda m: package.Embedder(m).embed("a", "question"), ValueError, "query"),
        (lambda m: package.Embedder(m / "absent"), package.NotFoundError, "absent"),
        (lambda m: package.Embedder(m, providers="cuda"), package.ProviderError, "cuda"),
        (lambda m: package.Session(m).run({"input_ids": {}}), ValueError, "object"),
        (lambda m: package.Session(b"<html>"), package.Error, "web page"),
    ],
)
def test_errors_have_their_cause_and_hint(encoder, call, kind, text):
    with pytest.raises(kind, match=text) as raised:
        call(encoder)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.cause
    assert f"hint: {error.hint}" in str(error)


@pytest.mark.parametrize(
    ("call", "declared"),
    [
        (package.Session, _options.SessionOptions),
        (package.Embedder, _options.EmbedOptions),
        (package.Reranker, _options.RerankOptions),
        (package.Transcriber, _options.TranscribeOptions),
        (package.Classifier, _options.ClassifyOptions),
        (package.TextClassifier, _options.TextClassifyOptions),
        (package.explain, _options.WorkOptions),
        (package.bench, _options.BenchOptions),
        (package.doctor, _options.DoctorOptions),
    ],
)
def test_the_types_and_the_manual_name_every_option(encoder, call, declared):
    with pytest.raises(ValueError, match="it takes") as raised:
        call(encoder, qqqqqq=1)
    taken = set(raised.value.hint.removeprefix("it takes ").split(", "))
    in_python = {*_options.ModelOptions.__optional_keys__, "texts", "calls", "images", "audio"}
    in_python.add("true_labels")
    assert taken == declared.__optional_keys__ - in_python
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("python.md", "options.md"))
    assert {name for name in declared.__optional_keys__ if f"`{name}`" not in manual} == set()


def test_the_keyword_types_are_current():
    script = runpy.run_path(ROOT / "scripts/python_options.py")
    assert script["FILE"].read_text() == script["source"](), "run scripts/python_options.py"


def scores_of(results):
    return text_classifier.table([{"classes": map(vars, classes)} for classes in results])


def test_text_classes_equal_the_reference(tmp_path, caplog):
    model = text_classifier.build(tmp_path / "model")
    logits = text_classifier.logits(model, TEXTS, 9)
    classifier = pickle.loads(pickle.dumps(package.TextClassifier(model, max_tokens=9)))
    assert classifier.labels == text_classifier.LABELS
    results, stats = classifier.classify_with_stats(iter(TEXTS))
    np.testing.assert_allclose(scores_of(results), text_classifier.softmax(logits), atol=1e-5)
    assert (stats, caplog.text) == (package.Stats(tokens=18, truncated=[2]), "")
    (best,) = classifier.classify(TEXTS[0], top=1)
    assert best.label == text_classifier.LABELS[logits[0].argmax()]
    assert classifier.classify([]) == []

    several = package.TextClassifier(model, max_tokens=9, multi_label=True, labels=[*"xyz"])
    results = several.classify(TEXTS * 20)[-4:]
    np.testing.assert_allclose(scores_of(results), text_classifier.sigmoid(logits), atol=1e-5)
    assert {each.label for each in results[0]} == {*"xyz"}
    assert "20 of 80 texts were truncated" in caplog.text
    with pytest.raises(package.InvalidArgumentError, match="`top`"):
        classifier.classify("a", top=-1)


def test_workflows_find_the_text_classifier(tmp_path):
    model = text_classifier.build(tmp_path / "model")
    plan = package.tune(model, texts=TEXTS * 8, budget=4)["plan"]
    assert plan["task"] == "classify_text"
    assert package.TextClassifier(model).configuration["plan"] == plan
    assert package.bench(model, batches=[2], iterations=5)["task"] == "classify_text"
    placement = package.explain(model, texts=TEXTS)
    assert (placement["plan"], placement["placement"][0]["provider"]) == (plan, "cpu")


def test_tune_takes_true_labels(tmp_path):
    model = text_classifier.build(tmp_path / "model")
    with pytest.raises(package.Error, match="`7` names no class"):
        package.tune(model, texts=["a", "b"], true_labels=["calm", 7], max_accuracy_loss=0.02)


def test_tune_makes_a_plan_for_the_shortened_vector(encoder, tmp_path):
    output = tmp_path / "plan.json"
    plan = package.tune(encoder, texts=TEXTS * 8, dimensions=4, budget=4, output=output)["plan"]
    assert package.Embedder(encoder, dimensions=4).configuration["plan"] == plan
    assert package.Embedder(encoder).configuration["plan"] is None
    assert package.Embedder(encoder, dimensions=4, plan=output).embed("a").shape == (4,)


def test_a_configuration_gives_task_options_and_keywords_beat_it(encoder, tmp_path):
    prompts = {"prompts": {"query": "q ", "code": "c "}}
    graphs.write_json(encoder / "config_sentence_transformers.json", prompts)
    config = tmp_path / "options.toml"
    config.write_text('threads = 3\npooling = "max"\nprompt_name = "code"\ntop = 1\n')
    embedder = package.Embedder(encoder, config=config)
    assert embedder.configuration["settings"]["threads"] == 3
    (expected,) = graphs.embed_reference(encoder, ["c a"], 512, "max")
    np.testing.assert_allclose(embedder.embed("a"), expected, atol=1e-5)
    embedder = package.Embedder(encoder, config=config, pooling="cls", kind="query")
    (expected,) = graphs.embed_reference(encoder, ["q a"], 512, "cls")
    np.testing.assert_allclose(embedder.embed("a"), expected, atol=1e-5)
    embedder = package.Embedder(encoder, config=config, prompts={"plain": "z "})
    (expected,) = graphs.embed_reference(encoder, ["z a"], 512, "max")
    np.testing.assert_allclose(embedder.embed("a"), expected, atol=1e-5)
    classifier = package.TextClassifier(text_classifier.build(tmp_path / "model"), config=config)
    assert [len(classifier.classify("a", top)) for top in (None, 2)] == [1, 2]
    config.write_text('task = "tensors"\n')
    assert package.bench(encoder, config=config, iterations=2)["task"] == "tensors"


def test_workflows_give_the_documents_of_the_commands(ortune, encoder, caplog):
    steps = []
    report = package.tune(encoder, texts=TEXTS * 8, budget=4, progress=steps.append)
    assert any(step.phase and step.current for step in steps)
    assert package.Embedder(encoder).configuration["plan"] == report["plan"]
    assert ortune.json("embed", encoder, "--text", "a")["plan"] == report["plan"]
    (row,) = package.bench(encoder, batches=[2], iterations=5)["rows"]
    assert row["items_per_second"]["value"] > 0
    assert (
        package.explain(graphs.undeclare(encoder), texts=TEXTS)["placement"][0]["provider"] == "cpu"
    )
    assert any(
        "--pooling" in each.getMessage()
        for each in caplog.records
        if each.levelno == logging.WARNING
    )
    assert package.doctor(providers="cpu")["providers"][0]["status"] == "ready"
    assert package.install_runtime("cpu")["runtimes"][0]["changed"] is False
    assert package.inspect(encoder) | {"schema": 1} == ortune.json("inspect", encoder)


def test_ctrl_c_stops_one_call_and_spares_the_object_and_other_threads(minilm):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    embedder = package.Embedder(MINILM)
    texts = SENTENCES.read_text().splitlines()
    expected = embedder.embed(texts)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(embedder.embed, texts * 2)
        # The timer needs the GIL, and the call would last for an hour.
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            embedder.embed([" ".join(texts[:20])] * 100_000)
    np.testing.assert_allclose(other.result()[: len(texts)], expected, atol=1e-5)
    np.testing.assert_allclose(embedder.embed(texts), expected, atol=1e-5)


@pytest.mark.parametrize("order", ["onnxruntime, onnx, ortune", "ortune, onnx, onnxruntime"])
def test_it_lives_beside_onnxruntime_and_ends_cleanly(dense, order):
    program = f"""
import {order}, json, numpy, sys
ours, theirs = ortune.Session(sys.argv[1]), onnxruntime.InferenceSession(sys.argv[1])
feed = {{"x": numpy.ones((2, theirs.get_inputs()[0].shape[1]), "f")}}
onnx.checker.check_model(sys.argv[1])
cycle = [ours, ours.run(feed)]
cycle.append(cycle)
print(json.dumps([[*cycle[1].values()][0].tolist(), theirs.run(None, feed)[0].tolist()]))
"""
    env = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run([sys.executable, "-c", program, dense], env=env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    np.testing.assert_allclose(*json.loads(done.stdout), atol=1e-5)


def test_a_fork_gets_an_error_and_a_late_thread_gets_its_vectors(encoder):
    program = """
import ortune, os, sys, threading
embedder = ortune.Embedder(sys.argv[1], threads=2)
embedder.embed(["a"] * 999)
if os.fork() == 0:
    embedder.embed(["a"] * 999)
os.wait()
def late():
    threading.main_thread().join()
    print(len(embedder.embed(["a"] * 99)))
threading.Thread(target=late).start()
"""
    env = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-c", program, encoder]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "99\n")
    assert "`spawn`" in done.stderr


def test_tune_asks_the_callers_measure(tmp_path):
    nodes = [graphs.node("MatMul", ["x", "w"], ["y"])]
    x, y = graphs.value("x", ["rows", 128]), graphs.value("y", ["rows", 64])
    model = graphs.save(tmp_path / "m.onnx", nodes, [x], [y], {"w": graphs.normal(128, 64, seed=1)})
    options, errors = {"calls": {"x": graphs.normal(200, 128)}, "budget": 20, "save": False}, []

    def refuse(reference, candidate):
        errors.extend(
            np.abs(a["y"] - b["y"]).max() for a, b in zip(reference, candidate, strict=True)
        )
        return "not for me"

    report = package.tune(model, measure=refuse, **options)
    assert report["plan"]["accuracy"] == "exact"
    assert any("not for me" in (trial["detail"] or "") for trial in report["trials"])
    assert 0 < max(errors) < 1
    with pytest.raises(TypeError, match="a reason or None"):
        package.tune(model, measure=lambda *_: True, **options)
