"""A statement with its global sizes and its operands, as all of its stages see it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from explorer.devices.dask.arrays import Chunked, Layer
from explorer.devices.dask.chunks import Selection
from explorer.language import syntax
from explorer.language.typing import typed
from explorer.language.typing.bind import Binding
from explorer.language.typing.scope import Scope
from explorer.language.typing.typed import Axis, Path, TensorType

Spans = Mapping[str, range]  # the values that each index takes in one block


@dataclass
class Setting:
    """Stages add to the `arrays` what they make, and to the binding their own indices and index sets.

    The `numbers` are known, and the `awaited` ones are in the graph.
    """

    written: syntax.Statement
    binding: Binding
    arrays: dict[str, Chunked]
    numbers: dict[str, Any]
    awaited: dict[str, Chunked]
    token: str
    stages: list[Any] = field(default_factory=list)
    _serials: Iterator[int] = field(default_factory=count)

    @property
    def extents(self) -> dict[str, int]:
        return self.binding.extents

    @property
    def types(self) -> dict[str, TensorType]:
        return {name: TensorType(own.kind.dtype, own.kind.format) for name, own in self.arrays.items()}

    def layer(self, label: str) -> Layer:
        return Layer(label.replace(" ", "_"), self.token, next(self._serials))

    def fresh(self, hint: str, *taken: str) -> str:
        used = {*self.arrays, *self.numbers, *self.awaited, *self.extents, *self.binding.lookups, *taken}
        used.add(self.written.target.name)
        return next(name for k in count(1) if (name := hint + f"_{k}" * (k > 1)) not in used)

    def number(self, size: typed.Size) -> int:
        return size if isinstance(size, int) else self.binding.parameters[size]

    def value(self, expr: typed.Expr) -> Any:
        """That of a number, or None if it is none or is not known while the graph is built."""
        if isinstance(expr, typed.Const):
            return expr.value
        if isinstance(expr, typed.Scalar) and not expr.computed and expr in self.binding.scalars:
            return Scope(self.numbers).number(self.sized(self.binding.scalars[expr]))
        return None

    def sized(self, number: syntax.Expr) -> syntax.Expr:
        """With each size of a tensor filled in, since a block sees only a window of it."""

        def size(node: syntax.Node) -> syntax.Expr | None:
            is_size = isinstance(node, syntax.Shape)
            return syntax.Literal(self.arrays[node.name].shape[node.axis], node.span) if is_size else None  # type: ignore[union-attr]

        return syntax.rewrite(number, size)

    def steps(self, axis: Axis) -> list[tuple[str, int]]:
        return [(index, self.number(step)) for index, step in axis.terms]

    def members(self, axis: Axis, spans: Spans) -> np.ndarray:
        span = spans[axis.indices[0]]
        return self.binding.lookups[axis.lookup or ""][span.start : span.stop]

    def first(self, axis: Axis, spans: Spans) -> int:
        """The coordinate of an affine axis at a block's first point."""
        return self.number(axis.offset) + sum(step * spans[index].start for index, step in self.steps(axis))

    def reach(self, axis: Axis, size: int, spans: Spans) -> Selection:
        """The coordinates of a mode that a block may visit."""
        if axis.computed:
            return range(size)
        if not all(spans[index] for index in axis.indices):
            return range(0)
        if axis.lookup:
            return np.unique(self.members(axis, spans))
        first, ends = self.first(axis, spans), [step * (len(spans[index]) - 1) for index, step in self.steps(axis)]
        lo, hi = first + sum(end for end in ends if end < 0), first + sum(end for end in ends if end > 0) + 1
        return range(max(lo, 0), min(hi, size)) or range(0)

    def reaches(self, path: Path, shape: tuple[int, ...], spans: Spans) -> list[Selection]:
        return [self.reach(axis, size, spans) for axis, size in zip(path.axes, shape, strict=True)]


def hull(selections: list[Selection]) -> range:
    held = [own for own in selections if len(own)]
    return range(int(min(own[0] for own in held)), int(max(own[-1] for own in held)) + 1) if held else range(0)
