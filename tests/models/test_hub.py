import os
import shutil
import ssl
import subprocess
import time
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import pytest

from support import graphs, nemo, whisper
from support.cli import require
from support.hub import Hub

MODEL, GRAPH = "hf:acme/model", "onnx/model.onnx"


def assert_fetched(ortune, folder):
    fetched = Path(ortune.json("inspect", MODEL)["model"]["path"])
    assert fetched.read_bytes() == (folder / GRAPH).read_bytes()


def test_it_is_fetched_once_and_stays_at_its_commit(ortune, hub, folder):
    first = hub.refs["acme/model", "main"]
    assert ortune.json("inspect", MODEL)["model"]["commit"] == first
    assert hub.asked_for(f"/resolve/{first}/{GRAPH}")

    graphs.dense(folder / GRAPH, seed=1)
    second = hub.publish("acme/model", folder)
    hub.publish("acme/model", folder, "refs/pr/1")
    hub.requests.clear()
    assert ortune.json("inspect", MODEL)["model"]["commit"] == first
    assert ortune.json("inspect", f"{MODEL}@{first}", "--offline")["model"]["commit"] == first
    assert hub.requests == []
    assert ortune.json("inspect", f"{MODEL}@refs/pr/1")["model"]["commit"] == second


def test_only_what_is_needed_is_fetched_with_external_weights(ortune, hub, folder, tmp_path):
    graphs.dense(folder / GRAPH, external=True)
    for name in ("onnx/model_fp16.onnx", "pytorch_model.bin", "README.md", "a.txt", "b.txt"):
        (folder / name).write_text("not needed")
    hub.publish("acme/model", folder)
    np.save(tmp_path / "x.npy", x := graphs.normal(2, 64))
    outputs = ortune.json("run", MODEL, "--inputs", tmp_path / "x.npy")["outputs"]
    assert outputs[1]["values"] == graphs.run_reference(folder / GRAPH, {"x": x})["label"].tolist()
    fetched = [path.split("/", 5)[-1] for path, _ in hub.requests if "/resolve/" in path]
    assert fetched == [GRAPH, "onnx/weights.bin"]


@pytest.mark.parametrize("layout", ["tdt", "joined_rnnt", "ctc", "wav2vec2"])
def test_a_speech_model_comes_with_its_modules_and_tokens(ortune, hub, tmp_path, layout):
    model = nemo.write(tmp_path / "speech", layout)
    graph = min(model.glob("[em]*.onnx"))
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location="encoder.weights")
    hub.publish("acme/speech", model)
    clip = whisper.write_clip(tmp_path / "a.wav", nemo.sounds(1, (0, 1)))
    assert ortune("transcribe", "hf:acme/speech", clip).stdout.strip() == nemo.reference(
        model, clip
    )


def test_a_broken_download_resumes(ortune, hub, folder):
    hub.faults[GRAPH].extend([503, "cut", 429, "cut"])
    assert_fetched(ortune, folder)
    third = (folder / GRAPH).stat().st_size // 3
    ranges = [headers["Range"] for headers in hub.asked_for(GRAPH)]
    assert ranges == [None, None, f"bytes={third}-", f"bytes={third}-", f"bytes={2 * third}-"]


def test_it_waits_until_the_rate_limit_ends(ortune, hub):
    hub.faults[GRAPH].append("rate limit")
    assert "trying again in 2.0 s" in ortune("inspect", MODEL).stderr


@pytest.mark.parametrize("faults", [["cut", "no-range"], ["corrupt"], ["cut", 416]])
def test_a_download_starts_over_when_it_must(ortune, hub, folder, faults):
    hub.faults[GRAPH].extend(faults)
    assert_fetched(ortune, folder)


