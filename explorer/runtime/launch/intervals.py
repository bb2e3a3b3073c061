"""Proves that no term of a register tile is nan, from the least and the greatest value of each operand in panels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.compiler.ir import signature
from explorer.language.typing import typed


def rules_out_nan(panels: Mapping[typed.Path, str], term: typed.Expr, values: Mapping[str, Any]) -> bool:
    """For a register tile that is `bounded`. A nan stays in the corners of everything above it."""

    def corners(expr: typed.Expr) -> np.ndarray:
        match expr:
            case typed.Load():
                found = values[panels[expr.path]]
            case typed.Apply():
                found = expr.entry.numpy(*np.meshgrid(*map(corners, expr.args)))
            case typed.Scalar():
                found = values[signature.number(expr).name]
            case _:
                assert isinstance(expr, typed.Const)
                found = np.asarray(expr.value)
        low, high = (found.min(), found.max()) if found.size else (0, 0)
        return np.array([low, high, np.clip(0, low, high)], expr.dtype)

    with np.errstate(all="ignore"):
        return not np.isnan(corners(term)).any()
