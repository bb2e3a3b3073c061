"""The syntax tree: a program as written, with each name classified. Sums are still implicit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from explorer.errors import Span


@dataclass(frozen=True)
class Literal:
    value: bool | int | float | complex
    span: Span


@dataclass(frozen=True)
class Name:
    """A value of the caller's, or an earlier result, written without subscripts: `alpha`, `$row`."""

    name: str
    span: Span


@dataclass(frozen=True)
class Shape:
    """`A.shape[axis]`; `len(A)` is axis 0."""

    name: str
    axis: int
    span: Span


@dataclass(frozen=True)
class Index:
    """An index, as a whole subscript or as a value."""

    name: str
    span: Span


@dataclass(frozen=True)
class Apply:
    """An operator, function or cast, by its key in `FUNCTIONS`. Only integer expressions and lookups hold `//`."""

    function: str
    args: tuple[Expr, ...]
    span: Span


@dataclass(frozen=True)
class Call:
    """A Python function of the caller's, on elementwise arguments."""

    name: str
    args: tuple[Expr, ...]
    span: Span


@dataclass(frozen=True)
class Window:
    """`i(lo:hi:step)` in either spelling. The parts are integer expressions."""

    index: Index
    lo: Expr | None
    hi: Expr | None
    step: Expr | None
    span: Span


@dataclass(frozen=True)
class IndexSet:
    """`i(rows)`, or `i({5, 1, 3})` with integer expressions."""

    index: Index
    members: Name | tuple[Expr, ...]
    span: Span


@dataclass(frozen=True)
class Fixed:
    """One coordinate, an integer expression. A negative one counts from the end."""

    coordinate: Expr
    span: Span


@dataclass(frozen=True)
class Affine:
    """The sum of `coefficient * index` over the terms, each index once, plus an offset."""

    terms: tuple[tuple[Expr, Index], ...]
    offset: Expr
    span: Span


@dataclass(frozen=True)
class Group:
    """`(i, j)`: two or more indices that share a mode, the last one fastest."""

    members: tuple[Index, ...]
    span: Span


@dataclass(frozen=True)
class Lookup:
    """A coordinate that is computed: `ids(b, t)`, `(i + k) % n`. It holds no reducer and no scan."""

    coordinate: Expr
    span: Span


Subscript = Index | Window | IndexSet | Fixed | Affine | Group | Lookup


@dataclass(frozen=True)
class Access:
    """`A(i, j)`. A scalar target has no subscripts."""

    name: str
    subscripts: tuple[Subscript, ...]
    span: Span


@dataclass(frozen=True)
class Stored:
    access: Access
    span: Span


@dataclass(frozen=True)
class Reduce:
    """A reducer, by its key in `REDUCERS` or `STATISTICS`. Its indices are local to the body and hide outer ones."""

    reducer: str
    indices: tuple[Index, ...]
    body: Expr
    span: Span


@dataclass(frozen=True)
class Scan:
    """A scan, by its key in `SCANS`. It does not bind its index."""

    scan: str
    index: Index
    body: Expr
    span: Span


Expr = Literal | Name | Shape | Index | Apply | Call | Access | Stored | Reduce | Scan


@dataclass(frozen=True)
class Range:
    """`range k: 3`. It applies to every index of that name in the statement."""

    index: Index
    extent: Expr
    span: Span


@dataclass(frozen=True)
class Sweep:
    """`sweep i`, or `sweep reversed(i)`."""

    index: Index
    reversed: bool
    span: Span


DEVICES = ("cpu", "cuda", "emulator", "dask")


@dataclass(frozen=True)
class FillDirective:
    """`fill D: inf`. The value has no index and no access."""

    name: str
    value: Expr
    span: Span


@dataclass(frozen=True)
class Argument:
    """Of a schedule command: `i` is a `Name`, `32` a `Literal`, and `i=64` has the keyword `i`."""

    keyword: str | None
    value: Expr
    span: Span


@dataclass(frozen=True)
class Command:
    """One schedule command, as written. The compiler knows which ones exist."""

    name: str
    arguments: tuple[Argument, ...]
    span: Span

    @property
    def sizes(self) -> tuple[Argument, ...]:
        """The arguments that are integer expressions. The others name loops, tensors and options."""
        counted = self.arguments[{"split": 3, "divide": 3, "unroll": 1}.get(self.name, len(self.arguments)) :]
        return tuple(argument for argument in self.arguments if argument.keyword or argument in counted)


