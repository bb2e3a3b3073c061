"""A tensor in chunks, and the layer of a Dask graph that makes one. Nothing here computes but `fetched`."""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dask.array as da
import numpy as np
from dask.base import persist, tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, Task, TaskRef

from explorer.devices.dask import chunks
from explorer.devices.dask.chunks import Chunk, Declared, Kind, Selection, Shape
from explorer.runtime import stand_ins

Edges = tuple[int, ...]  # where each chunk of a mode begins, and last the mode's size
Node = Task | TaskRef  # a task that has no key yet runs inside the one that takes it


def call(function: Callable[..., Any], *args: Any) -> Task:
    return Task(None, function, *args)


@dataclass(frozen=True)
class Chunked:
    """`lazy` holds the keys and the graph. Its chunks are ours, unless it is the caller's and so `declared`."""

    lazy: da.Array
    edges: tuple[Edges, ...]
    kind: Kind
    declared: Declared | None = None
    local: Chunk | None = field(default=None, repr=False)  # the one chunk, if this process has it

    @property
    def shape(self) -> Shape:
        return tuple(own[-1] for own in self.edges)

    @property
    def token(self) -> tuple[object, ...]:
        """Arrays with the same one have the same entries."""
        return self.lazy.name, self.edges, repr(self.kind)

    def chunk(self, place: Shape) -> Node:
        ref = TaskRef((self.lazy.name, *place))
        if self.declared is None:
            return ref
        return call(chunks.admitted, ref, self.declared, place, tuple(map(len, spans(self.edges, place))))


def stand_in(value: Any) -> Any:
    """A number that is still in the graph is guessed to be 0."""
    if not isinstance(value, Chunked):
        return value
    dtype, format, fill = value.kind
    return stand_ins.new(value.shape, dtype, format, 0, fill) if value.shape else dtype.type(0)


def places(edges: Sequence[Edges]) -> Iterator[Shape]:
    return itertools.product(*(range(len(own) - 1) for own in edges))


def spans(edges: Sequence[Edges], place: Shape) -> tuple[range, ...]:
    return tuple(range(own[at], own[at + 1]) for own, at in zip(edges, place, strict=True))


def is_cut(edges: Edges) -> bool:
    return any(0 < edge < edges[-1] for edge in edges[1:-1])


def widest(edges: Edges) -> int:
    return max(b - a for a, b in itertools.pairwise(edges))


def touched(edges: Edges, wanted: Selection) -> list[tuple[int, Selection]]:
    """The chunks that hold some of these coordinates, each with its own numbers for them."""
    if not len(wanted):
        return []
    found: list[tuple[int, Selection]] = []
    for at in range(bisect_right(edges, wanted[0]) - 1, bisect_left(edges, wanted[-1] + 1)):
        lo, hi = edges[at : at + 2]
        if isinstance(wanted, range):
            found.append((at, range(max(wanted.start, lo) - lo, min(wanted.stop, hi) - lo)))
        else:
            found.append((at, wanted[slice(*np.searchsorted(wanted, (lo, hi)))] - lo))
    return [(at, own) for at, own in found if len(own)]


