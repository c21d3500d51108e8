"""Every instruction set is executed: natively, through SIMDe, or under qemu."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import ROOT, require

FLAGS = ["-std=c++20", "-O1", "-ffp-contract=fast", "-w", f"-I{ROOT / 'src'}"]
# Sanitized code that is inlined by force takes minutes to compile.
FLAGS += ["-Dalways_inline=unused", "-Dflatten=unused"]
SOURCES = [*ROOT.glob("tests/kernels/check*.cpp"), *ROOT.glob("src/kernels/reference*.cpp")]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
X86 = {
    "avx2": ("kAvx2", []),
    "avx_vnni": ("kAvxVnni", ["-mavxvnni"]),
    "avx512": ("kAvx512", ["-mavx512f", "-mavx512bw"]),
    "avx512_vnni": ("kAvx512Vnni", ["-mavx512f", "-mavx512vnni"]),
}


def check(compiler, runner, name, symbol, flags, tmp_path):
    kernels, program = ROOT / f"src/kernels/simd/{name}.cpp", tmp_path / "check"
    subprocess.check_call([*compiler, *FLAGS, *flags, "-c", kernels, "-o", tmp_path / "kernels.o"])
    rest = [f"-DORTUNE_KERNELS={symbol}", *SOURCES, tmp_path / "kernels.o", "-o", program]
    subprocess.check_call([*compiler, *FLAGS, *rest])
    result = subprocess.run([*runner, program], capture_output=True, text=True)
    assert result.stdout == f"{name}: 1000 of 1000\n", result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 processor")
@pytest.mark.parametrize("name", X86)
def test_x86_under_the_sanitizers(name, tmp_path):
    symbol, flags = X86[name]
    if {"avx512": "avx512bw"}.get(name, name) not in Path("/proc/cpuinfo").read_text().split():
        flags = ["-include", ROOT / "tests/kernels/emulated_vnni.h"]
    check([require("c++"), *SANITIZERS], [], name, symbol, ["-mavx2", "-mfma", *flags], tmp_path)


def test_neon_under_qemu(tmp_path):
    zig = [sys.executable, "-m", "ziglang", "c++", "-target", "aarch64-linux-musl"]
    zig += ["-mcpu=generic+v8_2a+dotprod", "-fsanitize=undefined", "-fsanitize-trap=undefined"]
    check(
        zig, [require("qemu-aarch64"), "-cpu", "cortex-a76"], "neon_dot", "kNeonDot", [], tmp_path
    )
