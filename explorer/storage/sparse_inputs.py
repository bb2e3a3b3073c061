"""Sparse arrays of SciPy and pydata as packed tensors. Their own C code sees an array only once it is validated."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from explorer.errors import TensorError
from explorer.storage import arrays, fills, memory, scipy_layouts, validation
from explorer.storage.formats import CSC, CSR, Format, parse_format
from explorer.storage.packed import Level, Packed, canonical, entries, from_rows, listed, one_width, pack


def from_scipy(name: str, value: Any) -> Packed:
    """Only a CSR, CSC or BSR matrix comes back unchecked."""
    shape = tuple(map(int, value.shape))
    match value.format:
        case "csr" | "csc" if len(shape) == 2:
            return _borrowed(name, value, shape, CSR if value.format == "csr" else CSC)
        case "csr":
            row = _borrowed(name, value, (1, *shape), CSR)
            return from_entries(name, [row.levels[1].crd], row.values, shape)
        case "coo":
            return from_entries(name, value.coords, value.data, shape)
        case "bsr":
            return scipy_layouts.from_blocks(name, value, shape)
        case "dia":
            return scipy_layouts.from_diagonals(name, value, shape)
        case "lil":
            return _from_rows(name, value, shape)
        case "dok":
            return _from_keys(name, value, value.dtype, shape, CSR if len(shape) == 2 else None)
    raise TensorError(f"{name} has the unknown sparse format {value.format}.", fix=f"Pass {name}.tocsr().")


def from_pydata(name: str, value: Any) -> Packed | np.ndarray:
    shape = tuple(map(int, value.shape))
    if not shape:
        return arrays.plain(name, np.asarray(value.todense()))
    stored = _stored(name, value, shape)
    return stored.filled(fills.held(name, value.fill_value, stored.dtype))


def _stored(name: str, value: Any, shape: tuple[int, ...]) -> Packed:
    """The entries of a pydata array."""
    if hasattr(value, "coords"):
        return from_entries(name, list(value.coords), value.data, shape)
    if isinstance(value.data, Mapping):
        return _from_keys(name, value.data, value.dtype, shape, None)
    if len(shape) == 1:
        return from_entries(name, [value.indices], value.data, shape)
    outer = validation.integers(name, "compressed_axes", value.compressed_axes).tolist()
    inner = [mode for mode in range(len(shape)) if mode not in outer]
    if not (outer and inner and len(outer + inner) == len(shape) and (len(shape) == 2 or math.prod(shape) < 2**63)):
        raise validation.corrupt(name, f"the modes {outer} of shape {shape} cannot be compressed")
    if len(shape) == 2:
        return checked_matrix(name, _borrowed(name, value, shape, CSC if outer == [1] else CSR))
    sizes = [[shape[mode] for mode in modes] for modes in (outer, inner)]
    matrix = checked_matrix(name, _borrowed(name, value, tuple(map(math.prod, sizes)), CSR))
    columns = [c for flat, dims in zip(entries(matrix), sizes, strict=True) for c in np.unravel_index(flat, dims)]
    return from_entries(name, [columns[k] for k in np.argsort(outer + inner)], matrix.values, shape)


def from_entries(
    name: str, coords: Sequence[Any], values: Any, shape: tuple[int, ...], format: Format | None = None, fill: Any = 0
) -> Packed:
    """Validates a list of entries. Without a format the result is COO, in the same arrays if they are in order."""
    values = arrays.plain(name, np.asanyarray(values))
    columns = [validation.integers(name, f"coords[{mode}]", column) for mode, column in enumerate(coords)]
    if len(columns) != len(shape) or any(column.shape != values.shape for column in columns):
        lengths = [len(column) for column in columns]
        raise validation.corrupt(
            name, f"shape {shape} comes with coordinates of lengths {lengths} and values of shape {values.shape}"
        )
    for mode, (column, size) in enumerate(zip(columns, shape, strict=True)):
        validation.in_range(name, f"coords[{mode}]", column, size)
    columns = one_width(columns, len(values), *shape)
    if format is not None:
        return pack(columns, values, shape, format, fill)
    format = parse_format("coo", len(shape))
    ordered, values = canonical(columns, values, shape)
    pos = np.array([0, len(values)], columns[0].dtype)
    levels = (Level(format.levels[m], shape[m], None if m else pos, crd) for m, crd in enumerate(ordered))
    return Packed(shape, format, tuple(levels), np.ascontiguousarray(values)).filled(fill)


def checked_matrix(name: str, matrix: Packed) -> Packed:
    """Scans a borrowed matrix, and sorts a copy if it has to."""
    if matrix.format._layout:
        return scipy_layouts.checked_blocks(name, matrix)
    rows, (kind, size, pos, crd) = matrix.levels
    assert pos is not None and crd is not None
    for level_kind, level in zip(matrix.format._kinds, matrix.levels, strict=True):
        level_kind.validate(name, level)
    if validation.ordered(pos, crd):
        return matrix._replace(checked=True)
    memory.require(matrix.values.nbytes + crd.nbytes + pos.nbytes, f"A sorted copy of {name}")
    copy = sp.csr_array((matrix.values, crd, pos), shape=(rows.size, size), copy=True)
    copy.sum_duplicates()
    level = Level(kind, size, copy.indptr.astype(pos.dtype, copy=False), copy.indices.astype(crd.dtype, copy=False))
    return matrix._replace(levels=(rows, level), values=arrays.vector(name, copy.data), checked=True)


def _borrowed(name: str, value: Any, shape: tuple[int, ...], format: Format) -> Packed:
    outer = shape[format.modes[0]]
    pos, crd = validation.integers(name, "indptr", value.indptr), validation.integers(name, "indices", value.indices)
    values = np.asanyarray(value.data)
    if values.shape != crd.shape:
        raise validation.corrupt(name, f"it has {len(crd)} indices, but data of shape {values.shape}")
    count = validation.extent(name, pos, outer, len(crd))
    pos, crd = one_width([pos, crd[:count]], count, *shape)
    return from_rows(shape, format, pos, crd, arrays.vector(name, values[:count]), checked=False)


def as_rows(matrix: Packed) -> Packed:
    """A checked matrix in a layout, as CSR with the same entries. SciPy converts its own formats fastest."""
    memory.require(8 * matrix.shape[0] + len(matrix.values) * (8 + matrix.dtype.itemsize), "A copy as csr")
    if (own := scipy_layouts.exported(matrix)) is matrix:
        return pack(*listed(matrix), matrix.shape, CSR, matrix.fill)
    return checked_matrix("the copy", from_scipy("the copy", own.tocsr())).filled(matrix.fill)


def _from_rows(name: str, value: Any, shape: tuple[int, ...]) -> Packed:
    try:
        lengths, value_lengths = list(map(len, value.rows)), list(map(len, value.data))
        columns = np.array(list(itertools.chain.from_iterable(value.rows)))
        values = np.array(list(itertools.chain.from_iterable(value.data)), value.dtype)
    except (TypeError, ValueError, OverflowError):
        raise validation.corrupt(name, "its rows and data are not lists of numbers") from None
    if lengths != value_lengths or len(lengths) != shape[0]:
        raise validation.corrupt(name, "its rows and data differ in length")
    return from_entries(name, [np.repeat(np.arange(shape[0]), lengths), columns], values, shape, CSR)


def _from_keys(name: str, table: Any, dtype: np.dtype, shape: tuple[int, ...], format: Format | None) -> Packed:
    try:
        values = np.array(list(table.values()), dtype)
        keys = np.array(list(table.keys())).reshape(len(values), len(shape))
    except (TypeError, ValueError, OverflowError):
        raise validation.corrupt(name, f"it does not map {len(shape)} coordinates to a number") from None
    return from_entries(name, list(keys.T), values, shape, format)
