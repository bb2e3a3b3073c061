"""The schedule that a nest gets unasked: cache tiles, register tiles and a flat launch."""

import math
from collections.abc import Mapping

from explorer.compiler.accumulator import Accumulator
from explorer.compiler.analysis import bounds
from explorer.compiler.ir import names
from explorer.compiler.plan.nests import Nest, Tile
from explorer.compiler.plan.steps import Draft
from explorer.compiler.plan.symbols import Symbols
from explorer.compiler.schedule.transform import Transform, fits_registers
from explorer.language.functions import SINGLE_LOSS
from explorer.language.typing import typed
from explorer.language.typing.typed import Path, TensorType

_SHARED = 8  # tiles down the result, so that threads have some to share


def tiled(nest: Draft, symbols: Symbols) -> Draft:
    """A small statement keeps its plain loops, and one with a schedule keeps that."""
    if not isinstance(nest, Nest) or nest.commands:
        return nest
    types, extents, machine = symbols.types, symbols.extents | symbols.typical, symbols.target
    order = [loop.name for loop in nest.schedule.loops]
    transform, commands = Transform(nest, types), [f"reorder({', '.join(order)})"] if len(order) > 1 else []
    if not symbols.tuned or not nest.type.format.is_dense or not _is_a_box(nest, types):
        return transform.finished(", ".join(commands))
    reasons = []

    def tile(sizes: dict[str, int], register: bool = False) -> None:
        (transform.register_tile if register else transform.tile)(sizes)
        commands.append(f"{'register_tile' if register else 'tile'}({', '.join(f'{n}={s}' for n, s in sizes.items())})")

    target = nest.target.path
    stored = [index for mode in nest.type.format.modes for index in target.axes[mode].indices]
    reduced = [index for index in order if index not in stored]
    paths = typed.paths(nest.expr)
    sparse = {index for path in paths if not types[path.tensor].format.is_dense for index in path.indices}
    lanes, (long, deep), side = machine.lanes(nest.expr), machine.reuse, machine.square_tile
    terms = math.prod(extents[index] for index in reduced)
    if not sparse and (pair := reused(nest, stored, types, extents, long)) and terms >= deep:
        down, across = pair
        depth = max(reduced, key=extents.__getitem__)
        (rows, vectors), (height, width, length) = machine.register_tile, machine.cache_tile
        height = min(height, max(-(-height // 3), extents[down] // (_SHARED * rows)))
        length = min(length, SINGLE_LOSS) if Accumulator.of("+", nest.expr.dtype).is_widened else length
        tile({down: rows * height, across: lanes * vectors * width, depth: length})
        tile({across: lanes * vectors, down: rows}, register=True)
        reasons.append("each operand is used many times, so tiles keep it in the cache and the sums in registers")
    elif (
        len(stored) > 1
        and order[-1] == stored[-1]
        and (not reduced or order[-2] in reduced)
        and fits_registers(nest, stored[-1], types)
    ):
        tile({stored[-1]: min(machine.register_run // machine.vector * lanes, extents[stored[-1]])}, register=True)
        reasons.append(f"a run of {stored[-1]} stays in registers while its terms are summed")
    elif not sparse and not reduced and (crossing := _crossing(order, paths, types, extents, side)):
        tile({crossing: side, order[-1]: side})
        reasons.append("an operand lies across the loops, so tiles use each cache line whole")
    if fused := _flatten(transform, extents, sparse | set(reduced if stored else ()), machine.few):
        commands += fused
        reasons.append("the outer loops are fused, since one alone is too short to share among threads")
    return transform.finished(", ".join(commands)).because(*reasons)


def _is_a_box(nest: Nest, types: Mapping[str, TensorType]) -> bool:
    """Whether tiles would be full, or at least half of them, and could run in any order."""
    return not (nest.recurrence or bounds.is_narrow(nest.bounds(types)))


def _flatten(transform: Transform, extents: Mapping[str, int], barred: set[str], few: int) -> list[str]:
    """Fuses outer loops until they have enough iterations, stopping at a barred index. Returns the commands."""
    commands: list[str] = []
    outer, trips = None, 1.0
    for name, entry in list(transform.entries.items()):
        loop = entry.members[0]
        index = loop.over if isinstance(loop, Tile) else name
        if trips > few or index in barred or entry.after:
            break
        trips *= max(extents[index] / loop.size, 1) if isinstance(loop, Tile) else extents[index]
        if outer:
            fused = names.unused("flat", transform.taken)
            transform.fuse(outer, name, fused)
            commands.append(f"fuse({outer}, {name}, {fused})")
        outer = fused if outer else name
    return commands


def reused(
    nest: Nest, stored: list[str], types: Mapping[str, TensorType], extents: Mapping[str, int], long: int
) -> tuple[str, str] | None:
    """Two long indices of the result, as in a matrix product, each of which some operand does not use."""
    paths = typed.paths(nest.expr)
    found = [
        index
        for index in stored
        if extents[index] >= long and fits_registers(nest, index, types)
        if any(index not in path.indices and set(path.indices) & set(stored) for path in paths)
    ]
    return (found[-2], found[-1]) if len(set(found[-2:])) == 2 else None


def _crossing(
    order: list[str], paths: tuple[Path, ...], types: Mapping[str, TensorType], extents: Mapping[str, int], side: int
) -> str | None:
    """The index along which an operand is contiguous, where that is not the innermost loop."""
    for path in paths:
        if len(order) > 1 and order[-1] in path.indices and extents[order[-1]] > side:
            last = path.axes[types[path.tensor].format.modes[-1]].indices
            if last and order[-1] not in last and last[-1] in order and extents[last[-1]] > side:
                return last[-1]
    return None
