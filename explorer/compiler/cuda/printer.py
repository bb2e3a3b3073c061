"""Prints kernels as CUDA. The text to read is the text that NVRTC compiles, and that the emulator compiles as C."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from explorer.compiler import ir
from explorer.compiler.c import printer as c
from explorer.compiler.cuda.expressions import ROUTINES, Expressions
from explorer.compiler.cuda.lowering import Kernel
from explorer.compiler.ir import names
from explorer.compiler.ir.signature import Argument

_SPELLINGS = {
    "static inline": "static __device__ inline",
    "float _Complex": "complex64",
    "double _Complex": "complex128",
}


@dataclass
class Site:
    """A place in a traced kernel where the lanes of a warp come together: an access, or the end of a loop's turn."""

    kind: str  # "load", "search", "store", "atomic" or "turn"
    argument: Argument | None
    line: int  # among its kernel's, from 0
    order: int  # in the code


@dataclass
class Printed:
    name: str
    first: int  # its first line in the text, from 1
    lines: list[str] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    text: str
    kernels: tuple[Printed, ...]


def printed(kernels: Sequence[Kernel], traced: bool = False) -> Source:
    """The traced text has the same lines in each kernel, with calls to the emulator among them."""
    printer, taken = _Printer(traced), set[str]()
    for kernel in kernels:
        taken.add(name := names.unused(kernel.function.name, taken))
        printer.kernel(kernel, f"compute_{name}")
    routines = "".join(f"\n{text}\n" for text in printer.own.routines.values())
    limited = re.search(r"\b(NAN|INFINITY|INT\d+_MIN)\b", routines + "\n".join(printer.lines))
    head = "".join(f"{ROUTINES[part][1]}\n" for part in ("head", *["limits"] * bool(limited))) + routines
    text = head + "\n".join(printer.lines) + "\n"
    for old, new in _SPELLINGS.items():
        text = text.replace(old, new)
    lines = text.splitlines()
    for own in printer.kernels:
        own.first += head.count("\n")
        own.lines = lines[own.first - 1 : own.first - 1 + len(own.lines)]
    return Source(text, tuple(printer.kernels))


class _Printer(c.Printer):
    def __init__(self, traced: bool) -> None:
        super().__init__("read")
        self.expressions = self.own = Expressions(self._site if traced else None)
        self.text, self.kernels, self.clock = self.own.text, list[Printed](), 0

    def kernel(self, kernel: Kernel, name: str) -> None:
        function = kernel.function
        self.lines.append("")
        self._comment(0, *function.comment)
        self.kernels.append(own := Printed(name, len(self.lines) + 1))
        self.arrays = {argument.var: argument for argument in function.signature.arguments}
        parts = (part for statement in ir.statements(function.body) for part in ir.parts(statement))
        self.taken = {part.name for part in parts if isinstance(part, ir.Var)}
        forms = {"array": "const {} *__restrict__ ", "output": "{} *"}
        parameters = [
            forms.get(argument.passing, "{} ").format(self.own.declared(argument.var.dtype)) + argument.var.name
            for argument in function.signature.arguments
        ]
        self._line(0, f"EXTERN __global__ void __launch_bounds__({kernel.threads})")
        self._head(name, parameters or ["void"])
        self._block(function.body, 1)
        self._line(0, "}")
        own.lines = self.lines[own.first - 1 :]

    def _site(self, array: ir.Var | None, kind: str) -> int | None:
        """There is none for an array in registers or in shared memory."""
        if array and array not in self.arrays:
            return None
        own, self.clock = self.kernels[-1], self.clock + 1
        own.sites.append(Site(kind, self.arrays[array] if array else None, len(self.lines) + 1 - own.first, self.clock))
        return len(own.sites) - 1

    def _statement(self, statement: ir.Stmt, depth: int) -> None:
        match statement:
            case ir.For(var, start, stop):
                if statement.unroll:
                    self._line(depth, f"#pragma unroll {statement.unroll}")
                first, step = f"int64_t {var.name} = {self.text(start)}", statement.step
                if any(isinstance(part, ir.Item) for part in ir.parts(stop)):
                    end = ir.Var(names.unused(f"{var.name}_end", self.taken))
                    first, stop = f"{first}, {end.name} = {self.text(stop)}", end
                onward = f"{var.name} += {self.text(step)}" if step else f"{var.name}++"
                self._loop(f"for ({first}; {self.text(ir.Op('<', (var, stop)))}; {onward}", statement.body, depth)
            case ir.While(condition, body) if self.own.watch:
                self._loop(f"for (; {self.text(condition)}; (void)0", body, depth)
            case ir.While(condition, body):
                self._loop(f"while ({self.text(condition)}", body, depth)
            case _:
                super()._statement(statement, depth)

    def _loop(self, head: str, body: list[ir.Stmt], depth: int) -> None:
        """A lane that ends its turn early waits for the rest, so that site comes after those of the body."""
        turn = self._site(None, "turn") if self.own.watch else None
        self._line(depth, head + ("" if turn is None else f", trace_access({turn}, 0)") + ") {")
        self._block(body, depth + 1)
        self._line(depth, "}")
        if turn is not None:
            self.kernels[-1].sites[turn].order = self.clock = self.clock + 1

    def _simple(self, statement: ir.Stmt) -> str:
        if isinstance(statement, ir.Let):
            self.own.declared(statement.var.dtype)
            return "__shared__ " * statement.shared + super()._simple(statement)
        return super()._simple(statement)

    def _assignment(self, assign: ir.Assign) -> str:
        target, watch = assign.target, self.own.watch
        if not (watch and isinstance(target, ir.Item) and target.array in self.arrays):
            return self._written(assign)
        value, place = self.text(assign.value), self.text(target.place)
        dtype, site = target.array.dtype, self._site(target.array, "atomic" if assign.atomic else "store")
        self.own.watch = None
        text = self._written(
            ir.Assign(target.array[ir.Var("trace_place")], ir.Var("trace_value", dtype), assign.function, assign.atomic)
        )
        self.own.watch = watch
        held = f"{self.own.declared(dtype)} trace_value = {value};"
        return f"{{ {held} int64_t trace_place = trace_access({site}, {place}); {text} }}"

    def _written(self, assign: ir.Assign) -> str:
        target, function = assign.target, assign.function
        dtype = (target if isinstance(target, ir.Var) else target.array).dtype
        if function and assign.atomic:
            return f"{self.own.atomic(function, dtype)}(&{self.text(target)}, {self.text(assign.value)});"
        if function and dtype.kind in "iuc":
            assign = ir.Assign(target, ir.math(function, dtype, target, assign.value))
        return super()._assignment(assign)
