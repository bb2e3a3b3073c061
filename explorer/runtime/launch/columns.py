"""The entries that a kernel appends, as columns: one thread's scratch for them, and their sorting."""

import math

import numpy as np

from explorer.compiler.lower import writers
from explorer.compiler.plan.steps import Loops
from explorer.runtime.launch import jobs
from explorer.runtime.launch.call import Call
from explorer.runtime.launch.jobs import Watch
from explorer.runtime.sizes import Sizes
from explorer.storage import fills, memory, packed

Columns = list[np.ndarray]  # the coordinates of each level that has them, then the values
_COUNTED = 1 << 22  # entries past its room that a chunk counts before memory is asked about


class Doubtful(Exception):
    """At this rate the result will not fit, so it has to be counted first."""


class Layout:
    """The columns of one sparse result."""

    def __init__(self, step: Loops, shape: tuple[int, ...], sizes: Sizes) -> None:
        nest, first = step.nest, int(step.writer.counts_rows)
        self.step, self.name, self.sizes = step, step.name, [shape[mode] for mode in nest.type.format.modes]
        self.sources = [*map(writers.column, range(first, len(shape))), writers.ENTRIES]
        self.dtypes = [*[nest.type.index_dtype] * (len(shape) - first), nest.type.dtype]
        self.entry_bytes = sum(dtype.itemsize for dtype in self.dtypes)
        self.points = (
            min(math.prod(sizes.extents[i] for i in nest.root.indices), 2**62) if nest.root and nest.tallies else 0
        )

    def empty(self, capacity: int) -> Columns:
        return [np.empty(capacity, dtype) for dtype in self.dtypes]

    def require(self, entries: int, copies: int = 1) -> None:
        memory.require(copies * entries * self.entry_bytes, f"{self.name} has at least {entries:,} entries, and")

    def merged(self, columns: Columns) -> Columns:
        """Sorted and unique, if the writer does not leave them so."""
        if not (self.step.writer.merges and (accumulator := self.step.accumulator)):
            return columns
        memory.require(len(columns[-1]) * (self.entry_bytes + 16), f"Sorting the entries of {self.name}")
        coordinates, values = packed.merged(
            columns[:-1],
            columns[-1],
            self.sizes,
            lambda terms, starts: accumulator.reduce_runs(terms, starts, self.points),
        )
        if self.step.nest.type.fill and not (kept := fills.differs(values, self.step.nest.fill)).all():
            return [column[kept] for column in (*coordinates, values)]
        return [*coordinates, values]


class Worker:
    """One thread's workspace, and the scratch that its chunks fill. `counts` is the result's, if it has one per row."""

    def __init__(self, layout: Layout, call: Call, counts: np.ndarray | None, capacity: int, watch: Watch) -> None:
        self.layout, self.call, self.watch, self.buffers = layout, call, watch, call.buffers(watch)
        self.scratch, self.room, self.capacity = layout.empty(capacity), capacity, np.zeros((), np.int64)
        call.attach(self.buffers, writers.CAPACITY, self.capacity)
        if counts is not None:
            call.attach(self.buffers, writers.COUNTS, counts)
        self._clean()

    def _clean(self) -> None:
        step, size = self.layout.step, self.layout.sizes[-1]
        if step.writer.kind != "workspace" or not (accumulator := step.accumulator):
            return
        work = np.zeros(size, accumulator.held) if accumulator.ignores_absence else np.full(size, accumulator.identity)
        for source, array in (
            (writers.WORKSPACE, work),
            (writers.MARKS, np.zeros(size, bool)),
            (writers.ROW, np.empty(2 * size + 32, step.nest.type.index_dtype)),
            (writers.TERMS, np.zeros(size * step.nest.tallies, np.int64)),
        ):
            self.call.attach(self.buffers, source, array)

    def write(self, columns: Columns, number: int, begin: int, end: int, limit: int = 0) -> int:
        """Runs a chunk. Returns how many entries it has, of which `columns` hold as many as fit.

        A count past `limit`, by default some way past the room, may be short of the true one.
        """
        room, call = len(columns[0]), self.call
        for source, column in zip(self.layout.sources, columns, strict=True):
            call.attach(self.buffers, source, column)
        self.capacity[...], limit = room, limit or room + _COUNTED
        jobs.set_limit(self.watch, limit)
        if (made := call(self.buffers, number, begin, end, room)) > limit:
            self._clean()  # It may have stopped in the middle of a row.
        return made

    def count(self, number: int, begin: int, end: int, limit: int) -> int:
        return self.write(self.layout.empty(0), number, begin, end, max(limit, 1))

    def fill(self, number: int, begin: int, end: int, chunks: int = 1) -> Columns:
        """A chunk's entries, in the scratch. `chunks` says how many like this one to expect."""
        layout = self.layout
        while (made := self.write(self.scratch, number, begin, end)) > (room := len(self.scratch[0])):
            if chunks > 1 and not memory.fits(made * layout.entry_bytes * chunks):
                raise Doubtful
            if made > room + _COUNTED:
                made = self.count(number, begin, end, int(memory.free()) // (2 * layout.entry_bytes))
            layout.require(made, copies=2)
            self.scratch = layout.empty(made + made // 2)
        return [column[:made] for column in self.scratch]
