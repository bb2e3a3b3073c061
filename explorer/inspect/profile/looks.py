"""Which other formats suit a tensor, from a look at its entries."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from explorer.storage.formats import Format
from explorer.storage.packed import Operand, Packed, format_of

_SAMPLE = 4096  # entries
_MOSTLY, _FULL = (
    0.75,
    0.1,
)  # the share of one value that makes an array sparse, and of entries that makes a tensor dense
_PADDED = 1.5  # stored values for each entry, at most, in blocks or diagonals


class Suited(NamedTuple):
    format: str
    reason: str
    promise: float  # the share that it may save of the steps that touch the tensor
    fill: str = ""


def in_python(fill: str) -> str:
    """A fill line's value."""
    return f'float("{fill}")' if fill.lstrip("+- ") in ("inf", "nan") else fill


def for_operand(tensor: Operand, jumps: float) -> Iterator[Suited]:
    """`jumps` is the share of its cache lines that the loops reach out of order."""
    yield from for_result(tensor, jumps)
    if isinstance(tensor, np.ndarray) and not tensor.flags.forc:
        yield Suited("dense", "it is a view with gaps between its entries", 0.5)
    if not (isinstance(tensor, Packed) and tensor.ndim == 2 and len(tensor.values)):
        return
    if not tensor.format._by_rows:
        yield Suited("csr", "a row is then found at once, and has one index for each entry", 0.45)
    else:
        yield from _layouts(tensor)
        yield Suited(
            str(Format(tensor.format.levels, tensor.format.modes[::-1])), "the loops then run the other way", 0.12
        )


def for_result(tensor: Operand, jumps: float) -> Iterator[Suited]:
    if isinstance(tensor, np.ndarray) and tensor.size >= _SAMPLE:
        yield from _for_array(tensor, jumps)
    elif isinstance(tensor, Packed) and (size := math.prod(tensor.shape)):
        density, first = len(tensor.values) / size, tensor.format.modes[0]
        if density >= _FULL or (tensor.ndim == 1 and density >= _FULL / 20):
            yield Suited("dense", f"it stores {density:.0%} of its entries anyway", min(0.5 + density, 0.9))
        if tensor.format._kinds[0].full and tensor.shape[first] > 4 * len(tensor.values) and not tensor.format._layout:
            yield Suited(str(Format("s" * tensor.ndim, tensor.format.modes)), "most of its rows are empty", 0.85)


def _for_array(array: np.ndarray, jumps: float) -> Iterator[Suited]:
    places = np.random.default_rng(0).integers(array.size, size=_SAMPLE)
    values, counts = np.unique(array[np.unravel_index(places, array.shape)], return_counts=True)
    usual, share = values[counts.argmax()], counts.max() / _SAMPLE
    if share >= _MOSTLY and (usual == 0 or array.dtype.kind != "c"):
        fill, amount = "" if usual == 0 else repr(usual.item()), "nearly all" if share > 0.995 else f"about {share:.0%}"
        reason = f"{amount} of its entries are {fill or 'zeros'}"
        formats = {1: ["s"], 2: ["csr"]}.get(array.ndim, ["csf", "ds" + "d" * (array.ndim - 2)])
        yield from (Suited(own, reason, share - rank / 4, fill) for rank, own in enumerate(formats))
    if array.ndim > 1 and jumps > 0.5:
        modes = format_of(array).modes
        for first in modes[:-1]:
            order = (*(mode for mode in modes if mode != first), first)
            yield Suited(str(Format("d" * array.ndim, order)), "the loops cross the order of its memory", 0.55)


def _layouts(matrix: Packed) -> Iterator[Suited]:
    """Judged by its first rows."""
    rows, level = matrix.levels
    pos: Any = level.pos
    height = min(max(int(np.searchsorted(pos, 16 * _SAMPLE)) // 24, 1) * 24, rows.size)
    if not 0 <= pos[height] <= 64 * _SAMPLE:
        return
    crd: Any = level.crd
    row, column = np.repeat(np.arange(height), np.diff(pos[: height + 1]).clip(0)), crd[: pos[height]].astype(np.int64)
    if len(row) != len(column) or not len(row):
        return
    if (diagonals := len(np.unique(column - row))) * height <= _PADDED * len(row):
        yield Suited("dia", f"its entries lie on {diagonals} diagonals, which need no indices", 0.5)
    for side in (side for side in (8, 6, 4, 3, 2) if not any(size % side for size in matrix.shape)):
        if len(np.unique(row // side * level.size + column // side)) * side**2 <= 1.2 * len(row):
            yield Suited(
                f"bsr({side}, {side})", f"its entries come in blocks of {side} x {side}, each with one index", 0.5
            )
            return
