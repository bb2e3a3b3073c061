"""What the exported code knows of a value, and the operands that a kernel keeps for its export."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.language.tracing import Trace
from explorer.runtime import stand_ins
from explorer.storage import packed
from explorer.storage.formats import Format, parse_format
from explorer.storage.packed import Packed

_PRINTED = 2**12  # elements of an operand, at most, that the example lists


@dataclass(frozen=True)
class Kind:
    """The code is right for any shape and any `sample`. Those only let a statement be typed and planned.

    The sample is a number, the tensor itself, or None.
    """

    dtype: np.dtype
    shape: tuple[int, ...] = ()
    format: Format = parse_format("dense", 0)
    fill: Any = 0
    sample: Any = field(default=None, compare=False)
    wide: bool = field(default=False, compare=False)  # it needs 64-bit coordinates

    @staticmethod
    def of(operand: Any, keeps: bool = False) -> "Kind":
        if not isinstance(operand, np.ndarray | Packed):
            return Kind(np.result_type(operand), sample=operand)
        format, shape = packed.format_of(operand), operand.shape
        if isinstance(operand, np.ndarray):
            sample = operand.copy() if keeps or operand.size <= _PRINTED else None
            return Kind(operand.dtype, shape, format, 0, sample, max(shape) >= 2**31)
        arrays = (array for level in operand.levels for array in (level.pos, level.crd) if array is not None)
        copy = packed.copied(operand) if keeps or max(map(len, [operand.values, *arrays])) <= _PRINTED else None
        return Kind(operand.dtype, shape, format, operand.fill, copy, operand.index_dtype == np.int64)

    @property
    def type(self) -> tuple[Any, ...]:
        """All that code depends on."""
        return self.dtype, self.format, repr(self.fill if self.fill == 0 else self.dtype.type(self.fill))

    def stand_in(self, index: np.dtype) -> Any:
        if not self.shape:
            return self.sample
        return stand_ins.new(self.shape, self.dtype, self.format, min(math.prod(self.shape), 64), self.fill, index)


Examples = Mapping[str, Kind | Trace]


def examples(operands: Mapping[str, Any], inspected: Collection[str]) -> Examples:
    """They hold copies of small operands and of index sets, and no other data."""
    return {
        name: operand if isinstance(operand, Trace) else Kind.of(operand, name in inspected)
        for name, operand in operands.items()
    }
