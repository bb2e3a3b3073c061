"""The writers that differ on a GPU: the two passes of a sparse result, and a sweep whose threads keep in step."""

from explorer.compiler import ir
from explorer.compiler.cuda import mapping as maps
from explorer.compiler.cuda.threads import BARRIER, THREAD_INDEX
from explorer.compiler.ir import Expr
from explorer.compiler.ir.signature import Own
from explorer.compiler.lower import recurrences
from explorer.compiler.lower.accesses import Accesses
from explorer.compiler.lower.places import Body, Place
from explorer.compiler.lower.writers import COUNTS, Dense, Sparse
from explorer.compiler.plan.nests import Point
from explorer.language.typing.typed import INT64, Sweep

LISTED, STARTS, FIRST_BLOCK, LAST_BLOCK = map(Own, ("listed", "starts", "first block", "last block"))
SO_FAR, ROOM = Own("so far"), Own("room")
_MANY = 1024  # entries of one thread, which are worth an atomic


class Counting(Sparse):
    """The first pass. It gives the number of entries of each thread, and of each row."""

    def __init__(self, accesses: Accesses, thread: Expr, leads: Expr) -> None:
        super().__init__(accesses)
        self.thread, self.leads, self.total = thread, leads, None
        if not self.writer.merges and leads == ir.TRUE:
            builder, self.total = self.builder, self._output("so_far", SO_FAR, INT64)[0]
            builder.emit(ir.Comment("Once the result is known not to fit, counting the rest would be in vain."))
            with builder.when(self.total > builder.argument("room", ROOM, "scalar")):
                builder.emit(ir.Jump("return"))

    def around(self, place: Place, depth: int, body: Body) -> None:
        if depth != self.row_depth:
            return body(place)
        start = self.builder.declare("row_start", self.made)
        body(place)
        count = self._output(f"{self.name}_count", COUNTS, INT64)[self.accesses.coordinate(place, self.axes[0])]
        cut = maps.mapping_of(self.nest).cut is not None
        with self.builder.when(self.leads):
            return self.builder.emit(ir.Assign(count, self.made - start, "+" if cut else None, atomic=cut))

    def _append(self, place: Place, value: Expr, last: Expr) -> None:
        self.builder.increment(self.made)

    def finish(self) -> None:
        self.builder.emit(ir.Assign(self._output("listed", LISTED, INT64)[self.thread], self.made))
        if self.total:
            with self.builder.when(self.made > _MANY):
                self.builder.emit(ir.Assign(self.total, self.made, "+", atomic=True))


class Filling(Sparse):
    """The second pass, for a batch of blocks. Each thread writes from where the scan of the counts says."""

    def __init__(self, accesses: Accesses, thread: Expr, block: Expr) -> None:
        super().__init__(accesses)
        builder, self.row_depth = self.builder, None
        starts = builder.argument("starts", STARTS, "array")
        builder.emit(ir.Assign(self.made, starts[thread]))
        if self.writer.merges:
            first, last = (builder.argument(own.role, own, "scalar") for own in (FIRST_BLOCK, LAST_BLOCK))
            with builder.when(ir.either(block < first, block >= last)):
                builder.emit(ir.Jump("return"))
            builder.increment(self.made, -starts[first * maps.mapping_of(self.nest).threads])


class Stepping(Dense):
    """No thread starts a step until all have written the last."""

    def __init__(self, accesses: Accesses, sweep: Sweep) -> None:
        super().__init__(accesses)
        self.depth = self.nest.schedule.loops.index(Point(sweep.order[-1])) + 1

    def around(self, place: Place, depth: int, body: Body) -> None:
        body(place)
        self.accesses.builder.emit(*[BARRIER] * (depth == self.depth))


class Buffering(recurrences.Buffering):
    """The threads divide the step's points again to store them, unless two might add to one entry."""

    def around(self, place: Place, depth: int, body: Body) -> None:
        body(place)
        if depth != self.depth:
            return
        builder, accesses = self.builder, self.accesses
        builder.emit(BARRIER, ir.Comment("The step is whole, so its points can no longer see one another."))
        if any(axis.repeats for axis in self.nest.target.path.axes):
            with builder.when(THREAD_INDEX.equals(0)):
                self._store(place, self.others)
        else:
            first, threads = self.others[0], builder.named("THREADS", maps.mapping_of(self.nest).threads)
            with builder.block(ir.For(var := builder.index(first), THREAD_INDEX, accesses.extent(first), step=threads)):
                self._store(place.bound(first, var), self.others[1:])
        builder.emit(BARRIER)
