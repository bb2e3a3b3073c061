"""Cells: the places that hold a run's tensors, numbers and scratch, and the parts of them that C can address."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import pointer
from explorer.storage.packed import Packed


class Part(NamedTuple):
    """A level's `pos` or `crd`, or with `length` how long that is."""

    level: int
    name: str
    length: bool = False


@dataclass(eq=False)
class Cell:
    """`like` has the type of its value, if that is known before the run.

    It starts as `initial` if it has that, or else as what `make` gives. Without either, Python stores its value.
    """

    name: str
    like: Any = None
    make: Callable[[], Any] | None = None
    initial: np.ndarray | None = None
    borrowed: bool = False  # its memory is the caller's
    waits: bool = False  # the tape itself calls `make`, when the cell is first needed

    @staticmethod
    def constant(value: Any, dtype: Any = np.int64) -> Cell:
        return Cell("", initial := np.array(value, dtype), initial=initial)


class Ref(NamedTuple):
    """An address: in a part of a cell, or in its values. Each part of a group's range is `stride` bytes further on."""

    cell: Cell
    part: Part | None = None
    offset: int = 0
    stride: int = 0


class Vector(NamedTuple):
    """A sparse vector with room for an entry at every coordinate, so that a kernel can always write it."""

    whole: Packed
    lengths: np.ndarray  # of pos and crd

    @staticmethod
    def like(vector: Packed, entries: bool = False) -> Vector:
        (level,), index, count = vector.levels, vector.index_dtype, len(vector.values) * entries
        crd, values = np.empty(level.size + 1, index), np.empty(level.size + 1, vector.dtype)
        if entries:
            crd[:count], values[:count] = level.crd, vector.values
        whole = vector._replace(levels=(level._replace(pos=np.array([0, count], index), crd=crd),), values=values)
        return Vector(whole, np.array([2, count], np.int64))

    @property
    def packed(self) -> Packed:
        (level,), count = self.whole.levels, self.lengths[1]
        assert level.crd is not None
        return self.whole._replace(levels=(level._replace(crd=level.crd[:count]),), values=self.whole.values[:count])


def parts_of(like: Any) -> list[Part | None]:
    levels = enumerate(like.levels if isinstance(like, Packed) else ())
    arrays = [(depth, name) for depth, level in levels for name in ("pos", "crd") if getattr(level, name) is not None]
    return [None, *(Part(depth, name, length) for depth, name in arrays for length in (False, True))]


def address(value: np.ndarray | Packed | Vector, part: Part | None) -> Any:
    """The caller keeps this and the value alive."""
    if isinstance(value, Vector):
        return (
            ffi.from_buffer(value.lengths[part.name == "crd" :]) if part and part.length else address(value.whole, part)
        )
    if not isinstance(value, Packed):
        return pointer(value)
    array = getattr(value.levels[part.level], part.name) if part else value.values
    return ffi.new("int64_t *", len(array)) if part and part.length else ffi.from_buffer(array)
