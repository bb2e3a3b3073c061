"""Whole scans of index arrays that came from outside, so that no C code reads out of bounds."""

from typing import Any

import numpy as np

from explorer.errors import TensorError


def corrupt(name: str, cause: str) -> TensorError:
    return TensorError(
        f"The storage of {name} is corrupt: {cause}.", fix=f"Build {name} again, and look at what edits its arrays."
    )


def integers(name: str, part: str, array: Any) -> np.ndarray:
    """`array`, which must be a vector of integers."""
    array = np.asarray(array)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
        raise corrupt(name, f"{part} has shape {array.shape} and dtype {array.dtype}, and must be a vector of integers")
    return array


def in_range(name: str, part: str, coordinates: np.ndarray, size: int) -> None:
    if coordinates.size and (coordinates.min() < 0 or int(coordinates.max()) >= size):
        at = int(np.argmax((coordinates < 0) | (coordinates >= size)))
        raise corrupt(name, f"{part}[{at}] is {coordinates[at]}, out of range for a mode of size {size}")


def extent(name: str, pos: np.ndarray, parents: int, stored: int) -> int:
    """The number of entries in use, after the checks of `indptr` that need no scan."""
    if len(pos) != parents + 1:
        raise corrupt(name, f"indptr has {len(pos)} entries where its shape needs {parents + 1}")
    if pos[0] != 0:
        raise corrupt(name, f"indptr starts at {pos[0]} instead of 0")
    if not 0 <= int(pos[-1]) <= stored:
        raise corrupt(name, f"indptr ends at {pos[-1]}, but {stored} entries are stored")
    return int(pos[-1])


def compressed(name: str, pos: np.ndarray, crd: np.ndarray, size: int) -> None:
    """Scans a compressed level that has passed `extent`."""
    if (falls := pos[1:] < pos[:-1]).any():
        at = int(np.argmax(falls))
        raise corrupt(name, f"indptr falls from {pos[at]} at [{at}] to {pos[at + 1]} at [{at + 1}]")
    in_range(name, "indices", crd, size)


def ordered(pos: np.ndarray, crd: np.ndarray) -> bool:
    """Whether the coordinates rise within each segment of a valid compressed level."""
    fine = np.ones(len(crd) + 1, bool)
    np.greater(crd[1:], crd[:-1], out=fine[1:-1])
    fine[pos] = True
    return bool(fine.all())
