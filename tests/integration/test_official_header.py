import re
import subprocess

from support.cli import CACHE, ROOT, require

# How many entries the table has at some API versions.
TABLE_SIZES = {16: 266, 17: 276, 22: 318}


def test_the_api_table_matches_the_official_header():
    prefix = CACHE / "onnxruntime-cpp"
    headers = prefix / "include/onnxruntime/core/session"
    if not (headers / "onnxruntime_c_api.h").exists():
        create = [require("micromamba"), "create", "--yes", "--quiet", "--no-deps", "-p", prefix]
        subprocess.run([*create, "-c", "conda-forge", "onnxruntime-cpp=1.24.2=*cpu*"], check=True)
    includes = [f"-I{folder}" for folder in (headers, ROOT / "src", ROOT / "include")]
    command = ["c++", "-std=c++20", "-fsyntax-only", *includes, ROOT / "tests/ort/abi_check.cpp"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_no_entry_claims_to_be_older_than_its_slot():
    table = (ROOT / "src/ort/api_table.inc").read_text()
    rows = re.findall(r"^ORTUNE_ORT_ENTRY\((\w+), *(\d+), *(\d+),", table, re.MULTILINE)
    assert rows
    for name, slot, since in rows:
        for version, size in TABLE_SIZES.items():
            assert (int(slot) < size) == (int(since) <= version), name
