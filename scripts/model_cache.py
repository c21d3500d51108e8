"""Where the scripts keep what they export: in the user's cache, outside the tree."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ortune-dev/models"


@contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to fill. It gets its name only if that succeeds."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch) / folder.name
        partial.mkdir()
        yield partial
        partial.rename(folder)
