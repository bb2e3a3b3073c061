"""What a profile leaves behind, as plain records for the views."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["conversion", "validation", "copy", "nest", "assembly", "memory", "fixed"]


@dataclass(frozen=True)
class Traffic:
    """Of one array of a nest, over all its runs, in a model of the first cache."""

    tensor: str | None  # None for the result
    span: int  # bytes from the first line that was touched to the last
    lines: int  # that were fetched
    jumps: int  # those of them that continued no stream


@dataclass(frozen=True)
class Counts:
    """Of a nest, over all its runs."""

    visited: int
    useful: int
    idle: int  # useful points whose term changes nothing, or whose entry is a zero
    outer: int  # iterations of the other loops
    searches: int
    operations: int
    calls: int  # those of the operations that call the math library
    heaviest: int  # iterations in one chunk
    traffic: tuple[Traffic, ...]


@dataclass(frozen=True)
class Step:
    """A part of a call. In a loop it has the time and the counts of all its runs, and the bytes of one."""

    text: str
    seconds: float
    bytes: int
    _kind: Kind
    _runs: int = 1
    _counts: Counts | None = None
    _threads: tuple[float, ...] = ()  # each one's share of the work
    _fused: bool = False
    _writer: str = ""  # the kind of a nest's
    _itemsize: int = 8  # of a nest's values
    _tensor: str = ""  # that it copies, validates or makes

    @property
    def visited(self) -> int | None:
        """The points of a nest's innermost loops."""
        return self._counts.visited if self._counts else None

    @property
    def useful(self) -> int | None:
        """Those of them that add a term or store an entry."""
        return self._counts.useful if self._counts else None

    def __repr__(self) -> str:
        counts = f", {self.useful:,} of {self.visited:,} points useful" if self._counts else ""
        return f"<Step {self.text!r}: {1000 * self.seconds:.3g} ms, {self.bytes:,} bytes{counts}>"


@dataclass(frozen=True)
class Advice:
    """Run `setup` once, in Python, and then `source` in place of the program."""

    text: str
    source: str
    setup: str
    speedup: float
    _flags: str = field(default="", repr=False)  # that its cell needs


@dataclass(frozen=True)
class Rejected:
    text: str
    reason: str


@dataclass(frozen=True)
class Roofline:
    """A nest under the machine's roofs, for the size of its data and the width of its values."""

    step: int
    operations: float  # in a second
    traffic: float  # bytes in a second
    arithmetic: float  # the machine's operations in a second
    bandwidth: float  # and its bytes, for data of this size
    memory: float  # and for data that no cache holds


@dataclass(frozen=True)
class Limit:
    cause: str
    sentence: str


@dataclass(frozen=True)
class Report:
    source: str
    seconds: float
    steps: tuple[Step, ...]
    limit: Limit
    roofline: Roofline | None
    advice: tuple[Advice, ...]
    rejected: tuple[Rejected, ...]
    untried: int  # candidates for which the time was up
    notes: tuple[str, ...]
    estimated: bool  # the times are those of a part, scaled up
