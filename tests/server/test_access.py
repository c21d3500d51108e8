"""Who may use the server."""

import openai
import pytest

from support.serving import Server

EMBED, BODY = "/v1/embeddings", {"input": "a"}


def test_a_key_guards_all_but_the_health_checks(ortune, encoder):
    ortune.env["ORTUNE_API_KEY"] = "sesame\n"  # As `echo` writes it into a secret.
    with Server(ortune, encoder) as server:

        def client(key):
            return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0)

        assert client("sesame").embeddings.create(model="encoder", input="a").data
        for key in ("sesam", "sesamesesame"):
            with pytest.raises(openai.AuthenticationError):
                client(key).models.list()
        paths = server.ask("/openapi.json", Authorization="Bearer sesame", Host="proxy").json[
            "paths"
        ]
        assert {path for path in paths if server.ask(path).status != 401} == {
            "/health",
            "/v2/health/live",
            "/v2/health/ready",
        }
    assert "sesame" not in server.logged


def test_it_does_not_start_open_by_accident(ortune, encoder):
    assert "`--no-auth`" in ortune.fails("invalid_argument", "serve", encoder, "--host", "0.0.0.0")
    for key in ("", " \n"):
        ortune.env["ORTUNE_API_KEY"] = key
        assert "empty" in ortune.fails("invalid_argument", "serve", encoder)
    ortune.env["ORTUNE_API_KEY"] = "sesame"
    assert "sesame" not in ortune.fails("invalid_argument", "serve", encoder, "--no-auth")
    with Server(ortune, encoder, "--host", "0.0.0.0") as server:
        assert server.ask(EMBED, BODY).status == 401


def test_without_a_key_it_answers_no_page_from_elsewhere(ortune, encoder):
    with Server(ortune, encoder) as server:
        for host in ("localhost", "LocalHost:80", "app.localhost", "127.0.0.2:8000", "[::1]:8000"):
            assert server.ask(EMBED, BODY, Host=host, Origin=f"http://{host}").status == 200
        for host in ("a.example", "localhost.example", "127.0.0.1.example:80", "0.0.0.0", ""):
            assert server.ask("/", Host=host).status == 403
            assert server.ask(EMBED, BODY, Origin=f"https://{host}").status == 403
        assert "`Origin`" in server.ask(EMBED, BODY, Origin="null").json["error"]["message"]
    with Server(ortune, encoder, "--no-auth") as server:
        assert server.ask(EMBED, BODY, Host="proxy", Origin="https://a.example").status == 200
