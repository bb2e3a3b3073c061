"""Tasks: the steps of a program's plans as operations on cells, with what each reads and writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.language.typing.typed import Size
from explorer.runtime.launch.record import Launch
from explorer.runtime.machine.cells import Cell, Ref
from explorer.runtime.machine.ops import Op, Python
from explorer.runtime.program.nodes import Typed, TypedLoop

# For each cell, the mode in which the task's range picks its own rows, or None if it may go anywhere.
Uses = dict[Cell, int | None]


@dataclass(eq=False)
class Placed:
    """A statement with the cells of its operands and its result."""

    node: Typed
    operands: dict[str, Cell]
    result: Cell
    around: tuple[LoopTasks, ...] = ()
    hoisted: bool = False


@dataclass(eq=False)
class Task:
    """`before` reads the `early` cells, and sets up the task's own. `after` reads the `late`, and sets `finished`."""

    main: Op
    reads: Uses = field(default_factory=dict)
    writes: Uses = field(default_factory=dict)
    before: list[Op] = field(default_factory=list)
    after: list[Op] = field(default_factory=list)
    early: set[Cell] = field(default_factory=set)
    late: set[Cell] = field(default_factory=set)
    finished: set[Cell] = field(default_factory=set)
    own: set[Cell] = field(default_factory=set)  # its scratch
    step: tuple[Typed, int] | None = None  # of a plan
    launch: Launch | None = None  # if that step is a nest
    completes: Placed | None = None
    index: str = ""  # the one that its range runs over, if others may share that range
    most_parts: int = 2**62
    parts: Cell | None = None  # it is told here how many its group has
    is_scalar: bool = False  # it only works on numbers
    is_requirement: bool = False  # it fails if a name that later tasks read has no value
    places: list[tuple[Size | str, Ref]] = field(default_factory=list)  # of its sizes, and its index sets by name

    @property
    def inputs(self) -> set[Cell]:
        return {*self.reads, *self.early, *self.late}

    @property
    def outputs(self) -> set[Cell]:
        return {*self.writes, *self.finished}


@dataclass(eq=False)
class Once:
    """Tasks that run in a loop's first turn alone. The flag is raised again when their inputs may have changed."""

    flag: Cell
    body: list[Task]


@dataclass(eq=False)
class LoopTasks:
    """The `test` runs before each turn, and leaves `going` raised if there is to be one."""

    node: TypedLoop
    turns: Cell
    going: Ref
    watched: Ref  # whether an observer follows this turn
    variable: Cell | None
    enter: list[Item]
    test: list[Item]
    body: list[Item]
    around: tuple[LoopTasks, ...] = ()
    scalars: dict[str, Cell] = field(default_factory=dict)  # the numbers that it updates, between turns
    copied: list[str] = field(default_factory=list)  # the tensors whose first value is a copy


Item = Task | Once | LoopTasks


def tasks_of(items: Sequence[Item]) -> Iterator[Task]:
    for item in items:
        if isinstance(item, Task):
            yield item
        else:
            yield from tasks_of([*item.enter, *item.test, *item.body] if isinstance(item, LoopTasks) else item.body)


def report(event: str, about: object, watched: Ref) -> Python:
    """Calls that method of the frame's observer."""
    return Python(lambda frame: getattr(frame.observer, event)(frame, about), watched)
