"""Looks ahead of a loop over tiles for the next stored entry, so that the loop need not visit empty pieces."""

from dataclasses import replace

from explorer.compiler import ir
from explorer.compiler.analysis import absence
from explorer.compiler.ir import FALSE, TRUE, ZERO, Expr
from explorer.compiler.lower.nesting import Nesting
from explorer.compiler.lower.places import Body, Place, Range
from explorer.compiler.lower.ranges import Ranges
from explorer.compiler.plan.nests import Fuse, Loop, Point, Tile
from explorer.language.typing.typed import BOOL, Path


def next_filled(ranges: Ranges, place: Place, tile: Tile, span: Range) -> Expr:
    """No value in `span` of the range that the tile cuts needs a visit in an earlier tile than this one's.

    It is the end of the span if none needs one.
    """
    accesses = ranges.accesses
    nest = accesses.step.nest
    if (support := nest.visited(accesses.types)) is True and nest.root:
        support = absence.background(nest.root.body, accesses.types, frozenset(nest.schedule.indices_of(tile.name)))[0]

    def leaf(path: Path | bool) -> Expr:
        if isinstance(path, bool):
            return span[0] if path else span[1]
        return _next(ranges, place, path, tile.over, span, span[0] + ranges.tile_size(place, tile))

    found = absence.fold(support, leaf, lambda meet, parts: (ir.greatest if meet else ir.least)(*parts))
    return ranges.builder.name(f"{tile.over}_filled", found)


def _next(ranges: Ranges, place: Place, path: Path, name: str, span: Range, near: Expr) -> Expr:
    """The first value in `span` of the named loop under which the path has an entry, or any such below `near`."""
    loop = ranges.schedule.loop(name)
    if isinstance(loop, Tile):
        (start, stop), size = ranges.of(place, loop.over), ranges.tile_size(place, loop)
        end = ranges.builder.name(f"{loop.over}_limit", ir.least(start + span[1] * size, stop))
        inner = _next(ranges, place, path, loop.over, (start + span[0] * size, end), start + near * size)
        return ir.select(inner < end, (inner - start) // size, span[1])
    keys = loop.parts if isinstance(loop, Fuse) else (name,)
    if (above := _above(ranges, place, path, keys)) is None:
        return ir.select(ranges.accesses.presence(place, path), *span)
    builder = ranges.builder
    filled = builder.declare(f"{name}_in_{ranges.accesses.label(path)}", span[1])
    loops: list[Loop] = [*map(Point, above), *([loop] if isinstance(loop, Fuse) else []), *map(Point, keys)]
    found = builder.var("found", BOOL)

    def hit(at: Place) -> None:
        value = at.indices[name] if keys == (name,) else ZERO
        for number, key in enumerate(keys if isinstance(loop, Fuse) else ()):
            value += (at.indices[key] - ranges.of(place, key)[0]) * ranges.weight(place, keys[number + 1 :])
        builder.emit(ir.Assign(filled, ir.least(filled, value)), ir.Assign(found, TRUE), ir.Jump("break"))

    def around(at: Place, depth: int, inside: Body) -> None:
        if depth == len(above):
            builder.emit(ir.Let(found, FALSE))
        inside(at)
        if len(loops) - len(keys) < depth < len(loops):
            with builder.when(found):
                builder.emit(ir.Jump("break"))
        elif 0 < depth <= len(above):
            with builder.when(filled < ir.least(near, span[1])):
                builder.emit(ir.Jump("break"))

    with builder.looking_ahead():
        alone = replace(place, unravelling={}, shares={}, pinned={})
        Nesting(ranges, loops, {}, path, [path], hit, around).emit(alone.within(name, *span))
    return filled


def _above(ranges: Ranges, place: Place, path: Path, keys: tuple[str, ...]) -> list[str] | None:
    """The indices that must be walked to reach the levels of these. None if the path cannot tell which to skip."""
    format = ranges.accesses.types[path.tensor].format
    axes = [path.axes[mode] for mode in format.modes]
    if format.is_dense or any(axis.computed for axis in axes) or not set(keys) <= set(path.indices):
        return None
    depths = [next(depth for depth, axis in enumerate(axes) if key in axis.indices) for key in keys]
    if all(format._kinds[depth].full or axes[depth].lookup for depth in depths):
        return None
    before = (index for axis in axes[: max(depths)] for index in axis.indices)
    above = [index for index in dict.fromkeys(before) if index not in place.indices and index not in keys]
    top = {index for axis in axes[: min(depths)] for index in axis.indices}
    return above if top >= set(above) else None
