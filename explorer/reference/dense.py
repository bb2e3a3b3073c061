"""Runs the NumPy source on dense copies when that is affordable, and bounds its rounding where that is simple."""

from dataclasses import replace

import numpy as np

from explorer.reference import reading, rounding
from explorer.reference.numbers import Inputs
from explorer.reference.source import Source, written
from explorer.reference.tree import Call, Fold, Meaning, Node, Number, reduces, walk

AFFORDABLE = 1.5e8  # in the units of `Source.cost`
_POLYNOMIAL = ("+", "-", "*", "negative", "float64", "complex128")


def evaluated(source: Source, inputs: Inputs) -> np.ndarray | None:
    if source.cost > AFFORDABLE:
        return None
    try:
        return source.run(inputs)
    except ValueError as error:
        if "negative integer powers" not in str(error):  # The kernel skipped those, as they met absent entries.
            raise
    return None


def tolerance(meaning: Meaning, inputs: Inputs, expected: np.ndarray) -> np.ndarray | float:
    """A difference from `expected` that is surely rounding. A larger one may be too, and needs a closer look."""
    if meaning.dtype.kind not in "fc":
        return 0.0
    nodes = list(walk(meaning.right, subscripts=False))
    if meaning.old or not reduces(meaning.right) or not all(map(_polynomial, nodes)):
        return 16 * rounding.epsilon(meaning.dtype) * np.abs(expected)
    sums = sum(rounding.loss(node.dtype, meaning.cells(node.indices)) for node in nodes if isinstance(node, Fold))
    eps = max(rounding.epsilon(node.dtype) for node in nodes if not isinstance(node, Number))
    mass = written(replace(meaning, right=_magnitude(meaning.right)), inputs).run(inputs)
    return min(len(nodes) * eps + sums, 64 * eps**0.75) * np.where(np.isfinite(mass), mass, 0)


def _polynomial(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function in _POLYNOMIAL and node.dtype.kind in "fc"
    return not isinstance(node, Fold) or (node.reducer in ("sum", "mean", "cumsum") and node.dtype.kind in "fc")


def _magnitude(node: Node) -> Node:
    """The same sum of products with no term cancelling another."""
    if isinstance(node, Fold):
        return reading.fold(node.reducer, node.indices, _magnitude(node.body), upto=node.upto)
    if isinstance(node, Call):
        args = [_magnitude(arg) for arg in node.args]
        return reading.call("*" if node.function == "*" else "+", *args) if len(args) == 2 else args[0]
    return reading.call("abs", node if node.dtype.kind in "fc" else reading.call("float64", node))
