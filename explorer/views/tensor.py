"""How a tensor shows itself: its size, a spy plot, and its levels as a tree or its layout as tables."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from explorer.storage.packed import Packed, format_of
from explorer.views import excerpts, layout_picture, layouts, markup, storage, words
from explorer.views.layout_picture import BLUE, GREEN, GREY
from explorer.views.sheet import Sheet, text_width, tint

_KINDS = {"d": "dense", "s": "compressed", "u": "with repeats", "c": "singleton", "q": "singleton"}
_WIDTH, _SPY, _ROW = 760, 150, 46


@dataclass
class _Node:
    """A stored coordinate. One with no label stands for those that are left out."""

    label: str
    children: list[_Node] = field(default_factory=list)
    value: str = ""

    @property
    def leaves(self) -> int:
        return sum(child.leaves for child in self.children) or 1


def bundle(tensor: np.ndarray | Packed) -> dict[str, str]:
    caption = 16 * (isinstance(tensor, Packed) and tensor.is_filled)
    matrix = tensor if isinstance(tensor, Packed) and layouts.of(tensor) else None
    height = layout_picture.height(matrix) if matrix else _ROW * tensor.ndim + 40
    sheet = Sheet(_WIDTH, max(_spy_size(tensor)[1] + 24 + caption, height), paper=None)
    _spy(sheet, tensor)
    if matrix:
        layout_picture.draw(sheet, matrix, _SPY + 90)
    else:
        _tree(sheet, tensor)
    page = markup.render(
        "picture.html",
        heading="Tensor",
        summary=storage.label(tensor),
        png=sheet.png(),
        width=_WIDTH,
        alt="A spy plot of the stored entries, and the "
        + ("stored values with their padding." if matrix else "storage levels as a tree."),
        text="\n".join(storage.array_lines(tensor)),
    )
    return {"text/html": page, "text/plain": f"Tensor: {storage.text(tensor)}"}


def _spy_size(tensor: np.ndarray | Packed) -> tuple[float, float]:
    rows, columns = (max(size, 1) for size in (1, *tensor.shape)[-2:])
    return max(_SPY * min(1, columns / rows), 14), max(_SPY * min(1, rows / columns), 14)


def _spy(sheet: Sheet, tensor: np.ndarray | Packed) -> None:
    rows, columns = (max(size, 1) for size in (1, *tensor.shape)[-2:])
    width, height = _spy_size(tensor)
    sheet.shades(2, 20, width, height, np.ceil(excerpts.density(tensor, 75) * 9), BLUE)
    if max(rows, columns) <= 24:
        sheet.lines(
            [(2 + width * k / columns, 20, 2 + width * k / columns, 20 + height) for k in range(columns)],
            tint(GREY, 0.3),
        )
        sheet.lines(
            [(2, 20 + height * k / rows, 2 + width, 20 + height * k / rows) for k in range(rows)], tint(GREY, 0.3)
        )
    if (fill := words.fill_of(tensor, 3)) and tensor.ndim <= 2 and min(width / columns, height / rows) >= 14:
        _absent(sheet, tensor, fill, width / columns, height / rows)
    sheet.box(2, 20, width, height, edge=GREY)
    what = "stored entries" if isinstance(tensor, Packed) else "magnitudes"
    last = ", last two modes" if isinstance(tensor, Packed) else ", first slice"
    if isinstance(tensor, Packed) and tensor.is_filled:
        sheet.text(1, height + 31, f"the rest are {words.number(tensor.fill, 4)}", 9.5, GREY)
    sheet.text(1, 8, what + last * (tensor.ndim > 2), 9.5, GREY)


def _absent(sheet: Sheet, tensor: np.ndarray | Packed, fill: str, across: float, down: float) -> None:
    """Writes the fill, faintly, in each empty cell of the spy plot."""
    size = min(9, (across - 4) / text_width(fill, 1))
    for row, column in np.argwhere(excerpts.density(tensor, 75) == 0).tolist() if size >= 6 else ():
        sheet.text(2 + (column + 0.5) * across, 20 + (row + 0.5) * down, fill, size, tint(GREY, 0.8), 0.5)


def _grow(tensor: np.ndarray | Packed, depth: int, parent: int, room: int) -> list[_Node]:
    """The children of a position in the level above, from the first, on at most `room` leaves."""
    modes = format_of(tensor).modes
    size = tensor.shape[modes[depth]]
    level = tensor.levels[depth] if isinstance(tensor, Packed) else None
    crd = level.crd if level else None
    if level is None or crd is None:
        positions = range(parent * size, (parent + 1) * size)
    else:
        positions = range(parent, parent + 1) if level.pos is None else range(level.pos[parent], level.pos[parent + 1])
    nodes: list[_Node] = []
    for position in positions:
        if room <= (position < positions.stop - 1) and nodes:
            return [*nodes, _Node("")]
        node = _Node(str(position - positions.start if crd is None else crd[position]))
        if depth + 1 < tensor.ndim:
            last = position == positions.stop - 1
            node.children = _grow(tensor, depth + 1, position, room if last else max(min(room - 1, 9), room // 2))
        else:
            values = tensor.values if isinstance(tensor, Packed) else tensor.transpose(modes).flat
            node.value = words.number(values[position], 3)
        nodes.append(node)
        room -= node.leaves
    return nodes


def _tree(sheet: Sheet, tensor: np.ndarray | Packed) -> None:
    format, left = format_of(tensor), _SPY + 122
    values = tensor.values[:24] if isinstance(tensor, Packed) else tensor.flat[:24]
    labels = [str(max(tensor.shape) - 1), *(words.number(value, 3) for value in values)]
    least = max(20, *(text_width(text, 9) + 7 for text in labels))
    root = _Node("", _grow(tensor, 0, 0, math.floor((_WIDTH - left) / least)))
    pitch = min((_WIDTH - left) / root.leaves, max(least, 36))
    for depth, (kind, mode) in enumerate(zip(format.levels, format.modes, strict=True)):
        sheet.text(left - 12, 37 + depth * _ROW, f"{words.mode_noun(mode, tensor.ndim)}s", 10, GREY, 1, "Sans-Bold")
        sheet.text(left - 12, 50 + depth * _ROW, _KINDS[kind], 9.5, GREY, 1)
    sheet.text(left - 12, 24 + tensor.ndim * _ROW, "values", 10, GREY, 1, "Sans-Bold")

    def draw(node: _Node, depth: int, start: float, above: tuple[float, float]) -> None:
        x, y = start + node.leaves * pitch / 2, 42 + depth * _ROW
        sheet.lines([(*above, x, y - 9)], tint(GREY, 0.9 if node.label else 0.4))
        if not node.label:
            sheet.text(x, y - 2, "…", 11, GREY, 0.5)
            return
        width, implied = max(min(pitch - 3, 22), text_width(node.label, 9) + 4), format.levels[depth] == "d"
        sheet.box(x - width / 2, y - 9, width, 18, fill=None if implied else BLUE, edge=BLUE if implied else None)
        sheet.text(x, y, node.label, 9, BLUE if implied else "white", 0.5)
        if node.value:
            sheet.box(x - pitch / 2 + 1, y + 19, pitch - 2, 18, fill=GREEN)
            sheet.lines([(x, y + 9, x, y + 19)], GREY)
            sheet.text(x, y + 28, node.value, 9, "white", 0.5)
        for child in node.children:
            draw(child, depth + 1, start, (x, y + 9))
            start += child.leaves * pitch

    top, start = (left + root.leaves * pitch / 2, 6.0), float(left)
    sheet.box(top[0] - 3, top[1] - 5, 6, 6, fill=GREY)
    for child in root.children:
        draw(child, 0, start, top)
        start += child.leaves * pitch
