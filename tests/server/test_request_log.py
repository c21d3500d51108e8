"""The log of requests, and the metrics that count the same things."""

import collections
import datetime
import json

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from support.serving import Server, tensor

SECRET = "zebra"


def test_every_request_is_logged_and_counted_without_its_content(ortune, encoder, dense):
    ortune.env["ORTUNE_API_KEY"] = "sesame"
    key = {"Authorization": "Bearer sesame", "X_Request_Id": SECRET}
    infer = "/v2/models/{model}/infer"
    cases = [
        ("/embed", {"inputs": ["a", SECRET * 4]}, "/embed", "encoder", 200),
        (infer.format(model="dense"), tensor(np.ones((1, 64)), id=SECRET), infer, "dense", 200),
        ("/embed", {"inputs": "a", SECRET: 1}, "/embed", "encoder", 422),
        ("/embed", {"inputs": "a", "model": SECRET}, "/embed", None, 404),
        (f"/embed?{SECRET}", {}, "/embed", None, 422),
        ("/v1/embeddings", SECRET.encode(), "/v1/embeddings", None, 400),
        ("/v1/embeddings", SECRET.encode() * 1000, "/v1/embeddings", None, 413),
        (infer.format(model=SECRET), {}, infer, None, 404),
        (f"/{SECRET}", None, None, None, 404),
        ("/health", None, "/health", None, 200),
    ]
    start = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    flags = ["--log-requests", "--max-tokens", 8, "--max-body", 4000, "--verbose"]
    with Server(ortune, encoder, dense, *flags) as server:
        replies = [server.ask(path, body, **key) for path, body, *_ in cases]
        assert server.ask("/embed", {}, Authorization=SECRET).status == 401
        for garbage in (f"{SECRET} /embed HTTP/1.1\r\n\r\n", f"{SECRET}\r\n\r\n"):
            with server.connect() as connection:
                connection.sendall(garbage.encode())
                assert connection.recv(10) == b"HTTP/1.1 4"
        metrics = server.ask("/metrics", **key).text
    assert SECRET not in server.printed + server.logged + metrics

    lines = [json.loads(line) for line in server.printed.splitlines()]
    assert len({line["id"] for line in lines}) == len(lines) == len(cases) + 4
    for line, reply, (*_, route, model, status) in zip(lines, replies, cases, strict=False):
        assert (line["route"], line["model"], line["status"]) == (route, model, status)
        assert (line["id"], line["status"]) == (reply.getheader("X-Request-Id"), reply.status)
        assert (
            start
            <= datetime.datetime.fromisoformat(line["time"])
            <= datetime.datetime.now(datetime.UTC)
        )
    first = lines[0]
    assert [first[name] for name in ("method", "inputs", "tokens", "truncated")] == [
        "POST",
        2,
        11,
        1,
    ]
    parts = [first[f"{name}_ms"] for name in ("read", "prepare", "queue", "compute")]
    assert min(parts) >= 0
    assert 0 < sum(parts) <= first["total_ms"] + 0.01
    assert lines[2]["compute_ms"] is None

    def counts(name, *labels):
        return {
            tuple(each.labels[label] for label in labels): each.value
            for family in text_string_to_metric_families(metrics)
            for each in family.samples
            if each.name == f"ortune_{name}_total"
        }

    assert counts("requests", "model", "status") == {
        ("encoder", "200"): 1,
        ("encoder", "422"): 1,
        ("dense", "200"): 1,
        ("", "404"): 2,
        **{("", status): 1 for status in ("400", "401", "413", "422")},
    }
    logged = collections.Counter((line["route"] or "", str(line["status"])) for line in lines[:-1])
    assert counts("responses", "route", "status") == logged
    assert counts("tokens", "model") == {("encoder",): 11, ("dense",): 0}
    assert counts("truncated_texts", "model")["encoder",] == 1


def test_nothing_is_logged_unless_it_is_asked_for(ortune, encoder):
    with Server(ortune, encoder) as server:
        assert server.ask("/embed", {"inputs": "a"}).getheader("X-Request-Id")
    assert not server.printed


def test_the_server_outlives_the_reader_of_its_log(ortune, encoder):
    with Server(ortune, encoder, "--log-requests") as server:
        server.process.stdout.close()
        server.process.stdout = None
        assert [server.ask("/embed", {"inputs": "a"}).status for _ in range(3)] == [200] * 3
