"""Lets a tape serve other windows, coordinates and index sets of the caller's, where every extent stays the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.language import syntax
from explorer.language.typing import uses
from explorer.language.typing.scope import Scope, names_in
from explorer.runtime.machine.cells import Cell
from explorer.runtime.machine.tape import Tape
from explorer.runtime.program import nodes, slides
from explorer.runtime.program.nodes import Node, Typed, TypedProgram
from explorer.runtime.program.tasks import Task


@dataclass
class Moved:
    """What one call puts in place of the tape's own. The `offsets` are for the steps that Python runs."""

    numbers: dict[Cell, np.ndarray] = field(default_factory=dict)
    sets: dict[Cell, np.ndarray] = field(default_factory=dict)
    offsets: dict[Typed, dict[Any, Any]] = field(default_factory=dict)


STILL = Moved()


class _Subscript:
    def __init__(self, node: Typed, access: syntax.Access, mode: int) -> None:
        assert node.prepared
        self.prepared, self.access, self.mode, self.written = node.prepared, access, mode, access.subscripts[mode]
        self.size, scope = node.scope.shape(access.name, access.span)[mode], Scope(node.scope.operands)
        if isinstance(self.written, syntax.IndexSet):
            self.limits = [len(uses.members(self.written, self.size, scope))]
        else:
            self.limits = slides.guard(node.prepared, scope, access, mode)[1]

    def at(self, scope: Scope) -> dict[Any, Any] | None:
        """By parameter, or by the name of an index set. None where it needs another tape, or is a mistake."""
        match self.written:
            case syntax.IndexSet():
                members = uses.members(self.written, self.size, scope)
                axes = self.prepared.binding.axes.get((self.access.span, self.mode), ())
                return {axis.lookup: members for axis in axes} if [len(members)] == self.limits else None
            case syntax.Window():
                visited = uses.window(self.written, self.size, scope)
                fits, ends = len(visited) == self.limits[2], [visited.start, visited.stop]
            case syntax.Fixed(given) | syntax.Affine(_, given):
                (least, greatest, wrap), value = self.limits, scope.integer(given)
                fits, ends = least <= value <= greatest, [value + wrap * (value < 0)]
        return slides.parameters(self.prepared, self.access, self.mode, ends) if fits else None


class Moves:
    """`names` are those that the program uses in such subscripts and nowhere else."""

    def __init__(self, program: TypedProgram, body: Sequence[Node], tasks: Sequence[Task], tape: Tape) -> None:
        # A statement that is dead or inlined has no tasks, but a mistake in its bounds is still one.
        every = dict.fromkeys([*nodes.statements(program.body), *nodes.statements(body)])
        found = {node: list(_movable(node, set(program.inspected))) for node in every}
        self.names = set(program.inspected) - {name for node in every for name in _pinned(node, found[node])}
        self.names &= {name for own in found.values() for *_, names in own for name in names}
        self._subscripts = {
            node: moving
            for node, own in found.items()
            if (moving := [_Subscript(node, access, mode) for access, mode, names in own if self.names & {*names}])
        }
        self._places = [
            (task.step[0], key, ref)
            for task in tasks
            if task.step and task.step[0] in self._subscripts
            for key, ref in task.places
            if ref.cell in tape.offsets or ref.cell in tape.made
        ]

    def to(self, operands: Mapping[str, Any]) -> Moved | None:
        """For operands that differ from the tape's own in those names alone. None if it cannot serve them."""
        moved, given = Moved(), {name: operands[name] for name in self.names}
        for node, subscripts in self._subscripts.items():
            scope, moved.offsets[node] = Scope({**node.scope.operands, **given}), {}
            for subscript in subscripts:
                try:
                    if (found := subscript.at(scope)) is None:
                        return None
                except TensorError:
                    return None
                moved.offsets[node] |= found
        for node, key, (cell, _, offset, _) in self._places:
            if (value := moved.offsets[node].get(key)) is None:
                continue
            if cell.initial is None:
                moved.sets[cell] = value
            else:
                moved.numbers.setdefault(cell, cell.initial.copy()).flat[offset // 8] = value
        return moved


_Found = tuple[syntax.Access, int, list[str]]  # and a mode, and each name in the parts of it that may change


def _movable(node: Typed, names: Set[str]) -> Iterator[_Found]:
    if not node.prepared or node.late or node.is_view or node.scope.slide or node.statement.sweeps:
        return
    for access, mode, parts in slides.sliding(node.statement, names):
        yield access, mode, [name for part in parts for name in names_in(part)]
    for access in (own for own in syntax.walk(node.statement.expr) if isinstance(own, syntax.Access)):
        for mode, subscript in enumerate(access.subscripts):
            if isinstance(subscript, syntax.IndexSet):  # One on the left is checked for repeats when it is typed.
                yield access, mode, names_in(subscript)


def _pinned(node: Typed, movable: Sequence[_Found]) -> set[str]:
    statement = node.statement
    used = Counter(names_in(statement) + (names_in(statement.fill.value) if statement.fill else []))
    return {node.name, *node.scope.computed, *(used - Counter(name for *_, own in movable for name in own))}
