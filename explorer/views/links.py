"""One link, and so one colour, for each access: the same in the expression, the C and the data."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from explorer.inspect.records import Outcome, Site, Stage
from explorer.language import syntax

PER_STATEMENT = 1000  # A link is its statement's number times this, plus the access's place; the target's place is 0.
Piece = tuple[str, int | None]


def hue_of(link: int) -> int:
    """The first of the eight hues is the result's, and the operands share the rest, as in theme.js."""
    place = link % PER_STATEMENT
    return place and 1 + (place - 1) % 7


def accesses(statement: syntax.Statement) -> list[syntax.Access]:
    return [node for node in syntax.walk(statement) if isinstance(node, syntax.Access)]


class Links:
    """The links of one statement. What the planner made gets the places after those of the written accesses."""

    def __init__(
        self,
        number: int,
        statement: syntax.Statement,
        stages: Sequence[Stage] = (),
        program: Sequence[syntax.Statement] = (),
    ) -> None:
        """`stages` are its own. Those may have the accesses of other statements of the `program`, which it inlined."""
        self._base = number * PER_STATEMENT
        self._written = accesses(statement)
        spans = [access.span for access in self._written]
        reads = [site for stage in stages for site in stage.sites[:-1]]
        self._made = {site.tensor: spans.index(site.span) for site in reads if site.span in spans}  # such as a copy
        self._program = program

    def of(self, site: Site, stage: Stage) -> int:
        for place, access in enumerate(self._written):
            if site.span == access.span:
                return self._base + place
        for number, statement in enumerate(self._program) if site.span else ():
            if site.span in (spans := [access.span for access in accesses(statement)]):
                return number * PER_STATEMENT + spans.index(site.span)
        if site.tensor == self._written[0].name and site is stage.sites[-1]:
            return self._base
        for place, access in reversed(list(enumerate(self._written))):
            if site.tensor == access.name:
                return self._base + place
        return self._base + self._made.setdefault(site.tensor, max(len(self._written) - 1, *self._made.values(), 0) + 1)

    def pieces(self, outcome: Outcome) -> list[Piece]:
        """The statement as it was read, cut at its accesses. One in a lookup cuts the access around it in two."""
        text, waiting = outcome.reading, list(enumerate(self._written))
        owners: list[int | None] = [None] * len(text)
        for word in re.finditer(r"[^\W\d]\w*", text):
            place, access = next((pair for pair in waiting if pair[1].name == word[0]), (0, None))
            if access is None or (access.subscripts and text[word.end() : word.end() + 1] != "("):
                continue
            if (outer := owners[word.start()]) is not None and not _holds(self._written[outer - self._base], access):
                continue
            waiting.remove((place, access))
            end = _past_brackets(text, word.end()) if access.subscripts else word.end()
            owners[word.start() : end] = [self._base + place] * (end - word.start())
        runs = groupby(zip(text, owners, strict=True), key=itemgetter(1))
        return [("".join(letter for letter, _ in run), link) for link, run in runs]


def _holds(outer: syntax.Access, inner: syntax.Access) -> bool:
    return outer.span.start < inner.span.start < outer.span.end


def _past_brackets(text: str, start: int) -> int:
    depth = 0
    for at in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[at], 0)
        if not depth:
            return at + 1
    return len(text)
