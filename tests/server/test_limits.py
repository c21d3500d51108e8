"""Requests that are too large, clients that are slow or gone, and shutting down."""

import json
import select
import signal
from contextlib import ExitStack

import numpy as np
from onnx.helper import make_node as node

from support import graphs
from support.cli import MINILM
from support.serving import Server, answer, tensor, until

EMBED = "/v1/embeddings"
SPREAD = "/v2/models/spread/infer"
LARGE = {"input": ["word " * 300] * 64}


def spreading(path):
    """Each row of any width gives 1 MB."""
    nodes = [node("ReduceMax", ["x", "axes"], ["top"]), node("Mul", ["top", "w"], ["y"])]
    weights = {"axes": np.array([1]), "w": graphs.normal(1, 250_000)}
    inputs, outputs = [graphs.value("x", ["n", "k"])], [graphs.value("y", ["n", 250_000])]
    return graphs.save(path, nodes, inputs, outputs, weights)


def spread(rows, width=1):
    return tensor(np.ones((rows, width)), parameters={"binary_data_output": True})


def test_each_limit_has_its_status(ortune, encoder, dense):
    with Server(ortune, encoder, dense, "--max-body", "1MB", "--max-inputs", 3) as server:
        assert server.ask(EMBED, b"", Content_Length=2_000_000).status == 413
        assert server.ask(EMBED, b"x" * 2_000_000).status == 413
        assert server.ask(EMBED, {"input": ["a"] * 4}).status == 413
        assert "nested" in server.ask(EMBED, b'{"a":' + b"[" * 100_000).json["error"]["message"]
        assert server.ask(EMBED, {"input": "[" * 100}).status == 200
        assert server.ask(EMBED, b'{"input": "\xff"}').status == 400
        assert server.ask(EMBED, b"{}", Content_Encoding="br").status == 415
        assert server.ask(EMBED, Padding="x" * 20_000).status == 431
        assert (server.ask(EMBED).status, server.ask("/v1/files").status) == (405, 404)
        for shape, status in (([4, 64], 413), ([2**62, 64], 400), ([1, 64], 400)):
            given = {"name": "x", "datatype": "FP32", "shape": shape, "data": [1]}
            response = server.ask("/v2/models/dense/infer", {"inputs": [given]})
            assert (response.status, type(response.json["error"])) == (status, str)
        with server.connect() as raw:
            raw.sendall(b"not HTTP at all\r\n\r\n")
            assert raw.recv(100).startswith(b"HTTP/1.1 400")


def test_chunked_and_pipelined_requests(ortune, encoder):
    head = b"POST /v1/embeddings HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"
    body = b'5\r\n{"inp\r\n8\r\nut":"a"}\r\n0\r\n\r\n'
    with Server(ortune, encoder) as server, server.connect() as raw:
        raw.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert raw.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        raw.sendall(body + head + b"Connection: close\r\n\r\n" + body)
        assert raw.makefile("rb").read().count(b"HTTP/1.1 200") == 2


def test_idle_and_slow_connections_give_way(ortune, encoder):
    with Server(ortune, encoder, "--max-connections", 20) as server, ExitStack() as stack:
        slow = [stack.enter_context(server.connect()) for _ in range(200)]
        for each in slow[-10:]:
            each.sendall(b"POST /v1/embeddings HTTP/1.1\r\nContent-Length: 99\r\n\r\n{")
        assert server.ask(EMBED, {"input": "a"}).status == 200
        assert slow[0].recv(1) == b""


def test_a_large_request_shares_the_model_and_is_dropped_with_its_client(ortune, minilm):
    with Server(ortune, MINILM, "--max-batch", 2, "--max-queue", 1920) as server:
        large = server.send(EMBED, {"input": LARGE["input"] * 30})
        until(lambda: server.metric("ortune_queue_rows") > 0)
        assert server.ask(EMBED, {"input": "small"}).status == 200
        refused = server.ask(EMBED, {"input": ["a"] * 1900})
        assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
        large.close()
        until(lambda: server.metric("ortune_queue_rows") == 0)
        assert server.metric("ortune_batch_rows_sum") < 1000


