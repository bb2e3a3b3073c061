"""Runs the kernels that were compiled with probes, and puts their logs together as a walk."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.compiler import ir
from explorer.compiler.c import printer
from explorer.compiler.plan.steps import Copy, Loops, Selection, Step
from explorer.inspect import stages, stretches
from explorer.inspect.events import Decoder
from explorer.inspect.log import Log, Run
from explorer.inspect.records import Event, Execution, Remark, Stage, Stretch, Walk
from explorer.runtime.kernels import Kernels
from explorer.runtime.prepared import Observer, Prepared

KINDS = ("read", "write", "skip", "seek", "stop", "enter", "merge", "gather")
_WORDS = 1 << 21  # that the log of the first long nest may hold; later ones get less
_locks = [threading.Lock()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _locks.append(threading.Lock()))


def exclusive() -> threading.Lock:
    """A traced library keeps its log in a static variable, so one trace runs at a time."""
    return _locks[-1]


class _Traced(NamedTuple):
    log: Log
    resumed: list[Run] | None  # the steps from the walk's start, if this nest has such an iteration

    @property
    def available(self) -> int:
        return int(self.log.counts.sum()) if self.resumed is None else sum(map(len, self.resumed))

    def kept(self, share: int) -> list[Run]:
        if self.resumed is None:
            return stretches.spread(self.log, share)
        return [run.part(0, share) for run in self.resumed if share]


class Tracer:
    def __init__(self, max_events: int, start: int) -> None:
        self.room, self.start = max_events, start
        self.done: list[stages.Done] = []
        self.nests: list[_Traced] = []

    def observer(self, number: int, prepared: Prepared, remarks: Sequence[tuple[Remark, ...]], again: bool) -> Observer:
        """When a statement comes `again`, its hoisted steps only supply their values, as they did not run."""
        steps = iter(remarks)

        def observe(step: Step, values: dict[Any, Any], make: Callable[..., Any]) -> Any:
            own, nests = next(steps), len(self.nests)
            if isinstance(step, Loops):
                result = self._traced(list(prepared.kernels.source(True).probes), lambda log: make(values, log))
            else:
                result = make(values)
            if again and any(remark.kind == "hoisted" for remark in own):
                del self.nests[nests:]
            else:
                self.done.append(stages.Done(number, prepared, step, dict(values), result, own))
            return result

        return observe

    def _traced(self, probes: list[ir.Probe], make: Callable[[Log], Any]) -> Any:
        log = Log(probes, self.room, _WORDS // (1 + sum(nest.available > self.room for nest in self.nests)))
        result, resumed = make(log), None
        log.close()
        if 0 < self.start < log.cuts[-1]:
            make(replay := Log(probes, self.room, start=self.start))
            replay.close()
            resumed = stretches.resumed(log, replay, self.start not in log.cuts)
        self.nests.append(_Traced(log, resumed))
        return result

    def walk(self, execution: Execution, files: Sequence[Kernels], source: printer.Source) -> Walk:
        spans = dict(zip((id(function) for own in files for function in own.functions), source.lines, strict=True))
        lines = {id(nest.step): spans[id(nest.function)] for own in files for nest in own.lowered}
        shares = stretches.shares([nest.available for nest in self.nests], self.room)
        nests = zip(self.nests, shares, strict=True)
        found: list[Stage] = []
        events: list[Event] = []
        kept: list[Stretch] = []
        for done in self.done:
            if isinstance(done.step, Copy | Selection):
                found.append(stages.of_copy(done, done.step))
            elif isinstance(done.step, Loops):
                (nest, share), number = next(nests), len(found)
                log = nest.log
                found.append(
                    stages.of_nest(done, done.step, lines[id(done.step)], log.cuts, _by_kind(log.probes, log.counts))
                )
                decoder = Decoder(found[-1], number, done.step.nest.loads, log.probes, source.probes)
                for run in nest.kept(share):
                    events += decoder.events(run.rows, run.chunks.tolist())
                    kept.append(Stretch(number, len(run), _by_kind(log.probes, run.before)))
        counts = dict.fromkeys(KINDS, 0) | dict(sum((Counter(stage.counts) for stage in found), Counter()))
        start = self.start if any(nest.resumed is not None for nest in self.nests) else 0
        return Walk(execution, tuple(found), tuple(events), counts, sum(counts.values()) > len(events), start, (*kept,))


def _by_kind(probes: Sequence[ir.Probe], counts: np.ndarray) -> dict[str, int]:
    totals = dict.fromkeys(KINDS, 0)
    for probe, amount in zip(probes, counts.tolist(), strict=True):
        totals[probe.kind] += amount
    return totals
