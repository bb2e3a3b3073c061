"""Builds a nest's mapping a command at a time, and refuses one that would change the result."""

import math
from dataclasses import replace

from explorer.compiler.cuda import mapping as maps
from explorer.compiler.cuda.mapping import BLOCK, THREAD, WARP, WARP_SIZE, Cut, Mapped, Tiles
from explorer.compiler.plan import recurrences
from explorer.compiler.plan.nests import Nest, Point, Running, Tile
from explorer.compiler.plan.symbols import Symbols
from explorer.compiler.schedule.transform import Transform
from explorer.compiler.target import Gpu
from explorer.errors import TensorError
from explorer.language.typing import typed
from explorer.language.typing.typed import Sweep

_THREADS, _SHARED_BYTES, _ACCUMULATORS = 1024, 48 << 10, 64  # the most that a block, and a thread, may have


class Mapper:
    """Its `transform` arranges the loops first. Errors have no caret; the caller adds the command's."""

    def __init__(self, nest: Nest, symbols: Symbols) -> None:
        assert isinstance(symbols.target, Gpu)
        self.gpu, self.types, self.transform = symbols.target, symbols.types, Transform(nest, symbols.types)
        self.units: dict[str, str] = {}
        self.counts: dict[str, int] = {}  # of the warps and threads, where a command gives them
        self.pieces: Cut | None = None
        self.tiles: Tiles | None = None
        self.texts: list[str] = []

    @property
    def nest(self) -> Nest:
        """With its loops arranged, and not yet divided."""
        nest = self.transform.finished("")
        return replace(nest, schedule=replace(nest.schedule, launch=None, block=()))

    def _loop(self, name: str) -> str:
        inner = (index for own in maps.foldable(self.nest) for index in own.indices)
        if name in self.transform.block or (name not in self.transform.entries and name in inner):
            return name
        return self.transform.entry(name).space

    def parallelize(self, name: str, unit: str, count: int | None = None) -> None:
        if unit in self.units:
            raise TensorError(f"{unit} has a loop already.", fix="Fuse the loops, then parallelize the fused one.")
        if count and unit == BLOCK:
            raise TensorError("The number of blocks follows the data.", fix="Leave it out, or divide the loop first.")
        self.units[unit] = loop = self._loop(name)
        self.texts.append(f"parallelize({name}, {unit}{f', {count}' if count else ''})")
        if count:
            self.counts[unit] = count
        elif splits := [tile for tile in self.nest.schedule.tiles(loop) if not tile.pieces]:
            self.counts[unit] = min(splits[-1].size, _THREADS) if unit != WARP else splits[-1].size

    def over_the_grid(self, name: str) -> None:
        self.parallelize(name, BLOCK)
        self.parallelize(name, THREAD)

    def cut(self, name: str, size: int) -> None:
        nest, index = self.nest, self._loop(name)
        own = Point(index) in nest.schedule.loops and not nest.recurrence
        if not (own and maps.guides(nest, index, self.types)):
            raise TensorError(
                f"{name} does not walk the rows of a CSR or CSC matrix that the outermost loop selects.",
                fix="Leave the cut out, or leave the outermost loop unsplit.",
            )
        self.pieces = Cut(index, size)
        self.texts.append(f"cut({name}, {size})")

    def shared_tile(self, sizes: dict[str, int], registers: dict[str, int]) -> None:
        nest = self.nest
        kept = [index for index in sizes if index in nest.target.path.indices]
        summed = [index for index in sizes if nest.root and index in nest.root.indices]
        if not (is_a_contraction(nest, self) and (len(kept), len(summed), len(sizes)) == (2, 1, 3)):
            raise TensorError(
                "A shared tile is for two indices of a dense result, and one that is reduced over dense operands.",
                fix="Write it as shared_tile(i=64, j=64, k=16), with no other command but register_tile.",
            )
        (down, across), (depth,) = kept, summed
        each = registers.get(down, 1), registers.get(across, 1)
        tiles = Tiles((down, across, depth), (sizes[down], sizes[across], sizes[depth]), each)
        threads = sizes[down] * sizes[across] // math.prod(each)
        if registers.keys() - {*kept} or sizes[down] % each[0] or sizes[across] % each[1]:
            raise TensorError("The register tile does not divide the shared one.", fix="Try 4 by 4 in 64 by 64.")
        if threads > _THREADS or math.prod(each) > _ACCUMULATORS:
            raise TensorError(
                f"These tiles need {threads:,} threads, each with {math.prod(each):,} totals.",
                fix=f"Keep to {_THREADS} and {_ACCUMULATORS}, as with register_tile({down}=4, {across}=4) in 64 by 64.",
            )
        staged = ((path, own) for path in nest.paths if (own := tiles.serves(path)))
        size = sum((sizes[own] + 1) * sizes[depth] * self.types[path.tensor].dtype.itemsize for path, own in staged)
        if size > _SHARED_BYTES:
            raise TensorError(f"These tiles take {size:,} bytes of shared memory.", fix=f"Keep to {_SHARED_BYTES:,}.")
        self.tiles, self.counts[THREAD] = tiles, threads
        self.texts += [
            f"shared_tile({down}={sizes[down]}, {across}={sizes[across]}, {depth}={sizes[depth]})",
            f"register_tile({down}={each[0]}, {across}={each[1]})",
        ]

    def _shape(self) -> tuple[int, int]:
        """The lanes and the warps."""
        if WARP not in self.units:
            return self.counts.get(THREAD, self.gpu.block if THREAD in self.units else 1), 1
        lanes = self.counts.get(THREAD, WARP_SIZE)
        if lanes > WARP_SIZE or lanes & (lanes - 1):
            raise TensorError(f"A warp cannot have {lanes} lanes.", fix="Use 1, 2, 4, 8, 16 or 32.")
        return lanes, min(self.counts.get(WARP, max(self.gpu.block // lanes, 1)), _THREADS // lanes)

    def finished(self, *earlier: str) -> Nest:
        nest, (lanes, warps) = self.nest, self._shape()
        if lanes > _THREADS:
            raise TensorError(f"A block cannot have {lanes:,} threads.", fix=f"Use at most {_THREADS}.")
        own, text = nest.schedule, ", ".join(filter(None, [*earlier, *self.texts]))
        mapping = Mapped(own.loops, None, text, own.hints, (), True, self.units, lanes, warps, self.pieces, self.tiles)
        nest = replace(nest, schedule=mapping)
        if self.pieces and self.units.get(BLOCK) != own.loops[0].name:
            raise TensorError("The pieces of rows go to blocks.", fix=f"Add parallelize({own.loops[0].name}, {BLOCK}).")
        _require_order(nest)
        return replace(nest, schedule=replace(mapping, launch=_launch(nest)))


def is_a_contraction(nest: Nest, mapper: Mapper) -> bool:
    """Whether it reduces dense operands into a dense result, and any point may be computed without harm."""
    paths, root = (nest.target.path, *nest.paths), nest.root
    if not (root and nest.type.format.is_dense and all(mapper.types[p.tensor].format.is_dense for p in nest.paths)):
        return False
    plain = all(isinstance(loop, Point) for loop in nest.schedule.loops) and not nest.bounds(mapper.types)
    guarded = any(axis.opaque or axis.padded for path in paths for axis in path.axes)
    return plain and nest.target.path.onto and not (guarded or mapper.units or typed.outer_reductions(root.body))


def _launch(nest: Nest) -> str | None:
    """The loop that the shared passes take to be divided: above all, one that leaves a reduction in parts."""
    mapping, own = maps.mapping_of(nest), nest.recurrence
    around = {loop.name for loop in nest.division.loops}
    for name in (name for name in mapping.divided if name not in around):
        shuffled = mapping.units.get(THREAD) == name
        if shuffled and mapping.lanes % WARP_SIZE and mapping.lanes & (mapping.lanes - 1):
            raise TensorError(
                f"A shuffle cannot fold the totals of {mapping.lanes} threads.",
                fix="Use a power of two, or a multiple of 32.",
            )
    for name in (name for name in mapping.divided if name not in around):
        alone = [unit for unit, loop in mapping.units.items() if loop == name] == [THREAD]
        if not alone or mapping.lanes > WARP_SIZE or (mapping.cut and mapping.cut.index == name):
            if Point(name) not in mapping.loops:
                raise TensorError(f"Only the lanes of a warp can divide {name}.", fix="Use at most 32 threads.")
            return name
    if not mapping.loops or mapping.loops[0].name not in around:
        return None
    first = mapping.loops[0].name
    return first if not own or (isinstance(own, Running) and first == own.index and first in mapping.divided) else None


def can_carry(nest: Nest) -> bool:
    """Whether it scans a vector, whose pieces could each take in the total of those before them afterwards."""
    own, loops = nest.recurrence, nest.schedule.loops
    launched = replace(nest, schedule=replace(nest.schedule, launch=loops[0].name))
    return isinstance(own, Running) and loops == (Point(own.index),) and recurrences.can_share(launched)


def _require_order(nest: Nest) -> None:
    mapping, own = maps.mapping_of(nest), nest.recurrence
    if not own:
        return
    ordered, names = recurrences.ordered_indices(nest), [loop.name for loop in mapping.loops]
    last = names.index(ordered[-1])
    for unit, name in mapping.units.items():
        indices = {*mapping.indices_of(name)}
        if not indices.isdisjoint(ordered) and not (can_carry(nest) and WARP not in mapping.units):
            raise TensorError(
                f"Each step of {', '.join(ordered)} waits for the one before, so threads cannot divide {name}.",
                fix="Parallelize another loop, or none.",
            )
        if not (isinstance(own, Sweep) and maps.in_step(nest)):
            continue
        if not (own.independent >= indices if unit == BLOCK else name in names[last:]):
            raise TensorError(
                "A point of this sweep reads what others wrote in earlier steps, so one block must run them all.",
                fix=f"Give only {WARP} and {THREAD} loops, inside {ordered[-1]}.",
            )


def default_loop(mapper: Mapper) -> str | None:
    """The outermost loop, by the user's name for it, that the whole grid can divide."""
    nest = mapper.nest
    own, barred = nest.recurrence, {*recurrences.ordered_indices(nest), *scanned(nest)}
    for name, entry in mapper.transform.entries.items():
        indices = {*nest.schedule.indices_of(entry.space)}
        few = isinstance(tile := entry.members[0], Tile) and tile.register
        if indices.isdisjoint(barred) and not few and (not isinstance(own, Sweep) or own.independent >= indices):
            return name
    return None


def scanned(nest: Nest) -> set[str]:
    """The indices along which an inner scan runs. Each thread would start it from its first term."""
    return {node.along for node in typed.walk(nest.expr) if isinstance(node, typed.Reduce) and node.along}
