"""A launch: all that is known about a compiled nest before its operands' entries are, worked out once."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from explorer.compiler.ir.signature import Extent, ModeSize, Source, Stride, TileSize
from explorer.compiler.lower.function import Lowered
from explorer.compiler.plan import recurrences
from explorer.compiler.plan.nests import Fuse, Nest, Tile
from explorer.compiler.plan.steps import Loops, Need
from explorer.errors import TensorError
from explorer.language.typing import typed
from explorer.language.typing.extents import LARGEST
from explorer.runtime.kernels import Kernels
from explorer.runtime.launch import chunks
from explorer.runtime.launch.dense_results import DenseResult, PatternResult
from explorer.runtime.launch.entries import Entry, Offsets, Values
from explorer.runtime.launch.sparse_results import SparseResult
from explorer.runtime.sizes import Sizes, strides_of

_POINTS, _ROW = 2**14, 2**12  # in a launch that is over at once, and in a row whose entries each point may pass


class Rows(NamedTuple):
    """Value `t` of the launch range walks the row `origin + step * t` of a tensor."""

    tensor: str
    origin: int
    step: int
    offset: typed.Size  # whose value the origin is

    def moved(self, offsets: Offsets) -> "Rows":
        return self._replace(origin=offsets.get(self.offset, self.origin))


@dataclass(frozen=True)
class Launch:
    """Serves every call whose operands have the same shapes and strides."""

    step: Loops
    entry: Entry
    span: Entry | None  # gives the length of the launch range, where that is not `length`
    length: int
    result: DenseResult | PatternResult | SparseResult
    beforehand: tuple[str, ...]  # the matrices to validate whole, if they are borrowed
    by_chunk: tuple[tuple[Rows, bool], ...]  # the rows to validate with each chunk, and whether for their order too
    guide: Rows | None  # whose entries balance the chunks
    work: Callable[[Values], float]  # an estimate
    instant: bool  # its sizes alone show that it has very little to do
    grain: int  # the work in a chunk
    pending: int | None  # the points in a step of a sweep, if they are buffered
    total: Entry | None  # gives the result from its partial or widened ones

    def moved(self, offsets: Offsets) -> "Launch":
        return replace(
            self,
            entry=self.entry.moved(offsets),
            span=self.span and self.span.moved(offsets),
            by_chunk=tuple((rows.moved(offsets), ordered) for rows, ordered in self.by_chunk),
            guide=self.guide and self.guide.moved(offsets),
        )

    def chunks(self, work: float, length: int) -> int:
        least = chunks.ASKED * self.step.nest.schedule.parallel
        if isinstance(self.result, SparseResult) and not self.result.is_brief(work):
            return chunks.count(work / self.grain, length, least)
        return chunks.count_in_c(work, self.grain, length, least)


def bound(lowered: Lowered, kernels: Kernels, sizes: Sizes, traced: bool) -> Launch:
    step, nest, types = lowered.step, lowered.step.nest, kernels.plan.types
    _refuse_overflow(nest, sizes)
    shape = sizes.of_result(nest)

    def size(source: Source) -> int:
        match source:
            case Extent(index):
                return sizes.extents[index]
            case ModeSize(tensor, mode):
                return sizes.shapes[tensor][mode]
            case Stride(tensor, mode):
                return (strides_of(shape, nest.type.format) if tensor is None else sizes.strides[tensor])[mode]
            case TileSize(name) if isinstance(tile := nest.schedule.loop(name), Tile):
                return tile.size
        assert isinstance(source, typed.Parameter)
        return sizes.number(source)

    def rows(path: typed.Path) -> Rows:
        axis = path.axes[types[path.tensor].format.modes[0]]
        return Rows(path.tensor, sizes.number(axis.offset), sizes.number(axis.terms[0][1]), axis.offset)

    points = math.prod(max(extent, 1) for extent in sizes.extents.values())
    checks, guide = step.validations.items(), chunks.guide_of(nest, types)
    return Launch(
        step,
        Entry.of(*kernels.exported(lowered.function, traced), size),
        Entry.of(*kernels.exported(lowered.span, traced), size) if lowered.span else None,
        sizes.extents.get(nest.schedule.launch or "", 1),
        _result(lowered, shape, sizes, types),
        tuple(dict.fromkeys(path.tensor for path, check in checks if check.when == "beforehand")),
        tuple(dict.fromkeys((rows(p), Need.SORTED in check.need) for p, check in checks if check.when == "by chunk")),
        rows(guide) if guide else None,
        _estimator(step, types, sizes),
        points <= _POINTS and all(max(sizes.shapes[path.tensor]) <= _ROW for path in step.validations),
        kernels.target.grain,
        math.prod(sizes.extents[index] for index in nest.target.path.indices if index not in sweep.order)
        if isinstance(sweep := nest.recurrence, typed.Sweep) and sweep.buffered
        else None,
        Entry.of(*kernels.exported(lowered.total, traced), size) if lowered.total else None,
    )


def _result(
    lowered: Lowered, shape: tuple[int, ...], sizes: Sizes, types: Mapping[str, typed.TensorType]
) -> DenseResult | PatternResult | SparseResult:
    step = lowered.step
    if step.writer.kind == "dense":
        return DenseResult(step, shape, lowered.complete, _pieced(step.nest, sizes))
    return PatternResult(step, shape) if step.writer.pattern else SparseResult(step, shape, sizes, types)


def _pieced(nest: Nest, sizes: Sizes) -> tuple[int, int] | None:
    if not recurrences.carries(nest):
        return None
    (index,), loop = recurrences.ordered_indices(nest), nest.schedule.loop(nest.schedule.launch or "")
    width = (
        (max(-(-sizes.extents[index] // loop.size), 1) if loop.pieces else loop.size) if isinstance(loop, Tile) else 1
    )
    return nest.target.path.axes.index(typed.Axis.plain(index)), width


def _refuse_overflow(nest: Nest, sizes: Sizes) -> None:
    for loop in (loop for loop in nest.schedule.loops if isinstance(loop, Fuse)):
        if math.prod(sizes.extents[index] for index in nest.schedule.indices_of(loop.name)) > LARGEST:
            raise TensorError(
                f"The fused loop {loop.name} would have more than 2**62 iterations.", fix="Leave these loops unfused."
            )


def _estimator(step: Loops, types: Mapping[str, typed.TensorType], sizes: Sizes) -> Callable[[Values], float]:
    """The estimate changes only with the orders of magnitude of the sparse operands, so it is remembered by those."""
    sparse = {path.tensor: types[path.tensor].format._by_rows for path in step.validations}.items()
    known: dict[Any, float] = {}

    def work(values: Values) -> float:
        key = tuple(
            [len(values[n].values).bit_length() if flat else chunks.magnitudes(values[n]) for n, flat in sparse]
        )
        if (found := known.get(key)) is None:
            found = known[key] = chunks.work(step, types, sizes.extents, values)
        return found

    return work
