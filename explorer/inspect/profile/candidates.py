"""Rewrites that may be faster, from the plan and the counts. None is shown before `trials.py` has tried it."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np

from explorer.compiler.plan.steps import Copy, Loops
from explorer.inspect import edits, text
from explorer.inspect.profile import labels, limits, looks, parts, rewrites
from explorer.inspect.profile.labels import Label
from explorer.inspect.profile.records import Step
from explorer.inspect.profile.rewrites import Candidate
from explorer.inspect.profile.subjects import Subject
from explorer.language import syntax
from explorer.storage.packed import Operand, Packed, format_of

_WORTH = 0.15  # of the call: with less at stake, nothing could win by a fifth


class Finder:
    def __init__(self, subject: Subject, steps: Mapping[Label, Step], tensors: Mapping[str, Operand]) -> None:
        """`tensors` has what the program stores."""
        self.subject, self.program, self.steps, self.results = subject, subject.program, steps, tensors
        self.operands = {
            name: own for name, own in subject.runner.operands(subject.names).items() if getattr(own, "ndim", 0)
        }
        self.total = max(sum(step.seconds for step in steps.values()), 1e-12)

    def all(self) -> list[Candidate]:
        """The most promising first."""
        found = [*self._hoisted(), *self._dropped(), *self._lookups(), *self._operands(), *self._results()]
        for label, step in self.steps.items():
            place, share = self.subject.place_of(label), self._share(lambda own: own.statement == label.statement)  # noqa: B023
            if place is None or not label.prepared or share < _WORTH:
                continue
            found += self._copies(label, step.seconds / self.total)
            if isinstance(label.step, Loops) and step._counts:
                wasteful = limits.is_wasteful(step._counts)
                found += rewrites.guards(self.program, label.prepared, step.seconds / self.total) if wasteful else ()
                found += rewrites.schedules(self.program, label.prepared, label.step, place, share, step._counts)
        ranked = sorted(found, key=lambda own: -own.promise)
        distinct = {(own.edit(self.program), own.setup, own.drops): own for own in reversed(ranked)}
        return [own for own in ranked if own in distinct.values()]

    def _share(self, test: Callable[[Label], Any]) -> float:
        return sum(step.seconds for label, step in self.steps.items() if test(label)) / self.total

    def _touching(self, name: str) -> float:
        """The share of the steps that make or read it, with the statements that those belong to."""
        return self._share(lambda own: own.tensor == name or (own.prepared and name in own.prepared.statement.reads))

    # Operands

    def _fresh(self, name: str, hint: str) -> str:
        """A name that the program assigns has to stay. Any other is left as the caller has it."""
        if name in self.program.targets:
            return name
        stem, taken = f"{name}_{''.join(filter(str.isalnum, hint))}", re.findall(r"\w+", self.program.source)
        names = (stem + str(number) * (number > 1) for number in count(1))
        return next(own for own in names if own not in taken and own not in self.subject.names)

    def _converted(self, name: str, format: str, why: str, promise: float, fill: str = "") -> Candidate:
        new, line = self._fresh(name, format), next((own for own in self.program.fills if own.name == name), None)
        fill = fill or (line.value.span.text if line else "")
        given = f", fill_value={looks.in_python(fill)}" if fill else ""

        def edit(program: syntax.Program) -> str:
            own = any(directive.name == name for directive in program.formats)
            source = edits.with_format(program, name, format * (new == name)) if own else program.source
            return edits.renamed(source, name, new)

        setup = f'import explorer\n{new} = explorer.Tensor({name}, "{format}"{given})'
        return Candidate(why, name, promise, edit, setup)

    def _hoisted(self) -> Iterator[Candidate]:
        for name, operand in self.operands.items():
            format = str(format_of(operand))  # type: ignore[arg-type]
            copying = self._share(lambda own: own.kind == "conversion" and own.tensor == name)  # noqa: B023
            checking = self._share(lambda own: own.kind in ("validation", "fixed") and own.tensor == name)  # noqa: B023
            if copying + checking >= _WORTH * (not copying):
                better = "csr" if format == "coo" and getattr(operand, "ndim", 0) == 2 else format
                saved = "copies" if copying else "has to look at"
                why = f"Convert {name} to {better} once, so that no call {saved} it."
                yield self._converted(name, better, why, 1.5 * (copying + checking))

    def _operands(self) -> Iterator[Candidate]:
        wasteful = [own for own, step in self.steps.items() if step._counts and limits.is_wasteful(step._counts)]
        for name, operand in self.operands.items():
            # Its zeros may be what later statements waste their time on too, and earlier ones compute for nothing.
            spreads = any(own.prepared and name in own.prepared.statement.reads for own in wasteful)
            if (share := 1.0 if spreads else self._touching(name)) < _WORTH:
                continue
            for own in looks.for_operand(operand, self._jumps(name)):
                stored = {"s": "a sparse vector"}.get(own.format, own.format) + f" with a fill of {own.fill}" * bool(
                    own.fill
                )
                why = f"Store {name} as {stored}: {own.reason}."
                yield self._converted(name, own.format, why, share * own.promise, own.fill)
            given, wide = self.subject.names[name], isinstance(operand, Packed) and operand.index_dtype == np.int64
            if wide and getattr(given, "format", "") in ("csr", "csc") and max(*given.shape, given.nnz) < 2**31:
                new, parts = (
                    self._fresh(name, "narrow"),
                    (f'{name}.{part}.astype("int32")' for part in ("indices", "indptr")),
                )
                yield Candidate(
                    f"Give {name} 32-bit indices, which are half as many bytes to read.",
                    name,
                    share * 0.25,
                    lambda program, name=name, new=new: edits.renamed(program.source, name, new),  # type: ignore[misc]
                    f"{new} = type({name})(({name}.data, {', '.join(parts)}), {name}.shape)",
                )

    def _lookups(self) -> Iterator[Candidate]:
        """A program is planned for a long index set at every call, and only once for a lookup."""
        nodes = (node for statement in self.program.statements for node in syntax.walk(statement.expr))
        sets = [
            (n, n.members.name) for n in nodes if isinstance(n, syntax.IndexSet) and isinstance(n.members, syntax.Name)
        ]
        if sets and (share := self._share(lambda own: own == labels.planning([own.tensor]))) >= _WORTH:
            changes = [(own.span.start, own.span.end, f"{name}({own.index.name})") for own, name in sets]
            why = f"Write the lookup `{changes[0][2]}` for the index set `{sets[0][0].span.text}`, to plan only once."
            yield Candidate(why, "index sets", 1.5 * share, lambda p: text.changed(p.source, changes), by_place=True)

    def _jumps(self, name: str) -> float:
        """The share of its lines that the nests reach by a jump."""
        found = [
            own for step in self.steps.values() if step._counts for own in step._counts.traffic if own.tensor == name
        ]
        return sum(own.jumps for own in found) / max(sum(own.lines for own in found), 1)

    def _copies(self, label: Label, share: float) -> Iterator[Candidate]:
        """What the plan copies into another order could be in that order from the start."""
        if not isinstance(step := label.step, Copy) or not label.prepared:
            return
        name, format, statement = step.source, str(step.format), label.prepared.statement
        if step is label.prepared.plan.steps[-1]:
            made, result = str(label.prepared.plan.types[name].format), statement.target.name
            yield self._formatted(result, made, "", "the loops produce it in that order", 1.3 * share)
        elif name in self.operands and name not in self.program.targets:
            whole = self._converted(name, format, f"Store {name} as {format}, so that no call copies it.", 1.3 * share)
            uses = [own for own in syntax.walk(statement.expr) if isinstance(own, syntax.Access) and own.name == name]
            yield whole
            nodes = (node for own in self.program.statements for node in syntax.walk(own))
            often = sum(isinstance(node, syntax.Access) and node.name == name for node in nodes) > 1
            for use in uses[:3] if often else ():
                yield Candidate(
                    f"Keep a second copy of {name} as {format} for {use.span.text}, so that no call makes one.",
                    name,
                    1.35 * share,
                    lambda p, at=use.span.start: edits.renamed(p.source, name, self._fresh(name, format), [at]),  # type: ignore[misc]
                    whole.setup,
                    by_place=True,
                )

    # Results

    def _formatted(self, name: str, format: str, fill: str, reason: str, promise: float) -> Candidate:
        def edit(program: syntax.Program) -> str:
            return f"fill {name}: {fill}\n" * bool(fill) + edits.with_format(program, name, format)

        lines = f"`format {name}: {format}`" + f" and `fill {name}: {fill}`" * bool(fill)
        return Candidate(f"Store {name} with {lines}: {reason}.", name, promise, edit)

    def _results(self) -> Iterator[Candidate]:
        for name, result in self.results.items():
            if name not in self.operands and (share := self._touching(name)) >= _WORTH:
                for own in looks.for_result(result, self._jumps(name)):
                    yield self._formatted(name, own.format, own.fill, own.reason, share * own.promise)

    def _dropped(self) -> Iterator[Candidate]:
        """A result that nobody asks for can be left out, or computed inside its reader."""
        others = [name for name in self.subject.outputs if name not in self.program.outputs]
        if others and not isinstance(self.subject.part, parts.Rows):
            kept, line = ", ".join(self.program.outputs), f"return {self.program.outputs[0]}"
            yield Candidate(
                f"If only {kept} is needed, assign no more, with `--only-returned`. The rest then need not be stored.",
                "the results",
                0.6 * self._share(lambda own: own.tensor in others),
                lambda program: program.source if program.returns else text.with_line(program.source, line),
                drops=True,
            )
