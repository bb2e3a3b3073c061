"""Builds a function of the loop IR block by block."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from explorer.compiler import ir
from explorer.compiler.ir import Expr, Var, names
from explorer.compiler.ir.signature import Argument, Function, Passing, Signature, Source
from explorer.language.typing.typed import INT64


class Builder:
    """Names are reused once their block ends. The user's indices get theirs first."""

    def __init__(self, indices: Iterable[str]) -> None:
        self.body: list[ir.Stmt] = []
        self.arguments: dict[Source, Argument] = {}
        self._blocks = [self.body]
        self._fixed: set[str] = set()  # names that mean one thing in the whole function
        self._visible: set[str] = set()
        self._ever: set[str] = set()
        self._indices = {index: self._reserve(index) for index in indices}
        self._constants: dict[Expr, Var] = {}
        self._named: dict[str, ir.Constant] = {}
        self.looks_ahead = False
        self.bounds = Var(self._reserve("begin")), Var(self._reserve("end"))

    def _reserve(self, hint: str) -> str:
        name = names.unused(hint, self._fixed, self._ever)
        self._fixed.add(name)
        return name

    def argument(self, hint: str, source: Source, passing: Passing = "size", dtype: np.dtype = INT64) -> Var:
        if source not in self.arguments:
            self.arguments[source] = Argument(Var(self._reserve(hint), dtype), source, passing)
        return self.arguments[source].var

    def index(self, name: str) -> Var:
        return Var(self._indices[name])

    def var(self, hint: str, dtype: np.dtype = INT64) -> Var:
        name = names.unused(hint, self._fixed, self._visible)
        self._visible.add(name)
        self._ever.add(name)
        return Var(name, dtype)

    def emit(self, *statements: ir.Stmt) -> None:
        self._blocks[-1] += (s for s in statements if not (self.looks_ahead and isinstance(s, ir.Probe)))

    def declare(self, hint: str, value: Expr, dtype: np.dtype = INT64) -> Var:
        var = self.var(hint, dtype)
        self.emit(ir.Let(var, value))
        return var

    def name(self, hint: str, value: Expr, dtype: np.dtype = INT64) -> Expr:
        """The value, computed once, here."""
        return value if isinstance(value, Var | ir.Lit) else self.declare(hint, value, dtype)

    def invariant(self, hint: str, value: Expr, dtype: np.dtype) -> Var:
        """A value of the arguments alone, computed once before the loops."""
        if value not in self._constants:
            self._constants[value] = Var(self._reserve(hint), dtype)
            self.body.insert(len(self._named), ir.Let(self._constants[value], value))
        return self._constants[value]

    def named(self, hint: str, value: int) -> ir.Constant:
        """A constant of the code."""
        if hint not in self._named:
            self._named[hint] = ir.Constant(self._reserve(hint), value=value)
            self.body.insert(len(self._named) - 1, ir.Let(self._named[hint], ir.Lit(value)))
        return self._named[hint]

    def function(self, name: str, comment: Iterable[str], made: Expr, wide_vectors: bool = False) -> Function:
        """Ends the body."""
        self.emit(ir.Jump("return", made))
        signature = Signature.of(self.arguments.values())
        return Function(name, tuple(comment), self.bounds, signature, self.body, made, wide_vectors)

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """What is emitted inside reports its searches, and no other event."""
        self.looks_ahead = True
        yield
        self.looks_ahead = False

    def increment(self, var: Var, by: Expr | int = 1) -> None:
        self.emit(ir.Assign(var, var + by))

    @contextmanager
    def inside(self, body: list[ir.Stmt]) -> Iterator[None]:
        visible = set(self._visible)
        self._blocks.append(body)
        yield
        self._blocks.pop()
        self._visible = visible

    @contextmanager
    def block(self, statement: ir.For | ir.While | ir.If) -> Iterator[None]:
        self.emit(statement)
        with self.inside(statement.body):
            yield
        if isinstance(statement, ir.For):
            self._visible.discard(statement.var.name)

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        if condition == ir.TRUE:
            yield
        else:
            with self.block(ir.If(condition)):
                yield
