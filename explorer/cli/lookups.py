"""Where a lookup can land, so that generated data and the modes that it addresses fit each other."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from explorer.language import syntax
from explorer.language.functions import FUNCTIONS
from explorer.language.typing.scope import Scope


def tensors(expr: syntax.Expr) -> set[str]:
    """Those that it computes with. The ones in their subscripts belong to other lookups."""
    if isinstance(expr, syntax.Apply):
        return set().union(*map(tensors, expr.args))
    return {expr.name} if isinstance(expr, syntax.Access) else set()


def interval(expr: syntax.Expr, scope: Scope, extents: Mapping[str, int], top: int) -> tuple[Any, Any]:
    """Its least and greatest value if its tensors hold 0 to `top`. A function is tried at its arguments' ends."""
    match expr:
        case syntax.Index(name):
            return 0, max(extents[name] - 1, 0)
        case syntax.Name(name) if name not in scope.operands:  # an earlier result
            return 0, top
        case syntax.Literal() | syntax.Name() | syntax.Shape():
            return (scope.number(expr).real,) * 2
        case syntax.Apply(function, args):
            ends = [interval(arg, scope, extents, top) for arg in args]
            if function == "%":
                return min(ends[1][0] + 1, 0), max(ends[1][1] - 1, 0)
            with np.errstate(all="ignore"), suppress(TypeError, ValueError, OverflowError):  # The run names the fault.
                values = np.nan_to_num([FUNCTIONS[function].numpy(*corner) for corner in itertools.product(*ends)])
                return values.real.min().item(), values.real.max().item()
    return 0, top
