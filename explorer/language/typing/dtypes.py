"""Types each operation by NumPy's rules, making every promotion an explicit cast."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.errors import Span, TensorError
from explorer.language import syntax
from explorer.language.functions import FUNCTIONS, Absence, identity
from explorer.language.syntax.printing import written
from explorer.language.typing import typed
from explorer.language.typing.presence import may_be_absent
from explorer.language.typing.scope import Scope, converted, is_literal
from explorer.language.typing.typed import BOOL, INT64
from explorer.storage.packed import Number

_UINT64 = np.dtype(np.uint64)


@dataclass(frozen=True)
class Pending:
    """A number, whose dtype waits for the operation that uses it."""

    expr: syntax.Expr
    value: Number


Term = typed.Expr | Pending


def _dtype(term: Term) -> np.dtype | type:
    """A Python type stands for a weak number."""
    if not isinstance(term, Pending):
        return term.dtype
    if isinstance(term.value, np.generic | bool):
        return np.asarray(term.value).dtype
    return next(kind for kind in (int, float, complex) if isinstance(term.value, kind))


def promoted(*terms: Term) -> np.dtype:
    return np.result_type(*(kind if isinstance(kind, np.dtype) else kind(0) for kind in map(_dtype, terms)))


class Typer:
    """Collects in `scalars` the expression of each number that a call must supply.

    It looks at the value of a number that the program computes only where that changes the result, since the statement
    must then wait for the value before it is compiled.
    """

    def __init__(self, scope: Scope, tensors: Mapping[str, typed.TensorType], zeros_matter: bool) -> None:
        self.scope, self.tensors, self.zeros_matter = scope, tensors, zeros_matter
        self.scalars: dict[typed.Scalar, syntax.Expr] = {}

    def number(self, expr: syntax.Expr) -> Pending:
        if any(isinstance(node, syntax.Apply) and node.function == "**" for node in syntax.walk(expr)):
            self.scope.inspect(expr, computed=False)  # The type of a power of Python numbers depends on their values.
        return Pending(expr, self.scope.number(expr))

    def value(self, number: typed.Expr) -> np.generic:
        """Of a `Const` or a `Scalar`, for a conclusion that rests on it."""
        if isinstance(number, typed.Const):
            return number.value
        assert isinstance(number, typed.Scalar)
        self.scope.inspect(expr := self.scalars[number])
        return converted(self.scope.number(expr), number.dtype, expr).flat[0]

    def supplied(self, text: str, expr: syntax.Expr, dtype: np.dtype) -> typed.Scalar:
        known = (scalar for scalar in self.scalars if (scalar.text, scalar.dtype) == (text, dtype))
        if (scalar := next(known, None)) is None:
            computed = self.scope.is_computed(expr)
            given = isinstance(expr, syntax.Name) and promoted(self.number(expr)) == dtype
            formula = self._formula(text, expr, dtype) if computed and not given else None
            scalar = typed.Scalar(text, len(self.scalars), dtype, formula, computed)
        self.scalars[scalar] = expr
        return scalar

    def _formula(self, text: str, expr: syntax.Expr, dtype: np.dtype) -> typed.Apply:
        """As a routine, since nothing in a number is absent."""
        args: list[typed.Expr] = []
        steps: list[typed.Expr] = []

        def step(value: typed.Expr) -> typed.Local:
            steps.append(typed.rewrite(value, passing(args)))
            return typed.Local(-len(steps), value.dtype)

        def term(node: syntax.Expr) -> Term:
            if not self.scope.is_computed(node):
                return self.number(node)
            if isinstance(node, syntax.Apply):
                return step(self.apply(node.function, [*map(term, node.args)], node.span))
            return passing(args)(self.supplied(written(node), node, promoted(self.number(node)))) or self.number(node)

        if (last := self.cast(term(expr), dtype)) != typed.Local(-len(steps), dtype) or not steps:
            step(last)
        return typed.Apply(text, tuple(args), dtype, False, routine=tuple(steps))

    def cast(self, term: Term, dtype: np.dtype) -> typed.Expr:
        if not isinstance(term, Pending):
            return typed.cast(term, dtype)
        if self.scope.is_computed(term.expr):
            return self.supplied(written(term.expr), term.expr, dtype)
        value = converted(term.value, dtype, term.expr)
        if is_literal(term.expr):
            return typed.Const.of(value.flat[0])
        return self.supplied(written(term.expr), term.expr, dtype)

    def is_zero(self, term: Term, harmless: bool = False) -> bool:
        """With `harmless`, it may say no for a zero."""
        if not isinstance(term, Pending) or (harmless and self.scope.is_computed(term.expr)):
            return False
        self.scope.compare(term.expr, "==", 0)
        return term.value == 0

    def needs_no_rule(self, terms: Sequence[Term]) -> bool:
        """Whether a function of these is never absent, whatever it gives for zeros and the caller's numbers."""
        given = any(isinstance(term, Pending) and not is_literal(term.expr) for term in terms)
        return given and not all(may_be_absent(t, self.tensors) for t in terms if not isinstance(t, Pending))

    def apply(self, name: str, terms: list[Term], span: Span) -> typed.Expr:
        function = FUNCTIONS[name]
        if not function.c:
            return self.cast(terms[0], np.dtype(name))
        if function.absence is Absence.CHOICE:
            dtype = promoted(*terms[1:])
            args = (self.cast(terms[0], BOOL), *(self._branch(term, dtype) for term in terms[1:]))
            first, second = (self.is_zero(term, not self.zeros_matter) for term in terms[1:])
            return typed.Apply(name, args, dtype, second or (first and not isinstance(terms[2], Pending)))
        if function.absence is Absence.TRUTH:
            terms = [self._comparable(term, promoted(*terms)) for term in terms]
        if name == "clip":  # NumPy makes an array of the first argument, so it is never weak.
            if isinstance(given := terms[0], Pending):
                terms = [Pending(given.expr, converted(given.value, promoted(given), given.expr).flat[0]), *terms[1:]]
            terms = [terms[0], *(self._clipped(term, promoted(*terms)) for term in terms[1:])]
        *inputs, dtype = signature(name, terms, span)
        args = tuple(self.cast(term, wanted) for term, wanted in zip(terms, inputs, strict=True))
        if (
            name == "**"
            and dtype.kind == "i"
            and isinstance(terms[1], Pending)
            and not self.scope.is_computed(terms[1].expr)
        ):
            self.scope.compare(terms[1].expr, "<", 0)
            if np.real(terms[1].value) < 0:
                raise negative_power(span)
        if name == "**" and isinstance(args[1], typed.Const) and args[1].value == 2:
            return typed.Apply("square", args[:1], dtype)
        keeps = self._keeps(name, terms, inputs)
        if set(inputs) == {INT64, _UINT64}:
            return _mixed_comparison(name, args, keeps)
        return typed.Apply(name, args, dtype, keeps)

    def _comparable(self, term: Term, common: np.dtype) -> Term:
        """NumPy compares integers with a Python integer of any size."""
        if isinstance(term, Pending) and type(term.value) is int and common.kind in "iu":
            self._placed(term, common)
            for dtype in (common, INT64, _UINT64):
                if np.iinfo(dtype).min <= term.value <= np.iinfo(dtype).max:
                    return Pending(term.expr, dtype.type(term.value))
            return Pending(term.expr, converted(term.value, np.dtype(float), term.expr).flat[0])
        return term

    def _placed(self, term: Pending, dtype: np.dtype) -> None:
        """For a conclusion that rests on whether a Python integer lies below, in or above the dtype's range."""
        self.scope.follow(term.expr)
        if dtype != INT64:
            self.scope.compare(term.expr, "<", np.iinfo(dtype).min)
        if dtype.itemsize < 8:
            self.scope.compare(term.expr, ">", np.iinfo(dtype).max)

    def _keeps(self, name: str, terms: list[Term], inputs: list[np.dtype]) -> bool:
        numbers = [term for term in terms if isinstance(term, Pending)]
        if FUNCTIONS[name].absence not in (Absence.ZERO, Absence.TRUTH):
            return not numbers
        if self.needs_no_rule(terms):
            return False
        if numbers:
            span = numbers[0].expr.span
            at_zero = (
                syntax.Apply(d.name, (t.expr,), span) if isinstance(t, Pending) else syntax.Literal(d.type(0), span)
                for t, d in zip(terms, inputs, strict=True)
            )
            self.scope.compare(syntax.Apply(name, tuple(at_zero), span), "==", 0)
        with np.errstate(all="ignore"):
            values = [np.array(t.value if isinstance(t, Pending) else 0, d) for t, d in zip(terms, inputs, strict=True)]
            return bool(FUNCTIONS[name].numpy(*values) == 0)

    def _branch(self, term: Term, dtype: np.dtype) -> typed.Expr:
        """A number that is the identity of `min` or `max` is part of the code, since loops may skip it."""
        found = self.cast(term, dtype)
        extremes = [identity(combine, dtype) for combine in ("minimum", "maximum")]
        if isinstance(found, typed.Scalar) and not found.computed:
            self.scope.follow(expr := self.scalars[found])
            if converted(self.scope.number(expr), dtype, expr).flat[0] in extremes:
                return typed.Const.of(self.value(found))
        return found

    def _clipped(self, term: Term, dtype: np.dtype) -> Term:
        """NumPy's `clip` takes a Python integer of any size for a bound."""
        if not (isinstance(term, Pending) and type(term.value) is int and dtype.kind in "iu"):
            return term
        self._placed(term, dtype)
        inside = min(max(term.value, np.iinfo(dtype).min), np.iinfo(dtype).max)
        return term if inside == term.value else Pending(syntax.Literal(inside, term.expr.span), inside)


