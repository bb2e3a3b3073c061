"""A compiled nest as a task that runs without leaving C."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compiler.ir import polls, signature
from explorer.compiler.ir.signature import Data, Indices, Length, Own
from explorer.compiler.lower import totals, writers
from explorer.compiler.plan.nests import Point
from explorer.language.typing import typed
from explorer.runtime import stand_ins
from explorer.runtime.launch import chunks, intervals, rows
from explorer.runtime.launch.dense_results import DenseResult, PatternResult
from explorer.runtime.launch.entries import Entry
from explorer.runtime.launch.record import Launch
from explorer.runtime.launch.sparse_results import SparseResult
from explorer.runtime.machine import ops
from explorer.runtime.machine.cells import Cell, Part, Ref
from explorer.runtime.machine.ops import Blame, Group, Guide, Member, Python
from explorer.runtime.program import memory, pieces
from explorer.runtime.program.tasks import Task, Uses

_ROWS = 2**22  # of a small sparse result
_PARTIALS, _SHORT = 64, 1 << 14  # partial results at most, while they have this few entries
_TINY, _LINE, _PAGES = 8, 64, 1 << 16  # entries of a result that any group can share; bytes; bytes that come zeroed


def validation(matrix: Cell, ordered: bool = True, origin: int = 0, step: int = 0) -> Member:
    function, sizes = rows.validation(matrix.like, ordered, origin, step)
    parts = Part(1, "pos"), Part(1, "crd"), Part(1, "crd", True)
    buffers = tuple(Ref(matrix, part) for part in parts)
    return Member(function, Cell.constant(sizes), buffers, lambda *_: rows.Disorder(), name="validate")


def validating(matrix: Cell, grain: int) -> Task:
    """Of a whole borrowed matrix. It counts as writing it, so that no row is read before it is checked."""
    like = matrix.like
    length, work = like.levels[0].size, (len(like.values) + like.levels[0].size) / 4
    group = Group((validation(matrix),), length, chunks.count_in_c(work, grain, length), work, Guide(matrix))
    return Task(group, writes={matrix: like.format.modes[0]}, index="the rows")


@dataclass
class Nests:
    """`cells` holds what the statement's kernels read, by the names in their signatures."""

    cells: Mapping[str, Cell]
    guard: memory.Guard
    blame: Blame
    looped: bool
    slides: Mapping[typed.Parameter, Cell]  # the sizes that the run works out
    validated: set[Cell]

    def _work(self, launch: Launch) -> float:
        return launch.work({path.tensor: self.cells[path.tensor].like for path in launch.step.validations})

    def can_run(self, launch: Launch, like: Any) -> bool:
        """Whether the room for its result is known beforehand, or likely."""
        if not isinstance(launch.result, SparseResult):
            return True
        if self.looped and memory.is_vector(like):
            return launch.step.writer.kind != "collect"
        return launch.result.is_brief(self._work(launch)) and like.levels[0].size < _ROWS

    def task(self, launch: Launch, like: Any, starts_as_zeros: bool, in_python: Task) -> tuple[Task, Cell]:
        """And the cell of its result. `in_python` would make the same."""
        step, cells, task = launch.step, self.cells, Task(Group(()))
        nest = step.nest
        work, length = self._work(launch), self._length(launch, task)
        parts = launch.chunks(work, launch.length if isinstance(length, int) else 2**62)
        task.reads = self._uses(launch, nest.paths)
        self._prepare_inputs(launch, task)
        made = None
        if isinstance(launch.result, DenseResult):
            result, own, parts = self._dense(launch, launch.result, task, like, work, parts, starts_as_zeros)
        elif isinstance(launch.result, PatternResult):
            result, own = self._patterned(launch.result, task, like)
        elif like.ndim == 2:
            assert isinstance(in_python.main, Python)
            (result,), task.late = in_python.writes, set(in_python.reads)
            entries = min(sum(stand_ins.entries(cells[name].like) for name in launch.result.operands), int(work))
            own, made = pieces.in_pieces(task, result, parts, entries, self.guard, in_python.main.action)
        else:
            (result, own), parts = self._vector(launch, task, like), 1
            made = Ref(result, Part(0, "crd", True))
        if result not in task.finished:
            task.writes[result] = self._mode(launch, [nest.target.path])
        members, guide = [], None
        for (name, origin, stride, offset), ordered in launch.by_chunk:
            if cells[name] not in self.validated and not self.slides:
                members.append(validation(cells[name], ordered, origin, stride))
                task.places.append((offset, Ref(members[-1].sizes, offset=8 * rows.ORIGIN)))
        members.append(self._member(launch.entry, own, task)._replace(made=made))
        if launch.guide:
            guide = Guide(cells[launch.guide.tensor], Cell.constant(launch.guide.origin), launch.guide.step)
            task.places.append((launch.guide.offset, Ref(guide.origin)))
        task.main = Group(tuple(members), length, parts, work, guide)
        pieced = isinstance(launch.result, DenseResult) and launch.result.pieced
        if isinstance(nest.schedule.loop(nest.schedule.launch or ""), Point) and not (pieced or made or launch.span):
            task.index = nest.schedule.launch or ""
        task.is_scalar = not (nest.order or nest.paths or nest.target.path.axes)
        if pieced and parts > 1:
            self._carry(launch, task, result, own[signature.RESULT.role].cell)
        return task, result

    def _member(self, entry: Entry, own: Mapping[str, Ref], task: Task) -> Member:
        def ref(source: signature.Source) -> Ref:
            match source:
                case Own(role):
                    return ops.WATCH if source == polls.WATCH else own[role]
                case Data(name) if name in own:
                    return own[name]
                case Data(name) | Indices(name) | Length(Indices(name)):
                    task.reads.setdefault(self.cells[name], None)
            match source:
                case Indices(_, level, part) | Length(Indices(_, level, part)):
                    return Ref(self.cells[name], Part(level, part, isinstance(source, Length)))
            return Ref(self.cells[name])

        sizes = Cell.constant(list(entry.sizes))
        for place, argument in enumerate(entry.signature.sizes):
            if isinstance(argument.source, typed.Parameter):
                task.places.append((argument.source, slot := Ref(sizes, offset=8 * place)))
                if value := self.slides.get(argument.source):
                    task.before.insert(0, memory.copied(slot, value, value.like))
                    task.early.add(value)
        return Member(entry.function, sizes, tuple(ref(given.source) for given in entry.signature.buffers), self.blame)

    def _length(self, launch: Launch, task: Task) -> int | Cell:
        if launch.span is None:
            return launch.length
        length, known = Cell.constant(0), set(task.reads)
        task.before.append(Group((self._member(launch.span, {}, task)._replace(made=Ref(length)),)))
        task.early |= task.reads.keys() - known
        return length

    def _mode(self, launch: Launch, paths: list[typed.Path]) -> int | None:
        own = typed.Axis.plain(launch.step.nest.schedule.launch or "")
        return next((mode for mode in range(len(paths[0].axes)) if all(p.axes[mode] == own for p in paths)), None)

    def _uses(self, launch: Launch, paths: tuple[typed.Path, ...]) -> Uses:
        names = dict.fromkeys(path.tensor for path in paths)
        return {self.cells[name]: self._mode(launch, [p for p in paths if p.tensor == name]) for name in names}

    def _prepare_inputs(self, launch: Launch, task: Task) -> None:
        cells, step = dict(self.cells), launch.step
        for name in (*launch.beforehand, *(own.tensor for own, _ in launch.by_chunk if self.slides)):
            if cells[name] not in self.validated:
                task.before.insert(0, validating(cells[name], launch.grain).main)
                self.validated.add(cells[name])
        if (registers := step.registers) and registers.bounded:
            (term,), flag = typed.children(step.nest.expr), cells[signature.NO_NAN.name]
            read = {name: cell for name, cell in cells.items() if name[0] == "$" or name in registers.panels.values()}

            def rule_out_nan(frame: Any) -> None:
                values = {name: frame.held(cell) for name, cell in read.items()}
                frame.held(flag).fill(intervals.rules_out_nan(registers.panels, term, values))

            task.before.append(Python(rule_out_nan))
            task.early |= set(read.values())

    def _dense(
        self, launch: Launch, dense: DenseResult, task: Task, like: np.ndarray, work: float, parts: int, zeros: bool
    ) -> tuple[Cell, dict[str, Ref], int]:
        """Each part that may race adds into a partial result of its own, so the bits do not depend on the threads."""
        step, size, own = launch.step, like.size, {}
        if launch.pending is not None:
            own[signature.PENDING.name] = self._scratch(task, launch.pending, like.dtype)
        if step.nest.races:
            affordable = min(int(work // (4 * size + 1)), _PARTIALS if size <= _SHORT else 2)
            most = _PARTIALS if size <= _TINY else max(affordable, 2 * step.nest.schedule.parallel, 1)
            task.most_parts = (most if size <= _TINY else min(most, parts)) if step.has_partials else 1
            parts = min(parts, task.most_parts)
        copies = task.most_parts if step.has_partials else 1
        start = dense.held.type(0) if zeros else dense.start
        comes_zeroed = (
            start == 0 and not self.looped and like.nbytes >= _PAGES and copies == 1 and dense.held == like.dtype
        )
        result = self.cells[dense.name] if step.in_place else memory.array(dense.name, like, self.guard, comes_zeroed)
        if not launch.total or (copies == 1 and dense.held == like.dtype):
            written = Ref(result)
            if start is not None and not comes_zeroed:
                task.before.append(memory.filled(result, start, size, size))
        else:
            written = self._totalled(launch.total, task, result, dense.held, copies, start)
        if dense.updates and not (step.in_place or zeros):
            self._start_as_old(task, self.cells[dense.name], written.cell, like, dense.held)
        return result, own | {signature.RESULT.role: written}, parts

    def _totalled(self, total: Entry, task: Task, result: Cell, held: np.dtype, copies: int, start: Any) -> Ref:
        size, line = result.like.size, _LINE // held.itemsize
        pitch = -(-size // line) * line
        partials, parts = self._scratch(task, copies * pitch, held).cell, Cell.constant(1)
        task.parts = parts if copies > 1 else None  # Parts that do not race share one array.
        if start is not None:
            used = Cell.constant(0)
            task.before.append(ops.once("arithmetic", [ord("*")], used, parts, Cell.constant(pitch)))
            task.before.append(memory.filled(partials, start, used, copies * pitch * (size > _TINY)))
        own = {totals.PARTIALS: partials, totals.PARTS: parts, totals.PITCH: Cell.constant(pitch)}
        refs = {source.role: Ref(cell) for source, cell in (own | {signature.RESULT: result}).items()}
        task.after.append(memory.over(self._member(total, refs, task), size, 2 * copies * size * held.itemsize))
        task.finished.add(result)
        return Ref(partials, stride=pitch * held.itemsize * (copies > 1))

    def _start_as_old(self, task: Task, old: Cell, new: Cell, like: np.ndarray, held: np.dtype) -> None:
        task.early.add(old)
        if held == like.dtype and stand_ins.type_of(old.like) == stand_ins.type_of(like):
            task.before.append(memory.copied(new, old, like))
            return

        def convert(frame: Any) -> None:
            _laid_out(frame.held(new), like)[...] = frame.held(old)

        task.before.append(Python(convert))

    def _carry(self, launch: Launch, task: Task, result: Cell, written: Cell) -> None:
        group, dense = task.main, launch.result
        assert isinstance(group, Group) and isinstance(dense, DenseResult)

        def carry(frame: Any) -> None:
            length = group.length if isinstance(group.length, int) else int(frame.held(group.length))
            own = group.guide
            guide = own and (frame.held(own.cell), int(frame.held(own.origin)), own.step)
            cuts = chunks.cuts(max(min(group.parts, length), 1), length, guide)
            dense.carry(_laid_out(frame.held(written), result.like), cuts)

        task.after.insert(0, Python(carry))

    def _patterned(self, pattern: PatternResult, task: Task, like: Any) -> tuple[Cell, dict[str, Ref]]:
        result, source, guard = Cell(pattern.name, like), self.cells[pattern.source], self.guard

        def allocate(frame: Any) -> None:
            frame.store(result, made := guard(lambda: pattern.allocated(frame.held(source)))())
            frame.notes[id(made.levels)] = made.levels

        task.before.append(Python(allocate))
        return result, {signature.RESULT.role: Ref(result)}

    def _vector(self, launch: Launch, task: Task, like: Any) -> tuple[Cell, dict[str, Ref]]:
        """The kernel leaves its workspace clean, so that is set up once."""
        result, size, accumulator = (
            memory.vector(launch.step.name, like, self.guard),
            like.shape[0],
            launch.step.accumulator,
        )
        own = {writers.ENTRIES: Ref(result), writers.column(0): Ref(result, Part(0, "crd"))}
        own[writers.CAPACITY] = Ref(Cell.constant(size + 1))
        if accumulator:
            start, held = accumulator.identity, accumulator.held
            for source, make in (
                (writers.WORKSPACE, lambda: np.full(size, start) if start else np.zeros(size, held)),
                (writers.MARKS, lambda: np.zeros(size, bool)),
                (writers.ROW, lambda: np.empty(2 * size + 32, like.index_dtype)),
            ):
                own[source] = Ref(memory.holding(source.role, self.guard(make)))
        ends = Ref(result, Part(0, "pos")), Ref(result, Part(0, "crd", True))
        task.after.append(ops.once("close_vector", [like.index_dtype.itemsize], *ends))
        return result, {source.role: ref for source, ref in own.items()}

    def _scratch(self, task: Task, length: int, dtype: Any) -> Ref:
        task.own.add(cell := memory.scratch("scratch", length, dtype, self.guard))
        return Ref(cell)


def _laid_out(array: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The start of an array's memory, with the shape and the mode order of another."""
    strides = [stride // like.itemsize * array.itemsize for stride in like.strides]
    return np.lib.stride_tricks.as_strided(array, like.shape, strides)
