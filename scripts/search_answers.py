"""Prints, as a last line of JSON, what its maker's library answers for one of search_models.py.

Standard input is {"queries": [...], "documents": [...]}. For a causal reranker it may also have
"instruction" and "max_length". Scores have a row for each query.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from search_models import BODY, INSTRUCTION, PREFIX, SUFFIX, import_pylate, refuse_telemetry

Json = dict[str, Any]


def late_interaction(queries: list[Any], documents: list[Any]) -> Json:
    # PyLate's own scoring pads with zeros, which beat a negative best match in a shorter document.
    scores = [[float((query @ each.T).max(1).sum()) for each in documents] for query in queries]
    return {
        "queries": [each.tolist() for each in queries],
        "documents": [each.tolist() for each in documents],
        "scores": scores,
    }


def colbert_by_pylate(folder: Path, request: Json) -> Json:
    model = import_pylate().ColBERT(str(folder / "source"), device="cpu")
    queries, documents = request["queries"], request["documents"]
    return late_interaction(
        model.encode(queries, is_query=True) if queries else [],
        model.encode(documents, is_query=False) if documents else [],
    )


def colbert_by_fastembed(folder: Path, request: Json) -> Json:
    from fastembed import LateInteractionTextEmbedding

    name = "answerdotai/answerai-colbert-small-v1"
    model = LateInteractionTextEmbedding(name, specific_model_path=str(folder))
    return late_interaction(
        [*model.query_embed(request["queries"])], [*model.embed(request["documents"])]
    )


def splade_by_sentence_transformers(folder: Path, request: Json) -> Json:
    from sentence_transformers import SparseEncoder

    model = SparseEncoder(str(folder / "source"), device="cpu")
    rows = [row.coalesce() for row in model.encode_document(request["documents"])]
    terms = [
        {"indices": row.indices()[0].tolist(), "values": row.values().tolist()} for row in rows
    ]
    return {"documents": terms}


def splade_by_fastembed(folder: Path, request: Json) -> Json:
    from fastembed import SparseTextEmbedding

    model = SparseTextEmbedding("prithivida/Splade_PP_en_v1", specific_model_path=str(folder))
    rows = model.embed(request["documents"])
    terms = [{"indices": row.indices.tolist(), "values": row.values.tolist()} for row in rows]
    return {"documents": terms}


def reranker_by_transformers(folder: Path, request: Json) -> Json:
    """Qwen's recipe: the probability of "yes" against "no"."""
    import transformers

    source = folder / "source"
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, padding_side="left")
    (architecture,) = transformers.AutoConfig.from_pretrained(source).architectures
    model = getattr(transformers, architecture).from_pretrained(source).requires_grad_(False)
    before, after = tokenizer([PREFIX, SUFFIX], add_special_tokens=False).input_ids
    room = request.get("max_length", 8192) - len(before) - len(after)
    instruction = request.get("instruction", INSTRUCTION)
    scores = []
    for query in request["queries"]:
        texts = [BODY.format(instruction, query, each) for each in request["documents"]]
        bodies = tokenizer(texts, truncation=True, max_length=room).input_ids
        rows = [before + body + after for body in bodies]
        batch = tokenizer.pad({"input_ids": rows}, return_tensors="pt")
        if architecture.endswith("ForCausalLM"):
            logits = model(**batch, logits_to_keep=1).logits[:, -1]
            answers = logits[:, tokenizer.convert_tokens_to_ids(["no", "yes"])]
            scores.append(answers.softmax(1)[:, 1].tolist())
        else:
            scores.append(model(**batch).logits[:, 0].sigmoid().tolist())
    return {"scores": scores}


def reranker_by_sentence_transformers(folder: Path, request: Json) -> Json:
    """These models name no activation, so the scores are logits."""
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder / "source"), device="cpu", max_length=request.get("max_length"))
    rows = ([(query, each) for each in request["documents"]] for query in request["queries"])
    prompt = request.get("instruction")
    return {"scores": [model.predict(pairs, prompt=prompt).tolist() for pairs in rows]}


# The maker's library, and another that can load the model, if there is one.
LIBRARIES: dict[str, list[Callable[[Path, Json], Json]]] = {
    "colbert-pylate": [colbert_by_pylate],
    "colbert-pylate-dense": [colbert_by_pylate],
    "colbert-pylate-residual": [colbert_by_pylate],
    "colbert-fastembed": [colbert_by_fastembed, colbert_by_pylate],
    "splade": [splade_by_sentence_transformers, splade_by_fastembed],
    "reranker-causal": [reranker_by_transformers, reranker_by_sentence_transformers],
    "reranker-causal-past": [reranker_by_transformers, reranker_by_sentence_transformers],
    "reranker-causal-seqcls": [reranker_by_transformers],
    "reranker-head": [reranker_by_sentence_transformers],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=LIBRARIES, metavar="NAME", help="%(choices)s")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--other", action="store_true", help="ask a second library instead")
    given = parser.parse_args()
    libraries = LIBRARIES[given.name]
    if given.other and len(libraries) == 1:
        parser.error(f"only one library loads {given.name}")
    refuse_telemetry()
    print(json.dumps(libraries[given.other](given.folder, json.load(sys.stdin))))


if __name__ == "__main__":
    main()
