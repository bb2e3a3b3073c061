"""One run of a tape: its arena, the arrays in its cells, and its returns to Python."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.runtime.launch import pool
from explorer.runtime.launch.jobs import Watch
from explorer.runtime.machine import tape as tapes
from explorer.runtime.machine.cells import Cell, Vector, address
from explorer.runtime.machine.tape import Tape
from explorer.storage.packed import Operand, Packed

_TABLE = ffi.typeof("void **")
_OVERDUE = 2**40  # work since the last look at the watch, after a step of a loop whose length nobody counted


class Frame:
    """`observer` and `notes` are for the actions of the tape."""

    def __init__(self, tape: Tape, image: np.ndarray, watch: Watch, observer: Any = None) -> None:
        self.tape, self.observer, self.arena = tape, observer, np.empty(tape.size, np.uint8)
        self.notes: dict[Any, Any] = {}
        self._held: dict[Cell, Any] = {}
        self._addresses: dict[Cell, list[Any]] = {}
        self._buffers = [start := ffi.from_buffer(self.arena), watch, ffi.from_buffer(image)]
        self._owners = tape.view(self.arena, tape.owners)
        self._table, self._state = ffi.cast(_TABLE, start) + tapes.TABLE, ffi.cast("int64_t *", start)
        routine(tapes.FILE, "start")(tape.head, self._buffers, 0, 0)

    def _owner(self, cell: Cell) -> Cell:
        return self.tape.owner(self._owners, cell)

    def store(self, cell: Cell, value: Any) -> None:
        """The cell then has this value's memory. None lets go of what it had."""
        owner = self._owner(cell)
        self._held[owner] = value = np.array(value) if isinstance(value, np.generic) and not cell.borrowed else value
        kept = self._addresses[owner] = []
        for part, slot in self.tape.slots.get(cell, {}).items() if value is not None else ():
            self._table[slot] = found = address(value, part)
            kept.append(found)

    def held(self, cell: Cell) -> Any:
        """As it is in memory, where a number is an array of order 0."""
        owner = self._owner(cell)
        if (value := self._held.get(owner)) is None:
            return self.tape.view(self.arena, owner) if owner in self.tape.offsets else None
        if type(value) is Packed and not value.checked and cell.like.checked:  # The tape has validated it.
            return value._replace(checked=True)
        return value.packed if type(value) is Vector else value

    def value(self, cell: Cell) -> Operand:
        value = self.held(cell)
        return value[()] if isinstance(value, np.ndarray) and not value.ndim else value

    def values(self, cells: Mapping[str, Cell]) -> dict[str, Operand]:
        return {name: self.value(cell) for name, cell in cells.items()}

    def is_temporary(self, cell: Cell) -> bool:
        """Whether the value is a part of memory that was made for more."""
        owner = self._owner(cell)
        return self._held.get(owner) is None or type(self._held[owner]) is Vector

    def run(self) -> None:
        """It returns early only if its watch says so."""
        tape, state, resume = self.tape, self._state, routine(tapes.FILE, "resume")
        threads, debt = pool.threads() if tape.shares else 1, 0
        try:
            while (status := resume(tape.head, self._buffers, debt, threads)) == tapes.IN_PYTHON:
                tape.steps[state[tapes.AT] - 1].action(self)
                debt = _OVERDUE if tape.steps[state[tapes.AT] - 1].around else 0
            if status == tapes.FAILED:
                raise tape.members[state[tapes.FAILED_MEMBER]].blame(self, state[tapes.CODE])  # type: ignore[misc]
        except TensorError as error:
            around = tape.steps[state[tapes.AT] - 1].around
            raise error._in_turns([loop.turn(self, in_test) for loop, in_test in around]) from None
