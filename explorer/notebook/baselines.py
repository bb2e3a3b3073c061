"""One statement as the SciPy or NumPy that a user would write, for timing."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view

from explorer.inspect.records import Outcome
from explorer.reference import layouts, reading, source
from explorer.reference.axes import densified
from explorer.reference.compare import compare_with
from explorer.reference.idioms import NoIdiom, idiom
from explorer.reference.numbers import variable
from explorer.storage.operands import export
from explorer.storage.packed import Operand, Packed, entries

DENSE_COST = 4e9  # the most that a dense baseline may take, in the units of `Source.cost`
PRELUDE = {"np": np, "sp": sp, "sliding_window_view": sliding_window_view, "inf": math.inf, "nan": math.nan}


@dataclass(frozen=True)
class Baseline:
    """`name` is "SciPy", "NumPy", or "dense NumPy" when sparse operands had to be made dense."""

    name: str
    source: str
    run: Callable[[], Any]


def baseline(outcome: Outcome) -> Baseline | None:
    """The first of the idiom and the reference's dense source that runs and agrees with the kernel."""
    outcome = layouts.plainly(outcome)
    meaning, inputs = reading.meaning(outcome.statement, outcome.inputs, outcome.functions), outcome.inputs
    sparse = {name: operand for name, operand in inputs.items() if isinstance(operand, Packed)}
    try:
        held = {variable(name): for_scipy(operand) for name, operand in inputs.items()}
        if found := _verified("SciPy" if sparse else "NumPy", idiom(meaning), held, outcome):
            return found
    except NoIdiom:
        pass
    dense = source.written(meaning, inputs)
    if dense.cost > DENSE_COST or sum(math.prod(operand.shape) for operand in sparse.values()) > 2**27:
        return None
    held = {variable(name): densified(sparse[name]) if name in sparse else value for name, value in inputs.items()}
    held |= {mask: densified(sparse[name], presence=True) for name, mask in dense.masks.items()}
    held |= {name: own.function for name, own in dense.functions.items()}
    return _verified("dense NumPy" if sparse else "NumPy", dense.text, held, outcome)


def for_scipy(operand: Operand) -> Any:
    """CSR and CSC as they are; another matrix, or a vector, as CSR; a higher order as COO."""
    if not isinstance(operand, Packed) or operand.format in ("csr", "csc"):
        return export(operand)
    listed = sp.coo_array((operand.values, tuple(entries(operand))), shape=operand.shape)
    return listed.tocsr() if operand.ndim == 1 or (operand.ndim == 2 and operand.shape[0] <= 2**27) else listed


def _verified(name: str, text: str, operands: Mapping[str, Any], outcome: Outcome) -> Baseline | None:
    """The source is made from the syntax tree, so it holds only identifiers and numbers."""
    names = {**PRELUDE, **operands}
    result = variable(outcome.statement.target.name)

    def run() -> Any:
        scope = dict(names)
        exec(code, scope)
        return scope[result]

    try:
        code = compile(text, "<baseline>", "exec")
        with np.errstate(all="ignore"):
            first = run()
        if sp.issparse(first) and first.format in ("csr", "csc") and not first.has_sorted_indices:
            return _verified(name, f"{text}\n{result}.sort_indices()", operands, outcome)
        if isinstance(first, np.ndarray) and any(
            np.may_share_memory(first, held) for held in operands.values() if isinstance(held, np.ndarray)
        ):
            return _verified(name, f"{text}\n{result} = {result}.copy()", operands, outcome)
        agrees = compare_with(outcome.result, first).ok
    except Exception:  # SciPy refuses many things, each in its own way; any refusal means "no such baseline".
        return None
    return Baseline(name, text, np.errstate(all="ignore")(run)) if agrees else None
