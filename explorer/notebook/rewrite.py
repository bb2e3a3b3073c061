"""Edits to a program's text: another window, format, loop order or tile size. Each touches only its own span."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from explorer.inspect import text
from explorer.inspect.edits import with_format as with_format
from explorer.language import syntax
from explorer.runtime.runner import load

Names = Mapping[str, Any]
Bounds = Sequence[str | None]  # a start, a stop and a step, each None if it is left out


def parsed(source: str, names: Names) -> syntax.Program:
    return load(source, names).program


def windows(program: syntax.Program) -> list[syntax.Window]:
    """In the order they are written."""
    nodes = (node for statement in program.statements for node in syntax.walk(statement))
    return sorted((node for node in nodes if isinstance(node, syntax.Window)), key=lambda node: node.span.start)


def parts_of(window: syntax.Window) -> tuple[syntax.Expr | None, ...]:
    return window.lo, window.hi, window.step


def with_windows(program: syntax.Program, bounds: Mapping[int, Bounds]) -> str:
    """`bounds` is for windows by their number."""
    changes: list[text.Change] = []
    for number, window in enumerate(windows(program)):
        if number not in bounds:
            continue
        pairs = list(zip(parts_of(window), bounds[number], strict=True))
        if all((old is None) == (new is None) for old, new in pairs):
            changes += [(old.span.start, old.span.end, new) for old, new in pairs if old and new]
        else:
            parts = [new or "" for _, new in pairs[: 2 if bounds[number][2] is None else 3]]
            changes.append((window.index.span.end, window.span.end, f"({(', ' if all(parts) else ':').join(parts)})"))
    return text.changed(program.source, changes)


def formats_of(program: syntax.Program) -> dict[str, str]:
    return {directive.name: directive.spelling for directive in program.formats}


def returning(program: syntax.Program, names: Sequence[str]) -> str:
    """The program with these results, if there are any, as its outputs."""
    if not names or set(names) == set(program.outputs):
        return program.source
    if program.returns:
        return text.changed(
            program.source, [(program.returns[0].span.start, program.returns[-1].span.end, ", ".join(names))]
        )
    return text.with_line(program.source, f"return {', '.join(names)}")


def schedule_of(statement: syntax.Statement) -> list[str]:
    return [command.span.text for command in statement.schedule]


def directives_of(statement: syntax.Statement) -> dict[str, str]:
    """The line of each directive that applies to one statement; it is empty where there is none."""
    lists = {
        "range": [given.span.text for given in statement.ranges],
        "pad": [pad.name for pad in statement.pads],
        "sweep": [sweep.span.text for sweep in statement.sweeps],
        "schedule": schedule_of(statement),
    }
    return {word: f"{word} {', '.join(items)}" if items else "" for word, items in lists.items()}


def reorder_of(program: syntax.Program) -> syntax.Command | None:
    """The last statement's final word on its loop order."""
    return next((command for command in program.statements[-1].schedule[::-1] if command.name == "reorder"), None)


def with_order(program: syntax.Program, order: str) -> str:
    """With no order, the planner chooses."""
    source, command = program.source, reorder_of(program)
    if command is None:
        return _with_command(program, f"reorder({order})", None) if order else source
    if not order:
        return text.without_item(source, command.span.start, command.span.end)
    indices = order.split(", ")
    if len(indices) != len(command.arguments):
        return text.changed(source, [(command.span.start, command.span.end, f"reorder({order})")])
    spans = (argument.span for argument in command.arguments)
    return text.changed(source, [(span.start, span.end, index) for span, index in zip(spans, indices, strict=True)])


def tiles_of(program: syntax.Program) -> dict[str, tuple[syntax.Command, syntax.Argument]]:
    """Where the last statement gives each index a tile size."""
    commands = (command for command in program.statements[-1].schedule if command.name == "tile")
    return {given.keyword: (command, given) for command in commands for given in command.arguments if given.keyword}


def with_tile(program: syntax.Program, index: str, size: int) -> str:
    """A size of 0 leaves the loop whole."""
    source, tiles = program.source, tiles_of(program)
    if index in tiles:
        command, argument = tiles[index]
        if size:
            return text.changed(source, [(argument.value.span.start, argument.value.span.end, str(size))])
        span = (argument if len(command.arguments) > 1 else command).span
        return text.without_item(source, span.start, span.end)
    if not size:
        return source
    if not tiles:
        return _with_command(program, f"tile({index}={size})", reorder_of(program))
    end = max(argument.span.end for _, argument in tiles.values())
    return text.changed(source, [(end, end, f", {index}={size}")])


def _with_command(program: syntax.Program, command: str, after: syntax.Command | None) -> str:
    """Adds to the last statement's schedule: after this command, or else first."""
    schedule = program.statements[-1].schedule
    if not schedule:
        return text.with_line(program.source, f"{_indent(program)}schedule {command}")
    at, new = (after.span.end, f", {command}") if after else (schedule[0].span.start, f"{command}, ")
    return text.changed(program.source, [(at, at, new)])


def _indent(program: syntax.Program) -> str:
    """That of the last statement, if it is in a loop that ends the text."""
    line = program.source[: program.statements[-1].span.start].rpartition("\n")[2]
    inside = isinstance(program.body[-1], syntax.Loop) and not program.returns
    return line[: len(line) - len(line.lstrip())] if inside else ""


def overridden(source: str, directives: str, names: Names) -> str:
    """The program and these directives, whose formats, schedule and device take the place of its own."""
    if re.search(r"(^|[;\n])\s*device\s", directives) and (own := parsed(source, names).device):
        source = text.without_item(source, own.span.start, own.span.end)
    if re.search(r"(^|[;\n])\s*schedule\s", directives):
        for command in reversed(parsed(source, names).statements[-1].schedule):
            source = text.without_item(source, command.span.start, command.span.end)
    for line in re.findall(r"\bformat\s([^;\n]*)", directives):
        for name in re.findall(r"(\w+)\s*:", line):
            source = with_format(parsed(source, names), name, "")
    return text.with_line(source.rstrip(), directives)
