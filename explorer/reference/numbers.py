"""Evaluates the parts of a statement that hold no index: bounds in Python's integers, values as NumPy users would."""

import keyword
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from explorer.language import syntax
from explorer.language.functions import FUNCTIONS, OPERATORS
from explorer.reference.tree import Number
from explorer.storage.packed import Operand

Inputs = Mapping[str, Operand]
SPECIAL = ("erf", "expit", "logsumexp")  # which are in scipy.special


def variable(name: str) -> str:
    """What the NumPy source calls one of the program's names."""
    stem = (name := name.replace(" ", "_")).rstrip("_")
    return f"{name}_" if keyword.iskeyword(stem) or stem in ("np", "scipy", "sliding_window_view") else name


def shape_of(operand: Operand) -> tuple[int, ...]:
    return getattr(operand, "shape", ())


class Symbol(int):
    """An integer that the source spells as the expression that gives it, since it changes from turn to turn."""

    text: str

    def __new__(cls, value: int, text: str) -> "Symbol":
        (symbol := super().__new__(cls, value)).text = text
        return symbol

    def __repr__(self) -> str:
        return self.text


def integer(expr: syntax.Expr, inputs: Inputs) -> int:
    match expr:
        case syntax.Apply(function, args):
            return OPERATORS[function](*(integer(arg, inputs) for arg in args))
        case syntax.Literal() | syntax.Name() | syntax.Shape():
            value: Any = leaf(expr, inputs).value
            return value if isinstance(value, Symbol) else int(value)
    raise TypeError(f"{expr.span.text} is no integer expression")


def spelled(value: Any) -> str:
    """Source for a number."""
    if isinstance(value, np.generic):
        return f"np.{value.dtype.name}({spelled(value.item())})"
    if isinstance(value, complex) and not np.isfinite(value):
        return f"complex({spelled(value.real)}, {spelled(value.imag)})"
    return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")


def leaf(expr: syntax.Literal | syntax.Name | syntax.Shape, inputs: Inputs) -> Number:
    if isinstance(expr, syntax.Literal):
        return Number(expr.value, spelled(expr.value))
    if isinstance(expr, syntax.Shape):
        size = shape_of(inputs[expr.name])[expr.axis]
        return Number(size, str(size))
    value: Any = inputs[expr.name]
    return Number(value, variable(expr.name))


def applied(function: str, args: tuple[Number, ...]) -> Number:
    """An operator on Python's numbers gives one of Python's. Where Python has no real answer, NumPy gives it."""
    values = [arg.value for arg in args]
    weak = function in OPERATORS and not any(isinstance(value, np.generic) for value in values)
    if weak:
        with suppress(ZeroDivisionError, OverflowError):
            value = OPERATORS[function](*values)
            if not isinstance(value, complex) or any(isinstance(given, complex) for given in values):
                return Number(value, function, args)
    array: Any = np.asarray(FUNCTIONS[function].numpy(*values))
    return Number(array.item() if weak else array[()], function, args, rescued=weak)
