"""The C function of the whole program: it checks the inputs, calls the statements in their loops, and hands over."""

from collections.abc import Iterable, Iterator, Mapping, Set

from explorer.compiler import ir
from explorer.compiler.c.expressions import c_type
from explorer.export import statements
from explorer.export.kinds import Kind
from explorer.export.numbers import Numbers, claim
from explorer.export.text import string
from explorer.export.typer import COUNTER, Node, Typed, TypedLoop
from explorer.export.unit import Unit
from explorer.language import syntax

Fields = Mapping[str, tuple[str, Kind]]  # of a public struct, by the program's names


class Driver:
    """The `doubtful` results may have no value. The `starting` names have none until a sweep in a loop makes one."""

    def __init__(self, unit: Unit, body: list[Node], doubtful: Set[str], starting: Set[str]) -> None:
        self.unit, self.block, self.doubtful, self.starting = unit, unit.block(), doubtful, starting
        self.flagged = {*doubtful, *_doubtful(body)}
        self.block.line("variables *v = &(variables){0};")

    def take(self, inputs: Fields) -> None:
        for name, (field, kind) in inputs.items():
            variable, value = self.unit.variable(name, kind), f"in->{field}"
            if kind.shape:
                why, item = string(f"{name} is not a sound tensor in the format {kind.format}"), c_type(kind.dtype)
                value = f"borrowed(run, &{value}, {self.unit.format(kind.format)}, sizeof({item}), {why})"
            self.block.line(f"{variable} = {value};")
            if kind.shape and kind.dtype.kind == "b":
                self.block.line(f"require_truths(run, &{variable}, {string(f'{name} holds more than 0 and 1')});")
            self._mark(name, "true")

    def assume_fills(self, fills: Iterable[syntax.FillDirective], kinds: Mapping[str, Kind]) -> None:
        """An input's fill is part of the code, also where a number that the program reads gives it."""
        numbers = self._numbers(kinds)
        for line in fills:
            read = {node.name for node in syntax.walk(line.value) if isinstance(node, syntax.Name | syntax.Shape)}
            if line.name in kinds and not kinds[line.name].format.is_dense and read <= kinds.keys():
                value = numbers.scope.number(line.value)
                if condition := numbers.equals(line.value, value):
                    self.unit.assumptions[what := claim(line.value, value)] = None
                    self.block.require(condition, "UNFORESEEN", f"the code assumes that {what}")

    def run(self, body: list[Node]) -> None:
        for node in body:
            self._statement(node) if isinstance(node, Typed) else self._loop(node)

    def give(self, results: Fields) -> None:
        """Whatever can fail comes before the first result is handed over."""
        variables = {name: self.unit.variable(name, kind) for name, (_, kind) in results.items()}
        self._reading(self.doubtful)
        for name in (name for name, (_, kind) in results.items() if kind.shape):
            self.block.line(f"{variables[name]} = owned(run, &{variables[name]});")
        for name, (field, kind) in results.items():
            value = f"handed_over(run, &{variables[name]})" if kind.shape else variables[name]
            self.block.line(f"out->{field} = {value};")

    def _numbers(self, kinds: Mapping[str, Kind]) -> Numbers:
        return Numbers(self.unit, kinds, {name: kind.stand_in(self.unit.index) for name, kind in kinds.items()})

    def _mark(self, name: str, assigned: str) -> None:
        if name in self.flagged:
            self.block.line(f"{self.unit.flag(name)} = {assigned};")

    def _reading(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            why = f"{name} has no value, since the loop that assigns it made no turn"
            self.block.require(self.unit.flag(name), "NO_TURN", why)

    def _statement(self, node: Typed) -> None:
        name = node.statement.target.name
        self._reading(node.doubtful)
        self.block.line(f"{statements.defined(self.unit, node)}(run, v);")
        self._mark(name, "true")

    def _loop(self, node: TypedLoop) -> None:
        block, head = self.block, node.loop.head
        block.comment(node.loop.span.text.strip())
        entering = [name for name in node.carried if name in node.before]
        self._reading(node.doubtful)
        opening, counter = self._range(head, node) if isinstance(head, syntax.Counter) else ("while (true)", "")
        for name in entering:
            self._convert(name, node.before[name], node)
        for name in sorted({*node.lost, *node.lacking - node.before.keys()}):
            self._mark(name, "false")
        with block.under(opening):
            if node.condition:
                self._statement(node.condition)
                block.line(f"if (!{self.unit.variable(syntax.CONDITION, node.condition.result)}) break;")
            else:
                block.line(f"{self.unit.variable(syntax.name_of(head), COUNTER)} = {counter};")
                self._mark(syntax.name_of(head), "true")
            shaped = (name for name in entering if name in node.exposed and node.carried[name].shape)
            variables = {name: self.unit.variable(name, node.carried[name]) for name in shaped}
            old = {name: block.declare("const tensor", f"old_{name}", own) for name, own in variables.items()}
            self.run(node.body)
            for name in node.carried:
                self._convert(name, node.after[name], node)
            for name, own in old.items():
                why = f"one turn hands {name} to the next, so it must keep its shape"
                unborn = f"!{own}.format || " * (name in {*self.starting, *node.lacking})
                block.require(f"{unborn}same_shape(&{own}, &{variables[name]})", "BAD_SHAPE", why)

    def _range(self, head: syntax.Counter, node: TypedLoop) -> tuple[str, str]:
        """The head of the C loop, and the counter's value in it."""
        block, numbers = self.block, self._numbers({name: node.before[name] for name in head.reads})
        start, stop, step = map(numbers.integer, (head.start, head.stop, head.step))
        turn = block.names.new(head.name)
        if step == "1":
            end = block.names.new(f"{head.name}_stop")
            return f"for (int64_t {turn} = {start}, {end} = {stop}; {turn} < {end}; {turn}++)", turn
        start, step = (
            block.constant("int64_t", f"{head.name}_{n}", own) for n, own in (("start", start), ("step", step))
        )
        turns = block.constant("uint64_t", f"{head.name}_turns", f"turns_of(run, {start}, {stop}, {step})")
        return f"for (uint64_t {turn} = 0; {turn} < {turns}; {turn}++)", f"(int64_t)({start} + {turn} * {step})"

    def _convert(self, name: str, old: Kind, loop: TypedLoop) -> None:
        new = loop.carried[name]
        source, variable = self.unit.variable(name, old), self.unit.variable(name, new)
        if new.shape and name in {*self.starting, *loop.lacking} and old.type != new.type:
            with self.block.under(f"if ({self.unit.flag(name) if name in loop.lacking else f'{variable}.format'})"):
                self.unit.conform(self.block, variable, old, new)
        elif new.shape:
            self.unit.conform(self.block, variable, old, new)
        elif source != variable:
            self.block.line(f"{variable} = {self.unit.text(ir.converted(ir.Var(source), old.dtype, new.dtype))};")


def _doubtful(body: list[Node]) -> Iterator[str]:
    for node in body:
        if isinstance(node, Typed):
            yield from node.doubtful
        else:
            yield from (*node.doubtful, *node.lacking, *_doubtful([*filter(None, [node.condition]), *node.body]))
