"""From a statement and its inputs to its `Meaning`. NumPy decides each dtype, by running the operation on a sample."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.language import syntax
from explorer.language.functions import FUNCTIONS, REDUCERS, SCANS, STATISTICS
from explorer.reference import absence, axes, indices, numbers
from explorer.reference.own import Own, alias
from explorer.reference.tree import OWN, Axis, Call, Fold, Meaning, Node, Number, Position, Read, factors, unique
from explorer.storage.packed import Packed

Functions = Mapping[str, Callable[..., Any]]


@np.errstate(all="ignore")
def meaning(statement: syntax.Statement, inputs: numbers.Inputs, functions: Functions | None = None) -> Meaning:
    aliases = {name: key for name, function in (functions or {}).items() if (key := alias(function))}
    explicit, origins = indices.explicit(statement, aliases)
    target, extents = indices.unaliased(statement.target, aliases), axes.extents(statement, explicit, origins, inputs)
    fresh = bool(statement.sweeps) and target.name not in inputs
    if fresh:
        inputs = {**inputs, target.name: np.broadcast_to(False, _shape(target, extents))}
        extents = axes.extents(statement, explicit, origins, inputs)
    reader = _Reader(inputs, extents, frozenset(pad.name for pad in statement.pads), functions or {})
    if statement.sweeps:
        reader = _swept(reader, target.name, explicit, fresh)
    right, old = reader.node(explicit), None
    if statement.updates or statement.sweeps:
        old = reader.old(target, axes.pads_target(statement))
        left, dtype = old.axes if isinstance(old, Read) else (), promoted(old, right)
    else:
        left, dtype = reader.axes(target, _shape(target, extents), True), right.dtype
    sweeps = tuple((sweep.index.name, sweep.reversed) for sweep in statement.sweeps)
    fill = reader.node(statement.fill.value) if statement.fill else None
    value = fill.value if isinstance(fill, Number) else None
    meaning = Meaning(target.name, left, statement.operator, old, right, extents, dtype, None, sweeps, value)
    return replace(meaning, update=absence.of_update(meaning, old)) if old and statement.operator != "=" else meaning


def _shape(target: syntax.Access, extents: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(math.prod(extents[name] for name in indices.free(subscript)) for subscript in target.subscripts)


def _swept(reader: "_Reader", name: str, right: syntax.Expr, fresh: bool) -> "_Reader":
    """A reader that sees the target in the dtype that the sweep settles on."""
    start = reader.inputs[name]
    assert isinstance(start, np.ndarray | Packed)
    dtype = replace(reader, extents=dict(reader.extents), zeros=name).node(right).dtype if fresh else start.dtype
    while True:
        reader = replace(reader, swept=(name, dtype))
        if (wider := np.result_type(dtype, sample(replace(reader, extents=dict(reader.extents)).node(right)))) == dtype:
            return reader
        dtype = wider


def sample(node: Node) -> Any:
    """A value that promotes as the node does."""
    return type(node.value)(1) if isinstance(node, Number) else np.ones(1, node.dtype)


def promoted(*nodes: Node) -> np.dtype:
    return np.result_type(*map(sample, nodes))


def call(function: str, *args: Node) -> Node:
    numpy = FUNCTIONS[function].numpy
    if not FUNCTIONS[function].c and args[0].dtype.kind == "c" and np.dtype(function).kind in "iuf":
        args = (call("real", *args),)  # NumPy does the same, with a warning.
    found: Node
    if len(constants := [arg for arg in args if isinstance(arg, Number)]) == len(args):
        found = numbers.applied(function, tuple(constants))
    else:
        dtype = np.dtype(np.asarray(numpy(*map(sample, args))).dtype.name)
        found = absence.marked(Call(function, args, unique(index for arg in args for index in arg.free), dtype))
    return call(function, *(call("float32", arg) for arg in args)) if found.dtype == np.float16 else found


def _own_call(own: Own, args: tuple[Node, ...]) -> Node:
    if len(values := [arg.value for arg in args if isinstance(arg, Number)]) == len(args):
        value = own.of_numbers(values)
        return Number(value, f"({numbers.spelled(value)})")
    dtype = np.dtype(own(*(arg.value if isinstance(arg, Number) else sample(arg) for arg in args)).dtype.name)
    return absence.marked(Call(OWN, args, unique(index for arg in args for index in arg.free), dtype, own=own))


def cast(node: Node, dtype: np.dtype) -> Node:
    return node if node.dtype == dtype and not isinstance(node, Number) else call(dtype.name, node)


def fold(reducer: str, over: tuple[str, ...], body: Node, empty: bool = False, upto: str | None = None) -> Fold:
    numpy = STATISTICS.get(reducer) or REDUCERS[SCANS.get(reducer, reducer)].numpy
    dtype = np.dtype(np.asarray(numpy(np.ones(1, body.dtype))).dtype.name)
    if reducer == "sum" and len(parts := factors(body)) > 1 and (len(parts) > 2 or body.dtype != dtype):
        body = _widened(body, dtype)
    free = unique(index for index in (*body.free, upto) if index and index not in over)
    return Fold(reducer, over, body, free, dtype, absence.of_fold(reducer, body, dtype, empty), upto)


def _widened(node: Node, dtype: np.dtype) -> Node:
    if isinstance(node, Call) and node.function == "*":
        return call("*", *(_widened(arg, dtype) for arg in node.args))
    return node if isinstance(node, Number) and np.result_type(sample(node), dtype) == dtype else cast(node, dtype)


@dataclass(frozen=True)
class _Reader:
    inputs: numbers.Inputs
    extents: dict[str, int]  # Each scan adds its own index.
    pads: frozenset[str]
    functions: Functions
    swept: tuple[str, np.dtype] | None = None  # a sweep's target, and its dtype
    zeros: str | None = None  # a tensor that reads as Python's 0

    def node(self, expr: syntax.Expr) -> Node:
        match expr:
            case syntax.Literal() | syntax.Name() | syntax.Shape():
                return numbers.leaf(expr, self.inputs)
            case syntax.Index(name):
                return Position((name,))
            case syntax.Access(name) if name == self.zeros:
                return Number(0, "0")
            case syntax.Access(name):
                return self.read(expr, name in self.pads)
            case syntax.Stored(access):
                return self.read(access, access.name in self.pads, presence=True)
            case syntax.Apply(function, args):
                return call(function, *map(self.node, args))
            case syntax.Call(name, args):
                return _own_call(Own(name, self.functions[name]), tuple(map(self.node, args)))
            case syntax.Reduce(reducer, over, body):
                names = tuple(index.name for index in over)
                return fold(reducer, names, self.node(body), not all(self.extents[name] for name in names))
            case syntax.Scan(scan, syntax.Index(upto), body):
                local = upto
                while local in self.extents:
                    local += "'"
                self.extents[local] = self.extents[upto]
                return fold(scan, (local,), self.node(indices.renamed(body, upto, local)), upto=upto)

    def old(self, target: syntax.Access, padded: bool) -> Read | Number:
        if not target.subscripts:
            return numbers.leaf(syntax.Name(target.name, target.span), self.inputs)
        return replace(self.read(target, padded, left=True), swept=False)

    def read(self, access: syntax.Access, padded: bool, presence: bool = False, left: bool = False) -> Read:
        tensor = self.inputs[access.name]
        assert isinstance(tensor, np.ndarray | Packed)
        found = self.axes(access, tensor.shape, left)
        free = unique(index for axis in found for index in axis.indices)
        read = Read(access.name, tensor, found, padded, presence, free, np.dtype(bool) if presence else tensor.dtype)
        if self.swept and self.swept[0] == access.name and not presence:
            return replace(read, dtype=self.swept[1], swept=True)
        return read

    def axes(self, access: syntax.Access, shape: tuple[int, ...], left: bool) -> tuple[Axis, ...]:
        return tuple(
            Axis("lookup", size, (), lookup=self.node(subscript.coordinate))
            if isinstance(subscript, syntax.Lookup)
            else axes.axis(subscript, size, self.extents, self.inputs, left)
            for subscript, size in zip(access.subscripts, shape, strict=True)
        )
