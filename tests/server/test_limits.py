"""Requests that are too large, clients that are slow or gone, and shutting down."""

import signal
import time
from contextlib import ExitStack

from support.cli import MINILM
from support.serving import Server, answer

EMBED = "/v1/embeddings"
LARGE = {"input": ["word " * 300] * 64}


def until(holds):
    for _ in range(3000):
        if holds():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_each_limit_has_its_status(ortune, encoder, dense):
    with Server(ortune, encoder, dense, "--max-body", "1MB", "--max-inputs", 3) as server:
        assert server.ask(EMBED, b"", Content_Length=2_000_000).status == 413
        assert server.ask(EMBED, b"x" * 2_000_000).status == 413
        assert server.ask(EMBED, {"input": ["a"] * 4}).status == 413
        assert "nested" in server.ask(EMBED, b'{"a":' + b"[" * 100_000).json["error"]["message"]
        assert server.ask(EMBED, {"input": "[" * 100}).status == 200
        assert server.ask(EMBED, b'{"input": "\xff"}').status == 400
        assert server.ask(EMBED, b"{}", Content_Encoding="gzip").status == 415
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
    with Server(ortune, MINILM, "--max-batch", 2, "--max-queue", 2000) as server:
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


def test_it_says_what_is_wrong_with_how_it_was_started(ortune, encoder):
    assert "`encoder`" in ortune.fails("invalid_argument", "serve", encoder, encoder)
    with Server(ortune, encoder) as server:
        assert "`--port`" in ortune.fails("network", "serve", encoder, "--port", server.port)
    assert "ORTUNE_API_KEY" not in server.logged
    with Server(ortune, encoder, "--host", "0.0.0.0") as server:
        pass
    assert "ORTUNE_API_KEY" in server.logged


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
