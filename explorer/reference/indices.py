"""Gives each reducer's indices names of their own, and writes the implicit sums out.

The statement has run, so an ambiguous one was refused before it came here.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import count
from typing import Any

from explorer.errors import Span
from explorer.language import syntax
from explorer.reference.tree import unique


def free(node: syntax.Node) -> tuple[str, ...]:
    if isinstance(node, syntax.Index):
        return (node.name,)
    bound = [index.name for index in node.indices] if isinstance(node, syntax.Reduce) else []
    return unique(name for child in syntax.children(node) for name in free(child) if name not in bound)


def explicit(statement: syntax.Statement, aliases: Mapping[str, str]) -> tuple[syntax.Expr, dict[str, str]]:
    """The right side, and for each of its indices the name that it had in the source."""
    left = free(statement.target)
    origins = {name: name for name in (*left, *free(statement.expr))}
    expr = _localised(unaliased(statement.expr, aliases), {}, origins)
    return _summed(expr, [name for name in free(expr) if name not in left]), origins


def _rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """The node, with `change` applied to each of its parts."""
    if isinstance(node, tuple):
        return tuple(map(change, node))
    if not is_dataclass(node) or isinstance(node, Span | type):
        return node
    return replace(node, **{part.name: change(getattr(node, part.name)) for part in fields(node)})


def unaliased(node: Any, aliases: Mapping[str, str]) -> Any:
    """With the language's functions in place of the caller's names for them."""
    if isinstance(node, syntax.Call) and node.name in aliases:
        node = syntax.Apply(aliases[node.name], node.args, node.span)
    return _rebuilt(node, lambda part: unaliased(part, aliases)) if aliases else node


def renamed(node: Any, old: str, new: str) -> Any:
    return syntax.rewrite(
        node, lambda part: replace(part, name=new) if isinstance(part, syntax.Index) and part.name == old else None
    )


def _localised(node: Any, local: Mapping[str, str], origins: dict[str, str]) -> Any:
    if isinstance(node, syntax.Index):
        return replace(node, name=local.get(node.name, node.name))
    for index in node.indices if isinstance(node, syntax.Reduce) else ():
        spare = (f"{index.name}{number if number > 1 else ''}" for number in count(1))
        local = {**local, index.name: next(name for name in spare if name not in origins)}
        origins[local[index.name]] = index.name
    return _rebuilt(node, lambda part: _localised(part, local, origins))


def _summed(expr: syntax.Expr, pending: list[str]) -> syntax.Expr:
    """Each pending index goes down as far as it can."""
    if not pending:
        return expr
    match expr:
        case syntax.Apply("+" | "-" | "negative", args):
            return replace(expr, args=tuple(_summed(arg, _among(pending, arg)) for arg in args))
        case syntax.Reduce("sum", _, body):
            return replace(expr, body=_summed(body, pending))
        case syntax.Scan("cumsum", index, body):
            expr = replace(expr, body=_summed(body, [name for name in pending if name != index.name]))
            pending = [name for name in pending if name == index.name]
        case syntax.Apply("*" | "/", (left, right)):
            on_left, on_right = _among(pending, left), _among(pending, right)
            pending = [name for name in on_left if name in on_right]
            left = _summed(left, [name for name in on_left if name not in pending])
            right = _summed(right, [name for name in on_right if name not in pending])
            expr = replace(expr, args=(left, right))
    indices = tuple(syntax.Index(name, expr.span) for name in pending)
    return syntax.Reduce("sum", indices, expr, expr.span) if pending else expr


def _among(names: list[str], expr: syntax.Expr) -> list[str]:
    used = free(expr)
    return [name for name in names if name in used]
