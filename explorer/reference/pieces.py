"""Pieces of NumPy source whose axes are named by indices, and the slicing that makes one from an access."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.reference.numbers import spelled, variable
from explorer.reference.tree import Axis, Read, unique

ATOM = 9  # binds tighter than any operator
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


@dataclass(frozen=True)
class Piece:
    text: str
    axes: tuple[str, ...] = ()
    precedence: int = ATOM

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"

    def then(self, suffix: str, axes: Sequence[str]) -> "Piece":
        return Piece(self.within(ATOM) + suffix, tuple(axes))

    def indexed(self, parts: Sequence[str], axes: Sequence[str]) -> "Piece":
        listed = subscript(parts)
        return self.then(f"[{listed}]", axes) if listed != ":" else replace(self, axes=tuple(axes))

    def transposed(self, order: Sequence[str]) -> "Piece":
        axes = tuple(index for index in order if index in self.axes)
        if axes == self.axes:
            return self
        if axes == self.axes[::-1]:
            return Piece(self.text[:-2], axes) if self.within(ATOM).endswith(".T") else self.then(".T", axes)
        return self.then(f".transpose({listing([self.axes.index(index) for index in axes])})", axes)

    def aligned(self, order: Sequence[str]) -> "Piece":
        """So that it broadcasts against an array with these axes."""
        piece = self.transposed(order)
        if not piece.axes:
            return piece
        axes = order[order.index(piece.axes[0]) :]
        return piece.indexed([":" if index in piece.axes else "None" for index in axes], axes)


def listing(values: Sequence[object]) -> str:
    return ", ".join(map(str, values))


def subscript(parts: Sequence[str]) -> str:
    kept = list(parts)
    while kept and kept[-1] == ":":
        kept.pop()
    return listing(kept) or ":"


def einsum(pieces: Sequence[Piece], output: Sequence[str]) -> Piece:
    names = unique(index for piece in pieces for index in piece.axes)
    spare = (letter for letter in _LETTERS if letter not in names)
    letters = {name: name if len(name) == 1 and name in _LETTERS else next(spare) for name in names}
    inputs = ",".join("".join(letters[index] for index in piece.axes) for piece in pieces)
    spec = f"{inputs}->{''.join(letters[index] for index in output)}"
    return Piece(f'np.einsum("{spec}", {listing([piece.text for piece in pieces])})', tuple(output))


@dataclass
class Page:
    """The lines that must come before a statement's own, and the names that they have used up."""

    extents: Mapping[str, int]
    taken: set[str]
    lines: list[str] = field(default_factory=list)
    masks: dict[str, str] = field(default_factory=dict)  # the name of each sparse tensor's mask of stored entries
    held: dict[str, str] = field(default_factory=dict)  # the loop variable of each swept index
    _ranges: dict[str, str] = field(default_factory=dict)

    def fresh(self, hint: str) -> str:
        name = variable(hint)
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def shape(self, indices: Sequence[str]) -> tuple[int, ...]:
        return tuple(self.extents[index] for index in indices)

    def loose(self, indices: Iterable[str]) -> tuple[str, ...]:
        """Those that are axes of arrays, and no variables of loops."""
        return unique(index for index in indices if index not in self.held)

    def holding(self, piece: Piece) -> Piece:
        """The part of the piece at the loops' variables."""
        return piece.indexed([self.held.get(index, ":") for index in piece.axes], self.loose(piece.axes))

    def arange(self, index: str) -> Piece:
        if index in self.held:
            return Piece(self.held[index])
        if (name := index.rstrip("'")) not in self._ranges:  # A scan's own index has the extent of its namesake.
            self._ranges[name] = self.fresh(name)
            self.lines.append(f"{self._ranges[name]} = np.arange({self.extents[index]})")
        return Piece(self._ranges[name], (index,))

    def spread(self, piece: Piece, order: Sequence[str]) -> Piece:
        """With exactly these axes, repeated along those that it lacks."""
        if len(piece.axes) == len(order):
            return piece.transposed(order)
        return Piece(f"np.broadcast_to({piece.aligned(order).text}, {self.shape(order)})", tuple(order))

    def coordinates(self, axis: Axis, order: Sequence[str]) -> str:
        """An array of the axis's coordinates that broadcasts against `order`."""
        if axis.kind == "set":
            assert axis.members is not None
            listed = axis.members.tolist() if axis.text.startswith("[") else axis.text
            return self.holding(Piece(f"np.arange({axis.size})[{listed}]", axis.indices)).aligned(order).text
        terms = [(step, self.arange(index).aligned(order).text) for index, step in axis.terms]
        text = "".join(f" {'-' if step < 0 else '+'} {f'{abs(step)} * ' * (abs(step) != 1)}{at}" for step, at in terms)
        text += f" {'-' if axis.offset < 0 else '+'} {abs(axis.offset)}" if axis.offset or not terms else ""
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


