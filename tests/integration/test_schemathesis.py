import subprocess

from support import graphs, text_classifier, whisper
from support.cli import require
from support.serving import Server


def test_generated_requests_find_no_fault(ortune, encoder, dense, tmp_path):
    models = [
        encoder,
        dense,
        whisper.write(tmp_path / "speech"),
        graphs.cross_encoder(tmp_path / "pairs"),
        text_classifier.build(tmp_path / "moods"),
    ]
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    with Server(ortune, *models) as server:
        # A route that has a twin under /models/NAME is tried there.
        for name, paths in (
            ("dense", "^/v./models/"),
            ("encoder", "^(?!/(embed.*|decode|health)$)"),
        ):
            (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.model" = "{name}"\n')
            command = [
                require("schemathesis"),
                "run",
                f"{server.url}/openapi.json",
                "--checks",
                checks,
                f"--include-path-regex={paths}",
            ]
            result = subprocess.run(
                [*command, "--seed", "1", "--max-examples", "40"],
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, result.stdout[-5000:]
        assert server.metric('ortune_requests_total{model="encoder",status="200"}') > 0
