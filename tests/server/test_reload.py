"""The models that a configuration file lists, and what SIGHUP does with them."""

import collections
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import graphs, plans, search
from support.serving import Server, answer, until

HEADER = "Ortune-Fingerprint"


@pytest.fixture
def config(tmp_path):
    return tmp_path / "ortune.toml"


def served(server):
    return {each["id"]: each["fingerprint"] for each in server.ask("/v1/models").json["data"]}


def runs(server, name):
    """The rows that a model has run since it was loaded."""
    return server.metric(f'ortune_batch_rows_sum{{model="{name}"}}')


def embed(server, name, text="a b c"):
    return server.ask(f"/models/{name}/embed", {"inputs": text}).json


def test_ten_reloads_under_load_lose_nothing_and_mix_nothing_up(ortune, encoder):
    texts = ["a", "bc d", "efg hi j " * 9, "k l m " * 40]
    versions, expected, seen, stop = 11, {}, collections.Counter(), threading.Event()

    def client(server, number):
        """It keeps one connection throughout, and tries nothing twice."""
        replies = []
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        while not stop.is_set():
            index = (number + len(replies)) % len(texts)
            connection.request("POST", "/embed", json.dumps({"inputs": texts[index]}))
            response = connection.getresponse()
            replies.append((response.status, response.getheader(HEADER), index, response.read()))
            seen[response.getheader(HEADER), number] += 1
        connection.close()
        return replies

    with Server(ortune, encoder) as server, ThreadPoolExecutor(32) as pool:
        clients = [pool.submit(client, server, number) for number in range(32)]
        try:
            for version in range(versions):
                if version > 0:
                    graphs.encoder(encoder, seed=version)
                    assert server.reload()
                current = served(server)["encoder"]
                expected[current] = graphs.embed_reference(encoder, texts, 512)
                until(lambda key=current: all(seen[key, i] or clients[i].done() for i in range(32)))
        finally:
            stop.set()
        replies = [reply for each in clients for reply in each.result()]
        assert server.metric('ortune_requests_total{model="encoder",status="200"}') == len(replies)
    assert len(expected) == versions
    assert {reply[:2] for reply in replies} == {(200, each) for each in expected}
    np.testing.assert_allclose(
        [json.loads(body)[0] for *_, body in replies],
        [expected[fingerprint][index] for _, fingerprint, index, _ in replies],
        atol=1e-4,
    )


def test_a_reload_warms_the_copy_that_gives_token_vectors(ortune, encoder):
    with Server(ortune, encoder) as server:
        before = server.ask("/embed_all", {"inputs": "a b"}).json
        graphs.encoder(encoder, seed=1)
        assert server.reload()
        graphs.encoder(encoder, seed=2)  # Loading it only now would fail.
        after = server.ask("/embed_all", {"inputs": "a b"})
    assert after.status == 200
    assert np.shape(after.json) == np.shape(before)
    assert after.json != before


def test_each_listed_model_has_its_own_options(ortune, encoder, config):
    config.write_text("""
        pooling = "max"
        [models.encoder]
        max_tokens = 4
        [serve.short]
        model = "encoder"
        [serve.long]
        model = "encoder"
        file = "onnx/model.onnx"
        max_tokens = 9
        pooling = "cls"
        max_batch = 64
        max_queue = 7
        max_wait = 0.001
    """)
    ortune.env["ORTUNE_CONFIG"] = str(config)
    with Server(ortune) as server:
        for name, tokens, pooling in (("short", 4, "max"), ("long", 9, "cls")):
            expected = graphs.embed_reference(encoder, ["a b c"], tokens, pooling)
            np.testing.assert_allclose(embed(server, name), expected, atol=1e-5)
        queues = [server.ask(f"/models/{name}/info").json for name in ("short", "long")]
        assert [each["max_concurrent_requests"] for each in queues] == [4096, 7]
        assert queues[1]["max_batch_requests"] == 64
    # Flags beat the file, and a model on the command line takes the place of its list.
    with Server(ortune, "--max-queue", 5, "--max-tokens", 6) as server:
        info = server.ask("/models/long/info").json
        assert (info["max_concurrent_requests"], info["max_input_length"]) == (5, 6)
    with Server(ortune, f"long={encoder}") as server:
        assert server.ask("/info").json["max_input_length"] == 4


def test_the_list_is_read_from_the_project_and_never_from_a_model(
    ortune, encoder, config, monkeypatch
):
    del ortune.env["ORTUNE_CONFIG"]
    monkeypatch.chdir(config.parent)
    assert "[serve.NAME]" in ortune.fails("invalid_argument", "serve")
    config.write_text('serve.a.model = "encoder"')
    (encoder / "ortune.toml").write_text('serve.a = {model = ".", max_tokens = 4}')
    with Server(ortune) as server:
        assert server.ask("/info").json["max_input_length"] == 512


