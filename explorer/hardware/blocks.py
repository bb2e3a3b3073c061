"""2-D block plans: a view as a pitched surface, and a tile of it as blocks."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from explorer.compiler.analysis.requirement import Requirement

TARGETS = ("cpu", "xehpc", "xe2", "tma")
Path = Literal["block", "transposed block", "row runs", "gather"]


@dataclass(frozen=True)
class Surface:
    """Element (y, x) lies `y * pitch + x * inner` elements after the base. Reads outside it give zero."""

    height: int
    width: int
    pitch: int
    inner: int
    itemsize: int
    base: int = 0  # in bytes, from the start of the array that owns the memory
    row_step: int = 1  # rows of that array for each row here; it is folded into the pitch
    margin: int = 0  # columns of that array to the left of the view, where they are known

    @property
    def path(self) -> Path:
        """How the CPU copies from it."""
        if self.inner == 1:
            return "block" if self.pitch >= self.width or self.height <= 1 else "row runs"
        return "transposed block" if self.pitch == 1 else "gather"


@dataclass(frozen=True)
class Access:
    """What is moved, and by which hardware."""

    tile: tuple[int, int]
    target: str
    transpose: bool = False
    vnni: bool = False
    store: bool = False
    origin: tuple[int, int] = (0, 0)  # of the tile on the surface


@dataclass(frozen=True)
class Blocks:
    """A tile cut into blocks of (rows, columns). One message moves `count` blocks that lie side by side."""

    block: tuple[int, int]
    count: int
    messages: int
    requirements: tuple[Requirement, ...]


def layout(view: np.ndarray) -> Surface:
    """The surface of a 2-D view whose strides are whole elements, with no regard to where it starts."""
    height, width = view.shape
    pitch, inner = (stride // view.itemsize for stride in view.strides)
    return Surface(height, width, pitch, inner if width > 1 else 1, view.itemsize)


def surface(view: np.ndarray) -> Surface:
    """`layout`, placed in the array that owns the memory. The phase of a row step is part of the base."""
    owner = _owner(view)
    base = view.ctypes.data - np.lib.array_utils.byte_bounds(owner)[0]
    row = owner.strides[0] if owner.ndim == 2 and owner.flags.c_contiguous else 0
    row_step = view.strides[0] // row if row and view.strides[0] and not view.strides[0] % row else 1
    margin = base % row // view.itemsize if row and not view.strides[0] % row else 0
    return replace(layout(view), base=base, row_step=row_step, margin=margin)


def _owner(array: np.ndarray) -> np.ndarray:
    link: object = array
    while link is not None:
        array = link if isinstance(link, np.ndarray) else array
        link = link.obj if isinstance(link, memoryview) else getattr(link, "base", None)
    return array
