"""BSR: CSR over blocks, and each block whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.errors import TensorError
from explorer.storage import memory
from explorer.storage.layouts.layout import Blank, Cells, Entries, Layout, Levels, arrays
from explorer.storage.levels import COMPRESSED, DENSE
from explorer.storage.levels.kind import Level


@dataclass(frozen=True)
class Blocks(Layout):
    """Maps (i, j) to (i // height, j // width, i % height, j % width), in the levels `dsdd`.

    Slot `width * p + k` is column `k` of block `p`.
    """

    height: int
    width: int

    contract = "{0}_pos and {0}_crd count blocks, and {0}_vals holds each block row by row."

    def __str__(self) -> str:
        return f"bsr({self.height}, {self.width})"

    @property
    def transposed(self) -> Layout:
        return Blocks(self.width, self.height)

    def require_fit(self, shape: Sequence[int]) -> None:
        if shape[0] % self.height or shape[1] % self.width:
            raise TensorError(
                f"Blocks of {self.height} x {self.width} do not divide a matrix of {shape[0]} x {shape[1]}.",
                fix="Choose a block whose sides divide the matrix's, or use csr.",
            )

    def levels(self, shape: Sequence[int], pos: np.ndarray, crd: np.ndarray) -> Levels:
        rows, *inside = (Level(DENSE.letter, n, None, None) for n in (shape[0] // self.height, self.height, self.width))
        return rows, Level(COMPRESSED.letter, shape[1] // self.width, pos, crd), *inside

    def pack(self, entries: Entries) -> tuple[Levels, np.ndarray]:
        self.require_fit(entries.shape)
        down, across = entries.shape[0] // self.height, entries.shape[1] // self.width
        memory.require(16 * down, f"A dense level of {down:,} positions")
        (rows, row_in), (columns, column_in) = (
            np.divmod(own.astype(np.int64), side)
            for own, side in ((entries.rows, self.height), (entries.columns, self.width))
        )
        order = (
            np.argsort(rows * across + columns, kind="stable") if down * across < 2**63 else np.lexsort((columns, rows))
        )
        rows, columns, opens = rows[order], columns[order], np.ones(len(order), bool)
        opens[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
        pos, crd = np.zeros(down + 1, entries.index_dtype), columns[opens].astype(entries.index_dtype)
        np.cumsum(np.bincount(rows[opens], minlength=down), out=pos[1:])
        values = self._padded(entries, len(crd) * self.height * self.width, len(crd), entries.fill)
        places = ((np.cumsum(opens) - 1) * self.height + row_in[order]) * self.width + column_in[order]
        values[places] = entries.values[order]
        return self.levels(entries.shape, pos, crd), values

    def blank(self, shape: Sequence[int], entries: int, array: Blank) -> Levels:
        return self.levels(shape, array(shape[0] // self.height + 1), array(entries // (self.height * self.width)))

    def cells(self, shape: Sequence[int], levels: Levels, values: np.ndarray, places: np.ndarray) -> Cells:
        (pos, crd), (above, column_in) = arrays(levels[1]), np.divmod(places, self.width)
        blocks, row_in = np.divmod(above, self.height)
        rows = (pos.searchsorted(blocks.astype(pos.dtype), "right") - 1) * self.height + row_in
        return Cells(rows, crd[blocks].astype(np.int64) * self.width + column_in, np.ones(len(places), bool))

    def count(self, shape: Sequence[int], levels: Levels, values: np.ndarray) -> int:
        return len(values)

    def places(self, levels: Levels, row: int, first: int, end: int) -> np.ndarray:
        pos, crd = arrays(levels[1])
        start, stop = pos[row // self.height :][:2].tolist()
        blocks = start + np.arange(*crd[start:stop].searchsorted([first // self.width, -(-end // self.width)]))
        inside = np.arange(self.width)
        columns = crd[blocks, None].astype(np.int64) * self.width + inside
        places = (blocks[:, None] * self.height + row % self.height) * self.width + inside
        return places[(columns >= first) & (columns < end)]

    def trail(self, levels: Levels, place: int) -> list[int]:
        block = place // (self.height * self.width)
        return [int(arrays(levels[1])[0].searchsorted(block, "right")) - 1, block, place // self.width, place]

    def column(self, levels: Levels, row: int, slot: int) -> int:
        return arrays(levels[1])[1].item(slot // self.width) * self.width + slot % self.width
