"""Chooses the loop order of one nest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, permutations, product

from explorer.compiler.plan import cost, recurrences, tuning, writing
from explorer.compiler.plan.nests import Assignment, Nest, Schedule
from explorer.compiler.plan.symbols import Symbols
from explorer.language.functions import identity
from explorer.language.typing import typed
from explorer.language.typing.typed import Expr, Path, Reduce

_EXHAUSTIVE = 48  # orders; beyond that the search is local
_WRITE = {"dense": 0.0, "append": 1.0, "workspace": 4.0, "collect": 14.0}
_IN_VAIN = 16  # for a long window that slides over one sparse signal before the other has chosen where
_RACE = 1.5  # for an outermost loop that threads cannot share freely


def as_written(assignment: Assignment) -> Nest:
    """Plain loops over the result's indices, then over those of a reduction that may mix with them."""
    path, expr = assignment.target.path, assignment.expr
    reduced = expr.indices if isinstance(expr, Reduce) and _merges(expr, assignment) else ()
    swept = assignment.recurrence.order if isinstance(assignment.recurrence, typed.Sweep) else ()
    return assignment.nested(Schedule.plain(tuple(dict.fromkeys((*swept, *path.indices, *reduced)))))


def _in_order(nest: Nest, order: Sequence[str]) -> Nest:
    """The nest with plain loops, its own and those of its reductions, in this order."""

    def sort(expr: Expr) -> Expr | None:
        if isinstance(expr, Reduce):
            indices = tuple(sorted(expr.indices, key=order.index))
            return replace(expr, indices=indices, body=typed.rewrite(expr.body, sort))
        return None

    own = sorted((loop.name for loop in nest.schedule.loops), key=order.index)
    return replace(nest, expr=typed.rewrite(nest.expr, sort), schedule=Schedule.plain(tuple(own)))


def follows_loops(nest: Nest) -> Nest:
    """The nest with a sparse result's modes in the order of its loops."""
    format = nest.type.format
    modes = cost.modes_in(nest.target.path, nest.type, nest.order)
    if format.is_dense or modes == format.modes:
        return nest
    return replace(nest, type=replace(nest.type, format=replace(format, modes=modes)))


def _priced(nest: Nest, symbols: Symbols, fixed: bool) -> Nest:
    """With `fixed`, a result in another mode order has to be copied afterwards."""
    model, order, wanted, made = symbols.model, nest.order, nest.type.format, follows_loops(nest)
    writer, target, (loops, value, combine) = writing.chosen(made, symbols), nest.target.path, nest.division
    work, writes = replace(model, types={**model.types, "": made.type}).loops(
        [loop.name for loop in loops],
        nest.visited(model.types),
        value,
        order,
        target=Path("", target.axes) if wanted.is_dense else None,
    )
    work += writes * (_WRITE[writer.kind] + (0.05 if combine else 0))
    work += writes * cost.COPY * ((writer.merges and not writer.ordered) + (fixed and made is not nest))
    work *= _RACE if target.axes and (nest.races or not recurrences.can_share(nest)) else 1
    work = work if recurrences.keeps_order(nest) else math.inf
    work *= _IN_VAIN if _slides_in_vain(nest, symbols) else 1
    for path in typed.paths(nest.expr):
        type = model.types[path.tensor]
        if cost.conflicts(path, type, order):
            work += cost.COPY * model.entries(path.tensor, path)
        elif cost.modes_in(path, type, order) != type.format.modes:
            work *= 1.01
    return replace(nest, rationale=replace(nest.rationale, cost=work))


def _slides_in_vain(nest: Nest, symbols: Symbols) -> bool:
    """A long window holds an entry nearly everywhere, so its loop follows the mode's size, however empty that is."""
    axes = cost.compressed_axes(nest.expr, symbols.types)
    driven = {axis.indices[0] for axis in axes if len(axis.indices) == 1 and not axis.computed}
    for axis in (axis for axis in axes if axis.repeats and not axis.opaque):
        first, *later = sorted(axis.indices, key=nest.order.index)
        if first not in driven and any(i in driven and symbols.typical[i] > symbols.target.short_row for i in later):
            return True
    return False


def cheapest(nest: Nest, symbols: Symbols, fixed: bool) -> Nest:
    best = _searched(nest, symbols, fixed)
    return _in_order(best, order) if (order := tuning.for_registers(best, symbols)) else best


def _searched(nest: Nest, symbols: Symbols, fixed: bool) -> Nest:
    """The nest in the cheapest order found; among equals, the one nearest to the order as written."""
    root, types = nest.root, symbols.types
    inner = [node for node in typed.walk(nest.expr) if isinstance(node, Reduce) and node is not root]
    groups = [tuple(loop.name for loop in nest.schedule.loops), *dict.fromkeys(node.indices for node in inner)]
    known: dict[tuple[str, ...], Nest] = {}

    def judged(parts: Sequence[tuple[str, ...]]) -> Nest:
        order = tuple(reversed(dict.fromkeys(reversed(list(chain(*parts))))))
        if order not in known:
            known[order] = _priced(_in_order(nest, order), symbols, fixed)
        return known[order]

    def price(parts: Sequence[tuple[str, ...]]) -> float:
        return judged(parts).rationale.cost

    if math.prod(math.factorial(len(group)) for group in groups) <= _EXHAUSTIVE:
        return judged(min(product(*map(permutations, groups)), key=price))
    seeds = [groups]
    for path in typed.paths(nest.expr):
        stored = [index for mode in types[path.tensor].format.modes for index in path.axes[mode].indices]
        seeds.append([tuple(sorted(g, key=lambda i: stored.index(i) if i in stored else len(stored))) for g in groups])
    best = min(seeds, key=price)
    while better := next((moved for moved in _moves(best) if price(moved) < 0.99 * price(best)), None):
        best = better
        if len(known) > 8 * _EXHAUSTIVE:
            break
    return judged(best)


def _moves(groups: list[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    """Every way to move one index within its group."""
    for number, group in enumerate(groups):
        for source, destination in permutations(range(len(group)), 2):
            moved = list(group)
            moved.insert(destination, moved.pop(source))
            yield [*groups[:number], tuple(moved), *groups[number + 1 :]]


def is_mobile(expr: Reduce) -> bool:
    """Whether its terms may come in any order, and be added to a result in parts."""
    return not (expr.table or expr.along or expr.kind.locates)


def _merges(expr: Reduce, assignment: Assignment) -> bool:
    """Whether the reduction's loops may go anywhere among the result's."""
    if assignment.operator != "new" or assignment.recurrence or not is_mobile(expr):
        return False
    # The whole result then starts out as the identity, which would stay in the entries that no loop reaches.
    path, start = assignment.target.path, identity(expr.kind.combine, expr.dtype)
    if assignment.fill != 0:
        return path.onto and bool(start == assignment.fill)
    adds = expr.kind.combine in ("+", "|") or not any(axis.repeats for axis in path.axes)
    return path.onto or (adds and bool(start == 0))
