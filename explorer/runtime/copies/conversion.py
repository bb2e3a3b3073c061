"""Copies of a tensor in another format."""

from typing import Any

import numpy as np

from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import pointer, routine
from explorer.runtime.launch import pool
from explorer.runtime.launch.rows import SHARE, in_parts
from explorer.storage import memory, packed, sparse_inputs
from explorer.storage.formats import Format
from explorer.storage.packed import Packed

_FILE = "runtime/copies/transpose.c"


def convert(tensor: np.ndarray | Packed, format: Format, fill: Any = None) -> np.ndarray | Packed:
    """A checked tensor in another format; between CSR and CSC, without a sort. An array drops its `fill`."""
    if isinstance(tensor, Packed) and tensor.format._layout and tensor.format != format and format._by_rows:
        tensor = sparse_inputs.as_rows(tensor)
    if isinstance(tensor, Packed) and tensor.format._by_rows and format._by_rows and tensor.format != format:
        return _transposed(tensor, format)
    return packed.convert(tensor, format, fill)


def _transposed(matrix: Packed, format: Format) -> Packed:
    _, columns, pos, crd = matrix.levels[1]
    assert pos is not None and crd is not None
    parts = max(1, min(pool.threads(), len(crd) // max(SHARE, 2 * columns)))
    memory.require((parts + 1) * columns * crd.itemsize + crd.nbytes + matrix.values.nbytes, f"A copy as {format}")
    counters, new_pos = np.zeros((parts, columns), crd.dtype), np.empty(columns + 1, crd.dtype)
    new_crd, new_values = np.empty_like(crd), np.empty_like(matrix.values)

    def phase(name: str) -> Any:
        function = routine(_FILE, name, crd.itemsize, new_values.itemsize)
        arrays = [(pos, crd, matrix.values, own, new_crd, new_values) for own in counters]
        return lambda part, begin, end: function(ffi.NULL, [*map(pointer, arrays[part])], begin, end)

    in_parts(matrix, parts, phase("count"))
    routine(_FILE, "place", crd.itemsize, new_values.itemsize)(
        (columns, parts), (pointer(counters), pointer(new_pos)), 0, 0
    )
    in_parts(matrix, parts, phase("scatter"))
    return packed.from_rows(matrix.shape, format, new_pos, new_crd, new_values)._replace(fill=matrix.fill)
