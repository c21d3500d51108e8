"""Each way of installing ortune, used outside the checkout with an empty store."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from support import graphs
from support.cli import BUILD, MINILM, ROOT, SENTENCES, require, skip_unless

TEXTS = ["a small dog", "a puppy", "tax law"]


def run(*command, cwd="/", **variables):
    env = os.environ | {name: str(text) for name, text in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("ORTUNE_HOME", str(tmp_path / "empty"))


@pytest.fixture(scope="module")
def vectors(minilm_folder):
    return graphs.embed_reference(minilm_folder, TEXTS, 256)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def pkg_config_path(prefix):
    return next(prefix.rglob("ortune.pc")).parent


def assert_prints_cosines(output, vectors):
    cosines = [float(line.split("\t")[0]) for line in output.splitlines()]
    np.testing.assert_allclose(cosines, vectors[1:] @ vectors[0], atol=2e-4)


def consumer(folder, finding):
    shutil.copy(ROOT / "examples/nearest.cpp", folder)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\nproject(consumer CXX)\n{finding}\n"
        "add_executable(nearest nearest.cpp)\ntarget_link_libraries(nearest ortune::io)\n"
    )


def test_a_cmake_project_finds_the_package(prefix, tmp_path):
    consumer(tmp_path, "find_package(ortune 0.1 REQUIRED)")
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("ninja", "-C", tmp_path / "build")
    (tmp_path / "texts.txt").write_text("tax law\na puppy\n")
    found = run(tmp_path / "build/nearest", MINILM, tmp_path / "texts.txt", "a small dog")
    assert "a puppy" in found.splitlines()[0]


def test_fetch_content_gives_the_same_targets(tmp_path):
    """It stops short of compiling ortune again, which the other tests do."""
    declare = f"FetchContent_Declare(ortune SOURCE_DIR {ROOT})\nFetchContent_MakeAvailable(ortune)"
    consumer(tmp_path, f"include(FetchContent)\n{declare}")
    run("cmake", "-B", "build", "-G", "Ninja", cwd=tmp_path)
    commands = run("ninja", "-C", tmp_path / "build", "-t", "commands", "nearest")
    assert "ortune-worker" in commands
    assert "gtest" not in commands
    (compile_it,) = [line for line in commands.splitlines() if line.endswith("/nearest.cpp")]
    run("sh", "-c", compile_it, cwd=tmp_path / "build")


def test_the_c_example(prefix, vectors, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "ortune", PKG_CONFIG_PATH=pkg_config_path(prefix)
    )
    source = ROOT / "examples/c/similarity.c"
    run("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", source, *flags.split(), cwd=tmp_path)
    output = run(tmp_path / "a.out", MINILM, *TEXTS, LD_LIBRARY_PATH=pkg_config_path(prefix).parent)
    assert_prints_cosines(output, vectors)


def test_the_man_page_and_completions(prefix):
    page = (prefix / "share/man/man1/ortune.1").read_text()
    assert r"ortune runtime install RUNTIME" in page
    assert r"\-\-max\-p95" in page
    bash = prefix / "share/bash-completion/completions/ortune"
    fish = prefix / "share/fish/vendor_completions.d/ortune.fish"
    zsh = prefix / "share/zsh/vendor-completions/_ortune"
    for line, expected in {
        "ortune runt": "runtime",
        "ortune runtime install --with": "--with-cuda-libs",
        "ortune tune m --goal lat": "latency",
    }.items():
        words = line.split()
        in_bash = f"COMP_WORDS=({line}); COMP_CWORD={len(words) - 1}; _ortune; echo $COMPREPLY"
        assert run("bash", "-c", f". {bash}; {in_bash}").split() == [expected]
        assert (
            expected in run(require("fish"), "-c", f"source {fish}; complete -C '{line}'").split()
        )
        in_zsh = f"words=({line}); CURRENT={len(words)}; PREFIX={words[-1]}"
        in_zsh += "; compadd() { print -- $offers }"
        assert expected in run(require("zsh"), "-c", f"{in_zsh}; . {zsh}").split()


def test_the_archive_and_the_deb(encoder, tmp_path):
    run(ROOT / "dev", "package", tmp_path)
    (archive,), (deb,) = tmp_path.glob("*.tar.gz"), tmp_path.glob("*.deb")
    depends = run(require("dpkg-deb"), "--field", deb, "Depends")
    assert all(name in depends for name in ("libprotobuf", "libavformat", "libheif"))
    run("dpkg-deb", "--extract", deb, tmp_path / "deb")
    shutil.unpack_archive(archive, tmp_path / "archive")
    for folder in (tmp_path / "deb/usr", *(tmp_path / "archive").iterdir()):
        assert (folder / "share/man/man1/ortune.1").is_file()
        assert "embedding" in run(folder / "bin/ortune", "embed", encoder, "--text", "a")


def assert_installs_and_works(requirement, folder, vectors, **variables):
    run(sys.executable, "-m", "venv", folder / "venv")
    scripts = folder / "venv/bin"
    run(scripts / "pip", "install", requirement, **variables)
    tuned = run(
        scripts / "ortune",
        "tune",
        MINILM,
        "--inputs",
        SENTENCES,
        "--accuracy",
        "exact",
        "--budget",
        "20s",
        "--json",
    )
    program = f"""
