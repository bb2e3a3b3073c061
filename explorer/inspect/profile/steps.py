"""The steps of a call, with their times from calls that have clocks in them and their counts from one that counts."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from explorer.compiler.plan.steps import Loops
from explorer.inspect import racing
from explorer.inspect.profile import accounts, counting, labels
from explorer.inspect.profile.accounts import Spent
from explorer.inspect.profile.labels import Label
from explorer.inspect.profile.meters import Meter
from explorer.inspect.profile.records import Counts, Step, Traffic
from explorer.inspect.profile.subjects import Subject
from explorer.language.typing import typed

_TIMING = 0.3  # seconds
_HANDING = 1e-4  # seconds, within which handing results back is a fixed cost
_SLIGHT = 0.005  # of the call: a lesser step of the runtime's own goes with the fixed cost


def measured(subject: Subject, call: racing.Call, tell: Callable[[str], None]) -> dict[Label, Step]:
    """Their times add up to the median of `call`, which is timed in turn with the calls that have clocks."""
    tell("timing the steps")
    calls: list[dict[Label, Spent]] = []
    if racing.timed(call) < _TIMING / 10:  # It takes a third call to be on the short way in.
        call(), call()
    plain, _ = racing.race([call, lambda: calls.append(subject.meter.call(subject.names))], _TIMING)
    tell("counting")
    (counter := Meter(subject.runner, counts=True)).call(subject.names)
    found = {label: _step(label, [own[label] for own in calls if label in own], counter) for label in calls[-1]}
    runs = {(label.statement, id(label.step)): step._runs for label, step in found.items() if label.kind == "nest"}
    for label, step in found.items():  # What surrounds a nest may have several marks in each of its runs.
        found[label] = replace(step, _runs=runs.get((label.statement, id(label.step)), step._runs))
    return _adding_up(found, statistics.median(plain))


def _step(label: Label, calls: list[Spent], counter: Meter) -> Step:
    seconds, last = statistics.median(own.seconds for own in calls), calls[-1]
    step = Step(label.text, seconds, counter.bytes[label], label.kind, last.runs, _tensor=label.tensor)
    if label.kind != "nest" or not isinstance(label.step, Loops):
        return step
    width = max(len(own.busy) for own in calls)
    shares = [
        np.pad(np.sort(own.busy)[::-1] / own.busy.sum(), (0, width - len(own.busy))) for own in calls if own.busy.any()
    ]
    threads = np.median(shares, axis=0) if shares else np.eye(1, width)[0]
    size = max(node.dtype.itemsize // (1 + (node.dtype.kind == "c")) for node in typed.walk(label.step.nest.expr))
    counts = _counts(counter.tallies[label])
    return replace(
        step,
        _counts=counts,
        _threads=tuple((threads / threads.sum()).tolist()),
        _fused=last.fused,
        _itemsize=size,
        _writer=label.step.writer.kind,
    )


def _counts(tallies: Mapping[counting.Counted, list[np.ndarray]]) -> Counts | None:
    """A statement that is planned when it is reached may have run several kernels. One with no loops has no counts."""
    total, heaviest, traffic = np.zeros(counting.ARRAYS, np.int64), 0, list[Traffic]()
    for own, rows in tallies.items():
        row = accounts.merged(own, rows)
        total, heaviest = total + row[: counting.ARRAYS], max(heaviest, int(row[counting.HEAVIEST]))
        arrays = row[counting.ARRAYS : own.tags].reshape(-1, counting.WORDS).tolist()
        for name, (misses, jumps, below, high) in zip(own.arrays, arrays, strict=True):
            span = (high - (counting.FAR - below) + 1) * counting.LINE
            traffic += [Traffic(name, span, misses, jumps)] * bool(misses)
    if not any(own.has_loops for own in tallies):
        return None
    visited, outer, _, useful, idle, searches, operations, calls = total.tolist()
    return Counts(visited, useful, idle, outer, searches, operations, calls, heaviest, tuple(traffic))


def _adding_up(steps: dict[Label, Step], seconds: float) -> dict[Label, Step]:
    """A call with clocks takes the long way in, so its fixed cost counts only if the plain call has room for it."""
    total = sum(step.seconds for step in steps.values())
    around = (labels.FIXED, labels.RETURNED)
    slight = {
        label
        for label, step in steps.items()
        if (label.kind in ("fixed", "memory", "assembly") or (label.kind == "validation" and label.step))
        and step.seconds < _SLIGHT * total
        and not step.bytes
    }
    outer = sum(steps[label].seconds for label in around)
    share = min(max(seconds - (total - outer), min(outer, 3e-6, seconds / 2)) / max(outer, 1e-12), 1)
    steps = steps | {label: replace(steps[label], seconds=steps[label].seconds * share) for label in around}
    slight |= {labels.RETURNED} if steps[labels.RETURNED].seconds < _HANDING else set()
    fixed = sum(steps[label].seconds for label in slight | {labels.FIXED})
    kept = {label: step for label, step in steps.items() if label not in slight or label == labels.FIXED}
    kept[labels.FIXED] = replace(steps[labels.FIXED], seconds=fixed, _runs=1)
    scale = seconds / max(sum(step.seconds for step in kept.values()), 1e-12)
    return {label: replace(step, seconds=step.seconds * scale) for label, step in kept.items()}