class Layer:
    """Tasks whose keys all hold one token, which must follow from everything that their results depend on."""

    def __init__(self, label: str, *sources: object) -> None:
        self.label, self.token = label, tokenize(label, *sources)
        self.tasks: dict[Any, Any] = {}
        self._read: dict[str, Any] = {}
        self._windows: dict[Any, Node] = {}

    @staticmethod
    def within(other: "Layer", label: str) -> "Layer":
        """One whose tasks may take those of another."""
        layer = Layer(label, other.token)
        layer.tasks, layer._read = dict(other.tasks), other._read
        return layer

    def chunk(self, array: Chunked, place: Shape) -> Node:
        self._read[array.lazy.name] = array.lazy
        return array.chunk(place)

    def named(self, role: str, node: Node) -> TaskRef:
        """Makes it a task of its own, which Dask can place, share and spill."""
        if isinstance(node, TaskRef):
            return node
        key = f"{self.label}-{role}-{self.token}", len(self.tasks)
        self.tasks[key] = Task(key, node.func, *node.args)
        return TaskRef(key)

    def window(self, array: Chunked, wanted: Sequence[Selection]) -> Node:
        """Exactly these coordinates of the array, made once however many blocks read them."""
        key = id(array), *((own.start, own.stop) if isinstance(own, range) else own.tobytes() for own in wanted)
        if key not in self._windows:
            self._windows[key] = self.assembled(array.edges, array.kind, lambda at: self.chunk(array, at), wanted)
        return self._windows[key]

    def assembled(
        self, edges: Sequence[Edges], kind: Kind, chunk: Callable[[Shape], Node], wanted: Sequence[Selection]
    ) -> Node:
        """A small piece, such as a halo, is cut where its chunk is, so that only the piece travels."""
        modes = [touched(own, selection) for own, selection in zip(edges, wanted, strict=True)]
        starts = [list(itertools.accumulate((len(own) for _, own in mode[:-1]), initial=0)) for mode in modes]
        pieces: list[Node] = []
        for parts in itertools.product(*modes):
            place, selections = tuple(at for at, _ in parts), tuple(own for _, own in parts)
            share, whole = math.prod(map(len, selections)), math.prod(map(len, spans(edges, place)))
            node = chunk(place) if share == whole else call(chunks.piece, chunk(place), selections)
            pieces.append(self.named("piece", node) if 2 * share <= whole else node)
        if len(pieces) == 1:
            return pieces[0]
        corners = list(itertools.product(*starts)) if pieces else []
        whole_ = call(chunks.joined, tuple(map(len, wanted)), kind, corners, *pieces)
        return self.named("window", whole_) if pieces else whole_

    def lazy(self, edges: Sequence[Edges], nodes: Mapping[Shape, Any], meta: Any) -> da.Array:
        name = f"{self.label}-{self.token}"
        for place, node in nodes.items():
            key: Any = name, *place
            if isinstance(node, Task):
                self.tasks[key] = Task(key, node.func, *node.args)
            else:
                self.tasks[key] = Alias(key, node.key) if isinstance(node, TaskRef) else DataNode(key, node)
        graph = HighLevelGraph.from_collections(name, self.tasks, list(self._read.values()))
        return da.Array(graph, name, tuple(tuple(np.diff(own).tolist()) for own in edges), meta=meta)

    def array(self, edges: Sequence[Edges], kind: Kind, nodes: Mapping[Shape, Any]) -> Chunked:
        return Chunked(self.lazy(edges, nodes, np.empty((0,) * len(edges), kind.dtype)), tuple(edges), kind)

    def fetched(self, nodes: Sequence[Node]) -> list[Any]:
        """Computes them, and brings them to this process."""
        self.token = tokenize(self.token, "fetched", len(self.tasks))
        gathered = call(_listed, *(self.named("fetched", node) for node in nodes))
        (value,) = self.lazy([(0, 1)], {(0,): gathered}, np.empty(0)).to_delayed()
        return value.compute()


def _listed(*values: Any) -> list[Any]:
    return list(values)


def mapped(label: str, array: Chunked, kind: Kind, function: Callable[..., Chunk], *args: Any) -> Chunked:
    layer = Layer(label, array.token, function.__name__, repr(args), repr(kind))
    nodes = {place: call(function, layer.chunk(array, place), *args) for place in places(array.edges)}
    return layer.array(array.edges, kind, nodes)


def rechunked(label: str, array: Chunked, edges: Sequence[Edges]) -> Chunked:
    if tuple(edges) == array.edges:
        return array
    layer = Layer(label, array.token, "rechunk", edges)
    return layer.array(edges, array.kind.plain, {at: layer.window(array, spans(edges, at)) for at in places(edges)})


def whole(label: str, array: Chunked) -> Chunk:
    """Computes it, and brings all of it to this process."""
    if array.local is not None:
        return array.local
    layer = Layer(label, array.token, "whole")
    return layer.fetched([layer.window(array, [range(size) for size in array.shape])])[0]


def persisted(arrays: Mapping[str, Chunked]) -> dict[str, Chunked]:
    kept = persist(*(array.lazy for array in arrays.values()))
    return {name: replace(array, lazy=lazy) for (name, array), lazy in zip(arrays.items(), kept, strict=True)}
