"""A stage: one statement on a grid of blocks, with a task for each block that holds work."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from explorer.devices.dask import arrays, chunks, grid, kernels, landing, localising
from explorer.devices.dask.arrays import Chunked, Edges, Layer, Node, call
from explorer.devices.dask.chunks import Kind, Shape
from explorer.devices.dask.grid import Grid
from explorer.devices.dask.kernels import Bounds, Job, OnBlock
from explorer.devices.dask.localising import Block, Localiser
from explorer.devices.dask.merging import Rule
from explorer.devices.dask.setting import Setting, Spans, hull
from explorer.errors import TensorError
from explorer.language.typing import typed
from explorer.language.typing.typed import Expr, Path
from explorer.runtime import stand_ins

RESULT = Localiser.RESULT
FAN = 4  # partial results in one merge


@dataclass
class Stage:
    """Each block computes the `parts`, which all have the statement's target. The `over` indices are reduced."""

    setting: Setting
    statement: typed.Statement
    grid: Grid
    kind: Kind
    parts: Sequence[Expr]
    over: tuple[str, ...] = ()
    picked: frozenset[int] = frozenset()  # modes of the target
    notes: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    given: dict[int, dict[str, Node]] = field(default_factory=dict)  # to a block, in the place of some windows
    helpers: list["Stage"] = field(default_factory=list)  # whose tasks are in the same layer
    later_tasks: int = 0  # those of a scan's chain
    later_kernels: list[OnBlock] = field(default_factory=list)
    result: Chunked = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.statement.target.path.tensor
        self.layer: Layer = self.setting.layer(self.name)
        self.roots = [*self.parts, *typed.children(self.statement.target)]
        paths = [path for path, _ in grid.accesses(self.setting, *self.roots)]
        self.windows = localising.windows(self.setting, paths, [self.name] * (self.statement.operator != "new"))

    def spans(self, indices: Sequence[str]) -> Iterator[Spans]:
        used = (index for root in self.roots for index in (*typed.free_indices(root), *typed.reduced_indices(root)))
        return self.grid.blocks(indices, used)

    def is_idle(self, spans: Spans) -> bool:
        return len(self.parts) == 1 and grid.is_idle(self.parts[0], self.setting, spans)

    def add(self, spans: Spans, place: Shape, result: Sequence[Any], picks: Mapping[int, range] | None = None) -> None:
        held = {window.name: window.held(self.setting, spans, picks or {}) for window in self.windows}
        self.blocks.append(Block(spans, held | {RESULT: result}, place))

    @cached_property
    def jobs(self) -> list[tuple[Job, list[Bounds]]]:
        """One for each part, once the blocks are known. Each is planned here, where a mistake should show."""
        found = [self._job(number, self.statement) for number in range(len(self.parts))] if self.blocks else []
        try:
            for job, bounds in found:
                _ = self.prepared(job, bounds[0]).plan
        except TensorError:
            if not self.statement.schedule:
                raise
            self.notes.append("the schedule does not apply to a block, and is left out")
            self.statement = replace(self.statement, schedule=())
            return [self._job(number, self.statement) for number in range(len(self.parts))]
        return found

    def _job(self, number: int, statement: typed.Statement) -> tuple[Job, list[Bounds]]:
        part = self.parts[number]
        statement = replace(statement, expr=part, target=replace(statement.target, dtype=part.dtype))
        localiser = Localiser(self.setting, self.blocks, self.windows, self.over)
        return localiser.job(f"{self.layer.token}-{self.name}-{number}", statement, self.picked)

    def prepared(self, job: Job, bounds: Bounds) -> OnBlock:
        """On stand-ins."""
        kinds = {window.name: self.setting.arrays[window.tensor].kind for window in self.windows}
        kinds |= {self.name: self.kind} if self.statement.operator != "new" else {}
        values = [
            stand_ins.new(tuple(max(size, 1) for size in job.shapes[name]), *kinds[name][:2], 0, kinds[name].fill)
            if name in job.shapes
            else self.setting.awaited[name].kind.dtype.type(0)
            for name in job.arguments
        ]
        return OnBlock(job, bounds, {**job.operands(bounds, None), **dict(zip(job.arguments, values, strict=True))})

    @property
    def main(self) -> int:
        """The part that gives the result."""
        return min(len(self.parts) - 1, 1)

    def kernels(self) -> list[OnBlock]:
        helping = [own for helper in self.helpers for own in helper.kernels()]
        return [*(self.prepared(job, bounds[0]) for job, bounds in self.jobs), *helping, *self.later_kernels]

    def arguments(self, job: Job, at: int) -> list[Node]:
        setting, held, found = self.setting, self.blocks[at].held, dict(self.given.get(at, {}))
        for window in (own for own in self.windows if own.name in job.shapes and own.name not in found):
            found[window.name] = self.layer.window(setting.arrays[window.tensor], held[window.name])
        return [found[name] if name in found else self.layer.chunk(setting.awaited[name], ()) for name in job.arguments]

    def task(self, at: int, start: Node | None = None) -> Node:
        """`start` is what an update changes."""
        if start is not None:
            self.given.setdefault(at, {})[self.name] = start
        calls = [call(kernels.run, job, bounds[at], *self.arguments(job, at)) for job, bounds in self.jobs]
        return calls[0] if len(calls) == 1 else call(kernels.together, *calls)

    def by_place(self) -> dict[Shape, list[int]]:
        found: dict[Shape, list[int]] = {}
        for at, block in enumerate(self.blocks):
            found.setdefault(block.place, []).append(at)
        return found

    def tree(self, rule: Rule, parts: Sequence[Node]) -> Node:
        role = "partial"
        while len(parts) > 1:
            groups = [parts[at : at + FAN] for at in range(0, len(parts), FAN)]
            parts = [
                call(rule.merge, *(self.layer.named(role, part) for part in group)) if len(group) > 1 else group[0]
                for group in groups
            ]
            role = "merge"
        return call(rule.finish, parts[0])

    def done(self, edges: Sequence[Edges], nodes: Mapping[Shape, Node], kind: Kind | None = None) -> Chunked:
        self.result = self.layer.array(edges, kind or self.kind, nodes)
        self.setting.stages.append(self)
        return self.result


