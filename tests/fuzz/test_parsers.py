"""Runs libFuzzer on each parser. Corpora and findings stay in .cache/fuzz."""

import os

import pytest

from fuzz.seeds import SEEDS
from support.cli import BUILD, CACHE, passes

SECONDS = os.environ.get("FUZZ_SECONDS", "600")


@pytest.mark.parametrize("target", SEEDS)
def test_nothing_is_found(kept_store, tmp_path, target):
    corpus = CACHE / "fuzz" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target](tmp_path)):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={SECONDS}", "-timeout=10", "-malloc_limit_mb=512"]
    passes(
        [BUILD / "fuzz/bin/ortune-fuzz", corpus, f"-artifact_prefix={corpus}-", *limits],
        FUZZ_TARGET=target,
        FUZZ_MODELS=str(tmp_path),
        ORTUNE_HOME=str(kept_store.home),
        ASAN_OPTIONS="detect_leaks=0",
    )
