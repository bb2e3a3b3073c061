"""A result whose size is known beforehand: a dense array, or the values of an operand's pattern."""

import math
from collections.abc import Sequence

import numpy as np

from explorer.compiler.plan.steps import Loops
from explorer.runtime.launch import carries
from explorer.runtime.launch.call import Call
from explorer.runtime.launch.jobs import Job, Watch
from explorer.storage import memory, packed
from explorer.storage.levels import DENSE
from explorer.storage.packed import Level, Packed


class DenseResult:
    """`complete` says that the kernel sets every entry. A scan is `pieced` along a mode, so many values to a cut."""

    def __init__(self, step: Loops, shape: tuple[int, ...], complete: bool, pieced: tuple[int, int] | None) -> None:
        self.step, self.accumulator, self.shape, self.name = step, step.accumulator, shape, step.name
        self.held = step.accumulator.held if step.accumulator else step.nest.type.dtype
        self.updates, self.pieced = step.nest.operator != "new" or step.in_place, pieced
        identity = step.accumulator.identity if step.accumulator else self.held.type(0)
        self.start = None if self.updates or complete else identity  # what the array must hold before the kernel runs

    def allocated(self, dtype: np.dtype, zeroed: bool = False) -> np.ndarray:
        return packed.dense_array(self.shape, dtype, self.step.nest.type.format.modes, zeroed)

    def carry(self, array: np.ndarray, cuts: Sequence[int]) -> None:
        if self.pieced and self.accumulator and len(cuts) > 2:
            carries.carry(array, self.pieced[0], [cut * self.pieced[1] for cut in cuts], self.accumulator)

    def made(self, call: Call, cuts: Sequence[int], work: float, job: Job) -> np.ndarray:
        """One chunk after another, as a traced kernel must run. Any other is on a tape."""
        array = self.allocated(self.held, zeroed=self.start == 0)
        if self.updates or self.start:
            array[...] = call.values[self.name] if self.updates else self.start
        _in_order(call, array, cuts, job)
        self.carry(array, cuts)
        return self.accumulator.finish_array(array) if self.accumulator else array


class PatternResult:
    def __init__(self, step: Loops, shape: tuple[int, ...]) -> None:
        assert step.writer.pattern
        self.name, self.source, self.type, self.shape = step.name, step.writer.pattern.tensor, step.nest.type, shape
        modes = self.type.format.modes[len(step.writer.pattern.axes) :]
        self.block = tuple(Level(DENSE.letter, shape[mode], None, None) for mode in modes)

    def allocated(self, source: Packed) -> Packed:
        """It shares the source's index arrays, which are sound by the time that anything reads it."""
        count = len(source.values) * math.prod(level.size for level in self.block)
        memory.require(count * self.type.dtype.itemsize, f"The values of {self.name}")
        return Packed(self.shape, self.type.format, source.levels + self.block, np.empty(count, self.type.dtype))

    def made(self, call: Call, cuts: Sequence[int], work: float, job: Job) -> Packed:
        result = self.allocated(call.values[self.source])
        _in_order(call, result.values, cuts, job)
        return result


def _in_order(call: Call, array: np.ndarray, cuts: Sequence[int], job: Job) -> None:
    def chunks(watch: Watch) -> None:
        buffers = call.buffers(watch, array)
        for chunk in range(job.total):
            call(buffers, chunk, cuts[chunk], cuts[chunk + 1])
            if job.state[0]:
                return
            job.advance()
            job.attend()

    job.alone(chunks)
