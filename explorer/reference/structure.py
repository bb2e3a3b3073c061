"""Whether a sparse result is well formed: its levels fit together, and its entries are in range, sorted and unique."""

from typing import Any

import numpy as np

from explorer.reference.rounding import distance, same
from explorer.reference.tables import keys
from explorer.storage.packed import Packed


def fill_fault(tensor: Packed, fill: Any, slack: float, asked: bool) -> str | None:
    """What is wrong with its fill, which should be within `slack` of this one. `asked` tells of a fill line."""
    if distance(tensor.dtype.type(tensor.fill), fill) > slack:
        return f"has the fill {tensor.fill}, where it should have {fill}"
    if (asked or tensor.is_filled) and tensor.levels[-1].crd is not None and same(tensor.values, tensor.fill).any():
        return f"stores an entry that equals its fill, {tensor.fill}"
    return None


def fault(tensor: Packed) -> str | None:
    """What is wrong, worded to follow the tensor's name."""
    columns: list[np.ndarray] = []
    sizes = [tensor.shape[mode] for mode in tensor.format.modes]
    parents = 1
    for depth, (level, size) in enumerate(zip(tensor.levels, sizes, strict=True)):
        crd = level.crd
        counts: Any = size if crd is None else 1
        if crd is None:
            crd = np.tile(np.arange(size if parents else 0), parents)
        elif level.pos is None:
            if len(crd) != parents:
                return f"has {len(crd)} coordinates in level {depth}, under {parents} in the level above"
        else:
            counts = np.diff(level.pos)
            if len(counts) != parents or level.pos[0] != 0 or level.pos[-1] != len(crd) or np.any(counts < 0):
                return f"has a pos array in level {depth} that does not rise from 0 to its {len(crd)} coordinates"
        if len(outside := crd[(crd < 0) | (crd >= size)]):
            return f"holds the coordinate {outside[0]} in mode {tensor.format.modes[depth]}, whose size is {size}"
        columns, parents = [*(np.repeat(column, counts) for column in columns), crd], len(crd)
        below = tensor.format.levels[depth + 1 : depth + 2]
        if not below or (level.kind in "sq" and below not in "cq"):
            key = keys(columns, sizes[: depth + 1])
            if len(wrong := np.flatnonzero(key[1:] <= key[:-1])):
                at = wrong[0] + 1
                known = dict(zip(tensor.format.modes, (str(column[at]) for column in columns), strict=False))
                place = ", ".join(known.get(mode, ":") for mode in range(tensor.ndim))
                return f"holds [{place}] {'twice' if key[at] == key[at - 1] else 'out of order'}"
    if len(tensor.values) != parents:
        return f"has {len(tensor.values)} values for {parents} entries"
    return None
