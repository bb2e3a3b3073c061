"""The copy into panels on the CPU, driven by a block plan's descriptor. It releases the GIL."""

import math
from collections import deque
from contextlib import suppress

import numpy as np

from explorer import english
from explorer.hardware import blocks
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.storage import memory

ITEMSIZES = (1, 2, 4, 8, 16)
_LINE = 64  # bytes; no vector load from a panel straddles two cache lines
_KEPT = 16 << 20  # bytes of the largest buffer that is used again, since fresh pages cost more than the copy
_spare: deque[np.ndarray] = deque(maxlen=4)
_PATHS = {
    "block": "as 2-D blocks",
    "transposed block": "as transposed 2-D blocks, since its columns are contiguous",
    "row runs": "in row runs, since its rows overlap or run backwards",
    "gather": "by a gather, since neither its rows nor its columns are contiguous",
}


def filled(
    view: np.ndarray, width: int, out: np.ndarray | None = None, begin: int = 0, end: int | None = None
) -> np.ndarray:
    """Fills panels `begin` to `end`: `out[p, k, c]` is `view[k, p * width + c]`, or zero past the last column."""
    shape = (-(-view.shape[1] // width), view.shape[0], width)
    if out is None:
        out = empty(shape, view.dtype)
    elif out.shape != shape or out.dtype != view.dtype or not (out.flags.c_contiguous and out.flags.writeable):
        raise ValueError(f"Panels need a writeable, contiguous {view.dtype} array of shape {shape}.")
    _copy(view, (0, 0), out, max(begin, 0), shape[0] if end is None else min(end, shape[0]))
    return out


def load(view: np.ndarray, y: int, x: int, tile: tuple[int, int]) -> np.ndarray:
    """The tile whose first element is `view[y, x]`, with zeros where it reaches outside on any side."""
    out = empty((1, *tile), view.dtype)
    origin = max(-tile[0], min(y, view.shape[0])), max(-tile[1], min(x, view.shape[1]))
    _copy(view, origin, out, 0, 1)
    return out[0]


def empty(shape: tuple[int, ...], dtype: np.dtype, reuse: bool = False) -> np.ndarray:
    """Room for panels, aligned to a cache line."""
    size, raw = math.prod(shape) * dtype.itemsize + _LINE, None
    with suppress(IndexError):
        raw = _spare.popleft() if reuse else None
    if raw is None or len(raw) < size:
        memory.require(size, f"A copy into panels of shape {shape}")
        raw = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _LINE)


def release(panels: np.ndarray) -> None:
    """Nothing may read the panels afterwards."""
    if isinstance(raw := panels.base, np.ndarray) and len(raw) <= _KEPT:
        _spare.append(raw)


def describe(view: np.ndarray, width: int) -> str:
    """One sentence on how `filled` copies this view."""
    surface = blocks.surface(view)
    panels, spare = -(-surface.width // width), -surface.width % width
    step = f" (with the row step {surface.row_step} folded in)" if surface.row_step != 1 else ""
    inner = f" and inner stride {surface.inner}" if surface.inner != 1 else ""
    fill = f"; zeros fill the last {english.plural(spare, 'column')}" if spare else ""
    return (
        f"The {surface.height} x {surface.width} surface with pitch {surface.pitch}{step}{inner} is copied into "
        f"{english.plural(panels, 'panel')} of {surface.height} x {width} {_PATHS[surface.path]}{fill}."
    )


def _copy(view: np.ndarray, origin: tuple[int, int], out: np.ndarray, begin: int, end: int) -> None:
    if any(stride % view.itemsize for stride, size in zip(view.strides, view.shape, strict=True) if size > 1):
        raise ValueError(f"The strides {view.strides} are not whole elements of {view.itemsize} bytes.")
    surface = blocks.layout(view)
    sizes = ffi.new("int64_t[]", [surface.height, surface.width, surface.pitch, surface.inner, *origin, *out.shape[1:]])
    buffers = ffi.new("void *[]", [ffi.cast("void *", array.ctypes.data) for array in (view, out)])
    routine("runtime/copies/panels.c", "pack", size=view.itemsize)(sizes, buffers, begin, end)
