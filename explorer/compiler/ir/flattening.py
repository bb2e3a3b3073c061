"""The pass that runs over the positions of many rows in one loop, which vectors fill however short the rows are."""

from dataclasses import replace

from explorer.compiler import ir
from explorer.compiler.ir.signature import Function

_COSTLY = "vector_exp", "sqrt"


def flattened(function: Function) -> Function:
    """For a value at each position of an operand. If it depends on the row, only a costly last step moves."""
    match [statement for statement in function.body if isinstance(statement, ir.For | ir.While | ir.If)]:
        case [ir.For() as rows] if (entries := _entries(rows)) and (write := _write(entries)):
            pass
        case _:
            return function
    assert isinstance(entries.start, ir.Item)
    pos, own = entries.start.array, {rows.var, *(s.var for s in ir.statements(rows.body) if isinstance(s, ir.Let))}
    flat = replace(entries, start=pos[rows.start], stop=pos[rows.stop], lanes="if possible", most=entries.in_all)
    flat.most = min(flat.most, rows.most * entries.most)
    if own.isdisjoint(part for part in ir.parts(write) if isinstance(part, ir.Var)):
        flat.body = [statement for statement in entries.body if not isinstance(statement, ir.Let)]
        loops: list[ir.Stmt] = [ir.Comment("No value depends on its row or its column."), flat]
    elif isinstance(value := write.value, ir.Math) and value.function in _COSTLY and value.inputs == (value.dtype,):
        first = replace(entries, body=[replace(write, value=value.args[0]) if s is write else s for s in entries.body])
        flat.body = [replace(write, value=replace(value, args=(write.target,)))]
        rest = ir.Comment("The last function is applied to all of these rows at once.")
        loops = [replace(rows, body=[first if s is entries else s for s in rows.body]), rest, flat]
    else:
        return function
    return replace(function, body=[new for old in function.body for new in (loops if old is rows else [old])])


def _entries(rows: ir.For) -> ir.For | None:
    """The only loop inside, if it covers each row whole."""
    match [s for s in rows.body if not isinstance(s, ir.Let | ir.Do | ir.Comment | ir.Probe)]:
        case [ir.For(start=ir.Item(pos, row)) as entries] if row is rows.var and entries.stop == pos[row + 1]:
            return entries if not (entries.unroll or rows.unroll) else None
    return None


def _write(entries: ir.For) -> ir.Assign | None:
    match [s for s in entries.body if not isinstance(s, ir.Let | ir.Comment | ir.Probe)]:
        case [ir.Assign(ir.Item(_, place), function=None) as write] if place is entries.var:
            return write
    return None
