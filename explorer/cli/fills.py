"""The operands that `-g` generates, under `taco`'s letters. The same command gives the same data each time."""

import math
import zlib
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.storage import memory
from explorer.storage.fills import held
from explorer.storage.formats import Format
from explorer.storage.packed import Packed, dense_array, pack

FILLS = {
    "d": "dense",
    "r": "random",
    "u": "ones",
    "s": "sparse",
    "h": "hypersparse",
    "l": "some rows",
    "v": "some columns",
    "f": "banded",
    "b": "banded in blocks",
}
_SHARES = {"s": 70, "h": 5, "l": 10, "v": 10}  # in thousandths
_BAND = (-3, -1, 0, 1, 3)
_BLOCKS = {"f": 1, "b": 4}


def generated(
    name: str, fill: str, shape: tuple[int, ...], dtype: np.dtype, format: Format, limit: int | None, rest: Any
) -> np.ndarray | Packed:
    """Coordinates stay below their `limit`. The places that the pattern leaves out hold `rest`."""
    if fill in "lvfb" and len(shape) != 2:
        message = f"The fill {fill} is for matrices, and {name} has order {len(shape)}."
        raise TensorError(message, fix=f"Use -g={name}:s, or one of d, r, u and h.")
    if (size := math.prod(shape)) >= 2**62:
        raise TensorError(f"{name} is too large to generate.", fix=f"Give it a smaller shape with -d={name}:SIZES.")
    count = len(_BAND) * _BLOCKS[fill] * shape[0] if fill in _BLOCKS else _share(size, fill)
    memory.require(count * (8 * len(shape) + 16), f"The entries of {name}")
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    with memory.guarded(name):
        coords = np.unravel_index(_places(fill, shape, rng) if size else np.arange(0), shape)
        values = _values(fill, len(coords[0]), len(shape), dtype, limit, rng).astype(dtype)
        if not format.is_dense:
            return pack(list(coords), values, shape, format, held(name, rest, dtype))
        array = dense_array(shape, dtype, format.modes)
        if rest and len(values) < size:
            array.fill(held(name, rest, dtype))
        array[coords] = values
        return array


def _share(size: int, fill: str) -> int:
    return -(-size * _SHARES.get(fill, 1000) // 1000)


def _places(fill: str, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Flat indices, each once."""

    def some(size: int) -> np.ndarray:
        return rng.choice(size, _share(size, fill), replace=False)

    if fill in "dru":
        return np.arange(math.prod(shape))
    if fill in "sh":
        return some(math.prod(shape))
    height, width = shape
    rows = (some(height) if fill == "l" else np.arange(height))[:, None]
    if fill in "lv":
        return (rows * width + (some(width) if fill == "v" else np.arange(width))).ravel()
    side = _BLOCKS[fill]
    columns = rows // side * side + np.add.outer(np.multiply(_BAND, side), np.arange(side)).ravel()
    return (rows * width + columns)[(columns >= 0) & (columns < width)]


def _values(
    fill: str, count: int, order: int, dtype: np.dtype, limit: int | None, rng: np.random.Generator
) -> np.ndarray:
    if limit is not None and dtype.kind in "iu":
        limit = min(limit, np.iinfo(dtype).max + 1)
    if fill == "u" or (fill == "d" and order == 1):
        values = np.ones(count, int) if fill == "u" else np.arange(count)
        return values if limit is None else values % limit
    if limit is not None:
        return rng.integers(0, limit, count)
    if dtype.kind in "biu":
        return rng.integers(1, 10, count)
    return 1 - rng.random(count) + (1j * rng.random(count) if dtype.kind == "c" else 0)
