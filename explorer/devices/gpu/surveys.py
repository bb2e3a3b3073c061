"""Validates a borrowed matrix on the device, before a kernel follows its index arrays."""

import functools
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from explorer.compiler.cuda.expressions import ROUTINES
from explorer.devices.gpu import tensors
from explorer.devices.gpu.machine import Array, Machine
from explorer.storage import operands, validation
from explorer.storage.layouts.layout import arrays
from explorer.storage.packed import Packed

_THREADS, _BLOCKS = 256, 1024
_REMEMBERED, _FEW = 16, 16  # matrices, and entries


class Survey(NamedTuple):
    corrupt: int
    longest: int  # row
    disorder: int
    entries: int


@functools.cache
def source(index: np.dtype) -> str:
    kernel = resources.files(__package__).joinpath("survey.cu").read_text("utf-8")
    return ROUTINES["head"][1] + "\n" + kernel.replace("INDEX", f"{index}_t")


def surveyed(machine: Machine, name: str, matrix: Packed, whole: bool = False) -> Survey:
    """Of its rows, and if `whole` of its entries too. Refuses a corrupt one."""
    (pos, crd), found = arrays(matrix.levels[1]), machine.xp.zeros(4, np.uint64)
    blocks = min(max(len(pos), len(crd) * whole) // _THREADS + 1, _BLOCKS)
    sizes = map(np.int64, (len(pos) - 1, matrix.levels[1].size, len(crd)))
    machine.launch(source(pos.dtype), "survey", blocks, _THREADS, [*sizes, np.bool_(whole), pos, crd, found])
    if (survey := Survey(*machine.download(found).tolist())).corrupt:
        pos, crd = machine.download(pos), machine.download(crd)  # The host's checks say what is wrong, and where.
        validation.extent(name, pos, len(pos) - 1, len(crd))
        validation.compressed(name, pos, crd, matrix.levels[1].size)
        raise validation.corrupt(name, "its arrays changed while they were read")
    return survey


class Surveyor:
    """Remembers what it has found in the rows of the last few matrices of one run."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self._known = machine, dict[int, tuple[Array, Survey]]()

    def rows(self, name: str, matrix: Packed) -> Survey:
        if id(pos := matrix.levels[1].pos) not in self._known:
            self._known = dict(list(self._known.items())[-_REMEMBERED:])
            self._known[id(pos)] = pos, surveyed(self.machine, name, matrix)
        return self._known[id(pos)][1]

    def longest(self, name: str, value: Any) -> int:
        """The longest row of a matrix. This also validates where the rows of a borrowed one start and end."""
        if isinstance(value, Packed) and (not value.checked or (value.format._by_rows and len(value.values) > _FEW)):
            return self.rows(name, value).longest
        return 0


def checked(machine: Machine, name: str, matrix: Packed) -> Packed:
    """In the same arrays if its rows are sorted and unique, and otherwise in a copy."""
    if matrix.checked or not surveyed(machine, name, matrix, whole=True).disorder:
        return matrix._replace(checked=True)
    if matrix.format._layout:
        return tensors.uploaded(machine, operands.checked(name, tensors.downloaded(machine, matrix)))
    repaired = tensors.pack(
        machine, tensors.entries(machine, matrix), matrix.values, matrix.shape, matrix.format, matrix.fill
    )
    return tensors.each_index(repaired, lambda array: array.astype(matrix.index_dtype, copy=False))
