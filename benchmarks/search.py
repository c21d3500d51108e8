"""Times late interaction from a file of texts to vectors, beside fastembed on the same graph.

Run it with `./dev bench search`, on an idle machine. docs/performance.md describes the method.
"""

import argparse
import functools
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from fastembed import LateInteractionTextEmbedding

import cases
import contest
import ortune
import stock
from contest import CORES, Setting
from harness import check, folder_from, read_corpus, use_own_store, write_corpus

FASTEMBED = "fastembed"
# It tells fastembed how the folder is laid out. Nothing is downloaded.
LAYOUT = "answerdotai/answerai-colbert-small-v1"
TARGET, LEAST_SPEARMAN = 2.0, 0.995
BUDGET, COUNT, QUERIES = 200, 96, 24
SIZES, OWN_SIZES = (1, 4, 16), (4, 16, 256)


def uncut(folder: Path, kind: str, limit: str, others: bool = False) -> list[str]:
    """The texts of a corpus that, with their marker, fit one of the model's limits."""
    most = json.loads((folder / "artifact.metadata").read_text())[limit]
    tokenizer = stock.tokenizer_of(folder, most)
    texts = read_corpus(cases.corpus(kind, others))
    return [text for text in texts if len(tokenizer.encode(text).ids) < most]


def embedded(model: Any, texts: list[str], size: int | None = None) -> list[Any]:
    return list(model.embed(texts, batch_size=size or len(texts)))


def peer_settings(models: dict[int, Any]) -> Iterator[Setting]:
    """`models` is by threads. A stream on each core is its `parallel`, without the start-up."""
    for size in OWN_SIZES:
        yield f"its own batches of {size}", functools.partial(embedded, models[CORES], size=size)
    for threads, model in models.items():
        pipeline, streams = (
            stock.Pipeline(functools.partial(embedded, model), length=len),
            CORES // threads,
        )
        for size in SIZES:
            yield f"streams {streams}, sorted batch {size}", stock.careful(pipeline, streams, size)


def from_file(run: stock.Run) -> stock.Run:
    return lambda path: run(read_corpus(path))


def token_cosines(ours: list[Any], theirs: list[Any]) -> Any:
    """The mean for each text, which is 0 unless both kept the same number of tokens."""
    pairs = zip(ours, theirs, strict=True)
    return np.array([cases.cosines(a, b).mean() if a.shape == b.shape else 0 for a, b in pairs])


def ranks(queries: list[Any], documents: list[Any]) -> Any:
    """For each query, every document's place by MaxSim."""
    scores = np.array([[ortune.max_sim(query, each) for each in documents] for query in queries])
    return (-scores).argsort(axis=1).argsort(axis=1)


def spearman(ours: Any, theirs: Any) -> float:
    return float(np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(ours, theirs, strict=True)]))


def compare(scratch: Path, args: argparse.Namespace) -> list[bool]:
    folder = folder_from("search_models.py", "colbert-fastembed")
    seen, unseen = (uncut(folder, "code", "doc_maxlen", others) for others in (True, False))
    queries = uncut(folder, "short", "query_maxlen")[:QUERIES]

    name = contest.named_for("colbert", map(str.encode, seen))
    tune = {"task": "embed_tokens", "texts": seen, "accuracy": "close", "budget": BUDGET}
    embedders = {
        level: ortune.TokenEmbedder(folder, plan=plan, accuracy="fast")
        for level, plan in contest.plans_of(name, folder, tune, args).items()
    }
    models = {
        threads: LateInteractionTextEmbedding(
            LAYOUT, cache_dir=str(scratch), specific_model_path=str(folder), threads=threads
        )
        for threads in sorted({1, CORES})
    }
    sample = seen[: max(CORES, args.count // 4)]
    for each in embedders.values():
        each.embed(sample)
    for model in models.values():
        embedded(model, sample, SIZES[1])
    label, best = contest.at_its_best(list(peer_settings(models)), sample)

    def take(place: float) -> tuple[Path, int]:
        texts, count = cases.in_turn(unseen)(args.count, place)
        return write_corpus(scratch / f"{place}.jsonl", texts), count

    ours = {level: from_file(each.embed) for level, each in embedders.items()}
    result = contest.decide({FASTEMBED: (label, from_file(best))}, ours, take, args.rounds)

    documents = result.answers
    asked = {FASTEMBED: list(models[CORES].query_embed(queries))}
    asked |= {level: each.embed(queries, kind="query") for level, each in embedders.items()}
    vectors = {who: asked[who] + documents[who] for who in asked}
    found = {who: token_cosines(each, vectors[FASTEMBED]) for who, each in vectors.items()}
    places = {who: ranks(asked[who], documents[who]) for who in asked}
    kept = {who: spearman(each, places[FASTEMBED]) for who, each in places.items()}
    firsts = {who: each.argmin(axis=1) for who, each in places.items()}
    columns = contest.cosine_columns(found) | {
        "Spearman": {who: f"{each:.4f}" for who, each in kept.items()},
        "Same first": {
            who: f"{np.mean(each == firsts[FASTEMBED]):.0%}" for who, each in firsts.items()
        },
    }
    result.show(f"{args.count * args.rounds} functions, ranked for {len(queries)} queries", columns)
    results = [result.meets("late interaction", "close", TARGET)]
    for level in embedders:
        claim = f"at `{level}`, the rankings' Spearman correlation is at least {LEAST_SPEARMAN}"
        results += [
            contest.same_vectors(level, found[level]),
            check(kept[level] >= LEAST_SPEARMAN, claim),
        ]
    return results


def main() -> int:
    parser = contest.parser_for("search", __doc__, names="", budget=str(BUDGET), rounds=3)
    parser.add_argument(
        "--count",
        type=int,
        choices=range(1, 1000),
        default=COUNT,
        metavar="N",
        help="the texts in a round (default: %(default)s)",
    )
    args = parser.parse_args()
    use_own_store()
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if all(compare(Path(scratch), args)) else 3


if __name__ == "__main__":
    sys.exit(main())
