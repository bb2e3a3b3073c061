"""The helper threads. A job never waits for one to be free, since its calling thread can do all of its work.

A helper sleeps here. Once a tape has woken it, it waits for more in C, and comes back when none has come for a moment.
"""

import functools
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from explorer.errors import TensorError
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.storage import cgroups

_FILE = "runtime/machine/machine.c"
_MOST = 256  # threads
_FRESH = 0.01  # seconds between two looks at the usable cores, each of which is a system call
_crew = ffi.new("int64_t[]", 64 + 17 * _MOST)  # the `crew` of machine.c
_RECALLS, _WAKE = 0, 2  # its words


class _Helpers:
    def __init__(self) -> None:
        self.offers: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.started: list[threading.Thread] = []
        self.cores: set[int] = set()  # those of the last thread that woke them
        wake = _crew[_WAKE]
        ffi.buffer(_crew)[:] = bytes(ffi.sizeof(_crew))
        _crew[_WAKE] = wake

    def serve(self) -> None:
        while True:
            self._awake(self.offers.get())

    def steer(self) -> None:
        """Keeps them off this thread's core until they are awake.

        In a virtual machine Linux often wakes a thread on its waker's core, and leaves it there for tens of ms.
        """
        if (own := routine(_FILE, "core")(ffi.NULL, ffi.NULL, 0, 0)) >= 0:
            self.cores = cores = os.sched_getaffinity(0)
            with suppress(OSError):
                for helper in filter(threading.Thread.is_alive, self.started):
                    os.sched_setaffinity(helper.native_id or 0, cores - {own} or cores)

    def _awake(self, work: Callable[[], object]) -> None:
        if self.cores:
            with suppress(OSError):
                os.sched_setaffinity(0, self.cores)
        work()


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.__init__)  # type: ignore[misc]  # a child has none of the threads


def threads() -> int:
    if not (setting := os.environ.get("EXPLORER_THREADS", "").strip()):
        return _cores(time.monotonic() // _FRESH)
    if not (setting.isdecimal() and 1 <= int(setting[:9]) <= _MOST):
        raise TensorError(
            f"EXPLORER_THREADS is {setting!r}.", fix=f"Set it to a whole number from 1 to {_MOST}, or unset it."
        )
    return int(setting)


@functools.lru_cache(1)
def _cores(moment: float) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(usable, cgroups.processors(), _MOST))


def offer(work: Callable[[], None], count: int) -> None:
    """Up to `count` helpers call `work`, each once it is free."""
    if count:
        _crew[_RECALLS] += 1
        _hand_out(work, count, count)


def _hand_out(work: Callable[[], object], count: int, helpers: int) -> None:
    """At exit, or at the system's limit, there may be no helper."""
    with suppress(RuntimeError):
        while len(_helpers.started) < helpers:
            (helper := threading.Thread(target=_helpers.serve, name="tensor-explorer", daemon=True)).start()
            _helpers.started.append(helper)
    _helpers.steer()
    for _ in range(count if _helpers.started else 0):
        _helpers.offers.put(work)


def _serve() -> None:
    routine(_FILE, "serve")(ffi.NULL, [_crew], _crew[_RECALLS], 0)


def keep_error(kind: type, error: BaseException, traceback: object) -> None:
    """For a callback from C, which cannot raise. The job that called C raises it."""
    raised.error = error


raised = threading.local()


@functools.cache
def _waker() -> Any:
    def wake(count: int, helpers: int) -> int:
        _hand_out(_serve, count, helpers)
        return 0

    return ffi.callback("int(int64_t, int64_t)", wake, error=1, onerror=keep_error)


def crew() -> int:
    """Its address, for a tape."""
    _crew[_WAKE] = int(ffi.cast("intptr_t", _waker()))
    return int(ffi.cast("intptr_t", _crew))
