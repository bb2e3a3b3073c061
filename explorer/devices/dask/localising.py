"""Rewrites a statement for the windows of its blocks. What differs between them becomes a parameter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.devices.dask import arrays
from explorer.devices.dask.chunks import Selection
from explorer.devices.dask.kernels import Bounds, Job
from explorer.devices.dask.setting import Setting, Spans, hull
from explorer.language import syntax
from explorer.language.typing import bounds, typed
from explorer.language.typing.typed import BOOL, INT64, Apply, Axis, Expr, Local, Path

COUNT = "count of the block"  # the text of a scalar that stands for how many points a block reduces


@dataclass
class Block:
    """`held` has the coordinates in each window. A mode that is `picked` holds only a part of what may be looked up."""

    spans: Spans
    held: dict[str, Sequence[Selection]] = field(default_factory=dict)
    place: tuple[int, ...] = ()  # the chunk of the result that it works on


@dataclass
class Window:
    """Paths through one tensor that lie close together, as a stencil's do, so that one window serves them."""

    name: str
    paths: list[Path]
    picked: frozenset[int] = frozenset()

    @property
    def tensor(self) -> str:
        return self.paths[0].tensor

    def held(self, setting: Setting, spans: Spans, picks: Mapping[int, range]) -> Sequence[Selection]:
        """What lies in one chunk comes with the whole chunk, which saves a copy."""
        array = setting.arrays[self.tensor]
        reaches = [setting.reaches(path, array.shape, spans) for path in self.paths]
        wanted = reaches[0] if len(reaches) == 1 else [hull(list(own)) for own in zip(*reaches, strict=True)]
        wanted = [picks[mode] if mode in self.picked else own for mode, own in enumerate(wanted)]
        found = [arrays.touched(edges, own) for edges, own in zip(array.edges, wanted, strict=True)]
        return arrays.spans(array.edges, tuple(own[0][0] for own in found)) if {*map(len, found)} == {1} else wanted


def windows(setting: Setting, paths: Sequence[Path], taken: Sequence[str]) -> list[Window]:
    def is_near(path: Path, other: Path) -> bool:
        return path.tensor == other.tensor and all(
            not (a.opaque or b.opaque)
            and setting.steps(a) == setting.steps(b)
            and 2 * abs(setting.number(a.offset) - setting.number(b.offset)) <= arrays.widest(edges)
            for a, b, edges in zip(path.axes, other.axes, setting.arrays[path.tensor].edges, strict=True)
        )

    found: list[Window] = []
    for path in paths:
        if near := next((window for window in found if is_near(path, window.paths[0])), None):
            near.paths.append(path)
        else:
            used = [*taken, *(window.name for window in found)]
            found.append(Window(setting.fresh(path.tensor, *used) if path.tensor in used else path.tensor, [path]))
    return found


