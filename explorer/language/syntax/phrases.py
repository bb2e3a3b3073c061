"""A phrase: the shape of a part of a line, before any name has a meaning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from explorer.errors import Span


@dataclass(frozen=True)
class Phrase:
    """`kind` is a rule of the grammar, and `word` its name, number or operator. A call's first part is its head."""

    kind: str
    word: str
    parts: tuple[Phrase, ...]
    span: Span

    @property
    def text(self) -> str:
        return self.span.text

    @property
    def bare(self) -> Phrase:
        """Without the parentheses around it."""
        phrase = self
        while phrase.kind == "parentheses" and len(phrase.parts) == 1:
            phrase = phrase.parts[0]
        return phrase

    @property
    def head(self) -> str | None:
        """The name in `NAME(...)`."""
        return self.parts[0].word if self.kind == "call" and self.parts[0].kind == "name" else None

    def walk(self) -> Iterator[Phrase]:
        """The phrase and all beneath it, in source order."""
        yield self
        for part in self.parts:
            yield from part.walk()


def edited(span: Span, edits: Iterable[tuple[Span, str]]) -> str:
    """The span's text with parts of it replaced. The edits come in source order."""
    pieces, at = [], span.start
    for part, text in edits:
        pieces += [span.source[at : part.start], text]
        at = part.end
    return "".join([*pieces, span.source[at : span.end]])
