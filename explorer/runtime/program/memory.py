"""Cells for results and scratch, and the operations that fill and copy them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.compiler.plan.symbols import HUGE
from explorer.runtime import stand_ins
from explorer.runtime.launch import chunks
from explorer.runtime.machine import ops
from explorer.runtime.machine.cells import Cell, Ref, Vector
from explorer.storage import packed
from explorer.storage.formats import parse_format
from explorer.storage.memory import ALWAYS_FITS
from explorer.storage.packed import Packed, format_of

_BYTES_PER_WORK, _GRAIN = 16, 150_000
Guard = Callable[[Callable[[], Any]], Callable[[], Any]]  # makes an allocation's failure the statement's


def is_vector(like: Any) -> bool:
    """Whether a loop keeps it in a `Vector`."""
    return isinstance(like, Packed) and like.ndim == 1 and like.shape[0] <= HUGE


def array(name: str, like: np.ndarray, guard: Guard, zeroed: bool = False) -> Cell:
    """A small one is not zeroed, since it may lie in the arena."""
    shape, dtype, modes = like.shape, like.dtype, format_of(like).modes
    if modes == tuple(range(like.ndim)) and like.nbytes < ALWAYS_FITS and like.size:
        return Cell(name, like, lambda: (np.zeros if zeroed else np.empty)(shape, dtype))
    return Cell(name, like, guard(lambda: packed.dense_array(shape, dtype, modes, zeroed)))


def scratch(name: str, length: int, dtype: Any, guard: Guard) -> Cell:
    return array(name, stand_ins.new((length,), np.dtype(dtype), parse_format("dense", 1)), guard)


def vector(name: str, like: Packed, guard: Guard) -> Cell:
    return Cell(name, like, guard(lambda: Vector.like(like)))


def holding(name: str, make: Callable[[], np.ndarray]) -> Cell:
    """For an array whose first values matter."""
    return Cell(name, make=make)


def over(member: ops.Member, length: int | Cell, size: float) -> ops.Group:
    """A pass over so many bytes."""
    work = size / _BYTES_PER_WORK
    return ops.Group((member,), length, chunks.count_in_c(work, _GRAIN, 2**62), work)


def filled(to: Cell, value: np.generic, length: int | Cell, elements: int) -> ops.Group:
    pattern = Cell.constant(np.full(64 // value.itemsize, value), value.dtype)
    return over(ops.member("fill", [value.itemsize], to, pattern), length, elements * value.itemsize)


def copied(to: Cell | Ref, source: Cell | Ref, like: np.ndarray) -> ops.Group:
    return over(ops.member("copy", [like.itemsize], to, source), like.size, 2 * like.nbytes)
