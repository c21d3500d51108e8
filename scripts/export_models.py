"""Converts models that the Hub has no ONNX copy of, and prints each one's folder.

The folders lie in the user's cache, outside the tree. One that is there is kept.
"""

import sys

from model_cache import CACHE, convert


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: export_models.py TASK NAME...   (TASK as for `ortune convert --task`)")
    for name in sys.argv[2:]:
        if not (CACHE / name).exists():
            convert(f"hf:{name}", CACHE / name, "--task", sys.argv[1])
        print(CACHE / name)


if __name__ == "__main__":
    main()
