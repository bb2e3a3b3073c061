"""One call of a compiled nest: its arguments, and the checks that come before each chunk."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from explorer.compiler import ir
from explorer.compiler.ir.polls import WATCH
from explorer.compiler.ir.signature import RESULT, Own
from explorer.runtime.build.routines import pointer
from explorer.runtime.launch import rows
from explorer.runtime.launch.entries import Entry, Values
from explorer.runtime.launch.jobs import Watch
from explorer.storage.packed import Packed


class NegativePower(Exception):
    """The kernel met an integer to a negative power."""


class Fault(Exception):
    """The lookup at this site left its mode."""


def failure(returned: int) -> Exception:
    """What a kernel means by a negative number."""
    if returned <= ir.FAULT:
        return Fault(ir.FAULT - returned)
    return rows.Disorder() if returned == ir.UNSOUND else NegativePower()


class Recorder(Protocol):
    """Receives a traced kernel's events."""

    buffers: list[Any]

    def divided(self, cuts: list[int]) -> list[int]:
        """Hears the launch's cuts, and gives those to run. Its buffers hold no events until then."""

    def record(self, number: int, run: Callable[[], int], limit: int) -> int:
        """Runs a chunk, and keeps its events unless it returns more than `limit` and so will run again."""


class Call:
    """`walked` holds the borrowed matrices whose rows follow the launch range: (matrix, first row, step, sorted)."""

    __slots__ = ("entry", "values", "walked", "recorder")

    def __init__(
        self, entry: Entry, values: Values, walked: Sequence[tuple[Packed, int, int, bool]], recorder: Recorder | None
    ) -> None:
        self.entry, self.values, self.walked, self.recorder = entry, values, walked, recorder

    def buffers(self, watch: Watch, result: np.ndarray | None = None) -> list[Any]:
        """Those of one thread. For a sparse result it then has to `attach` its outputs."""
        values, (_, _, _, inputs, slots, blank) = self.values, self.entry
        found = [*blank]
        for place, get in inputs:
            found[place] = get(values)
        found[slots[WATCH.role]] = watch
        if result is not None and RESULT.role in slots:
            found[slots[RESULT.role]] = pointer(result)
        return found + self.recorder.buffers if self.recorder else found

    def attach(self, buffers: list[Any], source: Own, array: np.ndarray) -> None:
        if (slot := self.entry.slots.get(source.role)) is not None:
            buffers[slot] = pointer(array)

    def __call__(self, buffers: list[Any], number: int, begin: int, end: int, limit: int = 0) -> int:
        """Runs one chunk, and returns how many entries it made."""
        for matrix, origin, step, ordered in self.walked:
            rows.validate(matrix, begin, end, ordered, origin, step)
        entry = self.entry
        if self.recorder:
            made = self.recorder.record(number, lambda: entry.function(entry.sizes, buffers, begin, end), limit)
        else:
            made = entry.function(entry.sizes, buffers, begin, end)
        if made < 0:
            raise failure(made)
        return made
