"""Flattens operations into the tape that machine.c runs, and gives their cells slots and room in the arena."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.runtime.build.cache import ffi
from explorer.runtime.launch import pool
from explorer.runtime.machine import ops
from explorer.runtime.machine.cells import Cell, Part, Ref, parts_of
from explorer.runtime.machine.ops import Group, Member, Op, Python, Repeat, Swap, When

FILE = "runtime/machine/machine.c"
FINISHED, IN_PYTHON, FAILED, STOPPED = range(4)
AT, FAILED_MEMBER, CODE, TABLE = range(4)  # words of the state
_RUN, _JUMP_UNLESS, _PYTHON_IF, _END = range(4)
_NONE = [-1, 0, 0]
_COUNTED = 1 << 16  # work in a part that counts as progress
_SMALL = 1 << 12  # bytes of an array that lives in the arena
_ALWAYS, _NEVER = (Ref(Cell.constant(value, np.bool_)) for value in (True, False))

Around = tuple[tuple[Repeat, bool], ...]  # the loops around an instruction, and whether it is in each one's test


class Step(NamedTuple):
    action: Callable[[Any], object] | None
    around: Around


class Tape:
    """The arena starts with the state, the table of addresses and what has an initial value: together, the image.

    `cells` are all those that the run uses. The arrays of the `outputs` stay out of the arena, which is used again.
    """

    def __init__(self, operations: Sequence[Op], cells: Sequence[Cell], outputs: Sequence[Cell]) -> None:
        self.operations, self.cells, self.outputs = operations, cells, outputs
        every = list(ops.flattened(operations))
        groups = [op for op in every if isinstance(op, Group)]
        self.shares = any(group.parts > 1 for group in groups)
        self.parts = sum(group.parts for group in groups if group.work >= _COUNTED * group.parts)
        self.in_python = any(isinstance(op, Python) and not op.when for op in every)
        swapped = dict.fromkeys(cell for op in every if isinstance(op, Swap) for cell in (op.first, op.second))
        self.swapped = list(swapped)
        # For each swapped cell, the place in that list of the one whose memory it has now.
        self.owners = Cell.constant(range(len(swapped)))
        self.slots: dict[Cell, dict[Part | None, int]] = {}
        self._count = 1
        self._table = Cell("the table")
        for cell in swapped:
            for part in parts_of(cell.like):
                self._ref(Ref(cell, part))
        self.steps: list[Step] = []
        self.members: dict[int, Member] = {}  # by address
        self._kept: list[np.ndarray] = []
        self._instructions: list[list[int]] = []
        self._block(operations, ())
        self._emit(_END, _NEVER, ())
        self._lay_out([*dict.fromkeys([*self.slots, *cells, self.owners])], set(outputs))
        self.head = self.taking([])

    def taking(self, given: Sequence[tuple[Cell, Part | None]]) -> Any:
        """The tape as machine.c reads it, for a whole run that is passed these addresses."""
        slots = [self.slots.get(cell, {}).get(part, 0) for cell, part in given]
        head = [self._words(self._instructions), pool.crew(), self.image.nbytes, self._count, len(slots)]
        return ffi.cast("int64_t *", self._words([*head, self._words(slots)]))

    def owner(self, owners: np.ndarray, cell: Cell) -> Cell:
        """The cell that first had this one's memory, given the value of `owners`."""
        return self.swapped[owners[self.swapped.index(cell)]] if cell in self.swapped else cell

    def _words(self, values: Any) -> int:
        self._kept.append(array := np.array(values, np.int64))
        return int(array.__array_interface__["data"][0])

    def _ref(self, ref: Ref | None) -> list[int]:
        if ref is None or ref is ops.WATCH:
            return _NONE
        if ref.cell is self._table:
            return [0, 8 * (TABLE + ref.offset), 0]
        if ref.part not in (own := self.slots.setdefault(ref.cell, {})):
            own[ref.part], self._count = self._count, self._count + 1
        return [own[ref.part], ref.offset, ref.stride]

    def _emit(self, kind: int, flag: Ref, around: Around, group: int = 0, action: Any = None) -> list[int]:
        self._instructions.append([kind, *self._ref(flag), 0, group])
        self.steps.append(Step(action, around))
        return self._instructions[-1]

    def _block(self, body: Sequence[Op], around: Around) -> None:
        for op in body:
            match op:
                case Group():
                    self._emit(_RUN, _NEVER, around, self._group(op))
                case Swap():
                    self._emit(_RUN, _NEVER, around, self._group(self._swap(op)))
                case Python():
                    self._emit(_PYTHON_IF, op.when or _ALWAYS, around, action=op.action)
                case When():
                    skip = self._emit(_JUMP_UNLESS, op.flag, around)
                    self._block(op.body, around)
                    skip[-2] = len(self.steps)
                case Repeat():
                    top = len(self.steps)
                    self._block(op.test, (*around, (op, True)))
                    leave = self._emit(_JUMP_UNLESS, op.flag, around)
                    self._block(op.body, (*around, (op, False)))
                    self._emit(_JUMP_UNLESS, _NEVER, around)[-2] = top
                    leave[-2] = len(self.steps)

    def _swap(self, swap: Swap) -> Group:
        pair = swap.first, swap.second
        refs = [Ref(self.owners, offset=8 * self.swapped.index(cell)) for cell in pair]
        refs += [Ref(self._table, offset=self.slots[cell][part]) for part in parts_of(swap.first.like) for cell in pair]
        return ops.once("swap", [len(refs) // 2], *refs)

    def _group(self, group: Group) -> int:
        rows = []
        for member in group.members:
            function, buffers = (
                int(ffi.cast("intptr_t", member.function)),
                self._words([*map(self._ref, member.buffers)]),
            )
            rows.append(
                [function, *self._ref(Ref(member.sizes)), *self._ref(member.made), len(member.buffers), buffers]
            )
        first = self._words(rows)
        self.members |= {first + 8 * len(rows[0]) * place: member for place, member in enumerate(group.members)}
        length = group.length if isinstance(group.length, Cell) else Cell.constant(group.length)
        strips = max(group.parts, group.length // group.strip if isinstance(group.length, int) else 1)
        counted = group.work >= _COUNTED * group.parts
        head = [*self._ref(Ref(length)), group.parts, group.strip, int(min(group.work / strips, 2**40)), counted]
        return self._words([*head, len(rows), first, *self._guide(group.guide if group.parts > 1 else None)])

    def _guide(self, guide: ops.Guide | None) -> list[int]:
        if guide is None:
            return [0, 0, *_NONE * 4]
        cell, held = guide.cell, parts_of(guide.cell.like)
        parts = Part(0, "crd"), Part(0, "crd", True), Part(1, "pos")
        refs = (word for part in parts for word in self._ref(Ref(cell, part) if part in held else None))
        return [cell.like.index_dtype.itemsize, guide.step, *self._ref(Ref(guide.origin)), *refs]

    def _lay_out(self, cells: list[Cell], outputs: set[Cell]) -> None:
        def is_small(cell: Cell) -> bool:
            plain = cell.make and isinstance(cell.like, np.ndarray)
            return bool(plain and cell.like.nbytes <= _SMALL and not (cell.like.ndim and cell in outputs))

        self.offsets: dict[Cell, int] = {}
        self.size = -(-8 * (TABLE + self._count) // 16) * 16
        initial = {cell: cell.initial for cell in cells if cell.initial is not None}
        self._place(initial)
        self.image = np.zeros(self.size, np.uint8)
        self._place(cell for cell in cells if cell not in initial and is_small(cell))
        for cell, value in initial.items():
            self.view(self.image, cell)[...] = value
        for cell, own in self.slots.items():
            self.image.view(np.int64)[TABLE + next(iter(own.values()))] = self.offsets.get(cell, 0)
        self.made = [cell for cell in cells if cell.make and not cell.waits and cell not in self.offsets]

    def _place(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            self.offsets[cell] = self.size
            self.size += -(-cell.like.nbytes // 16) * 16

    def view(self, arena: np.ndarray, cell: Cell) -> np.ndarray:
        like = cell.like
        return np.ndarray(like.shape, like.dtype, arena, self.offsets[cell], like.strides if like.size else None)

    def image_with(self, numbers: Mapping[Cell, Any]) -> np.ndarray:
        image = self.image.copy() if numbers else self.image
        for cell, value in numbers.items():
            self.view(image, cell)[...] = value
        return image
