import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import ROOT


@pytest.fixture(scope="session")
def exported():
    """Gives the folder of a model's export."""

    def export(name, task="feature-extraction"):
        command = [sys.executable, ROOT / "scripts/export_models.py", task, name]
        return Path(subprocess.check_output(command, text=True).splitlines()[-1])

    return export


@pytest.fixture(scope="session")
def parakeet():
    command = [sys.executable, ROOT / "scripts/parakeet.py"]
    return Path(subprocess.check_output(command, text=True).splitlines()[-1])
