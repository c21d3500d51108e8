"""The Rust crate, as programs outside the checkout use it."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import numpy as np
import pytest
from onnx import TensorProto

from support import graphs, nemo, pictures, search, text_classifier, vision, whisper
from support.cli import BUILD, MINILM, ROOT, require

CRATE = ROOT / "rust"
TEXTS = ["a b", "", "c d e f g h i"]
TEXT_FLAGS = [f"--text={text}" for text in TEXTS]
UNSET = ("LD_LIBRARY_PATH", "ORTUNE_DIR", "PKG_CONFIG_PATH", "PYTHONPATH", "CARGO_TARGET_DIR")


def run(*command, cwd="/", fails=False, **variables):
    """Returns the output, or with `fails` the errors."""
    env = {name: text for name, text in os.environ.items() if name not in UNSET}
    env |= {name: str(text) for name, text in variables.items()}
    command = list(map(str, command))
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
    assert (done.returncode > 0) if fails else (done.returncode == 0), done.stdout + done.stderr
    return done.stderr if fails else done.stdout


class Package:
    """A user's package, with no build script."""

    def __init__(self, folder, dependency, *programs):
        self.folder, self.built = folder, folder / "target/debug"
        (folder / "src/bin").mkdir(parents=True)
        for program in programs:
            shutil.copy(program, folder / "src/bin")
        (folder / "Cargo.toml").write_text(
            '[package]\nname = "user"\nversion = "1.0.0"\nedition = "2021"\n'
            f"[profile.dev]\ndebug = false\n[dependencies]\nortune = {{ {dependency} }}\n"
        )

    def build(self, **options):
        own = {"CARGO_HOME": self.folder / "cargo", "RUSTFLAGS": "-Dwarnings"}
        return run(require("cargo"), "build", cwd=self.folder, **own, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def by_path(tmp_path_factory):
    """It is told nothing of the library, and has the manual's examples as one of its programs."""
    folder = tmp_path_factory.mktemp("by-path")
    package = Package(folder, f'path = "{CRATE}"', *CRATE.glob("tests/consumer/*.rs"))
    blocks = re.findall(r"```rust\n(.*?)```", (ROOT / "docs/rust.md").read_text(), re.DOTALL)
    body = "".join(blocks).replace(MINILM, "encoder").replace("from_secs(30)", "from_secs(2)")
    main = f"fn main() -> ortune::Result<()> {{\n{body}Ok(())\n}}"
    (folder / "src/bin/manual.rs").write_text(main)
    package.build(**({} if BUILD == ROOT / "build" else {"ORTUNE_DIR": BUILD}))
    return package.built


@pytest.fixture
def rust(by_path, ortune):
    def task(name, model, *inputs, **options):
        command = (by_path / "tasks", name, model, json.dumps(options), *inputs)
        return ast.literal_eval(run(*command, ORTUNE_HOME=ortune.home))

    return task


def assert_rows(actual, expected, *members):
    """`actual` has tuples of these members of the command's objects."""
    assert actual
    for row, each in zip(actual, expected, strict=True):
        for value, name in zip(row, members, strict=True):
            value = bytes(value).decode() if name == "text" else value
            assert value == pytest.approx(each[name], abs=1e-5), name


def test_vectors_of_texts(rust, ortune, encoder, tmp_path):
    vectors, stats, fingerprint = rust("embed", encoder, *TEXTS, pooling="max", max_tokens=6)
    expected = ortune.json("embed", encoder, *TEXT_FLAGS, "--pooling=max", "--max-tokens=6")
    np.testing.assert_allclose(vectors, expected["embeddings"], atol=1e-6)
    assert (stats, fingerprint) == ((12, [2]), expected["fingerprint"])
    assert rust("embed", encoder)[:2] == ([], (0, []))
    assert rust("chunk", encoder, "é b\nc d e\nf g") == [("é b\nc d e", 1, 2), ("f g", 3, 3)]

    model = search.colbert(tmp_path / "colbert")
    matrices, scores = zip(*rust("tokens", model, "a c", *TEXTS), strict=True)
    search.assert_same_lists(matrices, [search.document_vectors(model, text) for text in TEXTS])
    np.testing.assert_allclose(scores, search.max_sim(model, "a c", TEXTS), atol=1e-4)
    assert rust("tokens", model, "a c") == []

    model = search.splade(tmp_path / "splade")
    search.assert_same_terms(rust("sparse", model, *TEXTS), search.term_weights(model, TEXTS))
    assert rust("sparse", model) == []


def test_scores_of_texts(rust, ortune, tmp_path):
    model = graphs.cross_encoder(tmp_path / "reranker")
    expected = ortune.json("rerank", model, "--query=q", *TEXT_FLAGS)["results"]
    assert_rows(rust("rerank", model, "q", *TEXTS), expected, "index", "score", "logit")

    model = text_classifier.build(tmp_path / "classifier")
    expected = ortune.json("classify", model, *TEXT_FLAGS, "--top=2")["results"]
    for classes, each in zip(rust("classify_texts", model, *TEXTS), expected, strict=True):
        assert_rows(classes, each["classes"], "index", "label", "score", "logit")


def test_pictures(rust, ortune, tmp_path):
    picture, file, raw = pictures.picture(40, 30), tmp_path / "picture.png", tmp_path / "pixels"
    picture.save(file)
    raw.write_bytes(picture.tobytes())

    declared = {"size": 8, "image_mean": 0.5, "image_std": 0.5}
    model = pictures.mirror(tmp_path / "mirror", preprocessor_config=declared)
    (expected,) = ortune.json("classify", model, file, "--top=2")["results"]
    classes = [each | {"label": ""} for each in expected["classes"]]
    assert_rows(rust("classify", model, raw)[0], classes, "index", "label", "score", "logit")

    model = vision.backbone(tmp_path / "backbone")
    expected = ortune.json("embed", model, file)["embeddings"]
    np.testing.assert_allclose(rust("embed_images", model, raw, raw), expected * 2, atol=1e-5)

    model = vision.yolo(tmp_path / "yolo")
    (expected,) = ortune.json("detect", model, file)["results"]
    assert_rows(rust("detect", model, raw), expected["objects"], "index", "label", "score", "box")
    assert json.loads(rust("explain_images", model, raw))["placement"][0]["provider"] == "cpu"


@pytest.mark.parametrize("family", [whisper, nemo], ids=["whisper", "transducer"])
def test_speech(rust, ortune, tmp_path, family):
    model, samples, raw = family.write(tmp_path / "model"), whisper.babble(1.5), tmp_path / "raw"
    np.float32(samples).tofile(raw)
    clip = whisper.write_clip(tmp_path / "clip.wav", np.float32(samples), subtype="FLOAT")
    (expected,) = ortune.json("transcribe", model, clip, "--words")["results"]
    text, counts, segments, words = rust("transcribe", model, raw, words=True)
    assert bytes(text).decode() == expected["text"]
    assert counts == (expected["language"] or "", 1.5, expected["tokens"], expected["loops"])
    assert_rows(segments, expected["segments"], "start", "end", "text")
    assert_rows(words, expected["words"], "start", "end", "text", "probability")
    assert json.loads(rust("explain_clips", model, raw))["placement"][0]["provider"] == "cpu"


def test_a_session_tuning_and_the_reports(rust, ortune, dense, encoder, tmp_path):
    x = graphs.normal(3, 64)
    x.tofile(tmp_path / "x")
    shape, y, label = rust("session", dense, tmp_path / "x")
    expected = graphs.run_reference(dense, {"x": x})
    np.testing.assert_allclose(np.reshape(y, shape), expected["y"], atol=1e-5)
    assert label == list(expected["label"])

    report, loaded = map(json.loads, rust("tune_texts", encoder, *TEXTS))
    assert loaded["plan"] == report["plan"]

    version, *documents = rust("reports", dense, providers=["cpu"])
    inspected, doctor, installed = map(json.loads, documents)
    assert f'\nversion = "{version}"' in (CRATE / "Cargo.toml").read_text()
    assert inspected["inputs"] == ortune.json("inspect", dense)["inputs"]
    assert [each["status"] for each in doctor["providers"]] == ["ready"]
    assert installed["runtimes"][0]["flavour"] == "cpu"


@pytest.mark.parametrize("check", ["tensors", "batcher", "callbacks", "mistakes"])
def test_contracts(by_path, ortune, dense, tmp_path, check):
    for name in ("string", "bool", "float16"):
        kind = TensorProto.DataType.Value(name.upper())
        graphs.unary(tmp_path / f"{name}.onnx", "Identity", ["n"], kind)
    x = graphs.value("x", ["batch", 4])
    graphs.save(tmp_path / "same.onnx", [], [x], [x])
    graphs.cross_encoder(tmp_path / "reranker")
    # glibc then overwrites what is freed, so a use after that gives wrong values.
    freed = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    run(by_path / "contracts", check, tmp_path, ORTUNE_HOME=ortune.home, **freed)


def test_the_manual(by_path, ortune, encoder, tmp_path):
    graphs.dense(tmp_path / "model.onnx")
    *sizes, report = run(by_path / "manual", cwd=tmp_path, ORTUNE_HOME=ortune.home).splitlines()
    assert sizes == [f"{len(search.embedded(ortune, encoder, ['a'])[0])} numbers"] * 2
    assert json.loads(report)["plan"]["task"] == "embed"


def test_the_crates_own_tests(tmp_path):
    crate = shutil.copytree(CRATE, tmp_path / "crate", ignore=shutil.ignore_patterns("target"))
    output = run(require("cargo"), "test", "--offline", cwd=crate, ORTUNE_DIR="none")
    assert len(re.findall(r"test result: ok\. [1-9]", output)) >= 2


@pytest.fixture(scope="module")
def by_git(tmp_path_factory):
    """Depends on a repository of the crate, in which a stand-in takes the C++ source's place."""
    source = tmp_path_factory.mktemp("repository")
    shutil.copytree(CRATE, source / "rust", ignore=shutil.ignore_patterns("target"))
    shutil.copytree(ROOT / "include", source / "include")
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(stand_in NONE)\n"
        'if(DEFINED ENV{LACKING})\nmessage(FATAL_ERROR "no $ENV{LACKING}")\nendif()\n'
        f"add_custom_target(ortune ${{CMAKE_COMMAND}} -E create_symlink {BUILD}/lib lib)\n"
    )
    git = (require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in ("init", "add .", "commit --no-gpg-sign -m all"):
        run(*git, *command.split(), cwd=source)
    folder = tmp_path_factory.mktemp("by-git")
    return Package(folder, f'git = "file://{source}"', CRATE / "examples/similarity.rs")


@pytest.fixture
def loaded_by(ortune, encoder):
    """Runs the example, checks its answer, and returns the library that it loaded."""
    first, second = search.embedded(ortune, encoder, ["a b", "c"])

    def library(program, **variables):
        log = ortune.home / "loader"
        variables |= {"ORTUNE_HOME": ortune.home, "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": log}
        output = run(program, encoder, "a b", "c", **variables)
        assert float(output.split()[0]) == pytest.approx(graphs.cosines(first, second), abs=2e-4)
        logs = list(ortune.home.glob("loader.*"))
        text = "".join(each.read_text() for each in logs)
        for each in logs:
            each.unlink()
        return re.search(r"calling init: (.*libortune\.so.*)", text)[1]

    if sys.platform != "linux":
        pytest.skip("it asks glibc's loader")
    return library


def test_each_way_of_finding_the_library(by_git, prefix, loaded_by, tmp_path):
    program, libraries = by_git.built / "similarity", next(prefix.rglob("ortune.pc")).parents[1]
    by_git.build(ORTUNE_DIR=prefix)
    assert loaded_by(program) == str(libraries / "libortune.so.0")
    by_git.build(PKG_CONFIG_PATH=libraries / "pkgconfig")
    assert loaded_by(program).startswith(str(prefix))

    environment = tmp_path / "venv"
    venv.create(environment, symlinks=True)
    active = {"PATH": f"{environment}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": environment}
    errors = by_git.build(fails=True, LACKING="compiler", **active)
    assert all(text in errors for text in ("no compiler", "ORTUNE_DIR", "./dev setup"))
    by_git.build(**active)
    assert loaded_by(program).startswith(str(by_git.built / "build"))

    # As a wheel lays it out.
    package = tmp_path / sysconfig.get_path("purelib", "venv", {"base": "venv"}) / "ortune"
    shutil.copytree(libraries / "ortune", package / "lib/ortune")
    shutil.copy(libraries / "libortune.so", package / "lib")
    (package / "__init__.py").touch()
    run(
        require("cargo"),
        "clean",
        "-p",
        "ortune",
        cwd=by_git.folder,
        CARGO_HOME=by_git.folder / "cargo",
    )
    by_git.build(**active)
    assert loaded_by(program) == str(package / "lib/libortune.so")

    assert "has no ortune library" in by_git.build(fails=True, ORTUNE_DIR=tmp_path)
    assert "absolute" in by_git.build(fails=True, ORTUNE_DIR="relative")


def test_a_shipped_program(by_git, prefix, loaded_by, tmp_path):
    libraries = next(prefix.rglob("ortune.pc")).parents[1]
    by_git.build(ORTUNE_DIR="none")
    shipped = tmp_path / "shipped"
    for folder in ("bin", "other"):
        (shipped / folder).mkdir(parents=True)
    beside, in_bin, in_other = (
        shutil.copy(by_git.built / "similarity", shipped / folder)
        for folder in ("", "bin", "other")
    )
    shutil.copytree(libraries, shipped / "lib", symlinks=True)
    (tmp_path / "link").symlink_to(beside)
    for program in (beside, in_bin, tmp_path / "link"):
        assert loaded_by(program) == str(shipped / "lib/libortune.so.0")
    assert loaded_by(beside, ORTUNE_DIR=prefix).startswith(str(prefix))
    assert loaded_by(in_other, LD_LIBRARY_PATH=libraries).startswith(str(prefix))

    arguments = (in_other, "model", "a", "b")
    assert "`lib` folder" in run(*arguments, fails=True)
    assert "does not have it" in run(*arguments, fails=True, ORTUNE_DIR=tmp_path)
    run("cc", "-shared", "-xc", os.devnull, "-o", tmp_path / "libortune.so.0")
    assert "lacks `ortune_" in run(*arguments, fails=True, ORTUNE_DIR=tmp_path)


def c_type(rust):
    """A type of sys.rs in C++."""
    rust = re.sub(r"^Option<(.*)>$", r"\1", rust.strip())
    if function := re.fullmatch(r'(?:unsafe extern "C" fn)?\((.*)\)(?: -> (.*))?', rust):
        arguments = [c_type(each.split(": ")[1]) for each in function[1].split(",") if each.strip()]
        return f"Pointer<{c_type(function[2] or 'c_void')}({', '.join(arguments)})>"
    if pointer := re.fullmatch(r"\*(const|mut) (.*)", rust):
        return c_type(pointer[2]) + (" const*" if pointer[1] == "const" else "*")
    numbers = {"usize": "size_t", "f32": "float", "f64": "double"}
    numbers |= {"i32": "int32_t", "i64": "int64_t", "u64": "uint64_t"}
    return numbers.get(rust, rust.removeprefix("c_"))


def test_the_declarations_equal_the_header(tmp_path):
    """Each compiler states its layouts, and the C++ one checks the types and the constants."""
    header = (ROOT / "include/ortune/ortune.h").read_text()
    text = (CRATE / "src/sys.rs").read_text()
    declared = " ".join(text.split())
    functions = dict(re.findall(r"fn (ortune_\w+)(\(.*?);", declared))
    assert set(functions) == set(re.findall(r"ORTUNE_API [^;(]*\b(ortune_\w+)\(", header))
    types = {f"decltype(&{name})": signature for name, signature in functions.items()}
    types |= re.findall(r"pub type (\w+) = (.*?);", declared)

    structs = dict(re.findall(r"pub struct (ortune_\w+) \{ (.*?), \}", declared))
    assert set(structs) == set(re.findall(r"typedef struct (\w+) \{", header))
    in_c, in_rust, checks = [], [], []
    for name, body in structs.items():
        members = dict(re.findall(r"pub (?:r#)?(\w+): (.*?)(?=, pub |$)", body))
        types |= {f"decltype({name}::{member})": kind for member, kind in members.items()}
        in_c += [f"sizeof({name})", *(f"offsetof({name}, {each})" for each in members)]
        in_rust += [f"size_of::<{name}>()", *(f"offset_of!({name}, r#{each})" for each in members)]
        checks.append(f"{{ auto [{', '.join(members)}] = {name}(); }}")  # None is left out.
    for actual, kind in types.items():
        checks.append(f"static_assert(std::is_same_v<{actual}, {c_type(kind)}>);")

    constants = dict(re.findall(r"^ +ORTUNE_(\w+) = (\d+)", header, re.MULTILINE))
    named = (CRATE / "src/error.rs").read_text() + (CRATE / "src/tensor.rs").read_text()
    own = {name.upper(): value for name, value in re.findall(r"(\w+) = (\d+)", named)}
    assert constants.pop("OK") == "0"
    assert {name: own.get(name.replace("_", "")) for name in constants} == constants

    checks += [f'printf("%zu\\n", {each});' for each in in_c]
    (tmp_path / "c.cpp").write_text(
        '#include <cstdio>\n#include <type_traits>\n#include "ortune/ortune.h"\n'
        "template <class T> using Pointer = T*;\nint main() {\n" + "\n".join(checks) + "}"
    )
    (tmp_path / "rust.rs").write_text(
        f'use std::mem::*; use sys::*; #[path = "{CRATE}/src/sys.rs"] mod sys;\n'
        f'fn main() {{ for each in [{", ".join(in_rust)}] {{ println!("{{each}}"); }} }}'
    )
    run("c++", "-std=c++20", f"-I{ROOT}/include", "c.cpp", "-o", "c", cwd=tmp_path)
    run(require("rustc"), "--edition=2021", "rust.rs", cwd=tmp_path)
    assert run(tmp_path / "rust") == run(tmp_path / "c")
