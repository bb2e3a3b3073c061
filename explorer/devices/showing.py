"""What every device is asked for, and what it gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from explorer.inspect.records import Execution, Outcome, Walk
from explorer.storage.packed import Packed


class Listing(NamedTuple):
    code: str
    plan: str


@dataclass(frozen=True)
class Request:
    every_name: bool = False  # and not the outputs alone
    keeps_dead: bool = True  # the results that nothing reads
    steps: int = 0  # of the walk, at most. With none there is no walk
    start: int = 0  # where each stage's outermost loop begins to be recorded
    timed: bool = True  # whether the run time is shown, and so worth a warm call


class Exhibit(Protocol):
    """A device's own record of a run. `view` names the module of `views.tabs` that draws it."""

    @property
    def view(self) -> str: ...


@dataclass(frozen=True)
class Showing:
    """`results` are as `Device.run` gives them. The execution's are in the host's memory, unless it is `Deferred`."""

    execution: Execution
    results: Mapping[str, Any]
    walk: Walk | None = None
    exhibit: Exhibit | None = None


Region = Sequence[range | np.ndarray]  # rising coordinates in each mode


class Patch(NamedTuple):
    region: Region
    entries: np.ndarray | Packed


class Patchy(np.ndarray):
    """A dense tensor of which only some patches are at hand. It takes no memory elsewhere, and reads as 0 there.

    It serves arrays of coordinates alone.
    """

    patches: Sequence[Patch] = ()

    @staticmethod
    def of(shape: tuple[int, ...], dtype: np.dtype, patches: Sequence[Patch]) -> "Patchy":
        found = np.broadcast_to(np.zeros((), dtype), shape).view(Patchy)
        found.patches = patches
        return found

    def __getitem__(self, coords: Any) -> Any:
        values = np.zeros(len(coords[0]), self.dtype)
        for region, entries in self.patches:
            inside, places = np.ones(len(values), bool), []
            for own, at in zip(region, coords, strict=True):
                places.append(place := at - own.start if isinstance(own, range) else np.searchsorted(own, at))
                inside &= (place >= 0) & (place < len(own)) if isinstance(own, range) else np.isin(at, own)
            values[inside] = np.asarray(entries)[tuple(place[inside] for place in places)]
        return values

    def __repr__(self) -> str:
        return f"<{len(self.patches)} patches of {self.dtype} {self.shape}>"

    __str__ = __repr__


class TooMuch(Exception):
    """What was asked for is so many `times` what may be fetched."""

    def __init__(self, times: float) -> None:
        self.times = times


class Remote(Protocol):
    """The operands and the result of one statement, which lie elsewhere."""

    @property
    def count(self) -> int:
        """Of the result's chunks."""

    @property
    def boxes(self) -> Sequence[tuple[range, ...]]:
        """Those that hold work."""

    @property
    def numbers(self) -> Sequence[str]:
        """The inputs of order 0 that lie elsewhere too."""

    @property
    def known(self) -> Collection[str]:
        """The tensors that the outcome holds whole."""

    def fetch(self, wanted: Sequence[tuple[str | None, Region]]) -> Sequence[np.ndarray | Packed]:
        """Parts of inputs by name, and of the result under None. Raises `TooMuch`."""


@dataclass(frozen=True)
class Distant(Outcome):
    """Its inputs and its result have their types but not their entries, which come from the `remote`."""

    remote: Remote = field(kw_only=True)


@dataclass(frozen=True)
class Deferred(Execution):
    """A program whose results are lazy, and whose outcomes are `Distant`. Its seconds are those of building the graph.

    Each result is `described` in words, or is a number.
    """

    described: Mapping[str, Any] = field(kw_only=True)
