"""From text to tokens, and from those to one phrase for each line."""

from __future__ import annotations

import unicodedata
from functools import cache
from importlib.resources import files
from itertools import takewhile

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from explorer.errors import Span, TensorError
from explorer.language.syntax import habits, limits, python_lines
from explorer.language.syntax.phrases import Phrase

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LABELLED = ("name", "value", "number", "binary", "unary", "attribute", "assignment", "directive")


@cache
def _lark() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, start="program", parser="lalr", lexer="basic", keep_all_tokens=True, postlex=_Comments())


class _Comments:
    """Has Lark hand over comments, which no rule uses, so that an unclosed one can be reported."""

    always_accept = ("COMMENT",)

    def process(self, stream: object) -> object:
        return stream


def _span(token: Token, source: str) -> Span:
    return Span(token.start_pos or 0, token.end_pos or 0, source)


def spelling(token: str) -> str:
    """A name as Python stores it, so that the micro sign and the letter mu are one name."""
    return unicodedata.normalize("NFKC", token).removeprefix("$")


def _check_name(token: Token, source: str) -> None:
    name = token.removeprefix("$")
    if not name.isidentifier():
        bad = next(at for at, letter in enumerate(name) if not ("_" * bool(at) + letter).isidentifier())
        start = _span(token, source).end - len(name) + bad
        raise habits.character(Span(start, start + 1, source))


def tokens(source: str) -> list[Token]:
    """The tokens that count, with balanced brackets and directives marked."""
    if not isinstance(source, str):
        raise TensorError(f"A program is a string, not {type(source).__name__}.", fix='Write "y(i) = A(i, j) * x(j)".')
    limits.require(len(source), limits.CHARACTERS, "program", "characters", None, "Pass long lists as arrays.")
    try:
        return _tokens(source)
    except TensorError as error:
        raise python_lines.explained(error, source) from None


def _tokens(source: str) -> list[Token]:
    kept: list[Token] = []
    opened: list[Token] = []
    try:
        for token in _lark().lex(source):
            if token.type == "COMMENT":
                if token.startswith("/*") and not token[2:].endswith("*/"):
                    raise TensorError("This comment is never closed.", _span(token, source), "End it with */.")
                continue
            if opened and token.value == "\n":
                continue
            if token.type in ("NAME", "VALUE"):
                _check_name(token, source)
                if kept and kept[-1].value in habits.FORMS and (len(kept) == 1 or kept[-2].type == "END"):
                    kept[-1] = kept[-1].update("DIRECTIVE")
            elif token.value in _CLOSERS:
                opened.append(token)
                if len(opened) > limits.NESTING:
                    raise _too_deep(_span(token, source))
            elif token.value in _CLOSERS.values():
                if not opened:
                    raise TensorError(f"This {token} closes nothing.", _span(token, source), "Remove it.")
                if token.value != (closer := _CLOSERS[opened.pop().value]):
                    raise TensorError(f"A {closer} is due before this {token}.", _span(token, source), f"Add {closer}.")
            kept += _headed(kept, token) if token.value == ":" and not opened else [token]
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        raise habits.character(Span(start, start + 1, source)) from None
    if opened:
        last = opened[-1]
        raise TensorError(f"This {last} is never closed.", _span(last, source), f"Add the {_CLOSERS[last.value]}.")
    return kept


def _headed(kept: list[Token], colon: Token) -> list[Token]:
    """If the colon ends the head of a loop, this marks its words, and ends the line."""
    first = len(kept) - len(_last_line(kept))
    if not kept[first:] or kept[first].value not in python_lines.LOOPS:
        return [colon]
    kept[first] = kept[first].update(kept[first].upper())
    if kept[first].type == "FOR" and kept[first + 2 : first + 3] == ["in"]:
        kept[first + 2] = kept[first + 2].update("IN")
    return [colon.update("OPEN"), colon.update("END")]


def _last_line(stream: list[Token]) -> list[Token]:
    """Its tokens, the last one first."""
    return list(takewhile(lambda each: each.type != "END", reversed(stream)))


def _too_deep(span: Span) -> TensorError:
    return TensorError(f"Brackets and operators nest more than {limits.NESTING} deep here.", span, limits.SPLIT)


def _phrase(tree: Tree, source: str, depth: int) -> Phrase:
    own = [child for child in tree.children if isinstance(child, Token)]
    if depth > limits.NESTING and own:
        raise _too_deep(_span(own[0], source))
    parts = tuple(_phrase(child, source, depth + 1) for child in tree.children if isinstance(child, Tree))
    spans = [*(part.span for part in parts), *(_span(token, source) for token in own[:1] + own[-1:])]
    span = Span(min(s.start for s in spans), max(s.end for s in spans), source)
    kind = str(tree.data)
    word = spelling(own[-1 if kind == "attribute" else 0]) if kind in _LABELLED else ""
    return Phrase(kind, word, parts, span)


def _unexpected(earlier: list[Token], token: Token, source: str) -> TensorError:
    line = _last_line(earlier)
    before, found = _span(line[0], source) if line else None, None if token.type == "END" else _span(token, source)
    if line and line[-1].type == "DIRECTIVE":
        return habits.malformed(line[-1].value, found or before)
    if line and line[-1].type == "FOR" and all(each.type != "IN" for each in line):
        return python_lines.malformed_loop("for", found or before)
    return habits.misplaced(before, found, len(line) == 1)


def phrases(source: str) -> list[Phrase]:
    """One phrase for each statement, directive or head of a loop."""
    stream = tokens(source)
    parser = _lark().parse_interactive("")
    end = Token("END", "\n", start_pos=len(source), end_pos=len(source))
    for at, token in enumerate([*stream, end]):
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            raise python_lines.explained(_unexpected(stream[:at], token, source), source) from None
    program = parser.feed_eof()
    return [_phrase(line, source, 0) for line in program.children if isinstance(line, Tree)]
