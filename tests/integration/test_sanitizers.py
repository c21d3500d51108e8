import os
import subprocess
import sys

from support.cli import BUILD, ROOT

# ONNX Runtime is not instrumented, so ThreadSanitizer cannot see how its own threads synchronise.
# The one test that is left out needs the worker.
THREADED = "Batcher.*:Server.*:Streams.*:Session.*:Embedder.*:-*.NeverSubstitutesAProvider"


def passes(command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]


def test_unit_tests_under_address_and_undefined_behaviour_sanitizers(kept_store):
    passes([BUILD / "asan/bin/ortune-tests"], RC_PARAMS="seed=2 max_success=1000")


def test_commands_under_address_and_undefined_behaviour_sanitizers(kept_store):
    folders = [
        ROOT / "tests" / name
        for name in ("batch", "cli", "config", "io", "kernels", "models", "store", "tasks")
    ]
    # A sanitizer's default exit status is 1, which tests of errors expect.
    status = {"ASAN_OPTIONS": "exitcode=70", "UBSAN_OPTIONS": "exitcode=70"}
    passes(
        [sys.executable, "-m", "pytest", "-q", *folders], TEST_BUILD=str(BUILD / "asan"), **status
    )


def test_threads_under_thread_sanitizer(kept_store):
    passes([BUILD / "tsan/bin/ortune-thread-tests", f"--gtest_filter={THREADED}"])
