from support.cli import BUILD, ROOT, passes

# ONNX Runtime is not instrumented, so ThreadSanitizer cannot see how its own threads synchronise.
# The one test that is left out needs the worker.
THREADED = (
    "Batcher.*:Pipeline.*:Flows/*:Server.*:Streams.*:Session.*:Embedder.*"
    ":-*.NeverSubstitutesAProvider"
)


def test_threads_under_thread_sanitizer(kept_store):
    passes(
        [BUILD / "tsan/bin/ortune-thread-tests", f"--gtest_filter={THREADED}"],
        # A suppression can match only a stack that is still in the history.
        TSAN_OPTIONS=f"history_size=7 suppressions='{ROOT}/tests/integration/tsan.supp'",
    )
