import pytest

from support.cli import Ortune


@pytest.fixture(scope="session")
def many(kept_store):
    """For any runtime but the default. In the store of other tests, `tune` would race them all."""
    return Ortune(kept_store.home / "with-many")
