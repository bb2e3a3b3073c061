"""What every layout can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from explorer.storage import memory
from explorer.storage.levels.kind import Level

Levels = tuple[Level, ...]
Blank = Callable[[int], np.ndarray]  # an index array of this length


class Cells(NamedTuple):
    """Where some stored values stand in the matrix. Padding may stand outside it."""

    rows: np.ndarray
    columns: np.ndarray
    present: np.ndarray


class Entries(NamedTuple):
    """A matrix as unique entries, sorted by row and then by column."""

    shape: tuple[int, ...]
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    fill: Any
    index_dtype: np.dtype  # of the index arrays to build


@dataclass(frozen=True)
class Layout(ABC):
    """A map from the coordinates (i, j) of a matrix to the levels that store it.

    Each can list a row's entries in order, from a range of *slots*. So loops are planned for it as they are for CSR.
    """

    contract: ClassVar[str]  # what a kernel's arrays hold, with {0} for the matrix's name

    def require_fit(self, shape: Sequence[int]) -> None:  # noqa: B027
        """Raises a `TensorError` if no matrix of this shape can be stored."""

    @property
    def transposed(self) -> "Layout":
        return self

    @abstractmethod
    def pack(self, entries: Entries) -> tuple[Levels, np.ndarray]:
        """The levels and the values."""

    @abstractmethod
    def blank(self, shape: Sequence[int], entries: int, array: Blank) -> Levels:
        """Levels for about so many entries, with no data."""

    @abstractmethod
    def cells(self, shape: Sequence[int], levels: Levels, values: np.ndarray, places: np.ndarray) -> Cells:
        """For these places among the values."""

    @abstractmethod
    def count(self, shape: Sequence[int], levels: Levels, values: np.ndarray) -> int:
        """Of the entries that are present."""

    @abstractmethod
    def places(self, levels: Levels, row: int, first: int, end: int) -> np.ndarray:
        """The places of the values that stand in a row, from one column up to another."""

    @abstractmethod
    def trail(self, levels: Levels, place: int) -> list[int]:
        """The position in each level that leads to a value."""

    @abstractmethod
    def column(self, levels: Levels, row: int, slot: int) -> int:
        """That of a slot in a row."""

    def _padded(self, entries: Entries, count: int, indices: int, fill: Any = 0) -> np.ndarray:
        """Room for so many values, all padding so far, which come with so many indices."""
        each, width = entries.values.itemsize, entries.index_dtype.itemsize
        own = memory.in_units(len(entries.values) * (each + width))
        what = f"With its padding, {self} storage for {len(entries.values):,} entries, which take {own} without it,"
        memory.require(count * each + indices * width, what, "Use csr, which stores no padding.")
        return np.full(count, fill, entries.values.dtype) if fill != 0 else np.zeros(count, entries.values.dtype)


def arrays(level: Level) -> tuple[np.ndarray, np.ndarray]:
    assert level.pos is not None and level.crd is not None
    return level.pos, level.crd
