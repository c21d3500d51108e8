"""FFmpeg's own program, and AudioReader through a program that writes what it reads."""

import subprocess

import numpy as np

from support.cli import BUILD, require


def ffmpeg(*arguments, stdin=b""):
    command = [require("ffmpeg"), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def run_reader(path, raw, stdin):
    command = [BUILD / "bin/ortune-audio-samples", path, *map(str, raw)]
    return subprocess.run(command, input=stdin, capture_output=True, check=False, timeout=120)


def read(path, *raw, stdin=b""):
    process = run_reader(path, raw, stdin)
    assert (process.returncode, process.stderr) == (0, b"")
    return np.frombuffer(process.stdout, np.float32)


def refusal(path, stdin=b""):
    process = run_reader(path, (), stdin)
    assert process.returncode == 1
    return process.stderr.decode()
