"""Allocates each large array just before its first use, and lets go of it after its last."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from explorer.runtime.machine.cells import Cell
from explorer.runtime.machine.ops import Op, Python
from explorer.runtime.program.fusion import Piece

_LARGE = 1 << 22  # bytes, which take far longer than a return to Python


def with_memory(pieces: Sequence[Piece], results: Sequence[Cell]) -> tuple[list[Op], list[Cell]]:
    """The operations, and every cell that they use."""
    first: dict[Cell, int] = {}
    last: dict[Cell, int] = {}
    for place, piece in enumerate(pieces):
        first |= {cell: place for cell in piece.cells if cell not in first}
        last |= dict.fromkeys(piece.cells, place)
    large = [cell for cell in first if not cell.borrowed and _size(cell) >= _LARGE]
    freed = [cell for cell in large if cell not in results and last[cell] < max(map(first.__getitem__, large))]
    found: list[Op] = []
    for place, piece in enumerate(pieces):
        if due := {cell: cell.make for cell in large if freed and cell.make and first[cell] == place > 0}:
            found.append(Python(partial(_allocate, due)))
        for cell in due:
            cell.waits = True
        found += piece.ops
        if done := [cell for cell in freed if last[cell] == place]:
            found.append(Python(partial(_free, done)))
    return found, [*first, *results]


def _size(cell: Cell) -> int:
    return 0 if cell.like is None else (cell.like if isinstance(cell.like, np.ndarray) else cell.like.values).nbytes


def _allocate(cells: dict[Cell, Any], frame: Any) -> None:
    for cell, make in cells.items():
        frame.store(cell, make())


def _free(cells: list[Cell], frame: Any) -> None:
    for cell in cells:
        frame.store(cell, None)
