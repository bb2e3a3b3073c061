"""The C expression of each size that a statement's kernels take, and the checks that their typing needs."""

from collections.abc import Iterator

from explorer.export.extents import Extents
from explorer.export.numbers import points, product
from explorer.export.text import array
from explorer.language import syntax
from explorer.language.functions import REDUCERS, STATISTICS
from explorer.language.typing import renaming, sums, typed
from explorer.language.typing.bounds import FAR
from explorer.language.typing.typed import INT64
from explorer.language.typing.uses import uses_of


class Sizes(Extents):
    """All that the kernels of a statement take: extents, parameters and index sets."""

    def settle(self, statement: syntax.Statement) -> None:
        statement, numbers = sums.separate(statement), self.numbers
        exists = statement.updates or bool(statement.sweeps)
        used = uses_of(statement, numbers.scope, lambda access: access is statement.target and not exists)
        self.infer(statement, used)
        for use in used:
            self.verify(use)
        self._twins()
        self._reductions(sums.explicit(statement))
        self.parameters: dict[typed.Parameter, str] = {}
        self.lookups: dict[str, str] = {}
        accesses = {node.span: node for node in syntax.walk(statement) if isinstance(node, syntax.Access)}
        for node in self._nodes():
            if isinstance(node, typed.Load) and node.span:
                for mode, axis in enumerate(node.path.axes):
                    self._axis(accesses[node.span], mode, axis)
            elif isinstance(node, typed.Apply) and node.bound:
                self._bound(node.bound)
        if exists and statement.operator in ("=", "*="):
            self._refuse_repeats()
        if statement.sweeps:
            self._overlaps()
        target = statement.target
        kept = ", ".join(numbers.size(target.name, mode) for mode in range(len(target.subscripts) * exists))
        self.result = kept or self.shape(target)

    def number(self, size: typed.Size) -> str:
        return self.numbers.unit.literal(size, INT64) if isinstance(size, int) else self.parameters[size]

    def _nodes(self) -> Iterator[typed.Expr]:
        statement = self.binding.statement
        return (node for root in (statement.target, statement.expr) for node in typed.walk(root))

    def _twins(self) -> None:
        """The typing adds indices with the extents of others, each under the first name that was free."""
        earlier: dict[str, int] = {}
        for index, extent in self.binding.extents.items():
            if index not in self.of:
                (self.of[index],) = {
                    self.of[other]
                    for other, own in earlier.items()
                    if own == extent and renaming.twin(other, dict(earlier)) == index
                }
            earlier[index] = extent

    def _reductions(self, expr: syntax.Expr) -> None:
        """Over no points most are typed as a number, and a maximum has no value."""
        for node in (node for node in syntax.walk(expr) if isinstance(node, syntax.Reduce)):
            extents, text = [self.of[index.name] for index in node.indices], f"the {node.reducer}"
            if node.reducer in STATISTICS:
                self.numbers.counts[node.span] = f"({points(extents)})"
            if node.reducer in REDUCERS and REDUCERS[node.reducer].selects:
                self.block.require(" && ".join(extents), "BAD_SHAPE", f"{text} is over no entries")
            elif node.reducer not in ("sum", "any"):
                full = all(self.binding.extents[index.name] for index in node.indices)
                condition = " && ".join(extents) if full else f"!({' && '.join(extents)})"
                self.assume(condition, f"{text} is over {'some' if full else 'no'} entries")

    def _axis(self, access: syntax.Access, mode: int, axis: typed.Axis) -> None:
        subscript, steps, integer = access.subscripts[mode], [step for _, step in axis.terms], self.numbers.integer
        found: list[tuple[typed.Size | None, str]] = []
        match subscript:
            case syntax.Lookup() if axis.computed:
                found = [(axis.computed.size, self.numbers.size(access.name, mode))]
            case syntax.Window():
                own = self.given[subscript.span]
                found = [(axis.offset, f"{own}.start"), (axis.end, f"{own}.stop"), (steps[0], f"{own}.step")]
            case syntax.IndexSet() if axis.lookup:
                self.lookups[axis.lookup] = self.given[subscript.span]
            case syntax.Fixed():
                found = [(axis.offset, self.given[subscript.span])]
            case syntax.Affine(terms, offset):
                given = (integer(step) for step, _ in terms if self.numbers.scope.integer(step))
                found = [(axis.offset, integer(offset)), *zip(steps, given, strict=True)]
            case syntax.Group():
                extents = [self.of[index] for index in axis.indices]
                found = [(step, f"at_least_one({product(extents[k + 1 :])})") for k, step in enumerate(steps)]
        self.parameters |= {size: value for size, value in found if isinstance(size, typed.Parameter)}

    def _bound(self, bound: typed.Bound) -> None:
        """The kernel solves a comparison for an index, which needs the signs of its steps and no overflow."""
        for size in (bound.start, bound.stop, *(step for _, step in bound.terms)):
            if isinstance(size, typed.Parameter) and size not in self.parameters:
                self.parameters[size] = self.block.constant("int64_t", size.hint, self.numbers.integer(size.formula))
        for index, step in bound.terms:
            if isinstance(step, typed.Parameter):
                condition, word = ("< 0", "falls") if step.negative else ("> 0", "rises")
                self.assume(f"{self.number(step)} {condition}", f"a compared value {word} with {index}")
        terms = [f"fabs((double){self.number(step)}) * {self.of[index]}" for index, step in bound.terms]
        terms += [f"fabs((double){self.number(end)})" for end in (bound.start, bound.stop) if end]
        self.block.require(f"{' + '.join(terms)} < 0x1p{FAR.bit_length() - 1}", "BAD_NUMBER", "a comparison overflows")

    def _refuse_repeats(self) -> None:
        path = self.binding.statement.target.path
        for index in path.indices:
            axes = [axis for axis in path.axes if index in axis.indices]
            if len(sets := [f"&{self.lookups[axis.lookup]}" for axis in axes if axis.lookup]) == len(axes):
                self.block.line(f"require_distinct(run, {len(sets)}, {array('const tensor *', sets)});")

    def _overlaps(self) -> None:
        """Which points of a sweep may read what others write rests on which steps and offsets are equal."""
        values, target = self.binding.parameters, self.binding.statement.target.path
        reads = (node.path for node in self._nodes() if isinstance(node, typed.Load) and node.after)
        pairs = (pair for read in reads for pair in zip(target.axes, read.axes, strict=True))
        conditions = {}
        for own, other in pairs:
            if len(own.terms) == 1 and own.indices == other.indices and not (own.opaque or other.opaque):
                for sizes in ((own.terms[0][1], other.terms[0][1]), (own.offset, other.offset)):
                    left, right = map(self.number, sizes)
                    if left != right and not all(isinstance(size, int) for size in sizes):
                        same = len({size if isinstance(size, int) else values[size] for size in sizes}) == 1
                        why = f"{own.text} and {other.text} {'are' if same else 'are not'} in step"
                        conditions[f"{left} {'==' if same else '!='} {right}"] = why
        for condition, why in conditions.items():
            self.assume(condition, why)
