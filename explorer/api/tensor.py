"""The public `Tensor`, and results in the types that users get."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from explorer.api import indexing
from explorer.errors import TensorError
from explorer.storage import fills, memory
from explorer.storage.formats import Format, laid_out, parse_format
from explorer.storage.levels import DENSE
from explorer.storage.operands import Holder, as_operand, checked, export
from explorer.storage.packed import Level, Operand, Packed, convert, copied, dense_array, listed, pack, stored

_SCIPY_FORMATS = ("coo", "csr", "csc", "bsr", "dia", "lil", "dok")


class Tensor(Holder):
    """A copy of `data` in a storage format, such as `"csf"`, `"dcsr"` or `"ds:1,0"`. It cannot be changed.

    `data` is anything that a program accepts as an operand. `fill_value` is what an absent entry counts as: by default
    that of `data`, or else 0. The entries of a dense array that equal it become absent.
    """

    __slots__ = ("_fill", "_format")
    _fill: Any
    _format: Format

    def __init__(self, data: object, format: str | Format, fill_value: object = None) -> None:
        source = checked("data", as_operand("data", data))
        if not isinstance(source, np.ndarray | Packed):
            raise TensorError("A Tensor has at least one mode, but data is a number.", fix="Use the number as it is.")
        if not isinstance(format, str | Format):
            raise TensorError(f"The format is of type {type(format).__name__}.", fix='Use a string, such as "csf".')
        self._format = parse_format(str(format), source.ndim)
        if fill_value is None:
            fill_value = data._fill if isinstance(data, Tensor) else source.fill if isinstance(source, Packed) else 0
        self._fill = fills.held("data", fill_value, source.dtype) or 0
        if isinstance(source, Packed):
            source = source.filled(self._fill)
        with memory.guarded(f"a tensor in the format {self._format}"):
            self._operand = _each_array(_owned(source, self._format, self._fill), _read_only)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._operand.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of entries, stored or not."""
        return math.prod(self.shape)

    @property
    def T(self) -> "Tensor":
        """The modes in reverse, over the same arrays: the transpose of CSR is CSC. BSR, DIA and ELL are copied."""
        if layout := self._format._layout:
            assert isinstance(self._operand, Packed)
            (coords, values), format = listed(self._operand), laid_out(layout.transposed)
            with memory.guarded("the transpose"):
                return _holding(pack(coords[::-1], values, self.shape[::-1], format, self._fill), format, self._fill)
        format = Format(self._format.levels, tuple(self.ndim - 1 - mode for mode in self._format.modes))
        if isinstance(self._operand, Packed):
            return _holding(self._operand._replace(shape=self.shape[::-1], format=format), format, self._fill)
        return _holding(self._operand.T, format, self._fill)

    @property
    def dtype(self) -> np.dtype:
        return self._operand.dtype

    @property
    def format(self) -> Format:
        """The storage format. It equals every spelling of itself: `"dcsr"` and `"ss"` alike."""
        return self._format

    @property
    def fill_value(self) -> np.generic:
        """What an absent entry counts as."""
        return self.dtype.type(self._fill)

    @property
    def nnz(self) -> int:
        """The number of stored entries, stored zeros included. Padding that is absent does not count."""
        return stored(self._operand) if isinstance(self._operand, Packed) else self.size

    @property
    def levels(self) -> tuple[Level, ...]:
        """The levels, outermost first. Each has a `kind`, a `size`, and `pos` and `crd` arrays or None."""
        if isinstance(self._operand, Packed):
            return _each_array(self._operand, np.ndarray.view).levels
        return tuple(Level(DENSE.letter, self.shape[mode], None, None) for mode in self._format.modes)

    @property
    def values(self) -> np.ndarray:
        """The stored values in storage order, read-only."""
        if isinstance(self._operand, Packed):
            return self._operand.values.view()
        return self._operand.transpose(self._format.modes).reshape(-1)

    def to_numpy(self) -> np.ndarray:
        """A new dense array, with the fill value where an entry is absent."""
        with memory.guarded(f"a dense array of shape {self.shape}"):
            array = _owned(self._operand, parse_format("dense", len(self.shape)))
        assert isinstance(array, np.ndarray)
        return array

    def to_scipy(self, format: str = "coo") -> Any:
        """A new SciPy array of the stored entries. SciPy has no fill value.

        COO has them in storage order. A matrix can also be had in any other of SciPy's formats, such as `"csr"`.
        """
        name = str(format).lower()
        if name not in _SCIPY_FORMATS:
            raise TensorError(f"SciPy has no format {format!r}.", fix=f"Use one of {', '.join(_SCIPY_FORMATS)}.")
        if name != "coo" and self.ndim != 2:
            raise TensorError(f"The format {name} is for matrices, but the shape is {self.shape}.", fix="Use coo.")
        if name == str(self._format)[:3] and isinstance(self._operand, Packed) and self._format._layout:
            return export(copied(self._operand.filled(0)))
        modes = self._format.modes
        memory.require(self.nnz * (8 * len(modes) + self.dtype.itemsize), "A COO copy of this tensor")
        if isinstance(self._operand, Packed):
            coords, values = listed(self._operand)
        else:
            values = self.values
            columns = np.indices([self.shape[mode] for mode in modes]).reshape(len(modes), self.nnz)
            coords = [columns[modes.index(mode)] for mode in range(len(modes))]
        with memory.guarded(f"this tensor as {name}"):
            return _as_format(sp.coo_array((values, tuple(coords)), shape=self.shape, copy=True), name)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Any:
        """Integers, slices and `...`, as in NumPy. One entry is a NumPy scalar, and any other part a `Tensor`."""
        part = indexing.part(self._operand, key)
        if isinstance(part, np.ndarray):
            return Tensor(part, "dense", self._fill)
        if isinstance(part, Packed):
            return _holding(checked("the part", part), part.format, part.fill)
        return part

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise TensorError("A Tensor becomes an array only by a copy.", fix="Leave out copy=False.")
        return np.asarray(self.to_numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self._operand, str(self._format), self._fill)

    def __repr__(self) -> str:
        fill = f", fill {self._fill!s}" if self._fill else ""
        return f"<Tensor of shape {self.shape}, {self.dtype}, format {self._format!r}, {self.nnz:,} stored{fill}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> Any:
        from explorer.views.tensor import bundle

        return bundle(self._operand)


