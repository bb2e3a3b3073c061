"""A small CSR or CSC result on a tape: each part appends to a scratch of its own, and then they are joined."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.compiler.lower import writers
from explorer.runtime.build.routines import routine
from explorer.runtime.launch import rows
from explorer.runtime.machine.cells import Cell, Part, Ref
from explorer.runtime.machine.ops import Group, Member, Python, When
from explorer.runtime.program import memory
from explorer.runtime.program.tasks import Task
from explorer.storage import packed

_SPARE = 256  # entries in each scratch, beyond three times its share


def in_pieces(
    task: Task, result: Cell, parts: int, entries: int, guard: memory.Guard, otherwise: Callable[[Any], object]
) -> tuple[dict[str, Ref], Ref]:
    """Gives the task what comes before and after its kernel. Returns the kernel's buffers, and where its count goes.

    If a part outgrows its room, Python makes the result, by calling `otherwise`.
    """
    like, room = result.like, min(2 * entries, 3 * entries // parts) + _SPARE
    index, length = like.index_dtype, like.levels[0].size + 1
    counts, crd, values = scratch = [
        memory.scratch("scratch", size, dtype, guard)
        for size, dtype in ((length, index), (parts * room, index), (parts * room, like.dtype))
    ]
    made, fitted = Cell.constant([0] * parts), Cell.constant(False, np.bool_)

    def allocate(frame: Any) -> None:
        lengths = frame.held(made).tolist()
        frame.held(fitted).fill(fits := max(lengths) <= room)
        if not fits:
            otherwise(frame)
            return
        arrays = np.empty(length, index), np.empty(sum(lengths), index), np.empty(sum(lengths), like.dtype)
        frame.store(result, packed.from_rows(like.shape, like.format, *arrays).filled(like.fill))

    def member(name: str, sizes: list[int], *buffers: Ref) -> Member:
        return Member(routine(rows.FILE, name, index.itemsize), Cell.constant(sizes), buffers)

    joins = tuple(
        member("join", [source.like.itemsize, room], Ref(result, part), Ref(source), Ref(made))
        for part, source in ((Part(1, "crd"), crd), (None, values))
    )
    positions = Group((member("accumulate", [0], Ref(result, Part(1, "pos")), Ref(counts)),), length)
    task.before.append(memory.filled(counts, index.type(0), length, length))
    task.after += [Python(allocate), When(Ref(fitted), [Group(joins, parts, parts, entries), positions])]
    task.own.update(scratch)
    task.finished.add(result)
    own = {
        writers.COUNTS: Ref(counts, offset=index.itemsize),
        writers.column(1): Ref(crd, stride=room * index.itemsize),
        writers.ENTRIES: Ref(values, stride=room * like.dtype.itemsize),
        writers.CAPACITY: Ref(Cell.constant(room)),
    }
    return {source.role: ref for source, ref in own.items()}, Ref(made, stride=8)
