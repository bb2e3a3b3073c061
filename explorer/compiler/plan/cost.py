"""Estimates the work of a loop nest, in units of about one multiply-add on a stored entry."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from explorer.compiler.analysis import absence, bounds
from explorer.compiler.analysis.absence import Support
from explorer.compiler.plan.scale import SHORT
from explorer.language.typing import typed
from explorer.language.typing.typed import Axis, Expr, Path, Statement, TensorType
from explorer.storage.formats import stacked
from explorer.storage.levels import COMPRESSED, DENSE

WIDE, _ROW = 2.0**20, 8.0  # the size assumed for a sparse mode, and for the entries under one parent
COPY = 12.0  # for each entry of a transposed copy
_START = 4.0  # of a loop
_BAND = 32  # the width assumed for one
_VECTOR, _STRIDED = 0.25, 2.0  # an innermost dense iteration, and each operand that it walks across its layout


def is_gathered(path: Path, axis: Axis) -> bool:
    """Whether the subscript is a list of coordinates, which can be inverted and joined with the stored entries."""
    return (
        axis.opaque
        and len(axis.terms) == 1
        and not any(a.computed and typed.is_live(a.computed.expr) for a in path.axes)
    )


def conflicts(path: Path, type: TensorType, order: Sequence[str]) -> bool:
    """Whether a sparse level would be reached before the level above it, or only through an index set."""
    above: set[str] = set()
    for depth, (kind, mode) in enumerate(zip(type.format._kinds, type.format.modes, strict=True)):
        axis = path.axes[mode]
        own = set(axis.indices) - above
        if (
            not kind.full
            and own
            and ((depth and is_gathered(path, axis)) or max(above | own, key=order.index) in above)
        ):
            return True
        above.update(axis.indices)
    return False


def _block_modes(type: TensorType) -> tuple[int, ...]:
    """Those of the full levels below the last sparse one."""
    kinds = type.format._kinds
    return tuple(mode for depth, mode in enumerate(type.format.modes) if all(kind.full for kind in kinds[depth:]))


def compressed_indices(expr: Expr, types: Mapping[str, TensorType]) -> set[str]:
    return {index for axis in compressed_axes(expr, types) for index in axis.indices}


def compressed_axes(expr: Expr, types: Mapping[str, TensorType]) -> list[Axis]:
    """The subscripts of the levels that hold only some coordinates."""
    formats = ((path, types[path.tensor].format) for path in typed.paths(expr))
    return [
        path.axes[mode]
        for path, format in formats
        for kind, mode in zip(format._kinds, format.modes, strict=True)
        if not kind.full
    ]


def modes_in(path: Path, type: TensorType, order: Sequence[str]) -> tuple[int, ...]:
    """The mode order that follows the loops."""
    return tuple(sorted(type.format.modes, key=lambda m: max(map(order.index, path.axes[m].indices), default=-1)))


@dataclass(frozen=True)
class Model:
    """`fanout` gives the entries under one parent in a level of a tensor."""

    types: Mapping[str, TensorType]
    extents: Mapping[str, float]
    fanout: Callable[[str, int], float]

    def entries(self, tensor: str, path: Path) -> float:
        format = self.types[tensor].format
        return math.prod(
            self.size(path.axes[mode]) if kind.full else self.fanout(tensor, depth)
            for depth, (kind, mode) in enumerate(zip(format._kinds, format.modes, strict=True))
        )

    def size(self, axis: Axis) -> float:
        return max((self.extents[index] for index in axis.indices), default=1)

    def loops(
        self,
        loops: Sequence[str],
        support: Support,
        expr: Expr,
        order: Sequence[str],
        bound: frozenset[str] = frozenset(),
        target: Path | None = None,
    ) -> tuple[float, float]:
        """The work of these loops around `expr` and its inner reductions, and how often the innermost body runs."""
        work, outer, trips = 0.0, 1.0, 1.0
        pending = typed.outer_reductions(expr)
        for index in (None, *loops):
            if index is not None:
                extent = self.extents[index]
                fan = min(extent, self._fan(support, index, bound, order))
                each = self._innermost(index, expr, target, fan < extent) if index == loops[-1] and not pending else 1
                start, fan = _bounded(bounds.on(support, index, bound), fan, extent)
                if index == loops[-1] and fan == extent <= SHORT and target and index in target.indices:
                    start = 1  # A register tile holds all of it.
                work += trips * (start + fan * each)
                bound, outer, trips = bound | {index}, trips, trips * fan
            for inner in [found for found in pending if bound.issuperset(typed.free_indices(found))]:
                pending.remove(inner)
                own = sorted(inner.indices, key=order.index)
                each = self.loops(own, absence.reduced(inner, self.types).support, inner.body, order, bound)[0]
                # A scan along the loop that has just begun goes on from where it stopped.
                work += outer * each + 2 * _START * trips if index and inner.along == index else trips * each
        return work, trips

    def _fan(self, support: Support, index: str, bound: frozenset[str], order: Sequence[str]) -> float:
        def leaf(path: Path | bool) -> float:
            if isinstance(path, bool):
                return math.inf if path else 0
            type = self.types[path.tensor]
            copied = conflicts(path, type, order)
            format = stacked(DENSE, COMPRESSED, modes_in(path, type, order)) if copied else type.format
            for depth, (kind, mode) in enumerate(zip(format._kinds, format.modes, strict=True)):
                axis = path.axes[mode]
                if bound.issuperset(axis.indices):
                    continue
                if copied and mode in _block_modes(type):  # Any copy holds them whole.
                    if index in axis.indices:
                        break
                    continue
                if kind.full or index not in axis.indices or (axis.opaque and not (copied and is_gathered(path, axis))):
                    break
                return self._share(axis, index, bound, self.fanout(path.tensor, depth))
            return math.inf

        def joined(intersects: bool, fans: list[float]) -> float:
            return min(fans) if intersects else sum(fans)

        return absence.fold(support, leaf, joined)

    def _share(self, axis: Axis, index: str, bound: frozenset[str], entries: float) -> float:
        """How many values of one index of a subscript hold an entry, of so many entries in the level."""
        waiting = [other for other in axis.indices if other not in bound]
        if axis.whole and len(axis.indices) > 1:  # A group is walked by entry only from its first member to its last.
            if waiting != list(axis.indices[-len(waiting) :]):
                return entries
            passed = math.prod(self.extents[other] for other in axis.indices if other in bound)
            return max(entries / max(passed, 1), 1) if index == waiting[0] else math.inf
        widest = max(axis.indices, key=self.extents.__getitem__)
        if index == widest:
            return entries * math.prod(self.extents[other] for other in waiting if other != index)
        return max(entries * self.extents[index] / max(self.extents[widest], 1), 2) if widest in bound else math.inf

    def _innermost(self, index: str, expr: Expr, target: Path | None, sparse: bool) -> float:
        if sparse:
            return 1
        each = _VECTOR
        for path in (*typed.paths(expr), *([target] if target else [])):
            format = self.types[path.tensor].format
            if index in path.indices and any(index in path.axes[mode].indices for mode in format.modes[:-1]):
                each += _STRIDED
            elif index in path.indices and not format._kinds[-1].full:
                each += 1
        return each


def _bounded(comparisons: Sequence[typed.Apply], fan: float, extent: float) -> tuple[float, float]:
    """The cost of starting a loop with these bounds, and its iterations."""
    if any(bounds.parts(comparison)[0].exact for comparison in comparisons):
        return 1, min(fan, 1)
    return _START, min(fan, extent / 4, _BAND) if bounds.is_narrow(comparisons) else fan / (2 if comparisons else 1)


def assumed(statement: Statement, types: Mapping[str, TensorType], extents: Mapping[str, int]) -> Model:
    """Takes every sparse mode to be long and nearly empty, so that no plan is cheap only on small data."""
    found: dict[str, float] = dict(extents)
    left = statement.target.path
    for path in (*typed.paths(statement.expr), *([left] if statement.operator != "new" else [])):
        format = types[path.tensor].format
        for depth, mode in enumerate(format.modes):
            indices = () if path.axes[mode].computed else path.axes[mode].indices
            if indices and not all(kind.full for kind in format._kinds[depth:]):
                found[max(indices, key=lambda index: (extents[index], index in left.indices))] = WIDE
    for scan in reversed([node for node in typed.walk(statement.expr) if isinstance(node, typed.Reduce)]):
        if scan.along:
            found[scan.along] = found[scan.indices[0]] = max(found[scan.along], found[scan.indices[0]])

    def fanout(tensor: str, depth: int) -> float:
        if len(types[tensor].format.modes) == 1:
            return WIDE / 256
        return WIDE / 2 if depth == 0 else _ROW

    return Model(types, {index: min(extent, WIDE) for index, extent in found.items()}, fanout)
