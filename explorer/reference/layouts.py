"""Matrices in BSR, DIA or ELL storage: whether one is well formed, and its entries as plain CSR, without padding."""

from dataclasses import replace
from typing import Any

import numpy as np

from explorer.inspect.records import Outcome
from explorer.reference import structure
from explorer.reference.rounding import same
from explorer.storage import layouts
from explorer.storage.formats import CSR, parse_format
from explorer.storage.layouts.layout import arrays
from explorer.storage.levels.padded import PADDING
from explorer.storage.packed import Operand, Packed, from_rows, listed, pack

_ROWS = 2**20  # that may be empty, and still get a position each


def plain(operand: Any, without_fill: bool = False) -> Any:
    """Any operand that has no layout stays as it is."""
    if not (isinstance(operand, Packed) and operand.format._layout):
        return operand
    coords, values = listed(operand)
    kept = ~same(values, operand.fill) if without_fill else slice(None)
    format = CSR if operand.shape[0] <= max(len(operand.values), _ROWS) else parse_format("dcsr", 2)
    return pack([column[kept] for column in coords], values[kept], operand.shape, format, operand.fill)


def plainly(outcome: Outcome) -> Outcome:
    """A block is filled up with the result's fill, which is no fault."""
    result = outcome.result
    blocked = isinstance(result, Packed) and isinstance(result.format._layout, layouts.Blocks)
    inputs = {name: plain(operand) for name, operand in outcome.inputs.items()}
    return replace(outcome, inputs=inputs, result=plain(result, without_fill=blocked))


def fault(matrix: Operand) -> str | None:
    """What is wrong with a layout's arrays, worded to follow the matrix's name."""
    if not isinstance(matrix, Packed) or not (layout := matrix.format._layout):
        return None
    (height, width), (pos, crd) = matrix.shape, arrays(matrix.levels[1])
    if isinstance(layout, layouts.Blocks):
        blocks = from_rows((height // layout.height, width // layout.width), CSR, pos, crd, crd)
        needed, wrong = len(crd) * layout.height * layout.width, structure.fault(blocks)
        wrong = wrong and f"has blocks whose own matrix {wrong}"
    elif isinstance(layout, layouts.Diagonals):
        offsets = arrays(matrix.levels[0])[1]
        needed, wrong = len(offsets) * pos.item(), None
        if np.any(np.diff(offsets) <= 0) or not np.array_equal(np.sort(crd), np.arange(len(offsets))):
            wrong = "has diagonals that repeat or are out of order"
    else:
        needed = height * pos.item()
        wrong = (
            _slots_fault(crd.reshape(height, pos.item()), width) if len(crd) == needed else "has rows of unequal length"
        )
    return wrong or (f"has {len(matrix.values)} values for {needed} places" if len(matrix.values) != needed else None)


def _slots_fault(columns: np.ndarray, width: int) -> str | None:
    if np.any((columns < PADDING) | (columns >= width)):
        return "has a column that is out of range"
    later, earlier = columns[:, 1:], columns[:, :-1]
    wrong = np.flatnonzero(((later != PADDING) & ((earlier == PADDING) | (later <= earlier))).any(axis=1))
    return f"has the columns of row {wrong[0]} out of order" if len(wrong) else None
