"""Stand-ins: tensors with a type and no data, which let a program be typed and planned before it runs."""

import math
from typing import Any

import numpy as np

from explorer.runtime.sizes import strides_of
from explorer.storage import memory
from explorer.storage.formats import Format
from explorer.storage.packed import Level, Packed, format_of, index_dtype


class _Blank(np.ndarray):
    """It has one element behind it, so it must never be read, not even for a traceback."""

    def __repr__(self) -> str:
        return f"<a stand-in for {self.dtype} {self.shape}>"

    __str__ = __repr__


_SHORT_SET = 2**15  # members


def _strided(shape: tuple[int, ...], dtype: np.dtype, strides: tuple[int, ...]) -> np.ndarray:
    return np.lib.stride_tricks.as_strided(np.zeros(1, dtype), shape, strides, writeable=False).view(_Blank)


def _vector(length: int, dtype: np.dtype) -> np.ndarray:
    return np.ndarray(length, dtype, bytes(dtype.itemsize), strides=(0,))


def of(operand: Any) -> Any:
    """A number stands for itself."""
    if isinstance(operand, np.ndarray):
        return operand if type(operand) is _Blank else _strided(operand.shape, operand.dtype, operand.strides)
    if not isinstance(operand, Packed):
        return operand

    def blank(array: np.ndarray | None) -> Any:
        return None if array is None else _vector(len(array), array.dtype)

    levels = tuple(level._replace(pos=blank(level.pos), crd=blank(level.crd)) for level in operand.levels)
    return operand._replace(levels=levels, values=blank(operand.values))


def new(
    shape: tuple[int, ...], dtype: np.dtype, format: Format, entries: int = 0, fill: Any = 0, index: Any = None
) -> Any:
    """For what a kernel makes. `entries` is a guess."""
    if not shape:
        return np.zeros((), dtype)
    if format.is_dense:
        if (size := math.prod(max(size, 1) for size in shape) * dtype.itemsize) >= 2**62:
            memory.require(size, f"A dense array of shape {shape}")
        return _strided(shape, dtype, tuple(stride * dtype.itemsize for stride in strides_of(shape, format)))
    levels, above, index = [], 1, index_dtype(*shape) if index is None else index
    if layout := format._layout:
        blank = layout.blank(shape, entries, lambda length: _vector(min(length, 2**40), index))
        return Packed(shape, format, blank, _vector(entries, dtype)).filled(fill)
    for kind, mode in zip(format._kinds, format.modes, strict=True):
        pos, above = _vector(min(above, 2**40) + 1, index), above * shape[mode]
        above = above if kind.full else min(above, entries)
        arrays = (None, None) if kind.full else (pos if kind.branches else None, _vector(above, index))
        levels.append(Level(kind.letter, shape[mode], *arrays))
    return Packed(shape, format, tuple(levels), _vector(min(above, 2**40), dtype)).filled(fill)


def entries(operand: Any) -> int:
    return len(operand.values) if isinstance(operand, Packed) else 0


def type_of(operand: Any) -> tuple[Any, ...]:
    """All that the code for a result depends on. The layout of an array that is not contiguous equals no other."""
    if isinstance(operand, Packed):
        return operand.shape, operand.dtype, operand.format, operand.index_dtype, repr(operand.fill)
    array = np.asanyarray(operand)
    contiguous = array.transpose((format := format_of(array)).modes).flags.c_contiguous
    return array.shape, array.dtype, format if contiguous else array.strides


def is_slight(value: object) -> bool:
    """Whether a compiled program may be remembered by this value: a number, or a short index set that can be copied."""
    if isinstance(value, np.ndarray):
        return value.size <= _SHORT_SET and value.strides == (value.itemsize,)
    return not isinstance(value, Packed)
