"""The chunks in which a block's lookups may land. Only a lookup without data, such as `(i + 1) % n`, rules some out."""

import itertools
import operator
from collections.abc import Callable

from explorer.devices.dask import arrays
from explorer.devices.dask.arrays import Edges
from explorer.devices.dask.setting import Setting, Spans
from explorer.language.typing import typed

_Interval = tuple[int, int]  # its least and its greatest value
_MONOTONE: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "negative": operator.neg,
    "minimum": min,
    "maximum": max,
    "//": operator.floordiv,
}


def chunks_of(setting: Setting, axis: typed.Axis, edges: Edges, spans: Spans) -> list[int]:
    """There is always one, whose kernel reports a coordinate that leaves the mode."""
    assert axis.computed
    size = edges[-1]
    found = _values(setting, axis.computed.expr, spans) or [(0, size - 1)]
    parts = (range(max(lo + turn, 0), min(hi + turn + 1, size)) for lo, hi in found for turn in (0, size))
    return sorted({at for part in parts for at, _ in arrays.touched(edges, part)}) or [
        arrays.touched(edges, range(1))[0][0]
    ]


def _values(setting: Setting, expr: typed.Expr, spans: Spans) -> list[_Interval] | None:
    if expr.dtype != typed.INT64:
        return None
    if isinstance(expr, typed.IndexValue):
        return [(spans[expr.index].start, spans[expr.index].stop - 1)]
    if not isinstance(expr, typed.Apply) or expr.routine:
        return None if (value := setting.value(expr)) is None else [(int(value), int(value))]
    args = [_values(setting, arg, spans) or [] for arg in expr.args]
    found: list[_Interval] = []
    for intervals in itertools.product(*args):
        if expr.function in ("%", "//") and not 0 < intervals[1][0] == intervals[1][1]:
            return None
        if expr.function == "%":
            (lo, hi), (n, _) = intervals
            found += (
                [(0, n - 1)]
                if hi - lo >= n
                else [(lo % n, hi % n)]
                if lo % n <= hi % n
                else [(lo % n, n - 1), (0, hi % n)]
            )
        elif function := _MONOTONE.get(expr.function):
            ends = [function(*corner) for corner in itertools.product(*intervals)]
            found.append((min(ends), max(ends)))
    return found if len(found) <= 8 and all(abs(end) < 2**63 for own in found for end in own) else None