def passing(args: list[typed.Expr]) -> Callable[[typed.Expr], typed.Expr | None]:
    """The rule that makes each of the caller's numbers an argument of a routine."""

    def rule(node: typed.Expr) -> typed.Expr | None:
        if not isinstance(node, typed.Scalar):
            return None
        args.extend([node] * (node not in args))
        return typed.Local(args.index(node), node.dtype)

    return rule


def signature(function: str, terms: list[Term], span: Span) -> list[np.dtype]:
    """The dtypes of the arguments and the result in NumPy's loop for these operands."""
    entry, common = FUNCTIONS[function], promoted(*terms)
    try:
        if isinstance(entry.numpy, np.ufunc):
            found = entry.numpy.resolve_dtypes((*map(_dtype, terms), None))
        else:
            result = entry.numpy(*[np.zeros(1, common)] * entry.arity).dtype
            found = (*[result if result == np.float16 else common] * entry.arity, result)
    except TypeError:
        name, kinds = "-" if function == "negative" else function, _kinds(terms)
        if name in "&|~":
            fix = "Compare first, as in (x(i) > 0) & (y(i) > 0)."
        else:
            fix = f"Cast first, as in {'int64' if kinds == 'bool' else 'float64'}(x(i))."
        raise TensorError(f"NumPy has no {name} for {kinds}.", span, fix) from None
    if found[0].kind not in "".join(entry.c):
        fix = "Write floor(a / b)." if function == "//" else "Take a part first, as in real(x(i))."
        raise TensorError(f"The language has no {function} for {_kinds(terms)}.", span, fix)
    return [np.dtype("float32" if dtype == np.float16 else dtype.name) for dtype in found]


def _kinds(terms: list[Term]) -> str:
    return " and ".join(dict.fromkeys(promoted(term).name for term in terms))


def _mixed_comparison(name: str, args: tuple[typed.Expr, ...], keeps: bool) -> typed.Expr:
    """Compares int64 with uint64 exactly, which neither C nor a common dtype does."""
    signed = next(arg for arg in args if arg.dtype == INT64)
    below = bool(FUNCTIONS[name].numpy(*(-(arg is signed) for arg in args)))  # the answer for a negative one
    sign = typed.Apply("<" if below else ">=", (signed, typed.Const.of(np.int64(0))), BOOL, False)
    unsigned = typed.Apply(name, tuple(typed.cast(arg, _UINT64) for arg in args), BOOL, keeps)
    return typed.Apply("|" if below else "&", (sign, unsigned), BOOL)


def negative_power(span: Span) -> TensorError:
    return TensorError("NumPy refuses an integer to a negative power.", span, "Cast the base, as in float64(x(i)).")
