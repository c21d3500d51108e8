"""Sees the very texts that the command line makes of a file."""

from support import graphs


def texts_read(ortune, folder, *arguments, **options):
    """`rerank` prints each text, where a vector would hide what the tokenizer drops."""
    model = graphs.cross_encoder(folder / "ranker")
    results = ortune.json("rerank", model, "--query", "q", *arguments, **options)["results"]
    return [each["text"] for each in sorted(results, key=lambda each: each["index"])]