def test_mistakes_in_the_list_are_reported_at_their_line(ortune, config):
    for text, words in (
        ("[serve.a]", "has no `model`"),
        ('[serve."a/b"]', "letters, digits"),
        ("serve.a = 1", "table"),
        ("serve.a.model = 1", "`model`"),
        ('serve.a = {model = "m", max_queue = 0}', "`max_queue`"),
        ('serve.a = {model = "m", max_token = 1}', "max_tokens"),
    ):
        config.write_text("\n" + text)
        error = ortune.fails("invalid_config", "serve", "--config", config)
        assert words in error
        assert "line 2" in error or ":2" in error


def test_a_reload_touches_only_what_has_changed(ortune, encoder, config, tmp_path):
    other = graphs.encoder(tmp_path / "other", seed=1)
    search.colbert(tmp_path / "colbert")
    config.write_text('[serve]\na.model = "encoder"\nb.model = "other"\ngone.model = "colbert"')
    with Server(ortune, "--config", config) as server:
        first = served(server)
        assert list(first) == ["a", "b", "gone", "gone-rerank"]
        vectors = {name: embed(server, name) for name in "ab"}
        assert server.reload()
        assert (served(server), runs(server, "a"), runs(server, "b")) == (first, 1, 1)

        graphs.declare(other, "max_tokens", 512, ("Transformer", "Pooling", "Normalize"))
        config.write_text('[serve]\na.model = "encoder"\nb.model = "other"\nnew.model = "encoder"')
        assert server.reload()
        assert list(served(server)) == ["a", "b", "new"]
        assert (runs(server, "a"), runs(server, "b")) == (1, 0)
        assert served(server)["b"] != first["b"]
        assert embed(server, "new") == vectors["a"]
        expected = graphs.embed_reference(other, ["a b c"], 512, "max")
        np.testing.assert_allclose(embed(server, "b"), expected, atol=1e-5)
        assert server.metric('ortune_requests_total{model="b",status="200"}') == 2
        assert server.ask("/models/gone/info").status == 404

        config.write_text(config.read_text() + "\na.threads = 1")
        assert server.reload()
        assert (runs(server, "a"), runs(server, "b")) == (0, 1)
    assert "now serving `b`, `new`; no longer serving `gone`, `gone-rerank`" in server.logged


def test_a_reload_takes_up_a_new_plan(ortune, dense, tmp_path):
    def page_after_reload():
        assert server.reload()
        return server.ask("/").text

    with Server(ortune, dense) as server:
        saved = plans.tuned(ortune, dense)
        assert "exact" in page_after_reload()
        named = saved.rename(tmp_path / "plan.json")
        assert "exact" not in page_after_reload()
    with Server(ortune, dense, "--plan", named) as server:
        plans.save_variant(named, "plan", settings={"batch": 137})
        assert "batch 137" in page_after_reload()
        named.write_text("{")
        assert not server.reload()
        assert "batch 137" in server.ask("/").text


def test_what_fails_to_load_leaves_the_old_one_serving(ortune, encoder, config, tmp_path):
    colbert = search.colbert(tmp_path / "colbert")
    listed = '[serve]\na.model = "encoder"\nb.model = "colbert"\n'
    config.write_text(listed)
    with Server(ortune, "--config", config) as server:
        before, vector = served(server), embed(server, "a")
        for text in (
            "[serve",
            "",
            listed + 'b-rerank.model = "encoder"',
            listed + 'c.model = "absent"',
        ):
            config.write_text(text)
            assert not server.reload()
            assert served(server) == before
        config.write_text(listed + 'c.model = "encoder"')
        next(colbert.rglob("*.onnx")).write_bytes(b"cut short")
        assert not server.reload()
        assert served(server) == before | {"c": before["a"]}
        graphs.encoder(encoder, terms=3)  # It loads, and then fails to warm up.
        assert not server.reload()
        assert (embed(server, "a"), server.ask("/health").status) == (vector, 200)
        assert server.ask("/models/b/rerank", {"query": "a", "texts": ["b"]}).status == 200
    for words in (
        "nothing has changed: two models are called `b-rerank`",
        "`c` failed to load, so it is not served",
        "`a` failed to load, so the old one goes on serving",
    ):
        assert words in server.logged


def test_a_request_finishes_on_the_model_that_it_began_with(ortune, encoder, config):
    """It waits in the old queue for a batch to fill."""
    config.write_text('[serve.a]\nmodel = "encoder"\nmax_wait = 3')
    expected = graphs.embed_reference(encoder, ["a"], 512)
    with Server(ortune, "--config", config) as server:
        old = served(server)["a"]
        waiting = server.send("/embed", {"inputs": "a"})
        until(lambda: server.metric("ortune_queue_rows") + runs(server, "a") > 0)
        graphs.encoder(encoder, seed=1)
        config.write_text('serve.b.model = "encoder"')
        assert server.reload()
        reply = answer(waiting)
    assert reply.getheader(HEADER) == old
    np.testing.assert_allclose(reply.json, expected, atol=1e-5)
