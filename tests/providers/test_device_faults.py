"""A device that dies or runs out of memory is not taken for bad input, nor the other way round."""

import numpy as np
import pytest
from onnx.helper import make_node as node

from support import graphs
from support.serving import Server, tensor, until

LOST = "CUDA failure 700: an illegal memory access was encountered ; GPU=0"
FULL = "Failed to allocate memory for requested buffer of size 4000000000"
READY = "/v2/health/ready"


@pytest.fixture
def dead(stand_in, tmp_path):
    stand_in.set(dead=str(tmp_path / "dead"))
    return tmp_path / "dead"


@pytest.mark.parametrize(
    ("message", "code", "hint"), [(LOST, "provider", "doctor"), (FULL, "io", "memory")]
)
def test_the_error_names_the_fault(stand_in, dead, message, code, hint):
    dead.write_text(message)
    text = stand_in.ortune.fails(code, *stand_in.command, "--provider", "cuda")
    assert message in text
    assert hint in text.split(" | ")[-1]
    assert "shapes" not in text


def test_a_dead_device_is_503_and_not_ready_until_it_works_again(stand_in, dead, encoder, tmp_path):
    nodes = [node("MatMul", ["x", "x"], ["y"])]
    square = graphs.save(
        tmp_path / "square.onnx", nodes, [graphs.value("x", ["n", "m"])], [graphs.value("y", None)]
    )
    requests = {
        "/v2/models/dense/infer": tensor(stand_in.x),
        "/v1/embeddings": {"input": "a"},
        "/v2/models/square/infer": tensor(np.ones((2, 2))),
    }
    flags = (*stand_in.runtime, "--provider", "cuda")
    with Server(stand_in.ortune, stand_in.model, encoder, square, *flags) as server:
        assert server.ask("/v2/models/square/infer", tensor(np.ones((2, 3)))).status == 400
        for message in ("words that no known device uses", LOST):
            assert server.ask(READY).status == 200
            dead.write_text(message)
            # No input can be made up for the last model, so only the message can tell.
            for path, body in list(requests.items())[: None if message == LOST else -1]:
                assert server.ask(path, body).status == 503
            assert server.ask(READY).status == server.ask("/v2/models/dense/ready").status == 503
            assert server.ask("/v2/health/live").status == 200
            assert server.metric('ortune_ready{model="encoder"}') == 0
            dead.unlink()
            assert {server.ask(path, body).status for path, body in requests.items()} == {200}
            until(lambda: server.ask(READY).status == 200)
        dead.write_text(LOST)
        until(lambda: server.ask(READY).status == 503)  # With no request at all.
    assert "no longer ready" in server.logged
