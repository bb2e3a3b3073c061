"""Whether two ways to compute something gave the same: in every entry, whatever their formats."""

from collections.abc import Mapping

import numpy as np

from explorer.storage import memory, packed
from explorer.storage.formats import parse_format
from explorer.storage.packed import Operand, Packed

_TOLERANCE = {4: 2e-5, 8: 1e-11}  # relative, by the bytes of a real number: room for another order of the sums
_BLOCK = 1 << 18  # entries


def same(first: Mapping[str, Operand], second: Mapping[str, Operand]) -> bool:
    return first.keys() == second.keys() and all(_agree(first[name], second[name]) for name in first)


def _agree(first: Operand, second: Operand) -> bool:
    a, b = (own if isinstance(own, Packed) else np.asarray(own) for own in (first, second))
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    if isinstance(a, Packed) and isinstance(b, Packed) and repr(a.fill) == repr(b.fill):
        return _close(*_side_by_side(a, b))
    return _close(_dense(a), _dense(b))


def _dense(tensor: np.ndarray | Packed) -> np.ndarray:
    if isinstance(tensor, Packed):
        return np.asarray(packed.convert(tensor, parse_format("dense", tensor.ndim)))
    return tensor


def _side_by_side(a: Packed, b: Packed) -> tuple[np.ndarray, np.ndarray]:
    """The values of both wherever either has an entry."""
    arrays = [[part for level in own.levels for part in level[2:] if part is not None] for own in (a, b)]
    if a.format == b.format and all(map(np.array_equal, *arrays)):
        return a.values, b.values
    memory.require((len(a.values) + len(b.values)) * (16 * a.ndim + 48), "Comparing the results")
    (ours, our_values), (its, its_values) = packed.listed(a), packed.listed(b)
    columns = [np.concatenate(pair) for pair in zip(ours, its, strict=True)]
    places = np.empty(len(columns[0]), np.int64)

    def number(order: np.ndarray, starts: np.ndarray) -> np.ndarray:
        places[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        return starts

    first, second = np.full(
        (2, len(packed.merged(columns, np.arange(len(places)), a.shape, number)[1])), a.fill, a.dtype
    )
    first[places[: len(our_values)]], second[places[len(our_values) :]] = our_values, its_values
    return first, second


def _close(a: np.ndarray, b: np.ndarray) -> bool:
    """A float may differ by rounding in a number of its own size, or of the usual size, as where terms cancel."""
    tolerance = _TOLERANCE[np.finfo(a.dtype).dtype.itemsize] if a.dtype.kind in "fc" else 0
    for x, y in np.nditer([a, b], ["external_loop", "buffered", "zerosize_ok"], buffersize=_BLOCK):
        if not (differ := x != y).any():
            continue
        if not tolerance:
            return False
        with np.errstate(all="ignore"):
            sizes = np.abs(x[np.isfinite(x) & (x != 0)])
            x, y, usual = x[differ], y[differ], np.median(sizes) if len(sizes) else 0
            near = np.isfinite(x) & (np.abs(x - y) <= tolerance * (np.abs(x) + usual))
        if not (near | (np.isnan(x) & np.isnan(y))).all():
            return False
    return True
