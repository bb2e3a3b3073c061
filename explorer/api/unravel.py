"""`unravel_index`, by a compiled routine."""

import math
import operator
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.runtime.build.routines import pointer, routine
from explorer.storage import memory


class _NotIntegers(TensorError, TypeError):
    """NumPy raises a `TypeError` here."""


def unravel_index(indices: Any, shape: Any, order: str | bytes | None = "C") -> tuple[Any, ...]:
    """The coordinates of flat indices in an array of this shape, one array for each mode, as NumPy gives them."""
    try:
        sizes = [operator.index(size) for size in (shape if np.iterable(shape) else [shape])]
        flat = np.asarray(indices).astype(np.int64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise _NotIntegers(
            "The indices and the shape must be integers.", fix="Convert them with astype(int)."
        ) from None
    order = "C" if order is None else order.decode("latin-1") if isinstance(order, bytes) else order
    if not isinstance(order, str) or order not in ("C", "F", "c", "f"):
        raise TensorError(f"There is no order {order!r}.", fix='Use "C" or "F".')
    total = math.prod(sizes)
    if min(sizes, default=0) < 0 or total >= 2**63 or (flat.ndim and not sizes):
        raise TensorError(
            f"The shape {tuple(sizes)} cannot hold these indices.",
            fix="Give sizes from 0 up, with a product under 2**63.",
        )
    for extreme in (flat.min(), flat.max()) if flat.size else ():
        if not 0 <= extreme < total:
            raise TensorError(
                f"The index {extreme} is out of bounds for an array of size {total}.",
                fix="Use indices from 0 to the size less one.",
            )
    memory.require(8 * len(sizes) * flat.size, "The coordinates")
    direction = -1 if order.upper() == "C" else 1
    output = np.empty((len(sizes), *flat.shape), np.int64)
    if output.size:
        output[-1] = flat
        unravel = routine("hardware/unravel.c", "unravel")
        unravel([len(sizes), flat.size, total, *sizes[::direction]], [pointer(output)], 0, flat.size)
    return tuple(output[::direction])
