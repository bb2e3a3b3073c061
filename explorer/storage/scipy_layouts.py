"""SciPy's BSR and DIA arrays as packed matrices over the same values, and back."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from explorer.storage import arrays, layouts, memory, validation
from explorer.storage.formats import laid_out
from explorer.storage.layouts.layout import Levels
from explorer.storage.layouts.layout import arrays as parts
from explorer.storage.packed import Packed, index_dtype, one_width

_EMPTY_BLOCKS, _EMPTY_DIAGONALS = sp.bsr_array((1, 1)), sp.dia_array((1, 1))


def from_blocks(name: str, value: Any, shape: tuple[int, ...]) -> Packed:
    """It is unchecked, as a borrowed CSR matrix is."""
    pos, crd = validation.integers(name, "indptr", value.indptr), validation.integers(name, "indices", value.indices)
    blocks = np.asanyarray(value.data)
    sides = blocks.shape[1:]
    if len(sides) != 2 or len(blocks) != len(crd) or 0 in sides or shape[0] % sides[0] or shape[1] % sides[1]:
        raise validation.corrupt(name, f"{len(crd)} indices and blocks of shape {blocks.shape} do not tile {shape}")
    count, layout = validation.extent(name, pos, shape[0] // sides[0], len(crd)), layouts.Blocks(*sides)
    levels = layout.levels(shape, *one_width([pos, crd[:count]], count, *shape))
    return Packed(shape, laid_out(layout), levels, arrays.vector(name, blocks[:count]).reshape(-1), checked=False)


def from_diagonals(name: str, value: Any, shape: tuple[int, ...]) -> Packed:
    """Only the offsets are sorted, in a copy, and those outside the matrix are left out."""
    offsets, data = validation.integers(name, "offsets", value.offsets), arrays.vector(name, np.asanyarray(value.data))
    levels = diagonal_levels(name, offsets, data.shape, shape)
    return Packed(shape, laid_out(layouts.Diagonals()), levels, data.reshape(-1))


def diagonal_levels(name: str, offsets: np.ndarray, data: tuple[int, ...], shape: tuple[int, ...]) -> Levels:
    """`data` is the shape of the values."""
    offsets = offsets[strips := offsets.argsort()]
    if len(data) != 2 or data[0] != len(offsets) or (offsets[1:] == offsets[:-1]).any():
        raise validation.corrupt(name, f"data of shape {data} needs one distinct offset for each row")
    inside, index = (offsets > -shape[0]) & (offsets < shape[1]), index_dtype(*data, *shape)
    return layouts.Diagonals().levels(shape, offsets[inside].astype(index), strips[inside].astype(index), data[1])


def checked_blocks(name: str, matrix: Packed) -> Packed:
    """Scans a borrowed BSR matrix. If its blocks are out of order or repeat, a copy is sorted and they are added up."""
    layout, (pos, crd) = matrix.format._layout, parts(matrix.levels[1])
    assert isinstance(layout, layouts.Blocks)
    validation.compressed(name, pos, crd, matrix.levels[1].size)
    if validation.ordered(pos, crd):
        return matrix._replace(checked=True)
    memory.require(2 * matrix.values.nbytes + 32 * len(crd), f"A sorted copy of {name}")
    rows = np.repeat(np.arange(len(pos) - 1), np.diff(pos))
    order = np.lexsort((crd, rows))
    starts = np.flatnonzero(np.diff(crd[order], prepend=-1) | np.diff(rows, prepend=-1))
    blocks = matrix.values.reshape(len(crd), -1)[order]
    with np.errstate(all="ignore"):
        blocks = blocks if len(starts) == len(crd) else np.add.reduceat(blocks, starts, dtype=matrix.dtype)
    levels = layout.levels(matrix.shape, starts.searchsorted(pos).astype(pos.dtype), crd[order[starts]])
    return matrix._replace(levels=levels, values=blocks.reshape(-1), checked=True)


def exported(matrix: Packed) -> Any:
    """A BSR or DIA matrix as a SciPy array, over the same values where they are in order. Any other as it is."""
    match matrix.format._layout:
        case layouts.Blocks(height, width):
            pos, crd = parts(matrix.levels[1])
            return _like(_EMPTY_BLOCKS, matrix, data=matrix.values.reshape(-1, height, width), indptr=pos, indices=crd)
        case layouts.Diagonals():
            (length,), strips = parts(matrix.levels[1])
            data = matrix.values.reshape(-1 if length else len(strips), length)
            data = data if not length or np.array_equal(strips, np.arange(len(data))) else data[strips]
            return _like(_EMPTY_DIAGONALS, matrix, data=data, offsets=parts(matrix.levels[0])[1])
    return matrix


def _like(empty: Any, matrix: Packed, **own: np.ndarray) -> Any:
    """SciPy's constructors would copy the index arrays to narrow them."""
    made = object.__new__(type(empty))
    vars(made).update(vars(empty), _shape=matrix.shape, **own)
    return made
