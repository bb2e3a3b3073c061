"""Finds the interior of a loop, where no padded access can leave its array, and so none needs a test."""

from collections.abc import Iterable
from dataclasses import replace

from explorer.compiler import ir
from explorer.compiler.ir import Expr
from explorer.compiler.lower.places import Place, Range
from explorer.compiler.lower.ranges import Ranges
from explorer.language.typing import typed
from explorer.language.typing.typed import Path


def interior(ranges: Ranges, place: Place, paths: Iterable[Path], index: str, span: Range) -> tuple[Range, Place]:
    """That part of the span, and the place inside it. An index that is not bound yet may be anywhere in its range."""
    accesses, builder, starts, stops = ranges.accesses, ranges.builder, [span[0]], [span[1]]
    found, tests = list[tuple[Path, int]](), list[Expr]()
    for path in (path for path in paths if not accesses.is_sparse(path)):
        for mode, axis in enumerate(path.axes):
            if not axis.padded or axis.opaque:
                continue
            found.append((path, mode))
            low, high = (_reach(ranges, place, axis, index, greatest) for greatest in (False, True))
            room = accesses.mode_size(path.tensor, mode) - high
            if (step := dict(axis.terms).get(index)) is None:
                tests += [low >= 0, room > 0]
                continue
            size = -accesses.size(step) if typed.is_negative(step) else accesses.size(step)
            start, stop = (-room + 1, low + 1) if typed.is_negative(step) else (-low, room)
            starts.append(ir.ceiling(start, size))
            stops.append(ir.ceiling(stop, size))
    builder.emit(ir.Comment(f"The values of {index} at which no padded read leaves its array."))
    first = builder.declare(f"{index}_inner", ir.least(ir.greatest(*starts), span[1]))
    last = builder.declare(f"{index}_outer", ir.select(ir.both(*tests), ir.greatest(ir.least(*stops), first), first))
    return (first, last), replace(place, interior=place.interior.union(found))


def _reach(ranges: Ranges, place: Place, axis: typed.Axis, index: str, greatest: bool) -> Expr:
    """The subscript where the index is 0, at its greatest or least."""
    total = ranges.accesses.coordinate(place, axis)
    for other, step in axis.terms:
        if other != index and other not in place.indices:
            start, stop = ranges.of(place, other)
            total += ranges.accesses.size(step) * (stop - 1 if typed.is_negative(step) != greatest else start)
    return total
