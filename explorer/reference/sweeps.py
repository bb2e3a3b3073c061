"""Evaluates a sweep by entry. Errors compound from step to step, so each step is judged on its own where it can be."""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.reference.joins import Joiner
from explorer.reference.points import STEP, Evaluator
from explorer.reference.rounding import Estimate, epsilon, size
from explorer.reference.tables import ROW, Table, crossed, solved, taken
from explorer.reference.tree import Axis, Meaning, Read
from explorer.storage.packed import Coords, Operand, Packed

_STEP_COST = 30_000  # in the budget's rows


def evaluator(meaning: Meaning, joiner: Joiner, result: Operand) -> Evaluator:
    """The one that suits the statement, whether it is a sweep or not."""
    if not meaning.sweeps:
        return Evaluator(meaning, joiner)
    assert isinstance(result, np.ndarray | Packed)
    joiner.extents = {**meaning.extents, STEP: meaning.cells(index for index, _ in meaning.sweeps)}
    return (_Replay if any(map(_repeats, meaning.axes)) else _Stepwise)(meaning, joiner, result=result)


def _repeats(axis: Axis) -> bool:
    """Whether two points may land on one coordinate."""
    if axis.members is not None:
        return len(np.unique(axis.members)) < len(axis.members)
    return axis.kind == "lookup" or (axis.kind == "affine" and (len(axis.terms) > 1 or not axis.terms[0][1]))


@dataclass
class _Stepwise(Evaluator):
    """Each entry is written once, so a step saw the result's own values for earlier steps, and old ones elsewhere."""

    result: np.ndarray | Packed = field(kw_only=True)

    def _steps(self, table: Table) -> np.ndarray:
        steps = np.zeros(len(table[ROW]), np.int64)
        for index, downwards in self.meaning.sweeps:
            extent = self.meaning.extents[index]
            steps = steps * extent + (extent - 1 - table[index] if downwards else table[index])
        return steps

    def landing(self, coords: Coords) -> Table:
        table = super().landing(coords)
        return {**table, STEP: self._steps(table)}

    def swept(self, read: Read, coords: Coords, points: Table) -> Estimate:
        values = self.joiner.values(read.tensor, coords)[0].astype(read.dtype)
        writers = solved(self.meaning.axes, coords, self.meaning.extents, self.joiner.budget)
        rows = writers[ROW][self._steps(writers) < points[STEP][writers[ROW]]] if STEP in points else writers[ROW]
        values[rows] = self.joiner.values(self.result, [at[rows] for at in coords])[0]
        return Estimate(values)


@dataclass
class _Replay(Evaluator):
    """An entry is written many times and the result keeps only the last, so every step is run, carrying its bound."""

    result: np.ndarray | Packed = field(kw_only=True)
    _state: Estimate | None = None
    _finished: bool = False

    def entries(self, coords: Coords) -> Estimate:
        if not self._finished:
            self._run()
        state = self._at(coords)
        assert self._state
        scale = np.max(size(self._state.value), where=np.isfinite(self._state.value), initial=0)
        vague = state.error > scale * math.sqrt(epsilon(self.meaning.dtype))
        return replace(state, error=np.where(vague, np.inf, state.error))

    def swept(self, read: Read, coords: Coords, points: Table) -> Estimate:
        return self._at(coords) if self._state else Estimate(self.joiner.values(self.result, coords)[0])

    def _at(self, coords: Coords) -> Estimate:
        assert self._state
        return self._state.at(np.ravel_multi_index(tuple(coords), self.meaning.shape))

    def _run(self) -> None:
        meaning, budget = self.meaning, self.joiner.budget
        budget.spend(1, _STEP_COST * self.joiner.extents[STEP] + math.prod(meaning.shape))
        swept = [index for index, _ in meaning.sweeps]
        state = self._state = self.old(list(np.indices(meaning.shape).reshape(len(meaning.shape), -1)))
        ranges = [range(meaning.extents[index])[:: -1 if downwards else 1] for index, downwards in meaning.sweeps]
        for step, values in enumerate(itertools.product(*ranges)):
            table = {name: np.array([v]) for name, v in zip((ROW, STEP, *swept), (0, step, *values), strict=True)}
            for index in (index for index in meaning.free if index not in swept):
                table = crossed(table, index, meaning.extents[index], budget)
            coords = [self.joiner.coordinates(axis, table) for axis in meaning.axes]
            inside = np.all([(at >= 0) & (at < n) for at, n in zip(coords, meaning.shape, strict=True)], axis=0)
            state.strays[:] |= self.drops_a_term(taken(table, ~inside))
            places = np.ravel_multi_index(tuple(at[inside] for at in coords), meaning.shape)
            cells, rows = np.unique(places, return_inverse=True)
            table = taken({**taken(table, inside), ROW: rows}, np.argsort(rows, kind="stable"))
            state.put(cells, self.landed(state.at(cells), table))
        self._finished = True
