"""The chess example, on a small generated network of lc0's shape."""

import runpy
import subprocess
import sys
from pathlib import Path

import chess
import chess.pgn
import numpy as np
import onnx
import pytest

import leela
import ortune as package
import tune_network
from leela import PLANES, POLICY, VALUE, WDL
from support import graphs
from support.cli import BUILD, ROOT

CASTLING = "r3k2r/8/8/8/8/8/8/R3K2R {} KQkq - 0 1"


def after(moves, fen=chess.STARTING_FEN):
    board = chess.Board(fen)
    for move in moves.split():
        board.push_san(move)
    return board


def squares(plane):
    return " ".join(chess.square_name(square) for square in np.flatnonzero(plane))


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path = tmp_path_factory.mktemp("chess") / "net.onnx"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        runpy.run_module("tower")["write"](path, blocks=1, filters=16, squeezed=4)
    return path


def script(*args):
    command = [sys.executable, tune_network.__file__, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


def engine(*args):
    return subprocess.run([BUILD / "bin/example-chess", *args], capture_output=True, text=True)


@pytest.fixture(autouse=True)
def same_package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(package.__file__).parents[1]), prepend=":")


def test_black_sees_the_board_and_its_history_mirrored():
    planes = leela.encode(after("e4 c5 Ke2"))
    assert (planes.shape, planes.dtype) == ((112, 8, 8), np.float32)
    ours = ["a2 b2 d2 e2 f2 g2 h2 c4", "b1 g1", "c1 f1", "a1 h1", "d1", "e1"]
    theirs = ["e5 a7 b7 c7 d7 f7 g7 h7", "b8 g8", "c8 f8", "a8 h8", "d8", "e7"]
    assert [squares(plane) for plane in planes[:13]] == [*ours, *theirs, ""]
    assert [squares(planes[13 * age + 11]) for age in range(5)] == ["e7", "e8", "e8", "e8", ""]
    assert not planes[13 * 4 : 104].any()


@pytest.mark.parametrize(
    ("moves", "constants"),
    [
        ("", [1, 1, 1, 1, 0, 0, 0, 1]),
        ("Rg1", [1, 1, 1, 0, 1, 1, 0, 1]),
        ("Rg1 Rb8", [1, 0, 0, 1, 0, 2, 0, 1]),
    ],
)
def test_the_last_planes_give_castling_colour_and_the_fifty_move_count(moves, constants):
    planes = leela.encode(after(moves, CASTLING.format("w")))
    assert (planes[104:] == np.reshape(constants, (8, 1, 1))).all()


def test_repeated_boards_are_marked():
    planes = leela.encode(after("Nf3 Nf6 Ng1 Ng8 Nf3"))
    assert planes[12:104:13].mean(axis=(1, 2)).tolist() == [1, 1, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "fen", ["4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 2", "4k3/8/8/8/3Pp3/8/8/4K3 b - d3 0 2"]
)
def test_a_set_up_position_fills_its_history_and_shows_en_passant(fen):
    planes = leela.encode(chess.Board(fen))
    assert [squares(plane) for plane in planes[6:104:13]] == ["d5"] + ["d7"] * 7


@pytest.mark.parametrize(
    ("fen", "move", "index"),
    [
        (CASTLING.format("w"), "Rb1", 0),
        (chess.STARTING_FEN, "e4", 322),
        (after("e4").fen(), "e5", 322),
        (chess.STARTING_FEN, "Nf3", 159),
        (CASTLING.format("w"), "O-O", 103),
        (CASTLING.format("b"), "O-O", 103),
        (CASTLING.format("w"), "O-O-O", 97),
        (CASTLING.format("b"), "O-O-O", 97),
        ("8/P7/8/8/8/8/8/k1K5 w - - 0 1", "a8=N", 1401),
        ("8/P7/8/8/8/8/8/k1K5 w - - 0 1", "a8=Q", 1792),
        ("8/P7/8/8/8/8/8/k1K5 w - - 0 1", "a8=R", 1793),
        ("k1K5/8/8/8/8/8/7p/6R1 b - - 0 1", "hxg1=Q", 1852),
        ("k1K5/8/8/8/8/8/7p/6R1 b - - 0 1", "h1=B", 1857),
    ],
)
def test_moves_have_lc0s_indexes(fen, move, index):
    board = chess.Board(fen)
    assert leela.index_of(board, board.parse_san(move)) == index


def test_games_give_their_positions_but_variants_do_not(tmp_path):
    games = ["1. e4 e5 (1... c5) 2. Nf3", '[Variant "Atomic"]\n\n1. d4', "1. e5", "1. c4 -- 2. d4"]
    games += ['[Variant "Chess960"]\n\n1. d4', '[Variant "Unknown"]\n\n1. d4']
    (tmp_path / "games.pgn").write_text(" *\n\n".join(games))
    found = [board.fen() for board in tune_network.recorded_positions(tmp_path / "games.pgn")]
    assert found == [after(moves).fen() for moves in ("", "e4", "e4 e5", "")]


