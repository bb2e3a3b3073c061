"""The format that a list of entries gets when its file names none."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from explorer.storage.formats import COO, CSR, parse_format
from explorer.storage.packed import Packed, from_rows, index_dtype
from explorer.storage.sparse_inputs import from_entries


def packed(name: str, coords: Sequence[np.ndarray], values: np.ndarray, shape: tuple[int, ...]) -> Packed:
    """CSR for a matrix, unless its empty rows would dwarf its entries, and CSF for other orders. Repeats add up.

    The coordinates must be in range.
    """
    if len(shape) != 2:
        return from_entries(name, coords, values, shape, parse_format("csf", len(shape)))
    if shape[0] > max(1 << 24, 16 * len(values)):
        return from_entries(name, coords, values, shape, COO)
    index = index_dtype(len(values), *shape)
    matrix = sp.coo_array((values, tuple(column.astype(index, copy=False) for column in coords)), shape).tocsr()
    pos, crd = (array.astype(index, copy=False) for array in (matrix.indptr, matrix.indices))
    return from_rows(shape, CSR, pos, crd, matrix.data)
