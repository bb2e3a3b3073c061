"""Tables of points, with a column for each index, and the budget that their rows come out of."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from explorer.reference.tree import Axis
from explorer.storage.packed import Coords

ROW = ""  # the column of a table that says which row of an earlier table each of its rows came from
Table = dict[str, np.ndarray]  # the other columns hold the values of indices


class TooLarge(Exception):
    """A table would not fit the budget."""


@dataclass
class Budget:
    """Counts work in rows, not seconds, so that the same data always gets the same check."""

    rows: int = 6_000_000  # of one table
    left: float = 100_000_000
    spent: float = 0

    def spend(self, rows: float, weight: float = 1) -> None:
        if rows > self.rows or rows * weight > self.left:
            raise TooLarge
        self.left -= rows * weight
        self.spent += rows * weight

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For an index that is built once, and so says nothing about the cost of the next point."""
        left, spent = self.left, self.spent
        try:
            yield
        finally:
            self.left, self.spent = left, spent


def keys(columns: Coords, sizes: Sequence[int]) -> np.ndarray:
    """One value for each row that sorts as the rows do."""
    if math.prod(sizes) >= 2**63:
        return np.ascontiguousarray(np.stack(columns, axis=1), ">i8").view(f"S{8 * len(columns)}").ravel()
    key = columns[0].astype(np.int64)
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        key *= size
        key += column
    return key


def taken(table: Table, rows: np.ndarray) -> Table:
    return table if rows.dtype == bool and rows.all() else {name: column[rows] for name, column in table.items()}


def crossed(table: Table, index: str, extent: int, budget: Budget) -> Table:
    """Each row once for every value of the index."""
    count = len(table[ROW])
    budget.spend(count * extent)
    values = np.tile(np.arange(extent if count else 0), count)
    return {**{name: np.repeat(column, extent) for name, column in table.items()}, index: values}


def distinct(table: Table, names: Sequence[str], extents: Mapping[str, int]) -> tuple[Table, np.ndarray]:
    """The distinct rows of these columns, and which of them each row is."""
    if not names:
        return {ROW: np.zeros(1, int)}, np.zeros(len(table[ROW]), int)
    key = keys([table[name] for name in names], [extents[name] for name in names])
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    return {**{name: table[name][first] for name in names}, ROW: np.arange(len(first))}, inverse


class Lookup:
    """The rows of some columns, sorted so that they can be searched."""

    def __init__(self, columns: Coords, sizes: Sequence[int]) -> None:
        self.sizes, self.keys = sizes, keys(columns, sizes)
        self.order = None if (self.keys[1:] >= self.keys[:-1]).all() else np.argsort(self.keys)
        if self.order is not None:
            self.keys = self.keys[self.order]

    def _rows(self, places: np.ndarray) -> np.ndarray:
        return places if self.order is None else self.order[places]

    def find(self, columns: Coords) -> tuple[np.ndarray, np.ndarray]:
        """Whether each wanted row is here, and where those are that are."""
        wanted = keys(columns, self.sizes)
        places = np.searchsorted(self.keys, wanted)
        found = places < len(self.keys)
        found[found] = self.keys[places[found]] == wanted[found]
        return found, self._rows(places[found])

    def pairs(self, columns: Coords, budget: Budget, chooser: "Chooser | None" = None) -> tuple[np.ndarray, np.ndarray]:
        """Each wanted row with each row here that equals it."""
        wanted = keys(columns, self.sizes)
        starts = np.searchsorted(self.keys, wanted)
        theirs, places = runs(starts, np.searchsorted(self.keys, wanted, "right") - starts, budget, chooser)
        return theirs, self._rows(places)


@dataclass(frozen=True)
class Chooser:
    """Cuts every join down to `count` random rows."""

    random: np.random.Generator
    count: int


def runs(
    starts: np.ndarray, counts: np.ndarray, budget: Budget, chooser: Chooser | None
) -> tuple[np.ndarray, np.ndarray]:
    """The run and the number of each member of some runs of consecutive numbers."""
    if counts.sum(dtype=float) >= 2**62:
        raise TooLarge
    ends, total = np.cumsum(counts), int(counts.sum())
    if chooser and total > chooser.count:
        pairs = np.sort(chooser.random.integers(total, size=chooser.count))
        owners = np.searchsorted(ends, pairs, "right")
    else:
        budget.spend(total, 2)
        pairs, owners = np.arange(total), np.repeat(np.arange(len(counts)), counts)
    return owners, pairs + (starts + counts - ends)[owners]


def solved(
    axes: Sequence[Axis], coords: Coords, extents: Mapping[str, int], budget: Budget, known: Table | None = None
) -> Table:
    """Every way in which the indices reach one of these coordinates, whose number is under `ROW`.

    No axis is a lookup. `known` may hold the values of some indices already.
    """
    table = known or {ROW: np.arange(len(coords[0]))}
    if not all(extents[index] for axis in axes for index in axis.indices):
        return dict.fromkeys((*table, *(index for axis in axes for index in axis.indices)), table[ROW][:0])
    for axis, column in sorted(zip(axes, coords, strict=True), key=lambda pair: pair[0].kind == "affine"):
        unknown = sorted((index for index in axis.indices if index not in table), key=extents.__getitem__)
        if axis.kind == "affine":
            unknown, loose = [i for i in unknown if dict(axis.terms)[i]][-1:], unknown
            for index in (index for index in loose if index not in unknown):
                table = crossed(table, index, extents[index], budget)
        given = column[table[ROW]].astype(np.int64, copy=False)
        if axis.members is not None and unknown:
            rows, places = Lookup([axis.members], [axis.size]).pairs([given], budget)
            table = {**taken(table, rows), unknown[0]: places}
            continue
        if axis.kind == "plain" and unknown:
            table = taken({**table, unknown[0]: given}, given < extents[unknown[0]])
            continue
        if axis.kind == "group":
            table = {**{index: given // step % extents[index] for index, step in axis.terms}, **table}
        elif unknown:
            rest = axis.coordinates({**table, unknown[-1]: np.zeros_like(given)}, len(given))
            value = (given - rest) // dict(axis.terms)[unknown[-1]]
            table = {**table, unknown[-1]: np.clip(value, 0, extents[unknown[-1]] - 1)}
        table = taken(table, axis.coordinates(table, len(given)) == given)
    return table
