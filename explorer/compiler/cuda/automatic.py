"""The mapping that a nest gets unasked. It is made of the commands that a user could write."""

import math
from contextlib import suppress
from itertools import takewhile

from explorer.compiler.cuda import mapping as maps
from explorer.compiler.cuda import settling
from explorer.compiler.cuda.mapper import Mapper, can_carry, default_loop, is_a_contraction, scanned
from explorer.compiler.cuda.mapping import BLOCK, THREAD, WARP, WARP_SIZE, Mapped
from explorer.compiler.ir import names
from explorer.compiler.plan import cost, recurrences, writing
from explorer.compiler.plan.nests import Nest
from explorer.compiler.plan.steps import Draft
from explorer.compiler.plan.symbols import Symbols
from explorer.compiler.schedule.tiling import reused
from explorer.compiler.schedule.transform import fits_registers
from explorer.errors import TensorError
from explorer.language.typing.typed import Sweep


def mapped(nest: Draft, symbols: Symbols) -> Draft:
    """Where the tuned mapping needs an atomic that no GPU has, there is a thread for each point of the outer loops."""
    if not isinstance(nest, Nest) or isinstance(nest.schedule, Mapped):
        return nest
    for choose in (_Chooser.tuned, _Chooser.outer):
        chooser = _Chooser(nest, symbols)
        reason = choose(chooser)
        found = chooser.mapper.finished(*chooser.arranging)
        if settling.is_possible(found, symbols):
            return found.because(*chooser.reasons, reason)
    return Mapper(nest, symbols).finished().because("one thread runs it all, since no atomic combines its terms")


