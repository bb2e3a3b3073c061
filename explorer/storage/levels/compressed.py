"""A level that lists the coordinates under each parent in `crd`, and where each list starts in `pos`."""

from typing import Any

import numpy as np

from explorer.storage import validation
from explorer.storage.levels.kind import Descent, Kind, Level, Openers, Search


class Compressed(Kind):
    def children(self, level: Any, first: Any, last: Any) -> tuple[Any, Any]:
        return level.pos[first], level.pos[last]

    def parent(self, level: Any, position: Any, search: Search) -> Any:
        return search(position + 1) - 1

    def pack(self, above: Descent, column: np.ndarray, size: int, openers: Openers) -> tuple[Level, Descent]:
        new = openers()
        kept = slice(None) if new is None else np.flatnonzero(new)
        pos, crd = np.zeros(above.positions + 1, above.width), np.ascontiguousarray(column[kept], above.width)
        if above.parent is None:
            pos[1] = len(crd)
        else:
            np.cumsum(np.bincount(above.parent[kept], minlength=above.positions), out=pos[1:])
        below = Descent(above.width, len(crd), None if new is None else np.cumsum(new) - 1, kept)
        return Level(self.letter, size, pos, crd), below

    def unpack(self, level: Level, above: list[np.ndarray], index: np.dtype) -> list[np.ndarray]:
        assert level.pos is not None and level.crd is not None
        return [*(np.repeat(column, np.diff(level.pos)) for column in above), level.crd]

    def validate(self, name: str, level: Level) -> None:
        assert level.pos is not None and level.crd is not None
        validation.compressed(name, level.pos, level.crd, level.size)
