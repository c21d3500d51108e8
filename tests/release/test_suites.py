"""The first tier's tests, run on the release's binaries. Those for arm64 run under qemu."""

import json
import shutil
import subprocess
import sys

import numpy as np

from support import graphs
from support.cli import CACHE, MINILM, ROOT, SENTENCES, passes, require

PROGRAMS = {
    "example-dictation": "examples/dictation/main.cpp",
    "example-nearest": "examples/nearest.cpp",
    "ortune-audio-samples": "tests/io/audio_samples.cpp",
    "exceptions": "tests/release/exceptions.cpp",
}
ARM_STORE = CACHE / "release/aarch64/store"
# These expect the system's shared libraries.
OF_THE_CHECKOUT = [
    "cli/test_usage.py::test_the_core_library_loads_no_network_or_archive_code",
    "io/test_audio_files.py::test_a_missing_library_names_its_package",
    # A release's FFmpeg has no XML or network code, and so does not know these two formats.
    "io/test_recordings.py::test_content_opens_no_other_file_or_address[mpd]",
    "io/test_recordings.py::test_content_opens_no_other_file_or_address[sdp]",
]
NOT_UNDER_QEMU = [
    # These use this machine's `ldd`, or preload a library that is built for it.
    "cli/test_usage.py::test_the_command_starts_without_the_codecs",
    "cli/test_faults.py::test_a_fault_at_each_write_leaves_the_old_output_or_the_new",
    "cli/test_faults.py::test_a_fault_in_tune_leaves_a_whole_plan",
    # Their budgets run out first.
    "cli/test_transducers.py::test_a_shipped_int8_file_is_a_candidate",
    "cli/test_tune.py::test_a_trial_that_dies_or_hangs_is_a_row",
]
# For binfmt_misc: the start of an arm64 ELF header, and the bits of it that count.
MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"


def with_programs(release, compiler, folder):
    """A copy of the archive, with the programs that tests run compiled against it."""
    prefix = shutil.copytree(release.prefix, folder / "prefix", symlinks=True)
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-Wl,-rpath,$ORIGIN/../lib", "-pthread"]
    for name, source in PROGRAMS.items():
        output = ["-o", prefix / "bin" / name, "-lortune_io", "-lortune"]
        passes([compiler, "-std=c++20", ROOT / source, *flags, *output])
    return prefix


def pytest_on(*names, without=()):
    paths = [ROOT / "tests" / name for name in names]
    paths += [f"--deselect=tests/{name}" for name in without]
    return [sys.executable, "-m", "pytest", "-q", "--numprocesses=2", "--dist=loadfile", *paths]


def emulated(arm):
    """A command prefix, under which arm64 programs run on the toolchain's glibc 2.28."""
    tools = arm.tool("g++").parents[1]
    libraries = next(tools.glob("lib/gcc/aarch64-*/*/libstdc++.so.6")).parent
    rule = f":arm64:M::{MAGIC}:{MASK}:{tools}/bin/qemu-execve-aarch64:"
    register = 'mount -t binfmt_misc none "$1" && printf %s "$2" >"$1/register" && shift 2'
    return [
        *(require("unshare"), "--map-root-user", "--mount", "sh", "-c", f'{register} && exec "$@"'),
        *("sh", "/proc/sys/fs/binfmt_misc", rule, "env", "QEMU_CPU=neoverse-n1"),
        f"QEMU_LD_PREFIX={tools}/aarch64-conda-linux-gnu/sysroot",
        f"QEMU_SET_ENV=LD_LIBRARY_PATH={libraries}",
    ]


def test_the_commands(native, kept_store, tmp_path):
    prefix = with_programs(native, require("c++"), tmp_path)
    passes([prefix / "bin/exceptions"])
    tests = pytest_on("cli", "io", "server", "store", "test_main_job.py", without=OF_THE_CHECKOUT)
    passes(tests, TEST_BUILD=str(prefix))


def test_the_wheel_s_python_api(native, kept_store, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "python"]
    passes([*install, native.wheel, "nanobind-backend"])
    (tmp_path / "bin").symlink_to(tmp_path / "python/ortune/bin")
    path = f"pythonpath={ROOT}/tests {tmp_path}/python"
    tests = pytest_on("python/test_package.py", "python/test_drop_in.py")
    passes([*tests, "-o", path], TEST_BUILD=str(tmp_path))


def test_the_commands_under_qemu(arm, tmp_path):
    prefix = with_programs(arm, arm.tool("g++"), tmp_path)
    passes([*emulated(arm), prefix / "bin/exceptions"])
    tests = pytest_on("cli", without=[*OF_THE_CHECKOUT, *NOT_UNDER_QEMU])
    passes([*emulated(arm), *tests], TEST_BUILD=str(prefix), TEST_KEPT=str(ARM_STORE))


def test_the_main_job_under_qemu(arm, minilm_folder, tmp_path):
    """A text takes two seconds there, so these are too few for `tune` to try INT8."""
    texts = SENTENCES.read_text().splitlines()[:6]
    corpus, output = graphs.write_texts(tmp_path / "texts.jsonl", texts), tmp_path / "vectors.npy"
    expected = graphs.embed_reference(minilm_folder, texts, 256)

    def ortune(*arguments):
        command = [*emulated(arm), f"ORTUNE_HOME={ARM_STORE}", arm.prefix / "bin/ortune"]
        return json.loads(subprocess.check_output([*command, *arguments, "--json"]))

    ortune("plan", "remove", "--all")
    report = ortune("tune", MINILM, "--inputs", corpus, "--budget=4m")
    assert any("kernels" in trial["name"] for trial in report["trials"])
    assert not {"failed", "inaccurate"} & {trial["verdict"] for trial in report["trials"]}
    assert ortune("embed", MINILM, corpus, "-o", output)["plan"] == report["plan"]
    np.testing.assert_allclose(np.load(output), expected, atol=1e-4)

    int8 = [f"--rewrite={name}" for name in ("fuse", "int8", "kernels")]
    ortune("embed", MINILM, corpus, "-o", output, "--plan=none", *int8)
    assert graphs.cosines(np.load(output), expected).min() >= 0.99


def test_the_wheel_under_qemu(arm, minilm_folder, tmp_path):
    python = tmp_path / "python"
    channel = ["--override-channels", "--channel=conda-forge", "--platform=linux-aarch64"]
    create = [require("micromamba"), "create", "-y", "--no-pyc", "-p", python, *channel]
    passes([*create, "python=3.13"], CONDA_OVERRIDE_GLIBC="2.28")
    tags = ["--platform=manylinux_2_28_aarch64", "--python-version=3.13", "--only-binary=:all:"]
    site = python / "lib/python3.13/site-packages"
    passes([sys.executable, "-m", "pip", "install", *tags, "--target", site, arm.wheel])
    texts = ["a small dog", "tax law"]
    program = f"import ortune; print(ortune.Embedder({MINILM!r}).embed({texts!r}).tolist())"
    home = f"ORTUNE_HOME={ARM_STORE}"
    output = subprocess.check_output([*emulated(arm), home, python / "bin/python", "-c", program])
    expected = graphs.embed_reference(minilm_folder, texts, 256)
    np.testing.assert_allclose(json.loads(output), expected, atol=1e-4)