class _Chooser:
    """Each way to map gives its reason."""

    def __init__(self, nest: Nest, symbols: Symbols) -> None:
        self.mapper, self.symbols, self.types = Mapper(nest, symbols), symbols, symbols.types
        self.gpu, self.extents = self.mapper.gpu, symbols.extents | symbols.typical
        self.walked = cost.compressed_indices(nest.expr, self.types)
        self.stored = [index for mode in nest.type.format.modes for index in nest.target.path.axes[mode].indices]
        self.arranging, self.reasons = list[str](), list[str]()
        self._reorder([loop.name for loop in nest.schedule.loops])

    def _reorder(self, order: list[str]) -> None:
        if len(order) > 1:
            self.mapper.transform.reorder(*order)
            self.arranging = [f"reorder({', '.join(order)})"]
        self.order, self.nest = order, self.mapper.nest
        self.around = [loop.name for loop in self.nest.division.loops]

    def _fused(self, loops: list[str]) -> str:
        """One loop for as many of these as visit every value."""
        nest, name = self.nest, loops[0]
        barred = {*self.walked, *scanned(nest), *recurrences.ordered_indices(nest)}
        plain = nest.type.format.is_dense and not nest.bounds(self.types) and not isinstance(nest.recurrence, Sweep)
        parts = list(takewhile(lambda index: plain and index not in barred and index in self.stored, loops))
        for part in parts[1:]:
            self.mapper.transform.fuse(name, part, fused := names.unused("flat", self.mapper.transform.taken))
            self.arranging.append(f"fuse({name}, {part}, {fused})")
            name = fused
        return name

    def outer(self) -> str:
        if (name := default_loop(self.mapper)) is None:
            return "one thread runs it all" + (", since each step waits for the one before" * bool(self.order))
        self.mapper.over_the_grid(self._fused(self.around[self.around.index(name) :]) if name in self.around else name)
        return "there is a thread for each point of the outer loops"

    def tuned(self) -> str:
        nest = self.nest
        if nest.recurrence:
            return self._recurrent()
        if scanned(nest) or not self.order:
            return self.outer()
        if is_a_contraction(nest, self.mapper) and (reason := self._contraction()):
            return reason
        if not nest.type.format.is_dense and not settling.is_patterned(nest, self.symbols):
            return self._sparse()
        self._follow_the_result()
        nest, around = self.nest, self.around
        summed = next((own.indices for own in maps.foldable(nest)), ())
        if not around or (nest.root and summed and self._has_few_outputs(summed)):
            return self._whole_reduction()
        last, inner = around[-1], summed[-1] if summed else None
        across = last not in self.walked and last in self.stored and self.extents[last] > 1
        if inner and self._suits_lanes(inner, last if across else None):
            return self._lanes(around, inner, "lanes divide the terms of {}, and a shuffle folds their totals")
        if len(around) > 1 and (self.walked & {*self.order, *summed} or not {*around} <= {*self.stored}):
            return self._lanes(around[:-1], last, "lanes run along {}, so neighbours touch neighbouring entries")
        return self.outer()

    def _follow_the_result(self) -> None:
        """Takes the last dense indices of the result outside the reduction, so that each total stays in a register."""
        nest, order = self.nest, self.order
        if not nest.type.format.is_dense or nest.bounds(self.types):
            return
        if all(self.types[path.tensor].format.is_dense for path in nest.paths):
            kept = [index for index in dict.fromkeys(self.stored) if index in order]
            self._reorder([*kept, *(index for index in order if index not in kept)])
        elif nest.root and fits_registers(nest, order[-1], self.types):
            first = next(k for k, index in enumerate(order) if index in nest.root.indices)
            if first and {*order[first:-1]} <= {*nest.root.indices}:
                self._reorder([*order[:first], order[-1], *order[first:-1]])

    def _is_contiguous(self, index: str) -> bool:
        """In some dense operand."""
        dense = ((path, self.types[path.tensor].format) for path in self.nest.paths)
        return any(own.is_dense and path.axes and index in path.axes[own.modes[-1]].indices for path, own in dense)

    def _suits_lanes(self, index: str, rival: str | None) -> bool:
        """`rival` is the result's innermost index, if lanes could run along that."""
        if index in self.walked:
            return not (rival and len(self.around) > 1 and self._is_contiguous(rival))
        largest = max(
            self.nest.paths, key=lambda path: math.prod(map(self.extents.__getitem__, path.indices)), default=None
        )
        if self.extents[index] < self.gpu.few or not self._is_contiguous(index) or largest is None:
            return False
        own = self.types[largest.tensor].format
        return not (rival and own.is_dense and rival in largest.axes[own.modes[-1]].indices)

    def _has_few_outputs(self, summed: tuple[str, ...]) -> bool:
        outputs, terms = (math.prod(self.extents[index] for index in own) for own in (self.around, summed))
        return self.walked.isdisjoint(self.order) and outputs < self.gpu.crowd <= terms * outputs and terms > outputs

    def _width(self, index: str) -> int:
        length = self.gpu.row // 2 if index in self.walked else self.extents[index]
        return min(1 << (max(length, 1) - 1).bit_length(), WARP_SIZE)

    def _lanes(self, outer: list[str], index: str, reason: str) -> str:
        mapper, name, lanes = self.mapper, self._fused(outer), self._width(index)
        mapper.parallelize(name, BLOCK)
        mapper.parallelize(name, WARP)
        mapper.parallelize(index, THREAD, lanes)
        self._cut(lanes if index in self.walked else WARP_SIZE // 4)
        return reason.format(index)

    def _cut(self, lanes: int) -> None:
        size, nest = self.gpu.piece * lanes, self.mapper.nest
        index = next((index for index in self.order[1:] if maps.guides(nest, index, self.types)), None)
        if index and self.gpu.longest_row > self.gpu.skew * max(size, self.gpu.row):
            self.mapper.cut(index, size)
            self.reasons.append("long rows are cut into pieces, or a few warps would be left to work alone")

    def _whole_reduction(self) -> str:
        mapper, summed = self.mapper, self.order[len(self.around) :]
        mapper.parallelize(summed[0], BLOCK)
        if self.around and not self._suits_lanes(summed[-1], self.around[-1]):
            mapper.parallelize(summed[0], WARP)
            mapper.parallelize(self.around[-1], THREAD, self._width(self.around[-1]))
            return f"the result is small, so warps divide the terms of {summed[0]} too"
        if len(summed) > 1:
            mapper.parallelize(summed[0], WARP)
        mapper.parallelize(summed[-1], THREAD, self._width(summed[-1]) if len(summed) > 1 else None)
        return "the whole grid divides the terms, and a shuffle folds the totals of each warp"

    def _contraction(self) -> str | None:
        nest, (down, across, terms) = self.nest, self.gpu.shared_tile
        assert nest.root
        depth = max(nest.root.indices, key=self.extents.__getitem__)
        pair = reused(nest, self.stored, self.types, self.extents, self.gpu.reuse[0])
        if pair and self.extents[depth] >= self.gpu.reuse[1]:
            with suppress(TensorError):  # Its operands are too many for shared memory.
                sizes = {pair[0]: down, pair[1]: across, depth: terms}
                self.mapper.shared_tile(sizes, dict(zip(pair, self.gpu.register_tile, strict=True)))
                return "each operand is used many times, so a block keeps its tiles in shared memory"
        return None

    def _sparse(self) -> str:
        around = self.around
        if around and writing.chosen(self.nest, self.symbols).kind == "append":
            self.mapper.over_the_grid(around[0])
            if len(around) == 2 and maps.guides(self.nest, around[1], self.types):
                self._cut(4)
            return "each thread counts its entries, a scan says where they go, and the same loops then write them"
        if len(around) > 1:
            return self._lanes(around[:-1], around[-1], "lanes run along {}, and each lists the terms that it forms")
        return self.outer()

    def _recurrent(self) -> str:
        nest, own = self.nest, self.nest.recurrence
        ordered = recurrences.ordered_indices(nest)
        free = [index for index in self.order if index not in (*ordered, *scanned(nest))]
        if can_carry(nest) and not scanned(nest):
            self.mapper.over_the_grid(self.order[0])
            return "each thread scans a window"
        if isinstance(own, Sweep) and free and not own.independent:
            inside = free[-1]
            self.mapper.parallelize(inside, THREAD)
            return f"one block runs the sweep: its threads divide {inside}, and meet at a barrier after each step"
        if free := [index for index in free if not isinstance(own, Sweep) or index in own.independent]:
            self.mapper.over_the_grid(max(reversed(free), key=self.extents.__getitem__))
            return f"each thread takes every step of {', '.join(ordered)} for its own entries"
        return self.outer()
