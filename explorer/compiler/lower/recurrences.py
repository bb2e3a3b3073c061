"""The writers of a scan and of a sweep, whose entries depend on those written before."""

from explorer.compiler import ir
from explorer.compiler.accumulator import Accumulator
from explorer.compiler.ir import ZERO, Expr
from explorer.compiler.ir.signature import PENDING
from explorer.compiler.lower.accesses import Accesses, written
from explorer.compiler.lower.places import Body, Place, Value
from explorer.compiler.lower.ranges import Ranges
from explorer.compiler.lower.values import or_zero
from explorer.compiler.lower.writers import Dense, placed
from explorer.compiler.plan import recurrences
from explorer.compiler.plan.nests import Point, Running, Tile
from explorer.language.typing.typed import Sweep


class Scanning(Dense):
    """A chunk scans from the start of its own piece."""

    def __init__(self, ranges: Ranges, running: Running) -> None:
        super().__init__(ranges.accesses)
        self.ranges, self.builder, self.index = ranges, ranges.builder, running.index
        self.wide, self.kept = (
            Accumulator.of(running.combine, self.nest.type.dtype),
            recurrences.runs_in_a_register(self.nest),
        )
        self.total: ir.Var | None = None

    def around(self, place: Place, depth: int, body: Body) -> None:
        if self.kept and depth == len(self.nest.schedule.loops) - 1:
            self.total = self._before(place, self.ranges.of(place, self.index)[0])
        body(place)

    def write(self, place: Place, value: Value) -> None:
        total, wide, entry = self.total or self._before(place, place.indices[self.index]), self.wide, self.entry(place)
        with self.builder.when(value.present if wide.ignores_absence else ir.TRUE):
            self.builder.emit(wide.fold(total, value.value if wide.ignores_absence else or_zero(value, wide.dtype)))
        self.builder.emit(ir.Assign(entry, ir.converted(total, wide.held, entry.array.dtype)))
        self.builder.emit(written("write", place, self.nest.target, entry))

    def _before(self, place: Place, at: Expr) -> ir.Var:
        """The total of the terms before this value of the index."""
        origin, start = self._origin(), self.wide.start()
        if at != origin:
            entry = self.entry(place.bound(self.index, at - 1))
            start = ir.select(at > origin, ir.converted(entry, entry.array.dtype, self.wide.held), start)
        return self.builder.declare("total", start, self.wide.held)

    def _origin(self) -> Expr:
        schedule, begin = self.nest.schedule, self.builder.bounds[0]
        if not recurrences.carries(self.nest):
            return ZERO
        loop = schedule.loop(schedule.launch or "")
        return begin * self.ranges.tile_size(Place(), loop) if isinstance(loop, Tile) else begin


class Buffering(Dense):
    """Computes all the points of a step, and then stores them."""

    def __init__(self, accesses: Accesses, sweep: Sweep) -> None:
        super().__init__(accesses)
        self.builder, self.depth = accesses.builder, self.nest.schedule.loops.index(Point(sweep.order[-1])) + 1
        self.others = [index for index in self.nest.target.path.indices if index not in sweep.order]

    def around(self, place: Place, depth: int, body: Body) -> None:
        body(place)
        if depth == self.depth:
            self.builder.emit(ir.Comment("The step is whole, so its points can no longer see one another."))
            self._store(place, self.others)

    def write(self, place: Place, value: Value) -> None:
        pending = self._pending(place)
        self.builder.emit(ir.Assign(pending, or_zero(value, self.nest.type.dtype)))
        self.builder.emit(written("gather", place, self.nest.target, pending))

    def _pending(self, place: Place) -> ir.Item:
        flat: Expr = ZERO
        for index in self.others:
            flat = flat * self.accesses.extent(index) + place.indices[index]
        return self.builder.argument("pending", PENDING, "output", self.nest.type.dtype)[flat]

    def _store(self, place: Place, indices: list[str]) -> None:
        if not indices:
            return placed(self.accesses, place, lambda at: Dense.write(self, at, Value(self._pending(at))))
        var, accesses = self.builder.index(indices[0]), self.accesses
        with self.builder.block(ir.For(var, ZERO, accesses.extent(indices[0]), most=accesses.plan.extents[indices[0]])):
            return self._store(place.bound(indices[0], var), indices[1:])
