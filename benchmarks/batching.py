"""Times what Session and Batcher add to a call, and has `bench` compare a plan with itself."""

import sys

from harness import MINILM, ORTUNE, check, use_own_store
from measure import run_json

RUNS, LEAST_ALIKE = 20, 18


def main() -> int:
    use_own_store()
    found = run_json([ORTUNE.with_name("ortune-overheads")])
    raw, ours, share = found["raw_us"], found["session_us"], found["batcher"] / found["offline"]
    twice = ["--batch", "1", "--duration", "1s", "--vs", "plan=none", "--plan", "none", "--json"]
    verdicts = [
        run_json([ORTUNE, "bench", MINILM, *twice])["rows"][1]["difference"] for _ in range(RUNS)
    ]
    alike = verdicts.count("no difference")
    results = [
        check(ours - raw <= 2, f"Session::run takes {ours:.2f} us, and the raw C call {raw:.2f}"),
        check(
            share >= 0.9,
            f"64 threads through Batcher reach {share:.0%} of the best offline throughput "
            f"({found['offline']:.0f} positions a second, in batches of {found['batch']})",
        ),
        check(
            alike >= LEAST_ALIKE, f"a plan and itself show no difference in {alike} of {RUNS} runs"
        ),
    ]
    return 0 if all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
