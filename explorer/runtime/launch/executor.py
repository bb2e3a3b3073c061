"""Runs a launch on the operands of one call, whatever the format of its result."""

import numpy as np

from explorer.compiler.ir.signature import NO_NAN, PENDING
from explorer.language.typing import typed
from explorer.runtime.launch import chunks, intervals, jobs, rows
from explorer.runtime.launch.call import Call, Recorder
from explorer.runtime.launch.entries import OFFSETS, Values
from explorer.runtime.launch.jobs import Job
from explorer.runtime.launch.record import Launch
from explorer.storage.packed import Operand, dense_array


def execute(launch: Launch, values: Values, recorder: Recorder | None = None) -> Operand:
    """Tensors that get validated whole are put back into `values`. Raises `Disorder`, `Fault`, `NegativePower`."""
    if offsets := values.get(OFFSETS):
        launch = launch.moved(offsets)
    for name in launch.beforehand:
        if not values[name].checked:
            values[name] = rows.validated(values[name])
    walked = [
        (values[n], origin, step, ordered) for (n, origin, step, _), ordered in launch.by_chunk if not values[n].checked
    ]
    if (registers := launch.step.registers) and registers.bounded:
        (term,) = typed.children(launch.step.nest.expr)
        values[NO_NAN.name] = np.array(intervals.rules_out_nan(registers.panels, term, values))
    if launch.pending is not None:
        values[PENDING.name] = dense_array((launch.pending,), launch.step.nest.type.dtype, (0,), zeroed=False)
    work = launch.work(values)
    cuts = _cuts(launch, values, work, recorder)
    instant = launch.instant and len(cuts) == 2 and not recorder
    job = jobs.instant() if instant else Job(launch.result.name, len(cuts) - 1)
    return launch.result.made(Call(launch.entry, values, walked, recorder), cuts, work, job)


def _cuts(launch: Launch, values: Values, work: float, recorder: Recorder | None) -> list[int]:
    schedule, length = launch.step.nest.schedule, launch.length
    if work < 2 * launch.grain and not (launch.span or schedule.parallel or recorder):
        return [0, length]
    if span := launch.span:
        call = Call(span, values, (), recorder)
        length = Job(launch.result.name, 1).alone(lambda watch: span.function(span.sizes, call.buffers(watch), 0, 0))
    guide = launch.guide and (values[launch.guide.tensor], launch.guide.origin, launch.guide.step)
    cuts = chunks.cuts(launch.chunks(work, length), length, guide)
    return recorder.divided(cuts if schedule.launch else [0, 0]) if recorder else cuts
