"""Register tiles: a block of the result is summed in local accumulators, and written once."""

from collections.abc import Callable
from functools import partial, reduce

from explorer.compiler import ir
from explorer.compiler.accumulator import Accumulator
from explorer.compiler.analysis import absence
from explorer.compiler.ir import TRUE, ZERO, Expr
from explorer.compiler.ir.signature import NO_NAN
from explorer.compiler.lower import peeling
from explorer.compiler.lower.places import Place, Value
from explorer.compiler.lower.reductions import Reductions
from explorer.compiler.lower.values import or_zero
from explorer.compiler.plan.steps import Registers
from explorer.language.typing import typed

Write = Callable[[Place, Value], None]


class RegisterTile:
    """`whole` names the indices whose tiles are all full, and so need no remainder."""

    def __init__(self, values: Reductions, registers: Registers, expr: typed.Reduce, whole: frozenset[str]) -> None:
        self.values, self.builder, self.registers, self.expr, self.whole = (
            values,
            values.builder,
            registers,
            expr,
            whole,
        )
        self.block = values.step.nest.schedule.block
        self.widths = [values.ranges.register_width(index) for index in self.block]
        self.accumulator = Accumulator.of(expr.kind.combine, expr.dtype, short=True)

    def emit(self, place: Place, write: Write) -> None:
        index = self.block[-1]
        if not self.values.step.strategies[index].peels:
            self._whole_or_part(place, write)
            return
        span = place.ranges[index]
        (start, stop), inside = peeling.interior(self.values.ranges, place, typed.paths(self.expr), index, span)
        branch = ir.If(ir.both(start.equals(span[0]), stop.equals(span[1])))
        with self.builder.block(branch):
            self._whole_or_part(inside, write)
        with self.builder.inside(branch.otherwise):
            self._whole_or_part(place, write)

    def _whole_or_part(self, place: Place, write: Write) -> None:
        builder, widths = self.builder, list[Expr](self.widths)
        lengths = [
            width if index in self.whole else self.values.ranges.length(place, index)
            for index, width in zip(self.block, widths, strict=True)
        ]
        users = [path for path in typed.paths(self.expr) if not set(self.block).isdisjoint(path.indices)]
        powers = any(isinstance(node, typed.Apply) and node.function == "**" for node in typed.walk(self.expr))
        if lengths == widths:
            self._sum(place, widths, widths, write)
        elif all(path in self.registers.panels for path in users) and not powers:
            builder.emit(
                ir.Comment("The panels end in zeros, so a block at the edge is summed whole, and written in part.")
            )
            self._sum(place, widths, lengths, write)
        else:
            branch = ir.If(ir.both(*(a.equals(b) for a, b in zip(lengths, widths, strict=True) if a != b)))
            with builder.block(branch):
                self._sum(place, widths, widths, write)
            with builder.inside(branch.otherwise):
                builder.emit(ir.Comment("The remainder."))
                self._sum(place, lengths, lengths, write)

    def _across(
        self, place: Place, counts: list[Expr], body: Callable[[Place, Expr], object], slot: Expr = ZERO
    ) -> None:
        """Loops over so many entries of the tile along each index, and gives the body each entry's slot."""
        if not counts:
            body(place, slot)
            return
        index, width, inner = self.block[-len(counts)], self.widths[-len(counts)], counts[1:]
        var = self.builder.var(f"d{index}")
        loop = ir.For(var, ZERO, counts[0], lanes="never" if inner else "if possible", most=width.value, fixed=True)
        loop.unroll = width.value if inner and counts[0] is width else 0
        with self.builder.block(loop):
            self._across(place.bound(index, place.ranges[index][0] + var), inner, body, slot * width + var)

    def _array(self, hint: str, accumulator: Accumulator) -> ir.Var:
        array = self.builder.var(hint, accumulator.held)
        self.builder.emit(ir.Let(array, ZERO, reduce(lambda a, b: a * b, list[Expr](self.widths))))
        return array

    def _sum(self, place: Place, summed: list[Expr], kept: list[Expr], write: Write) -> None:
        builder, values, expr = self.builder, self.values, self.expr
        builder.emit(ir.Comment("A block of the result, which stays in registers while its terms come in."))
        sums = self._array("sums", self.accumulator)
        self._across(place, summed, lambda _, slot: builder.emit(ir.Assign(sums[slot], self.accumulator.start())))
        support, fill = absence.background(expr.body, values.accesses.types)
        support = support if absence.equals(fill, self.accumulator.identity) else True

        def terms(fold: Callable[[ir.Var, Place, Expr], None], then: Callable[[], None] = lambda: None) -> None:
            def body(at: Place) -> None:
                self._across(at, summed, partial(fold, sums))
                then()

            values.terms(place, expr, support, body)

        if self.registers.run:
            self._in_runs(place, summed, sums, partial(terms, self._fold))
        elif self.registers.bounded:
            branch = ir.If(builder.argument("no_nan", NO_NAN, "scalar", typed.BOOL))
            with builder.block(branch):
                builder.emit(ir.Comment("The operands' bounds rule out a nan, so one comparison is enough."))
                terms(self._fold_ordinary)
            with builder.inside(branch.otherwise):
                terms(self._fold)
        else:
            terms(self._fold)
        builder.emit(ir.Comment("Write the block."))
        self._across(place, kept, lambda at, slot: write(at, Value(sums[slot])))

    def _fold(self, sums: ir.Var, place: Place, slot: Expr) -> None:
        builder, accumulator, body = self.builder, self.accumulator, self.expr.body
        if (
            accumulator.combine == "+"
            and body.dtype.kind == "f"
            and isinstance(body, typed.Apply)
            and body.function == "*"
        ):
            left, right = (self.values.of(place, arg) for arg in body.args)
            with builder.when(ir.both(left.present, right.present)):
                factors = builder.name("left", left.value, body.dtype), builder.name("right", right.value, body.dtype)
                builder.emit(accumulator.fold_product(sums[slot], *factors))
            return
        term, skips = self.values.of(place, body), accumulator.ignores_absence
        with builder.when(term.present if skips else TRUE):
            builder.emit(accumulator.fold(sums[slot], term.value if skips else or_zero(term, body.dtype)))

    def _fold_ordinary(self, sums: ir.Var, place: Place, slot: Expr) -> None:
        term = self.builder.declare("term", self.values.of(place, self.expr.body).value, self.expr.dtype)
        self.builder.emit(self.accumulator.fold_ordinary(sums[slot], term))

    def _in_runs(
        self, place: Place, counts: list[Expr], sums: ir.Var, terms: Callable[[Callable[[], None]], None]
    ) -> None:
        """Empties the sums into wider ones after each run of terms. A tile with fewer terms never touches those."""
        builder, wide = self.builder, Accumulator.of(self.accumulator.combine, self.accumulator.dtype)
        run, totals = builder.named("RUN", self.registers.run), self._array("totals", wide)
        count, due = builder.declare("terms", ZERO), builder.declare("due", run)

        def empty(_: Place, slot: Expr) -> None:
            builder.emit(wide.fold(totals[slot], sums[slot]), ir.Assign(sums[slot], self.accumulator.start()))

        def after_a_term() -> None:
            builder.increment(count)
            with builder.when(count.equals(due)):
                builder.emit(ir.Comment("Single precision would lose digits over more terms than these."))
                with builder.when(count.equals(run)):
                    self._across(place, counts, lambda _, slot: builder.emit(ir.Assign(totals[slot], wide.start())))
                self._across(place, counts, empty)
                builder.increment(due, run)

        def finish(_: Place, slot: Expr) -> None:
            builder.emit(wide.fold(totals[slot], sums[slot]), ir.Assign(sums[slot], wide.finish(totals[slot])))

        terms(after_a_term)
        with builder.when(due.differs(run)):
            self._across(place, counts, finish)
