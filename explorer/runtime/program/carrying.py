"""What one turn of a loop hands to the next keeps its shape, format and fill, and has one dtype in every turn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.language import syntax
from explorer.runtime import stand_ins
from explorer.storage import memory, packed
from explorer.storage.packed import Packed, format_of


def dtype_of(value: Any) -> np.dtype:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise TensorError(f"{value} does not fit in 64 bits, so a loop cannot update it.", fix="Pass it as a float.")
    return value.dtype if isinstance(value, np.ndarray | Packed) else np.result_type(value)


def _like(value: Any, dtype: np.dtype, layout: Any, entries: int) -> Any:
    if not isinstance(value, np.ndarray | Packed):
        return dtype.type(value)
    return stand_ins.new(value.shape, dtype, format_of(layout), entries, getattr(value, "fill", 0) if entries else 0)


def first(value: Any, dtype: np.dtype | None, frontier: int) -> Any:
    """The stand-in for a value as it enters a loop."""
    if value is None:
        return None
    entries = (frontier if value.ndim == 1 else max(len(value.values), 1)) if isinstance(value, Packed) else 0
    return _like(value, np.result_type(dtype_of(value), dtype or np.bool_), value, entries)


def joined(old: Any, new: Any) -> Any:
    """The stand-in that can hold both. A dense one lies in memory as the new one does."""
    if old is None or new is None:
        return old
    return _like(old, np.result_type(old.dtype, new.dtype), new, stand_ins.entries(old) or int(isinstance(old, Packed)))


def types(carried: Mapping[str, Any]) -> dict[str, Any]:
    return {name: None if like is None else stand_ins.type_of(like) for name, like in carried.items()}


def fault(old: Any, new: Any, last: syntax.Statement | syntax.Counter) -> TensorError | None:
    """`last` is what assigned the new one."""
    if old is None or new is None:
        return None
    name, shapes = syntax.name_of(last), [getattr(value, "shape", ()) for value in (old, new)]
    formats = [str(value.format) if isinstance(value, Packed) else "dense" for value in (old, new)]
    fills = [value.fill if isinstance(value, Packed) else 0 for value in (old, new)]
    for what, (before, after), fix in (
        ("shape", shapes, f"Assign a window of {name}, which keeps the rest, or give the result another name."),
        ("format", formats, f"Add the line `format {name}: {formats[0]}`."),
        ("fill", fills, f"Add the line `fill {name}: {fills[0]}`."),
    ):
        if before != after and before == before:
            message = f"One turn hands {name} to the next, so it must keep its {what}, but {before} becomes {after}."
            return TensorError(message, last.span, fix)
    return None


def converted(value: Any, like: Any, dtype: np.dtype, copy: bool) -> Any:
    """The value in this dtype, and in the layout of its stand-in if it has one."""
    if not isinstance(value, np.ndarray | Packed):
        return dtype.type(value)
    if isinstance(value, np.ndarray):
        array = packed.dense_array(value.shape, dtype, format_of(value if like is None else like).modes, zeroed=False)
        array[...] = value
        return array
    memory.require(len(value.values) * (dtype.itemsize + 8), "A copy for the loop")
    index = value.index_dtype if like is None else like.index_dtype

    def own(array: np.ndarray | None) -> Any:
        return None if array is None else array.astype(index, copy=copy)

    levels = tuple(level._replace(pos=own(level.pos), crd=own(level.crd)) for level in value.levels)
    return value._replace(levels=levels, values=value.values.astype(dtype, copy=copy)).filled(value.fill)
