"""Reads one statement against its operands: the typed statement, and the numbers that this call gives it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.errors import Span, TensorError
from explorer.language import syntax
from explorer.language.syntax.printing import written
from explorer.language.typing import renaming, sums, sweeps, typed
from explorer.language.typing.accesses import Accesses, Site
from explorer.language.typing.dtypes import Term, promoted
from explorer.language.typing.fills import Fills
from explorer.language.typing.presence import sparse_indices
from explorer.language.typing.resting import Resting
from explorer.language.typing.scope import Scope, is_number, names_in
from explorer.language.typing.typed import Const, Parameter, TensorType
from explorer.storage.fills import held
from explorer.storage.formats import Format, parse_format
from explorer.storage.packed import Number, Packed


@dataclass(frozen=True)
class Binding:
    statement: typed.Statement
    shape: tuple[int, ...]  # of the result
    extents: dict[str, int]
    parameters: dict[Parameter, int]
    lookups: dict[str, np.ndarray]  # the members of each index set
    scalars: dict[typed.Scalar, syntax.Expr]
    sites: list[Site]  # of the lookups
    zeros: dict[str, np.ndarray] = field(default_factory=dict)  # a sweep's target, if the caller has none
    axes: dict[tuple[Span, int], list[typed.Axis]] = field(default_factory=dict)  # by access and mode


def reading(statement: syntax.Statement, scope: Scope) -> str:
    """The statement with its sums explicit and the caller's numbers filled in."""

    def fill(node: syntax.Expr) -> str | None:
        if (isinstance(node, syntax.Name | syntax.Shape) or id(node) in bounds) and not scope.is_computed(node):
            return str(scope.number(node, exact=True))
        return None

    accesses = [node for node in syntax.walk(statement) if isinstance(node, syntax.Access)]
    parts = (part for access in accesses for subscript in access.subscripts for part in syntax.children(subscript))
    bounds = {id(part) for part in parts if isinstance(part, syntax.Apply) and is_number(part)}
    if statement.target.name == syntax.CONDITION:
        return f"while {written(syntax.children(sums.explicit(statement))[0], fill)}"  # type: ignore[arg-type]
    return f"{written(statement.target, fill)} {statement.operator} {written(sums.explicit(statement), fill)}"


def bind(statement: syntax.Statement, scope: Scope, directive: syntax.FormatDirective | None) -> Binding:
    statement = sums.separate(statement)
    target, explicit = statement.target, sums.explicit(statement)
    if statement.sweeps:
        return _swept(statement, explicit, scope, directive)
    if statement.updates and target.name not in scope.operands:
        fix = f"Give {target.name} a value first, or assign all of it with = and plain indices."
        if any(isinstance(part, syntax.Fixed) and names_in(part.coordinate) for part in target.subscripts):
            fix += " An index runs over its whole extent, so it needs no loop."
        raise TensorError(f"This updates {target.name}, which is not defined.", target.span, fix)
    return _bound(statement, explicit, scope, directive)


def _swept(
    statement: syntax.Statement, explicit: syntax.Expr, scope: Scope, directive: syntax.FormatDirective | None
) -> Binding:
    """The right side reads the result, so it is typed again until it needs no wider dtype."""
    target, name = statement.target, statement.target.name
    shape, format = sweeps.shape_and_format(
        statement, scope, directed(directive, len(target.subscripts)) if directive else None
    )

    def reading_from(dtype: np.dtype, expr: syntax.Expr) -> Binding:
        return _bound(statement, expr, scope.having(name, sweeps.zeros(shape, dtype, target)), directive)

    if name in scope.operands:
        dtype, zeros = np.result_type(scope.operands[name].dtype), False  # type: ignore[union-attr]
    else:
        dtype, zeros = reading_from(typed.BOOL, sweeps.from_zero(explicit, name)).statement.target.dtype, True
    while (found := (binding := reading_from(dtype, explicit)).statement).target.dtype != dtype:
        dtype = found.target.dtype
    found = replace(
        found,
        format=format,
        operator="=" if found.operator == "new" else found.operator,
        tensors=tuple((dict(found.tensors) | {name: TensorType(dtype, format)}).items()),
        sweep=sweeps.analysed(statement, found.target, found.expr, binding.parameters),
    )
    return replace(binding, statement=found, zeros={name: sweeps.zeros(shape, dtype, target)} if zeros else {})


def _bound(
    statement: syntax.Statement, explicit: syntax.Expr, scope: Scope, directive: syntax.FormatDirective | None
) -> Binding:
    exists = statement.updates or bool(statement.sweeps)
    accesses = Accesses(statement, scope, exists, _zeros_matter(statement, scope, directive))
    path, shape, tensors = accesses.path(statement.target), accesses.shape, accesses.tensors
    operator, expr = _assignment(statement, explicit, path, accesses, exists)
    if directive:
        format = directed(directive, len(shape), shape)
    elif exists and shape:
        format = tensors[path.tensor].format._updated
    else:
        format = _default_format(path, sparse_indices(expr, tensors), tensors)
    commands = tuple(_sized(command, scope) for command in statement.schedule if not accesses.expressions.loops_removed)
    target = typed.Load(path, expr.dtype, statement.target.span)
    found = typed.Statement(target, format, operator, expr, tuple(tensors.items()), commands)
    found = _filled(found, statement, accesses, free=not (directive or exists))
    sizes, scalars = (accesses.extents, accesses.parameters), accesses.typer.scalars
    return Binding(found, shape, *sizes, accesses.lookups, scalars, accesses.sites, axes=accesses.axes)


