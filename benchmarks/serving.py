"""A running `ortune serve`, and what it uses."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import ORTUNE


@contextlib.contextmanager
def serving(*args: str) -> Iterator[tuple[int, int]]:
    """Gives its process id and its port."""
    command = [str(ORTUNE), "serve", *args, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield server.pid, int(json.loads(server.stdout.readline())["url"].rsplit(":", 1)[1])
        finally:
            server.terminate()


def usage_of(pid: int) -> tuple[float, float]:
    """CPU seconds, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6
