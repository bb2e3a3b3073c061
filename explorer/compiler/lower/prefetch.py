"""Asks for memory before it is needed: a cursor's later entries, and the rows that their coordinates select."""

from collections.abc import Callable, Sequence

from explorer.compiler import ir
from explorer.compiler.ir.builder import Builder
from explorer.compiler.lower.accesses import Accesses
from explorer.compiler.lower.cursors import Cursor
from explorer.compiler.lower.places import Place
from explorer.language.typing.typed import Path

_LINE = 64  # bytes
_AHEAD = 8  # entries
_MOST = 512  # bytes of a row; the processor follows a longer one by itself


def stream(cursor: Cursor) -> None:
    """Where a matrix's rows are walked one after another. The processor's own prefetcher starts over at every page."""
    if cursor.once and cursor.at_values and len(cursor.path.axes) == 2:
        for array in (cursor.crd, cursor.accesses.values(cursor.path.tensor)):
            cursor.builder.emit(ir.Do(ir.Call("read_ahead", (ir.Op("address", (array[cursor.start],)),))))


def rows(cursor: Cursor, place: Place, paths: Sequence[Path]) -> None:
    """The rows that the cursor's later entries select."""
    accesses, tensor = cursor.accesses, cursor.path.tensor
    selected = _selected(accesses, place, cursor.index, [path for path in paths if path != cursor.path], False)
    if selected and isinstance(cursor.crd, ir.Var) and not cursor.strided:
        last = accesses.level(tensor, place.walker(cursor.path).level).length("crd") - 1
        _rows(
            accesses,
            place,
            cursor.index,
            selected,
            lambda by: cursor.crd[ir.least(cursor.position + by, last)] - cursor.origin,
        )


def looked_up(accesses: Accesses, place: Place, index: str, paths: Sequence[Path]) -> None:
    """The rows that an index set's later members select."""
    if selected := _selected(accesses, place, index, paths, True):
        _rows(accesses, place, index, selected, lambda by: place.indices[index] + by)


def _selected(accesses: Accesses, place: Place, index: str, paths: Sequence[Path], lookup: bool) -> list[Path]:
    """The matrices of which the index picks a row for an inner loop to walk."""
    return [
        path
        for path in paths
        if len(path.axes) == 2 and not place.indices.keys() >= set(path.indices) - {index}
        if (type := accesses.types[path.tensor]).unit and (type.format.is_dense or type.format._by_rows)
        if (axis := path.axes[type.format.modes[0]]).indices == (index,) and bool(axis.lookup) == lookup
        if not (axis.padded or axis.computed)
    ]


def _rows(
    accesses: Accesses, place: Place, index: str, paths: Sequence[Path], ahead: Callable[[ir.Expr], ir.Expr]
) -> None:
    """`ahead` gives the index's value so many iterations from now."""
    builder = accesses.builder
    builder.emit(ir.Comment("Fetch the rows that later iterations select."))
    for path in paths:
        format = accesses.types[path.tensor].format
        for distance in (1,) if format.is_dense else (2, 1):
            later = builder.declare(f"{index}_later", ahead(builder.named("ENTRIES_AHEAD", _AHEAD) * distance))
            row = accesses.coordinate(place.bound(index, later), path.axes[format.modes[0]])
            with builder.when(ir.both(later >= 0, later < accesses.extent(index))):
                if format.is_dense:
                    values = accesses.values(path.tensor)
                    size = ir.least(
                        accesses.mode_size(path.tensor, format.modes[1]) * values.dtype.itemsize,
                        builder.named("ROW_BYTES", _MOST),
                    )
                    _fetch(builder, values[row * accesses.stride(path, path.tensor, format.modes[0])], size)
                    continue
                start = accesses.level(path.tensor, 1).pos[row]
                line = builder.named("LINE_BYTES", _LINE)
                if distance == 2:
                    _fetch(builder, start, ir.Lit(1))
                else:
                    _fetch(builder, accesses.level(path.tensor, 1).crd[start], line)
                    _fetch(builder, accesses.values(path.tensor)[start], line * 2)


def _fetch(builder: Builder, first: ir.Item, size: ir.Expr) -> None:
    builder.emit(ir.Do(ir.Call("prefetch", (ir.Op("address", (first,)), size))))
