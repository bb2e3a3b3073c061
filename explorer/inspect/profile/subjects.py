"""What is profiled: a program with the caller's names, or as much of it as runs in a moment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from explorer.compiler.plan.steps import Loops
from explorer.errors import TensorError
from explorer.inspect import racing
from explorer.inspect.profile import parts
from explorer.inspect.profile.labels import Label
from explorer.inspect.profile.meters import Meter
from explorer.language import syntax
from explorer.runtime.launch import jobs
from explorer.runtime.runner import Runner
from explorer.storage.packed import Operand

_ATTEMPTS, _TURNS = 4, 80


@dataclass(frozen=True)
class Subject:
    """`outputs` take the place of the program's own, if there are any."""

    written: Runner
    names: Mapping[str, Any]
    outputs: Sequence[str] = ()
    part: parts.Part | None = None

    @property
    def program(self) -> syntax.Program:
        return self.written.program

    @cached_property
    def runner(self) -> Runner:
        program = self.program
        if self.outputs and set(self.outputs) != set(program.outputs):
            span = program.statements[-1].span
            program = replace(program, returns=tuple(syntax.Name(name, span) for name in self.outputs))
        program = self.part.of(program) if self.part else program
        return self.written if program is self.program else Runner(program)

    @cached_property
    def meter(self) -> Meter:
        return Meter(self.runner, counts=False)

    def __call__(self) -> dict[str, Operand]:
        return self.runner.run(self.names)

    def place_of(self, label: Label) -> int | None:
        """Of the statement that a step belongs to."""
        return next((at for at, own in enumerate(self.program.statements) if own.span == label.statement), None)


def brief(whole: Subject, longest: float, tell: Callable[[str], None]) -> Subject:
    """The subject if a call takes at most so many seconds. Otherwise a part of it, if it has one that does."""
    slowest = _overrun(whole, longest)
    for _ in range(_ATTEMPTS if slowest else 0):
        tell("finding a part that is short enough")
        culprit, runs = slowest or (None, 0)
        if culprit and culprit.kind == "fixed":
            return _many_turns(whole, culprit)
        for part in _parts(whole, culprit, runs) if culprit else ():
            with suppress(TensorError):  # Not every index can be narrowed.
                found, slowest = _fitted(whole, part, longest)
                if found:
                    return found
                if slowest and whole.place_of(slowest[0]) != part.place:
                    break
        else:
            break
    return whole


def _overrun(subject: Subject, longest: float) -> tuple[Label, int] | None:
    """If a call has to be stopped, the statement's step that has taken longest, and how often that has begun."""
    meter = subject.meter
    for _ in range(2):  # The first time may go on compiling.
        try:
            with jobs.limited(longest):
                meter.call(subject.names)
                return None
        except TimeoutError:
            spent = meter.stopped()
            label = max(spent, key=lambda own: spent[own].seconds)
            if label.kind != "fixed" or not label.statement:
                break
    else:
        return label, spent[label].runs
    nests = [own for own in spent if own.kind == "nest"]
    label = max(nests, key=lambda own: spent[own].seconds, default=label)
    return label, spent[label].runs


def _many_turns(whole: Subject, label: Label) -> Subject:
    """For a loop that is slow in Python. A few turns would find their plans remembered, as the whole does not."""
    place = whole.place_of(label)
    if place is not None and (loop := parts.loop_around(whole.program, place)):
        turns = parts.turns_of(loop, whole.written.operands(whole.names))
        return replace(whole, part=parts.Turns(place, _TURNS, turns)) if turns > _TURNS else whole
    return whole


def _parts(whole: Subject, label: Label, runs: int) -> Iterator[parts.Part]:
    if (place := whole.place_of(label)) is None or not (label.prepared and isinstance(label.step, Loops)):
        return
    if (loop := parts.loop_around(whole.program, place)) and runs > 1:
        turns = parts.turns_of(loop, whole.written.operands(whole.names))
        yield parts.Turns(place, 1, turns)
    extents = label.prepared.binding.extents
    for index in label.step.nest.order:
        if extents.get(index, 0) >= 16:
            yield parts.Rows(place, max(extents[index] // 256, 1), extents[index], index)


def _fitted(whole: Subject, part: parts.Part, longest: float) -> tuple[Subject | None, tuple[Label, int] | None]:
    """A part of this kind that takes a fair share of the time allowed, or else what kept it from that."""
    found, slowest = None, None
    for _ in range(_ATTEMPTS + 2 * isinstance(part, parts.Turns)):
        subject = replace(whole, part=part)
        if slowest := _overrun(subject, longest):
            if found or part.kept == 1 or whole.place_of(slowest[0]) != part.place:
                break
            part = replace(part, kept=max(part.kept // 64, 1))
            continue
        found, seconds = subject, racing.timed(subject)
        wanted = int(part.kept * min(longest / 8 / max(seconds, 1e-9), 64))
        if (kept := min(max(wanted, 2), part.whole // 2 or wanted)) < 2 * part.kept:
            break
        part = replace(part, kept=kept)
    return found, slowest
