"""Notes on a statement that may lack a line: a `format` for its result, or a `sweep`."""

from collections.abc import Iterator

import numpy as np

from explorer.inspect.records import Outcome
from explorer.language import syntax
from explorer.language.functions import Absence
from explorer.reference import reading, sampling, supports
from explorer.reference.joins import Joiner
from explorer.reference.points import Evaluator
from explorer.reference.tables import ROW, Budget
from explorer.reference.tree import Call, Node, Number, Position, Read, walk
from explorer.storage import memory
from explorer.storage.packed import Packed

_SMALL = 4096  # entries of a result whose format does not matter
_REACH = np.arange(1, 65)  # the distances from a point at which a comparison is tried


def sparse_format(outcome: Outcome, formatted: set[str]) -> Iterator[str]:
    """For a result of order 3 or more that is dense by default, and absent at most of a sample of its entries."""
    statement, result, name = outcome.statement, outcome.result, outcome.statement.target.name
    if not isinstance(result, np.ndarray) or result.ndim < 3 or result.size <= _SMALL:
        return
    if name in formatted or statement.updates or statement.sweeps:
        return
    meaning = reading.meaning(statement, outcome.inputs, outcome.functions)
    joiner = Joiner(meaning.extents, Budget(1_000_000, 10_000_000))
    if supports.support(meaning.right, meaning.extents) is None:
        return
    coords = sampling.few(meaning.shape, result, joiner)
    if np.mean(result[tuple(coords)] == meaning.right.fill) <= 0.5:
        return
    absent = next((found.absent for found in sampling.batches(Evaluator(meaning, joiner), coords)), False)
    if np.mean(absent) > 0.5:
        yield (
            f"{name} is a dense array of {memory.in_units(result.nbytes)}, though most of its entries are absent."
            f" To keep it sparse, add the line format {name}: csf."
        )


def sweep(outcome: Outcome) -> Iterator[str]:
    """For a statement that reads its target at other points, under a comparison of their index with its own."""
    statement, name = outcome.statement, outcome.statement.target.name
    reads = any(isinstance(node, syntax.Access) and node.name == name for node in syntax.walk(statement.expr))
    if statement.sweeps or not reads:
        return
    meaning, old = reading.meaning(statement, outcome.inputs, outcome.functions), outcome.inputs[name]
    if getattr(old, "shape", None) != meaning.shape:
        return
    nodes, evaluator = list(walk(meaning.right)), Evaluator(meaning, Joiner(meaning.extents, Budget()))
    pairs = [
        (own, other)
        for read in nodes
        if isinstance(read, Read) and read.name == name
        for written, axis in zip(meaning.axes, read.axes, strict=True)
        for own in written.indices
        for other in axis.indices
        if own != other
    ]
    for own, other in pairs:
        for comparison in (node for node in nodes if _compares(node, {own, other})):
            points = {ROW: _REACH, own: np.full(len(_REACH), _REACH[-1])}
            before, after = (
                evaluator.estimate(comparison, {**points, other: points[own] + side * _REACH}).value.any()
                for side in (-1, 1)
            )
            if before or after:
                lines = f"line sweep {own if before else f'reversed({own})'}"
                if isinstance(old, Packed):
                    lines = f"lines format {name}: dense and {lines.removeprefix('line ')}"
                yield (
                    f"{name} reads its own old values at other points, as a step of Jacobi's method does."
                    f" To read those already computed, add the {lines}."
                )
                return


def _compares(node: Node, indices: set[str]) -> bool:
    """Whether it is a comparison of just these indices."""
    if not isinstance(node, Call) or node.absence is not Absence.TRUTH or set(node.free) != indices:
        return False
    return all(isinstance(part, Call | Number | Position) for part in walk(node))
