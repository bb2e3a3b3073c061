"""A sweep as a chain: each block reads the chunks of the target as the blocks before it have left them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from explorer.devices.dask import arrays, chunks, grid, stages, updates
from explorer.devices.dask.arrays import Chunked, Edges, Node, call
from explorer.devices.dask.chunks import Kind, Shape
from explorer.devices.dask.merging import Fold
from explorer.devices.dask.setting import Setting, Spans, hull
from explorer.devices.dask.stages import RESULT, Stage
from explorer.language.typing import typed
from explorer.language.typing.typed import Expr, Load, Path, Reduce


def _live_paths(*roots: Expr) -> list[Path]:
    nodes = (node for root in roots for node in typed.walk(root))
    return list(dict.fromkeys(node.path for node in nodes if isinstance(node, Load) and node.after))


def _outline(setting: Setting, hint: str, edges: Sequence[Edges], kind: Kind) -> str:
    """Names an array that only says where chunks lie. The tasks that read it are given their windows."""
    name = setting.fresh(hint)
    setting.arrays[name] = setting.layer(name).array(edges, kind, {})
    return name


@dataclass
class _Ahead:
    """A sum over the target along a cut index, as in a triangular solve.

    Only the terms that read a block's own chunk need the order. The others are summed first, in tasks of their own.
    """

    sum: Reduce
    total: Load  # of those other terms
    stage: Stage = field(init=False)
    state: str = field(init=False)  # the name under which its blocks read the target

    @staticmethod
    def found_in(setting: Setting, expr: Expr) -> list["_Ahead"]:
        found = []
        for own in typed.outer_reductions(expr):
            free, paths = typed.free_indices(own), _live_paths(own)
            is_plain = paths and not any(axis.opaque for path in paths for axis in path.axes) and not grid.scanned(own)
            cuts = grid.Grid(setting, grid.accesses(setting, own))
            if own.reducer == "sum" and len(own.indices) == 1 and is_plain and cuts.is_cut(own.indices[0]):
                edges, kind = [(0, setting.extents[index]) for index in free], Kind.sparse(own.dtype, len(free))
                name = _outline(setting, f"sum_{own.indices[0]}", edges, kind)
                found.append(_Ahead(own, Load(Path.plain(name, free), own.dtype)))
        return found

    def start(self, main: Stage, edges: Sequence[Edges]) -> None:
        setting, path = main.setting, self.total.path
        array = setting.arrays[path.tensor]
        setting.arrays[path.tensor] = replace(array, edges=tuple(map(main.grid.edges, path.indices)))
        self.state = _outline(setting, f"{main.name}_so_far", edges, main.kind)

        def settled(node: Expr) -> Expr | None:
            is_live = isinstance(node, Load) and node.after
            return Load(Path(self.state, node.path.axes), node.dtype, node.span) if is_live else None  # type: ignore[union-attr]

        expr = typed.rewrite(self.sum, settled)
        statement = typed.Statement(self.total, array.kind.format, "new", expr, (), ())
        self.stage = Stage(setting, statement, main.grid, array.kind, [expr])
        self.stage.layer = main.layer
        main.helpers.append(self.stage)

    def divide(self, link: int, spans: Spans, shape: Shape, own: Sequence[range]) -> range:
        """Adds the blocks for one link, whose chunk has the coordinates `own`. Gives the values that are left to it."""
        (index,), setting = self.sum.indices, self.stage.setting

        def meets(part: range) -> bool:
            reaches = (setting.reaches(path, shape, {**spans, index: part}) for path in _live_paths(self.sum))
            return any(all(map(_overlap, reach, own)) for reach in reaches)  # type: ignore[arg-type]

        parts = [range(*pair) for pair in itertools.pairwise(self.stage.grid.edges(index))]
        near = hull([part for part in parts if meets(part)])
        for block in ({**spans, index: part} for part in parts if not _overlap(part, near)):
            if not self.stage.is_idle(block):
                self.stage.add(block, (link,), [spans[free] for free in self.total.path.indices])
        return near


def _overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


def swept(setting: Setting, statement: typed.Statement) -> Chunked:
    sweep, path, shape = statement.sweep, statement.target.path, setting.binding.shape
    assert sweep
    old, leader = setting.arrays.get(path.tensor), sweep.order[0]
    cut = (leader, *(index for index in path.indices if index in sweep.independent))
    uncut = {index: f"a step of the sweep along {leader} needs all of it" for index in path.indices if index not in cut}
    sums = _Ahead.found_in(setting, statement.expr)
    with_totals = {own.sum: typed.Apply("+", (own.total, own.sum), own.sum.dtype) for own in sums}
    if sums:
        statement = replace(statement, expr=typed.rewrite(statement.expr, with_totals.get), schedule=())  # type: ignore[arg-type]
    stage = updates.stage_of(setting, statement, old, uncut, [own.sum.indices[0] for own in sums])
    every = updates.written(stage, shape, (*cut, *uncut))
    every.sort(key=lambda block: block[0][leader].start, reverse=leader in sweep.downward)
    before = old.edges if old else [(0, size) for size in shape]
    edges = [stages.result_edges(own[-1], own, (parts[mode] for _, parts in every)) for mode, own in enumerate(before)]
    for own in sums:
        own.start(stage, edges)
    for link, (spans, parts) in enumerate(every):
        chunk = arrays.spans(edges, place := stages.place_of(edges, parts))
        spans = {**spans, **{own.sum.indices[0]: own.divide(link, spans, shape, chunk) for own in sums}}
        wanted = [chunk, *(setting.reaches(read, shape, spans) for read in _live_paths(*stage.roots))]
        stage.add(spans, place, [hull(list(own)) for own in zip(*wanted, strict=True)])
    if (links := len(stage.grid.edges(leader)) - 1) > 1:
        stage.notes.append(f"the sweep along {leader} is a chain of {links:,} tasks")
    for own in sums:
        stage.notes.append(f"{own.total.path.tensor} holds the terms that read other chunks, summed before each link")
    updates.note_merged(stage, before, edges)
    state = {place: updates.start_of(stage, old, arrays.spans(edges, place)) for place in arrays.places(edges)}
    return stage.done(edges, _chained(stage, sums, edges, state))


def _chained(
    stage: Stage, sums: Sequence[_Ahead], edges: Sequence[Edges], state: dict[Shape, Node]
) -> dict[Shape, Node]:
    def chunk(place: Shape) -> Node:
        state[place] = stage.layer.named("step", state[place])
        return state[place]

    def total(own: _Ahead, blocks: Sequence[int], shape: Shape) -> Node:
        ahead = own.stage
        reads = [window.name for window in ahead.windows if window.tensor == own.state]
        for at in blocks:
            held = ahead.blocks[at].held
            ahead.given[at] = {name: stage.layer.assembled(edges, stage.kind, chunk, held[name]) for name in reads}
        if not blocks:
            return call(chunks.blank, shape, ahead.kind)
        return ahead.tree(Fold("+", ahead.kind.dtype), [ahead.task(at) for at in blocks])

    work = [own.stage.by_place() for own in sums]
    for link, block in enumerate(stage.blocks):
        stage.given[link] = {
            name: total(own, blocks.get((link,), ()), tuple(map(len, block.held[name])))
            for own, blocks in zip(sums, work, strict=True)
            for name in [own.total.path.tensor]
        }
        held = [hull([own]) for own in block.held[RESULT]]
        pairs = zip(arrays.spans(edges, block.place), held, strict=True)
        part = [range(own.start - window.start, own.stop - window.start) for own, window in pairs]
        start = stage.layer.assembled(edges, stage.kind, chunk, held)
        state[block.place] = call(chunks.piece, stage.task(link, start), part)
    return state
