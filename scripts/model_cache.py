"""Where the scripts keep what they export: in the user's cache, outside the tree."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ortune-dev/models"
BUILD = Path(os.environ.get("TEST_BUILD", Path(__file__).resolve().parents[1] / "build"))


@contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to fill. It gets its name only if that succeeds."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch) / folder.name
        partial.mkdir()
        yield partial
        partial.rename(folder)


def convert(model: str | Path, folder: Path, *flags: str) -> None:
    command = [BUILD / "bin/ortune", "convert", model, "-o", folder, "--python", sys.executable]
    subprocess.run([*map(str, command), *flags], stdout=sys.stderr, check=True)


def convert_source(folder: Path, *flags: str) -> None:
    """Puts the export of `folder/source` beside that source."""
    export = folder / "export"
    convert(folder / "source", export, *flags)
    for path in list(export.iterdir()):
        path.rename(folder / path.name)
    export.rmdir()
