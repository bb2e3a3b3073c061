"""Writes out the tensors whose fill is not 0, so that the compiler need know only one kind of absence.

An access to one becomes `where(stored(D(i, j)), D(i, j), fill)`. Each operation above it has a fill of its own, and a
condition under which it is present, until one has fill 0 or is present everywhere.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from explorer.language.functions import Absence
from explorer.language.typing import presence, typed
from explorer.language.typing.typed import BOOL, Apply, Const, Expr, TensorType


class _Part(NamedTuple):
    """`total` is right everywhere, and `bare` wherever `present` holds. With fill 0 there is only the `total`."""

    total: Expr
    fill: np.generic | None = None
    present: Expr = Const.of(np.True_)
    bare: Expr = Const.of(np.True_)


def chosen(present: Expr, value: Expr, fill: np.generic) -> Apply:
    """It is absent where the fill is chosen, if that is 0."""
    return Apply("where", (present, value, Const.of(fill)), value.dtype, bool(fill == 0), implied=True)


def differs(expr: Expr, fill: np.generic) -> Apply:
    if fill != fill:
        return Apply("==", (expr, expr), BOOL, False)
    return Apply("!=", (expr, Const.of(fill)), BOOL, False)


def _joined(symbol: str, conditions: Sequence[Expr]) -> Expr:
    return reduce(lambda left, right: Apply(symbol, (left, right), BOOL), conditions)


def annihilating(function: str, fills: Sequence[np.generic | None]) -> list[int]:
    """The places of the arguments whose absence decides the result, among those whose fill is not 0."""
    wanted = {"minimum": [-np.inf], "maximum": [np.inf], "+": [np.inf, -np.inf], "-": [np.inf, -np.inf]}.get(
        function, []
    )
    places = [
        place
        for place, fill in enumerate(fills[: 1 if function == "-" else None])
        if fill is not None and (fill in wanted or (function == "|" and fill.dtype == BOOL))
    ]
    return places if len({fills[place] for place in places}) == 1 else []


@dataclass(frozen=True)
class Fills:
    """`value` gives that of a number."""

    fills: Mapping[str, np.generic]
    types: Mapping[str, TensorType]
    value: Callable[[Expr], np.generic]

    def written_out(self, expr: Expr) -> Expr:
        return self._part(expr).total

    def in_lookups(self, load: typed.Load) -> typed.Load:
        found = typed.with_children(load, [*map(self.written_out, typed.children(load))])
        assert isinstance(found, typed.Load)
        return found

    def _part(self, expr: Expr) -> _Part:
        match expr:
            case typed.Load(path):
                load = self.in_lookups(expr)
                if (fill := self.fills.get(path.tensor)) is None:
                    return _Part(load)
                return _Part(chosen(typed.Stored(load), load, fill), fill, typed.Stored(load), load)
            case typed.Stored(load):
                return _Part(typed.Stored(self.in_lookups(load)))
            case typed.Reduce():
                body = self._part(expr.body)
                total = replace(expr, body=body.total)
                if body.fill is None or expr.kind.locates or expr.kind.combine in ("+", "*"):
                    return _Part(total)
                return _Part(total, body.fill, differs(total, body.fill), total)
            case Apply():
                args = [self._part(arg) for arg in expr.args]
                total_ = replace(expr, args=tuple(arg.total for arg in args))
                return _Part(total_) if all(arg.fill is None for arg in args) else self._applied(total_, args)
        return _Part(expr)

    def _applied(self, expr: Apply, args: list[_Part]) -> _Part:
        absence = expr.entry.absence
        if absence is Absence.CHOICE:
            condition, first, second = args
            if first.fill is None or second.fill is None or Const.of(first.fill) != Const.of(second.fill):
                return _Part(expr)
            return _Part(
                expr, first.fill, Apply("where", (condition.total, first.present, second.present), BOOL, False), expr
            )
        conditions = [arg.present if arg.fill is not None else self._present(arg.total) for arg in args]
        multiplies = absence in (Absence.PRODUCT, Absence.QUOTIENT)
        if multiplies and any(args[at].fill is None and conditions[at] for at in presence.rule(expr).places):
            return _Part(expr)
        expr = replace(expr, keeps=False)
        if places := [] if expr.routine else annihilating(expr.function, [arg.fill for arg in args]):
            present, fill = _joined("&", [args[place].present for place in places]), args[places[0]].fill
            assert fill is not None
            bare = replace(expr, args=tuple(arg.bare if at in places else arg.total for at, arg in enumerate(args)))
            return _Part(chosen(present, bare, fill), fill, present, bare)
        varying = [condition for condition, arg in zip(conditions, expr.args, strict=True) if not typed.is_number(arg)]
        if not all(varying):
            return _Part(expr)
        try:
            fill = expr.at(*map(self._fill, args))
        except ValueError:
            return _Part(expr)
        present = _joined("|", [condition for condition in varying if condition])
        if fill == 0 or absence is Absence.TRUTH:
            return _Part(chosen(present, expr, fill))
        known = not any(isinstance(arg, typed.Scalar) for arg in expr.args)  # The compiler then finds the fill itself.
        return _Part(expr if known else chosen(present, expr, fill), fill, present, expr)

    def _present(self, expr: Expr) -> Expr | None:
        """Of a part with fill 0. None if it is never absent."""
        if not presence.may_be_absent(expr, self.types):
            return None
        return typed.Stored(expr) if isinstance(expr, typed.Load) else typed.Present(expr)

    def _fill(self, part: _Part) -> np.generic:
        if typed.is_number(part.total):
            return self.value(part.total)
        return part.total.dtype.type(0) if part.fill is None else part.fill
