"""The wheel, the archive and the container, in a minimal Debian 11: glibc 2.31, and no compiler."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from onnx import TensorProto

from support import graphs, pictures, whisper
from support.cli import CACHE, MINILM, ROOT, SENTENCES, passes, require, skip_unless
from support.recordings import ffmpeg

TEXTS = ["a small dog", "a puppy", "tax law"]
PYTHONS = ["3.10", "3.14"]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture(scope="module")
def bare():
    """Debian 11 has no Python new enough, so conda-forge's are in /opt."""
    skip_unless(os.geteuid() == 0, "debootstrap needs root")
    root = CACHE / "release/bullseye"
    if not (root / "done").exists():
        shutil.rmtree(root, ignore_errors=True)
        passes([require("debootstrap"), "--variant=minbase", "bullseye", root])
        (root / CERTIFICATES[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CERTIFICATES, root / CERTIFICATES[1:])
        for version in PYTHONS:
            where = [f"--prefix={root}/opt/{version}", f"--relocate-prefix=/opt/{version}"]
            channel = ["--override-channels", "--channel=conda-forge", "--always-copy"]
            passes([require("micromamba"), "create", "-y", *where, *channel, f"python={version}"])
        (root / "done").touch()
    return root


class System:
    """A copy of that root. `shared` is at the same path inside."""

    def __init__(self, bare, folder):
        self.root, self.shared = folder / "root", folder / "shared"
        self.shared.mkdir()
        passes(["cp", "--archive", "--reflink=auto", bare, self.root])

    def __call__(self, *command, status=0):
        network = [part for name in ("resolv.conf", "hosts") for part in self.host(name)]
        mounts = ["--bind", self.root, "/", "--bind", self.shared, self.shared, *network]
        # Only what it takes to reach the same mirrors.
        env = {k: v for k, v in os.environ.items() if k.startswith(("PIP_", "HF_", "ORTUNE_REL"))}
        env |= {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "ORTUNE_VAD": "none"}
        wrapper = [require("bwrap"), *mounts, "--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        wrapper += ["--ro-bind", "/sys", "/sys"]
        done = subprocess.run(
            [*wrapper, *map(str, command)], env=env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    @staticmethod
    def host(name):
        return "--ro-bind", f"/etc/{name}", f"/etc/{name}"

    def json(self, *args, **options):
        return json.loads(self("/venv/bin/ortune", *args, "--json", **options))

    def install(self, wheel, python=PYTHONS[0]):
        """The environment is never activated, and the system has no Python of its own."""
        self(f"/opt/{python}/bin/python", "-m", "venv", "/venv")
        self("/venv/bin/pip", "install", shutil.copy(wheel, self.shared))


@pytest.fixture
def system(bare, tmp_path):
    system = System(bare, tmp_path)
    assert system("getconf", "GNU_LIBC_VERSION") == "glibc 2.31\n"
    assert system("sh", "-c", "command -v cc || command -v python3 || echo none") == "none\n"
    yield system
    shutil.rmtree(system.root)


@pytest.fixture(scope="module")
def vectors(minilm_folder):
    return graphs.embed_reference(minilm_folder, TEXTS, 256)


@pytest.mark.parametrize("python", PYTHONS)
def test_the_readme_example_and_tuning(native, system, vectors, python):
    system.install(native.wheel, python)
    program = f"import ortune; print(ortune.Embedder({MINILM!r}).embed({TEXTS!r}).tolist())"
    embedded = json.loads(system("/venv/bin/python", "-c", program))
    np.testing.assert_allclose(embedded, vectors, atol=1e-4)
    inputs = shutil.copy(SENTENCES, system.shared)
    tuned = system.json("tune", MINILM, "--inputs", inputs, "--accuracy=exact", "--budget=20s")
    assert tuned["plan"]["accuracy"] == "exact"


def test_the_archive_runs_a_bundle_with_no_python(native, system, kept_store, vectors):
    shutil.copytree(native.prefix, system.root / "opt/ortune", symlinks=True)
    kept_store("bundle", MINILM, "-o", system.shared / "minilm")
    texts = [f"--text={text}" for text in TEXTS]
    output = system("/opt/ortune/bin/ortune", "embed", system.shared / "minilm", *texts, "--json")
    np.testing.assert_allclose(json.loads(output)["embeddings"], vectors, atol=1e-4)


def test_pictures_and_sounds_are_read_as_by_the_checkout(native, system, ortune):
    system.install(native.wheel)
    folder = system.shared
    config = {"size": 32, "do_resize": False, "do_center_crop": True, "crop_size": 32}
    shape = ("batch", 32, 32, 3)
    mirror = pictures.mirror(folder / "model", shape, TensorProto.UINT8, preprocessor_config=config)
    image = pictures.picture(32, 32)
    for kind in ("jpg", "png", "gif", "webp", "tiff", "bmp"):
        image.save(path := folder / f"a.{kind}")
        expected = pictures.seen_by(ortune, mirror, path)
        np.testing.assert_array_equal(pictures.seen_by(system, mirror, path), expected)

    passes([require("heif-enc"), folder / "a.png", "-o", heic := folder / "a.heic"])
    refusal = system("/venv/bin/ortune", "classify", mirror, heic, "--json", status=1)
    assert "`libheif1`" in refusal
    system("sh", "-c", "apt-get update && apt-get -o APT::Sandbox::User=root install -y libheif1")
    expected = pictures.seen_by(ortune, mirror, heic)
    np.testing.assert_allclose(pictures.seen_by(system, mirror, heic), expected, atol=2)

    model = whisper.write(folder / "whisper")
    whisper.write_clip(folder / "a.wav", whisper.babble(2))
    for kind in ("mp3", "flac", "ogg", "opus", "m4a", "webm", "wma", "aiff"):
        ffmpeg("-i", folder / "a.wav", folder / f"a.{kind}")
        arguments = "transcribe", model, folder / f"a.{kind}", "--language=en"
        (ours,), (expected,) = (each.json(*arguments)["results"] for each in (system, ortune))
        assert (ours["text"], ours["seconds"]) == (expected["text"], expected["seconds"])


def test_the_container(native, system, vectors, tmp_path):
    """Its base is that root, with a Python on the path."""
    buildah = [require("buildah"), f"--root={tmp_path}/images", "--storage-driver=vfs"]

    def run(*arguments):
        env = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        return subprocess.check_output([*buildah, *arguments], env=env, text=True).strip()

    base = run("from", "scratch")
    run("add", base, system.root, "/")
    path = f"/opt/{PYTHONS[-1]}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    kept = [f"--env={k}={v}" for k, v in os.environ.items() if k.startswith(("PIP_", "HF_"))]
    run("config", f"--env=PATH={path}", *kept, base)
    run("commit", "--rm", base, "base")
    recipe = ROOT / "scripts/release/Containerfile"
    run(
        "build",
        "--build-arg=BASE=localhost/base",
        "-f",
        recipe,
        "-t",
        "ortune",
        native.wheel.parent,
    )
    container = run("from", "localhost/ortune")
    assert run("run", container, "id", "-u") == "1000"
    output = run("run", container, "ortune", "embed", MINILM, "--text", TEXTS[0], "--json")
    np.testing.assert_allclose(json.loads(output)["embeddings"], vectors[:1], atol=1e-4)
    shutil.rmtree(tmp_path / "images")
