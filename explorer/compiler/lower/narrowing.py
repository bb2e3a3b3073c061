"""Solves a comparison for one index, which narrows that index's loop."""

from collections.abc import Sequence

from explorer.compiler import ir
from explorer.compiler.analysis import absence, bounds
from explorer.compiler.ir import ZERO, Expr
from explorer.compiler.lower.places import Place, Range
from explorer.compiler.lower.ranges import Ranges
from explorer.language.typing import typed
from explorer.language.typing.bounds import FAR
from explorer.language.typing.printing import shown
from explorer.language.typing.typed import INT64, Apply


def fixing(comparisons: Sequence[Apply], index: str) -> Apply | None:
    """An equality that gives the index its value with no division."""
    return next((c for c in comparisons if c.bound and c.bound.exact and dict(c.bound.terms)[index] in (1, -1)), None)


def value(ranges: Ranges, place: Place, comparison: Apply, index: str) -> Expr:
    """The index's value under a `fixing` comparison. If the sum wraps, it is outside the extent, as the true one is."""
    bound, data = bounds.parts(comparison)
    assert bound.start is not None
    ranges.builder.emit(ir.Comment(f"{shown(comparison)} leaves one value of {index}."))
    sign = -1 if typed.is_negative(dict(bound.terms)[index]) else 1
    total = _others(ranges, place, bound, index, -sign, False) + ranges.accesses.size(bound.start) * sign
    return total + ranges.accesses.evaluate(place, typed.cast(data, INT64)) * sign if data else total


def narrowed(ranges: Ranges, place: Place, comparisons: Sequence[Apply], index: str, span: Range) -> Range:
    """The part of the span where they hold. An index that is not bound yet may be anywhere in its range."""
    builder, size, (first, last) = ranges.builder, ranges.accesses.size, span
    builder.emit(ir.Comment(f"Only the values of {index} where {' and '.join(map(shown, comparisons))}."))
    for bound, data in map(bounds.parts, comparisons):
        step = dict(bound.terms)[index]
        sign = -1 if typed.is_negative(step) else 1
        shift = _clamped(ranges, place, data) * sign if data else ZERO
        start, stop = (bound.stop, bound.start) if sign < 0 else (bound.start, bound.stop)
        for end, greatest in ((start, False), (stop, True)):
            if end is not None:
                reach = _others(ranges, place, bound, index, -sign, greatest) + shift + size(end) * sign + int(sign < 0)
                limit = ir.ceiling(reach, size(step) * sign)
                first, last = (first, ir.least(last, limit)) if greatest else (ir.greatest(first, limit), last)
    return builder.name(f"{index}_from", first), builder.name(f"{index}_to", last)


def for_tiles(support: absence.Support, index: str) -> list[Apply]:
    """The comparisons that can rule out whole tiles of an index."""
    found = ((comparison, *bounds.parts(comparison)) for comparison in absence.bounds(support))
    return [comparison for comparison, bound, data in found if data is None and index in dict(bound.terms)]


def _others(ranges: Ranges, place: Place, bound: typed.Bound, index: str, sign: int, greatest: bool) -> Expr:
    """`sign` times the sum of the other terms, at its greatest or least."""
    total: Expr = ZERO
    for other, step in (term for term in bound.terms if term[0] != index):
        rises = typed.is_negative(step) == (sign < 0)
        if (at := place.indices.get(other)) is None:
            start, stop = ranges.of(place, other)
            at = stop - 1 if rises == greatest else start
        total += ranges.accesses.size(step) * sign * at
    return total


def _clamped(ranges: Ranges, place: Place, data: typed.Expr) -> Expr:
    found = ranges.accesses.evaluate(place, typed.cast(data, INT64))
    widened = isinstance(data, Apply) and data.function == "int64" and data.args[0].dtype.itemsize < 8
    return ranges.builder.name("limit", found if widened else ir.greatest(ir.least(found, ir.Lit(FAR)), ir.Lit(-FAR)))
