"""Finds a sum along the rows of a BSR or DIA matrix that can be formed for a strip of rows at once.

Its terms then come a block or a diagonal at a time, in the order that they are stored.
"""

from explorer.compiler.analysis import absence
from explorer.compiler.plan.nests import Nest, Point
from explorer.compiler.plan.steps import Strip
from explorer.compiler.plan.symbols import Symbols
from explorer.language.typing import typed
from explorer.storage import layouts

_BLOCK = 1024  # entries at most, each of which gets a sum of its own on the stack


def found(nest: Nest, symbols: Symbols) -> Strip | None:
    loops, value, _ = nest.division
    tuned = symbols.tuned and not nest.commands
    if not (tuned and nest.type.format.is_dense and loops) or nest.recurrence or nest.bounds(symbols.types):
        return None
    if not all(isinstance(loop, Point) for loop in nest.schedule.loops) or not _is_safe_anywhere(nest):
        return None
    sparse = [path for path in nest.paths if not symbols.types[path.tensor].format.is_dense]
    match sparse, [node for node in typed.walk(value) if isinstance(node, typed.Reduce)]:
        case [path], [typed.Reduce("sum", (column,), table=None) as total]:
            support, fill = absence.background(total.body, symbols.types)
        case _:
            return None
    follows = [axis.terms for axis in path.axes] == [((loops[-1].name, 1),), ((column, 1),)]
    if not (follows and support == path and isinstance(fill, typed.Absent)):
        return None
    match symbols.types[path.tensor].format._layout:
        case layouts.Blocks(height, width) if height * width <= _BLOCK:
            return Strip(path, total, height, f"the {height} rows of a block of {path.tensor} are summed together")
        case layouts.Diagonals():
            rows = symbols.target.diagonal_run
            return Strip(path, total, rows, f"{rows} rows are summed together, a diagonal of {path.tensor} at a time")
    return None


def _is_safe_anywhere(nest: Nest) -> bool:
    """Whether a term may be computed and then dropped: no lookup or power can fail, and no read needs a guard."""
    guarded = any(axis.opaque or axis.padded for path in (nest.target.path, *nest.paths) for axis in path.axes)
    calls = (node for node in typed.walk(nest.expr) if isinstance(node, typed.Apply))
    return not guarded and not any(call.routine or (call.function == "**" and call.dtype.kind == "i") for call in calls)
