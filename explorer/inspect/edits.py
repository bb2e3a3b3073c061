"""A program's text with another format, schedule or name in it."""

import re
from collections.abc import Iterable

from explorer.inspect import text
from explorer.language import syntax


def with_format(program: syntax.Program, name: str, spelling: str) -> str:
    """With no spelling, the tensor has no format."""
    source, own = program.source, [directive.span for directive in program.formats if directive.name == name]
    if not spelling:
        for span in reversed(own):
            label = re.search(r"[^\s,;:]+\s*:\s*$", text.code(source)[: span.start])
            source = text.without_item(source, label.start() if label else span.start, span.end)
        return source
    if own:
        return text.changed(source, [(own[-1].start, own[-1].end, spelling)])
    if program.formats:
        end = program.formats[-1].span.end
        return text.changed(source, [(end, end, f", {name}: {spelling}")])
    return f"format {name}: {spelling}\n{source}"


def rescheduled(statement: syntax.Statement, schedule: str) -> str:
    """The program, with this schedule in place of the statement's."""
    source, end = statement.span.source, statement.span.end
    for command in reversed(statement.schedule):
        lead = re.search(r"([;\n]\s*schedule\s+|,\s*)?\Z", source[: command.span.start])
        source = source[: lead.start() if lead else command.span.start] + source[command.span.end :]
    if comment := re.match(r"[ \t]*#.*", source[end:]):
        end += comment.end()
    line = source[: statement.span.start].rpartition("\n")[2]
    indent = line[: len(line) - len(line.lstrip())]
    return source[:end] + f"\n{indent}schedule {schedule}" * bool(schedule) + source[end:]


def renamed(source: str, old: str, new: str, starts: Iterable[int] | None = None) -> str:
    """Everywhere but in comments, or only where the name `starts` at these offsets."""
    found = (match.start() for match in re.finditer(rf"(?<![\w.]){re.escape(old)}(?!\w)", text.code(source)))
    return text.changed(source, [(at, at + len(old), new) for at in (found if starts is None else starts)])
