"""A level with one coordinate for each parent, in `crd`."""

from typing import Any

import numpy as np

from explorer.storage import validation
from explorer.storage.levels.kind import Descent, Kind, Level, Openers, Search


class Singleton(Kind):
    branches = False

    def children(self, level: Any, first: Any, last: Any) -> tuple[Any, Any]:
        return first, last

    def parent(self, level: Any, position: Any, search: Search) -> Any:
        return position

    def pack(self, above: Descent, column: np.ndarray, size: int, openers: Openers) -> tuple[Level, Descent]:
        return Level(self.letter, size, None, np.ascontiguousarray(column[above.kept], above.width)), above

    def unpack(self, level: Level, above: list[np.ndarray], index: np.dtype) -> list[np.ndarray]:
        assert level.crd is not None
        return [*above, level.crd]

    def validate(self, name: str, level: Level) -> None:
        assert level.crd is not None
        validation.in_range(name, "indices", level.crd, level.size)
