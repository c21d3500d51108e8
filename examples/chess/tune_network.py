"""Tunes a network from `lc0 leela2onnx`, and gates it on its best legal move and its value.

python examples/chess/tune_network.py net.onnx games.pgn -o positions.npz
"""

import argparse
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chess
import chess.pgn
import numpy as np
from numpy.typing import NDArray

import ortune
from leela import PLANES, POLICY, VALUE, WDL, encode, legal_indexes

Outputs = Mapping[str, NDArray[Any]]


def recorded_positions(path: Path) -> Iterator[chess.Board]:
    """The position before each move in a PGN file. Variants of chess are left out."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while (game := chess.pgn.read_game(file)) is not None:
            if game.errors or (board := game.board()).chess960 or board.uci_variant != "chess":
                continue
            for move in game.mainline_moves():
                if not move:  # A null move, after which this is no longer a game.
                    break
                yield board
                board.push(move)


def played_positions(session: ortune.Session) -> Iterator[chess.Board]:
    """The positions of endless games, with moves drawn from the network's policy."""
    draw = random.Random(0)
    while True:
        board = chess.Board()
        while board.ply() < 200 and not board.is_game_over():
            yield board
            policy = session.run({PLANES: encode(board)[None]}, [POLICY])[POLICY][0]
            logits = policy[legal_indexes(board)]
            weights = np.exp(logits - logits.max()).tolist()
            board.push(draw.choices(list(board.legal_moves), weights)[0])


def sample(
    boards: Iterable[chess.Board], count: int
) -> tuple[NDArray[np.float32], list[list[int]]]:
    """The planes and the legal moves of up to `count` different positions."""
    draw = random.Random(1)
    found: dict[bytes, list[int]] = {}
    for board in boards:
        if draw.random() < 0.25:  # Neighbours in a game are much alike.
            found[encode(board).tobytes()] = legal_indexes(board)
        if len(found) >= count:
            break
    return np.frombuffer(b"".join(found), np.float32).reshape(-1, 112, 8, 8), list(found.values())


def joined(entries: Iterable[Outputs]) -> Outputs:
    """One array for each output, with a row for each position."""
    first, *rest = entries
    return {name: np.concatenate([each[name] for each in (first, *rest)]) for name in first}


def values_of(outputs: Outputs) -> NDArray[Any]:
    """From -1 for a loss to 1 for a win."""
    return outputs[WDL][:, 0] - outputs[WDL][:, 2] if WDL in outputs else outputs[VALUE][:, 0]


@dataclass
class SamePlay:
    """A measure for `ortune.tune`.

    A measure gets only outputs, for positions that `tune` picks and shuffles. The original
    network's policy tells which position each one is, and so which moves are legal.
    """

    policies: NDArray[Any]  # The original network's, for every position.
    legal: list[list[int]]
    min_same_moves: float
    max_value_error: float

    def positions_of(self, policies: NDArray[Any]) -> NDArray[np.intp]:
        known, asked = self.policies.astype(np.float64), policies.astype(np.float64)
        nearest = np.argmin((known**2).sum(axis=1) - 2 * asked @ known.T, axis=1)
        distances = np.linalg.norm(known[nearest] - asked, axis=1)
        if not np.all(distances <= 1e-3 * np.linalg.norm(asked, axis=1)):
            raise ValueError("the reference's policy is not that of any known position")
        return np.asarray(nearest)

    def __call__(self, reference: Iterable[Outputs], candidate: Iterable[Outputs]) -> str | None:
        old, new = joined(reference), joined(candidate)
        legal = [self.legal[position] for position in self.positions_of(old[POLICY])]
        same = sum(
            before[moves].argmax() == after[moves].argmax()
            for before, after, moves in zip(old[POLICY], new[POLICY], legal, strict=True)
        )
        error = np.abs(values_of(new) - values_of(old)).max()
        reasons = []
        if same / len(legal) < self.min_same_moves:
            reasons.append(
                f"the best move changes in {len(legal) - same} of {len(legal)} positions"
            )
        if not error <= self.max_value_error:
            reasons.append(f"a value moves by {error:.3f}")
        return "; ".join(reasons) or None


def show(report: Mapping[str, Any]) -> None:
    for trial in report["trials"]:
        speed = f"{trial['speedup']['value']:.2f}x" if trial["speedup"] else ""
        detail = f": {trial['detail']}" if trial["detail"] else ""
        print(f"{trial['verdict']:<10} {speed:>6}  {trial['name']}{detail}")
    for note in report["notes"]:
        print(note)
    print(f"Saved the `{report['plan']['accuracy']}` plan to {report['saved_to']}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("network", type=Path)
    add("games", type=Path, nargs="?", help="a PGN file; without one, the network plays itself")
    add("-o", "--output", type=Path, default="positions.npz", help="where to save the positions")
    add("--positions", type=int, default=2048, help="the most to take")
    add("--min-same-moves", type=float, default=0.97, help="share of best moves that must stay")
    add("--max-value-error", type=float, default=0.05, help="on a scale from -1 to 1")
    add("--budget", type=float, help="seconds to tune")
    add("--max-p95", type=float, help="seconds that a batch may take")
    add("--batch-range", type=int, nargs=3, metavar=("MIN", "BEST", "MAX"), help="for a GPU")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    original = ortune.Session(args.network, providers=["cpu"], plan="none", batch=32)
    inputs = [(each["name"], each["type"]) for each in original.graph["inputs"]]
    outputs = {each["name"] for each in original.graph["outputs"]}
    if inputs != [(PLANES, "float32")] or POLICY not in outputs or not outputs & {WDL, VALUE}:
        sys.exit(f"{args.network} is not what `lc0 leela2onnx` writes with its default options")

    boards = recorded_positions(args.games) if args.games else played_positions(original)
    planes, legal = sample(boards, args.positions)
    if not legal:
        sys.exit("found no positions of standard chess")
    call: dict[str, Any] = {PLANES: planes}
    with args.output.open("wb") as file:
        np.savez_compressed(file, **call)
    print(f"Saved {len(legal)} positions to {args.output}", flush=True)

    policies = original.run(call, [POLICY])[POLICY]
    del original  # Its threads and memory would disturb the timings.
    report = ortune.tune(
        args.network,
        calls=[call],
        measure=SamePlay(policies, legal, args.min_same_moves, args.max_value_error),
        budget=args.budget,
        max_p95=args.max_p95,
        dims={"batch": args.batch_range} if args.batch_range else {},
    )
    show(report)


if __name__ == "__main__":
    try:
        main()
    except (ortune.Error, OSError) as error:
        sys.exit(str(error))
