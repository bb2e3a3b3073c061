"""NumPy source that reaches a tensor through arrays of coordinates: for lookups, scatters and the steps of a sweep."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from explorer.devices.showing import Patchy
from explorer.language.functions import FUNCTIONS, OPERATORS
from explorer.reference.pieces import ATOM, Page, Piece, reach, subscript
from explorer.reference.tree import Axis, Call, Node, Number, Position, Read
from explorer.storage.packed import Packed

_SUM, _PRODUCT = FUNCTIONS["+"].precedence, FUNCTIONS["*"].precedence


class Place(NamedTuple):
    """A subscript that never fails, the axes that it gives, and a mask of where it is the one that was written."""

    subscript: str
    axes: tuple[str, ...]
    inside: str


def _span(node: Node, extents: Mapping[str, int]) -> tuple[int, int] | None:
    """Bounds on an integer expression, where they are easy to find."""
    match node:
        case Number(value):
            return int(np.real(value)), int(np.real(value))
        case Position((index,)):
            return 0, max(extents[index] - 1, 0)
        case Read() if not (node.swept or node.presence or isinstance(node.tensor, Patchy)):
            values = node.tensor.values if isinstance(node.tensor, Packed) else node.tensor
            return int(values.min(initial=node.fill or 0)), int(values.max(initial=node.fill or 0))
        case Call("%", (_, Number(value))) if np.real(value) > 0:
            return 0, int(np.real(value)) - 1
        case Call("+" | "-" | "*" | "//" as symbol, (left, right)) if node.dtype == np.int64:
            first, second = _span(left, extents), _span(right, extents)
            if first and second and (symbol != "//" or second[0] > 0):
                ends = [OPERATORS[symbol](a, b) for a in first for b in second]
                return (min(ends), max(ends)) if max(map(abs, ends)) < 2**63 else None
    return None


def _stays(axis: Axis, extents: Mapping[str, int], padded: bool) -> bool:
    """Whether the coordinate is sure to be in its mode."""
    if axis.lookup:
        span = _span(axis.lookup, extents)
        return span is not None and -axis.size <= span[0] and span[1] < axis.size
    if not padded or axis.kind in ("window", "set"):
        return True
    least, greatest = reach(axis, extents)
    return least >= 0 and greatest < axis.size


def _coordinates(axis: Axis, page: Page, write: Callable[[Node], Piece], stays: bool) -> Piece:
    if not axis.lookup:
        text = page.coordinates(axis, own := page.loose(axis.indices))
        return Piece(text, own, ATOM if text.isidentifier() else _SUM)
    piece, dtype = write(axis.lookup), axis.lookup.dtype
    narrow = dtype.kind == "b" or (dtype != np.int64 and not stays)
    return Piece(f"np.int64({piece.text})", piece.axes) if narrow else piece


def placed(axes: Sequence[Axis], padded: bool, page: Page, write: Callable[[Node], Piece]) -> Place:
    """The modes at either end stay slices if they can. A coordinate that may leave its mode wraps around."""
    counts = Counter(index for axis in axes for index in axis.indices)

    def slices(axis: Axis) -> bool:
        if axis.kind not in ("plain", "window") or counts[index := axis.indices[0]] > 1 or index in page.held:
            return False
        return axis.kind == "window" or page.extents[index] == axis.size

    arrays = [mode for mode, axis in enumerate(axes) if not slices(axis)]
    middle = range(arrays[0], arrays[-1] + 1)
    order = page.loose(index for axis in axes for index in axis.indices)
    inner = page.loose(index for mode in middle for index in axes[mode].indices)
    parts, tests = [axis.text for axis in axes], []
    for mode in middle:
        axis, stays = axes[mode], _stays(axes[mode], page.extents, padded)
        at = _coordinates(axis, page, write, stays)
        parts[mode] = at.aligned(inner).text if stays else f"{at.aligned(inner).within(_PRODUCT)} % {axis.size}"
        if padded and not stays:
            text = at.aligned(order).within(_SUM)
            tests += [f"({text} >= {-axis.size if axis.lookup else 0})", f"({text} < {axis.size})"]
    return Place(subscript(parts), order, " & ".join(tests))
