"""The operations of a program, as a tree that `tape.py` flattens."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.runtime.build.routines import routine
from explorer.runtime.machine.cells import Cell, Ref

WATCH = Ref(Cell("the thread's watch"))
WHOLE = 2**62  # a strip that is a whole part
_FIRST = Cell.constant(0)
Blame = Callable[[Any, int], Exception]  # from the frame and what a routine returned, what to raise


class Member(NamedTuple):
    """One compiled function with its arguments. What it returns goes to `made`. A kernel has no `name`."""

    function: Any
    sizes: Cell
    buffers: tuple[Ref, ...]
    blame: Blame | None = None
    made: Ref | None = None
    name: str = ""


class Guide(NamedTuple):
    """A sparse tensor whose entries balance the parts. Value `t` of the range is its row `origin + step * t`."""

    cell: Cell
    origin: Cell = _FIRST
    step: int = 1


@dataclass(frozen=True)
class Group:
    """Members that run over one range, which threads share in `parts`. `work` is an estimate for all of it."""

    members: tuple[Member, ...]
    length: int | Cell = 1
    parts: int = 1
    work: float = 0
    guide: Guide | None = None
    strip: int = WHOLE


@dataclass(frozen=True)
class Python:
    """A return to Python, which calls `action` with the frame. With a flag, only `when` that is raised."""

    action: Callable[[Any], object]
    when: Ref | None = None


@dataclass(frozen=True)
class When:
    flag: Ref
    body: Sequence[Op]


@dataclass(frozen=True)
class Repeat:
    """Runs `test`, and while that leaves the flag raised, `body` and `test` again. `turn` says where a run is."""

    test: Sequence[Op]
    flag: Ref
    body: Sequence[Op]
    turn: Callable[[Any, bool], str]


@dataclass(frozen=True)
class Swap:
    """Exchanges the memory of two cells of one type."""

    first: Cell
    second: Cell


Op = Group | Python | When | Repeat | Swap


def member(name: str, sizes: Sequence[int], *buffers: Cell | Ref, blame: Blame | None = None) -> Member:
    """A function of routines.c."""
    refs = tuple(Ref(buffer) if isinstance(buffer, Cell) else buffer for buffer in buffers)
    return Member(routine("runtime/machine/routines.c", name), Cell.constant([*sizes, 0]), refs, blame, name=name)


def once(name: str, sizes: Sequence[int], *buffers: Cell | Ref, blame: Blame | None = None) -> Group:
    return Group((member(name, sizes, *buffers, blame=blame),))


def set_flag(flag: Cell, value: bool) -> Group:
    return once("copy", [1], flag, Cell.constant(value, np.bool_))


def flattened(ops: Sequence[Op]) -> Iterator[Op]:
    for op in ops:
        yield op
        yield from flattened([*getattr(op, "test", ()), *getattr(op, "body", ())])
