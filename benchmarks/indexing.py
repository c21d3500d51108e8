"""Shows that `ortune embed` indexes ten times the files in ten times the time, in the same memory.

Run it with `./dev bench indexing`, on an idle machine. Further arguments go to `ortune embed`.
"""

import argparse
import random
import statistics
import sys
import tempfile
from pathlib import Path

import corpora
from harness import MINILM, ORTUNE, check, say, use_own_store
from measure import whole_process
from memory import NOISE

GROWTH, MOST_RATIO = 10, 11
PER_FOLDER, SHORTEST, LONGEST, CHUNK = 50, 8, 20, 128


def write_tree(root: Path, count: int, lines: list[str]) -> Path:
    """Three levels of folders. Each of the last also has a binary file and two ignored ones."""
    draw = random.Random(0)
    root.mkdir()
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    for index in range(count):
        number, place = divmod(index, PER_FOLDER)
        folder = root / f"package{number // 100}/part{number // 10 % 10}/module{number % 10}"
        if place == 0:
            (folder / "build").mkdir(parents=True)
            (folder / "build/generated.py").write_text(draw.choice(lines))
            (folder / "run.log").write_text(draw.choice(lines))
            (folder / "table.dat").write_bytes(bytes(range(256)))
        (folder / f"file{place}.py").write_text(draw.choice(lines))
    return root


def index(tree: Path, flags: list[str]) -> tuple[float, float, int]:
    """The seconds and the peak memory of the whole process, and the number of vectors."""
    output = tree.with_suffix(".npy")
    seconds, peak = whole_process(
        [ORTUNE, "embed", MINILM, tree, "--chunk", str(CHUNK), "-o", output, *flags]
    )
    return seconds, peak, len(output.with_suffix(".origins.jsonl").read_text().splitlines())


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench indexing", description=__doc__)
    parser.add_argument(
        "--files", type=int, default=10_000, help="in the smaller tree (default: %(default)s)"
    )
    args, flags = parser.parse_known_args()
    use_own_store()
    code = {line.strip() for text in corpora.build()["code"] for line in text.splitlines()}
    lines = sorted(f"{line}\n" for line in code if SHORTEST <= len(line) <= LONGEST)
    few, many = args.files, args.files * GROWTH
    with tempfile.TemporaryDirectory() as scratch:
        say("writing the trees")
        first, small, large = (
            write_tree(Path(scratch) / name, count, lines)
            for name, count in {"first": 10, "small": few, "large": many}.items()
        )
        index(first, flags)  # It fills the cache.
        say("indexing")
        # The smaller runs before and after, so that a drift in the machine's speed cancels out.
        before, middle, after = (index(tree, flags) for tree in (small, large, small))
    runs = {few: [before, after], many: [middle]}
    seconds = {count: statistics.fmean(run[0] for run in each) for count, each in runs.items()}
    peaks = {count: max(run[1] for run in each) for count, each in runs.items()}
    print("\n| Files | Seconds | Files/s | Peak memory |\n|---|---|---|---|")
    for count, taken in seconds.items():
        print(f"| {count} | {taken:.1f} | {count / taken:.0f} | {peaks[count] / 1e6:.1f} MB |")
    print()
    ratio, more = seconds[many] / seconds[few], peaks[many] - peaks[few]
    whole = all(run[2] == count for count, each in runs.items() for run in each)
    results = [
        check(
            ratio <= MOST_RATIO, f"it takes {ratio:.2f} times as long; the limit is {MOST_RATIO}"
        ),
        check(
            more < NOISE,
            f"the peak changes by {more / 1e6:+.1f} MB; the limit is {NOISE / 1e6:.0f}",
        ),
        check(whole, "there is a vector for each source file, and no other"),
    ]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
