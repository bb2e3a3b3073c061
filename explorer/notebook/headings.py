"""The headings of two runs side by side: everything in which one differs from the other."""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

from explorer.inspect.records import Outcome
from explorer.notebook import rewrite, scopes
from explorer.storage.packed import format_of
from explorer.views.card import Card
from explorer.views.links import Links

Run = tuple[Card, Mapping[str, Any]]  # with the names that it was given


def heading(own: Run, other: Run, age: str) -> str:
    """`age` is "earlier" or "later", for an array that the notebook has replaced between the two."""
    (card, _), (rival, _) = own, other
    outcomes, theirs = (list(each.execution.firsts.values()) for each in (card, rival))
    if len(outcomes) == len(theirs):
        statements = [part for pair in zip(outcomes, theirs, strict=True) for part in _statement(*pair)]
    else:
        statements = [part for o in outcomes for part in (o.reading, *rewrite.directives_of(o.statement).values())]
    parts = [*_device(card, rival), *_formats(card, rival), *_fills(card, rival), *filter(None, statements)]
    parts += _values(own, other, age)
    return "; ".join(parts) or card.readings()[-1].strip()


def _device(card: Card, rival: Card) -> Iterator[str]:
    own, theirs = (line.name if (line := each.execution.program.device) else "cpu" for each in (card, rival))
    if own != theirs:
        yield f"device {own}"


def _formats(card: Card, rival: Card) -> Iterator[str]:
    own, theirs = rewrite.formats_of(card.execution.program), rewrite.formats_of(rival.execution.program)
    tensors = {name: tensor for name, _, tensor in card.tensors()}
    if changed := sorted(name for name in tensors if own.get(name) != theirs.get(name)):
        yield f"format {', '.join(f'{name}: {format_of(tensors[name])}' for name in changed)}"


def _fills(card: Card, rival: Card) -> Iterator[str]:
    own, theirs = ({f.name: f.value.span.text for f in each.execution.program.fills} for each in (card, rival))
    for name in own | theirs:
        if own.get(name) != theirs.get(name):
            yield f"fill {name}: {own[name]}" if name in own else f"no fill for {name}"


def _statement(own: Outcome, other: Outcome) -> Iterator[str]:
    """The accesses that differ, or the whole statement if more does, and then its directives."""
    pieces, theirs = (Links(0, outcome.statement).pieces(outcome) for outcome in (own, other))
    differing = [piece for piece, rival in zip(pieces, theirs, strict=False) if piece != rival]
    if len(pieces) == len(theirs) and all(link is not None and _is_whole(text) for text, link in differing):
        yield ", ".join(text for text, _ in differing)
    else:
        yield own.reading
    rivals = rewrite.directives_of(other.statement)
    for word, line in rewrite.directives_of(own.statement).items():
        if line != rivals[word]:
            yield line or ("the planner's schedule" if word == "schedule" else f"no {word}")


def _is_whole(access: str) -> bool:
    """A lookup cuts the access around it into pieces."""
    return access[0].isidentifier() and access.count("(") == access.count(")")


def _values(own: Run, other: Run, age: str) -> Iterator[str]:
    (card, names), (rival, theirs) = own, other
    shared = set(scopes.inputs(rival.execution.program))
    for name in (name for name in scopes.inputs(card.execution.program) if name in shared):
        value, second = names.get(name), theirs.get(name)
        if isinstance(value, Number) and isinstance(second, Number):
            if repr(value) != repr(second):
                yield f"{name} = {value}"
        elif value is not second:
            yield f"the {age} {name}"
