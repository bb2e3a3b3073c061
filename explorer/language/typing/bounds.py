"""Recognises the comparisons that can bound a loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from explorer.language import syntax
from explorer.language.typing import typed
from explorer.language.typing.scope import Scope, is_literal, is_number
from explorer.language.typing.typed import INT64, Bound, Size

FAR = 2**60  # Affine values stay below this, so the kernel can solve for an index without overflow.
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


@dataclass(frozen=True)
class _Amount:
    value: int
    formula: syntax.Expr | None = None  # None if it is the same in every call

    def __add__(self, other: "_Amount") -> "_Amount":
        return _Amount(self.value + other.value, self._joined("+", other))

    def __mul__(self, other: "_Amount") -> "_Amount":
        return _Amount(self.value * other.value, self._joined("*", other))

    def _joined(self, symbol: str, other: "_Amount") -> syntax.Expr | None:
        if not (known := self.formula or other.formula):
            return None
        args = (own.formula or syntax.Literal(own.value, known.span) for own in (self, other))
        return syntax.Apply(symbol, tuple(args), known.span)


_Affine = dict[str | None, _Amount]  # the step of each index, and the offset under None
_ZERO, _ONE, _MINUS = _Amount(0), _Amount(1), _Amount(-1)


def _scaled(affine: _Affine, factor: _Amount) -> _Affine:
    return {key: amount * factor for key, amount in affine.items()}


def _added(left: _Affine, right: _Affine) -> _Affine:
    return {key: left.get(key, _ZERO) + right.get(key, _ZERO) for key in {**left, **right}}


@dataclass(frozen=True)
class Bounds:
    """`parameter` makes one from a name, a value, whether it is a step, and its formula."""

    scope: Scope
    extents: Mapping[str, int]
    parameter: Callable[[str, int, bool, syntax.Expr], typed.Parameter]

    def of(self, comparison: syntax.Apply) -> Bound | None:
        """For a comparison of integers."""
        if comparison.function not in _MIRRORED:
            return None
        sides = [self._affine(arg) for arg in comparison.args]
        if sides[0] is not None and sides[1] is not None:
            return self._bound(_added(sides[0], _scaled(sides[1], _MINUS)), comparison.function)
        for place, relation in enumerate((comparison.function, _MIRRORED[comparison.function])):
            if (own := sides[place]) is not None:
                if own.keys() == {None}:
                    return self._band(comparison.args[1 - place], _MIRRORED[relation], own[None])
                return (found := self._bound(own, relation)) and replace(found, data=1 - place)
        return None

    def _band(self, expr: syntax.Expr, relation: str, width: _Amount) -> Bound | None:
        match expr:
            case syntax.Apply("abs", (inner,)) if relation in ("<", "<=") and (own := self._affine(inner)):
                width += _MINUS if relation == "<" else _ZERO
                return self._between(own, width * _MINUS, width + _ONE)
        return None

    def _bound(self, affine: _Affine, relation: str) -> Bound | None:
        """For `affine relation 0`."""
        start, stop = (
            {">": _ONE, ">=": _ZERO, "==": _ZERO}.get(relation),
            {"<": _ZERO, "<=": _ONE, "==": _ONE}.get(relation),
        )
        return (found := self._between(affine, start, stop)) and replace(found, exact=relation == "==")

    def _between(self, affine: _Affine, start: _Amount | None, stop: _Amount | None) -> Bound | None:
        for formula in (step.formula for index, step in affine.items() if index and step.formula):
            self.scope.compare(formula, "==", 0)
        steps = [(index, step) for index, step in affine.items() if index and step.value]
        if not steps:
            return None
        offset, stem = affine.get(None, _ZERO) * _MINUS, "_".join(index for index, _ in steps)
        first, last = (
            self._size(f"{stem}_{side}", end + offset) if end else None for side, end in (("from", start), ("to", stop))
        )
        return Bound(tuple((index, self._size(f"{index}_step", step, True)) for index, step in steps), first, last)

    def _size(self, hint: str, amount: _Amount, step: bool = False) -> Size:
        return self.parameter(hint, amount.value, step, amount.formula) if amount.formula else amount.value

    def _affine(self, expr: syntax.Expr) -> _Affine | None:
        found = self._collected(expr)
        reach = sum(abs(step.value) * max(self.extents[key] if key else 1, 1) for key, step in (found or {}).items())
        return found if reach < FAR // 2 else None

    def _collected(self, expr: syntax.Expr) -> _Affine | None:
        if is_number(expr):  # One that the program computes is data.
            value = None if self.scope.is_computed(expr) else self.scope.number(expr)
            if not isinstance(value, int | np.signedinteger | np.uint8 | np.uint16 | np.uint32):
                return None
            self.scope.follow(expr)
            formula = None if is_literal(expr) else syntax.Apply("int64", (expr,), expr.span)
            return {None: _Amount(int(value), formula)}
        if isinstance(expr, syntax.Index):
            return {expr.name: _ONE}
        if not (isinstance(expr, syntax.Apply) and expr.function in ("+", "-", "*", "negative")):
            return None
        match expr.function, [self._affine(arg) for arg in expr.args]:
            case "negative", [dict(only)]:
                return _scaled(only, _MINUS)
            case "+" | "-", [dict(left), dict(right)]:
                return _added(left, right if expr.function == "+" else _scaled(right, _MINUS))
            case "*", [dict(left), dict(right)] if {None} in (left.keys(), right.keys()):
                return _scaled(left, right[None]) if right.keys() == {None} else _scaled(right, left[None])
        return None


def signed(expr: typed.Expr) -> typed.Expr:
    """Unsigned data as an int64 that compares alike with any affine value."""
    if expr.dtype != np.uint64:
        return expr
    return typed.cast(typed.Apply("minimum", (expr, typed.Const.of(np.uint64(FAR))), expr.dtype), INT64)
