"""A sum along the rows of a BSR or DIA matrix, for a strip of rows at once: a block, or a diagonal, at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from explorer.compiler import ir
from explorer.compiler.accumulator import Accumulator
from explorer.compiler.ir import FALSE, TRUE, ZERO, Expr, Var
from explorer.compiler.lower.layouts import BlockRow, DiagonalRow
from explorer.compiler.lower.places import Body, Place, Value, Walker
from explorer.compiler.lower.reductions import Reductions
from explorer.compiler.lower.values import or_zero
from explorer.compiler.plan.steps import Strip
from explorer.language.typing import typed
from explorer.language.typing.typed import BOOL

_UNROLLED = 64  # entries of a block


class Strips:
    """Stands for the loop over the rows. `body` runs for each of them, with the sum known."""

    def __init__(self, values: Reductions, strip: Strip, body: Body) -> None:
        self.values, self.accesses, self.builder = values, values.accesses, values.builder
        self.strip, self.path, self.body = strip, strip.path, body
        self.row, self.column = self.path.indices
        self.top, self.left = (self.accesses.size(axis.offset) for axis in self.path.axes)
        self.accumulator = Accumulator.of("+", strip.total.dtype)
        self.most_rows, self.most_columns = self.accesses.plan.shapes[self.path.tensor]

    def emit(self, place: Place) -> None:
        matrix = self.accesses.row_of(self.path, ZERO)
        if isinstance(matrix, BlockRow):
            self._by_blocks(place, matrix)
        else:
            assert isinstance(matrix, DiagonalRow)
            self._by_diagonals(place, matrix)

    def _by_blocks(self, place: Place, matrix: BlockRow) -> None:
        builder, (height, width), (begin, end) = self.builder, matrix.shape, self.values.ranges.of(place, self.row)
        block_row, block = builder.var("block_row"), builder.var("p")
        last = ir.select(begin < end, ir.ceiling(self.top + end, height), ZERO)
        with builder.block(ir.For(block_row, (self.top + begin) // height, last, most=self.most_rows)):
            first = builder.declare(f"{self.row}_first", block_row * height - self.top)

            def wanted(di: Expr) -> Expr:
                return ir.both(first + di >= begin, first + di < end)

            builder.emit(ir.Comment("A sum for each entry of a block, so that none waits for another."))
            sums, found = self._arrays(height * width, height)
            with self._counted("di", height, matrix) as di:
                builder.emit(ir.Assign(found[di], FALSE))
                with self._counted("dj", width, matrix, "if possible") as dj:
                    builder.emit(ir.Assign(sums[di * width + dj], self.accumulator.start()))
            with builder.block(ir.For(block, *matrix.blocks(block_row, TRUE), most=self.most_columns)):
                corner = first, builder.declare(f"{self.column}_first", matrix.crd[block] * width - self.left)
                whole_rows = ir.both(first >= begin, first + height <= end)
                self._block(place, matrix, block, corner, wanted, whole_rows, sums, found)
            with self._counted("di", height, matrix) as di, builder.when(wanted(di)):
                total = builder.declare("sum", self.accumulator.start(), self.accumulator.held)
                with self._counted("dj", width, matrix, "for sums") as dj:
                    builder.emit(self.accumulator.merge(total, sums[di * width + dj]))
                self._finish(self._bound(place, self.row, first + di), total, found[di])

    def _block(
        self,
        place: Place,
        matrix: BlockRow,
        block: Var,
        corner: tuple[Expr, Expr],
        wanted: Callable[[Expr], Expr],
        whole_rows: Expr,
        sums: Var,
        found: Var,
    ) -> None:
        """Rows outside the range are summed too, and never written, unless some other operand has no such row."""
        builder, (height, width), extent = self.builder, matrix.shape, self.accesses.extent(self.column)
        others = (path for path in typed.paths(self.strip.total) if path != self.path)
        cuts_rows, cuts_columns = any(self.row in path.indices for path in others), not self.path.axes[1].whole

        def terms(edge: bool) -> None:
            with self._counted("di", height, matrix) as di, builder.when(wanted(di) if edge and cuts_rows else TRUE):
                at = replace(self._bound(place, self.row, corner[0] + di), provided=wanted(di))
                with self._counted("dj", width, matrix, "never" if edge else "if possible") as dj:
                    at = self._bound(at, self.column, corner[1] + dj)
                    column = at.indices[self.column]
                    with builder.when(ir.both(column >= 0, column < extent) if edge and cuts_columns else TRUE):
                        self._fold(at, matrix.place(block, di, dj), TRUE, sums[di * width + dj], found[di])

        whole_columns = ir.both(corner[1] >= 0, corner[1] + width <= extent)
        branch = ir.If(ir.both(whole_rows if cuts_rows else TRUE, whole_columns if cuts_columns else TRUE))
        if branch.condition == TRUE:
            terms(edge=False)
            return
        with builder.block(branch):
            terms(edge=False)
        with builder.inside(branch.otherwise), builder.when(ir.both(corner[1] + width > 0, corner[1] < extent)):
            builder.emit(ir.Comment("The range cuts through this block."))
            terms(edge=True)

    def _by_diagonals(self, place: Place, matrix: DiagonalRow) -> None:
        builder, (begin, end) = self.builder, self.values.ranges.of(place, self.row)
        rows, number, diagonal = builder.named("STRIP", self.strip.rows), builder.var("strip"), builder.var("p")
        columns = builder.name(
            f"{self.column}_end", ir.least(self.accesses.extent(self.column), matrix.length - self.left)
        )
        with builder.block(ir.For(number, ZERO, ir.ceiling(end - begin, rows), most=self.most_rows)):
            first = builder.declare(f"{self.row}_first", begin + number * rows)
            last = builder.declare(f"{self.row}_last", ir.least(first + rows, end))
            builder.emit(ir.Comment("The sums of a strip of rows stay in the cache while its diagonals pass."))
            sums, found = self._arrays(rows, rows)
            with self._rows(first, last, "if possible") as row:
                builder.emit(
                    ir.Assign(sums[row - first], self.accumulator.start()), ir.Assign(found[row - first], FALSE)
                )
            main = builder.name("main_offset", self.left - self.top)
            crossing = matrix.between(main + 1 - last, main + columns - first)
            with builder.block(ir.For(diagonal, *crossing, most=self.most_rows + self.most_columns)):
                shift = builder.declare("shift", matrix.offsets[diagonal] - main)
                start = builder.declare("start", matrix.place(diagonal, self.left))
                stop = builder.declare(f"{self.row}_to", ir.least(last, columns - shift))
                with self._rows(ir.greatest(first, -shift), stop, "if possible") as row:
                    at = self._bound(place.bound(self.row, row), self.column, row + shift)
                    position = start + at.indices[self.column]
                    present = builder.declare("nonzero", matrix.is_entry(position), BOOL)
                    self._fold(replace(at, provided=present), position, present, sums[row - first], found[row - first])
            with self._rows(first, last, "never") as row:
                self._finish(place.bound(self.row, row), sums[row - first], found[row - first])

    def _arrays(self, sums: Expr, rows: Expr) -> tuple[Var, Var]:
        """The sums, and whether each row has had a term."""
        arrays = self.builder.var("sums", self.accumulator.held), self.builder.var("found", BOOL)
        self.builder.emit(ir.Let(arrays[0], ZERO, sums), ir.Let(arrays[1], ZERO, rows))
        return arrays

    @contextmanager
    def _counted(
        self,
        hint: str,
        count: ir.Constant,
        matrix: BlockRow,
        lanes: Literal["never", "for sums", "if possible"] = "never",
    ) -> Iterator[Var]:
        """Along one side of a block. A small block is unrolled, so that its sums stay in registers."""
        loop = ir.For(self.builder.var(hint), ZERO, count, lanes=lanes, most=count.value, fixed=True)
        if lanes != "if possible" and matrix.shape[0].value * matrix.shape[1].value <= _UNROLLED:
            loop.unroll = count.value
        with self.builder.block(loop):
            yield loop.var

    @contextmanager
    def _rows(self, start: Expr, stop: Expr, lanes: Literal["never", "if possible"]) -> Iterator[Var]:
        row = self.builder.index(self.row)
        with self.builder.block(ir.For(row, start, stop, lanes=lanes, most=self.strip.rows)):
            yield row

    def _bound(self, place: Place, index: str, value: Expr) -> Place:
        self.builder.emit(ir.Let(var := self.builder.index(index), value))
        return place.bound(index, var)

    def _fold(self, place: Place, position: Expr, present: Expr, total: ir.Item, found: ir.Item) -> None:
        """The term is computed whether the entry is present or not, and then kept or dropped without a branch."""
        body = self.strip.total.body
        term = self.values.of(place.moved(self.path, Walker(2, position)), body)
        value = or_zero(term, body.dtype)
        self.builder.emit(
            self.accumulator.fold(total, value if present == TRUE else ir.Masked(present, value, body.dtype)),
            ir.Assign(found, ir.both(present, term.present), "|"),
        )

    def _finish(self, place: Place, total: Expr, found: Expr) -> None:
        value = Value(self.accumulator.finish(total), found, True)
        self.body(replace(place, reductions={**place.reductions, self.strip.total: value}))
