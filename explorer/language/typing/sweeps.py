"""A sweep's starting values, and which of its points may read what others write."""

from collections.abc import Mapping

import numpy as np

from explorer.errors import TensorError
from explorer.language import syntax
from explorer.language.typing import extents, typed
from explorer.language.typing.scope import Scope
from explorer.language.typing.typed import Axis, Parameter
from explorer.storage.formats import Format, parse_format
from explorer.storage.packed import format_of


def shape_and_format(
    statement: syntax.Statement, scope: Scope, directed: Format | None
) -> tuple[tuple[int, ...], Format]:
    """Those of the target, if it exists, and otherwise the shape that the other operands give."""
    target = statement.target
    if target.name in scope.operands:
        extents.uses_of(statement, scope, lambda access: access is not target)  # It may have another order.
        shape, format = scope.shape(target.name, target.span), format_of(scope.operands[target.name])  # type: ignore[arg-type]
    elif all(isinstance(subscript, syntax.Index | syntax.Group) for subscript in target.subscripts):
        used = extents.uses_of(statement, scope, lambda access: access.name == target.name)
        shape = extents.new_shape(target, extents.infer(statement, used, scope, left_only=True))
        format = parse_format("dense", len(shape))
    else:
        fix = f"Give {target.name} its starting values first, such as np.zeros of its shape."
        raise TensorError(f"This sweeps a part of {target.name}, which is not defined.", target.span, fix)
    if not (format := directed or format).is_dense:
        fix = f"{'Change its format line to' if directed else 'Add the line'} `format {target.name}: dense`."
        raise TensorError(f"A sweep reads what it writes, so {target.name} cannot be sparse.", target.span, fix)
    return shape, format


def zeros(shape: tuple[int, ...], dtype: np.dtype, target: syntax.Access) -> np.ndarray:
    """They take no memory."""
    try:
        return np.broadcast_to(np.zeros((), dtype), shape)
    except ValueError:
        raise TensorError(
            f"A dense array of shape {shape} is too large.", target.span, "Use smaller extents."
        ) from None


def from_zero(expr: syntax.Expr, name: str) -> syntax.Expr:
    """The right side with a Python 0 for each read of the target."""

    def rule(node: syntax.Node) -> syntax.Node | None:
        if isinstance(node, syntax.Access) and node.name == name:
            return syntax.Literal(0, node.span)
        return node if isinstance(node, syntax.Stored) else None

    return syntax.rewrite(expr, rule)


def analysed(
    statement: syntax.Statement, target: typed.Load, expr: typed.Expr, parameters: Mapping[Parameter, int]
) -> typed.Sweep:
    order = tuple(sweep.index.name for sweep in statement.sweeps)
    nodes = (node for root in (expr, *typed.children(target)) for node in typed.walk(root))
    reads = [node.path for node in nodes if isinstance(node, typed.Load) and node.after]

    def line(axis: Axis) -> tuple[str, int, int] | None:
        """The index, step and offset of a subscript with one index."""
        if axis.opaque or len(axis.terms) != 1:
            return None
        step, offset = (size if isinstance(size, int) else parameters[size] for size in (axis.terms[0][1], axis.offset))
        return axis.indices[0], step, offset

    def pairs(read: typed.Path) -> list[tuple[tuple[str, int, int], tuple[str, int, int]]]:
        lines = zip(map(line, target.path.axes), map(line, read.axes), strict=True)
        return [(own, other) for own, other in lines if own and other and own[:2] == other[:2]]

    def shares(read: typed.Path, index: str) -> bool:
        """Whether what it reads can be written only at the same value of the index."""
        return any(own == other and own[0] == index for own, other in pairs(read))

    others = [index for index in target.path.indices if index not in order]
    buffered = not all(
        any(own != other and own[0] in order for own, other in pairs(read)) or all(shares(read, i) for i in others)
        for read in reads
    )
    if buffered and any(map(typed.is_live, typed.children(target))):
        fix = f"Sweep {', '.join(others)} too, or look the coordinates up in a copy of {target.path.tensor}."
        raise TensorError("The points of one step would decide where one another land.", target.span, fix)
    apart = (index for index in others if all(shares(read, index) for read in (target.path, *reads)))
    downward = frozenset(sweep.index.name for sweep in statement.sweeps if sweep.reversed)
    return typed.Sweep(order, downward, frozenset(() if buffered else apart), buffered)
