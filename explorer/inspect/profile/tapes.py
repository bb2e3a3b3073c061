"""A copy of a program's tape that has clocks in it, or kernels that count."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from explorer.inspect import intake
from explorer.inspect.profile import labels
from explorer.inspect.profile.accounts import Accounts, Key
from explorer.inspect.profile.labels import Label
from explorer.runtime.machine.cells import Cell
from explorer.runtime.machine.ops import Group, Op, Python, Repeat, Swap, When
from explorer.runtime.machine.tape import Tape
from explorer.runtime.program.compiled import Compiled
from explorer.runtime.program.statements import Making
from explorer.runtime.program.tasks import Task


class Rewriter:
    def __init__(self, accounts: Accounts, compiled: Compiled) -> None:
        self.accounts, self.compiled, self.labels = accounts, compiled, labels.by_id(compiled)

    def tape(self, own: Label) -> Tape:
        old, seen = self.compiled.tape, set[Cell]()
        if self.accounts.counts:
            self.accounts.build(self.compiled)
        for task in self.compiled.tasks:
            made = {cell for cell in (*task.outputs, *task.own) if cell.make and cell not in old.offsets} - seen
            label, seen = labels.of_task(task), seen | made
            self.accounts.bytes[label] = max(
                self.accounts.bytes[label], sum(intake.size_of(cell.like) for cell in made)
            )
        end = self.accounts.marked((labels.RETURNED if own is labels.FIXED else own,))
        return Tape([*self._block(old.operations), end], old.cells, old.outputs)

    def _block(self, body: Sequence[Op]) -> list[Op]:
        found: list[Op] = []
        last: Key | None = None
        for op, key in self._keyed(body):
            found += [self.accounts.marked(key), op] if key and key != last else [op]
            last = key
        return found

    def _keyed(self, body: Sequence[Op]) -> Iterator[tuple[Op, Key | None]]:
        for op in body:
            match op:
                case When():
                    yield replace(op, body=self._block(op.body)), None
                case Repeat():
                    yield replace(op, test=self._block(op.test), body=self._block(op.body)), None
                case Swap():
                    yield op, (labels.LOOPS,)
                case Group():
                    yield self._group(op)
                case Python() if id(op) in self.labels:
                    yield self._python(op, *self.labels[id(op)])
                case Python() if not op.when:  # With a flag, it is for an observer.
                    yield op, (labels.MEMORY,)

    def _group(self, group: Group) -> tuple[Group, Key]:
        found = [self.labels.get(id(member), (labels.LOOPS, None)) for member in group.members]
        key, members = tuple(dict.fromkeys(label for label, _ in found)), []
        for member, (label, task) in zip(group.members, found, strict=True):
            is_kernel = bool(task and task.launch and isinstance(task.main, Group) and member is task.main.members[-1])
            plain = len(key) == 1 and (not is_kernel or (group.parts == 1 and not self.accounts.counts))
            members.append(member if plain else self.accounts.around(member, label, key, is_kernel))
        return replace(group, members=tuple(members)), key

    def _python(self, op: Python, label: Label, task: Task) -> tuple[Python, Key]:
        key: Key = (label,)
        action, sizes = op.action, self.accounts.bytes
        if isinstance(action, Making) and task.launch:
            key, make = self.accounts.in_python(task.launch, label)
            action = replace(action, make=make)
        cells = [cell for cell in task.outputs if not cell.make and cell.initial is None and not cell.borrowed]

        def measured(frame: Any) -> None:
            before = [frame.held(cell) for cell in cells]
            action(frame)
            made = (new for cell, old in zip(cells, before, strict=True) if (new := frame.held(cell)) is not old)
            shares = task.launch and task.launch.step.writer.pattern
            size = sum(intake.size_of(new.values if shares else new) for new in made)
            owner = labels.of_task(task)
            sizes[owner] = max(sizes[owner], size)

        return replace(op, action=measured if self.accounts.counts else action), key
