"""The caller's values as one statement sees them, and arithmetic on those that are numbers."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from explorer.errors import Span, TensorError
from explorer.language import syntax
from explorer.language.functions import FUNCTIONS, OPERATORS
from explorer.language.syntax.printing import written
from explorer.language.tracing import Trace
from explorer.language.typing.name_fixes import undefined, with_subscripts
from explorer.storage.packed import Number, Operand, Packed

_BITS = 2048  # past any float, so a longer integer has no use


def is_number(expr: syntax.Expr) -> bool:
    """Whether the expression has one value for the whole statement."""
    if isinstance(expr, syntax.Apply):
        return all(map(is_number, expr.args))
    return isinstance(expr, syntax.Literal | syntax.Name | syntax.Shape)


def is_literal(expr: syntax.Expr) -> bool:
    return all(isinstance(node, syntax.Literal | syntax.Apply) for node in syntax.walk(expr))


def names_in(expr: syntax.Node) -> list[str]:
    return [node.name for node in syntax.walk(expr) if isinstance(node, syntax.Name)]


def trace_key(call: syntax.Call) -> str:
    return f"{call.name}/{len(call.args)}"


class Scope:
    """Records in `inspected` the names whose values, not just their types and shapes, a conclusion rests on.

    The trace of each function that the statement calls is among the operands, under its `trace_key`. The `computed`
    names get their values only when the program runs: an array is a stand-in, and a number a guess. The run itself
    follows the bounds that `slide`, so their computed names do not count as inspected.
    """

    def __init__(
        self, operands: Mapping[str, Operand], computed: Set[str] = frozenset(), slide: Set[syntax.Expr] = frozenset()
    ) -> None:
        self.operands, self.computed, self.slide = operands, computed, slide
        self.inspected: set[str] = set()

    def is_computed(self, expr: syntax.Expr) -> bool:
        return bool(self.computed) and not self.computed.isdisjoint(names_in(expr))

    def having(self, name: str, operand: Operand) -> "Scope":
        scope = Scope({**self.operands, name: operand}, self.computed, self.slide)
        scope.inspected = self.inspected
        return scope

    def trace(self, call: syntax.Call) -> Trace:
        self.inspected.add(key := trace_key(call))
        trace = self.operands[key]
        assert isinstance(trace, Trace)
        return trace

    def operand(self, name: str, span: Span) -> Operand:
        if name not in self.operands:
            raise undefined(name, span, self.operands)
        return self.operands[name]

    def shape(self, name: str, span: Span) -> tuple[int, ...]:
        operand = self.operand(name, span)
        return operand.shape if isinstance(operand, np.ndarray | Packed) else ()

    def inspect(self, expr: syntax.Expr, computed: bool = True) -> None:
        """Without `computed`, the conclusion rests only on the caller's numbers."""
        own = computed and expr not in self.slide
        self.inspected.update(name for name in names_in(expr) if own or name not in self.computed)

    def follow(self, expr: syntax.Expr) -> None:
        """For a value that is checked or turned into sizes, while the code stays the same."""
        self.inspect(expr)

    def compare(self, expr: syntax.Expr, relation: str, value: Any) -> None:
        """For a conclusion that rests only on whether this holds."""
        self.inspect(syntax.Apply(relation, (expr, syntax.Literal(value, expr.span)), expr.span))

    def integer(self, expr: syntax.Expr) -> int:
        """A bound, step, coordinate or extent."""
        self.follow(expr)
        value = self.number(expr, exact=True)
        if type(value) is not int:
            raise TensorError(
                f"{written(expr)} must be an integer here, but it is {value}.",
                expr.span,
                "Divide with //, or convert it with int() first.",
            )
        if abs(value) >= 2**63:
            raise TensorError(f"{written(expr)[:60]} does not fit in 64 bits.", expr.span, "Use a smaller integer.")
        return value

    def number(self, expr: syntax.Expr, exact: bool = False) -> Number:
        """Python numbers stay Python numbers under operators. With `exact`, NumPy's integers become Python's."""
        match expr:
            case syntax.Literal():
                return expr.value
            case syntax.Name(name, span):
                value = self.operand(name, span)
                if isinstance(value, np.ndarray | Packed):
                    message = f"{name} has order {value.ndim}, but stands for one number here."
                    raise TensorError(message, span, with_subscripts(name, value.ndim, span, self.operands))
                return int(value) if exact and isinstance(value, np.integer) else value
            case syntax.Shape(name, axis, span):
                shape = self.shape(name, span)
                if not -len(shape) <= axis < len(shape):
                    raise TensorError(
                        f"{name} has order {len(shape)}, so it has no mode {axis}.", span, "Count modes from 0."
                    )
                return shape[axis]
        assert isinstance(expr, syntax.Apply)
        args = [self.number(arg, exact) for arg in expr.args]
        if exact and expr.function in ("//", "%") and args[1] == 0:
            raise TensorError("This divides by zero.", expr.span, f"Make {written(expr.args[1])} nonzero.")
        try:
            with np.errstate(all="ignore"):
                return _apply(expr.function, args)
        except (TypeError, ValueError, OverflowError) as error:
            raise TensorError(f"NumPy refuses this: {error}", expr.span, "Cast an operand, as in float64(x).") from None


def _apply(function: str, args: list[Any]) -> Number:
    weak = function in OPERATORS and not any(isinstance(arg, np.generic) for arg in args)
    if weak:
        grows = function == "**" and all(isinstance(a, int) for a in args) and abs(args[0]) > 1
        if grows and args[0].bit_length() * args[1] > _BITS:
            raise OverflowError("the power is too large for any dtype.")
        try:
            result = OPERATORS[function](*args)
            if not isinstance(result, complex) or any(isinstance(arg, complex) for arg in args):
                return result
        except (ZeroDivisionError, OverflowError):
            pass
    value = np.asarray(FUNCTIONS[function].numpy(*args))
    if value.dtype == np.float16:
        value = np.asarray(FUNCTIONS[function].numpy(*map(np.float32, args)))
    if value.dtype.kind == "O":
        raise OverflowError("the integer does not fit in 64 bits.")
    return value.item() if weak else value.flat[0]


def converted(value: Number, dtype: np.dtype, expr: syntax.Expr) -> np.ndarray:
    """The number as an array of order 0, refusing a Python integer that the dtype cannot hold."""
    try:
        if dtype.char in "fF":
            with np.errstate(over="ignore"):
                return np.array(value, dtype)
        return np.array(value, dtype)
    except OverflowError:
        raise TensorError(
            f"{written(expr)[:60]} is out of range for {dtype}, the dtype that NumPy computes this in.",
            expr.span,
            "Cast the other operand to a wider dtype, as in int64(x) or float64(x).",
        ) from None
