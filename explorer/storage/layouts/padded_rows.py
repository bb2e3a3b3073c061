"""ELL: the same number of slots for each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.storage import memory
from explorer.storage.layouts.layout import Blank, Cells, Entries, Layout, Levels, arrays
from explorer.storage.levels import DENSE
from explorer.storage.levels.kind import Level
from explorer.storage.levels.padded import PADDING, Slots


@dataclass(frozen=True)
class PaddedRows(Layout):
    """A row has as many slots as the longest row has entries. A slot is also the place of its value."""

    contract = "Each row of {0} has {0}_slots[0] slots, of which the unused ones come last and have the column -1."

    def __str__(self) -> str:
        return "ell"

    def pack(self, entries: Entries) -> tuple[Levels, np.ndarray]:
        height = entries.shape[0]
        memory.require(16 * height, f"A dense level of {height:,} positions")
        counts = np.bincount(entries.rows, minlength=height)
        slots = int(counts.max(initial=0))
        values = self._padded(entries, height * slots, height * slots)
        crd = np.full(len(values), PADDING, entries.index_dtype)
        used = (np.arange(slots) < counts[:, None]).ravel()
        crd[used], values[used] = entries.columns, entries.values
        return _levels(entries.shape, np.array([slots], entries.index_dtype), crd), values

    def blank(self, shape: Sequence[int], entries: int, array: Blank) -> Levels:
        return _levels(shape, array(1), array(entries))

    def cells(self, shape: Sequence[int], levels: Levels, values: np.ndarray, places: np.ndarray) -> Cells:
        slots, crd = arrays(levels[1])
        return Cells(places // max(slots.item(), 1), columns := crd[places], columns != PADDING)

    def count(self, shape: Sequence[int], levels: Levels, values: np.ndarray) -> int:
        return int(np.count_nonzero(arrays(levels[1])[1] != PADDING))

    def places(self, levels: Levels, row: int, first: int, end: int) -> np.ndarray:
        start, stop = Slots.children(levels[1], np.int64(row), np.int64(row + 1))
        own = arrays(levels[1])[1][start:stop]
        return start + np.flatnonzero((own >= first) & (own < end))

    def trail(self, levels: Levels, place: int) -> list[int]:
        return [place // arrays(levels[1])[0].item(), place]

    def column(self, levels: Levels, row: int, slot: int) -> int:
        return arrays(levels[1])[1].item(slot)


def _levels(shape: Sequence[int], slots: np.ndarray, crd: np.ndarray) -> Levels:
    return Level(DENSE.letter, shape[0], None, None), Level(Slots.letter, shape[1], slots, crd)
