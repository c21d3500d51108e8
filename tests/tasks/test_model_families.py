"""`ortune embed` on models that count positions from after their padding id, as RoBERTa does."""

import shutil

import numpy as np
import pytest

from support import graphs
from support.tokenizing import published, published_path, random_texts

POSITIONS = 18


@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "mpnet"])
def test_vectors_follow_the_family_s_ids_and_positions(ortune, tmp_path, family):
    reference = graphs.tokenizer_from(published(family), POSITIONS - 2)
    table = graphs.normal(reference.get_vocab_size(), 4)
    places = graphs.normal(POSITIONS, 4)
    nodes = [
        graphs.node("Gather", ["table", "input_ids"], ["tokens"]),
        graphs.node("Gather", ["places", "position_ids"], ["offsets"]),
        graphs.node("Add", ["tokens", "offsets"], ["last_hidden_state"]),
    ]
    shape = ["batch", "length"]
    inputs = [graphs.value(name, shape, graphs.INT64) for name in ("input_ids", "position_ids")]
    outputs = [graphs.value("last_hidden_state", [*shape, 4])]
    folder = tmp_path / "model"
    graphs.save(folder / "model.onnx", nodes, inputs, outputs, {"table": table, "places": places})
    shutil.copy(published_path(family), folder / "tokenizer.json")
    config = {"model_type": family, "max_position_embeddings": POSITIONS, "pad_token_id": 1}
    graphs.write_json(folder / "config.json", config)

    texts = ["a <pad> b", *(f"a{text}" for text in random_texts(40, 20))]
    corpus = graphs.write_texts(tmp_path / "texts.jsonl", texts)
    ortune(
        "embed", folder, corpus, "--pooling=mean", "--no-normalize", "-o", tmp_path / "vectors.npy"
    )

    for text, vector in zip(texts, np.load(tmp_path / "vectors.npy"), strict=True):
        ids = np.array(reference.encode(text).ids)
        positions = np.cumsum(ids != 1) * (ids != 1) + 1
        np.testing.assert_allclose(vector, (table[ids] + places[positions]).mean(axis=0), atol=1e-5)
