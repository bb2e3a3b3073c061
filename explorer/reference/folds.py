"""Reduces runs of terms, with the bound that any order of the terms keeps to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from explorer.language.functions import FUNCTIONS, REDUCERS
from explorer.reference.rounding import Estimate, distance, doubtful, epsilon, loss, same, size

SLACK = 8  # roundings beyond one for each term: the factors of a product, a cast


@dataclass(frozen=True)
class Runs:
    """The terms of each point lie together, and each point has some. A term stands for `weights` equal ones."""

    owners: np.ndarray
    starts: np.ndarray
    places: np.ndarray  # the value of the reduced index
    weights: np.ndarray | None = None

    def over(self, ufunc: Any, values: Any) -> Any:
        """A field that is one scalar, 0 or False, stays so."""
        return ufunc.reduceat(values, self.starts, dtype=values.dtype) if np.ndim(values) else values

    def total(self, values: Any) -> Any:
        return self.over(np.add, values if self.weights is None or not np.ndim(values) else values * self.weights)

    def against(self, best: np.ndarray) -> np.ndarray:
        """For each term, the winner that it is up against."""
        return best[self.owners]


@dataclass(frozen=True)
class Prefixes(Runs):
    """Runs that give their running value at every term. Each term is its own owner."""

    @cached_property
    def _tables(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The runs of about one length as the rows of a table: which term each cell is, and whether it is the run's."""
        lengths = np.diff(self.starts, append=len(self.owners))
        classes, tables = np.frexp(lengths)[1], []
        for rows in (classes == bits for bits in np.unique(classes)):
            columns = np.arange(lengths[rows].max())
            cells = np.minimum(self.starts[rows, None] + columns, len(self.owners) - 1)
            tables.append((cells, columns < lengths[rows, None]))
        return tables

    def over(self, ufunc: Any, values: Any) -> Any:
        if not np.ndim(values):
            return values
        if len(self.starts) == 1:
            return ufunc.accumulate(values, dtype=values.dtype)
        running = np.empty(len(values), values.dtype)
        for cells, inside in self._tables:
            running[cells[inside]] = ufunc.accumulate(values[cells], axis=1, dtype=values.dtype)[inside]
        return running

    def against(self, best: np.ndarray) -> np.ndarray:
        before = np.roll(best, 1)
        before[self.starts] = best[self.starts]
        return before


def folded(reducer: str, dtype: np.dtype, term: Estimate, runs: Runs) -> Estimate:
    values = np.broadcast_to(term.value, runs.owners.shape)
    absent, count = runs.over(np.logical_and, term.absent), term.terms
    if reducer in ("any", "all"):
        value = runs.over(np.logical_or if reducer == "any" else np.logical_and, values != 0)
        error = np.where(runs.over(np.logical_or, doubtful(term)), np.inf, 0)
    elif REDUCERS[reducer].selects:
        value = runs.over(FUNCTIONS[REDUCERS[reducer].combine].numpy, values)
        error = runs.over(np.maximum, term.error)
        if REDUCERS[reducer].locates:
            value, error, absent = *_located(values, value, error, runs), False
        elif dtype.kind == "c" and np.ndim(error):  # A rival by its real part may have any imaginary part.
            rivals = _rivals(values, value, error, runs) & (error[runs.owners] > 0)
            error = error + runs.over(np.maximum, np.where(rivals, distance(values, runs.against(value)), 0))
    elif dtype.kind in "biu":
        values = values.astype(dtype, copy=False)
        if runs.weights is not None:
            values = (np.multiply if reducer == "sum" else np.power)(values, runs.weights.astype(dtype))
        value = runs.over(np.add if reducer == "sum" else np.multiply, values)
        error = runs.over(np.maximum, term.error)
    else:
        values = values.astype(np.result_type(dtype, np.float64), copy=False)
        counts = runs.total((values != 0).astype(float))
        value, error = (_sum if reducer == "sum" else _product)(values, term, counts, dtype, runs)
        count = max(count, int(counts.max(initial=0)))
    met, strays = runs.over(np.logical_or, term.met), runs.over(np.logical_or, term.strays)
    return Estimate(value, error, absent, met, count, strays=strays)


def _rivals(values: np.ndarray, best: np.ndarray, error: np.ndarray, runs: Runs) -> np.ndarray:
    """The terms that rounding could make the winner."""
    return distance(values.real, runs.against(best.real)) <= 2 * error[runs.owners]


def _located(values: np.ndarray, best: np.ndarray, error: Any, runs: Runs) -> tuple[np.ndarray, Any]:
    winners = np.where(same(values, best[runs.owners]), runs.places, np.iinfo(np.int64).max)
    if np.ndim(error):
        rivals = _rivals(values, best, error, runs)
        error = np.where((error > 0) & (runs.total(rivals.astype(float)) > 1), np.inf, 0)
    return runs.over(np.minimum, winners), error


def _sum(values: np.ndarray, term: Estimate, counts: np.ndarray, dtype: np.dtype, runs: Runs) -> tuple[Any, Any]:
    if runs.weights is not None:
        values = np.where(runs.weights > 1, values * runs.weights, values)
    value, sizes = runs.over(np.add, values).astype(dtype), np.abs(values)
    mass = runs.over(np.add, np.where(np.isfinite(sizes), sizes, 0))
    carried = runs.total(term.error)
    error = (
        carried + (loss(dtype, counts) + SLACK * epsilon(dtype)) * mass + counts * np.finfo(dtype).smallest_subnormal
    )
    open_ = (mass > np.finfo(dtype).max) | np.isinf(carried)  # Whether it overflows depends on the order.
    open_ |= runs.over(np.logical_or, term.spilled)
    return value, np.where(open_, np.inf, np.where(np.isfinite(value), error, 0))


def _product(values: np.ndarray, term: Estimate, counts: np.ndarray, dtype: np.dtype, runs: Runs) -> tuple[Any, Any]:
    sizes, limits = np.abs(values), np.finfo(dtype)
    if runs.weights is not None:
        values = np.where(runs.weights > 1, values**runs.weights, values)
    value = runs.over(np.multiply, values).astype(dtype)
    ordinary = np.isfinite(sizes) & (sizes > 0)
    logs = np.log(np.where(ordinary, sizes, 1))
    relative = runs.total(np.where(ordinary, term.error / sizes, 0)) + 4 * (counts + SLACK) * epsilon(dtype)
    open_ = runs.over(np.logical_or, np.broadcast_to(doubtful(term), sizes.shape))
    open_ |= runs.total(np.maximum(logs, 0)) > np.log(limits.max) - 1
    open_ |= runs.total(np.minimum(logs, 0)) < np.log(limits.smallest_normal)
    open_ |= ~np.isfinite(value) & (runs.over(np.logical_or, term.absent) | (dtype.kind == "c"))
    return value, np.where(open_, np.inf, np.where(np.isfinite(value), size(value) * np.expm1(relative), 0))
