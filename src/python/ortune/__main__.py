"""The `ortune` command, which the wheel holds as a program of its own."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "ortune"
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ["_ORTUNE_PYTHON"] = sys.executable  # `convert` tries this one first.
    os.execv(program, ["ortune", *sys.argv[1:]])


if __name__ == "__main__":
    main()
