"""An expression's value where all its sparse operands are absent, which is the natural fill of its result."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.language.functions import Absence
from explorer.language.typing import presence, typed
from explorer.language.typing.typed import Expr, TensorType


class Rest(NamedTuple):
    """`indices` address, in every term, a sparse operand whose absence gives this value. A number has None."""

    value: Any
    indices: frozenset[str] | None = None
    absent: bool = False


def _common(rests: list[Rest]) -> frozenset[str] | None:
    known = [rest.indices for rest in rests if rest.indices is not None]
    return frozenset.intersection(*known) if known else None


@dataclass(frozen=True)
class Resting:
    """The value may rest on the caller's numbers if there is a `number`, and on the `extents` if they are given."""

    types: Mapping[str, TensorType]
    number: Callable[[typed.Scalar], np.generic] | None = None
    extents: Mapping[str, int] | None = None

    def of(self, expr: Expr) -> Rest | None:
        """None if it is not one number."""
        zero = expr.dtype.type(0)
        match expr:
            case typed.Load(path) if not self.types[path.tensor].format.is_dense:
                return Rest(zero, frozenset(path.indices), True)
            case typed.Stored(inner) | typed.Present(inner):
                return (found := self.of(inner)) and found._replace(value=np.bool_(not found.absent))
            case typed.Const():
                return Rest(expr.value)
            case typed.Scalar() if self.number:
                return Rest(self.number(expr))
            case typed.Absent():
                return Rest(zero, None, True)
            case typed.Apply():
                return self._applied(expr)
            case typed.Reduce() if self.extents and not (expr.along or all(map(self.extents.get, expr.indices))):
                return Rest(zero, (term := self.of(expr.body)) and term.indices, True)
            case typed.Reduce():
                return (term := self.of(expr.body)) and self._reduced(expr, term)
        return None

    def _applied(self, expr: typed.Apply) -> Rest | None:
        rule, absence = presence.rule(expr), expr.entry.absence
        if absence is Absence.CHOICE and (condition := self.of(expr.args[0])):
            if branch := self.of(expr.args[1 if condition.value else 2]):
                absent = branch.absent or (expr.keeps and condition.absent and presence.zero_branch(expr) == 2)
                return Rest(branch.value, _common([condition, branch]), absent)
            return None
        args = [self.of(arg) for arg in expr.args]
        if gone := [arg for place in rule.places if rule.every and (arg := args[place]) and arg.absent]:
            return Rest(expr.dtype.type(0), frozenset().union(*(arg.indices or () for arg in gone)), True)
        known = [arg for arg in args if arg]
        if absence is Absence.CHOICE:
            same = len(known) == 2 and typed.Const.of(known[0].value) == typed.Const.of(known[1].value)
            return Rest(known[0].value, _common(known), known[0].absent and known[1].absent) if same else None
        if len(known) < len(args):
            return None
        try:
            value = expr.at(*(arg.value for arg in known))
        except ValueError:
            return None
        absent = not value if absence is Absence.TRUTH else not rule.every and all(known[p].absent for p in rule.places)
        return Rest(value, _common(known), absent)

    def _reduced(self, expr: typed.Reduce, term: Rest) -> Rest | None:
        kind = expr.kind
        if kind.locates:
            return Rest(np.int64(0), term.indices)
        if kind.combine not in ("+", "*") or term.value in (0, *[1] * (kind.combine == "*")):
            return term
        if expr.along:
            with np.errstate(all="ignore"):
                once = np.full(1, term.value).astype(expr.dtype)
                twice = once + once if kind.combine == "+" else once * once
            return Rest(once[0], term.indices) if np.array_equal(once, twice, equal_nan=True) else None
        if self.extents is None:
            return None
        points = math.prod(self.extents[index] for index in expr.indices)
        with np.errstate(all="ignore"):
            count = np.array(points % 2**64 if expr.dtype.kind in "iu" else float(points)).astype(expr.dtype)[()]
            total = term.value * count if kind.combine == "+" else term.value**count
        return Rest(total, term.indices)
