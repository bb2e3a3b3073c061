"""The storage of a BSR, DIA or ELL matrix as tables of values, with the padding in outline."""

import numpy as np

from explorer import english
from explorer.storage.layouts import Blocks, Diagonals
from explorer.storage.layouts.layout import arrays
from explorer.storage.packed import Packed
from explorer.views import layouts, words
from explorer.views.sheet import Sheet, text_width, tint

# The picture has no background, so its colours must read on a light page and on a dark one.
GREY, BLUE, GREEN = "#808690", "#3b78e7", "#14946f"
_LINES, _SIDE = 10, 6  # of a table at most, and of a block's side
_TOP, _HIGH = 36, 17  # pixels


def height(matrix: Packed) -> int:
    """In pixels."""
    layout = layouts.of(matrix)
    if isinstance(layout, Blocks):
        return _TOP + _bands(matrix, layout) * _band_height(layout) + 26
    lines = len(arrays(matrix.levels[0])[1]) if isinstance(layout, Diagonals) else matrix.shape[0]
    return _TOP + min(lines, _LINES) * _HIGH + 26


def draw(sheet: Sheet, matrix: Packed, left: float) -> None:
    picture, layout = _Picture(sheet, matrix, left), layouts.of(matrix)
    if isinstance(layout, Blocks):
        picture.blocks(layout)
    elif isinstance(layout, Diagonals):
        picture.diagonals()
    else:
        picture.padded_rows()


def _band_height(layout: Blocks) -> int:
    return min(layout.height, _SIDE) * _HIGH + 20


def _bands(matrix: Packed, layout: Blocks) -> int:
    """The rows of blocks that are drawn."""
    return min(matrix.levels[0].size, max(230 // _band_height(layout), 1))


class _Picture:
    def __init__(self, sheet: Sheet, matrix: Packed, left: float) -> None:
        self.sheet, self.matrix, self.left, self.room = sheet, matrix, left, sheet.width - left - 14
        texts = (words.number(value, 3) for value in matrix.values[:200])
        self.pitch = max([24, *(text_width(text, 9) + 7 for text in (*texts, str(matrix.shape[1])))])

    def blocks(self, layout: Blocks) -> None:
        sheet, (pos, crd), bands = self.sheet, arrays(self.matrix.levels[1]), _bands(self.matrix, layout)
        down, across = min(layout.height, _SIDE), min(layout.width, _SIDE)
        step = max(across * self.pitch, text_width(f"column {crd.max(initial=0)}", 9)) + 12
        self._heading("block row", self.left - 10, 1)
        self._heading("its blocks, by block column", self.left)
        for row in range(bands):
            top, own = _TOP - 4 + row * _band_height(layout), range(pos[row], pos[row + 1])
            sheet.text(self.left - 10, top + down * _HIGH / 2 + 4, str(row), 9, BLUE, 1)
            shown = own[: max(int(self.room // step), 1)]
            for number, block in enumerate(shown):
                x = self.left + number * step
                sheet.text(x, top - 3, f"column {crd[block]}", 9, BLUE)
                corner = block * layout.height * layout.width
                self._values(x, top + 4, corner + np.arange(down)[:, None] * layout.width + np.arange(across))
            if len(shown) < len(own):
                sheet.text(self.left + len(shown) * step - 6, top + down * _HIGH / 2, "…", 11, GREY)
        cut = f" Blocks are cut to {down} × {across}." * ((down, across) != (layout.height, layout.width))
        self._key(f"is padding, stored like any entry.{cut}", self.matrix.levels[0].size - bands, "block row")

    def diagonals(self) -> None:
        offsets, (lengths, strips) = arrays(self.matrix.levels[0])[1], arrays(self.matrix.levels[1])
        columns = np.arange(min(lengths.item(), int(self.room // self.pitch)))
        self._heading("offset", self.left - 10, 1)
        self._heading("values, by column", self.left)
        self._labels(offsets[:_LINES])
        for column in columns:
            self.sheet.text(self.left + (column + 0.5) * self.pitch, _TOP - 8, str(column), 9, GREY, 0.5)
        self._values(self.left, _TOP, strips[:_LINES, None].astype(np.int64) * lengths.item() + columns, lengths.item())
        self._key("is padding: outside the matrix, or a zero.", len(offsets) - _LINES, "diagonal")

    def padded_rows(self) -> None:
        (slots, crd), rows = arrays(self.matrix.levels[1]), np.arange(min(self.matrix.shape[0], _LINES))
        count = min(slots.item(), int((self.room - 24) / 2 // self.pitch))
        places, right = rows[:, None] * slots.item() + np.arange(count), self.left + max(count * self.pitch, 50) + 24
        self._heading("row", self.left - 10, 1)
        self._heading("columns", self.left)
        self._heading("values", right)
        self._labels(rows)
        self._table(self.left, _TOP, places, crd, BLUE, slots.item())
        self._values(right, _TOP, places, slots.item())
        self._key("is padding, which makes every row as long as the longest.", self.matrix.shape[0] - _LINES, "row")

    def _heading(self, text: str, x: float, align: float = 0) -> None:
        self.sheet.text(x, 10, text, 10, GREY, align, "Sans-Bold")

    def _labels(self, numbers: np.ndarray) -> None:
        for line, number in enumerate(numbers):
            self.sheet.text(self.left - 10, _TOP + (line + 0.5) * _HIGH, str(number), 9, BLUE, 1)

    def _values(self, x: float, y: float, places: np.ndarray, length: int = 0) -> None:
        self._table(x, y, places, self.matrix.values, GREEN, length)

    def _table(self, x: float, y: float, places: np.ndarray, array: np.ndarray, colour: str, length: int) -> None:
        """`length` is that of a whole line."""
        matrix, sheet = self.matrix, self.sheet
        entries = layouts.cells(matrix, places.ravel()).present.reshape(places.shape)
        if isinstance(layouts.of(matrix), Blocks):
            entries = matrix.values[places] != matrix.fill
        for (line, step), place in np.ndenumerate(places):
            left, top, entry = x + step * self.pitch, y + line * _HIGH, entries[line, step]
            self._cell(left, top, colour if entry else None)
            text = words.number(array[place], 3)
            sheet.text(left + self.pitch / 2, top + _HIGH / 2, text, 9, "white" if entry else GREY, 0.5)
        if places.shape[1] < length:
            sheet.text(x + places.shape[1] * self.pitch + 2, y + len(places) * _HIGH / 2, "…", 11, GREY)

    def _cell(self, x: float, y: float, colour: str | None) -> None:
        """Padding has no colour."""
        edge = None if colour else tint(GREY, 0.7)
        self.sheet.box(x + 1, y + 1, self.pitch - 2, _HIGH - 2, fill=colour or tint(GREY, 0.08), edge=edge)

    def _key(self, text: str, more: int, noun: str) -> None:
        y = height(self.matrix) - 20
        self._cell(self.left, y, None)
        rest = f" {english.plural(more, f'more {noun}')}." * (more > 0)
        self.sheet.text(self.left + self.pitch + 4, y + _HIGH / 2, text + rest, 9.5, GREY)