def planned_grid(
    setting: Setting,
    target: Path,
    roots: Sequence[Expr],
    uncut: dict[str, str],
    ties: Mapping[str, str] | None = None,
    old: Sequence[Edges] | None = None,
) -> Grid:
    """A block of a group on the left must be one run of coordinates: whole rows, or else a part of one row."""
    accesses, written = grid.accesses(setting, *roots), (target, tuple(old)) if old else None
    found, single = Grid(setting, accesses, uncut, ties or {}, written), list[str]()
    for axis in (axis for axis in target.axes if axis.whole):
        for at, index in enumerate(axis.indices[:-1]):
            inner = axis.indices[at + 1 :]
            across = np.prod([len(found.edges(own)) - 1 for own in inner])
            if across > 1 and index not in uncut and arrays.widest(found.edges(index)) * grid.FEW <= across:
                single.append(index)
            elif across > 1:
                uncut = uncut | dict.fromkeys(inner, f"its chunks do not line up with the group {axis.text}")
    single = [index for index in single if index not in uncut]
    found = Grid(setting, accesses, uncut, ties or {}, written) if uncut != found.uncut else found
    for index in single:
        found.refine(index, setting.extents[index])
    found.compensate(set(target.indices))
    return found


def result_edges(size: int, old: Iterable[int], written: Iterable[range]) -> Edges:
    """The old edges and the start of each block's part, but none that would cut one of those."""
    parts = sorted({(own.start, own.stop) for own in written if own})
    edges, reached, at = [0], 0, 0
    for edge in sorted({*old, *(start for start, _ in parts)} - {0, size}):
        while at < len(parts) and parts[at][0] < edge:
            reached, at = max(reached, parts[at][1]), at + 1
        edges += [edge] * (reached <= edge)
    return (*edges, size)


def place_of(edges: Sequence[Edges], written: Sequence[range]) -> Shape:
    return tuple(arrays.touched(own, part)[0][0] for own, part in zip(edges, written, strict=True))


def made(
    setting: Setting,
    statement: typed.Statement,
    shape: Shape,
    parts: Sequence[Expr],
    over: tuple[str, ...] = (),
    rule: Rule | None = None,
    ties: Mapping[str, str] | None = None,
    picking: Path | None = None,
    kind: Kind | None = None,
) -> Stage:
    """A new result. With `picking`, a block is also cut by the chunks in which that path's lookups may land."""
    target, ties = statement.target.path, ties or {}
    own = Kind(parts[0].dtype, statement.format, statement.fill.value if statement.fill and statement.fill.value else 0)
    inner = {index: "it is reduced inside" for part in parts for index in typed.reduced_indices(part)}
    uncut = {index: why for index, why in (inner | grid.scanned(*parts)).items() if index not in (*over, *ties)}
    uncut = {index: why for index, why in uncut.items() if index not in ties.values()}
    stage = Stage(setting, statement, planned_grid(setting, target, parts, uncut, ties), own, parts, over)
    for window in (window for window in stage.windows if picking in window.paths):
        window.picked = frozenset(looked_up(window.paths[0], setting.arrays[window.tensor].edges))
        stage.notes.append(f"a block runs once for each chunk of {window.tensor} that its lookups may land in")
    every = [
        (spans, [hull([part]) for part in setting.reaches(target, shape, spans)])
        for spans in stage.spans((*target.indices, *over))
    ]
    edges = [result_edges(size, (), (written[mode] for _, written in every)) for mode, size in enumerate(shape)]
    for spans, written in every:
        if all(written) and not (own.fill == 0 and stage.is_idle(spans)):
            for picks in _choices(stage, picking, spans):
                stage.add(spans, place_of(edges, written), written, picks)
    work, nodes = stage.by_place(), dict[Shape, Node]()
    for place in arrays.places(edges):
        if place not in work:
            nodes[place] = call(_zeros, tuple(map(len, arrays.spans(edges, place))), kind or own)
        else:
            tasks = [stage.task(at) for at in work[place]]
            nodes[place] = stage.tree(rule, tasks) if rule else tasks[0]
    if rule and (most := max(map(len, work.values()), default=0)) > 1:
        stage.notes.append(f"a tree merges up to {most:,} partial results for each chunk, by {rule.text}")
    stage.done(edges, nodes, kind)
    return stage


def _choices(stage: Stage, path: Path | None, spans: Spans) -> list[dict[int, range]]:
    if path is None:
        return [{}]
    modes = looked_up(path, edges := stage.setting.arrays[path.tensor].edges)
    ranges = (
        [
            range(*edges[mode][at : at + 2])
            for at in landing.chunks_of(stage.setting, path.axes[mode], edges[mode], spans)
        ]
        for mode in modes
    )
    return [dict(zip(modes, picks, strict=True)) for picks in itertools.product(*ranges)]


def looked_up(path: Path, edges: Sequence[Edges]) -> list[int]:
    """The modes that are cut, and whose coordinates only the data gives."""
    return [mode for mode, axis in enumerate(path.axes) if axis.computed and arrays.is_cut(edges[mode])]


def _zeros(shape: Shape, kind: Kind) -> Any:
    """Under another fill they are stored."""
    return chunks.blank(shape, kind) if kind.fill == 0 else chunks.converted(np.zeros(shape, kind.dtype), kind)
