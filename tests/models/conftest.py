import pytest

from support import graphs
from support.hub import Hub


@pytest.fixture
def folder(tmp_path):
    graphs.dense(tmp_path / "repo/onnx/model.onnx")
    return tmp_path / "repo"


@pytest.fixture
def hub(ortune, folder, tmp_path):
    """`ortune` is pointed at it, with no other Hub setting or proxy."""
    ortune.env = {
        name: value
        for name, value in ortune.env.items()
        if not name.startswith(("HF_", "HUGGING")) and not name.lower().endswith("_proxy")
    }
    with Hub() as server:
        server.publish("acme/model", folder)
        ortune.env |= {"HF_ENDPOINT": server.url + "/", "HF_HOME": str(tmp_path / "hf")}
        yield server
