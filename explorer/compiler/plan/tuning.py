"""Where a large nest departs from the cost model's choice, which knows nothing of registers or slow functions."""

import math
import re

from explorer.compiler.plan.nests import Assignment, Nest
from explorer.compiler.plan.symbols import HUGE, Symbols
from explorer.language.typing import presence, typed
from explorer.language.typing.typed import Apply, Expr, Load, Reduce

_SLOW = re.compile(r"exp.*|log.*|a?(sin|cos|tan)[h2]?|erf|cbrt|hypot")
_REPEATS = 16  # times that a value would be worked out, at least, for a table of them to pay


def _is_tuned(assignment: Assignment, symbols: Symbols) -> bool:
    return symbols.tuned and not (assignment.commands or assignment.recurrence)


def _is_dense(expr: Expr, symbols: Symbols) -> bool:
    return all(symbols.types[path.tensor].format.is_dense for path in typed.paths(expr))


def wants_tiles(total: Reduce, nest: Nest, symbols: Symbols) -> bool:
    """Whether an inner reduction is like a matrix product, as in `relu(A @ B + b)`, which is tiled only on its own."""
    free, typical, (long, deep) = typed.free_indices(total), symbols.typical, symbols.target.reuse
    if not (_is_tuned(nest, symbols) and nest.type.format.is_dense and _is_dense(nest.expr, symbols)):
        return False
    if total.along or total.kind.locates or typed.outer_reductions(total.body) or nest.bounds(symbols.types):
        return False
    paths, size = typed.paths(total), math.prod(symbols.extents[index] for index in free)
    if presence.may_be_absent(total, symbols.types) or any(axis.opaque for path in paths for axis in path.axes):
        return False
    reused = [
        index
        for index in free
        if typical.get(index, 0) >= long and any(index not in p.indices and set(p.indices) & set(free) for p in paths)
    ]
    fits = set(free) <= set(nest.target.path.indices) and size <= HUGE  # so it is no larger than the result
    return len(reused) > 1 and fits and math.prod(typical.get(index, 0) for index in total.indices) > deep


def for_registers(nest: Nest, symbols: Symbols) -> tuple[str, ...] | None:
    """An order that keeps a row of the result in registers, if each sparse term would update a whole block of it."""
    root, order, target = nest.root, [loop.name for loop in nest.schedule.loops], nest.target.path
    if not (root and _is_tuned(nest, symbols) and nest.type.format.is_dense) or typed.outer_reductions(root.body):
        return None
    sparse = {i for path in nest.paths if not symbols.types[path.tensor].format.is_dense for i in path.indices}
    places = [order.index(index) for index in root.indices]
    outer, terms, block = order[: min(places)], order[min(places) : max(places) + 1], order[max(places) + 1 :]
    if not (outer and len(block) > 1 and len(terms) == len(places) and sparse >= {*terms}) or sparse & {*block}:
        return None
    ends = target.axes[nest.type.format.modes[-1]].indices[-1:] == (block[-1],)
    return (*outer, *block[:-1], *terms, block[-1]) if ends else None


def repeated(assignment: Assignment, symbols: Symbols) -> list[Expr]:
    """The slow functions of dense operands that the loops would work out many times, as `log(df(t))` for each d."""
    if not _is_tuned(assignment, symbols):
        return []
    found: list[Expr] = []

    def look(expr: Expr, around: frozenset[str]) -> None:
        slow = any(map(is_slow, typed.walk(expr))) and _is_plain(expr, symbols)
        if slow and _pays(typed.free_indices(expr), around, assignment, symbols):
            return found.append(expr)
        for child in () if isinstance(expr, Load | typed.Stored) else typed.children(expr):
            look(child, around | {*expr.indices} if isinstance(expr, Reduce) else around)
        return None

    look(assignment.expr, frozenset(assignment.target.path.indices))
    return list(dict.fromkeys(found))


def is_slow(expr: Expr) -> bool:
    return isinstance(expr, Apply) and bool(_SLOW.fullmatch(expr.function) and typed.paths(expr))


def _is_plain(expr: Expr, symbols: Symbols) -> bool:
    """Whether it is present everywhere, and can be worked out at any point without an error."""
    return _is_dense(expr, symbols) and all(
        isinstance(node, typed.Const | typed.Scalar)
        or (isinstance(node, Load) and not any(axis.opaque or axis.padded for axis in node.path.axes))
        or (isinstance(node, Apply) and node.dtype.kind in "fc" and not node.routine and node.function != "where")
        or (isinstance(node, Apply) and node.function in ("+", "-", "*"))
        for node in typed.walk(expr)
    )


def _pays(own: tuple[str, ...], around: frozenset[str], assignment: Assignment, symbols: Symbols) -> bool:
    """Its table must be small beside the points that are sure to be visited, so that cost still follows the entries."""
    size, others = math.prod(symbols.extents[index] for index in own), around - {*own}
    if not (own and others) or size > symbols.target.workspace:
        return False
    if _is_dense(assignment.expr, symbols):
        whole = not any(isinstance(node, Apply) and node.bound for node in typed.walk(assignment.expr))
        return whole and math.prod(symbols.typical.get(index, 1) for index in others) >= _REPEATS
    return symbols.workload.many_entries and 2 * size <= symbols.target.plain_entries
