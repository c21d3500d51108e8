"""LangChain's and Cohere's own clients against the server."""

import numpy as np
import openai
import pytest

from support import graphs
from support.cli import MINILM
from support.serving import Server


def test_langchain_is_told_how_to_get_right_vectors(ortune, minilm, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    import tiktoken
    from langchain_openai import OpenAIEmbeddings

    # OpenAI's vocabulary would be downloaded. Like it, this one gives ids that MiniLM also has.
    ranks = {bytes([i]): 2000 + i for i in range(256)}
    encoding = tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    monkeypatch.setattr(tiktoken, "get_encoding", lambda _: encoding)
    text = "How do I reset my password?"
    with Server(ortune, MINILM) as server:
        options = {"model": "all-MiniLM-L6-v2", "base_url": f"{server.url}/v1", "api_key": "none"}
        with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
            OpenAIEmbeddings(**options).embed_query(text)
        vector = OpenAIEmbeddings(**options, check_embedding_ctx_length=False).embed_query(text)
    np.testing.assert_allclose([vector], graphs.embed_reference(minilm, [text], 256), atol=1e-5)


def test_both_of_coheres_clients_rerank(ortune, tmp_path):
    import cohere

    model, documents = graphs.cross_encoder(tmp_path / "m"), ["ab cd", "x", "zz top"]
    flags = [f"--text={each}" for each in documents]
    expected = ortune.json("rerank", model, "--query", "a dog", *flags)["results"]
    asked = {"model": "m", "query": "a dog", "documents": documents}
    with Server(ortune, model) as server:
        old, new = (kind("none", base_url=server.url) for kind in (cohere.Client, cohere.ClientV2))
        for ranking in (old.rerank(**asked), new.rerank(**asked, max_tokens_per_doc=4096)):
            np.testing.assert_allclose(
                [(each.index, each.relevance_score, each.logit) for each in ranking.results],
                [(each["index"], each["score"], each["logit"]) for each in expected],
                atol=1e-5,
            )
        with pytest.raises(cohere.BadRequestError, match="rank_fields"):
            old.rerank(**asked, rank_fields=["title"])
