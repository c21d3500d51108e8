import sys
from concurrent.futures import ThreadPoolExecutor

from support.cli import BUILD, ROOT, passes

SHARDS = 8  # More than run at once, since a few tests take most of the time.


def test_unit_tests_under_address_and_undefined_behaviour_sanitizers(kept_store):
    def run(shard):
        shards = {"GTEST_TOTAL_SHARDS": str(SHARDS), "GTEST_SHARD_INDEX": str(shard)}
        passes([BUILD / "asan/bin/ortune-tests"], RC_PARAMS="seed=2 max_success=1000", **shards)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(SHARDS)))


def test_commands_under_address_and_undefined_behaviour_sanitizers(kept_store):
    folders = [
        ROOT / "tests" / name
        for name in ("cli", "config", "io", "kernels", "models", "pipeline", "store", "tasks")
    ]
    # A sanitizer's default exit status is 1, which tests of errors expect.
    status = {"ASAN_OPTIONS": "exitcode=70", "UBSAN_OPTIONS": "exitcode=70"}
    # The test that is left out cannot keep to its budget at this speed.
    passes(
        [sys.executable, "-m", "pytest", "-q", "-k", "not a_large_call_is_shortened", *folders],
        TEST_BUILD=str(BUILD / "asan"),
        **status,
    )
