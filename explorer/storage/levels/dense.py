"""A level that holds every coordinate, and stores nothing."""

from typing import Any

import numpy as np

from explorer.storage import memory
from explorer.storage.levels.kind import Descent, Kind, Level, Openers, Search


class Dense(Kind):
    full = True

    def children(self, level: Any, first: Any, last: Any) -> tuple[Any, Any]:
        return first * level.size, last * level.size

    def parent(self, level: Any, position: Any, search: Search) -> Any:
        return position // level.size

    def coordinate(self, level: Any, position: Any) -> Any:
        return position - position // level.size * level.size

    def locate(self, level: Any, parent: Any, coordinate: Any) -> Any:
        return parent * level.size + coordinate

    def pack(self, above: Descent, column: np.ndarray, size: int, openers: Openers) -> tuple[Level, Descent]:
        positions = above.positions * size
        memory.require(positions * 16, f"A dense level of {positions:,} positions")
        parent = column if above.parent is None else above.parent.astype(np.int64) * size + column
        return Level(self.letter, size, None, None), above._replace(positions=positions, parent=parent)

    def unpack(self, level: Level, above: list[np.ndarray], index: np.dtype) -> list[np.ndarray]:
        parents = len(above[-1]) if above else 1
        steps = np.arange(level.size if parents else 0, dtype=index)
        return [*(np.repeat(column, level.size) for column in above), np.tile(steps, parents)]

    def validate(self, name: str, level: Level) -> None:
        """It has no array that could be damaged."""
