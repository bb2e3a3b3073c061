"""What a program needs from its caller, as far as its text tells."""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from explorer.errors import TensorError
from explorer.language import syntax
from explorer.language.typing.scope import Scope

_BOUNDS = ("<", "<=", ">", ">=", "==")
_AFFINE = ("+", "-", "*", "negative", "abs")


@dataclass(frozen=True)
class Input:
    """A `limit` is an integer that ends a window, or shifts or wraps a subscript; a `set` is an index set.

    A tensor holds `coordinates` if a lookup reads it, or an index is to equal it.
    """

    role: Literal["tensor", "coordinates", "set", "limit", "integer", "number"]
    order: int = 0


def needed(program: syntax.Program, given: Container[str] = ()) -> dict[str, Input]:
    """The names that are read before any statement assigns them. A sweep's target need not be `given`."""
    found: dict[str, Input] = {}
    assigned: set[str] = set()
    for statement in syntax.parts_of(program.body):
        if isinstance(statement, syntax.Counter):
            nodes = [node for part in (statement.start, statement.stop, statement.step) for node in syntax.walk(part)]
            for name, need in (pair for node in nodes for pair in _needs(node) if pair[0] not in assigned):
                need = Input("integer") if need.role == "number" else need
                found[name] = need if found.get(name, need).role == "number" else _joined(found.get(name, need), need)
            assigned.add(statement.name)
            continue
        target = statement.target
        starts = statement.updates or (bool(statement.sweeps) and target.name in given)
        assigned |= {target.name} if statement.sweeps and not starts else set()
        roots = [*[target] * starts, statement.expr, *statement.ranges]
        for node in (node for root in roots for node in syntax.walk(root)):
            for name, need in _needs(node):
                if name not in assigned:
                    found[name] = _joined(found.get(name, need), need)
        assigned.add(target.name)
    for fill in program.fills:
        found |= {name: need for name, need in _names(fill.value, Input("number")) if name not in (*found, *assigned)}
    return found


def fill_values(program: syntax.Program, names: Mapping[str, Any]) -> dict[str, Any]:
    """What each `fill` line gives. One that is wrong is left for the run to refuse."""
    found = {}
    for fill in program.fills:
        with suppress(TensorError):
            found[fill.name] = Scope(names).number(fill.value)
    return found


def _joined(first: Input, later: Input) -> Input:
    if first.role != "tensor" or later.role not in ("tensor", "coordinates"):
        return first
    return Input(later.role, max(first.order, later.order))


def _needs(node: syntax.Node) -> list[tuple[str, Input]]:
    """A walk meets a name's most telling role first, since that belongs to a node above it."""
    match node:
        case syntax.Access(name, subscripts):
            return [(name, Input("tensor", len(subscripts)) if subscripts else Input("number"))]
        case syntax.Shape(name, axis):
            return [(name, Input("tensor", max(axis + 1, -axis)))]
        case syntax.IndexSet(_, syntax.Name(name)):
            return [(name, Input("set", 1))]
        case syntax.Name(name):
            return [(name, Input("number"))]
        case syntax.Window(hi=limit) | syntax.Affine(offset=limit):
            return [*_names(limit, Input("limit")), *_names(node, Input("integer"))]
        case syntax.IndexSet() | syntax.Fixed() | syntax.Range():
            return _names(node, Input("integer"))
        case syntax.Lookup(coordinate):
            return list(_looked_up(coordinate, "integer"))
        case syntax.Apply(symbol, (left, right)) if symbol in _BOUNDS:
            for own, other in ((left, right), (right, left)):
                if _counts(own) and (_is_affine(other) or (symbol == "==" and isinstance(other, syntax.Access))):
                    return [*_looked_up(own, "integer"), *_looked_up(other, "integer")]
    return []


def _looked_up(expr: syntax.Expr, role: Literal["limit", "integer"]) -> Iterator[tuple[str, Input]]:
    """The integers of an expression, without those in its accesses' subscripts."""
    match expr:
        case syntax.Access(name, subscripts):
            yield name, Input("coordinates", len(subscripts))
        case syntax.Name(name):
            yield name, Input(role)
        case syntax.Apply(function, args):
            for place, arg in enumerate(args):
                yield from _looked_up(arg, "limit" if function == "%" and place else role)


def _is_affine(expr: syntax.Expr) -> bool:
    if isinstance(expr, syntax.Apply):
        return expr.function in _AFFINE and all(map(_is_affine, expr.args))
    return isinstance(expr, syntax.Index | syntax.Name | syntax.Shape | syntax.Literal)


def _counts(expr: syntax.Expr) -> bool:
    """Whether a comparison with it may bound a loop, which it does only among integers."""
    return _is_affine(expr) and any(isinstance(node, syntax.Index) for node in syntax.walk(expr))


def _names(root: syntax.Node | None, need: Input) -> list[tuple[str, Input]]:
    return [(node.name, need) for node in (syntax.walk(root) if root else ()) if isinstance(node, syntax.Name)]