@pytest.mark.parametrize("head", [WDL, VALUE])
def test_the_measure_looks_at_the_best_legal_move_and_the_value(head):
    legal = [leela.legal_indexes(after(moves)) for moves in ("", "e4 e5", "e4 e5 Ke2 Ke7")]
    policies = graphs.normal(3, 1858)
    value = np.array([[0.5, 0.2, 0.3]] if head == WDL else [[0.2]])

    def objection(raised=(), shift=0.0, share=1.0):
        """`tune` picks the last position and the first. The moves are raised in the last."""
        reference = [{POLICY: policies[[row]] + 1e-6, head: value} for row in (2, 0)]
        changed = {name: array.copy() for name, array in reference[0].items()}
        changed[POLICY][0, list(raised)] += 100
        changed[head][0, 0] += shift
        measure = tune_network.SamePlay(policies, legal, share, 0.05)
        return measure(reference, [changed, reference[1]])

    worst = min(set(legal[2]) - set(legal[0]), key=lambda move: policies[2, move])
    assert objection() is None
    assert objection(set(range(1858)) - set(legal[2])) is None
    assert objection([worst]) == "the best move changes in 1 of 2 positions"
    assert objection([worst], share=0.5) is None
    assert objection(shift=0.04) is None
    assert objection(shift=-0.06) == "a value moves by 0.060"

    unknown = [{POLICY: -policies[:1], head: value}]
    with pytest.raises(ValueError, match="any known position"):
        tune_network.SamePlay(policies, legal, 1, 0.05)(unknown, unknown)


def test_the_script_gates_on_its_measure_and_the_engine_uses_its_plan(network, ortune, tmp_path):
    positions = tmp_path / "positions.npz"
    flags = ["--positions", 128, "--budget", 12, "--max-value-error", 0]
    result = script(network, "-o", positions, *flags)
    assert result.returncode == 0, result.stderr
    assert "a value moves by" in result.stdout
    planes = np.load(positions)[PLANES]
    assert planes.shape == np.unique(planes, axis=0).shape == (128, 112, 8, 8)
    ortune("bench", network, "--inputs", positions, "--batch", 8, "--duration", "50ms")

    plan, value, _, *rows = engine(network, positions, "0.05").stdout.splitlines()
    assert plan.startswith("Plan: exact")
    win, _, loss = graphs.run_reference(network, {PLANES: planes[:1]})[WDL][0]
    assert float(value.split()[-1]) == pytest.approx(win - loss, abs=1e-3)
    table = np.loadtxt(rows)
    assert table[:, 0].tolist() == [1, 8, 32, 128]
    assert table[0, 1] == 1 < table[-1, 1]


def test_both_take_recorded_games_and_a_network_with_one_value(network, tmp_path):
    model = onnx.load(network)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([1]), "draw"))
    model.graph.node.append(graphs.node("Gather", [WDL, "draw"], [VALUE], axis=1))
    model.graph.node.append(graphs.node("Relu", [VALUE], ["/output/mlh"]))
    del model.graph.output[1]
    for name in (VALUE, "/output/mlh"):
        model.graph.output.insert(0, graphs.value(name, ["batch", 1]))
    older, games, positions = (tmp_path / name for name in ("net.onnx", "games.pgn", "in.npz"))
    onnx.save(model, older)
    game = chess.pgn.Game.from_board(after("e4 e5 Nf3 Nc6 Bb5 a6 Ba4 Nf6 O-O Be7 Re1 b5"))
    games.write_text(f"{game}\n\n" * 40)

    result = script(older, games, "-o", positions, "--budget", 3)
    assert "Saved 12 positions" in result.stdout, result.stderr
    assert "Saved the `exact` plan" in result.stdout, result.stderr
    expected = graphs.run_reference(older, {PLANES: np.load(positions)[PLANES][:1]})[VALUE].item()
    value = engine(older, positions, "0").stdout.splitlines()[1]
    assert float(value.split()[-1]) == pytest.approx(expected, abs=1e-3)


def test_wrong_files_are_refused(network, dense, tmp_path):
    (tmp_path / "empty.pgn").touch()
    np.save(tmp_path / "flat.npy", graphs.normal(4, 4))
    for result, reason in [
        (script(dense), "is not what `lc0 leela2onnx` writes"),
        (script(network, tmp_path / "empty.pgn"), "found no positions"),
        (script(network, tmp_path / "missing.pgn"), "missing.pgn"),
        (engine(network, tmp_path / "flat.npy"), "must hold one array"),
        (engine(), "usage"),
    ]:
        assert result.returncode > 0
        assert reason in result.stderr
        assert "Traceback" not in result.stderr