def present(operand: Operand) -> Any:
    """A result as users get it. It takes over the operand's arrays, so nothing else may write to them."""
    exported = export(operand)
    return _holding(exported, exported.format, exported.fill) if isinstance(exported, Packed) else exported


def _holding(operand: Any, format: Format, fill: Any) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor._operand, tensor._format, tensor._fill = _each_array(operand, _read_only), format, fill
    return tensor


def _as_format(matrix: sp.coo_array, name: str) -> Any:
    if name == "coo":
        return matrix
    height, width = matrix.shape
    size = {"csr": 8 * height, "bsr": 16 * height, "csc": 8 * width, "lil": 160 * height}.get(name, 0)
    if name == "dia":
        size = len(np.unique(matrix.col - matrix.row)) * width * matrix.dtype.itemsize
    size += matrix.nnz * (200 if name in ("lil", "dok") else 24)
    memory.require(size, f"A matrix of shape {matrix.shape} as {name}", "Use coo.")
    return matrix.asformat(name)


def _owned(source: np.ndarray | Packed, format: Format, fill: Any = None) -> np.ndarray | Packed:
    """`source` in this format, sharing no memory with it."""
    if isinstance(source, np.ndarray) and format.is_dense:
        array = dense_array(source.shape, source.dtype, format.modes, zeroed=False)
        array[...] = source
        return array
    converted = convert(source, format, fill)
    return copied(converted) if isinstance(source, Packed) and isinstance(converted, Packed) else converted


def _each_array(tensor: np.ndarray | Packed, change: Callable[[np.ndarray], np.ndarray]) -> Any:
    if not isinstance(tensor, Packed):
        return change(tensor)
    levels = tuple(
        Level(kind, size, None if pos is None else change(pos), None if crd is None else change(crd))
        for kind, size, pos, crd in tensor.levels
    )
    return tensor._replace(levels=levels, values=change(tensor.values))


def _read_only(array: np.ndarray) -> np.ndarray:
    """A view that, unlike one with its flag cleared, cannot be made writeable again."""
    return np.asarray(array.data.toreadonly())
