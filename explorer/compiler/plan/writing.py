"""Chooses how a nest's values reach its result, and how an entry that is written many times is summed."""

import math

from explorer.compiler.accumulator import Accumulator
from explorer.compiler.plan import recurrences
from explorer.compiler.plan.nests import Fuse, Nest, Point, Positions, Running, Tile
from explorer.compiler.plan.steps import Writer
from explorer.compiler.plan.symbols import HUGE, Symbols
from explorer.language.typing import typed


def chosen(nest: Nest, symbols: Symbols) -> Writer:
    """Counts the result's levels that the loops produce in order, and picks the writer from that."""
    format = nest.type.format
    if format.is_dense:
        return Writer("dense")
    axes = [nest.target.path.axes[mode] for mode in format.modes]
    pending, seen, ordered = _sequence(nest), set[str](), 0
    for axis in axes:
        new = [index for index in axis.indices if index not in seen]
        if new and (axis.repeats or pending[: len(new)] != new or typed.is_negative(axis.terms[0][1])):
            break
        seen.update(new)
        pending, ordered = pending[len(new) :], ordered + 1
    by_rows = format._by_rows and bool(axes[0].indices)
    if ordered == len(axes) and not nest.division.combine:
        return Writer("append", ordered, by_rows)
    fits = nest.shape[format.modes[-1]] <= symbols.target.workspace
    if (
        symbols.statement.looped and len(axes) == 1
    ):  # Its length then bounds its entries, and it is cleaned as it is used.
        return Writer("workspace" if nest.shape[0] <= HUGE and not nest.tallies else "collect")
    if fits and ordered == len(axes) - 1 and (seen or (not ordered and _piles_up(nest, symbols))):
        return Writer("workspace", ordered, by_rows)
    return Writer("collect", ordered if seen else 0)


def _sequence(nest: Nest) -> list[str]:
    """The leading indices that the loops run through in plain nested order, across chunks too."""
    sequence: list[str] = []
    loops, tiled = nest.division.loops, None
    for loop in loops if loops and nest.schedule.launch in (None, loops[0].name) else ():
        indices = nest.schedule.indices_of(loop.name)
        if isinstance(loop, Fuse | Positions) or len(indices) > 1 or tiled not in (None, indices):
            break
        tiled = indices if isinstance(loop, Tile) else None
        sequence += indices if isinstance(loop, Point) else ()
    return sequence


def _piles_up(nest: Nest, symbols: Symbols) -> bool:
    """Whether a vector gets far more terms than it has entries, so that each chunk should add its own up first."""
    loops, value, combine = nest.division
    if not combine or nest.tallies:
        return False
    own = [loop.name for loop in loops if isinstance(loop, Point)]
    terms = symbols.model.loops(own, nest.visited(symbols.types), value, nest.order)[1]
    return terms > 8 * math.prod(symbols.model.extents[index] for index in nest.target.path.indices)


def accumulator(nest: Nest, writer: Writer, symbols: Symbols) -> Accumulator | None:
    """None if each entry is written once, and owes nothing to what was there."""
    combine, dtype = {"+=": "+", "-=": "-"}.get(nest.operator, nest.division.combine), nest.type.dtype
    if isinstance(own := nest.recurrence, Running):  # A total that is read back must have all its digits.
        whole = [loop for loop in nest.schedule.loops if own.index in nest.schedule.indices_of(loop.name)][1:] == []
        return Accumulator.of(own.combine, dtype, whole and recurrences.runs_in_a_register(nest))
    if own:  # The right side reads the result, in its own dtype.
        return Accumulator.of(combine, dtype, short=True) if combine else None
    if writer.kind in ("workspace", "collect"):
        return Accumulator.of(combine or "+", dtype)
    return Accumulator.of(combine, dtype, _writes(nest, symbols) <= symbols.target.single_run) if combine else None


def _writes(nest: Nest, symbols: Symbols) -> int:
    """At most how often one entry of a dense result is added to."""
    schedule, extents = nest.schedule, symbols.extents
    count = math.prod(extents[index] for axis in nest.target.path.axes if axis.repeats for index in axis.indices)
    around = [*nest.division.loops, *([schedule.loop(schedule.launch)] if schedule.launch else [])]
    for index in nest.root.indices if nest.root else ():
        match [loop for loop in dict.fromkeys(around) if index in schedule.indices_of(loop.name)]:
            case []:
                pass
            case [Tile(_, over, size, pieces)] if over == index:
                count *= size if pieces else -(-extents[index] // size)
            case _:
                count *= extents[index]
    return count
