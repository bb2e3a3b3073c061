"""Levels that give every parent the same number of positions, `pos[0]`, some of which are padding.

They have no letter in a format: only a layout, which knows what their padding is, builds them. As in `Kind`, their
methods serve for numbers and for the compiler's variables alike.
"""

from typing import Any

PADDING = -1  # the coordinate of an unused slot


class Slots:
    """`crd` has the sorted coordinates of each parent, and then padding."""

    letter = "f"

    @staticmethod
    def children(level: Any, first: Any, last: Any) -> tuple[Any, Any]:
        return first * level.pos[0], last * level.pos[0]


class Strips:
    """Each parent holds every coordinate below `pos[0]`, in the strip of values that its `crd` names."""

    letter = "r"

    @staticmethod
    def locate(level: Any, strip: Any, coordinate: Any) -> Any:
        """The strip's number must have 64 bits."""
        return strip * level.pos[0] + coordinate
