"""Numbers for a tape: those that a call supplies, and integer expressions of those that the program computes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explorer.language import syntax
from explorer.language.typing.scope import Scope, converted, names_in
from explorer.runtime.machine import ops
from explorer.runtime.machine.cells import Cell
from explorer.runtime.machine.ops import Blame, Op, Python
from explorer.storage.packed import Operand

_SYMBOLS = {"+": "+", "-": "-", "*": "*", "//": "/", "%": "%"}


class _Supplied(NamedTuple):
    cell: Cell
    value: Callable[[Mapping[str, Operand]], Any]


@dataclass
class Numbers:
    supplied: list[_Supplied] = field(default_factory=list)

    @property
    def cells(self) -> list[Cell]:
        return [own.cell for own in self.supplied]

    def values(self, operands: Mapping[str, Operand]) -> dict[Cell, Any]:
        return {own.cell: own.value(operands) for own in self.supplied}

    def _cell(self, expr: syntax.Expr, scope: Scope, dtype: Any, value: Callable[[Scope], Any]) -> Cell:
        if not (names := tuple(names_in(expr))):
            return Cell.constant(value(Scope(scope.operands)), dtype)
        fixed = scope.operands  # the stand-ins whose shapes it may read
        return self._supplied(dtype, lambda given: value(Scope({**fixed, **{name: given[name] for name in names}})))

    def _supplied(self, dtype: Any, value: Callable[[Mapping[str, Operand]], Any]) -> Cell:
        self.supplied.append(_Supplied(cell := Cell.constant(0, dtype), value))
        return cell

    def number(self, expr: syntax.Expr, scope: Scope, dtype: np.dtype) -> Cell:
        """For an expression of the caller's numbers."""
        if isinstance(expr, syntax.Name):
            return self._supplied(dtype, lambda given: converted(given[expr.name], dtype, expr))  # type: ignore[arg-type]
        return self._cell(expr, scope, dtype, lambda own: converted(own.number(expr), dtype, expr))

    def integer(
        self, expr: syntax.Expr, scope: Scope, cells: Mapping[str, Cell], steps: list[Op], blame: Blame
    ) -> Cell:
        """It adds to `steps` what works the integer out."""
        result = Cell.constant(0)
        read = [node for node in syntax.walk(expr) if isinstance(node, syntax.Name | syntax.Shape)]
        likes = [(node, scope.operands.get(node.name)) for node in read if node.name in scope.computed]
        if any(
            like is None or (isinstance(node, syntax.Name) and not isinstance(like, np.int64)) for node, like in likes
        ):
            steps.append(Python(lambda frame: frame.held(result).fill(Scope(frame.values(cells)).integer(expr))))
            return result
        if not scope.is_computed(expr):
            return self._cell(expr, scope, np.int64, lambda own: own.integer(expr))
        if isinstance(expr, syntax.Name):
            return cells[expr.name]
        assert isinstance(expr, syntax.Apply)
        args = [self.integer(arg, scope, cells, steps, blame) for arg in expr.args]
        symbol, args = ("-", [Cell.constant(0), *args]) if len(args) == 1 else (_SYMBOLS[expr.function], args)
        steps.append(ops.once("arithmetic", [ord(symbol)], result, *args, blame=blame))
        return result