def test_a_killed_download_resumes_in_the_next_run(ortune, hub, folder):
    hub.faults[GRAPH].append("stall")
    with ortune.start("inspect", MODEL) as process:
        while not any(path.stat().st_size for path in ortune.home.rglob("*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert_fetched(ortune, folder)
    assert hub.asked_for(GRAPH)[-1]["Range"]


def test_a_file_that_keeps_failing_its_hash_is_not_kept(ortune, hub):
    hub.faults[GRAPH].extend(["corrupt"] * 2)
    assert "hash" in ortune.fails("integrity", "inspect", MODEL)
    assert list(ortune.home.rglob("*.onnx")) + list(ortune.home.rglob("*.partial")) == []


def test_parallel_runs_download_once(ortune, hub):
    processes = [ortune.start("inspect", MODEL) for _ in range(6)]
    assert len({process.communicate()[0] for process in processes}) == 1
    assert {process.returncode for process in processes} == {0}
    assert len(hub.asked_for(GRAPH)) == 1


def test_the_token_goes_to_the_hub_and_not_to_its_redirects(ortune, hub, folder, tmp_path):
    hub.token = "hf_secret"
    assert "set HF_TOKEN" in ortune.fails("not_found", "inspect", MODEL)
    ortune.env["HF_TOKEN"] = "hf_wrong"
    assert "hf_wrong" not in ortune.fails("not_found", "inspect", MODEL)
    ortune.env |= {"HF_TOKEN": "hf_secret", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    assert "set HF_TOKEN" in ortune.fails("not_found", "inspect", MODEL)

    del ortune.env["HF_TOKEN"], ortune.env["HF_HUB_DISABLE_IMPLICIT_TOKEN"]
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text("hf_secret\n")
    with Hub() as storage:
        storage.publish("acme/model", folder)
        hub.faults[GRAPH].append(storage)
        assert_fetched(ortune, folder)
        assert [headers["Authorization"] for headers in storage.asked_for(GRAPH)] == [None]
    assert not any(b"hf_secret" in p.read_bytes() for p in ortune.home.rglob("*") if p.is_file())


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_proxies(ortune, hub, folder, variable):
    with Hub() as proxy:
        proxy.publish("acme/model", folder)
        ortune.env[variable] = proxy.url
        assert_fetched(ortune, folder)
        assert hub.requests == []
        ortune.env["NO_PROXY"] = "127.0.0.1"
        ortune.fails("not_found", "inspect", "hf:acme/other")
        assert hub.requests


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_a_private_certificate_authority(ortune, hub, folder, tmp_path, variable):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = [require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        ortune.env.pop(name, None)
    with Hub(tls) as secure:
        secure.publish("acme/model", folder)
        ortune.env["HF_ENDPOINT"] = secure.url
        assert "SSL_CERT_FILE" in ortune.fails("network", "inspect", MODEL)
        ortune.env[variable] = str(certificate)
        assert_fetched(ortune, folder)


def fill_hub_cache(hub, tmp_path, *files):
    for file in files:
        options = {"endpoint": hub.url, "cache_dir": tmp_path / "hf/hub", "token": False}
        path = huggingface_hub.hf_hub_download("acme/model", file, **options)
    hub.requests.clear()
    return Path(path)


def test_files_in_the_hugging_face_cache_are_reused_if_sound(ortune, hub, folder, tmp_path):
    graphs.dense(folder / GRAPH, external=True)
    hub.publish("acme/model", folder)
    weights = fill_hub_cache(hub, tmp_path, GRAPH, "onnx/weights.bin").resolve()
    weights.chmod(0o644)
    weights.write_bytes(bytes(weights.stat().st_size))
    assert_fetched(ortune, folder)
    assert (len(hub.asked_for(GRAPH)), len(hub.asked_for("weights.bin"))) == (0, 1)


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_the_hugging_face_cache_is_enough(ortune, hub, folder, tmp_path, variable):
    ortune.env[variable] = "1"
    assert "offline" in ortune.fails("network", "inspect", MODEL)
    graphs.dense(folder / GRAPH, external=True)
    hub.publish("acme/model", folder)
    fill_hub_cache(hub, tmp_path, GRAPH, "onnx/weights.bin")
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    assert ortune.json("run", MODEL, "--inputs", tmp_path / "x.npy")["outputs"][0]["shape"] == [
        2,
        256,
    ]
    assert hub.requests == []


def test_offline_a_cached_variant_does_not_stand_in_for_the_model(ortune, hub, folder, tmp_path):
    graphs.dense(folder / "onnx/model_int8.onnx", seed=1)
    hub.publish("acme/model", folder)
    fill_hub_cache(hub, tmp_path, "onnx/model_int8.onnx")
    assert "lacks `model.onnx`" in ortune.fails("network", "inspect", MODEL, "--offline")
    assert ortune.json("inspect", MODEL, "--offline", "--file", "model_int8.onnx")["bytes"] > 0


def test_a_gated_model_opens_once_access_is_granted(ortune, hub, folder):
    pinned, hub.gated = f"{MODEL}@{hub.refs['acme/model', 'main']}", True
    assert "gated" in ortune.fails("not_found", "inspect", pinned)
    hub.gated = False
    assert ortune.json("inspect", pinned)["bytes"] == (folder / GRAPH).stat().st_size


def test_failures_say_what_to_do(ortune, hub, folder):
    assert "HTTP 404" in ortune.fails("not_found", "inspect", f"{MODEL}@absent")
    hub.faults["acme/model"].append("html")
    assert "HF_ENDPOINT" in ortune.fails("network", "inspect", MODEL)

    (folder / GRAPH).rename(folder / "model.safetensors")
    commit = hub.publish("acme/torch", folder)
    error = ortune.fails("not_found", "inspect", "hf:acme/torch")
    assert "ortune convert hf:acme/torch -o torch-onnx" in error
    hub.commits["acme/evil", commit] = {"../../escape.onnx": b"x"}
    assert "safe file name" in ortune.fails("network", "inspect", f"hf:acme/evil@{commit}")

    hub.server_close()
    assert "connection" in ortune.fails("network", "inspect", MODEL)


def test_a_repository_is_looked_at_again_until_it_has_been_fetched(ortune, hub, folder):
    (folder / GRAPH).rename(folder / "model.safetensors")
    hub.publish("acme/model", folder)
    ortune.fails("not_found", "inspect", MODEL)
    graphs.dense(folder / GRAPH)
    hub.publish("acme/model", folder)
    assert_fetched(ortune, folder)


def flip_a_byte(file):
    """Its size and its time stay."""
    before, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.chmod(0o644)
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", [GRAPH, "onnx/weights.bin", "config.json"])
def test_a_file_that_is_damaged_in_the_store_is_fetched_again(ortune, hub, folder, name):
    graphs.dense(folder / GRAPH, external=True)
    graphs.write_json(folder / "config.json", {"model_type": "dense"})
    hub.publish("acme/model", folder)
    stored = Path(ortune.json("inspect", MODEL)["model"]["path"]).parents[1] / name
    flip_a_byte(stored)
    assert name in ortune.fails("integrity", "inspect", MODEL, "--offline")
    assert "fetched again" in ortune("inspect", MODEL).stderr
    assert stored.read_bytes() == (folder / name).read_bytes()


def test_a_sound_file_is_checked_again_with_no_request(ortune, hub, folder):
    assert_fetched(ortune, folder)
    shutil.rmtree(next(ortune.home.glob("models/acme/model/*/checked")))
    hub.requests.clear()
    assert_fetched(ortune, folder)
    assert hub.requests == []


def test_offline_a_damaged_file_in_the_hugging_face_cache_is_refused(ortune, hub, tmp_path):
    flip_a_byte(fill_hub_cache(hub, tmp_path, GRAPH).resolve())
    assert GRAPH in ortune.fails("integrity", "inspect", MODEL, "--offline")
