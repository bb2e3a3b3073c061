"""How the partial results of blocks come together, each by its reducer's own rule."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from explorer.compiler.accumulator import Accumulator
from explorer.language.functions import FUNCTIONS
from explorer.storage import fills, memory, packed
from explorer.storage.packed import Packed


class Rule(Protocol):
    """A partial result is what one kernel gives, or a tuple if the rule needs several."""

    @property
    def text(self) -> str: ...

    def merge(self, *parts: Any) -> Any:
        """The parts are in the order of their indices."""

    def finish(self, total: Any) -> Any: ...


def _entries(parts: tuple[Packed, ...], combine: packed.Combiner) -> Packed:
    first, modes = parts[0], parts[0].format.modes
    with memory.guarded("a merge of partial results"):
        listed = [packed.entries(part) for part in parts]
        columns = [np.concatenate([own[mode] for own in listed]) for mode in modes]
        values = np.concatenate([part.values for part in parts])
        if not len(values):
            return first
        merged, values = packed.merged(columns, values, [first.shape[mode] for mode in modes], combine)
        if first.is_filled:
            kept = fills.differs(values, first.fill)
            merged, values = [column[kept] for column in merged], values[kept]
        return packed.pack_sorted(merged, values, first.shape, first.format, first.fill)


@dataclass(frozen=True)
class Fold:
    """`combine` is a key of `FUNCTIONS`. An entry that a sparse part lacks counts as its fill."""

    combine: str
    dtype: np.dtype

    @property
    def text(self) -> str:
        return self.combine

    @np.errstate(all="ignore")
    def merge(self, *parts: Any) -> Any:
        held, ufunc = Accumulator.of(self.combine, self.dtype).held, FUNCTIONS[self.combine].numpy
        assert isinstance(ufunc, np.ufunc)
        if not isinstance(parts[0], Packed):
            total = np.asarray(ufunc(parts[0], parts[1], dtype=held))
            for part in parts[2:]:
                ufunc(total, part, out=total)
            return total

        def combine(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
            totals = ufunc.reduceat(values, starts, dtype=held)
            lacking = np.diff(starts, append=len(values)) < len(parts)
            return np.where(lacking, ufunc(totals, held.type(parts[0].fill)), totals)

        return _entries(parts, combine)

    @np.errstate(all="ignore")
    def finish(self, total: Any) -> Any:
        if isinstance(total, Packed):
            return total._replace(values=total.values.astype(self.dtype, copy=False))
        return total.astype(self.dtype, copy=False)


@dataclass(frozen=True)
class Overlay:
    """At most one part holds each entry, and the others have no bit set there."""

    text: str = "taking each entry from the chunk that holds it"

    def merge(self, *parts: Any) -> Any:
        if isinstance(parts[0], Packed):
            return _entries(parts, lambda values, _: values)
        total = np.array(parts[0], order="C")
        for part in parts[1:]:
            bits = total.view(np.uint8)
            bits |= np.ascontiguousarray(part).view(np.uint8)
        return total

    def finish(self, total: Any) -> Any:
        return total


@dataclass(frozen=True)
class Locate:
    """A part is the winning value and its global index."""

    reducer: str

    @property
    def text(self) -> str:
        return f"{self.reducer} of the blocks' winners, the first on a tie"

    def merge(self, *parts: Any) -> Any:
        values, indices = map(np.stack, zip(*parts, strict=True))
        winners = getattr(np, self.reducer)(values, axis=0, keepdims=True)
        return np.take_along_axis(values, winners, 0)[0], np.take_along_axis(indices, winners, 0)[0]

    def finish(self, total: Any) -> Any:
        return total[1]


@dataclass(frozen=True)
class Moments:
    """A part is one of its terms, the variance, the mean's distance from that term, and the count.

    This is Chan's rule. A large mean on its own would be rounded by more than the means differ.
    """

    text: str = "each block's count, mean and variance"

    @np.errstate(all="ignore")
    def merge(self, *parts: Any) -> Any:
        pivot, variance, mean, count = parts[0]
        for other, spread, beyond, more in parts[1:]:
            share, gap, count = more / (count + more), (other - pivot) + (beyond - mean), count + more
            variance = (1 - share) * variance + share * spread + share * (1 - share) * np.square(np.abs(gap))
            mean = mean + share * gap
        return pivot, variance, mean, count

    def finish(self, total: Any) -> Any:
        return total[1]
