"""Binsparse in HDF5: a descriptor in JSON, and the arrays of each level. It keeps a format and a fill."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.errors import TensorError
from explorer.storage import arrays, fills, memory, validation
from explorer.storage.files import binsparse_levels, native, symmetry
from explorer.storage.files.streams import Source
from explorer.storage.formats import Format
from explorer.storage.packed import Operand, Packed, convert, format_of
from explorer.storage.sparse_inputs import from_entries

_VERSION = "0.1.0"
_TYPE = re.compile(r"(iso\[)?(complex\[)?(bint8|u?int(?:8|16|32|64)|float(?:32|64))\]*")
_STRUCTURE = re.compile(r"(symmetric|hermitian|skew_symmetric)_(lower|upper)")


def read(source: Source) -> Operand:
    facts, stored = native.read(source, "bsp")
    descriptor = facts["descriptor"]
    descriptor = descriptor.get("binsparse", descriptor) if isinstance(descriptor, dict) else descriptor
    try:
        if not isinstance(descriptor, dict) or not isinstance(descriptor.get("data_types"), dict):
            raise ValueError("its descriptor has no data_types")
        return _Contents(str(source), descriptor, stored).tensor()
    except TensorError:
        raise
    except ValueError as error:
        raise TensorError(f"{source} is not valid Binsparse: {error}.") from None


def write(stream: Any, tensor: np.ndarray | Packed) -> None:
    try:
        import h5py
    except ImportError:
        raise native.needs_hdf5("A Binsparse file") from None

    format = format_of(tensor)
    stored = _level_arrays(tensor) if isinstance(tensor, Packed) else {"values": tensor.transpose(format.modes).ravel()}
    descriptor = {"version": _VERSION, **binsparse_levels.described(format), "shape": tensor.shape}
    descriptor["number_of_stored_values"] = len(stored["values"])
    if isinstance(tensor, Packed) and tensor.is_filled:
        descriptor["fill"], stored["fill_value"] = True, np.array([tensor.fill], tensor.dtype)
    descriptor["data_types"] = types = {}
    with h5py.File(stream, "w") as file:
        for name, array in stored.items():
            parts = array.view(np.uint8 if array.dtype.kind == "b" else array.real.dtype)
            types[name] = {"b": "bint8", "c": f"complex[{parts.dtype}]"}.get(array.dtype.kind, parts.dtype.name)
            file.create_dataset(name, data=parts, fletcher32=bool(len(parts)))
        file.attrs["binsparse"] = json.dumps({"binsparse": descriptor}, indent=2)


def _level_arrays(tensor: Packed) -> dict[str, Any]:
    stored: dict[str, Any] = {"values": tensor.values}
    for group in binsparse_levels.groups(tensor.format):
        if not group.dense:
            if first := group.depths[0]:
                stored[f"pointers_to_{first}"] = tensor.levels[first].pos
            stored |= {f"indices_{depth}": tensor.levels[depth].crd for depth in group.depths}
    return stored


class _Contents:
    """A file's descriptor and arrays. What is wrong with them is a `ValueError` that gives the cause."""

    def __init__(self, name: str, descriptor: dict[str, Any], stored: dict[str, np.ndarray]) -> None:
        self.name, self.descriptor, self.stored = name, descriptor, stored

    def tensor(self) -> Operand:
        if not (version := str(self.descriptor.get("version", _VERSION))).startswith("0."):
            raise TensorError(f"{self.name} is in version {version} of Binsparse, and only version 0 is read.")
        shape = self.descriptor.get("shape")
        if not isinstance(shape, list) or len(shape) > 64 or not all(type(n) is int and 0 <= n < 2**63 for n in shape):
            raise ValueError(f"{shape!r} is no shape")
        shape, format = tuple(shape), binsparse_levels.format_of(self.descriptor, len(shape))
        sizes = [shape[mode] for mode in format.modes]
        count, levels = self.levels(format, sizes)
        if (claimed := self.descriptor.get("number_of_stored_values", count)) != count:
            raise ValueError(f"number_of_stored_values is {claimed!r}, but its levels hold {count}")
        size = count * (16 if format.is_dense else 32 + 16 * len(shape))
        memory.require(size, f"Reading the {count} values in {self.name}", memory.DAMAGED)
        values, depths = self.array("values", count), np.argsort(format.modes)
        if format.is_dense and "structure" not in self.descriptor:
            return values.reshape(sizes).transpose(depths)[()]
        columns = _coordinates(count, levels, sizes)
        coords, values = self.whole([columns[depth] for depth in depths], values, shape, format)
        if format.is_dense:
            return convert(from_entries(self.name, coords, values, shape), format)
        fill = self.array("fill_value", 1)[0] if self.descriptor.get("fill") else 0
        return from_entries(self.name, coords, values, shape, format, fills.held(self.name, fill, values.dtype))

    def levels(self, format: Format, sizes: list[int]) -> tuple[int, list[tuple[np.ndarray | None, np.ndarray] | None]]:
        """The number of values, and the pointers and indices of each sparse level."""
        count = 1
        levels: list[tuple[np.ndarray | None, np.ndarray] | None] = []
        for group in binsparse_levels.groups(format):
            if group.dense:
                count *= math.prod(sizes[depth] for depth in group.depths)
                levels += [None] * len(group.depths)
                continue
            first, pointers = group.depths[0], None
            parents, count = count, self.array(f"indices_{first}").size
            if first:
                pointers = self.indices(f"pointers_to_{first}", parents + 1, count + 1)
                if pointers[0] or pointers[-1] != count or (pointers[1:] < pointers[:-1]).any():
                    raise ValueError(f"pointers_to_{first} does not rise from 0 to {count}")
            for depth in group.depths:
                levels.append(
                    (pointers if depth == first else None, self.indices(f"indices_{depth}", count, sizes[depth]))
                )
        return count, levels

    def indices(self, name: str, length: int, size: int) -> np.ndarray:
        array = validation.integers(self.name, name, self.array(name, length))
        validation.in_range(self.name, name, array, size)
        return array.astype(np.int64, copy=False)

    def array(self, name: str, length: int | None = None) -> np.ndarray:
        if name not in self.stored:
            raise ValueError(f"the array {name!r} is missing")
        array, declared = self.stored[name].reshape(-1), self.descriptor["data_types"].get(name)
        if not (found := _TYPE.fullmatch(str(declared))) or (found[2] and "float" not in found[3]):
            raise ValueError(f"the array {name!r} has the unknown type {declared!r}")
        if found[2] and array.dtype.kind == "c":
            array = array.view(array.real.dtype)
        with np.errstate(all="ignore"):
            typed = array.real.astype(bool if found[3] == "bint8" else found[3], copy=False)
        if typed is not array and found[3] != "bint8" and not np.array_equal(typed, array, equal_nan=True):
            raise ValueError(f"the array {name!r} holds {array.dtype} values that are not {declared}")
        if found[2]:
            if len(typed) % 2:
                raise ValueError(f"the array {name!r} has an odd number of real and imaginary parts")
            typed = typed.view(np.result_type(typed.dtype, np.complex64))
        if found[1] and length is not None and len(typed) == 1:
            return np.repeat(typed, length)
        if length not in (None, len(typed)):
            raise ValueError(f"the array {name!r} has {len(typed)} entries instead of {1 if found[1] else length}")
        return arrays.plain(self.name, typed)

    def whole(
        self, coords: list[np.ndarray], values: np.ndarray, shape: tuple[int, ...], format: Format
    ) -> tuple[Sequence[np.ndarray], np.ndarray]:
        """With the triangle that a structure implies."""
        if (structure := self.descriptor.get("structure", "general")) == "general":
            return coords, values
        found = _STRUCTURE.fullmatch(str(structure))
        if not found or len(shape) != 2 or shape[0] != shape[1] or ("skew" in found[1] and values.dtype.kind in "bu"):
            raise ValueError(f"a tensor of shape {shape} and dtype {values.dtype} has no structure {structure!r}")
        inside = coords[0] >= coords[1] if found[2] == "lower" else coords[0] <= coords[1]
        if not inside.all() and not format._kinds[-1].full:
            raise ValueError(f"it is {structure}, but has entries in the other triangle")
        return symmetry.entries(found[1].replace("_", "-"), [column[inside] for column in coords], values[inside])


def _coordinates(
    count: int, levels: list[tuple[np.ndarray | None, np.ndarray] | None], sizes: list[int]
) -> list[np.ndarray]:
    """Those of each value in each level, found from the bottom up."""
    positions, columns = np.arange(count), []
    for level, size in zip(reversed(levels), reversed(sizes), strict=True):
        if level is None:
            positions, column = np.divmod(positions, max(size, 1))
        else:
            pointers, indices = level
            column = indices[positions]
            if pointers is not None:
                positions = np.repeat(np.arange(len(pointers) - 1), np.diff(pointers))[positions]
        columns.append(column)
    return columns[::-1]
