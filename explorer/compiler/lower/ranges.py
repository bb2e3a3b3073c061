"""The range of each loop: tiles, fused ranges and ranges of positions narrow those of the loops inside them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from explorer.compiler import ir
from explorer.compiler.ir import ZERO, Expr
from explorer.compiler.ir.signature import TileSize
from explorer.compiler.lower.accesses import Accesses, LevelArguments
from explorer.compiler.lower.places import Place, Range
from explorer.compiler.plan.nests import Fuse, Positions, Tile


class Ranges:
    def __init__(self, accesses: Accesses) -> None:
        self.accesses, self.builder, self.schedule = accesses, accesses.builder, accesses.step.nest.schedule

    def of(self, place: Place, name: str) -> Range:
        if name in place.ranges:
            return place.ranges[name]
        match loop := self.schedule.loop(name):
            case Tile():
                return ZERO, ir.ceiling(self.length(place, loop.over), self.tile_size(place, loop))
            case Fuse():
                return ZERO, self.weight(place, loop.parts)
            case Positions():
                start, stop = self._positions(place, loop)
                return start, ir.greatest(stop, start + 1)  # Without entries, one tile still covers the coordinates.
        return ZERO, self.accesses.extent(name)

    def length(self, place: Place, name: str) -> Expr:
        start, stop = self.of(place, name)
        return stop - start

    def tile_size(self, place: Place, tile: Tile) -> Expr:
        if tile.register:
            return self.register_width(tile.over)
        given = self.builder.argument(f"{tile.name}_{'count' if tile.pieces else 'size'}", TileSize(tile.name))
        return ir.greatest(ir.ceiling(self.length(place, tile.over), given), ir.Lit(1)) if tile.pieces else given

    def register_width(self, index: str) -> ir.Constant:
        return self.builder.named(f"BLOCK_{index}", self.schedule.register_width(index))

    def weight(self, place: Place, parts: Sequence[str]) -> Expr:
        weight: Expr = ir.Lit(1)
        for part in parts:
            weight *= self.length(place, part)
        return weight

    def unravelled(self, place: Place, name: str) -> tuple[Range, Callable[[Place, Expr], Place]]:
        """The range of a loop, and how each of its iterations hands the rest of a flat range to the next loop."""
        start, stop = self.of(place, name)
        if name not in place.unravelling:
            return (start, stop), lambda place, _: place
        (first, last), later = place.unravelling[name]
        if not later:
            return (start + first, start + last), lambda place, _: place
        self.builder.emit(
            ir.Comment(f"Unravel the flat range once; inside, {', '.join((name, *later))} are plain loops.")
        )
        weight = self.builder.declare(f"{name}_weight", ir.greatest(self.weight(place, later), ir.Lit(1)))

        def onward(place: Place, value: Expr) -> Place:
            passed = (value - start) * weight
            rest = (
                self.builder.declare(f"{later[0]}_first", ir.greatest(first - passed, ZERO)),
                self.builder.declare(f"{later[0]}_last", ir.least(last - passed, self.weight(place, later))),
            )
            return replace(place, unravelling={**place.unravelling, later[0]: (rest, later[1:])})

        return (start + first // weight, start + ir.ceiling(last, weight)), onward

    def _levels_of(self, place: Place, loop: Positions) -> tuple[tuple[str, ...], range]:
        indices, first = self.schedule.indices_of(loop.name), place.walker(loop.path).level
        return indices, range(first, first + len(indices))

    def _positions(self, place: Place, loop: Positions) -> Range:
        """Every position of the innermost level under the walker."""
        path, accesses = loop.path, self.accesses
        place = accesses.located(place, path)
        walker = place.walker(path)
        start, stop = walker.parents(accesses.level(path.tensor, walker.level).kind)
        for depth in self._levels_of(place, loop)[1]:
            level = accesses.level(path.tensor, depth)
            start, stop = level.kind.children(level, start, stop)
        present = accesses.presence(place, path)
        return ir.select(present, start, ZERO), ir.select(present, stop, ZERO)

    def from_positions(self, place: Place, loop: Positions) -> Place:
        if loop.name not in place.ranges:
            return place
        self.builder.emit(
            ir.Comment(f"This run of {loop.path.tensor}'s stored positions starts and ends at these coordinates.")
        )
        start, stop = self._positions(place, loop)
        total, bounds = self.length(place, loop.over), []
        for side, position in zip(("begin", "end"), place.ranges[loop.name], strict=True):
            bound = self.builder.declare(f"{loop.over}_{side}", ir.select(position <= start, ZERO, total))
            with self.builder.when(ir.both(position > start, position < stop)):
                self.builder.emit(ir.Assign(bound, self._flat_index(place, loop, position)))
            bounds.append(bound)
        return place.within(loop.over, *bounds)

    def _flat_index(self, place: Place, loop: Positions, position: Expr) -> Expr:
        """How many iterations of the loop come before the entry at a position."""
        path, accesses = loop.path, self.accesses
        format, (indices, depths) = accesses.types[path.tensor].format, self._levels_of(place, loop)
        accesses.rely_on_order(path)
        flat: Expr = ZERO
        for number, depth in reversed(list(enumerate(depths))):
            axis, index = path.axes[format.modes[depth]], indices[number]
            level = accesses.level(path.tensor, depth)
            coordinate = level.kind.coordinate(level, position)
            origin, step = accesses.coordinate(place, axis), accesses.size(axis.terms[0][1])
            value = ir.least(ir.greatest(ir.ceiling(coordinate - origin, step), ZERO), accesses.extent(index))
            value = self.builder.declare(f"{index}_at", value)
            on = ir.both(value < accesses.extent(index), (origin + step * value).equals(coordinate))
            flat = value * self.weight(place, indices[number + 1 :]) + ir.select(on, flat, ZERO)
            if number:
                position = self.builder.name("parent", level.kind.parent(level, position, partial(_search, level)))
        return flat


def _search(level: LevelArguments, position: Expr) -> Expr:
    return ir.Call("seek", (level.pos, ZERO, level.length("pos"), position))
