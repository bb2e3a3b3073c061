"""What every kind of level can do.

The methods on positions use only arithmetic and subscripts. Given a `Level` and integers they compute the answer, and
given the compiler's variables they build the code for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np


class Level(NamedTuple):
    """A dense level has no arrays, a compressed one both, and a singleton only `crd`."""

    kind: str
    size: int
    pos: np.ndarray | None
    crd: np.ndarray | None


class Descent(NamedTuple):
    """Sorted, unique entries, part of the way down the levels that are being built from them."""

    width: np.dtype  # of the index arrays
    positions: int = 1  # in the level above
    parent: np.ndarray | None = None  # each entry's position there; None at the root, or if each has its own
    kept: np.ndarray | slice = slice(None)  # the entries that open a position


Openers = Callable[[], np.ndarray | None]  # which entries start a new position in this level; None if all do
Search = Callable[[Any], Any]  # the first place in a level's `pos` whose value is at least this


@dataclass(frozen=True)
class Kind(ABC):
    """A level that is not `unique` may hold a coordinate several times under one parent."""

    letter: str
    unique: bool = True

    full: ClassVar[bool] = False  # It holds every coordinate, and can `locate`. Any other is sought in its sorted crd.
    branches: ClassVar[bool] = True  # Otherwise each parent has one child, and a walk takes a run of parents at once.

    @abstractmethod
    def children(self, level: Any, first: Any, last: Any) -> tuple[Any, Any]:
        """Iterate: the range of positions under the parents in `[first, last)`."""

    @abstractmethod
    def parent(self, level: Any, position: Any, search: Search) -> Any:
        """The position above this one."""

    def coordinate(self, level: Any, position: Any) -> Any:
        return level.crd[position]

    def locate(self, level: Any, parent: Any, coordinate: Any) -> Any:
        """The position of a coordinate, without a search."""
        raise TypeError(f"a level of kind {self.letter} is searched")

    @abstractmethod
    def pack(self, above: Descent, column: np.ndarray, size: int, openers: Openers) -> tuple[Level, Descent]:
        """Builds the level from the coordinates that a kernel appended, one for each entry."""

    @abstractmethod
    def unpack(self, level: Level, above: list[np.ndarray], index: np.dtype) -> list[np.ndarray]:
        """From the coordinates of each position in the level above, those of each position here."""

    @abstractmethod
    def validate(self, name: str, level: Level) -> None:
        """Raises a `TensorError` if walking the level would read out of bounds."""
