"""`block_plan`, and the plan that it gives."""

import operator
from typing import Any

import numpy as np

from explorer.compiler.analysis.requirement import Requirement
from explorer.errors import TensorError
from explorer.hardware import blocks, planning
from explorer.runtime.copies import panels
from explorer.storage import memory
from explorer.storage.operands import as_operand


class BlockPlan:
    """How a tile of a 2-D view is moved in blocks, and which of the target's rules hold. Sizes are in elements."""

    def __init__(self, view: np.ndarray, access: blocks.Access) -> None:
        self._view, self._access, self._surface = view.view(), access, blocks.surface(view)
        self._blocks = planning.plan(self._surface, access)

    @property
    def width(self) -> int:
        return self._surface.width

    @property
    def height(self) -> int:
        return self._surface.height

    @property
    def pitch(self) -> int:
        """The distance between rows, with the view's row step folded in."""
        return self._surface.pitch

    @property
    def block(self) -> tuple[int, int]:
        """A block's rows and columns."""
        return self._blocks.block

    @property
    def count(self) -> int:
        """The blocks, side by side, that one message moves."""
        return self._blocks.count

    @property
    def messages(self) -> int:
        """The messages that move one tile."""
        return self._blocks.messages

    @property
    def requirements(self) -> list[Requirement]:
        """The target's rules, each with `text`, `holds` and `fix`."""
        return list(self._blocks.requirements)

    @property
    def ok(self) -> bool:
        return all(requirement.holds for requirement in self._blocks.requirements)

    def load(self, y: int, x: int) -> np.ndarray:
        """The tile that starts at `view[y, x]`, packed on the CPU. What lies outside the view, on any side, is zero.

        With `transpose` it is transposed. With `vnni` the rows that share 4 bytes become a last axis.
        """
        y, x = _integers((y, x), "The origin", "Give a row and a column, as in load(0, 16).")
        view, (rows, columns) = self._view, self._access.tile
        if self._access.transpose:
            view, y, x, rows, columns = view.T, x, y, columns, rows
        with memory.guarded("a packed tile"):
            tile = panels.load(view, y, x, (rows, columns))
            if not self._access.vnni:
                return tile
            together = max(4 // view.itemsize, 1)
            return panels.filled(tile.T, together)

    def __repr__(self) -> str:
        from explorer.views import block_plan

        return block_plan.as_text(self._surface, self._access, self._blocks)

    def _repr_html_(self) -> str:
        from explorer.views import block_plan

        return block_plan.as_html(self._surface, self._access, self._blocks)


def block_plan(
    view: np.ndarray,
    tile: tuple[int, int],
    target: str = "cpu",
    transpose: bool = False,
    vnni: bool = False,
    store: bool = False,
    origin: tuple[int, int] = (0, 0),
) -> BlockPlan:
    """Plans how a `tile` of (rows, columns) is moved from or, with `store`, to a 2-D NumPy view, at `origin`.

    The targets `xehpc`, `xe2` and `tma` check Intel's and NVIDIA's rules. Those are rule checks: they predict no speed.
    """
    fix = "Give two positive sizes, as in tile=(8, 16)."
    rows, columns = _integers(tile, "The tile", fix)
    if min(rows, columns) < 1 or max(rows, columns) >= 2**31:
        raise TensorError(f"The tile {(rows, columns)} is out of range.", fix=fix)
    if not isinstance(target, str) or target not in blocks.TARGETS:
        raise TensorError(f"There is no target {target!r}.", fix=f"Use one of {', '.join(blocks.TARGETS)}.")
    if transpose and vnni:
        raise TensorError("A load is transposed or VNNI, not both.", fix="Leave one of them out.")
    fix = "Give a row and a column that fit in 32 bits, as in origin=(0, 16)."
    y, x = _integers(origin, "The origin", fix)
    if min(y, x) < -(2**31) or max(y, x) >= 2**31:
        raise TensorError(f"The origin {(y, x)} is out of range.", fix=fix)
    access = blocks.Access((rows, columns), target, bool(transpose), bool(vnni), bool(store), (y, x))
    return BlockPlan(_matrix(view), access)


def _integers(pair: Any, what: str, fix: str) -> tuple[int, int]:
    try:
        first, second = pair
        return operator.index(first), operator.index(second)
    except (TypeError, ValueError):
        raise TensorError(f"{what} {pair!r} is not a pair of integers.", fix=fix) from None


def _matrix(view: Any) -> np.ndarray:
    """An array is planned as it lies, so float16 stays 2 bytes wide."""
    as_it_lies = type(view) is np.ndarray and view.dtype.kind in "biufc" and view.itemsize in panels.ITEMSIZES
    array = view if as_it_lies else as_operand("view", view)
    if not isinstance(array, np.ndarray) or array.ndim != 2:
        raise TensorError(
            "A block plan needs a dense view of order 2.", fix="Pass a 2-D NumPy array or a slice of one."
        )
    if any(stride % array.itemsize for stride in array.strides):
        raise TensorError(
            f"The view's strides, {array.strides} bytes, are not whole elements.", fix="Pass view.copy() instead."
        )
    return array
