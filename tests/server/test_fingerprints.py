"""Every reply about a model has its fingerprint."""

import numpy as np

from support import graphs, text_classifier
from support.serving import Server, tensor

HEADER = "Ortune-Fingerprint"


def test_answers_metadata_and_errors_have_it(ortune, encoder, dense, tmp_path):
    ranker, classifier = graphs.cross_encoder(tmp_path / "r"), text_classifier.build(tmp_path / "c")
    infer, ones = "/v2/models/dense/infer", np.ones((1, 64))
    with Server(ortune, encoder, dense, ranker, classifier) as server:
        known = {each["id"]: each["fingerprint"] for each in server.ask("/v1/models").json["data"]}
        assert len(set(known.values())) == 4
        for name, path, body, status in (
            ("encoder", "/v1/embeddings", {"input": "a"}, 200),
            ("encoder", "/v1/embeddings", {"input": []}, 400),
            ("r", "/v1/rerank", {"query": "a", "documents": ["b"]}, 200),
            ("r", "/v2/rerank", {"query": "a"}, 400),
            ("c", "/predict", {"inputs": "a"}, 200),
            ("c", "/predict", {"inputs": []}, 400),
            ("dense", infer, tensor(ones, parameters={"binary_data_output": True}), 200),
            ("dense", infer, b"{", 400),
            ("dense", infer, None, 405),
            ("dense", "/v1/models/dense", None, 200),
            ("dense", "/v2/models/dense", None, 200),
            ("dense", "/v2/models/dense/ready", None, 200),
            (None, "/v1/embeddings", b"{", 400),
            (None, "/v2/models/absent", None, 404),
        ):
            reply = server.ask(path, body)
            assert (reply.status, reply.getheader(HEADER)) == (status, known.get(name)), path
        assert server.ask("/v2/models/dense").json["parameters"] == {"fingerprint": known["dense"]}
        assert server.ask("/v2/models/dense/ready").json["fingerprint"] == known["dense"]
        shortened = server.ask("/v1/embeddings", {"input": "a", "dimensions": 4})
        assert shortened.getheader(HEADER) == known["encoder"] + "-4"
        described = server.ask("/openapi.json").json["paths"]["/predict"]["post"]["responses"]
        assert all(HEADER in each["headers"] for each in described.values())


def test_a_caller_without_the_key_is_not_told(ortune, dense):
    ortune.env["ORTUNE_API_KEY"] = "sesame"
    with Server(ortune, dense) as server:
        refused = server.ask("/v2/models/dense")
        assert (refused.status, refused.getheader(HEADER)) == (401, None)
        assert server.ask("/v2/models/dense", Authorization="Bearer sesame").getheader(HEADER)