import json, ortune
embedder = ortune.Embedder({MINILM!r})
print(json.dumps([embedder.configuration["plan"], embedder.embed({TEXTS!r}).tolist()]))
"""
    plan, embedded = json.loads(run(scripts / "python", "-c", program))
    assert plan == json.loads(tuned)["plan"]
    np.testing.assert_allclose(embedded, vectors, atol=1e-4)
    return next((folder / "venv").rglob("site-packages/ortune"))


def test_the_wheel(vectors, tmp_path):
    run(ROOT / "dev", "wheel", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert re.search(r"manylinux_2_\d+", wheel.name)[0] in run("auditwheel", "show", wheel)
    names = zipfile.ZipFile(wheel).namelist()
    for part in (
        "py.typed",
        "_core.pyi",
        "bundled/libpng16-16",
        "bundled/LGPL-2.1",
        "bundled/nanobind",
    ):
        assert any(name.endswith(part) for name in names), part
    assert not re.search(r"libav[a-z]+[-.]|libswresample|libheif|libx26", " ".join(names))
    package = assert_installs_and_works(wheel, tmp_path, vectors)
    everywhere = r"/(lib(c|m|mvec|dl|rt|pthread|resolv|stdc\+\+|gcc_s|z)|ld-linux.*)\.so"
    for binary in (
        package / "bin/ortune",
        package / "lib/ortune/ortune-worker",
        *package.glob("*.so"),
    ):
        for library in re.findall(r"=> (\S+)", run("ldd", binary)):
            assert library.startswith(str(tmp_path)) or re.search(everywhere, library), binary


def test_pip_install_from_git(vectors, tmp_path):
    skip_unless((ROOT / ".git").exists(), "this is no Git checkout")
    (tmp_path / "tmp").mkdir()
    # These only let ccache serve what has been compiled already.
    cached = {
        "TMPDIR": tmp_path / "tmp",
        "CCACHE_BASEDIR": tmp_path,
        "CXX": os.environ.get("CXX", "c++"),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_ARGS": f"-DCMAKE_COMPILE_WARNING_AS_ERROR={os.environ.get('CI', 'false')}",
    }
    assert_installs_and_works(f"git+file://{ROOT}", tmp_path, vectors, **cached)


def test_a_read_only_bundle_runs_with_no_network(prefix, kept_store, vectors, tmp_path):
    isolated = [require("unshare"), "--map-root-user", "--net", "--mount"]
    skip_unless(subprocess.run([*isolated, "true"]).returncode == 0, "namespaces are not allowed")
    bundle = tmp_path / "bundle"
    kept_store("bundle", MINILM, "-o", bundle)
    protect = f'mount --bind -o ro {bundle} {bundle} && ! touch {bundle}/x && exec "$@"'
    texts = [f"--text={text}" for text in TEXTS]
    output = run(
        *isolated,
        "sh",
        "-c",
        protect,
        "sh",
        prefix / "bin/ortune",
        "embed",
        bundle,
        *texts,
        "--json",
    )
    np.testing.assert_allclose(json.loads(output)["embeddings"], vectors, atol=1e-4)


def test_a_bundle_for_another_platform_with_two_runtimes(many, encoder, tmp_path):
    flags = ["--platform", "windows-x64", "--runtime", "cpu", "--runtime", "directml"]
    made = many.json("bundle", encoder, *flags, "-o", tmp_path / "bundle")
    assert [each["flavour"] for each in made["runtimes"]] == ["cpu", "directml"]
    assert len(list(tmp_path.glob("bundle/runtimes/windows-x64/*/onnxruntime.dll"))) == 2
    assert "--platform" in many.fails("not_found", "embed", tmp_path / "bundle", "--text", "a")
