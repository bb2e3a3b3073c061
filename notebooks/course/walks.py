"""Two questions to ask of a trace."""

from typing import Any

import explorer

TOUCHES = ("read", "skip", "seek")


def touched(walk: explorer.Trace) -> int:
    """How many entries the kernel read, skipped or probed."""
    return sum(walk.counts[kind] for kind in TOUCHES)


def visits(walk: explorer.Trace, kind: str, *tensors: str) -> list[Any]:
    """The coordinates of these tensors' events of one kind, in order: numbers for a vector, and tuples otherwise."""
    if walk.truncated:
        raise ValueError("This walk is too long to list. Trace smaller operands.")
    found = [event.coords for event in walk.events if event.kind == kind and event.tensor in tensors]
    return [coords[0] if len(coords) == 1 else tuple(coords) for coords in found]
