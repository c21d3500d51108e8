"""Triton's extensions of KServe: a model's configuration, and compressed bodies."""

import gzip
import json
import runpy
import select
import zlib
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from google.protobuf import json_format

from support import graphs, kserve
from support.serving import Server, answer, tensor

INFER = "/v2/models/dense/infer"


def test_the_configuration_is_one_of_tritons(ortune, dense, encoder):
    # Importing it would import its package, which needs gRPC.
    proto = runpy.run_path(str(Path(triton.__file__).parents[1] / "grpc/model_config_pb2.py"))
    with Server(ortune, dense, encoder) as server:
        with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
            assert "model_configuration" in client.get_server_metadata()["extensions"]
            plain, texts = client.get_model_config("dense"), client.get_model_config("encoder", "1")
        fingerprint = server.ask("/v1/models/dense").json["fingerprint"]
    config = json_format.ParseDict(plain, proto["ModelConfig"]())
    assert (config.name, config.max_batch_size) == ("dense", 0)
    assert config.parameters["fingerprint"].string_value == fingerprint
    assert [
        (each["name"], each["data_type"], each["dims"]) for each in plain["input"] + plain["output"]
    ] == [
        ("x", "TYPE_FP32", [-1, 64]),
        ("y", "TYPE_FP32", [-1, 256]),
        ("label", "TYPE_INT64", [-1]),
    ]
    text = json_format.ParseDict(texts, proto["ModelConfig"]()).input[0]
    assert (text.data_type, text.optional) == (proto["TYPE_STRING"], True)


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_tritons_client_compresses_both_ways(ortune, dense, coding):
    options = {"request_compression_algorithm": coding, "response_compression_algorithm": coding}
    with Server(ortune, dense) as server:
        for rows, binary in ((1, False), (2000, True)):
            feed = {"x": graphs.normal(rows, 64)}
            result = kserve.infer(server, "dense", feed, binary, ["y"], **options)
            expected = graphs.run_reference(dense, feed)["y"]
            np.testing.assert_allclose(result.as_numpy("y"), expected, atol=1e-5)


def test_a_response_has_the_coding_that_is_rated_highest(ortune, dense):
    with Server(ortune, dense) as server:
        for accepted, coding, decompress in (
            ("br, GZip", "gzip", gzip.decompress),
            ("gzip;q=0.5, deflate", "deflate", zlib.decompress),
            ("gzip; q=0, br", None, bytes),
        ):
            connection = server.send(INFER, tensor(np.ones((1, 64))), Accept_Encoding=accepted)
            response = connection.getresponse()
            assert response.getheader("Content-Encoding") == coding
            assert json.loads(decompress(response.read()))["model_name"] == "dense"
            connection.close()


def test_a_compressed_body_is_held_to_the_limit(ortune, encoder):
    limit, start = 3 << 20, b'{"inputs": "a"}'
    whole = gzip.compress(start)
    with Server(ortune, encoder, "--max-body", limit) as server:
        expected = server.ask("/embed", start).json
        for body, status in (
            (gzip.compress(start[:5]) + gzip.compress(start[5:]), 200),
            (gzip.compress(start.ljust(limit)), 200),
            (gzip.compress(start.ljust(limit + 1)), 413),
            (gzip.compress(bytes(1 << 20)) * 2000, 413),
            (whole[:-1], 400),
            (whole[:-5] + b"wrong", 400),
            (whole + b"more", 400),
            (start, 400),
        ):
            reply = server.ask("/embed", body, Content_Encoding="gzip")
            assert reply.status == status, reply.text
            assert status != 200 or reply.json == expected
        # In chunks of one byte, and followed by a plain request on the same connection.
        connection = server.send("/health")
        connection.getresponse().read()
        pieces = (bytes([each]) for each in whole)
        connection.request("POST", "/embed", pieces, {"Content-Encoding": "gzip"})
        assert json.load(connection.getresponse()) == expected
        connection.request("POST", "/embed", start)
        assert answer(connection).json == expected


def test_decompressed_bytes_count_against_the_memory_for_bodies(ortune, encoder):
    """Each client sends under 2 KB of a body that never ends, and so holds almost 1 MiB."""
    body = gzip.compress(b'{"inputs": "a"}'.ljust((1 << 20) - 100))
    head = b"POST /embed HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n"
    with Server(ortune, encoder, "--max-body", 1 << 20) as server:
        clients = [server.connect() for _ in range(12)]
        for each in clients:
            each.sendall(head % len(body) + body[:-1])
        turned_away = select.select(clients, [], [], 60)[0]
        assert turned_away[0].recv(12) in (b"HTTP/1.1 429", b"")
        for each in clients:
            each.close()
