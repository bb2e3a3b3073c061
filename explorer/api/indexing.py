"""Indexing a `Tensor` as NumPy does, with integers and slices, by a program of one statement."""

import operator
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.runtime.runner import load
from explorer.storage.formats import Format, parse_format
from explorer.storage.levels import COMPRESSED, DENSE
from explorer.storage.packed import Operand, Packed


class _OutOfRange(TensorError, IndexError):
    pass


def part(tensor: np.ndarray | Packed, key: Any) -> Operand:
    """Coordinates and bounds are numbers of the program, so one kernel serves them all."""
    keys = _keys(key, tensor.shape)
    if isinstance(tensor, np.ndarray):
        return tensor[tuple(_slice(each) if isinstance(each, range) else each for each in keys)]
    names: dict[str, Any] = {"T": tensor}
    subscripts, kept = [], []
    for mode, each in enumerate(keys):
        if isinstance(each, int):
            names[f"at{mode}"] = each
            subscripts.append(f"$at{mode}")
            continue
        kept.append(mode)
        if each == range(tensor.shape[mode]):
            subscripts.append(f"i{mode}")
            continue
        window = _slice(each)
        given = {f"lo{mode}": window.start, f"hi{mode}": window.stop, f"step{mode}": window.step}
        names |= {name: bound for name, bound in given.items() if bound is not None}
        subscripts.append(f"i{mode}({':'.join(name * (name in names) for name in given)})")
    source = f"R = T({', '.join(subscripts)})"
    if kept:
        source = f"format R: {_format(tensor.format, kept)}\nR({', '.join(f'i{mode}' for mode in kept)}){source[1:]}"
    return load(source, names).run(names)["R"]


def _keys(key: Any, shape: tuple[int, ...]) -> list[int | range]:
    """The coordinate, or the coordinates, of each mode."""
    keys = list(key) if isinstance(key, tuple) else [key]
    rest = [place for place, each in enumerate(keys) if each is ...]
    if len(rest) > 1:
        raise _OutOfRange("An index can have only one ellipsis.")
    if (given := len(keys) - len(rest)) > len(shape):
        raise _OutOfRange(f"There are {given} indices, but the tensor has shape {shape}.")
    start = rest[0] if rest else given
    keys[start : start + 1] = [slice(None)] * (len(shape) - given)
    return [_coordinates(each, mode, size) for mode, (each, size) in enumerate(zip(keys, shape, strict=True))]


def _coordinates(key: Any, mode: int, size: int) -> int | range:
    try:
        if isinstance(key, slice):
            return range(size)[key]
        if not isinstance(key, bool | np.bool_):
            return range(size)[operator.index(key)]
    except IndexError:
        raise _OutOfRange(f"The index {key} is out of range for mode {mode}, of size {size}.") from None
    except ValueError:
        raise TensorError(f"The slice of mode {mode} has a step of 0.") from None
    except TypeError:
        pass
    what = repr(key) if isinstance(key, slice) else f"of type {type(key).__name__}"
    raise TensorError(
        f"A Tensor takes integers, slices of integers and ..., but the index of mode {mode} is {what}.",
        fix='For a list or a mask, use an index set: run("R(i, j) = T(i(rows), j)", T=T, rows=rows).',
    )


def _slice(coordinates: range) -> slice:
    """With its bounds inside the mode, as a window needs them, and no step where it is 1."""
    if len(coordinates) < 2:
        start = coordinates[0] if coordinates else 0
        return slice(start, start + len(coordinates))
    stop = coordinates[-1] + (1 if coordinates.step > 0 else -1)
    return slice(coordinates.start, None if stop < 0 else stop, None if coordinates.step == 1 else coordinates.step)


def _format(format: Format, kept: list[int]) -> Format:
    """The levels of the modes that are kept, in their order. What was sparse stays so."""
    if len(kept) == len(format.modes):
        return format._updated
    levels = [(kind, kept.index(mode)) for kind, mode in zip(format._kinds, format.modes, strict=True) if mode in kept]
    letters = "".join(DENSE.letter if kind.full else COMPRESSED.letter for kind, _ in levels)
    if COMPRESSED.letter not in letters:
        letters = letters[:-1] + COMPRESSED.letter
    if format.levels == parse_format("coo", len(format.modes)).levels:
        letters = "coo"
    return parse_format(f"{letters}:{','.join(str(mode) for _, mode in levels)}", len(kept))
