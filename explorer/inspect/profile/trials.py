"""Tries candidates: each is run within limits of time and memory, compared with the original, and raced against it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from explorer.errors import TensorError
from explorer.inspect import agreement, racing
from explorer.inspect.intake import size_of
from explorer.inspect.profile.records import Advice, Rejected
from explorer.inspect.profile.rewrites import Candidate
from explorer.inspect.profile.subjects import Subject
from explorer.runtime.launch import jobs
from explorer.runtime.runner import load
from explorer.storage import memory
from explorer.storage.packed import Operand

_LEAST_ROOM = 256 << 20  # bytes that any candidate may take
_PATIENCE = 0.2  # seconds that any candidate may run
_LIKELY, _GRACE = 0.3, 0.5  # a promise that earns a first try however late it is, and further tries for these seconds


class Trials:
    """The original takes `seconds`, and `size` bytes with its operands."""

    def __init__(self, subject: Subject, expected: Mapping[str, Operand], seconds: float, size: int) -> None:
        self.subject, self.expected, self.seconds = subject, expected, seconds
        self.room = min(max(_LEAST_ROOM, 2 * size), memory.free() / 2)
        self.won: list[tuple[Candidate, Advice]] = []
        self.rejected: list[Rejected] = []
        self.untried = 0

    def run(self, candidates: Sequence[Candidate], deadline: float, tell: Callable[[str], None]) -> list[Advice]:
        """The best first. Each thing gets one piece of advice at most."""
        longest = 0.0
        for rank, candidate in enumerate(candidates):
            if any(own.about == candidate.about for own, _ in self.won):
                continue
            began = racing.clock()
            needed = candidate.promise >= _LIKELY and not self.won and (not rank or began < deadline + _GRACE)
            if began + longest > deadline and not needed:
                self.untried += 1
                continue
            tell(f"trying rewrite {rank + 1} of {len(candidates)}")
            if isinstance(outcome := self.tried(candidate), str):
                self.rejected.append(Rejected(candidate.text, outcome))
            else:
                self.won.append((candidate, outcome))
            longest = (longest + racing.clock() - began) / 2
        self.won.sort(key=lambda found: -found[1].speedup)
        advice = [own for _, own in self.won]
        if len(advice) > 1 and racing.clock() < deadline + longest:
            tell("trying them together")
            both = self.tried(self._together([own for own, _ in self.won[:3]]))
            advice = [both] * (isinstance(both, Advice) and both.speedup > racing.GAIN * advice[0].speedup) + advice  # type: ignore[assignment]
        return advice

    def _together(self, candidates: list[Candidate]) -> Candidate:
        kept = [own for own in candidates if own.by_place][:1] + [own for own in candidates if not own.by_place]
        setup = "\n".join(dict.fromkeys(line for own in kept for line in own.setup.splitlines()))
        text = "Together: " + " ".join(own.text for own in kept)
        edits, drops = tuple(own.edit for own in kept), any(own.drops for own in kept)
        return Candidate(text, "", 1, lambda program: program.source, setup, drops=drops, then=edits)

    def tried(self, candidate: Candidate) -> Advice | str:
        """The advice, or why there is none."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self._tried(candidate)
        except TimeoutError:
            return "cut off, as far slower"
        except (MemoryError, memory.Shortage):
            return "cut off, as far larger"
        except TensorError as error:
            return "cut off, as far larger" if " of memory, and " in error.args[0] else "does not apply"
        except (SyntaxError, NameError, AttributeError, TypeError):  # A name or a fill does not suit Python.
            if not candidate.setup:
                raise
            return "does not apply"

    def _tried(self, candidate: Candidate) -> Advice | str:
        original, names = self.subject, dict(self.subject.names)
        with memory.capped(self.room):
            exec(candidate.setup, names)
        source = candidate.edit(original.program)
        for edit in candidate.then:
            source = edit(load(source, names).program)
        subject = replace(original, written=load(source, names), names=names)
        subject = replace(subject, outputs=()) if candidate.drops else subject
        with memory.capped(self.room):
            operands = subject.runner.operands(names)
        if (
            sum(size_of(cell.like) for cell in subject.runner.main.compiled(operands).tape.cells if cell.make)
            > self.room
        ):
            raise MemoryError
        del operands
        with jobs.limited(_PATIENCE + 2 * self.seconds), memory.capped(self.room):
            results = subject()
        with memory.capped(self.room):
            if not agreement.same({name: self.expected[name] for name in results}, results):
                return "gives another result"
        del results
        with jobs.limited(5 * (_PATIENCE + self.seconds)):
            if racing.timed(subject) > 2 * self.seconds < (seconds := racing.timed(subject)):
                return f"{seconds / self.seconds:.2g} times slower" if seconds < 99 * self.seconds else "far slower"
            outcome = racing.twice(original, subject)
        if not outcome.wins:
            return "slower" if outcome.speedup < 1 / racing.GAIN else "not faster by a fifth, twice"
        return Advice(candidate.text, source, candidate.setup, outcome.speedup, "--only-returned" * candidate.drops)
