"""Types a whole program before it runs, with nothing left to compile later."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.export.kinds import Kind
from explorer.export.variants import Typing, Variant
from explorer.language import syntax

COUNTER = Kind(np.dtype(np.int64), sample=np.int64(0))


@dataclass(frozen=True)
class Typed:
    """With `start`, it sweeps a target that has no value in the loop's first turn, and is typed so for that turn."""

    statement: syntax.Statement
    kinds: Mapping[str, Kind]
    variants: list[Variant]
    doubtful: Set[str]  # what it reads that a loop of no turns leaves without a value
    start: Variant | None = None

    @property
    def result(self) -> Kind:
        return self.variants[0].result


@dataclass(frozen=True)
class TypedLoop:
    """The values are of the `carried` kinds between turns. They had others `before` the loop, and `after` its body."""

    loop: syntax.Loop
    condition: Typed | None
    body: list["Typed | TypedLoop"]
    before: Mapping[str, Kind]
    carried: Mapping[str, Kind]
    after: Mapping[str, Kind]
    exposed: Set[str]  # what a turn reads before it assigns it
    lost: Set[str]  # what has no value if there is no turn
    lacking: Set[str]  # what it carries that may have no value yet
    doubtful: Set[str]  # as for a statement, of its range


Node = Typed | TypedLoop


def statements(body: list[Node]) -> Iterator[Typed]:
    for node in body:
        yield from [node] if isinstance(node, Typed) else statements([*filter(None, [node.condition]), *node.body])


def live(body: tuple[syntax.Item, ...], needed: Set[str]) -> tuple[tuple[syntax.Item, ...], Set[str]]:
    """Without the statements whose results are never read, and the names that are needed before them."""
    kept: list[syntax.Item] = []
    for item in reversed(body):
        if isinstance(item, syntax.Loop):
            needed = needed | item.head.reads.keys()
            while not (found := live(item.body, needed))[1] <= needed:
                needed = needed | found[1]
            kept.append(replace(item, body=found[0]))
        elif item.target.name in needed:
            needed = needed - {item.target.name} | item.reads.keys()
            kept.append(item)
    return tuple(reversed(kept)), needed


class Typer:
    def __init__(
        self, program: syntax.Program, kinds: Mapping[str, Kind], traces: Mapping[str, Any], index: np.dtype
    ) -> None:
        self.formats = {directive.name: directive for directive in program.formats}
        self.kinds, self.traces, self.index = dict(kinds), traces, index
        self.computed: set[str] = set()
        self.unsure: set[str] = set()
        self.risked: list[str] = []  # each read of an unsure name, whose value may be that of an earlier turn
        self.starting: set[str] = set()  # the new targets of sweeps in loops
        self._starts: dict[syntax.Statement, Variant] = {}

    def block(self, body: tuple[syntax.Item, ...]) -> list[Node]:
        return [self._loop(item) if isinstance(item, syntax.Loop) else self._statement(item) for item in body]

    def _assign(self, name: str, kind: Kind) -> None:
        self.kinds[name] = kind
        self.computed.add(name)
        self.unsure.discard(name)

    def _statement(self, statement: syntax.Statement) -> Typed:
        name, kinds = statement.target.name, {own: self.kinds[own] for own in statement.reads if own in self.kinds}
        computed = self.computed & kinds.keys()
        variants = Typing(statement, self.formats.get(name), kinds, self.traces, computed, self.index).variants()
        if statement.sweeps and name not in kinds:
            self._starts[statement] = variants[0]
        start = self._starts.get(statement) if name in kinds else None
        doubtful = (self.unsure | self.starting) & kinds.keys() - {name if start else None}
        self.risked += self.unsure & kinds.keys()
        self._assign(name, variants[0].result)
        return Typed(statement, kinds, variants, doubtful, start)

    def _loop(self, loop: syntax.Loop) -> TypedLoop:
        """Types the body again until no turn would change a dtype."""
        head, exposed, parts = loop.head, syntax.inputs_of((loop,)).keys(), list(syntax.parts_of(loop.body))
        assigned = {syntax.name_of(part): part for part in parts if syntax.name_of(part) != syntax.CONDITION}
        kept = {part.target.name for part in parts if isinstance(part, syntax.Statement)} - {syntax.CONDITION}
        doubtful = self.unsure & head.reads.keys() if isinstance(head, syntax.Counter) else set()
        self.risked += doubtful
        before, unsure, computed = dict(self.kinds), set(self.unsure), set(self.computed)
        carried = {
            name: _joined(before[name], before[name]) for name in assigned if name in before.keys() & {*exposed, *kept}
        }
        while True:
            self.kinds = before | carried
            lacking = {name for name in carried if name in unsure or name not in before.keys() | self.starting}
            self.unsure, self.computed = unsure - carried.keys() | lacking, computed | carried.keys()
            reads = len(self.risked)
            if isinstance(head, syntax.Counter):
                self._assign(head.name, COUNTER)
            condition = self._statement(head) if isinstance(head, syntax.Statement) else None
            body, widened = self.block(loop.body), {}
            for name, old in carried.items():
                if not (change := _change(old, self.kinds[name])):
                    widened[name] = _joined(old, self.kinds[name])
                elif name in exposed:
                    message = f"One turn hands {name} to the next, so it must keep its {change}."
                    raise TensorError(message, assigned[name].span, "Give it a format line, or another name.")
            self.starting |= (assigned.keys() & exposed) - before.keys()
            for name in (name for name in assigned if name not in before):
                if name in exposed or name in kept & {*self.unsure, *self.risked[reads:]}:
                    widened.setdefault(name, self.kinds[name])
            if {name: kind.type for name, kind in widened.items()} == {n: kind.type for n, kind in carried.items()}:
                break
            carried = widened
        after, lost = dict(self.kinds), {*assigned, syntax.name_of(head)} - {*carried, syntax.CONDITION}
        lacking |= self.unsure & carried.keys()
        self.kinds |= carried
        self.unsure |= lacking | lost
        return TypedLoop(loop, condition, body, before, carried, after, exposed, lost, lacking, doubtful)


def _change(old: Kind, new: Kind) -> str | None:
    """Its sizes are compared when it runs."""
    if len(old.shape) != len(new.shape):
        return "shape"
    if old.format != new.format and not (old.format.is_dense and new.format.is_dense):
        return "format"
    return "fill" if old.fill != new.fill and old.fill == old.fill else None


def _joined(old: Kind, new: Kind) -> Kind:
    """The kind that can hold both. A dense one lies in memory as the new one does."""
    dtype = np.result_type(old.dtype, new.dtype)
    return replace(old, dtype=dtype, format=new.format, sample=None if old.shape else dtype.type(old.sample))