def test_sigterm_finishes_what_was_accepted(ortune, minilm):
    with Server(ortune, MINILM, "--max-batch", 2) as server, server.connect() as idle:
        accepted = server.send(EMBED, LARGE)
        until(lambda: server.metric("ortune_batch_rows_sum") > 0)
        server.process.send_signal(signal.SIGTERM)
        assert len(answer(accepted).json["data"]) == 64
        assert idle.recv(1) == b""
        server.process.wait(60)


def test_it_says_what_is_wrong_with_how_it_was_started(ortune, encoder, dense):
    assert "`encoder`" in ortune.fails("invalid_argument", "serve", encoder, encoder)
    unused = ortune.fails("invalid_argument", "serve", dense, "--as", "query")
    assert "`--as`" in unused
    assert "`embed`" in unused
    assert "hour" in ortune.fails(
        "invalid_argument", "serve", encoder, "--port", 0, "--max-wait", "90m"
    )
    with Server(ortune, encoder) as server:
        assert "`--port`" in ortune.fails("network", "serve", encoder, "--port", server.port)


def test_sigterm_waits_for_an_upload(ortune, encoder):
    with Server(ortune, encoder) as server, server.connect() as slow, server.connect() as idle:
        slow.sendall(b"POST /v1/embeddings HTTP/1.1\r\nContent-Length: 14\r\n\r\n")
        server.ask("/metrics")
        server.process.send_signal(signal.SIGTERM)
        assert idle.recv(1) == b""
        slow.sendall(b'{"input": "a"}')
        assert slow.recv(15) == b"HTTP/1.1 200 OK"
        slow.close()
        server.process.wait(60)


def test_sigterm_does_not_wait_for_clients_that_have_stalled(ortune, tmp_path):
    with Server(ortune, spreading(tmp_path / "spread.onnx")) as server, server.connect() as mute:
        mute.sendall(b"G")
        deaf = server.send(SPREAD, spread(50))
        assert deaf.getresponse().status == 200
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(45)  # Under what either is otherwise allowed.


def test_a_result_has_a_limit(ortune, tmp_path):
    model = spreading(tmp_path / "spread.onnx")
    with Server(ortune, model, "--max-result", "3MB", "--max-batch", 2) as server:
        assert server.ask(SPREAD, spread(3)).status == 200
        refused = server.ask(SPREAD, spread(2000))
        assert (refused.status, "3000000 bytes" in refused.json["error"]) == (413, True)
        assert server.metric("ortune_batch_rows_sum") < 100


def test_clients_that_do_not_read_make_room_for_others(ortune, tmp_path):
    model = spreading(tmp_path / "spread.onnx")
    with Server(ortune, model, "--max-result", "20MB", "--max-body", "1MB") as server:
        deaf = [server.send(SPREAD, spread(20)) for _ in range(6)]
        until(lambda: len(select.select([each.sock for each in deaf], [], [], 0)[0]) == len(deaf))
        assert server.ask(SPREAD, spread(1, 30_000)).status == 200
        until(lambda: server.ask(SPREAD, spread(20)).status == 200)
        for each in deaf:
            each.close()


def test_clients_that_stop_sending_make_room_for_others(ortune, tmp_path):
    head = f"POST {SPREAD} HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n".encode()
    large = json.dumps(spread(1)).encode().ljust(999_000)
    model = spreading(tmp_path / "spread.onnx")
    with Server(ortune, model, "--max-body", "1MB") as server, ExitStack() as stack:
        mute = [stack.enter_context(server.connect()) for _ in range(8)]
        for each in mute:
            each.sendall(head + large)
        assert server.ask(SPREAD, large[:100_000]).status == 200
        until(lambda: server.ask(SPREAD, large).status == 200 and select.select(mute, [], [], 0)[0])


def test_long_texts_go_in_small_batches(ortune, encoder):
    with Server(ortune, encoder, "--max-tokens", 512) as server:
        assert server.ask(EMBED, {"input": ["a " * 600] * 32}).status == 200
        assert server.metric("ortune_batch_rows_count") == 16
        assert server.ask(EMBED, {"input": ["a"] * 32}).status == 200
        assert server.metric("ortune_batch_rows_count") == 17
