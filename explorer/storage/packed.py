"""Sparse tensors as trees of levels, and their conversion from and to lists of entries."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from explorer.storage import fills, memory
from explorer.storage.formats import Format, stacked
from explorer.storage.layouts.layout import Entries
from explorer.storage.levels import DENSE
from explorer.storage.levels.kind import Descent
from explorer.storage.levels.kind import Level as Level


class Packed(NamedTuple):
    """A tensor with a sparse level. Its arrays are contiguous, aligned, native, and share one index dtype.

    Only a CSR, CSC or BSR matrix that borrows the caller's arrays is not `checked`. Its lengths are right, `pos` starts
    at 0 and ends at `len(crd)`, but the rest may be unsorted, repeated or out of range.

    If its format has a layout, the levels are that layout's, and the values include its padding.
    """

    shape: tuple[int, ...]
    format: Format
    levels: tuple[Level, ...]
    values: np.ndarray
    checked: bool = True
    fill: Any = 0  # what an absent entry counts as: Python's 0, or any other value as a scalar of the dtype

    @property
    def is_filled(self) -> bool:
        return type(self.fill) is not int

    def filled(self, fill: Any) -> "Packed":
        """The same entries, with a fill that the dtype can hold. Both zeros are the usual fill."""
        return self._replace(fill=0 if fill == 0 else self.dtype.type(fill))

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def index_dtype(self) -> np.dtype:
        for level in reversed(self.levels):
            if level.crd is not None:
                return level.crd.dtype
        raise AssertionError("a packed tensor has a sparse level")


Number = bool | int | float | complex | np.generic
Operand = np.ndarray | Packed | Number  # an array has order 1 or more
Coords = Sequence[np.ndarray]
Combiner = Callable[[np.ndarray, np.ndarray], np.ndarray]  # one value for each run, given where the runs start
_BLOCK = 1 << 16  # entries


def index_dtype(*sizes: int) -> np.dtype:
    return np.dtype(np.int32 if max(sizes, default=0) < 2**31 else np.int64)


def one_width(indices: Sequence[np.ndarray], *sizes: int) -> list[np.ndarray]:
    """Contiguous index arrays of one dtype: their own, where it is wide enough for these sizes."""
    narrow = all(np.can_cast(array.dtype, np.int32) for array in indices)
    dtype = index_dtype(*sizes) if narrow else np.dtype(np.int64)
    return [np.require(array, dtype, ("C", "A")).view(dtype) for array in indices]


def changes(columns: Coords) -> np.ndarray:
    """Which entries differ from the one before in any column."""
    new = np.zeros(len(columns[0]), bool)
    new[:1] = True
    for column in columns:
        new[1:] |= column[1:] != column[:-1]
    return new


def _rising(columns: Coords) -> bool:
    """Whether each entry comes after the one before. It looks at a block at a time, which stays in the cache."""
    for start in range(0, len(columns[0]) - 1, _BLOCK):
        *outer, last = (column[start : start + _BLOCK + 1] for column in columns)
        after = last[1:] > last[:-1]
        for column in reversed(outer):
            after &= column[1:] == column[:-1]
            after |= column[1:] > column[:-1]
        if not after.all():
            return False
    return True


def _sorting(columns: Coords, sizes: Sequence[int]) -> np.ndarray | None:
    """The stable permutation that sorts the entries, or None if they are in order."""
    count, cells = len(columns[0]), math.prod(sizes)
    if cells >= 2**63:
        return np.lexsort(tuple(reversed(columns)))
    key = columns[0].astype(np.int64)
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        key *= size
        key += column
    if (key[1:] >= key[:-1]).all():
        return None
    bits = count.bit_length()
    if cells << bits >= 2**63:
        return np.argsort(key, kind="stable")
    key <<= bits  # With its place in the low bits, a key sorts several times faster than by argsort.
    key |= np.arange(count)
    key.sort()
    key &= (1 << bits) - 1
    return key


def _added(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return values if len(starts) == len(values) else np.add.reduceat(values, starts, dtype=values.dtype)


def canonical(columns: Coords, values: np.ndarray, sizes: Sequence[int]) -> tuple[Coords, np.ndarray]:
    """The entries sorted by their columns, with repeats added up. Entries that are so already are not copied."""
    return (columns, values) if _rising(columns) else merged(columns, values, sizes, _added)


def merged(columns: Coords, values: np.ndarray, sizes: Sequence[int], combine: Combiner) -> tuple[Coords, np.ndarray]:
    """The entries sorted by their columns, with one value for each run of repeats."""
    if (order := _sorting(columns, sizes)) is not None:
        columns, values = [column[order] for column in columns], values[order]
    new = changes(columns)
    starts = np.flatnonzero(new)
    with np.errstate(all="ignore"):
        return columns if new.all() else [column[starts] for column in columns], combine(values, starts)


def pack_sorted(columns: Coords, values: np.ndarray, shape: tuple[int, ...], format: Format, fill: Any = 0) -> Packed:
    """Builds the levels from sorted, unique entries, with one column of coordinates for each level.

    A dense level at the bottom holds the fill where there is no entry.
    """
    if layout := format._layout:
        given = Entries(shape, columns[0], columns[1], values, fill, index_dtype(len(values), *shape))
        return Packed(shape, format, *layout.pack(given)).filled(fill)

    def openers(depth: int) -> np.ndarray | None:
        last = next(below for below in range(depth, len(shape)) if not format._repeats(below))
        return changes(columns[: last + 1]) if last + 1 < len(shape) else None

    levels, descent = [], Descent(index_dtype(len(values), *shape))
    for depth, (kind, mode) in enumerate(zip(format._kinds, format.modes, strict=True)):
        level, descent = kind.pack(descent, columns[depth], shape[mode], partial(openers, depth))
        levels.append(level)
    if format._kinds[-1].full:
        listed, values = values, np.zeros(descent.positions, values.dtype)
        if fill != 0:
            values.fill(fill)
        values[descent.parent] = listed
    return Packed(shape, format, tuple(levels), np.ascontiguousarray(values)).filled(fill)


def pack(coords: Coords, values: np.ndarray, shape: tuple[int, ...], format: Format, fill: Any = 0) -> Packed:
    """Builds a sparse tensor from entries in any order, with one array of coordinates for each mode. Repeats add up."""
    columns, values = canonical([coords[m] for m in format.modes], values, [shape[m] for m in format.modes])
    return pack_sorted(columns, values, shape, format, fill)


def entries(tensor: Packed) -> Coords:
    """The coordinates of `tensor.values`, one array for each mode. Its `pos` arrays must be valid."""
    assert not tensor.format._layout, "padding has no coordinates"
    columns: list[np.ndarray] = []
    for kind, level in zip(tensor.format._kinds, tensor.levels, strict=True):
        columns = kind.unpack(level, columns, tensor.index_dtype)
    return [columns[tensor.format.modes.index(mode)] for mode in range(tensor.ndim)]


def listed(tensor: Packed) -> tuple[Coords, np.ndarray]:
    """The coordinates and the values of the stored entries of a checked tensor, in storage order, without padding."""
    if not (layout := tensor.format._layout):
        return entries(tensor), tensor.values
    memory.require(48 * len(tensor.values), f"A list of the entries in {layout} storage")
    rows, columns, present = layout.cells(tensor.shape, tensor.levels, tensor.values, np.arange(len(tensor.values)))
    return [rows[present], columns[present]], tensor.values[present]


def stored(tensor: Packed) -> int:
    """How many entries are present."""
    if not (layout := tensor.format._layout):
        return len(tensor.values)
    return layout.count(tensor.shape, tensor.levels, tensor.values)


def from_rows(
    shape: tuple[int, ...], format: Format, pos: np.ndarray, crd: np.ndarray, values: np.ndarray, checked: bool = True
) -> Packed:
    """A CSR or CSC matrix over these arrays."""
    (outer, inner), (rows, columns) = tuple(format.levels), format.modes
    levels = Level(outer, shape[rows], None, None), Level(inner, shape[columns], pos, crd)
    return Packed(shape, format, levels, values, checked)


def copied(tensor: Packed, values: bool = True) -> Packed:
    """With index arrays of its own, and if asked with values of its own."""
    levels = (
        level._replace(**{name: own.copy() for name in ("pos", "crd") if (own := getattr(level, name)) is not None})
        for level in tensor.levels
    )
    return tensor._replace(levels=tuple(levels), values=tensor.values.copy() if values else tensor.values)


def dense_array(shape: tuple[int, ...], dtype: np.dtype, modes: tuple[int, ...], zeroed: bool = True) -> np.ndarray:
    """A new array whose modes lie in memory in this order."""
    memory.require(math.prod(max(size, 1) for size in shape) * dtype.itemsize, f"A dense array of shape {shape}")
    array = (np.zeros if zeroed else np.empty)([shape[mode] for mode in modes], dtype)
    return array.transpose(sorted(range(len(modes)), key=modes.__getitem__))


def format_of(tensor: np.ndarray | Packed) -> Format:
    """For an array, the dense format whose mode order is nearest to its strides."""
    if isinstance(tensor, Packed):
        return tensor.format
    modes = range(tensor.ndim)
    if tensor.flags.c_contiguous:
        return stacked(DENSE, DENSE, tuple(modes))
    return stacked(DENSE, DENSE, tuple(sorted(modes, key=lambda mode: -abs(tensor.strides[mode]))))


def convert(tensor: np.ndarray | Packed, format: Format, fill: Any = None) -> np.ndarray | Packed:
    """A checked tensor in another format; itself if it has that one.

    A packed tensor keeps its own fill. Of an array, the entries that equal `fill` become absent, or else the zeros.
    """
    if format_of(tensor) == format:
        return tensor
    if format.is_dense:
        array = dense_array(tensor.shape, tensor.dtype, format.modes)
        if isinstance(tensor, Packed):
            if tensor.is_filled:
                array.fill(tensor.fill)
            coords, values = listed(tensor)
            array[tuple(coords)] = values
        else:
            array[...] = tensor
        return array
    if isinstance(tensor, Packed):
        return pack(*listed(tensor), tensor.shape, format, tensor.fill)
    fill = tensor.dtype.type(fill or 0)
    coords = np.nonzero(fills.differs(tensor, fill) if fill else tensor)
    return pack(coords, tensor[coords], tensor.shape, format, fill)
