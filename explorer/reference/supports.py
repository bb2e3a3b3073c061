"""Where an expression can be present, as a formula over its sparse operands and its comparisons of indices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.language.functions import Absence
from explorer.reference import absence
from explorer.reference.tree import Call, Fold, Node, Number, Position, Read, is_swept, unique
from explorer.storage.packed import Packed


@dataclass(frozen=True)
class Bound:
    """Present only where `sum(sign * node) + margin <= 0`. The sum is affine in the indices that have `slopes`."""

    terms: tuple[tuple[int, Node], ...]
    margin: int
    slopes: tuple[tuple[str, int], ...]

    @property
    def free(self) -> tuple[str, ...]:
        return unique(index for _, node in self.terms for index in node.free)


@dataclass(frozen=True)
class Either:
    """Present only where one of the parts is."""

    parts: tuple["Support", ...]


@dataclass(frozen=True)
class Both:
    """Present only where all of the parts are."""

    parts: tuple["Support", ...]


Support = Read | Bound | Either | Both


def leaves(support: Support) -> Iterator[Read | Bound]:
    if isinstance(support, Read | Bound):
        yield support
    else:
        yield from (leaf for part in support.parts for leaf in leaves(part))


def indices(support: Support) -> set[str]:
    return {index for leaf in leaves(support) for index in leaf.free}


def _either(parts: Sequence[Support | None]) -> Support | None:
    known = tuple(part for part in parts if part is not None)
    return Either(known) if len(known) == len(parts) else None


def _both(parts: Sequence[Support | None]) -> Support | None:
    known = [leaf for part in parts if part for leaf in (part.parts if isinstance(part, Both) else (part,))]
    return Both(tuple(known)) if known else None


def _slope(node: Node, index: str) -> int | None:
    """The index's coefficient, if the node is affine in it."""
    if index not in node.free:
        return 0
    if isinstance(node, Position):
        return 1
    if not isinstance(node, Call) or node.dtype != np.int64:
        return None
    slopes = [slope for arg in node.args if (slope := _slope(arg, index)) is not None]
    numbers = [int(np.real(arg.value)) for arg in node.args if isinstance(arg, Number) and arg.dtype.kind in "biu"]
    match node.function, slopes, numbers:
        case "+", [left, right], _:
            return left + right
        case "-", [left, right], _:
            return left - right
        case "negative", [slope], _:
            return -slope
        case "*", [left, right], [factor]:
            return (left + right) * factor
    return None


def _at_most(sign: int, low: Node, high: Node, margin: int) -> Bound | None:
    slopes = []
    for index in unique((*low.free, *high.free)):
        below, above = _slope(low, index), _slope(high, index)
        if below is not None and above is not None and sign * below != above:
            slopes.append((index, sign * below - above))
    return Bound(((sign, low), (-1, high)), margin, tuple(slopes)) if slopes else None


def _bounds(comparison: Call) -> Support | None:
    symbol, (low, high) = comparison.function, comparison.args
    if symbol == "!=" or any(arg.dtype.kind not in "biu" or is_swept(arg) for arg in (low, high)):
        return None
    if symbol == "==":
        return _both([_at_most(1, low, high, 0), _at_most(1, high, low, 0)])
    low, high, margin = *((low, high) if "<" in symbol else (high, low)), int("=" not in symbol)
    if isinstance(low, Call) and low.function == "abs" and low.dtype == np.int64:
        return _both([_at_most(sign, low.args[0], high, margin) for sign in (1, -1)])
    return _both([_at_most(1, low, high, margin)])


def support(node: Node, extents: Mapping[str, int]) -> Support | None:
    """Outside it the node is absent. None stands for everywhere."""
    if node.fill is None:
        return None
    if isinstance(node, Read):
        return node if isinstance(node.tensor, Packed) and not node.swept else None
    if isinstance(node, Fold):
        return support(node.body, extents)
    assert isinstance(node, Call)
    parts = [support(arg, extents) for arg in node.args]
    if found := absence.annihilators(node):
        return _both([parts[at] for at in found])
    if node.absence is Absence.CHOICE:
        parts = [
            part if absence.is_filled(arg) == (at > 0 and absence.is_filled(node)) else None
            for at, (part, arg) in enumerate(zip(parts, node.args, strict=True))
        ]
        return parts[0] if absence.is_zero(node.args[2]) else _either([_both(parts[:2]), parts[2]])
    varying = _either([part for part, arg in zip(parts, node.args, strict=True) if not isinstance(arg, Number)])
    if node.absence is Absence.TRUTH:
        return _bounds(node) or (None if absence.at_fills(node) else varying)
    return varying


def variation(node: Node, index: str, extents: Mapping[str, int]) -> Support | None:
    """Outside it the node is absent, or has one value whatever the index is."""
    if index not in node.free:
        return Either(())
    if (present := support(node, extents)) and index in indices(present):
        return present
    if isinstance(node, Fold):
        return None if index == node.upto else variation(node.body, index, extents)
    if not isinstance(node, Call):
        return present
    parts = [variation(arg, index, extents) for arg in node.args]
    if node.function == "where" and node.args[0].fill == 0 and (condition := support(node.args[0], extents)):
        parts[:2] = [condition]
    return _either(parts)
