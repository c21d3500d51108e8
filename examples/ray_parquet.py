"""Turns Parquet files of texts into Parquet files of vectors, on every node of a Ray cluster.

python examples/ray_parquet.py texts/ vectors/ --column body
"""

import argparse

import ray

import ortune.ray


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts")
    parser.add_argument("vectors")
    parser.add_argument("--model", default="hf:Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--column", default="text")
    parser.add_argument("--cpus", type=int, default=1, help="for each actor")
    parser.add_argument("--budget", type=float, default=60, help="seconds to tune a kind of node")
    args = parser.parse_args()

    texts = ray.data.read_parquet(args.texts)
    vectors = ortune.ray.embed(
        texts, args.model, column=args.column, cpus=args.cpus, budget=args.budget
    )
    vectors.write_parquet(args.vectors)


if __name__ == "__main__":
    main()
