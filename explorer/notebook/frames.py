"""A program's windows as numbers that sliders can move, kept consistent with each other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.language import syntax
from explorer.notebook import rewrite
from explorer.reference.numbers import integer, shape_of
from explorer.storage.packed import Operand

Operands = Mapping[str, Operand]


@dataclass(frozen=True)
class Frame:
    """A window over `low` up to `high`, walked from the far end if `backward`. It cannot move if its `size` is 0.

    The windows of one `group` head the same index, so they need one extent. That is `pinned` if another use fixes it.
    """

    label: str
    group: tuple[object, ...]
    size: int = 0
    written: tuple[int | None, ...] = (None, None, None)  # the values of the text's start, stop and step
    low: int = 0
    high: int = 0
    step: int = 1
    backward: bool = False
    pinned: int | None = None

    @property
    def extent(self) -> int:
        return max(0, -((self.low - self.high) // self.step))

    @property
    def bounds(self) -> tuple[int, int | None, int]:
        """As a slice."""
        if not self.backward:
            return self.low, self.high, self.step
        if not self.high:
            return 0, 0, -self.step
        return self.high - 1, self.low - 1 if self.low else None, -self.step

    def holding(self, extent: int, keep_high: bool = False) -> Frame:
        """The nearest window of this extent: it is resized, then moved, and only then given a shorter step."""
        if self.extent == extent or extent > self.size:
            return self
        step = min(self.step, (self.size - 1) // (extent - 1)) if extent > 1 else self.step
        length = (extent - 1) * step + 1 if extent else 0
        low = max(0, min(self.high - length if keep_high else self.low, self.size - length))
        return replace(self, low=low, high=low + length, step=step)


def value_of(expr: syntax.Expr, operands: Operands) -> int | None:
    """None where the program's mistake leaves it open."""
    try:
        return integer(expr, operands)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        return None


def frames(program: syntax.Program, operands: Sequence[Operands]) -> list[Frame]:
    """One for each window, in the order they are written, given what is known of each statement's operands."""
    found: dict[int, Frame] = {}
    for statement, known in zip(program.statements, operands, strict=True):
        uses = list(_uses(statement, known))
        padded = {pad.name for pad in statement.pads}
        for use in uses:
            if isinstance(window := use.subscript, syntax.Window):
                frame, fellows = _frame(use, window, known), [other for other in uses if other.group == use.group]
                fixed = [
                    o.size for o in fellows if isinstance(o.subscript, syntax.Index) and o.access.name not in padded
                ]
                fixed += [value_of(r.extent, known) for r in statement.ranges if r.index.name == window.index.name]
                fixed += [frame.extent for other in fellows if _is_rigid(other, known)]
                pinned = next((extent for extent in fixed if extent is not None and extent >= 0), None)
                found[window.span.start] = replace(frame, pinned=pinned)
    return [found[start] for start in sorted(found)]


@dataclass(frozen=True)
class _Use:
    """A subscript that gives its index an extent. The `group` tells apart indices that only share a name."""

    access: syntax.Access
    subscript: syntax.Subscript
    size: int | None
    group: tuple[object, ...]


def _uses(statement: syntax.Statement, known: Operands) -> Iterator[_Use]:
    roots = [statement.target, statement.expr] if statement.updates or statement.sweeps else [statement.expr]
    pending: list[tuple[syntax.Node, dict[str, int]]] = [(root, {}) for root in roots]
    while pending:
        node, reducers = pending.pop()
        if isinstance(node, syntax.Reduce):
            reducers = reducers | {index.name: index.span.start for index in node.indices}
        pending += [(child, reducers) for child in syntax.children(node)]
        if not isinstance(node, syntax.Access):
            continue
        shape = shape_of(known[node.name]) if node.name in known else ()
        for mode, part in enumerate(node.subscripts):
            if isinstance(part, syntax.Index | syntax.Window | syntax.IndexSet):
                index = part.name if isinstance(part, syntax.Index) else part.index.name
                size = shape[mode] if len(shape) == len(node.subscripts) else None
                yield _Use(node, part, size, (statement.span.start, index, reducers.get(index)))


def _is_rigid(use: _Use, known: Operands) -> bool:
    """Whether no slider can change its extent: an index set, or a window that slides with a loop."""
    if isinstance(use.subscript, syntax.Window):
        return any(part and value_of(part, known) is None for part in rewrite.parts_of(use.subscript)) and bool(
            use.size
        )
    return isinstance(use.subscript, syntax.IndexSet)


def _frame(use: _Use, window: syntax.Window, known: Operands) -> Frame:
    shown = ", ".join(window.index.name if part is window else "·" for part in use.access.subscripts)
    label, parts = f"{use.access.name}({shown})", rewrite.parts_of(window)
    start, stop, step = written = tuple(None if part is None else value_of(part, known) for part in parts)
    if use.size is None or step == 0 or written.count(None) > parts.count(None):
        return Frame(label, (window.span.start,))
    visited = range(use.size)[start:stop:step]
    low, high = (visited.stop + 1, visited.start + 1) if visited.step < 0 else (visited.start, visited.stop)
    return Frame(label, use.group, use.size, written, low, max(low, high), abs(visited.step), visited.step < 0)


def moved(program: syntax.Program, all_frames: Sequence[Frame], number: int, low: int, high: int, step: int) -> str:
    """The text once a frame has been moved. A pinned one slides, and the others of its group follow its extent."""
    old = all_frames[number]
    if not old.size:
        return program.source
    new = replace(old, low=low, high=high, step=step)
    if new.pinned is not None:
        new = new.holding(new.pinned, keep_high=low == old.low and high != old.high)
    group = {at: frame for at, frame in enumerate(all_frames) if frame.group == new.group}
    new = new.holding(min(new.extent, *(frame.size for frame in group.values())))
    after = {at: frame.holding(new.extent) for at, frame in group.items()} | {number: new}
    windows = rewrite.windows(program)
    return rewrite.with_windows(
        program, {at: _respelled(windows[at], frame) for at, frame in after.items() if frame != group[at]}
    )


def _respelled(window: syntax.Window, frame: Frame) -> rewrite.Bounds:
    """A part that still holds stays as it is written, and a bound that counted from the end still does."""
    size, step = frame.size, frame.bounds[2]

    def place(bound: int | None, side: int) -> int | None:
        ends = slice(bound, None, step) if side == 0 else slice(None, bound, step)
        return None if abs(bound or 0) > size else ends.indices(size)[side]

    texts = [part.span.text if part else None for part in rewrite.parts_of(window)]
    for side, (old, new) in enumerate(zip(frame.written[:2], frame.bounds, strict=False)):
        if place(old, side) != place(new, side):
            texts[side] = None if new is None else str(new - size if (old or 0) < 0 and new < size else new)
    if step != (frame.written[2] or 1):
        texts[2] = None if step == 1 else str(step)
    return texts
