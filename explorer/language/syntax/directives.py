"""Reads the parts of each directive."""

import difflib
import re

from explorer.errors import Span, TensorError
from explorer.language import syntax
from explorer.language.syntax import habits, subscripts
from explorer.language.syntax.context import Context, Known, is_identifier
from explorer.language.syntax.expressions import expression
from explorer.language.syntax.phrases import Phrase


def names(line: Phrase) -> tuple[syntax.Name, ...]:
    for part in line.parts:
        if part.kind != "name":
            raise habits.malformed(line.word, part.span)
    return tuple(syntax.Name(part.word, part.span) for part in line.parts)


def device(line: Phrase) -> syntax.Name:
    first, *others = names(line)
    if others:
        raise TensorError("A program runs on one device.", others[0].span, f"Write device {first.name}.")
    if first.name not in syntax.DEVICES:
        word = first.name.lower()
        meant = ["cuda"] if word == "gpu" else difflib.get_close_matches(word, syntax.DEVICES, 1)
        fix = f"Write device {meant[0]}." if meant else f"Use one of {', '.join(syntax.DEVICES)}."
        raise TensorError(f"There is no device {first.name}.", first.span, fix)
    return first


def formats(line: Phrase) -> list[syntax.FormatDirective]:
    """The commas of a mode order part it like those between tensors, so a lone number joins the format before it."""
    found: list[syntax.FormatDirective] = []
    for part in line.parts:
        kinds = [piece.kind for piece in part.parts] if part.kind == "slice" else []
        if kinds in (["name", "colon", "name"], ["name", "colon", "name", "colon", "number"]):
            name, start = part.parts[0].word, part.parts[2].span.start
            spelling = ":".join(piece.word for piece in part.parts[2::2])
        elif kinds == ["name", "colon", "call"] and (part.parts[2].head or "").lower() == "bsr":
            name, (_, *sides), start = part.parts[0].word, part.parts[2].parts, part.parts[2].span.start
            spelling = f"bsr({', '.join(side.word if side.kind == 'number' else '?' for side in sides)})"
        elif part.kind == "number" and found and ":" in found[-1].spelling:
            last = found.pop()
            name, start, spelling = last.name, last.span.start, f"{last.spelling},{part.word}"
        else:
            raise habits.malformed("format", part.span)
        found.append(syntax.FormatDirective(name, spelling, Span(start, part.span.end, part.span.source)))
    return found


def pair(directive: str, part: Phrase) -> tuple[Phrase, Phrase]:
    """The two sides of `name: value`."""
    match part:
        case Phrase("slice", _, (name, Phrase("colon"), value)) if is_identifier(name) and value.kind != "colon":
            return name, value
    raise habits.malformed(directive, part.span)


def fill(part: Phrase, known: Known) -> syntax.FillDirective:
    name, given = pair("fill", part)
    value = expression(given, Context(known))
    for node in syntax.walk(value):
        if not isinstance(node, syntax.Literal | syntax.Name | syntax.Shape | syntax.Apply):
            raise TensorError("A fill is one number.", node.span, habits.NAME_IT)
    return syntax.FillDirective(name.word, value, part.span)


def sweep(part: Phrase) -> syntax.Sweep:
    index = part.parts[1] if part.head == "reversed" and len(part.parts) == 2 else part
    if downward := re.fullmatch(r"reverse\((\w+)\)|(\w+)\(::-1\)", part.text):
        fix = f"Write reversed({downward[1] or downward[2]})."
        raise TensorError("A sweep runs downwards under reversed.", part.span, fix)
    if not is_identifier(index):
        raise habits.malformed("sweep", part.span)
    return syntax.Sweep(syntax.Index(index.word, index.span), index is not part, part.span)


def command(part: Phrase, known: Known) -> syntax.Command:
    if not part.head:
        raise habits.malformed("schedule", part.span)
    arguments = []
    for argument in part.parts[1:]:
        key, value = argument.parts if argument.kind == "keyword" else (None, argument)
        if key and key.kind != "name":
            raise habits.malformed("schedule", key.span)
        read = subscripts.integer(value, Context(known))
        arguments.append(syntax.Argument(key.word if key else None, read, argument.span))
    return syntax.Command(part.head, tuple(arguments), part.span)
