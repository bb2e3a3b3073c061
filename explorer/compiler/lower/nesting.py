"""Nests the loops of a schedule, and takes each access down its levels on the way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, inf

from explorer.compiler import ir
from explorer.compiler.analysis import absence, bounds
from explorer.compiler.analysis.absence import Support
from explorer.compiler.ir import TRUE, Expr
from explorer.compiler.lower import loops, narrowing, peeling
from explorer.compiler.lower.index_loop import IndexLoop
from explorer.compiler.lower.places import Body, Place, Range, Share
from explorer.compiler.lower.ranges import Ranges
from explorer.compiler.plan.cost import compressed_indices
from explorer.compiler.plan.nests import Fuse, Loop, Point, Positions, Tile
from explorer.compiler.plan.steps import Strategy
from explorer.language.typing.typed import Apply, Path

Around = Callable[[Place, int, Body], None]  # wraps what runs inside the first so many loops
# The first value of a tile loop's range, within a part of that range, at which there is anything to do.
Ahead = Callable[[Place, Tile, Range], Expr]


@dataclass
class Nesting:
    """Runs `body` wherever the support may hold. `paths` are the accesses that it reads."""

    ranges: Ranges
    loops: Sequence[Loop]
    strategies: Mapping[str, Strategy]
    support: Support
    paths: Sequence[Path]
    body: Body
    around: Around
    ahead: Ahead | None = None
    complete: bool = True

    def emit(self, place: Place) -> bool:
        """Returns whether the body runs everywhere."""
        self._arrive(place, 0)
        return self.complete

    def _arrive(self, place: Place, depth: int) -> None:
        accesses = self.ranges.accesses
        # What can rule the point out is located first, and the rest only if it does not.
        for path in absence.members(self.support):
            place = accesses.located(place, path)
        possible = accesses.possible(place, self.support)
        self.complete &= possible == TRUE
        with accesses.builder.when(possible):
            place = place.given(possible)
            for path in self.paths:
                place = accesses.located(place, path)
            self.around(place, depth, lambda at: self._enter(at, depth) if depth < len(self.loops) else self.body(at))

    def _enter(self, place: Place, depth: int) -> None:
        loop, builder = self.loops[depth], self.ranges.builder
        if (share := place.shares.get(loop.name)) and isinstance(loop, Fuse | Positions):
            if isinstance(loop, Fuse) and not share.in_order and self._is_a_box(place, loop):
                return self._flat(place, loop, share, depth)
            place = place.within(loop.name, *share.window(builder, loop.name, self.ranges.of(place, loop.name)))
        match loop:
            case Point(name) if name in place.pinned:
                builder.emit(ir.Let(var := builder.index(name), place.pinned[name]))
                self._arrive(place.bound(name, var), depth + 1)
            case Fuse(name, parts):
                if flat := place.ranges.get(name):
                    place = replace(place, unravelling={**place.unravelling, parts[0]: (flat, parts[1:])})
                self._arrive(place, depth + 1)
            case Positions():
                self._arrive(self.ranges.from_positions(place, loop), depth + 1)
            case Point() | Tile():
                span, onward = self.ranges.unravelled(place, loop.name)

                def inside(at: Place, value: Expr) -> None:
                    self._arrive(onward(at, value), depth + 1)

                if isinstance(loop, Tile):
                    self._tiles(place, loop, span, inside)
                else:
                    self._points(place, loop.name, span, inside)
        return None

    def _is_a_box(self, place: Place, fused: Fuse) -> bool:
        """Whether its parts are loops of this nesting that visit every value."""
        accesses = self.ranges.accesses
        walked = compressed_indices(accesses.step.nest.expr, accesses.types)
        plain = all(Point(part) in self.loops and part not in walked for part in fused.parts)
        return plain and not list(absence.bounds(self.support))

    def _flat(self, place: Place, fused: Fuse, share: Share, depth: int) -> None:
        """Neighbouring workers take neighbouring points, and each unravels its own."""
        builder, ranges = self.ranges.builder, self.ranges
        rest: Expr = (flat := builder.var(fused.name))
        with builder.block(share.dealt(ir.For(flat, *ranges.of(place, fused.name)))):
            pinned = dict(place.pinned)
            for part in reversed(fused.parts[1:]):
                length = ranges.length(place, part)
                above = builder.declare(f"above_{part}", ir.Call("quotient", (rest, length)))
                pinned[part], rest = ranges.of(place, part)[0] + rest - above * length, above
            pinned[fused.parts[0]] = ranges.of(place, fused.parts[0])[0] + rest
            self._arrive(replace(place, pinned=pinned), depth + 1)

    def _points(self, place: Place, index: str, span: Range, inside: Callable[[Place, Expr], None]) -> None:
        strategy = self.strategies.get(index, Strategy())
        place = replace(place, masks_reads=strategy.masks_reads)
        loop = IndexLoop(
            self.ranges.accesses, place, index, span, self.paths, strategy, lambda at: inside(at, at.indices[index])
        )
        loop = replace(loop, share=place.shares.get(index))
        if strategy.downward:
            loops.downward(loop, inside)
        elif comparisons := bounds.on(self.support, index, place.indices):
            self._bounded(loop, comparisons)
            self.complete = False
        else:
            for part in self._peeled(loop) if strategy.peels else [loop]:
                visits_all = loops.emit(part, self.support)
                self.complete &= visits_all

    def _peeled(self, loop: IndexLoop) -> list[IndexLoop]:
        (start, stop), inside = peeling.interior(self.ranges, loop.place, self.paths, loop.index, loop.span)
        borders = replace(loop, span=(loop.span[0], start)), replace(loop, span=(stop, loop.span[1]))
        return [borders[0], replace(loop, place=inside, span=(start, stop)), borders[1]]

    def _bounded(self, loop: IndexLoop, comparisons: list[Apply]) -> None:
        place, index = loop.place, loop.index
        if equality := narrowing.fixing(comparisons, index):
            value = narrowing.value(self.ranges, place, equality, index)
            return loops.fixed(replace(loop, place=replace(place, satisfied=place.satisfied | {equality})), value)
        start, stop = narrowing.narrowed(self.ranges, place, comparisons, index, loop.span)
        # A seek for a start far past the end could overflow.
        seeks = start != loop.span[0] and any(map(loop.accesses.is_sparse, self.paths))
        with loop.builder.when(start < stop if seeks else TRUE):
            place = replace(place, satisfied=place.satisfied.union(comparisons))
            loops.emit(replace(loop, place=place, span=(start, stop)), self.support)
        return None

    def _tiles(self, place: Place, tile: Tile, span: Range, inside: Callable[[Place, Expr], None]) -> None:
        builder, strategy = self.ranges.builder, self.strategies[tile.name]
        start, stop = self.ranges.of(place, tile.over)
        size, var = builder.name(f"{tile.name}_size", self.ranges.tile_size(place, tile)), builder.var(tile.name)
        if comparisons := narrowing.for_tiles(self.support, tile.over):
            low, high = narrowing.narrowed(self.ranges, place, comparisons, tile.over, (start, stop))
            span = ir.greatest(span[0], (low - start) // size), ir.least(span[1], ir.ceiling(high - start, size))
            self.complete = False
        # Any other tile's size is an argument, which the code must not depend on.
        most = ceil(self.ranges.accesses.plan.extents[tile.over] / tile.size) if tile.register else inf
        if (share := place.shares.get(tile.name)) and share.in_order:
            span, share = share.window(builder, tile.name, span), None
        counted = ir.For(var, *span, unroll=strategy.unroll, most=most, revisits=True)
        with builder.block(share.dealt(counted) if share else counted):
            if self.ahead and strategy.empty_pieces != "visited":
                builder.emit(ir.Comment(f"Find the next value of {tile.over} that has an entry."))
                limit = builder.declare(f"{tile.over}_limit", ir.least(start + span[1] * size, stop))
                filled = self.ahead(place, tile, (start + var * size, limit))
            if strategy.empty_pieces == "skipped":
                self.complete = False
                with builder.when(filled >= limit):
                    builder.emit(ir.Jump("break"))
                builder.emit(ir.Assign(var, (filled - start) // size))
            first = builder.declare(f"{tile.over}_begin", start + var * size)
            last = builder.declare(f"{tile.over}_end", ir.least(first + size, stop))
            if strategy.empty_pieces == "joined":
                builder.emit(ir.Comment("The empty pieces before it are taken as one."))
                with builder.when(filled >= last):
                    builder.emit(
                        ir.Assign(var, ir.select(filled < limit, (filled - start) // size, span[1]) - 1),
                        ir.Assign(last, ir.least(start + (var + 1) * size, stop)),
                    )
            inside(place.within(tile.over, first, last), var)
