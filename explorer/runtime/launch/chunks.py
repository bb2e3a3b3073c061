"""Cuts a launch range into chunks of about equal work. Cuts depend on the data alone, so results repeat."""

import math
from collections.abc import Mapping

from explorer.compiler.plan import cost
from explorer.compiler.plan.nests import Nest, Point, Tile
from explorer.compiler.plan.steps import Loops
from explorer.language.typing import typed
from explorer.language.typing.typed import Path, TensorType
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.storage.packed import Operand, Packed

_MOST = 1024
_FINER = 10
ENOUGH = 64  # chunks for any number of threads
ASKED = 4  # chunks for small work, when the schedule says parallelize


def magnitudes(tensor: Packed) -> tuple[int, ...]:
    if tensor.format._layout:
        return 0, len(tensor.values).bit_length()
    return tuple(0 if level.crd is None else len(level.crd).bit_length() for level in tensor.levels)


def work(
    step: Loops, types: Mapping[str, TensorType], extents: Mapping[str, int], tensors: Mapping[str, Operand]
) -> float:
    """An estimate from the extents and the `magnitudes` of the sparse operands."""

    def fanout(name: str, depth: int) -> float:
        tensor, counts = tensors[name], [1.0]
        assert isinstance(tensor, Packed)
        for kind, mode, magnitude in zip(tensor.format._kinds, tensor.format.modes, magnitudes(tensor), strict=True):
            counts.append(counts[-1] * tensor.shape[mode] if kind.full else 0.75 * 2**magnitude)
        return counts[depth + 1] / max(counts[depth], 1)

    nest, schedule = step.nest, step.nest.schedule
    outer = [loop.name for loop in nest.division.loops if isinstance(loop, Point)] + list(schedule.block)
    total, writes = cost.Model(types, extents, fanout).loops(
        outer, nest.visited(types), nest.division.value, nest.order
    )
    total /= 4 if schedule.block else 1
    tiles = {
        loop.over: loop
        for loop in schedule.loops
        if isinstance(loop, Tile) and loop.over in extents and step.strategies[loop.name].empty_pieces == "visited"
    }
    total += math.prod(min(extents[i], t.size) if t.pieces else extents[i] / t.size for i, t in tiles.items())
    calls = sum(isinstance(node, typed.Apply) and node.function.isalpha() for node in typed.walk(nest.expr))
    return total * (1 + calls) + writes * (0.5 if step.writer.kind == "dense" else 2)


def count(grains: float, length: int, least: int = 0) -> int:
    """More chunks keep the threads busy to the end, and fewer cost less to cut and hand out."""
    wanted = 1 if grains < 2 else min(grains, max(5 * math.sqrt(grains), grains / 16))
    return max(1, min(length, _MOST, max(least, int(wanted))))


def count_in_c(work: float, grain: int, length: int, least: int = 0) -> int:
    """For chunks that threads take without leaving C, which pay at a fraction of the work."""
    parts = count(_FINER * work / grain, length, least)
    return parts - parts % 2 * (parts > max(2, least))


def cuts(parts: int, end: int, guide: tuple[Packed, int, int] | None) -> list[int]:
    """`guide` is a sparse operand whose first level the range walks, with the first coordinate and the step."""
    if guide is None or parts == 1:
        return [end * k // parts for k in range(parts + 1)]
    tensor, origin, step = guide
    top, pos = tensor.levels[0].crd, tensor.levels[1].pos if tensor.ndim > 1 else None
    found = ffi.new("int64_t[]", parts + 1)
    buffers = [ffi.NULL if array is None else ffi.from_buffer(array) for array in (top, pos)]
    sizes = tensor.index_dtype.itemsize, origin, step, 0 if top is None else len(top)
    routine("runtime/machine/machine.c", "cuts")(sizes, [*buffers, found], parts, end)
    return list(dict.fromkeys(found))


def guide_of(nest: Nest, types: Mapping[str, TensorType]) -> Path | None:
    for path in typed.paths(nest.expr):
        format = types[path.tensor].format
        if (
            path.axes
            and not (format.is_dense or format._layout)
            and path.axes[format.modes[0]].follows(nest.schedule.launch)
        ):
            return path
    return None
