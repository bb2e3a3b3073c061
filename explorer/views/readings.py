"""A program as the card shows it: each statement as it was read, with the directives that change what it means."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from explorer.inspect.records import Execution, Outcome, Remark
from explorer.language import syntax
from explorer.reference.turns import head_of
from explorer.views import highlight, words
from explorer.views.links import Links, accesses

Piece = tuple[str, int | None, str]  # its text, the link of an access, and the kind of any other token


class Line(NamedTuple):
    """A statement or the head of a loop. It is `idle` if it has no outcome, and then stands as it was written."""

    depth: int
    pieces: list[Piece]
    remarks: tuple[Remark, ...] = ()
    idle: bool = False

    @property
    def text(self) -> str:
        return "    " * self.depth + words.clip("".join(text for text, _, _ in self.pieces), 1200)


def lines(execution: Execution) -> list[Line]:
    statements = execution.program.statements
    firsts = {statements[number]: outcome for number, outcome in execution.firsts.items()}
    return list(_lines(execution.program.body, firsts, 0))


def _lines(body: Sequence[syntax.Item], firsts: Mapping[syntax.Statement, Outcome], depth: int) -> Iterator[Line]:
    for item in body:
        head = item.head if isinstance(item, syntax.Loop) else item
        if outcome := firsts.get(head):  # type: ignore[arg-type]
            yield Line(depth, pieces(outcome.number, outcome), outcome.remarks)
        elif isinstance(item, syntax.Loop):
            yield Line(depth, _marked(head_of(item) + ":"))
        else:
            yield Line(depth, _marked(" ".join(item.span.text.split())), _inlined(item, firsts.values()), idle=True)
        if isinstance(item, syntax.Loop):
            yield from _lines(item.body, firsts, depth + 1)


def _inlined(statement: syntax.Statement, outcomes: Iterable[Outcome]) -> tuple[Remark, ...]:
    """One that is too large to make has no outcome, but its accesses are in that of its reader."""
    own = {access.span for access in accesses(statement)}
    readers = (o.statement for o in outcomes if any(access.span in own for access in accesses(o.statement)))
    name = statement.target.name
    return tuple(Remark("inlined", f"{name} is computed inside {r.target.name}, and never stored") for r in readers)


def _marked(text: str, functions: Sequence[str] = ()) -> list[Piece]:
    return [(part, None, kind) for kind, part in highlight.notation(text, functions)]


def directives(outcome: Outcome) -> list[str]:
    """Its sweep, the fill of each operand, wherever that came from, and the fill that its result was given."""
    statement = outcome.statement
    order = [f"reversed({own.index.name})" if own.reversed else own.index.name for own in statement.sweeps]
    tensors = {**outcome.inputs, **({statement.target.name: outcome.result} if statement.fill else {})}
    fills = [f"fill {name}: {fill}" for name, tensor in tensors.items() if (fill := words.fill_of(tensor, 6))]
    return [f"sweep {', '.join(order)}"] * bool(order) + fills[:8]


def pieces(number: int, outcome: Outcome) -> list[Piece]:
    found: list[Piece] = []
    for text, link in Links(number, outcome.statement).pieces(outcome):
        found += _marked(text, list(outcome.functions)) if link is None else [(text, link, "")]
    if outcome.statement.target.name == syntax.CONDITION:
        found.append((":", None, ""))
    for directive in directives(outcome):
        found += [("; ", None, ""), *_marked(directive)]
    return found
