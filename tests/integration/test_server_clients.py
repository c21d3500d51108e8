"""LangChain's, LlamaIndex's and Cohere's own clients against the server."""

import numpy as np
import openai
import pytest

from support import graphs, text_classifier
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
        # As it is set up for TEI, which takes any name for its one model.
        options |= {"model": "tei", "base_url": f"{server.url}/models/all-MiniLM-L6-v2/v1"}
        as_tei = OpenAIEmbeddings(**options, check_embedding_ctx_length=False).embed_query(text)
    expected = graphs.embed_reference(minilm, [text] * 2, 256)
    np.testing.assert_allclose([vector, as_tei], expected, atol=1e-5)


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
        long = ["ab cd " * 40, "x"]
        cut = new.rerank(**asked | {"documents": long}, max_tokens_per_doc=3)
    assert cut.id
    np.testing.assert_allclose(
        [each.logit for each in sorted(cut.results, key=lambda each: each.index)],
        text_classifier.logits(model, [("a dog", "ab c"), ("a dog", "x")])[:, 0],
        atol=1e-5,
    )


def test_llamaindex_embeds_and_reranks_as_with_tei(ortune, encoder, tmp_path):
    from llama_index.core.schema import NodeWithScore, TextNode
    from llama_index.embeddings.text_embeddings_inference import TextEmbeddingsInference
    from llama_index.postprocessor.tei_rerank import TextEmbeddingInference

    ranker, texts = graphs.cross_encoder(tmp_path / "r"), ["ab cd", "x", "zz top"]
    other = graphs.encoder(tmp_path / "other", seed=1)
    with Server(ortune, encoder, other, ranker) as server:
        for model in (encoder, other):
            embedder = TextEmbeddingsInference("any", base_url=f"{server.url}/models/{model.name}")
            vectors = embedder.get_text_embedding_batch(texts)
            np.testing.assert_allclose(
                vectors, graphs.embed_reference(model, texts, 512), atol=1e-5
            )
        nodes = [NodeWithScore(node=TextNode(text=text)) for text in texts]
        reranker = TextEmbeddingInference(top_n=2, base_url=server.url)
        best = reranker.postprocess_nodes(nodes, query_str="a dog")
    logits = text_classifier.logits(ranker, [("a dog", text) for text in texts])[:, 0]
    order = np.argsort(-logits)[:2]
    assert [each.text for each in best] == [texts[i] for i in order]
    scores = text_classifier.sigmoid(logits[order])
    np.testing.assert_allclose([each.score for each in best], scores, atol=1e-5)
