"""A statement as the reference reads it: sums placed, numbers evaluated, and dtypes as NumPy gives them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.devices.showing import Patchy
from explorer.language.functions import FUNCTIONS, Absence
from explorer.reference.own import Own
from explorer.storage import packed

OWN = "own"  # the `function` of a call to one of the user's


@dataclass(frozen=True, eq=False)
class Axis:
    """A subscript's coordinate is `offset + sum(step * index)`, `members[index]` for an index set, or a `lookup`."""

    kind: str  # "plain", "window", "set", "fixed", "affine", "group" or "lookup"
    size: int
    terms: tuple[tuple[str, int], ...]  # (index, step)
    offset: int = 0
    members: np.ndarray | None = None
    text: str = ":"  # the NumPy subscript of a window, an index set or a fixed coordinate
    lookup: Node | None = None

    @property
    def indices(self) -> tuple[str, ...]:
        return self.lookup.free if self.lookup else tuple(index for index, _ in self.terms)

    def placed(self, values: Any, count: int) -> np.ndarray:
        """The coordinates that a lookup's values stand for, or -1 outside the mode."""
        values = np.broadcast_to(values, count)
        values = values.astype(np.int64) if values.dtype == bool else values
        inside = (values >= -self.size) & (values < self.size)
        return np.where(inside, values.astype(np.int64) % max(self.size, 1), -1)

    def coordinates(self, columns: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        """For any kind but a lookup."""
        if self.members is not None:
            return self.members[columns[self.indices[0]]]
        if self.kind == "plain":
            return columns[self.indices[0]]
        return sum((step * columns[index] for index, step in self.terms), np.full(count, self.offset))


@dataclass(frozen=True, eq=False)
class Number:
    """A literal, a name or a size, given by `text`; or the function `text` of other numbers."""

    value: packed.Number
    text: str
    args: tuple[Number, ...] = ()
    rescued: bool = False  # whether NumPy computed it because Python would not, as with 1 / 0
    free: tuple[str, ...] = ()
    fill: None = None

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.value if isinstance(self.value, np.generic) else type(self.value)(0))


@dataclass(frozen=True, eq=False)
class Position:
    """An index, as a value."""

    free: tuple[str]
    dtype: np.dtype = np.dtype(np.int64)
    fill: None = None


@dataclass(frozen=True, eq=False)
class Read:
    """An access or, with `presence`, whether it finds an entry. One that is `swept` sees its target's new values."""

    name: str
    tensor: np.ndarray | packed.Packed
    axes: tuple[Axis, ...]
    padded: bool
    presence: bool
    free: tuple[str, ...]
    dtype: np.dtype
    swept: bool = False

    @property
    def held(self) -> list[np.ndarray]:
        """The stored values that are at hand."""
        if isinstance(self.tensor, Patchy):
            return [np.asarray(patch.entries) for patch in self.tensor.patches]
        return [self.tensor.values if isinstance(self.tensor, packed.Packed) else self.tensor]

    @property
    def fill(self) -> Any:
        if isinstance(self.tensor, packed.Packed):
            return self.dtype.type(0 if self.presence else self.tensor.fill)
        return self.dtype.type(0) if self.padded else None


@dataclass(frozen=True, eq=False)
class Call:
    function: str  # a key of `FUNCTIONS`, or `OWN`
    args: tuple[Node, ...]
    free: tuple[str, ...]
    dtype: np.dtype
    fill: Any = None
    own: Own | None = None

    @property
    def numpy(self) -> Callable[..., Any]:
        return self.own or FUNCTIONS[self.function].numpy

    @property
    def absence(self) -> Absence:
        return Absence.ZERO if self.own else FUNCTIONS[self.function].absence

    @property
    def casts(self) -> bool:
        return not self.own and not FUNCTIONS[self.function].c


@dataclass(frozen=True, eq=False)
class Fold:
    """A reducer, a statistic or a scan. A scan has one index of its own, which runs as far as the index `upto`."""

    reducer: str
    indices: tuple[str, ...]
    body: Node
    free: tuple[str, ...]
    dtype: np.dtype
    fill: Any = None
    upto: str | None = None


# Each has a `dtype`, in `free` the indices that it depends on, and a `fill`, which is None if it is never absent.
Node = Number | Position | Read | Call | Fold


@dataclass(frozen=True, eq=False)
class Meaning:
    """Every index has a name of its own. An update or a sweep has the target's starting value in `old`."""

    name: str
    axes: tuple[Axis, ...]
    operator: str
    old: Read | Number | None
    right: Node
    extents: Mapping[str, int]  # the left indices first
    dtype: np.dtype
    update: Call | None = None  # `old` and `right` under the operator, unless that is =
    sweeps: tuple[tuple[str, bool], ...] = ()  # (index, whether it runs downwards)
    fill: Any = None  # from the target's fill line

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def free(self) -> tuple[str, ...]:
        return unique(index for axis in self.axes for index in axis.indices)

    @property
    def is_distinct(self) -> bool:
        """Whether no index occurs twice on the left."""
        return len(self.free) == sum(len(axis.indices) for axis in self.axes)

    @property
    def is_whole(self) -> bool:
        """Whether the left side reaches every entry of the target, each once."""
        return all(axis.kind in ("plain", "group") for axis in self.axes) and self.is_distinct

    @property
    def scatters(self) -> bool:
        return any(axis.kind in ("affine", "lookup") for axis in self.axes)

    def nodes(self) -> Iterator[Node]:
        """Those of both sides."""
        return (node for root in (*lookups(self.axes), self.right) for node in walk(root))

    def cells(self, indices: Iterable[str]) -> int:
        return math.prod(self.extents[index] for index in indices)


def unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def lookups(axes: Iterable[Axis]) -> list[Node]:
    return [axis.lookup for axis in axes if axis.lookup]


def walk(node: Node, subscripts: bool = True) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(node.args) if isinstance(node, Call) else [node.body] if isinstance(node, Fold) else [])
        pending.extend(lookups(node.axes) if subscripts and isinstance(node, Read) else [])


def factors(node: Node) -> list[Node]:
    """The leaves of a tree of products."""
    if isinstance(node, Call) and node.function == "*":
        return [leaf for arg in node.args for leaf in factors(arg)]
    return [node]


def reduces(node: Node) -> bool:
    return any(isinstance(part, Fold) for part in walk(node))


def is_swept(node: Node) -> bool:
    return any(isinstance(part, Read) and part.swept for part in walk(node))
