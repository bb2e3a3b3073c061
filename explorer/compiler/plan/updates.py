"""The assignments that a statement comes to: one, or several if it updates a part of a sparse target."""

from dataclasses import replace

import numpy as np

from explorer.compiler.plan.nests import Assignment
from explorer.compiler.plan.symbols import RESULT, Symbols
from explorer.language.syntax import Command
from explorer.language.typing import fills, typed
from explorer.language.typing.typed import Absent, Apply, Const, Expr, Load, Path, Statement, Stored, TensorType
from explorer.storage.packed import index_dtype


def assignments(statement: Statement, symbols: Symbols) -> list[Assignment]:
    """The new part of a sparse target, and the pattern that it replaces, are made first and merged with the rest."""
    target, operator, format, shape = statement.target, statement.operator, statement.format, symbols.result
    type = TensorType(target.dtype, format, index_dtype(*shape), fill=statement.fill)
    fill = statement.fill if statement.fill and statement.fill.value != 0 else None
    if format.is_dense or (operator == "new" and (target.path.onto or not fill)):
        return [Assignment(target, type, shape, operator, statement.expr, statement.schedule, statement.sweep)]
    name, found = target.path.tensor, []
    whole = tuple(symbols.index_over(RESULT, mode) for mode in range(len(shape)))

    def part(hint: str, value: Expr, commands: tuple[Command, ...] = (), fill: Const | None = None) -> Load:
        own = symbols.declare(f"{name}_{hint}", value.dtype, symbols.sparse_format(format.modes, shape, format), shape)
        load = Load(Path(own, target.path.axes), value.dtype)
        found.append(Assignment(load, replace(symbols.types[own], fill=fill), shape, "new", value, commands))
        return Load(Path.plain(own, whole), value.dtype)

    merged: Expr = part("new", statement.expr, statement.schedule, fill if operator == "=" else None)
    if operator != "new":
        assert isinstance(merged, Load)
        old = Load(Path.plain(name, whole), symbols.types[name].dtype)
        if operator == "=":
            merged = _replaced(old, merged, part("old", Stored(Load(target.path, old.dtype, target.span))), fill)
        else:
            merged = _added(operator[0], old, merged, fill)
    return [*found, Assignment(Load(Path.plain(name, whole), target.dtype, target.span), type, shape, "new", merged)]


def _replaced(old: Load, new: Load, pattern: Load, fill: Const | None) -> Expr:
    dtype = new.dtype
    kept = fills.chosen(Stored(old), typed.cast(old, dtype), fill.value) if fill else typed.cast(old, dtype)
    rest = Apply("where", (Stored(pattern), fill or Absent(dtype), kept), dtype, False)
    return Apply("where", (Stored(new), new, rest), dtype, False) if fill else Apply("+", (rest, new), dtype)


def _added(symbol: str, old: Load, new: Load, fill: Const | None) -> Expr:
    dtype = new.dtype
    if fill and np.isinf(fill.value):
        return fills.chosen(Stored(old), _added(symbol, old, new, None), fill.value)
    kept = fills.chosen(Stored(old), typed.cast(old, dtype), fill.value) if fill else typed.cast(old, dtype)
    return Apply(symbol, (kept, new), dtype)
