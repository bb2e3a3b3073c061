"""Groups lines by their indentation into the bodies of loops, and gives each directive to its statement."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from explorer.errors import TensorError
from explorer.language.syntax import limits
from explorer.language.syntax.phrases import Phrase
from explorer.language.syntax.python_lines import LOOPS

PROGRAM_WIDE = "format", "fill", "return", "device"  # directives
_SAME_LINE = -1  # the indentation of a body that follows its colon


@dataclass
class Block:
    """A statement or the head of a loop, with the directives below it."""

    line: Phrase
    below: list[Phrase] = field(default_factory=list)
    body: list[Block] = field(default_factory=list)


@dataclass
class _Open:
    block: Block
    indent: int
    inner: int | None = None


def blocks(lines: Iterable[Phrase]) -> list[Block]:
    """Outside loops, indentation means nothing. Nor does that of a directive, unless it would return early."""
    top: list[Block] = []
    opened: list[_Open] = []
    last, count, end = None, 0, 0
    for line in lines:
        source, start = line.span.source, line.span.start
        text = source[source.rfind("\n", 0, start) + 1 : start]
        indent, starts = len(text[: len(text) - len(text.lstrip())].expandtabs()), "\n" in source[end:start]
        end = line.span.end
        if line.kind == "directive":
            if line.word == "return" and opened and starts and indent > opened[0].indent:
                raise TensorError("A loop cannot return early.", line.span, "Put the return after it, unindented.")
            if line.word not in PROGRAM_WIDE:
                _above(last, line).below.append(line)
            continue
        limits.require(count := count + 1, limits.STATEMENTS, "program", "statements or more", line.span, "Split it.")
        while starts and opened and opened[-1].inner is not None and indent <= opened[-1].indent:
            opened.pop()
        if opened:
            _join(opened[-1], line, indent if starts else None)
        (opened[-1].block.body if opened else top).append(last := Block(line))
        if line.kind in LOOPS:
            opened.append(_Open(last, indent))
            limits.require(len(opened), limits.LOOPS, "program", "nested loops", line.span, "Loop in Python.")
    if opened and not opened[-1].block.body:
        raise _empty(opened[-1].block.line)
    return top


def _above(block: Block | None, directive: Phrase) -> Block:
    if block is None or block.line.kind == "for":
        message = f"{directive.word} applies to the statement above it, and there is none."
        raise TensorError(message, directive.span, "Move it below its statement.")
    return block


def _join(loop: _Open, line: Phrase, indent: int | None) -> None:
    """`indent` is None if the line follows another without a break."""
    if loop.inner is None:
        if indent is not None and indent <= loop.indent:
            raise _empty(loop.block.line)
        loop.inner = _SAME_LINE if indent is None else indent
    elif indent not in (None, loop.inner):
        fix = "Line it up with the rest of the loop's body, or with the loop's head to come after it."
        raise TensorError("This line's indentation matches no loop.", line.span, fix)


def _empty(head: Phrase) -> TensorError:
    return TensorError("This loop has no body.", head.span, "Put its statements on indented lines below it.")
