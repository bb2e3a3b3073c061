"""Pieces of a matrix in BSR, DIA or ELL storage, with its padding told from its entries."""

from collections.abc import Sequence

import numpy as np

from explorer.storage import layouts
from explorer.storage.layouts.layout import Cells
from explorer.storage.layouts.layout import arrays as index_arrays
from explorer.storage.packed import Operand, Packed, stored


def of(operand: Operand) -> layouts.Layout | None:
    return operand.format._layout if isinstance(operand, Packed) else None


def cells(matrix: Packed, places: np.ndarray) -> Cells:
    layout = of(matrix)
    assert layout
    return layout.cells(matrix.shape, matrix.levels, matrix.values, places)


def box(
    matrix: Packed, low: Sequence[int], size: Sequence[int], padding: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The entries in a box, or else the padding there: their row-major offsets within it, and their values."""
    layout = of(matrix)
    assert layout
    rows, end = range(low[0], min(low[0] + size[0], matrix.shape[0])), min(low[1] + size[1], matrix.shape[1])
    places = np.concatenate([np.arange(0), *(layout.places(matrix.levels, row, low[1], end) for row in rows)])
    found = cells(matrix, places)
    kept = found.present != padding
    return ((found.rows - low[0]) * size[1] + (found.columns - low[1]))[kept], matrix.values[places[kept]]


def trail_to(matrix: Packed, coords: Sequence[int | None]) -> list[int]:
    """The positions that lead to these coordinates, as far down as they are given and stored."""
    layout = of(matrix)
    assert layout
    row, column = coords
    if row is None or not 0 <= row < matrix.shape[0]:
        return []
    if column is not None and len(places := layout.places(matrix.levels, row, column, column + 1)):
        return layout.trail(matrix.levels, places.item())
    if isinstance(layout, layouts.Diagonals):
        return []
    return [row // layout.height if isinstance(layout, layouts.Blocks) else row]


def arrays(matrix: Packed) -> list[tuple[str, int, np.ndarray]]:
    """The storage arrays: what each is, its level, and its entries."""
    pos, crd = index_arrays(matrix.levels[1])
    values = "vals", len(matrix.levels) - 1, matrix.values
    match of(matrix):
        case layouts.Blocks():
            return [("pos", 1, pos), ("crd", 1, crd), values]
        case layouts.Diagonals():
            moved = [] if np.array_equal(crd, np.arange(len(crd))) else [("strips", 0, crd)]
            return [("offsets", 0, index_arrays(matrix.levels[0])[1]), *moved, values]
    return [("crd", 1, crd), values]


def run(operand: Operand, array: np.ndarray) -> int:
    """How many entries of this array belong to one block, diagonal or row; 0 if it is not cut into such."""
    if not (isinstance(operand, Packed) and (layout := of(operand))):
        return 0
    if isinstance(layout, layouts.Blocks):
        return layout.height * layout.width * (array is operand.values)
    pos, crd = index_arrays(operand.levels[1])
    return pos.item() * (array is operand.values or (array is crd and isinstance(layout, layouts.PaddedRows)))


def padding(operand: Operand, array: np.ndarray, start: int, count: int) -> list[int]:
    """The places of the padding among so many entries of one of its arrays."""
    if not (isinstance(operand, Packed) and run(operand, array)):
        return []
    places = np.arange(start, min(start + count, len(array)))
    return places[~cells(operand, places).present].tolist()


def counts(matrix: Packed) -> tuple[int, int]:
    """Of the entries, and of the values that are only padding."""
    return (entries := stored(matrix)), len(matrix.values) - entries
