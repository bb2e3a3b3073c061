"""Types the trace of a function of the caller's, as one operation with a routine."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from explorer.language import syntax
from explorer.language.syntax import limits
from explorer.language.tracing import Result, Trace
from explorer.language.typing import typed
from explorer.language.typing.dtypes import Pending, Term, Typer, passing, promoted
from explorer.language.typing.typed import Apply, Expr, Local
from explorer.storage.packed import Number


def called(call: syntax.Call, trace: Trace, terms: Sequence[Term], typer: Typer) -> Term:
    if trace.entry:
        return _applied(trace.entry, terms, call, typer)
    args = [term for term in terms if not isinstance(term, Pending)]
    places = iter(range(len(args)))
    known: dict[int, Term] = {
        at: term if isinstance(term, Pending) else Local(next(places), term.dtype) for at, term in enumerate(terms)
    }
    steps: list[Expr] = []

    def operand(given: Result | Number) -> Term:
        return known[given.place] if isinstance(given, Result) else Pending(syntax.Literal(given, call.span), given)  # type: ignore[arg-type]

    for number, (function, operands) in enumerate(trace.steps):
        known[~number] = found = _applied(function, [*map(operand, operands)], call, typer)
        if not isinstance(found, Pending):
            steps.append(found)
            known[~number] = Local(-len(steps), found.dtype)
    result = operand(trace.result)
    if not args:
        return result
    steps.append(typer.cast(result, promoted(result)))
    routine = tuple(typed.rewrite(step, passing(args)) for step in steps)
    function_ = Apply(call.name, tuple(args), routine[-1].dtype, routine=routine)
    if typer.needs_no_rule(terms):
        return replace(function_, keeps=False)
    try:
        keeps = function_.at(*(typer.value(arg) if typed.is_number(arg) else arg.dtype.type(0) for arg in args)) == 0
    except ValueError:
        keeps = False
    return Apply(call.name, tuple(args), function_.dtype, bool(keeps), routine=routine)


def _applied(function: str, terms: Sequence[Term], call: syntax.Call, typer: Typer) -> Term:
    """Arithmetic on numbers alone stays a number."""
    numbers = [term.expr for term in terms if isinstance(term, Pending)]
    if len(numbers) < len(terms):
        return typer.apply(function, list(terms), call.span)
    expr, most = syntax.Apply(function, tuple(numbers), call.span), limits.OPERATIONS
    limits.require(sum(1 for _ in islice(syntax.walk(expr), most + 1)), most, "function", "terms or more", call.span)
    return typer.number(expr)
