"""Settles how each nest is written: a strategy for every loop, its register tile, its writer and its validation."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from explorer.compiler.accumulator import Accumulator
from explorer.compiler.plan import cost, needs, recurrences, writing
from explorer.compiler.plan.nests import Fuse, Hint, Nest, Point, Positions, Tile
from explorer.compiler.plan.steps import Draft, Loops, Panels, Registers, Step, Strategy, Writer
from explorer.compiler.plan.symbols import Symbols
from explorer.compiler.schedule import strips
from explorer.language.typing import typed
from explorer.language.typing.printing import shown

_CHEAP = "+", "-", "*", "&", "|", "negative", "abs", "minimum", "maximum"  # and safe on any value
_MONOTONE = "+", "-", "*", "negative", "abs", "minimum", "maximum"  # in each argument, on each side of 0


def settled(nest: Draft, symbols: Symbols) -> list[Step]:
    if not isinstance(nest, Nest):
        return [nest]
    if not recurrences.can_share(nest):
        nest = replace(nest, schedule=replace(nest.schedule, launch=None, parallel=False))
    bounds = nest.bounds(symbols.types)
    nest = nest.because(*(f"{shown(comparison)} bounds the loop over {index}" for comparison, index in bounds.items()))
    writer, panels = writing.chosen(nest, symbols), list(_panels(nest, symbols))
    names = dict.fromkeys([*(loop.name for loop in nest.schedule.loops), *nest.order])
    strategies = {name: _strategy(nest, name, writer, symbols) for name in names}
    for index in _dependent(nest, bounds):
        downward = isinstance(nest.recurrence, typed.Sweep) and index in nest.recurrence.downward
        strategies[index] = replace(strategies[index], carries=True, downward=downward)
    if jammed := _jammed(nest, symbols):
        strategies[jammed] = replace(strategies[jammed], jam=symbols.target.jam)
    if peeled := _peeled(nest, symbols):
        strategies[peeled] = replace(strategies[peeled], peels=True)
        nest = nest.because(f"the border of {peeled} is peeled, so the rest needs no test for padding")
    accumulator, registers = writing.accumulator(nest, writer, symbols), _registers(nest, panels, symbols)
    strip, tuned = strips.found(nest, symbols), symbols.tuned
    validations = needs.validations(nest, strategies, symbols.types, strip)
    return [*panels, Loops(nest, writer, accumulator, strategies, registers, validations, tuned, strip=strip)]


def _dependent(nest: Nest, bounds: Iterable[typed.Apply]) -> list[str]:
    """The indices along which a point reads an earlier one, or may write the same entry as another."""
    scatters = any(axis.computed for axis in nest.target.path.axes) or any(b.bound and b.bound.exact for b in bounds)
    around = (loop.name for loop in nest.division.loops if scatters and isinstance(loop, Point))
    return [*recurrences.ordered_indices(nest), *around]


def _peeled(nest: Nest, symbols: Symbols) -> str | None:
    """The innermost long loop around the write, if dense operands are padded."""
    dense = (path for path in typed.paths(nest.expr) if symbols.types[path.tensor].format.is_dense)
    if not symbols.tuned or nest.recurrence or nest.bounds(symbols.types):
        return None
    if not any(axis.padded and not axis.opaque for path in dense for axis in path.axes):
        return None
    walked = cost.compressed_indices(nest.expr, symbols.types)
    own = [*(loop.name for loop in nest.division.loops if isinstance(loop, Point)), *nest.schedule.block[-1:]]
    long = [index for index in own if symbols.typical.get(index, 0) > symbols.target.few]
    return long[-1] if long and long[-1] not in walked and long[-1] not in nest.schedule.block[:-1] else None


def _jammed(nest: Nest, symbols: Symbols) -> str | None:
    """The innermost loop around a long sum that walks no sparse level."""
    loops, value, _ = nest.division
    if not symbols.tuned or nest.commands or nest.recurrence or nest.schedule.block:
        return None
    walked = cost.compressed_indices(nest.expr, symbols.types)
    match typed.outer_reductions(value), loops:
        case [typed.Reduce("sum", (index,))], [*_, Point(name)] if (
            index not in walked and symbols.typical.get(index, 0) >= symbols.target.reuse[1]
        ):
            return name
    return None


def _strategy(nest: Nest, name: str, writer: Writer, symbols: Symbols) -> Strategy:
    hint = nest.schedule.hints.get(name, Hint())
    if isinstance(nest.schedule.loop(name), Tile):
        return Strategy(hint.unroll, empty_pieces=_empty_pieces(nest, name, symbols))
    if not (symbols.workload.long_merges and symbols.target.tunes):
        return Strategy(hint.unroll, hint.vectorize, hint.gallop)
    masked = writer.kind == "append" and name == nest.order[-1] and hint.gallop is None and _is_cheap(nest)
    merge: Literal["masked", "branching"] = "masked" if masked else "branching"
    if not symbols.workload.many_entries:
        return Strategy(hint.unroll, hint.vectorize, hint.gallop, merge=merge, masks_reads=masked)
    return Strategy(
        hint.unroll,
        hint.vectorize,
        hint.gallop,
        search="scan",
        merge=merge,
        masks_reads=True,
        reads_ahead=True,
        fetches_rows=symbols.typical.get(name, 0) > symbols.target.cached_rows,
        validates=True,
    )


def _is_cheap(nest: Nest) -> bool:
    if any(axis.computed for path in (nest.target.path, *nest.paths) for axis in path.axes):
        return False
    return not any(
        isinstance(node, typed.Reduce)
        or (isinstance(node, typed.Apply) and (node.routine or node.function not in (*_CHEAP, node.dtype.name)))
        for node in typed.walk(nest.expr)
    )


def _empty_pieces(nest: Nest, tile: str, symbols: Symbols) -> Literal["visited", "skipped", "joined"]:
    schedule, indices = nest.schedule, set(nest.schedule.indices_of(tile))
    if indices.isdisjoint(cost.compressed_indices(nest.expr, symbols.types)):
        return "visited"
    if nest.visited(symbols.types) is not True:
        return "skipped"
    fused = any(isinstance(loop, Fuse) and tile in loop.parts for loop in schedule.loops)
    reduced = nest.root is not None and indices <= set(nest.root.indices)
    return "joined" if reduced and not (fused or schedule.block) else "visited"


def _panels(nest: Nest, symbols: Symbols) -> Iterator[Panels]:
    """Copies each operand that a two-way register tile reads again and again, where the tiles line up with panels."""
    schedule = nest.schedule
    if len(schedule.block) < 2 or nest.root is None or any(isinstance(loop, Positions) for loop in schedule.loops):
        return
    for path in typed.paths(nest.expr):
        depth = [index for index in path.indices if index in nest.root.indices]
        along = [index for index in path.indices if index in schedule.block]
        plain = symbols.types[path.tensor].format.is_dense and not any(axis.opaque or axis.padded for axis in path.axes)
        if plain and len(depth) == len(along) == 1 and len(path.indices) == 2:
            width = schedule.register_width(along[0])
            if all(not tile.pieces and tile.size % width == 0 for tile in schedule.tiles(along[0])):
                yield Panels(symbols.fresh(f"{path.tensor}_panels"), path, along[0], depth[0], width)


def _registers(nest: Nest, panels: list[Panels], symbols: Symbols) -> Registers | None:
    if not nest.schedule.block:
        return None
    total, served = nest.division.value, {copy.path: copy.name for copy in panels}
    assert isinstance(total, typed.Reduce)
    reducer, run = total.kind, symbols.target.single_run
    terms = math.prod(
        min([symbols.extents[index], *(tile.size for tile in nest.schedule.tiles(index) if not tile.pieces)])
        for index in total.indices
    )
    long = Accumulator.of(reducer.combine, total.dtype, terms <= run).is_widened
    return Registers(served, run * long, reducer.selects and bool(served) and _has_bounds(total.body, served))


def _has_bounds(term: typed.Expr, panels: dict[typed.Path, str]) -> bool:
    """Whether the term's extremes lie where each operand's panels are at their least, at their greatest or at 0."""
    return all(
        node.dtype.kind == "f"
        and (
            isinstance(node, typed.Const)
            or (isinstance(node, typed.Scalar) and not node.computed)
            or (isinstance(node, typed.Load) and node.path in panels)
            or (isinstance(node, typed.Apply) and node.function in _MONOTONE and not node.routine)
        )
        for node in typed.walk(term)
    )
