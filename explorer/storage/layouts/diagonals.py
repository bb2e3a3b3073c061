"""DIA: a list of offsets, and a strip of values for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.errors import TensorError
from explorer.storage.layouts.layout import Blank, Cells, Entries, Layout, Levels, arrays
from explorer.storage.levels import COMPRESSED
from explorer.storage.levels.kind import Level
from explorer.storage.levels.padded import Strips


@dataclass(frozen=True)
class Diagonals(Layout):
    """Maps (i, j) to (j - i, j). The first level has the sorted offsets, and a slot is one of those. A zero is absent.

    The strips may lie in any order, and among unused ones, so SciPy's values are never moved.
    """

    contract = (
        "{0} has {0}_pos[1] diagonals. Diagonal p has column j at {0}_vals[{0}_strips[p] * {0}_strip_length[0] + j]."
        " A zero is absent."
    )

    def __str__(self) -> str:
        return "dia"

    def levels(self, shape: Sequence[int], offsets: np.ndarray, strips: np.ndarray, length: int) -> Levels:
        pos, lengths = np.array([0, len(offsets)], offsets.dtype), np.array([length], offsets.dtype)
        diagonals = Level(COMPRESSED.letter, max(shape[0] + shape[1] - 1, 0), pos, offsets)
        return diagonals, Level(Strips.letter, shape[1], lengths, strips)

    def pack(self, entries: Entries) -> tuple[Levels, np.ndarray]:
        kept, length = entries.values != 0, entries.shape[1]
        if entries.fill != 0 and not kept.all():
            raise TensorError(
                f"In dia a zero is absent, so the stored zeros of this matrix would become its fill, {entries.fill}.",
                fix="Use ell or csr, which can store a zero.",
            )
        columns = entries.columns[kept].astype(np.int64)
        offsets, strips = np.unique(columns - entries.rows[kept], return_inverse=True)
        values = self._padded(entries, len(offsets) * length, len(offsets))
        values[strips * length + columns] = entries.values[kept]
        order = np.arange(len(offsets), dtype=entries.index_dtype)
        return self.levels(entries.shape, offsets.astype(entries.index_dtype), order, length), values

    def blank(self, shape: Sequence[int], entries: int, array: Blank) -> Levels:
        count = entries // max(shape[1], 1)
        return self.levels(shape, array(count), array(count), shape[1])

    def cells(self, shape: Sequence[int], levels: Levels, values: np.ndarray, places: np.ndarray) -> Cells:
        offsets, (lengths, strips) = arrays(levels[0])[1], arrays(levels[1])
        length = max(lengths.item(), 1)
        by_strip = np.full(len(values) // length, -shape[0], np.int64)  # An unused strip lies below the matrix.
        if len(by_strip):
            by_strip[strips] = offsets
        own, columns = np.divmod(places, length)
        rows = columns - by_strip[own]
        return Cells(rows, columns, (rows >= 0) & (rows < shape[0]) & (columns < shape[1]) & (values[places] != 0))

    def count(self, shape: Sequence[int], levels: Levels, values: np.ndarray) -> int:
        offsets, (lengths, strips) = arrays(levels[0])[1], arrays(levels[1])
        length = lengths.item()
        return sum(
            int(np.count_nonzero(values[strip * length :][max(offset, 0) : min(shape[0] + offset, shape[1], length)]))
            for offset, strip in zip(offsets.tolist(), strips.tolist(), strict=True)
        )

    def places(self, levels: Levels, row: int, first: int, end: int) -> np.ndarray:
        offsets, (lengths, strips) = arrays(levels[0])[1], arrays(levels[1])
        slots = np.arange(*offsets.searchsorted([first - row, min(end, lengths.item()) - row]))
        return Strips.locate(levels[1], strips[slots].astype(np.int64), offsets[slots].astype(np.int64) + row)

    def trail(self, levels: Levels, place: int) -> list[int]:
        lengths, strips = arrays(levels[1])
        return [int(np.argmax(strips == place // lengths.item())), place]

    def column(self, levels: Levels, row: int, slot: int) -> int:
        return arrays(levels[0])[1].item(slot) + row
