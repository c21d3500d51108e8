import pytest


@pytest.fixture(autouse=True)
def same_store(ortune, monkeypatch):
    """The package and the command line share the test's store."""
    monkeypatch.setenv("ORTUNE_HOME", str(ortune.home))
