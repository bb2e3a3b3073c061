"""A part of a program that runs too long: the first turns of a loop, or the start of a statement's outer range."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from explorer.compiler.plan.steps import Loops
from explorer.errors import TensorError
from explorer.inspect.profile.labels import Label
from explorer.language import syntax
from explorer.runtime.program.loops import range_of

_COUNTER = "the turn"  # no user's name has a space


@dataclass(frozen=True)
class Turns:
    """The first `kept` turns of the outermost loop around the statement at this place. `whole` is 0 if unknown."""

    place: int
    kept: int
    whole: int

    def of(self, program: syntax.Program) -> syntax.Program:
        loop = loop_around(program, self.place)
        assert loop
        head, span = loop.head, loop.span
        zero, one, kept = (syntax.Literal(value, span) for value in (0, 1, self.kept))
        if isinstance(head, syntax.Counter):
            head = replace(head, stop=syntax.Apply("+", (head.start, syntax.Apply("*", (head.step, kept), span)), span))
        else:
            head = syntax.Counter(_COUNTER, zero, kept, one, span)
        return replace(program, body=tuple(replace(loop, head=head) if own is loop else own for own in program.body))

    def scale(self, program: syntax.Program, label: Label, runs: int) -> float:
        loop = loop_around(program, self.place)
        inside = loop and any(part.span == label.statement for part in syntax.parts_of(loop.body))
        return self.whole / self.kept if self.whole and runs >= self.kept and (inside or runs > 1) else 1

    def note(self, program: syntax.Program) -> str:
        loop = loop_around(program, self.place)
        head = " ".join(loop.span.text.split()).rstrip(":") if loop else ""
        turns = f"the first {self.kept:,} turns" if self.kept > 1 else "the first turn"
        said = f"The whole call is too long, so only a part was profiled: {turns} of `{head}`"
        if self.whole:
            return f"{said}. Times are scaled up to all {self.whole:,}. Counts and advice are of the part alone."
        return f"{said}. Times, counts and advice are of that part alone."


@dataclass(frozen=True)
class Rows:
    """The program up to the statement at this place, whose index takes only the first `kept` of its `whole` values."""

    place: int
    kept: int
    whole: int
    index: str

    def of(self, program: syntax.Program) -> syntax.Program:
        statement = program.statements[self.place]
        body = (*_before(program.body, statement), self._narrowed(statement))
        names = {*syntax.inputs_of(body), *map(syntax.name_of, syntax.parts_of(body))}
        formats, fills = (
            tuple(own for own in lines if own.name in names) for lines in (program.formats, program.fills)
        )
        return replace(program, body=body, returns=None, formats=formats, fills=fills)  # type: ignore[arg-type]

    def _narrowed(self, statement: syntax.Statement) -> syntax.Statement:
        kept = syntax.Literal(self.kept, statement.span)

        def subscript(own: syntax.Subscript) -> Any:
            match own:
                case syntax.Index(self.index):
                    return syntax.Window(own, None, kept, None, own.span)
                case syntax.Window(syntax.Index(self.index), lo, _, step):
                    reach = syntax.Apply("*", (step, kept), own.span) if step else kept
                    return replace(own, hi=syntax.Apply("+", (lo, reach), own.span) if lo else reach)
            return syntax.rewrite(own, rule)

        def rule(node: Any) -> Any:
            if isinstance(node, syntax.Access):
                return replace(node, subscripts=tuple(map(subscript, node.subscripts)))
            return None

        others = [own for own in statement.ranges if own.index.name != self.index]
        ranges = (*others, syntax.Range(syntax.Index(self.index, statement.span), kept, statement.span))
        target = rule(statement.target) if statement.updates else statement.target
        return replace(statement, target=target, expr=syntax.rewrite(statement.expr, rule), ranges=ranges)

    def scale(self, program: syntax.Program, label: Label, runs: int) -> float:
        own = label.statement == program.statements[self.place].span
        return (
            self.whole / self.kept
            if own and isinstance(label.step, Loops) and self.index in label.step.nest.order
            else 1
        )

    def note(self, program: syntax.Program) -> str:
        name, looped = program.statements[self.place].target.name, loop_around(program, self.place)
        later = looped or self.place + 1 < len(program.statements)
        return (
            f"The whole call is too long, so only a part was profiled: {name} for the first {self.kept:,} of the"
            f" {self.whole:,} values of {self.index}{', in the first turn' if looped else ''}"
            f"{', and nothing after it' if later else ''}. Times are scaled up to all of {self.index}."
            " Counts and advice are of the part alone."
        )


Part = Turns | Rows


def loop_around(program: syntax.Program, place: int) -> syntax.Loop | None:
    loops = (item for item in program.body if isinstance(item, syntax.Loop))
    return next((loop for loop in loops if program.statements[place] in syntax.parts_of((loop,))), None)


def turns_of(loop: syntax.Loop, operands: Mapping[str, Any]) -> int:
    """0 if only a run can tell."""
    with suppress(TensorError, OverflowError):
        if isinstance(loop.head, syntax.Counter):
            return len(range_of(loop.head, operands) or ())
    return 0


def _before(body: tuple[syntax.Item, ...], statement: syntax.Statement) -> list[syntax.Item]:
    """What runs before its first time. A loop around it is left as the assignment of its variable."""
    found: list[syntax.Item] = []
    for item in body:
        if statement not in syntax.parts_of((item,)):
            found.append(item)
        elif isinstance(item, syntax.Loop) and item.head is not statement:
            if isinstance(head := item.head, syntax.Counter):
                variable = syntax.Access(head.name, (), head.span)
                found.append(syntax.Statement(variable, "=", head.start, (), (), (), head.span))
            return [*found, *_before(item.body, statement)]
        else:
            break
    return found
