"""Sizes as the planner sees them: rounded up to powers of four, so that one plan serves many calls."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from explorer.compiler.target import Target

SHORT = 8  # an extent that the code is tuned for exactly


def _rounded(size: int, least: int) -> int:
    power = max(least, 4 ** (((size - 1).bit_length() + 1) // 2))
    return min(power, 2**31 - 1) if size < 2**31 else power


def _typical(extent: int) -> int:
    return max(extent, 1) if extent <= SHORT else _rounded(extent, 4)


def most_entries(entries: int) -> int:
    return _rounded(entries, 2**22)


@dataclass(frozen=True)
class Workload:
    """What the code is tuned for. Code that is tuned for one workload is right for every other."""

    extents: tuple[tuple[str, int], ...]
    small: bool  # it gets the loops that read best
    many_entries: bool  # in one of its sparse operands
    long_merges: bool

    @staticmethod
    def of(extents: Mapping[str, int], entries: int, target: Target) -> "Workload":
        small = math.prod(max(extent, 1) for extent in extents.values()) <= target.plain_points
        typical = tuple((index, 64 if small else _typical(extent)) for index, extent in extents.items())
        many = entries >= target.plain_entries
        return Workload(typical, small, many, many or entries >= target.plain_merges)


@dataclass(frozen=True)
class Scale:
    """Upper bounds for this call, which decide index widths and what may be held densely."""

    extents: tuple[tuple[str, int], ...]
    shapes: tuple[tuple[str, tuple[int, ...]], ...]
    result: tuple[int, ...]
    entries: int  # of any sparse operand
    workload: Workload

    @staticmethod
    def of(
        extents: Mapping[str, int],
        shapes: Mapping[str, Sequence[int]],
        result: Sequence[int],
        entries: int,
        workload: Workload,
    ) -> "Scale":
        def bounds(shape: Sequence[int]) -> tuple[int, ...]:
            return tuple(_rounded(size, 2**16) for size in shape)

        rounded = tuple((index, _rounded(extent, 64)) for index, extent in extents.items())
        operands = tuple((name, bounds(shape)) for name, shape in shapes.items())
        return Scale(rounded, operands, bounds(result), most_entries(entries), workload)
