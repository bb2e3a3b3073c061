"""The rows of a matrix: validating borrowed ones, and sharing them among threads."""

from typing import Any

import numpy as np

from explorer.compiler.ir import UNSOUND
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.runtime.launch import jobs
from explorer.storage import layouts, operands
from explorer.storage.packed import Operand, Packed

FILE = "runtime/launch/rows.c"
_MANY = 1 << 12  # entries, beyond which NumPy is slow to check them
ORIGIN = 3  # its place among the sizes of a validation
SHARE = 1 << 17  # entries that are worth a task


class Disorder(Exception):
    """A borrowed matrix is unsorted or corrupt."""


def in_parts(matrix: Packed, parts: int, task: Any) -> None:
    """Calls `task(part, begin, end)` on runs of rows with about the same number of entries."""
    rows, pos = matrix.levels[0].size, matrix.levels[1].pos
    if parts == 1 or pos is None:
        return task(0, 0, rows)
    inner = np.searchsorted(pos, (np.arange(1, parts) * (int(pos[-1]) // parts)).astype(pos.dtype))
    cuts = [0, *np.sort(inner.clip(0, rows)).tolist(), rows]
    return jobs.in_parallel("Preparing", lambda part: task(part, cuts[part], cuts[part + 1]), parts)


def validation(matrix: Packed, ordered: bool, origin: int = 0, step: int = 0) -> tuple[Any, tuple[int, ...]]:
    """The routine that checks the rows `origin + step * t`, and its sizes. It takes pos, crd and crd's length.

    Without a step, `t` counts the runs of pos, which for BSR are rows of blocks.
    """
    function = routine(FILE, "validate", matrix.index_dtype.itemsize)
    height = layout.height if isinstance(layout := matrix.format._layout, layouts.Blocks) else 1
    return function, (matrix.levels[1].size, ordered, UNSOUND, origin, step or height, height)


def validate(matrix: Packed, begin: int, end: int, ordered: bool = True, origin: int = 0, step: int = 0) -> None:
    (function, sizes), (_, _, pos, crd) = validation(matrix, ordered, origin, step), matrix.levels[1]
    assert crd is not None
    if function(sizes, (ffi.from_buffer(pos), ffi.from_buffer(crd), ffi.new("int64_t *", len(crd))), begin, end):
        raise Disorder


def validated(matrix: Packed) -> Packed:
    """The matrix, marked as checked. Raises `Disorder`."""
    in_parts(matrix, min(len(matrix.values) // (2 * SHARE) + 1, 64), lambda _, begin, end: validate(matrix, begin, end))
    return matrix._replace(checked=True)


def checked(name: str, operand: Operand) -> Operand:
    """The operand in range, sorted and unique: itself if it is, otherwise a repaired copy."""
    try:
        return validated(operand) if isinstance(operand, Packed) and not operand.checked else operand
    except Disorder:
        return operands.checked(name, operand)


def listed(value: Any) -> Packed | None:
    """A SciPy COO matrix of many entries as it is, if it is in range, sorted and unique."""
    if (matrix := operands.coo_as_built(value)) is None or len(matrix.values) < _MANY:
        return None
    columns = [ffi.from_buffer(level.crd) for level in matrix.levels]
    unsound = routine(FILE, "unsound_pairs", matrix.index_dtype.itemsize)
    return None if unsound(matrix.shape, columns, 0, len(matrix.values)) else matrix


def accumulate(pos: np.ndarray) -> None:
    routine(FILE, "accumulate", pos.itemsize)(ffi.NULL, (ffi.from_buffer(pos),) * 2, 0, len(pos))
