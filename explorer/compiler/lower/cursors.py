"""A cursor walks one sparse level along one index: it seeks the window, stops at its end and skips by its stride."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from explorer.compiler import ir
from explorer.compiler.ir import TRUE, ZERO, Expr, Var
from explorer.compiler.lower.accesses import Accesses
from explorer.compiler.lower.places import Body, Place
from explorer.language.typing import typed
from explorer.language.typing.typed import Path


def can_walk(accesses: Accesses, place: Place, path: Path, index: str) -> bool:
    found = accesses.next_axis(place, path)
    return found is not None and not found[0].full and index in found[1].indices and not found[1].opaque


class Cursor:
    """It is `exact` if the index is the last one that its subscript waits for. Otherwise it slides: each value of the
    index stands for a window of coordinates, which the inner loops walk.
    """

    def __init__(self, accesses: Accesses, place: Place, path: Path, index: str, label: str) -> None:
        self.accesses, self.builder, self.place, self.path, self.index = accesses, accesses.builder, place, path, index
        self.label = label
        format, level = accesses.types[path.tensor].format, place.walker(path).level
        self.axis = axis = path.axes[format.modes[level]]
        self.repeats = format._repeats(level)
        self.crd = accesses.crd(place, path)
        self.most = accesses.plan.shapes[path.tensor][format.modes[level]]  # entries that it can pass
        step = dict(axis.terms)[index]
        self.forward = not typed.is_negative(step)
        self.step = accesses.size(step)
        self.stride = self.step if self.forward else -self.step
        self.origin = accesses.coordinate(place, axis)
        self.waiting = [(other, step) for other, step in axis.terms if other != index and other not in place.indices]
        self.exact = not self.waiting
        self.whole = axis.whole and len(axis.terms) == 1
        self.start, self.stop = accesses.children(place, path)
        self.moving: Var | None = None
        self.at_values = level == len(path.axes) - 1 and isinstance(self.crd, Var)  # which share its positions
        above = {other for mode in format.modes[:level] for other in path.axes[mode].indices}
        self.once = above >= place.indices.keys()  # no loop around this one comes back to the same entries
        plain = all(len(path.axes[mode].terms) <= 1 and not path.axes[mode].opaque for mode in format.modes[:level])
        self.in_all = accesses.plan.entries.get(path.tensor, inf) if self.once and self.exact and plain else inf

    @property
    def can_be_masked(self) -> bool:
        """Whether its entry is safe to read at every step of a merge."""
        return self.exact and self.forward and self.at_values and not self.repeats

    def coordinate(self, value: Expr) -> Expr:
        return self.origin + self.step * value

    def _reach(self, ahead: bool) -> Expr:
        """How far the waiting indices can move the coordinate, with the walk or against it."""
        total: Expr = ZERO
        for other, step in self.waiting:
            if typed.is_negative(step) != (self.forward == ahead):
                total += self.accesses.size(step) * (self.accesses.extent(other) - 1)
        return total

    def sought(self, value: Expr, routine: str) -> Expr:
        """The moving end of the range, once it has passed every entry before the index's value."""
        target = self.coordinate(value) + self._reach(ahead=False)
        if not self.forward:
            target, routine = target + 1, "seek"
        return self.accesses.search(self.place, self.path, (self.start, self.stop), target, routine)

    def first(self, value: Expr) -> Expr:
        """Where the walk starts."""
        if self.forward and self.coordinate(value) + self._reach(ahead=False) == ZERO:
            return self.start
        found = self.sought(value, "gallop" if self.place.walker(self.path).narrowed else "seek")
        return ir.select(value > 0, found, self.start) if self.whole else found

    def open(self, value: Expr) -> None:
        """Declares the two ends of the range; one of them moves."""
        self.accesses.rely_on_order(self.path)
        if self.forward:
            self.stop = self.builder.name(f"{self.label}_end", self.stop)
            self.start = self.moving = self.builder.declare(self.label, self.first(value))
        else:
            self.start = self.builder.name(f"{self.label}_start", self.start)
            self.stop = self.moving = self.builder.declare(self.label, self.first(value))

    @property
    def alive(self) -> Expr:
        return self.start < self.stop

    @property
    def position(self) -> Expr:
        return self.start if self.forward else self.stop - 1

    def _distance(self, origin: Expr) -> Expr:
        return self.crd[self.position] - origin if self.forward else origin - self.crd[self.position]

    @property
    def distance(self) -> Expr:
        """From the window's first coordinate to the entry's."""
        return self._distance(self.origin)

    def reached(self) -> Expr:
        """The index's value at the entry, or just before it if the entry is off the stride."""
        return self.steps(self.distance)

    def steps(self, distance: Expr) -> Expr:
        if isinstance(self.stride, ir.Lit) or self.axis.padded or self.crd.dtype != np.int32:
            return distance // self.stride
        inverse = self.builder.invariant(
            f"{self.path.tensor}_{self.index}_inverse", ir.Call("inverse", (self.stride,)), np.dtype(np.uint64)
        )
        return ir.Call("steps", (distance, inverse))

    def earliest(self) -> Expr:
        """The first value of the index whose window holds the entry."""
        return ir.ceiling(self._distance(self.origin + self._reach(ahead=True)), self.stride)

    @property
    def strided(self) -> bool:
        return self.stride != ir.Lit(1)

    def past(self, value: Expr, stop: Expr, bounded: bool) -> Expr:
        """Whether a forward walk has left its window, or the part of it that `stop` bounds."""
        if self.axis.end is None:
            return value >= stop
        return ir.either(
            self.crd[self.position] >= self.accesses.size(self.axis.end), value >= stop if bounded else ir.FALSE
        )

    def on_stride(self, value: Expr) -> Expr:
        return self.coordinate(value).equals(self.crd[self.position])

    def off_stride(self, value: Expr) -> Expr:
        return self.coordinate(value).differs(self.crd[self.position])

    def move(self, to: Expr) -> None:
        assert self.moving
        self.builder.emit(ir.Assign(self.moving, to))

    def advance(self, by: Expr | int = 1) -> None:
        assert self.moving
        self.move(self.moving + by if self.forward else self.moving - by)

    def report(self, kind: str, detail: str = "", when: Expr = TRUE) -> None:
        self.builder.emit(
            replace(self.accesses.probe(kind, self.place, self.path, self.position), detail=detail, when=when)
        )

    def enter(self, place: Place, present: Expr) -> tuple[Place, Expr | None]:
        """Goes down into the entry. Under repeats, also returns the far side of its run."""
        if not self.repeats:
            return self.accesses.descend(place, self.path, self.position, present), None
        assert isinstance(self.crd, Var)
        if self.forward:
            edge: Expr = ir.Call("run_end", (self.crd, self.start, self.stop))
        else:
            edge = self.accesses.search(self.place, self.path, (self.start, self.stop), self.crd[self.position])
        edge = self.builder.declare(
            f"{self.label}_next", ir.select(present, edge, self.start if self.forward else self.stop)
        )
        first, last = (self.start, edge) if self.forward else (edge, self.stop)
        return self.accesses.descend(place, self.path, first, present, last), edge


def visit(place: Place, cursors: Sequence[Cursor], found: Mapping[Cursor, Expr], body: Body) -> None:
    """Takes each cursor into its entry, runs the body, and moves on those that had one."""
    edges = {}
    for cursor in cursors:
        if cursor.exact:
            place, edges[cursor] = cursor.enter(place, found[cursor])
        else:
            place = place.moved(cursor.path, replace(place.walker(cursor.path), narrowed=(cursor.start, cursor.stop)))
    body(place)
    for cursor, edge in edges.items():
        if edge:
            cursor.move(edge)
        else:
            cursor.advance(1 if found[cursor] == TRUE else found[cursor])
