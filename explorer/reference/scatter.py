"""Finds the points of a statement that land on given entries of its target."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explorer.reference import supports
from explorer.reference.joins import Joiner
from explorer.reference.tables import ROW, Lookup, Table, TooLarge, crossed, distinct, solved, taken
from explorer.reference.tree import Meaning, unique
from explorer.storage.packed import Coords

_FEW = 20_000  # Up to here it is quickest to list every point.


@dataclass
class Landings:
    """A lookup cannot be inverted, so the points of its indices are listed once, by where they land."""

    meaning: Meaning
    joiner: Joiner

    def points(self, coords: Coords) -> Table:
        """Under `ROW` is the number of each point's entry. A point whose term is absent may be left out."""
        meaning, budget = self.meaning, self.joiner.budget
        if not coords:
            return {ROW: np.zeros(1, int)}
        if not (modes := self._listing[0]):
            return solved(meaning.axes, coords, meaning.extents, budget)
        _, listed, lookup, _ = self._listing
        assert lookup
        rows, places = lookup.pairs([coords[mode] for mode in modes], budget)
        rest = [mode for mode in range(len(coords)) if mode not in modes]
        known = {**taken(listed, places), ROW: rows}
        return solved([meaning.axes[m] for m in rest], [coords[m] for m in rest], meaning.extents, budget, known)

    def outside(self) -> Table:
        """The points whose lookups leave the target."""
        return self._completed(self._listing[3], self.meaning.free)

    @cached_property
    def _listing(self) -> tuple[list[int], Table, Lookup | None, Table]:
        """The modes that are listed, the points inside them, those points' coordinates, and the points outside."""
        axes = self.meaning.axes
        looked = [mode for mode, axis in enumerate(axes) if axis.lookup]
        wide = [mode for mode, axis in enumerate(axes) if axis.lookup or (axis.kind == "affine" and axis.terms[1:])]
        with self.joiner.budget.aside():
            modes, table = wide, self._present(wide)
            if table is None:
                modes, table = looked, self._completed({ROW: np.zeros(1, int)}, self._indices(looked))
            if not modes:
                return modes, table, None, {ROW: table[ROW][:0]}
            coords = [self.joiner.coordinates(axes[mode], table) for mode in modes]
        sizes = [axes[mode].size for mode in modes]
        inside = np.all([(at >= 0) & (at < size) for at, size in zip(coords, sizes, strict=True)], axis=0)
        return modes, taken(table, inside), Lookup([at[inside] for at in coords], sizes), taken(table, ~inside)

    def _indices(self, modes: list[int]) -> tuple[str, ...]:
        return unique(index for mode in modes for index in self.meaning.axes[mode].indices)

    def _present(self, modes: list[int]) -> Table | None:
        """The values of these modes' indices where the term can be present, if the sparse operands give them all."""
        meaning, names = self.meaning, self._indices(modes)
        if meaning.cells(names) <= _FEW or meaning.right.fill != 0:
            return None
        if (support := supports.support(meaning.right, meaning.extents)) is None:
            return None
        with suppress(TooLarge):
            found = self.joiner.extended({ROW: np.zeros(1, int)}, support, set(names))
            tables = [self._completed(table, names) for table in found]
            joined = {name: np.concatenate([table[name] for table in tables]) for name in (ROW, *names)}
            return distinct(joined, names, meaning.extents)[0]
        return None

    def _completed(self, table: Table, names: tuple[str, ...]) -> Table:
        for index in (index for index in names if index not in table):
            table = crossed(table, index, self.meaning.extents[index], self.joiner.budget)
        return table
