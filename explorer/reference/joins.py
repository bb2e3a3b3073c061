"""Finds the points where an expression can be present, by joining its sparse operands' entries as a database would."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.reference.rounding import size
from explorer.reference.supports import Both, Bound, Either, Support, indices, leaves
from explorer.reference.tables import ROW, Budget, Chooser, Lookup, Table, TooLarge, crossed, runs, solved, taken
from explorer.reference.tree import Axis, Node, Read, unique
from explorer.storage.packed import Coords, Packed, entries

_SAFE = 2**61  # Sums of three numbers below this do not wrap.
_NARROW = 64  # the most values for each row of an index that is bounded only to reach another


def _no_values(node: Node, points: Table) -> Any:
    raise AssertionError("an evaluator gives a joiner its values")


@dataclass
class Joiner:
    """Keeps what it has sorted, for the next batch of points. `evaluate` gives the values of lookups and bounds."""

    extents: Mapping[str, int]
    budget: Budget
    evaluate: Callable[[Node, Table], Any] = _no_values
    _entries: dict[int, Coords] = field(default_factory=dict)
    _tables: dict[object, Table | None] = field(default_factory=dict)
    _lookups: dict[object, Lookup] = field(default_factory=dict)

    def entries(self, tensor: Packed) -> Coords:
        if id(tensor) not in self._entries:
            self._entries[id(tensor)] = entries(tensor)
        return self._entries[id(tensor)]

    def values(self, tensor: np.ndarray | Packed, coords: Coords) -> tuple[np.ndarray, np.ndarray]:
        """The values at coordinates that are in range, and whether each is stored."""
        if isinstance(tensor, np.ndarray):
            return tensor[tuple(coords)], np.ones(len(coords[0]), bool)
        modes = tensor.format.modes
        if id(tensor) not in self._lookups:
            self._lookups[id(tensor)] = Lookup(
                [self.entries(tensor)[m] for m in modes], [tensor.shape[m] for m in modes]
            )
        found, places = self._lookups[id(tensor)].find([coords[mode] for mode in modes])
        values = np.full(len(found), tensor.fill, tensor.dtype)
        values[found] = tensor.values[places]
        return values, found

    def coordinates(self, axis: Axis, table: Table) -> np.ndarray:
        count = len(table[ROW])
        if axis.lookup and count:
            return axis.placed(self.evaluate(axis.lookup, table), count)
        return table[ROW] if axis.lookup else axis.coordinates(table, count)

    def extended(self, table: Table, support: Support, wanted: set[str], chooser: Chooser | None = None) -> list[Table]:
        """Tables that hold, between them, each row with every value of the wanted indices inside the support.

        They may hold more. One that lacks a wanted index stands for all of its values.
        """
        if wanted <= set(table) or not len(table[ROW]):
            return [table]
        if isinstance(support, Read):
            return [self._joined(table, support, chooser)]
        if isinstance(support, Either):
            return [found for part in support.parts for found in self.extended(table, part, wanted, chooser)]
        parts = support.parts if isinstance(support, Both) else (support,)
        useful = [part for part in parts if indices(part) - set(table)]
        bounds = tuple(part for part in useful if isinstance(part, Bound))

        def merit(part: Support) -> tuple[bool, ...]:
            return bool(indices(part) & set(table)), bool(indices(part) & wanted), self._stored(part) < np.inf

        first = max((part for part in useful if not isinstance(part, Bound)), key=merit, default=None)
        if first is None or not merit(first)[0]:
            most = self._stored(first) if first else np.inf
            if bounded := self._bounded(table, bounds, wanted, most, chooser):
                return self.extended(bounded, support, wanted, chooser)
        if first is None:
            return [table]
        rest = Both(tuple(part for part in useful if part is not first))
        tables = self.extended(table, first, wanted, chooser)
        self.budget.spend(len(tables), 10_000)
        return [found for table in tables for found in self.extended(table, rest, wanted, chooser)]

    def _stored(self, support: Support) -> float:
        tensors = [leaf.tensor if isinstance(leaf, Read) else None for leaf in leaves(support)]
        return sum(len(tensor.values) if isinstance(tensor, Packed) else np.inf for tensor in tensors)

    def _joined(self, table: Table, read: Read, chooser: Chooser | None) -> Table:
        """A lookup's mode has a column of its own, which the table can match once it holds the lookup's indices."""
        assert isinstance(read.tensor, Packed)
        looked = {f"#{mode}": axis for mode, axis in enumerate(read.axes) if axis.lookup}
        if (own := self._tables.get(read)) is None:
            axes = [
                replace(axis, kind="plain", terms=((f"#{mode}", 1),), lookup=None) if axis.lookup else axis
                for mode, axis in enumerate(read.axes)
            ]
            extents = {**self.extents, **{name: axis.size for name, axis in looked.items()}}
            own = self._tables[read] = solved(axes, self.entries(read.tensor), extents, self.budget)
        shared = {index: (table[index], self.extents[index]) for index in read.free if index in table and index in own}
        for name, axis in looked.items():
            if set(axis.indices) <= set(table):
                shared[name] = self.coordinates(axis, table), axis.size
        return self._matched(table, read, own, shared, chooser)

    def _matched(
        self, table: Table, key: object, own: Table, shared: dict[str, tuple[np.ndarray, int]], chooser: Chooser | None
    ) -> Table:
        """Joins the table with `own`. `shared` has the table's values, and their extent, for some of own's columns."""
        if shared:
            columns, sizes = zip(*shared.values(), strict=True)
            if (key, *shared) not in self._lookups:
                self._lookups[key, *shared] = Lookup([own[name] for name in shared], sizes)
            theirs, ours = self._lookups[key, *shared].pairs(columns, self.budget, chooser)
        else:
            starts = np.zeros(len(table[ROW]), np.int64)
            theirs, ours = runs(starts, starts + len(own[ROW]), self.budget, chooser)
        new = {index: own[index][ours] for index in own if index in self.extents and index not in table}
        return {**new, **taken(table, theirs)}

    def _bounded(
        self, table: Table, bounds: tuple[Bound, ...], wanted: set[str], most: float, chooser: Chooser | None
    ) -> Table | None:
        """The table with another index, if the bounds leave it at most so many values for each row."""
        sloped = unique(index for bound in bounds for index, _ in bound.slopes)
        for index in sorted(sloped, key=lambda index: index not in wanted):
            usable = [b for b in bounds if index in dict(b.slopes) and set(b.free) - set(table) == {index}]
            if usable:
                starts, counts = self._intervals(table, usable, index)
                if counts.mean() <= (most if index in wanted else min(most, _NARROW)):
                    rows, values = runs(starts, counts, self.budget, chooser)
                    return {**taken(table, rows), index: values}
        for index in (index for index in sloped if index in table):
            related = tuple(bound for bound in bounds if index in dict(bound.slopes))
            if own := self._relation(related, index):
                shared = {name: (table[name], self.extents[name]) for name in own if name in table and name != ROW}
                return self._matched(table, (related, index), own, shared, chooser)
        return None

    def _relation(self, bounds: tuple[Bound, ...], index: str) -> Table | None:
        """Every point within the bounds, if they are few. So `label(i) == c` gives the values of i for each c."""
        if (bounds, index) not in self._tables:
            self._tables[bounds, index] = None
            with suppress(TooLarge), self.budget.aside():
                table = {ROW: np.zeros(1, int)}
                for other in unique(name for bound in bounds for name in bound.free if name != index):
                    table = crossed(table, other, self.extents[other], self.budget)
                rows, values = runs(*self._intervals(table, bounds, index), self.budget, None)
                self._tables[bounds, index] = {**taken(table, rows), index: values}
        return self._tables[bounds, index]

    def _intervals(self, table: Table, bounds: Sequence[Bound], index: str) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the first value of the index that is within the bounds, and how many are."""
        extent, origin = self.extents[index], np.zeros(len(table[ROW]), np.int64)
        starts, stops = origin, origin + extent
        for bound in bounds if len(origin) else ():
            slope = dict(bound.slopes)[index]
            values = [(sign, self.evaluate(node, {**table, index: origin})) for sign, node in bound.terms]
            if abs(slope) * extent < _SAFE and all(np.all(size(value) < _SAFE) for _, value in values):
                excess = bound.margin + sum(sign * np.asarray(value, np.int64) for sign, value in values)
                if slope > 0:
                    stops = np.minimum(stops, -excess // slope + 1)
                else:
                    starts = np.maximum(starts, -(excess // slope))
        return starts, np.maximum(stops - starts, 0)