@dataclass(frozen=True)
class Statement:
    target: Access
    operator: str  # =, +=, -= or *=
    expr: Expr
    ranges: tuple[Range, ...]
    pads: tuple[Name, ...]
    schedule: tuple[Command, ...]
    span: Span  # without its directives
    sweeps: tuple[Sweep, ...] = ()  # the outermost first
    fill: FillDirective | None = None  # the program's line for the target

    @property
    def updates(self) -> bool:
        """Whether the target must exist, and keeps what the statement does not write."""
        partial = any(isinstance(s, Window | IndexSet | Fixed) for s in self.target.subscripts)
        return partial or self.operator != "="

    @property
    def scatters(self) -> bool:
        return any(isinstance(s, Affine | Lookup) for s in self.target.subscripts)

    @cached_property
    def reads(self) -> dict[str, Span]:
        """The tensors and numbers that it reads, each with its first place. A sweep reads its target if that exists."""
        nodes = [node for node in self._evaluated if isinstance(node, Name | Shape | Access)]
        return {node.name: node.span for node in reversed(nodes + [self.target] * (self.updates or bool(self.sweeps)))}

    @property
    def calls(self) -> dict[str, Span]:
        """The caller's functions that it uses, each with its first place."""
        return {node.name: node.span for node in reversed(self._evaluated) if isinstance(node, Call)}

    @property
    def index_sets(self) -> tuple[str, ...]:
        """The names that hold the members of its index sets."""
        sets = (node.members for node in self._evaluated if isinstance(node, IndexSet))
        return tuple(dict.fromkeys(members.name for members in sets if isinstance(members, Name)))

    @cached_property
    def _evaluated(self) -> list[Node]:
        parts: list[Node] = [*self.target.subscripts, self.expr, *self.ranges]
        parts += [argument.value for command in self.schedule for argument in command.sizes]
        return [node for part in parts + ([self.fill.value] if self.fill else []) for node in walk(part)]


@dataclass(frozen=True)
class FormatDirective:
    """`format A: ds:1,0`. The span is the spelling's."""

    name: str
    spelling: str
    span: Span


@dataclass(frozen=True)
class Counter:
    """`t in range(start, stop, step)`. The parts are integer expressions."""

    name: str
    start: Expr
    stop: Expr
    step: Expr
    span: Span

    @property
    def reads(self) -> dict[str, Span]:
        nodes = (node for part in (self.start, self.stop, self.step) for node in walk(part))
        return {node.name: node.span for node in nodes if isinstance(node, Name | Shape)}


CONDITION = "the condition"  # the target of the statement that computes one; no user's name has a space


@dataclass(frozen=True)
class Loop:
    """A `for` loop with its counter, or a `while` loop with the statement of its condition. The span is its head's."""

    head: Counter | Statement
    body: tuple[Item, ...]
    span: Span


Item = Statement | Loop


def parts_of(body: tuple[Item, ...]) -> Iterator[Statement | Counter]:
    """Every statement and head of a loop, in source order."""
    for item in body:
        yield from (item.head, *parts_of(item.body)) if isinstance(item, Loop) else (item,)


def name_of(part: Statement | Counter) -> str:
    """What it assigns."""
    return part.name if isinstance(part, Counter) else part.target.name


def inputs_of(body: tuple[Item, ...]) -> dict[str, Span]:
    """What the items read before they have assigned it, each with its first place."""
    found: dict[str, Span] = {}
    assigned: set[str] = set()
    for part in parts_of(body):
        found |= {name: span for name, span in part.reads.items() if name not in assigned and name not in found}
        assigned.add(name_of(part))
    return found


@dataclass(frozen=True)
class Program:
    source: str
    body: tuple[Item, ...]
    formats: tuple[FormatDirective, ...]
    returns: tuple[Name, ...] | None
    fills: tuple[FillDirective, ...] = ()
    device: Name | None = None  # one of `DEVICES`

    @cached_property
    def statements(self) -> tuple[Statement, ...]:
        """In source order, with those in loops, and their conditions."""
        return tuple(part for part in parts_of(self.body) if isinstance(part, Statement))

    @cached_property
    def targets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.target.name for s in self.statements if s.target.name != CONDITION))

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """Those of its `return` line, or else the last result."""
        return tuple(name.name for name in self.returns) if self.returns else (self.statements[-1].target.name,)

    @cached_property
    def varying(self) -> frozenset[str]:
        """The names that its loops assign, with their variables."""
        return frozenset(map(name_of, parts_of(tuple(item for item in self.body if isinstance(item, Loop)))))

    @property
    def fill_reads(self) -> list[str]:
        """The names in its `fill` lines."""
        return [node.name for line in self.fills for node in walk(line.value) if isinstance(node, Name | Shape)]

    @property
    def has_loops(self) -> bool:
        return any(isinstance(item, Loop) for item in self.body)


Node = Expr | Subscript | Range | Command | Statement


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Literal() | Name() | Shape() | Index():
            return ()
        case Apply() | Call():
            return node.args
        case Window():
            return (node.index, *(part for part in (node.lo, node.hi, node.step) if part is not None))
        case IndexSet():
            return (node.index, *(node.members if isinstance(node.members, tuple) else (node.members,)))
        case Fixed() | Lookup():
            return (node.coordinate,)
        case Affine():
            return (*(part for term in node.terms for part in term), node.offset)
        case Group():
            return node.members
        case Access():
            return node.subscripts
        case Stored():
            return (node.access,)
        case Reduce():
            return (*node.indices, node.body)
        case Scan():
            return (node.index, node.body)
        case Range():
            return (node.index, node.extent)
        case Command():
            return tuple(argument.value for argument in node.arguments)
        case Statement():
            return (node.target, node.expr, *node.ranges, *node.schedule)


def walk(node: Node) -> Iterator[Node]:
    """The node and all beneath it, in source order."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(children(node)))


def rewrite(node: Any, rule: Callable[[Any], Any]) -> Any:
    """Replaces, from the root down, each node that the rule gives a replacement for."""
    if isinstance(node, tuple):
        return tuple(rewrite(item, rule) for item in node)
    if isinstance(node, Span) or not hasattr(node, "span"):
        return node
    return rule(node) or replace(node, **{f.name: rewrite(getattr(node, f.name), rule) for f in fields(node)})
