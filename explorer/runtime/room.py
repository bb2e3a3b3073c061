"""What to do about a tensor that does not fit in memory."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from explorer.compiler.analysis import absence
from explorer.compiler.plan.steps import Loops, Plan
from explorer.compiler.plan.symbols import RESULT
from explorer.errors import TensorError
from explorer.language.typing import typed
from explorer.language.typing.presence import sparse_indices
from explorer.storage import memory
from explorer.storage.formats import Format, parse_format
from explorer.storage.packed import Operand, Packed

_FAR_LARGER = 16  # times
_NOTED, WARNED = 2**22, 2**30  # bytes of an intermediate that gets a note, and a warning before it is allocated


def compact(order: int) -> Format:
    """The format whose size follows the entries alone."""
    return parse_format("csf", order)


def fixed_size(statement: typed.Statement, shape: tuple[int, ...]) -> int:
    """The bytes that the format takes whatever the entries, if they may be too many and need not be. Else 0."""
    format = statement.format
    if not shape or not format._kinds[0].full or not sparse_indices(statement.expr, dict(statement.tensors)):
        return 0
    size = math.prod(shape) * statement.target.dtype.itemsize if format.is_dense else 8 * shape[format.modes[0]]
    return size if size >= memory.ALWAYS_FITS else 0


def is_full(statement: typed.Statement) -> bool:
    """Whether the result is nonzero even where every sparse operand is absent, as `exp(A(i, j))` is."""
    fill = absence.background(statement.expr, dict(statement.tensors)).fill
    return (
        isinstance(fill, typed.Const)
        and bool(fill.value != 0)
        and fill != statement.fill
        and statement.target.path.onto
    )


def refusal(
    shortage: TensorError, name: str, shape: tuple[int, ...], dtype: np.dtype, format: Format, full: bool = False
) -> TensorError:
    """The error, with the `format` line for this tensor that would help."""
    message, span, _ = shortage.args
    line, rows = f"format {name}: {compact(len(shape))}", 16 * math.prod(shape[mode] for mode in format.modes[:1])
    if not shape:
        fix = "Compute the large part in a statement of its own, with a sparse format line, or take smaller windows."
    elif format._layout and not full:
        fix = f"Store no padding, with the line {line if not memory.fits(rows) else f'format {name}: csr'}."
    elif format.is_dense and not full:
        fix = f"If most of {name} is zero, store only the rest with the line {line}. Otherwise take smaller windows."
    elif not format.is_dense and memory.fits(math.prod(shape) * dtype.itemsize):
        fix = f"A dense array would fit, with the line format {name}: dense."
    elif not full and any(kind.full for kind in format._kinds) and (not memory.fits(rows) or not format._by_rows):
        fix = f"Store only its entries, with the line {line}."
    else:
        fix = f"No format line would help, not even {line}. Take smaller windows."
    return TensorError(message, span, fix)


def large_intermediates(
    plan: Plan, shapes: Mapping[str, tuple[int, ...]], operands: Mapping[str, Operand]
) -> Iterator[tuple[int, str]]:
    """The bytes of each dense intermediate that dwarfs the operands and exceeds the result, and a note on it."""
    tensors = (value for value in operands.values() if isinstance(value, np.ndarray | Packed))
    given = sum(tensor.values.nbytes if isinstance(tensor, Packed) else tensor.nbytes for tensor in tensors)
    last = plan.loops[-1].nest.type
    result = math.prod(shapes[RESULT]) * last.dtype.itemsize * last.format.is_dense  # which the caller has asked for
    for nest in (step.nest for step in plan.steps[:-1] if isinstance(step, Loops) and step.nest.type.format.is_dense):
        shape = shapes[nest.name]
        if (size := math.prod(shape) * nest.type.dtype.itemsize) >= max(_NOTED, _FAR_LARGER * given) and size > result:
            yield (
                size,
                f"The step {nest.title} makes a dense intermediate of {' x '.join(f'{n:,}' for n in shape)} entries,"
                f" which takes {memory.in_units(size)}, far more than all the operands together. To choose its format,"
                " compute it in a statement of its own.",
            )