class Localiser:
    """The window named RESULT is the result's, which the target's path and a sweep's own reads go through."""

    RESULT = "the result"

    def __init__(
        self, setting: Setting, blocks: Sequence[Block], found: Sequence[Window], counted: Sequence[str]
    ) -> None:
        self.setting, self.blocks, self.counted = setting, blocks, counted
        self.windows = {path: window for window in found for path in window.paths}
        self.parameters: dict[typed.Parameter, Sequence[int]] = {}
        self.numbers: dict[str, Sequence[Any]] = {}
        self.lookups: dict[str, Sequence[np.ndarray]] = {}
        self.scalars: dict[typed.Scalar, syntax.Expr] = {}
        self.modes: dict[str, int] = {}
        self._paths: dict[tuple[str, Path], Path] = {}
        self._sizes: dict[tuple[str, tuple[int, ...]], typed.Parameter] = {}

    def job(self, token: str, statement: typed.Statement, picked: frozenset[int]) -> tuple[Job, list[Bounds]]:
        """`picked` are the modes of the target."""
        setting, name, blocks = self.setting, statement.target.path.tensor, self.blocks
        target = replace(statement.target, path=self._path(statement.target.path, name, self.RESULT, picked))
        statement = replace(statement, target=target, expr=self._expr(statement.expr))
        nodes = [node for root in (statement.expr, target) for node in typed.walk(root)]
        self._collect(nodes)
        read = {node.path.tensor for node in nodes if isinstance(node, typed.Load) and node is not target}
        held = {own: own for own in dict.fromkeys(w.name for w in self.windows.values()) if own in read}
        held |= {name: self.RESULT} if statement.operator != "new" else {}
        shapes = {own: _largest([tuple(map(len, b.held[key])) for b in blocks]) for own, key in held.items()}
        named = {node.name for expr in self.scalars.values() for node in syntax.walk(expr) if hasattr(node, "name")}
        indices = dict.fromkeys(
            (*target.path.indices, *typed.free_indices(statement.expr), *typed.reduced_indices(statement.expr))
        )
        found = [
            Bounds(
                {index: len(block.spans[index]) for index in indices},
                tuple(values[at] for values in self.parameters.values()),
                {key: values[at] for key, values in self.numbers.items()},
                {key: values[at] for key, values in self.lookups.items()},
                tuple(map(len, block.held[self.RESULT])),
            )
            for at, block in enumerate(blocks)
        ]
        job = Job(
            token,
            setting.written,
            statement,
            (*shapes, *(own for own in setting.awaited if own in named)),
            tuple(self.parameters),
            self.scalars,
            {own: value for own, value in setting.numbers.items() if own in named},
            setting.binding.sites,
            {index: max(own.extents[index] for own in found) for index in indices},
            shapes,
            _largest([own.shape for own in found]),
            self.modes,
        )
        return job, found

    def _collect(self, nodes: Sequence[Expr]) -> None:
        """The numbers that the caller supplies."""
        for node in (node for node in nodes if isinstance(node, typed.Scalar) and node not in self.scalars):
            self.scalars[node] = self.setting.sized(self.setting.binding.scalars[node])
            self._collect(list(typed.walk(node.formula)) if node.formula else [])

    def _size(self, hint: str, values: Sequence[int], negative: bool = False) -> typed.Parameter:
        if (key := (hint, tuple(values))) not in self._sizes:
            self._sizes[key] = parameter = typed.Parameter(hint, len(self.parameters), negative)
            self.parameters[parameter] = values
        return self._sizes[key]

    def _kept(self, size: typed.Size) -> typed.Size:
        if isinstance(size, int):
            return size
        return self._size(size.hint, [self.setting.number(size)] * len(self.blocks), size.negative)

    def _moved(self, hint: str, size: typed.Size, values: Sequence[int]) -> typed.Size:
        """A literal stays one if every block has it."""
        return size if isinstance(size, int) and set(values) == {size} else self._size(hint, values)

    def _scalar(self, text: str, values: Sequence[Any], dtype: np.dtype = INT64) -> typed.Scalar:
        for scalar, expr in self.scalars.items():
            if (scalar.text, scalar.dtype) == (text, dtype) and self.numbers.get(getattr(expr, "name", "")) == values:
                return scalar
        scalar = typed.Scalar(text, len(self.setting.binding.scalars) + len(self.scalars), dtype)
        self.numbers[key := f"number {scalar.serial}"] = values
        self.scalars[scalar] = syntax.Name(key, self.setting.written.span)
        return scalar

    def _expr(self, expr: Expr) -> Expr:
        match expr:
            case typed.Load(path) if expr.after:
                return replace(expr, path=self._path(path, path.tensor, self.RESULT, frozenset()))
            case typed.Load(path):
                window = self.windows[path]
                return replace(expr, path=self._path(path, window.name, window.name, window.picked))
            case typed.IndexValue(index):
                return self._numbered(expr, index)
            case typed.Reduce() if expr.kind.locates:
                return self._numbered(replace(expr, body=self._expr(expr.body)), expr.indices[0])
            case typed.Scalar() if expr.text == COUNT:
                counts = [math.prod(len(block.spans[index]) for index in self.counted) for block in self.blocks]
                return self._scalar("count", counts, expr.dtype)
            case Apply(bound=typed.Bound() as bound):
                expr = replace(expr, bound=self._bound(bound))
        return typed.with_children(expr, [self._expr(child) for child in typed.children(expr)])

    def _numbered(self, expr: Expr, index: str) -> Expr:
        """A value of an index, counted from the start of the whole."""
        firsts = [block.spans[index].start for block in self.blocks]
        return Apply("+", (expr, self._scalar(f"{index}_first", firsts)), INT64, False) if any(firsts) else expr

    def _bound(self, bound: typed.Bound) -> typed.Bound:
        number, stem = self.setting.number, "_".join(index for index, _ in bound.terms)
        shifts = [sum(number(step) * block.spans[index].start for index, step in bound.terms) for block in self.blocks]
        start, stop = (
            None if end is None else self._moved(f"{stem}_{side}", end, [number(end) - shift for shift in shifts])
            for side, end in (("from", bound.start), ("to", bound.stop))
        )
        return replace(bound, terms=tuple((i, self._kept(step)) for i, step in bound.terms), start=start, stop=stop)

    def _path(self, path: Path, name: str, key: str, picked: frozenset[int]) -> Path:
        if (key, path) not in self._paths:
            axes = (
                self._axis(axis, name, [block.held[key][mode] for block in self.blocks], mode in picked)
                for mode, axis in enumerate(path.axes)
            )
            self._paths[key, path] = Path(name, tuple(axes))
        return self._paths[key, path]

    def _axis(self, axis: Axis, name: str, held: Sequence[Selection], picked: bool) -> Axis:
        setting, pairs = self.setting, list(zip((block.spans for block in self.blocks), held, strict=True))
        if axis.computed:
            size = self._size(axis.computed.size.hint, [setting.number(axis.computed.size)] * len(held))
            axis = replace(axis, computed=replace(axis.computed, expr=self._expr(axis.computed.expr), size=size))
            return self._picking(axis, name, held) if picked else axis
        if axis.lookup:
            self.lookups[lookup := setting.fresh(axis.lookup + "_here", *self.lookups)] = [
                members - own.start if isinstance(own, range) else np.searchsorted(own, members)
                for spans, own in pairs
                for members in [setting.members(axis, spans)]
            ]
            return replace(axis, lookup=lookup)
        offsets = [setting.first(axis, spans) - int(own[0]) if len(own) else 0 for spans, own in pairs]
        sizes = [[len(spans[index]) for index in axis.indices] for spans, _ in pairs]
        if axis.whole and not picked and not any(offsets) and self._covers(axis, sizes, held):
            weights = [
                (index, self._size(f"{index}_weight", [max(math.prod(own[at + 1 :]), 1) for own in sizes]))
                for at, index in enumerate(axis.indices[:-1])
            ]
            return replace(axis, terms=(*weights, axis.terms[-1]))
        stem, end = "_".join((name, *axis.indices[:1])), None
        if axis.end:
            step = setting.number(axis.terms[0][1])
            ends = (
                at + step * (n - 1) + (1 if step > 0 else -1) if n else 0
                for at, (n,) in zip(offsets, sizes, strict=True)
            )
            end = self._size(f"{stem}_hi", list(ends))
        offset = self._moved(f"{stem}_{'lo' if axis.terms else 'at'}", axis.offset, offsets)
        terms = tuple((index, self._kept(step)) for index, step in axis.terms)
        return replace(axis, terms=terms, offset=offset, end=end, whole=False, padded=axis.padded or picked)

    def _covers(self, axis: Axis, sizes: Sequence[Sequence[int]], held: Sequence[Selection]) -> bool:
        """Whether the points of a plain index or a group are, in order, all the coordinates of the window."""
        steps = [step for _, step in self.setting.steps(axis)]
        return all(
            math.prod(own) == len(window)
            and (not len(window) or sum(step * (n - 1) for step, n in zip(steps, own, strict=True)) == len(window) - 1)
            for own, window in zip(sizes, held, strict=True)
        )

    def _picking(self, axis: Axis, name: str, held: Sequence[Selection]) -> Axis:
        """A lookup in one chunk of its mode, which is absent if the coordinate lies in another."""
        assert axis.computed
        size, value = self.parameters[axis.computed.size][0], typed.cast(bounds.signed(axis.computed.expr), INT64)
        if not axis.padded:  # A read of zeros with the size of the whole mode reports a coordinate outside that.
            self.modes[mode := self.setting.fresh(f"{name}_mode", *self.modes)] = size
            value = Apply("+", (value, typed.Load(Path(mode, (axis,)), INT64)), INT64, False)
        given = (
            self._scalar(f"{name}_whole", [size] * len(held)),
            self._scalar(f"{name}_first", [int(own[0]) for own in held]),
        )
        local = Apply("within_chunk", (value, *given), INT64, False, routine=_WITHIN_CHUNK)
        sizes = self._size(f"{name}_chunk", [len(own) for own in held])
        return replace(axis, padded=True, computed=typed.Computed(local, sizes, axis.computed.site))


def _unless_negative(value: Expr, other: Expr) -> Apply:
    negative = Apply("<", (value, typed.Const.of(np.int64(0))), BOOL, False)
    return Apply("where", (negative, other, value), INT64, False)


_VALUE, _SIZE, _FIRST = (Local(place, INT64) for place in range(3))
_WITHIN_CHUNK = (
    Apply("-", (_unless_negative(_VALUE, Apply("+", (_VALUE, _SIZE), INT64, False)), _FIRST), INT64, False),
    _unless_negative(Local(~0, INT64), _SIZE),
)


def _largest(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(map(max, zip(*shapes, strict=True)))
