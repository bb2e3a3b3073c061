"""One row of a matrix in a layout, as cursors see it: a range of slots whose columns rise."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from explorer.compiler import ir
from explorer.compiler.ir import ZERO, Expr, Var
from explorer.compiler.ir.builder import Builder
from explorer.compiler.ir.signature import Data, Indices, ModeSize
from explorer.compiler.lower.places import Range
from explorer.language.typing.typed import BOOL, INT64, TensorType
from explorer.storage import layouts
from explorer.storage.levels import COMPRESSED, DENSE
from explorer.storage.levels.padded import Slots, Strips


class _Level(NamedTuple):
    size: Expr = ZERO
    pos: Expr = ZERO
    crd: Expr = ZERO


class Row(ABC):
    """`row[slot]` is a slot's column. Nothing is read for a row or a slot that is not `present`."""

    def __init__(self, builder: Builder, tensor: str, type: TensorType, label: str, number: Expr) -> None:
        self.builder, self.tensor, self.type, self.label, self.number = builder, tensor, type, label, number

    @property
    def dtype(self) -> np.dtype:
        return self.type.index_dtype

    def _array(self, hint: str, depth: int, part: str) -> Var:
        return self.builder.argument(f"{self.tensor}_{hint}", Indices(self.tensor, depth, part), "array", self.dtype)

    def _named(self, hint: str, present: Expr, value: Expr) -> Expr:
        """In 64 bits."""
        return self.builder.name(hint.format(self.label), ir.select(present, value, ZERO))

    @property
    def columns(self) -> Var | Row:
        """An array, if there is one that has the column of each slot."""
        return self

    @abstractmethod
    def __getitem__(self, slot: Expr) -> Expr: ...

    @abstractmethod
    def slots(self, present: Expr) -> Range: ...

    @abstractmethod
    def search(self, routine: str, span: Range, column: Expr, probe: ir.Probe) -> Expr:
        """The first slot of the range whose column is at least this one."""

    @abstractmethod
    def entry(self, slot: Expr, present: Expr) -> tuple[Expr, Expr]:
        """The place of a slot's value, and whether it is an entry."""


class BlockRow(Row):
    @property
    def shape(self) -> tuple[ir.Constant, ir.Constant]:
        layout, named = self.type.format._layout, self.builder.named
        assert isinstance(layout, layouts.Blocks)
        return named(f"{self.tensor}_ROWS", layout.height), named(f"{self.tensor}_COLUMNS", layout.width)

    @property
    def level(self) -> _Level:
        return _Level(pos=self._array("pos", 1, "pos"), crd=self._array("crd", 1, "crd"))

    @property
    def crd(self) -> Var:
        return self._array("crd", 1, "crd")

    def blocks(self, block_row: Expr, present: Expr) -> Range:
        start, stop = COMPRESSED.children(self.level, block_row, block_row + 1)
        return self._named("{}_first_block", present, start), self._named("{}_end_block", present, stop)

    def place(self, block: Expr, row_inside: Expr, column_inside: Expr) -> Expr:
        height, width = self.shape
        return DENSE.locate(_Level(width), DENSE.locate(_Level(height), block, row_inside), column_inside)

    @property
    def inside(self) -> Expr:
        """The row's place in its blocks."""
        return ir.Op("%", (self.number, self.shape[0]))

    def __getitem__(self, slot: Expr) -> Expr:
        width = self.shape[1]
        return self.crd[slot // width] * width + ir.Op("%", (slot, width))

    def slots(self, present: Expr) -> Range:
        height, width = self.shape
        start, stop = self.blocks(self.number // height, present)
        return start * width, stop * width

    def search(self, routine: str, span: Range, column: Expr, probe: ir.Probe) -> Expr:
        return ir.Call("seek_in_blocks", (self.crd, *span, column, self.shape[1]), probe)

    def entry(self, slot: Expr, present: Expr) -> tuple[Expr, Expr]:
        width = self.shape[1]
        return self.builder.name(
            f"{self.label}_at", self.place(slot // width, self.inside, ir.Op("%", (slot, width)))
        ), present


class DiagonalRow(Row):
    @property
    def offsets(self) -> Var:
        return self._array("offsets", 0, "crd")

    @property
    def length(self) -> Var:
        """The columns from this one on hold nothing."""
        width = self.builder.argument(f"{self.tensor}_size1", ModeSize(self.tensor, 1))
        stored = self._array("strip_length", 1, "pos")[0]
        return self.builder.invariant(f"{self.tensor}_columns", ir.least(stored, width), INT64)

    def between(self, least: Expr, end: Expr) -> Range:
        """The diagonals with offsets from one value up to another."""
        count = self._array("pos", 0, "pos")[1]
        first = self.builder.declare(f"{self.label}_first", ir.Call("seek_inside", (self.offsets, ZERO, count, least)))
        return first, self.builder.declare(
            f"{self.label}_end", ir.Call("seek_inside", (self.offsets, first, count, end))
        )

    def place(self, diagonal: Expr, column: Expr) -> Expr:
        strip = ir.converted(self._array("strips", 1, "crd")[diagonal], self.dtype, INT64)
        return Strips.locate(_Level(pos=self._array("strip_length", 1, "pos")), strip, column)

    def is_entry(self, place: Expr) -> Expr:
        dtype = self.type.dtype
        value = self.builder.argument(f"{self.tensor}_vals", Data(self.tensor), "array", dtype)[place]
        return ir.math("!=", dtype, value, ir.constant(dtype.type(0)), result=BOOL)

    def __getitem__(self, slot: Expr) -> Expr:
        return self.offsets[slot] + self.number

    def slots(self, present: Expr) -> Range:
        self.builder.emit(ir.Comment(f"The diagonals of {self.tensor} that cross this row."))
        first, end = self.between(-self.number, self.length - self.number)
        return first, ir.select(present, end, first)

    def search(self, routine: str, span: Range, column: Expr, probe: ir.Probe) -> Expr:
        return ir.Call(routine, (self.offsets, *span, column - self.number), probe)

    def entry(self, slot: Expr, present: Expr) -> tuple[Expr, Expr]:
        place = self._named("{}_at", present, self.place(slot, self[slot]))
        return place, self.builder.declare(f"{self.label}_nonzero", ir.both(present, self.is_entry(place)), BOOL)


class PaddedRow(Row):
    @property
    def columns(self) -> Var:
        return self._array("crd", 1, "crd")

    def __getitem__(self, slot: Expr) -> Expr:
        return self.columns[slot]

    def slots(self, present: Expr) -> Range:
        row = self.number if isinstance(self.number, Var) else self.builder.declare(f"{self.label}_row", self.number)
        start, stop = Slots.children(_Level(pos=self._array("slots", 1, "pos")), row, row + 1)
        first = self._named("{}_first", present, start)
        return first, self._named("{}_end", present, ir.Call("before_padding", (self.columns, first, stop)))

    def search(self, routine: str, span: Range, column: Expr, probe: ir.Probe) -> Expr:
        return ir.Call(routine, (self.columns, *span, column), probe)

    def entry(self, slot: Expr, present: Expr) -> tuple[Expr, Expr]:
        return slot, present


ROWS: dict[type[layouts.Layout], type[BlockRow | DiagonalRow | PaddedRow]] = {
    layouts.Blocks: BlockRow,
    layouts.Diagonals: DiagonalRow,
    layouts.PaddedRows: PaddedRow,
}
