"""Merges cursors along one index. The bodies do not multiply with the operands.

Each step finds the value that leads, and then acts on it in one of two ways. A branching step passes over what does not
match. A masked one runs the body regardless, which is safe while every cursor has an entry, and the writer keeps the
result only on a match.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from math import inf

from explorer.compiler import ir
from explorer.compiler.analysis import absence
from explorer.compiler.analysis.absence import Support
from explorer.compiler.ir import FALSE, TRUE, ZERO, Expr, Var
from explorer.compiler.lower.cursors import Cursor, visit
from explorer.compiler.lower.index_loop import IndexLoop
from explorer.language.typing.typed import BOOL, Path

_ByCursor = Mapping[Cursor, Expr]
_RULES = {
    "union": "the least coordinate leads",
    "intersection": "the greatest coordinate leads, and the others catch up",
    "mixed": "a sum takes the least coordinate, a product the greatest",
}


class Merge:
    """`driving` says where the body is needed, and the `cursors` walk those of its paths that can be walked."""

    def __init__(self, loop: IndexLoop, driving: Support, cursors: Sequence[Cursor]) -> None:
        self.loop, self.driving, self.cursors = loop, driving, cursors
        self.accesses, self.builder, self.var, self.stop = loop.accesses, loop.builder, loop.var, loop.span[1]
        self.shape = _shape(driving)
        # An operand without a cursor, or a sliding one, needs the least value that is not yet visited.
        self.counts = len(cursors) < len(absence.members(driving)) or not all(cursor.exact for cursor in cursors)
        self.floor: Var | None = None

    @property
    def is_masked(self) -> bool:
        """Whether the strategy asks for that, and it saves a branch."""
        if self.loop.strategy.merge != "masked" or self.counts or not all(c.can_be_masked for c in self.cursors):
            return False
        if len(self.cursors) == 1:
            return self.cursors[0].strided
        return self.shape == "union" or (self.shape == "intersection" and not any(map(self._gallops, self.cursors)))

    def emit(self) -> None:
        cursors, index, first = self.cursors, self.loop.index, self.cursors[0]
        if len(cursors) > 1:
            self._say(f"Merge {', '.join(c.path.tensor for c in cursors)} along {index}: {_RULES[self.shape]}.")
        elif not first.exact:
            self._say(f"Slide {first.axis.text} along {first.path.tensor}, jumping to its next entry.")
        for cursor in cursors:
            cursor.open(self.loop.span[0])
        if self.counts:
            self.floor = self.builder.declare(f"{index}_next", self.loop.span[0])
        if not self.is_masked:
            self._branching()
        elif self.shape != "union":
            kept = "those on the stride" if len(cursors) == 1 else "the entry only on a match"
            self._say(f"Compute at every step, which saves a branch, and keep {kept}.")
            self._masked(cursors)
        else:
            self._say("While each has an entry, read them all and mask what is absent: no branch.")
            if all(cursor.strided for cursor in cursors):
                self._by_distance()
            self._masked(cursors)
            self._say("What is left.")
            if len(cursors) > 2:
                self._branching()
            for cursor in cursors if len(cursors) == 2 else ():
                self._masked([cursor])

    def _say(self, text: str) -> None:
        self.builder.emit(ir.Comment(text))

    def _while(self, running: Expr) -> ir.While:
        longest = max(self.accesses.plan.extents[self.loop.index], *(cursor.most for cursor in self.cursors))
        return ir.While(running, most=longest, in_all=inf if self.counts else sum(c.in_all for c in self.cursors))

    def _flag(self, cursor: Cursor, value: Expr) -> Expr:
        return self.builder.name(f"has_{self.accesses.label(cursor.path)}", value, BOOL)

    # The value that leads

    def _lead(self, cursors: Sequence[Cursor], driving: Support, masked: bool) -> _ByCursor:
        """Declares the index, and leaves the loop at its end. Returns the value that each cursor stands at."""
        builder, var, stop, loop = self.builder, self.var, self.stop, self.loop
        alone, needed = len(cursors) == 1 and not self.counts, absence.required(driving)
        at = {cursor: self._stand(cursor, masked or cursor.path in needed, alone, masked) for cursor in cursors}
        by_path = {cursor.path: value for cursor, value in at.items()}

        def next_value(path: Path | bool) -> Expr:
            assert isinstance(path, Path)
            return by_path.get(path) or ir.select(self.accesses.presence(loop.place, path), self.floor or ZERO, stop)

        if not alone:
            leading = absence.fold(driving, next_value, lambda meet, parts: (ir.greatest if meet else ir.least)(*parts))
            builder.emit(ir.Let(var, leading))
        if loop.bounded or self.counts or not all(cursor.whole for cursor in cursors):
            with builder.when(cursors[0].past(var, stop, loop.bounded) if alone and masked else var >= stop):
                for cursor in cursors if alone or not (masked and self.shape == "union") else ():  # else a later loop's
                    cursor.report("stop", when=TRUE if alone else ir.both(cursor.alive, at[cursor] >= stop))
                builder.emit(ir.Jump("break"))
        return at

    def _stand(self, cursor: Cursor, sure: bool, alone: bool, masked: bool) -> Expr:
        """The next value of the index at which the cursor has an entry, or at least the end of the span."""
        builder, stop, name = self.builder, self.stop, f"{cursor.index}{self.accesses.label(cursor.path)}"
        if not cursor.exact:
            assert self.floor
            cursor.move(cursor.sought(self.floor, "gallop"))
            return builder.declare(name, ir.select(cursor.alive, ir.greatest(self.floor, cursor.earliest()), stop))
        var = self.var if alone else builder.var(name)
        builder.emit(ir.Let(var, ir.select(TRUE if sure else cursor.alive, cursor.reached(), stop)))
        if cursor.strided and not masked:
            with builder.when(ir.both(var < stop, cursor.off_stride(var))):
                cursor.report("skip", "stride")
                cursor.advance()
                builder.emit(ir.Jump("continue"))
        return var

    def _report(self, at: _ByCursor, when: Expr = TRUE) -> None:
        if len(at) == 1:
            return
        place = self.loop.place
        probe = self.accesses.probe("merge", place, self.cursors[0].path, target=self.var)
        for cursor, value in at.items():
            key = self.accesses.loads[cursor.path], place.walker(cursor.path).level
            probe.fields["cursor", key] = cursor.position
            probe.fields["at", key] = ir.select(cursor.alive, value, ir.Lit(-1))
        self.builder.emit(replace(probe, detail=self.shape, when=when, about=self.var))

    # Branching steps

    def _branching(self) -> None:
        builder, var, cursors, loop = self.builder, self.var, self.cursors, self.loop
        alive = {cursor.path: cursor.alive for cursor in cursors}

        def may_hold(path: Path | bool) -> Expr:
            assert isinstance(path, Path)
            return alive.get(path) or self.accesses.presence(loop.place, path)

        running = absence.fold(self.driving, may_hold, lambda meet, parts: (ir.both if meet else ir.either)(*parts))
        with builder.block(self._while(running)):
            at = self._lead(cursors, self.driving, masked=False)
            self._report(at)
            exact, needed = [cursor for cursor in cursors if cursor.exact], absence.required(self.driving)
            for cursor in (cursor for cursor in exact if cursor.path in _intersected(self.driving)):
                with builder.when(at[cursor] < var):
                    self._catch_up(cursor)
            found = {c: self._flag(c, TRUE if c.path in needed else at[c].equals(var)) for c in exact}
            inner = loop.place.bound(loop.index, var)
            if self.shape == "union" and len(found) == len(absence.members(self.driving)):
                inner = inner.given(ir.either(*found.values()))
            visit(inner, cursors, found, loop.body)
            if self.floor:
                builder.emit(ir.Assign(self.floor, var + 1))

    def _catch_up(self, cursor: Cursor) -> None:
        cursor.report("skip", "behind")
        if self._gallops(cursor):
            cursor.move(cursor.sought(self.var, "gallop"))
        else:
            cursor.advance()
        self.builder.emit(ir.Jump("continue"))

    def _gallops(self, cursor: Cursor) -> bool:
        """Two fingers cost the sum of both rows, which is O(nnz) only if no row is walked twice."""
        asked = self.loop.strategy.gallop
        return (not cursor.once or not all(other.exact for other in self.cursors)) if asked is None else asked

    # Masked steps

    def _masked(self, cursors: Sequence[Cursor]) -> None:
        """Runs until one of these cursors has no entry left. Any others have none already."""
        builder, alone, intersects = self.builder, len(cursors) == 1, self.shape == "intersection"
        with builder.block(self._while(ir.both(*(cursor.alive for cursor in cursors)))):
            at = self._lead(cursors, cursors[0].path if alone else self.driving, masked=True)
            least = builder.name("least", ir.least(*at.values())) if intersects else self.var
            moves, on_stride, has = {}, {}, {}
            for cursor, value in at.items():
                moving = TRUE if alone else value.equals(least)
                moves[cursor] = (
                    builder.name(f"{cursor.label}_moves", moving, BOOL)
                    if cursor.strided
                    else self._flag(cursor, moving)
                )
                on_stride[cursor] = cursor.on_stride(value) if cursor.strided else TRUE
                has[cursor] = self._flag(cursor, _bitwise("&", moves[cursor], on_stride[cursor]))
            self._report(at, ir.both(*on_stride.values()))
            sure = not intersects and not any(cursor.strided for cursor in cursors)
            match = builder.name("match", TRUE if sure else _bitwise("&" if intersects else "|", *has.values()), BOOL)
            self._masked_visit(moves, has, on_stride, match)

    def _by_distance(self) -> None:
        """A union of cursors that turn out to have one stride."""
        builder, var, (first, *others) = self.builder, self.var, self.cursors
        with builder.when(ir.both(*(other.stride.equals(first.stride) for other in others))):
            self._say("With equal strides, only the least distance needs dividing.")
            with builder.block(self._while(ir.both(*(cursor.alive for cursor in self.cursors)))):
                at = {c: builder.declare(f"{self.accesses.label(c.path)}_distance", c.distance) for c in self.cursors}
                least = builder.declare("least", ir.least(*at.values()))
                builder.emit(ir.Let(var, first.steps(least)))
                with builder.when(var >= self.stop):
                    builder.emit(ir.Jump("break"))
                has = {cursor: self._flag(cursor, distance.equals(least)) for cursor, distance in at.items()}
                match = builder.declare("on_stride", (first.stride * var).equals(least), BOOL)
                reached = {cursor: cursor.reached() for cursor in self.cursors}
                self._report(reached, ir.both(*(cursor.on_stride(value) for cursor, value in reached.items())))
                self._masked_visit(has, has, dict.fromkeys(has, match), match)

    def _masked_visit(self, moves: _ByCursor, has: _ByCursor, on_stride: _ByCursor, match: Expr) -> None:
        """The flags say which cursors move on, which give a value, and which are on their stride."""
        inner = replace(self.loop.place.bound(self.loop.index, self.var), provided=match)
        unites = len(moves) > 1 and self.shape == "union"
        for cursor in self.cursors:
            if cursor not in moves:
                inner = self.accesses.descend(inner, cursor.path, ZERO, FALSE)
                continue
            if cursor.strided:
                cursor.report("skip", "stride", ir.both(moves[cursor], ir.negation(on_stride[cursor])))
            if self.shape == "intersection":
                cursor.report("skip", "behind", ir.both(moves[cursor], on_stride[cursor], ir.negation(match)))
            inner = cursor.enter(inner, has[cursor] if unites else TRUE)[0]
        if unites:
            inner = replace(inner.given(ir.either(*has.values())), readable=frozenset(has.values()))
        self.loop.body(inner)
        for cursor, flag in moves.items():
            cursor.advance(flag if len(moves) > 1 else 1)


def _bitwise(symbol: str, *flags: Expr) -> Expr:
    """`&` or `|`, which unlike `and` and `or` need no branch."""
    kept = [flag for flag in flags if flag != TRUE or symbol == "|"] or [TRUE]
    return reduce(lambda left, right: ir.Op(symbol, (left, right)), kept)


def _shape(driving: Support) -> str:
    if not isinstance(driving, absence.Join) or any(isinstance(part, absence.Join) for part in driving.parts):
        return "mixed"
    return "intersection" if driving.intersects else "union"


def _intersected(support: Support) -> list[Path]:
    """The paths that can fall behind the merged index."""
    if not isinstance(support, absence.Join):
        return []
    return absence.members(support) if support.intersects else [p for part in support.parts for p in _intersected(part)]
