"""The line of a stage's C to light for a step that has none of its own."""

import re
from collections.abc import Sequence

from explorer.inspect.records import Event, Stage


class CodeLines:
    def __init__(self, stage: Stage, code: Sequence[str]) -> None:
        first, last = stage.lines
        self._lines = dict(enumerate(code[max(first - 1, 0) : last], first))
        self._body = next((number + 1 for number, text in self._lines.items() if text.endswith(") {")), first)
        self._descents: dict[tuple[str, int], int] = {}

    def of(self, event: Event) -> int:
        """Going down a level often takes no line of its own, so it is shown where the tensor is next looked at."""
        if event.kind != "enter":
            return event.line
        if (key := (event.tensor, event.line)) not in self._descents:
            name = re.escape(event.tensor)
            uses = re.compile(rf"\b{name}\d*_(pos|crd|vals)\d*\[|\b{name}\d*_row\d* = |run_end\({name}\d*_crd")
            leaves = re.compile(r"(break|continue);$")
            later = ((n, text) for n, text in self._lines.items() if n >= max(event.line, self._body))
            self._descents[key] = next(
                (n for n, text in later if uses.search(text) and not leaves.search(text)), key[1]
            )
        return self._descents[key]
