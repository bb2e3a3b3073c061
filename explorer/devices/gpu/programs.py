"""Runs a whole program from the host. Its values stay on the device, and none is ever written twice."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from explorer.devices.gpu import surveys, tensors
from explorer.devices.gpu.statements import Statements
from explorer.errors import Span, TensorError
from explorer.language import syntax
from explorer.runtime.prepared import Prepared
from explorer.runtime.program import carrying, liveness, loops, typer
from explorer.runtime.program.nodes import Doubts, Node, Surprise, Typed, TypedLoop, TypedProgram, calls_of
from explorer.runtime.runner import Runner
from explorer.storage import memory
from explorer.storage.packed import Packed, format_of

_POINTS = 300  # in the plot of a number


class Seen(NamedTuple):
    """One statement, run."""

    serial: int
    node: Typed
    prepared: Prepared
    inputs: dict[str, Any]
    computed: frozenset[str]
    result: Any
    turn: tuple[int, ...]


@dataclass
class Followed:
    """A loop's turns count from 1, over all the times that it is entered."""

    total: int = 0
    seen: dict[int, list[Seen]] = field(default_factory=dict)
    numbers: dict[int, dict[str, Any]] = field(default_factory=dict)  # after so many turns
    stride: int = 1

    def begin(self) -> list[Seen]:
        """Keeps the first two turns, the last two, and one between them."""
        self.total += 1
        wanted = {1, 2, 1 << max(self.total - 2, 1).bit_length() - 1, self.total - 1}
        self.seen = {turn: own for turn, own in self.seen.items() if turn in wanted} | {self.total: []}
        return self.seen[self.total]

    def plot(self, numbers: dict[str, Any]) -> None:
        if (self.total - 1) % self.stride:
            self.numbers.pop(self.total - 1, None)
        if len(self.numbers) >= _POINTS:
            self.stride *= 2
            self.numbers = {turn: own for turn, own in self.numbers.items() if turn % self.stride == 0}
        self.numbers[self.total] = numbers


