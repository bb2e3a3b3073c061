"""Allocation that refuses what cannot fit, before the system kills the process for it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import psutil

from explorer.errors import TensorError
from explorer.storage import cgroups

ALWAYS_FITS = 1 << 26  # bytes; asking the system costs more than a small kernel
_FIX = "Use a sparse format such as dcsr or csf, or a smaller window."
DAMAGED = "If it should not be so large, the file is damaged."  # the fix for a size that a file claims


class Shortage(TensorError):
    """A refusal for size. Whoever knows the statement can give it a better fix."""


_ceiling: ContextVar[float | None] = ContextVar("ceiling", default=None)  # on the process's resident bytes


def free() -> float:
    left = min(psutil.virtual_memory().available, cgroups.allowance(), _process_allowance())
    return left if (ceiling := _ceiling.get()) is None else min(left, max(ceiling - _resident(), 0))


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)


@contextmanager
def capped(size: float) -> Iterator[None]:
    """Inside, only so many more bytes count as free."""
    token = _ceiling.set(_resident() + size)
    try:
        yield
    finally:
        _ceiling.reset(token)


def _process_allowance() -> float:
    """What the process's own limits, as `ulimit` sets them, leave."""
    if not psutil.LINUX:
        return math.inf
    process = psutil.Process()
    limits = {part: process.rlimit(kind)[0] for part, kind in (("vms", psutil.RLIMIT_AS), ("data", psutil.RLIMIT_DATA))}
    left = (limit - getattr(process.memory_info(), part) for part, limit in limits.items() if limit >= 0)
    return max(min(left, default=math.inf), 0)


def fits(size: float) -> bool:
    return size < ALWAYS_FITS or size < free()


def require(size: float, what: str, fix: str = _FIX) -> None:
    """Refuses `what` if it needs more bytes than are free."""
    if not fits(size):
        raise Shortage(f"{what} needs {in_units(size)} of memory, and {in_units(free())} is free.", fix=fix)


@contextmanager
def guarded(what: str) -> Iterator[None]:
    """Turns a failed allocation into a `TensorError`."""
    try:
        yield
    except MemoryError:
        raise exhausted(what) from None


def exhausted(what: str) -> Shortage:
    return Shortage(f"Memory ran out for {what}.", fix=_FIX)


def in_units(size: float) -> str:
    size = min(size, 1e300)
    power = min(int(math.log10(max(size, 1))) // 3, 6)
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB', 'EB')[power]}"