def reach(axis: Axis, extents: Mapping[str, int]) -> tuple[int, int]:
    """The least and the greatest coordinate of an axis that is no index set."""
    ends = [step * max(extents[index] - 1, 0) for index, step in axis.terms]
    return axis.offset + sum(min(end, 0) for end in ends), axis.offset + sum(max(end, 0) for end in ends)


def padding(read: Read, extents: Mapping[str, int]) -> list[tuple[int, int]]:
    """How far the access reaches before and after each mode."""
    loose = [read.padded and axis.kind not in ("window", "set") for axis in read.axes]
    reaches = [reach(axis, extents) for axis in read.axes]
    return [
        (max(-least, 0), max(greatest + 1 - axis.size, 0)) if pads else (0, 0)
        for axis, pads, (least, greatest) in zip(read.axes, loose, reaches, strict=True)
    ]


def _slice(start: int, count: int, step: int, size: int) -> str:
    if not count:
        return ":0" if size else ":"
    stop = start + step * (count - 1) + (1 if step > 0 else -1)
    first = "" if start == (0 if step > 0 else size - 1) else start
    return f"{first}:{stop if 0 <= start + step * count < size else ''}{f':{step}' * (step != 1)}"


def _slides(axis: Axis, extents: Mapping[str, int]) -> bool:
    return axis.kind == "affine" and len(axis.terms) == 2 and all(s > 0 and extents[i] for i, s in axis.terms)


def _basic(axis: Axis, extents: Mapping[str, int], padded: bool) -> str:
    """What basic indexing can do for the axis."""
    if axis.kind == "window" or (axis.kind == "fixed" and not padded):
        return axis.text
    if not axis.terms:
        return str(axis.offset)
    if axis.kind == "group" and padded:
        return _slice(0, math.prod(extents[index] for index in axis.indices), 1, axis.size)
    if axis.kind == "set" or (len(axis.terms) > 1 and not _slides(axis, extents)):
        return ":"
    index, step = axis.terms[0]
    if len(axis.terms) == 1:
        return _slice(axis.offset, extents[index], step, axis.size)
    return _slice(axis.offset, extents[index], step, axis.size - axis.terms[1][1] * (extents[axis.terms[1][0]] - 1))


def sliced(array: str, read: Read, page: Page) -> Piece:
    """The access as a view of `array` wherever NumPy has one."""
    extents, axes = page.extents, list(read.axes)
    if any(map(any, widths := padding(read, extents))):
        fill = f", constant_values={spelled(read.fill)}" if read.fill else ""
        array = f"np.pad({array}, {widths if len(widths) > 1 else widths[0]}{fill})"
        axes = [replace(a, size=a.size + sum(w), offset=a.offset + w[0]) for a, w in zip(axes, widths, strict=True)]
    sliding = {mode: axis.terms[1] for mode, axis in enumerate(axes) if _slides(axis, extents)}
    if sliding:
        window = tuple(step * (extents[index] - 1) + 1 for index, step in sliding.values())
        along = "" if len(sliding) == len(axes) else f", axis={tuple(sliding) if len(sliding) > 1 else min(sliding)}"
        array = f"sliding_window_view({array}, {window if len(window) > 1 else window[0]}{along})"
    parts = [_basic(axis, extents, read.padded) for axis in axes]
    piece = Piece(array).indexed([*parts, *(f"::{step}" if step > 1 else ":" for _, step in sliding.values())], ())
    names: list[str] = []
    split = False
    place = 0  # of the next mode among the piece's axes
    for mode, axis in enumerate(axes):
        own = axis.indices[:1] if mode in sliding else axis.indices
        if axis.kind == "set":
            piece = piece.indexed([*":" * place, axis.text], ())
        elif axis.kind == "affine" and len(own) > 1:
            piece = piece.indexed([*":" * place, page.coordinates(axis, own)], ())
        split |= axis.kind == "group"
        place += 1 if axis.kind == "group" else len(own)
        names += own
    names += [index for index, _ in sliding.values()]
    piece = piece.then(f".reshape({listing(page.shape(names))})" if split else "", names)
    return piece if len(set(names)) == len(names) else einsum([piece], unique(names))
