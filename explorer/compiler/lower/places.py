"""What the lowering knows at one point of the code."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from explorer.compiler import ir
from explorer.compiler.ir import TRUE, ZERO, Expr
from explorer.compiler.ir.builder import Builder
from explorer.language.typing import typed
from explorer.language.typing.typed import Path
from explorer.storage.levels.kind import Kind

Range = tuple[Expr, Expr]


@dataclass(frozen=True)
class Walker:
    """A sparse access that has come down to `level`, at `position` in the level above.

    Under a level with repeats it holds the run from there to `run_end`. `narrowed` is what a sliding window has left of
    this level's range.
    """

    level: int = 0
    position: Expr = ZERO
    run_end: Expr = ZERO
    present: Expr = TRUE
    narrowed: Range | None = None

    def parents(self, below: Kind) -> Range:
        """The positions that a level of this kind hangs from."""
        return self.position, self.position + 1 if below.branches else self.run_end


class Share(NamedTuple):
    """One of so many workers' part of a loop: every so many iterations, or else a window of them.

    Windows suit any loop, and they keep the workers `in_order`.
    """

    worker: Expr
    workers: Expr
    in_order: bool = False

    def window(self, builder: Builder, name: str, span: Range) -> Range:
        size = builder.declare(f"{name}_each", ir.ceiling(span[1] - span[0], self.workers))
        first = builder.declare(f"{name}_first", ir.least(span[0] + self.worker * size, span[1]))
        return first, builder.declare(f"{name}_last", ir.least(first + size, span[1]))

    def dealt(self, loop: ir.For) -> ir.For:
        loop.start, loop.step = loop.start + self.worker, self.workers
        return loop


class Value(NamedTuple):
    """`value` may be evaluated only where `present` holds, unless it is `total`, and so 0 elsewhere."""

    value: Expr
    present: Expr = TRUE
    total: bool = False


@dataclass(frozen=True)
class Place:
    """What is bound and known at one point of the code."""

    indices: Mapping[str, Expr] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)  # narrowed by a tile or by the launch
    unravelling: Mapping[str, tuple[Range, tuple[str, ...]]] = field(default_factory=dict)  # flat range, later parts
    shares: Mapping[str, Share] = field(default_factory=dict)  # of the loops that a GPU's threads divide
    pinned: Mapping[str, Expr] = field(default_factory=dict)  # the indices whose loops have this one value
    walkers: Mapping[Path, Walker] = field(default_factory=dict)
    known: frozenset[Expr] = frozenset()
    reductions: Mapping[typed.Reduce, Value] = field(default_factory=dict)
    scans: Mapping[typed.Reduce, Any] = field(default_factory=dict)  # how far each has come
    coordinates: Mapping[typed.Computed, Expr] = field(default_factory=dict)  # of the lookups
    satisfied: frozenset[typed.Apply] = frozenset()  # the comparisons that bound the loops around
    interior: frozenset[tuple[Path, int]] = frozenset()  # the padded modes that no point here leaves
    formulas: Mapping[typed.Scalar, Expr] = field(default_factory=dict)  # worked out before the loops
    locals: Mapping[int, Expr] = field(default_factory=dict)  # inside a routine
    provided: Expr = TRUE  # the body runs regardless, to save a branch, and counts only if this holds
    masks_reads: bool = False  # as the strategy of the innermost loop says
    readable: frozenset[Expr] = frozenset()  # presences whose access has an entry to read even where they are false

    def walker(self, path: Path) -> Walker:
        return self.walkers.get(path, Walker())

    def moved(self, path: Path, walker: Walker) -> Place:
        return replace(self, walkers={**self.walkers, path: walker})

    def bound(self, index: str, value: Expr) -> Place:
        return replace(self, indices={**self.indices, index: value})

    def within(self, name: str, start: Expr, stop: Expr) -> Place:
        return replace(self, ranges={**self.ranges, name: (start, stop)})

    def given(self, condition: Expr) -> Place:
        return replace(self, known=self.known | set(ir.conjuncts(condition)))

    def simplified(self, condition: Expr) -> Expr:
        if condition in self.known:
            return TRUE
        if isinstance(condition, ir.Op) and condition.name in ("and", "or"):
            return (ir.both if condition.name == "and" else ir.either)(*map(self.simplified, condition.args))
        return condition


Body = Callable[[Place], None]  # emits what runs at a place
