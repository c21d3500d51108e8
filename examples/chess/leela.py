"""How Leela Chess Zero's networks see positions and moves, in its classical input format.

The side to move always plays up the board, so for Black the ranks are mirrored.
"""

import itertools

import chess
import numpy as np
from numpy.typing import NDArray

PLANES, POLICY, WDL, VALUE = "/input/planes", "/output/policy", "/output/wdl", "/output/value"
HISTORY = 8


def _policy_order() -> list[chess.Move]:
    """Every move of a queen or a knight, by its squares. Then the promotions, but for a knight."""
    plain, promotions = [], []
    for start, end in itertools.permutations(chess.SQUARES, 2):
        across = abs(chess.square_file(start) - chess.square_file(end))
        along = abs(chess.square_rank(start) - chess.square_rank(end))
        if across == 0 or along == 0 or across == along or {across, along} == {1, 2}:
            plain.append(chess.Move(start, end))
        if chess.square_rank(start) == 6 and chess.square_rank(end) == 7 and across <= 1:
            pieces = chess.QUEEN, chess.ROOK, chess.BISHOP
            promotions += [chess.Move(start, end, piece) for piece in pieces]
    return plain + promotions


INDEXES = {move: index for index, move in enumerate(_policy_order())}


def index_of(board: chess.Board, move: chess.Move) -> int:
    """The place of a legal move among the policy's 1858."""
    start, end = move.from_square, move.to_square
    if board.is_castling(move):  # It counts as the king's move to the rook's square.
        end = chess.square(7 if board.is_kingside_castling(move) else 0, chess.square_rank(start))
    if board.turn == chess.BLACK:
        start, end = chess.square_mirror(start), chess.square_mirror(end)
    piece = None if move.promotion == chess.KNIGHT else move.promotion
    return INDEXES[chess.Move(start, end, piece)]


def legal_indexes(board: chess.Board) -> list[int]:
    """In the order of `board.legal_moves`."""
    return [index_of(board, move) for move in board.legal_moves]


def _step_back(board: chess.Board) -> bool:
    """Takes back a move. False at the usual start, before which the history is empty.

    A game from any other position repeats that one, less the pawn move that en passant implies.
    """
    if board.move_stack:
        board.pop()
    elif board.epd() == chess.Board().epd():
        return False
    elif board.ep_square is not None:
        forward = 8 if board.turn == chess.BLACK else -8
        pawn = board.remove_piece_at(board.ep_square + forward)
        board.set_piece_at(board.ep_square - forward, pawn)
        board.ep_square = None
    return True


def encode(board: chess.Board) -> NDArray[np.float32]:
    """The `[112, 8, 8]` planes. The board's moves so far give the history."""
    sides = board.turn, not board.turn
    masks = np.zeros(112, "<u8")
    past = board.copy()
    # Thirteen planes for each board, newest first: our pieces, theirs, and whether it is a repeat.
    for planes in masks[: 13 * HISTORY].reshape(HISTORY, 13):
        planes[:12] = [past.pieces_mask(kind, side) for side in sides for kind in chess.PIECE_TYPES]
        planes[12] = chess.BB_ALL if past.is_repetition(2) else 0
        if not _step_back(past):
            break
    bits = np.unpackbits(masks.view(np.uint8), bitorder="little").reshape(112, 8, 8)
    result = (bits[:, ::-1] if board.turn == chess.BLACK else bits).astype(np.float32)

    wings = board.has_queenside_castling_rights, board.has_kingside_castling_rights
    rights = [may_castle(side) for side in sides for may_castle in wings]
    constants = [*rights, board.turn == chess.BLACK, board.halfmove_clock, 0, 1]
    result[13 * HISTORY :] = np.reshape(constants, (8, 1, 1))
    return result