def _zeros_matter(statement: syntax.Statement, scope: Scope, directive: syntax.FormatDirective | None) -> bool:
    """Whether it could show if a branch of a `where` is the number 0, and so absent."""
    nodes = list(syntax.walk(statement))
    products = (node for node in nodes if isinstance(node, syntax.Apply) and node.function in ("*", "/"))
    inside = (part for product in products for part in syntax.walk(product))
    return (
        bool(directive or statement.pads)
        or any(isinstance(scope.operands.get(node.name), Packed) for node in nodes if isinstance(node, syntax.Access))
        or any(isinstance(part, syntax.Apply) and part.function == "where" for part in inside)
    )


def _filled(found: typed.Statement, statement: syntax.Statement, accesses: Accesses, free: bool) -> typed.Statement:
    """With its operands' fills written out, and its result's settled. If its format is `free`, that follows them."""
    scope, typer, types, path = accesses.scope, accesses.typer, accesses.tensors, found.target.path
    operands = {name: scope.operands[name] for name in types}
    given = {name: tensor.fill for name, tensor in operands.items() if isinstance(tensor, Packed) and tensor.is_filled}
    if not (given or statement.fill):
        return found
    fills = Fills(given, types, typer.value)
    expr = renaming.within_limits(fills.written_out(found.expr), accesses.extents, statement.span)
    numbers: dict[typed.Expr, typed.Expr] = {}  # The fill rests on them, so the compiler must know them too.

    def number(scalar: typed.Scalar) -> np.generic:
        numbers[scalar] = Const.of(typer.value(scalar))
        return typer.value(scalar)

    rest = Resting(types, number, accesses.extents).of(expr)
    format = _default_format(path, rest and rest.indices, types) if free else found.format
    found = replace(found, target=fills.in_lookups(found.target), expr=expr, format=format)
    if format.is_dense:
        return found
    if statement.fill:
        fill = fill_of(statement.fill, scope, expr.dtype)
    elif found.operator != "new":
        fill = given.get(path.tensor, 0)
    else:
        fill = rest.value if rest and path.onto else 0
    stores = Const.of(expr.dtype.type(fill or 0)) if statement.fill or fill != 0 else None
    return replace(found, expr=typed.rewrite(expr, numbers.get) if stores else expr, fill=stores)


def fill_of(directive: syntax.FillDirective, scope: Scope, dtype: np.dtype) -> Number:
    scope.inspect(directive.value)
    try:
        return held(directive.name, scope.number(directive.value), dtype)
    except TensorError as error:
        raise error._at(directive.span) from None


def _sized(command: syntax.Command, scope: Scope) -> syntax.Command:
    """The command with the caller's numbers filled in."""
    sizes = {
        a: replace(a, value=syntax.Literal(scope.integer(a.value), a.span)) for a in command.sizes if is_number(a.value)
    }
    return replace(command, arguments=tuple(sizes.get(argument, argument) for argument in command.arguments))


def directed(directive: syntax.FormatDirective, order: int, shape: tuple[int, ...] | None = None) -> Format:
    try:
        if (format := parse_format(directive.spelling, order))._layout and shape:
            format._layout.require_fit(shape)
        return format
    except TensorError as error:
        raise error._at(directive.span) from None


def _assignment(
    statement: syntax.Statement, explicit: syntax.Expr, path: typed.Path, accesses: Accesses, exists: bool
) -> tuple[str, typed.Expr]:
    """The operator and right side that remain once an update of the whole target is written as a new result."""
    right, target, typer = accesses.expressions.term(explicit), statement.target, accesses.typer
    sparse = accesses.typer.zeros_matter or not (exists or path.onto)
    if not exists:
        dtype = promoted(right)
        zero = target.subscripts and typer.is_zero(right, not sparse)
        return "new", typed.Absent(dtype) if zero else typer.cast(right, dtype)
    old: Term = accesses.read(path, target) if path.axes else typer.number(syntax.Name(target.name, target.span))
    dtype = promoted(old, right)
    if statement.operator != "=":
        combined = typer.apply(statement.operator[0], [old, right], statement.span)
        if path.onto:
            return "new", combined
    if statement.operator in ("=", "*="):
        accesses.refuse_repeats(path)
    if statement.operator == "*=":
        return "=", combined
    return statement.operator, typed.Absent(dtype) if typer.is_zero(right, not sparse) else typer.cast(right, dtype)


def _default_format(target: typed.Path, addressed: frozenset[str] | None, tensors: Mapping[str, TensorType]) -> Format:
    """`addressed` are the indices that, in every term, address a sparse operand."""
    order = len(target.axes)
    sparse = addressed is not None and addressed >= set(target.indices)
    if order == 1:
        sparse &= all(len(t.format.modes) == 1 and not t.format.is_dense for t in tensors.values())
    else:
        sparse |= not target.onto
    return parse_format("dense" if not sparse else "csr" if order == 2 else "csf", order)
