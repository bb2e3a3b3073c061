"""Small changes to a program's text that leave the rest of it, with its comments and spacing, as it was."""

import re
from collections.abc import Iterable

_COMMENT = re.compile(r"#[^\n]*|/\*.*?\*/", re.DOTALL)

Change = tuple[int, int, str]  # what takes the place of the characters from one offset up to another


def changed(source: str, changes: Iterable[Change]) -> str:
    for start, end, new in sorted(changes, reverse=True):
        source = source[:start] + new + source[end:]
    return source


def comments(source: str) -> list[str]:
    return _COMMENT.findall(source)


def code(source: str) -> str:
    """The text with spaces in place of its comments."""
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), source)


def with_line(source: str, line: str) -> str:
    end = len(source.rstrip())
    return changed(source, [(end, end, f"\n{line}")])


def without_item(source: str, start: int, end: int) -> str:
    """Takes an item out of a list, with its comma. A directive goes with its last item."""
    bare = code(source)
    before = bare[:start].rstrip()
    if before.endswith(","):
        return changed(source, [(len(before) - 1, len(before), ""), (len(source[:start].rstrip(" \t")), end, "")])
    comma = re.compile(r"\s*,").match(bare, end)
    if comma and (before.endswith("(") or not re.match(r"[^\S\n]*(;|\n|$)", bare[comma.end() :])):
        return changed(source, [(start, end, ""), (comma.end() - 1, _past_spaces(source, comma.end()), "")])
    word = len(before.rstrip("abcdefghijklmnopqrstuvwxyz"))
    parts = [(word, _past_spaces(source, len(before)), ""), (start, end, "")]
    return _closed_up(changed(source, [*parts, *([(comma.end() - 1, comma.end(), "")] if comma else [])]), word)


def _past_spaces(source: str, at: int) -> int:
    return len(source) - len(source[at:].lstrip(" \t"))


def _closed_up(source: str, at: int) -> str:
    """Removes the empty line, or the spare semicolon, that a directive has left here."""
    before, after = source[:at].rstrip(" \t"), source[at:].lstrip(" \t")
    if after.startswith(";"):
        return source[:at] + after[1:].lstrip(" \t")
    if before.endswith(";"):
        return before[:-1] + source[at:]
    if before.endswith("\n") and after[:1] in ("", "\n"):
        return before[:-1] + after
    return source[:at] + after if before else after.removeprefix("\n")