class Run:
    """If it `watches`, it keeps the operands and the result of each statement: in a loop, for a few of the turns."""

    def __init__(
        self,
        runner: Runner,
        statements: Statements,
        inputs: Mapping[str, Any],
        outputs: Set[str],
        keeps_dead: bool,
        watches: bool,
    ) -> None:
        self.runner, self.statements, self.machine = runner, statements, statements.machine
        self.inputs, self.outputs, self.keeps_dead, self.watches = dict(inputs), outputs, keeps_dead, watches

    def typed(self, doubts: Doubts) -> tuple[TypedProgram, list[Node]]:
        """As on the CPU, which settles the dtypes that loops hand on, and finds mistakes before anything runs."""
        program, settings = self.runner.program, self.runner.settings
        sets = {name for statement in program.statements for name in statement.index_sets}
        likes = {
            n: tensors.downloaded(self.machine, v) if n in sets else tensors.like(v) for n, v in self.inputs.items()
        }
        options = {}
        for statement, own in settings.options.items():
            read = {name: self.inputs[name] for name in statement.reads if name in self.inputs}
            options[statement] = replace(own, target=self.statements.target(read))
        found = typer.typed(program.body, likes, replace(settings, options=options, views=False), doubts)
        return found, liveness.live(found.body, self.outputs, self.keeps_dead)

    def results(self) -> dict[str, Any]:
        """A name that only a loop of no turns assigns is left out."""
        doubts, program = Doubts(), self.runner.program
        if len(program.body) == 1 and isinstance(only := program.body[0], syntax.Statement) and not self.watches:
            return {**{name: self.inputs[name] for name in self.outputs if name in self.inputs}, **self._alone(only)}
        while True:
            self.program, self.body = self.typed(doubts)
            for name in sorted(self.program.to_validate):
                self.inputs[name] = self._sound(name)
            self.values, self.computed = dict(self.inputs), set[str]()
            self.turns: list[str] = []  # of the loops that it is in, for an error
            self.serials, self.seen, self.loops = count(), list[Seen](), dict[Span, tuple[TypedLoop, Followed]]()
            try:
                self._block(self.body, self.seen, ())
            except TensorError as error:
                raise error._in_turns(self.turns) from None
            except Surprise as surprise:
                doubts |= surprise.args[0]
            else:
                return {name: self.values[name] for name in self.outputs if name in self.values}

    def _alone(self, statement: syntax.Statement) -> dict[str, Any]:
        """One statement needs no typing beforehand."""
        options = self.runner.settings.options[statement]
        return {statement.target.name: self.statements.run(statement, options, self.inputs, frozenset())[1]}

    def _sound(self, name: str) -> Packed:
        try:
            return surveys.checked(self.machine, name, self.inputs[name])
        except TensorError as error:
            raise error._at(self.runner.reads[name]) from None

    def everything_seen(self) -> list[Seen]:
        inner = (seen for _, own in self.loops.values() for turn in own.seen.values() for seen in turn)
        return sorted([*self.seen, *inner], key=lambda seen: seen.serial)

    def _read(self, names: Mapping[str, Span]) -> dict[str, Any]:
        for name, span in names.items():
            if name not in self.values:
                raise loops.unassigned(name, span)
        return {name: self.values[name] for name in names}

    def _assign(self, name: str, value: Any) -> None:
        self.values[name] = value
        self.computed.add(name)

    def _block(self, body: Sequence[Node], seen: list[Seen], turn: tuple[int, ...]) -> None:
        for node in body:
            self._statement(node, seen, turn) if isinstance(node, Typed) else self._loop(node, seen, turn)

    def _statement(self, node: Typed, seen: list[Seen], turn: tuple[int, ...]) -> None:
        statement, like = node.statement, node.scope.operands.get(node.name)
        if self.program.starts(node) and node.name not in self.values and isinstance(like, np.ndarray):
            self._assign(node.name, self.machine.dense(like.shape, like.dtype, format_of(like).modes, 0))
        values = self._read({name: statement.reads[name] for name in node.reads})
        values |= {key: self.values[key] for key in calls_of(statement)}
        computed = frozenset(self.computed & values.keys())
        prepared, result = self.statements.run(statement, self.runner.settings.options[statement], values, computed)
        self.values |= values
        self._assign(node.name, result)
        if self.watches:
            seen.append(Seen(next(self.serials), node, prepared, values, computed, result, turn))

    def _counter(self, head: syntax.Counter, node: TypedLoop) -> Iterator[int]:
        read = self._read({name: head.reads[name] for name in node.scope.operands})
        known = {
            n: tensors.like(v) if getattr(v, "ndim", 0) else tensors.downloaded(self.machine, v)
            for n, v in read.items()
        }
        return iter(loops.range_of(head, known))

    def _loop(self, node: TypedLoop, seen: list[Seen], around: tuple[int, ...]) -> None:
        head, followed = node.loop.head, self.loops.setdefault(node.loop.span, (node, Followed()))[1]
        counter = self._counter(head, node) if isinstance(head, syntax.Counter) else None
        self._enter(node)
        assigned = {syntax.name_of(part): part for part in syntax.parts_of(node.loop.body)}
        for turn in count():
            self.turns[len(around) :] = [f"turn {turn + 1:,}"]
            if self.watches and not around:
                names = (name for name in (assigned if turn else node.carried) if name in self.values)
                followed.plot(
                    {
                        n: self.values[n]
                        for n in names
                        if not getattr(self.values[n], "ndim", 0) and n != syntax.CONDITION
                    }
                )
            if node.condition:
                self._statement(node.condition, seen, (*around, turn))
                if not bool(self.values[syntax.CONDITION]):  # the one copy between turns
                    break
            elif counter is None or (value := next(counter, None)) is None:
                break
            else:
                self._assign(syntax.name_of(head), np.int64(value))
                self.turns[-1] += f", where {syntax.name_of(head)} = {value}"
            before, seen = {name: self.values.get(name) for name in node.carried}, followed.begin()
            self._block(node.body, seen, (*around, turn + 1))
            for name, old in before.items():
                self._hand_on(node, name, old, assigned[name])
        del self.turns[len(around) :]

    def _enter(self, node: TypedLoop) -> None:
        for name, like in node.carried.items():
            if name in self.values:
                value = self.values[name]
                own = value.dtype if tensors.is_on_device(value) else carrying.dtype_of(value)
                dtype = np.result_type(own, node.dtypes.get(name, bool), bool if like is None else like.dtype)
                with memory.guarded(f"{name} as {dtype}"):
                    self._assign(name, tensors.cast(self.machine, value, dtype))

    def _hand_on(self, node: TypedLoop, name: str, old: Any, last: syntax.Statement | syntax.Counter) -> None:
        if (new := self.values.get(name)) is None or new is old:
            return
        if (was := node.carried[name] if old is None else tensors.like(old)) is None:
            return
        if old is not None and (fault := carrying.fault(was, tensors.like(new), last)):
            raise fault
        if (dtype := np.result_type(was.dtype, new.dtype)) != was.dtype:
            raise Surprise(Doubts(dtypes={(node.loop.span, name): dtype}))
        with memory.guarded(f"{name} as {dtype}"):
            self.values[name] = tensors.cast(self.machine, new, dtype)
