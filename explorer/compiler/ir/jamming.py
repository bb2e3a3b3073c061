"""The pass that runs a few iterations of a loop at once, with one copy of the vector sum inside them.

Each addition to a sum waits for the one before. Several sums side by side fill that wait, and share their loads.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from explorer.compiler import ir
from explorer.compiler.ir import names
from explorer.compiler.ir.passes import rebuilt
from explorer.compiler.ir.signature import Function


def jammed(function: Function) -> Function:
    """The iterations that are left over keep the loop as it was, and its probes."""
    nodes = (part for statement in ir.statements(function.body) for part in (statement, *ir.parts(statement)))
    variables = (getattr(node, "var", node) for node in nodes)
    taken = {var.name for var in (*variables, *function.bounds) if isinstance(var, ir.Var)}

    def fresh(var: ir.Var, suffix: object) -> ir.Var:
        taken.add(name := names.unused(f"{var.name}_{suffix}", taken))
        return ir.Var(name, var.dtype)

    def changed(loop: ir.Stmt) -> list[ir.Stmt]:
        if not (isinstance(loop, ir.For) and loop.jam > 1 and (at := _sum_in(loop)) is not None):
            return [loop]
        own = [loop.var, *(statement.var for statement in ir.statements(loop.body) if isinstance(statement, ir.Let))]
        group, groups, inner = fresh(loop.var, "group"), fresh(loop.var, "groups"), loop.body[at]
        assert isinstance(inner, ir.For)
        before, terms, after, totals = list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt](), list[tuple[ir.Var, str]]()
        for number in range(loop.jam):
            copies = {var: fresh(var, number) for var in own}
            before += [ir.Let(copies[loop.var], loop.start + group * loop.jam + number), *_copy(loop.body[:at], copies)]
            terms += _copy(inner.body, copies)
            after += _copy(loop.body[at + 1 :], copies)
            totals += [(copies[var], combine) for var, combine in inner.reductions]
        body = [*before, replace(inner, body=terms, reductions=tuple(totals)), *after]
        return [
            ir.Comment(f"{loop.jam} sums at a time, which do not wait for one another."),
            ir.Let(groups, ir.greatest(loop.stop - loop.start, ir.ZERO) // loop.jam),
            ir.For(group, ir.ZERO, groups, body, most=loop.most, in_all=loop.in_all),
            replace(loop, start=loop.start + groups * loop.jam),
        ]

    return replace(function, body=rebuilt(function.body, changed))


def _sum_in(loop: ir.For) -> int | None:
    """The place of the only inner loop, if it is a vector sum that later iterations may run ahead of time."""
    inside = list(ir.statements(loop.body))
    match [statement for statement in inside if isinstance(statement, ir.For | ir.While | ir.Jump)]:
        case [ir.For(kind="vector", reductions=[_, *_]) as inner] if any(inner is own for own in loop.body):
            at = next(at for at, own in enumerate(loop.body) if own is inner)
        case _:
            return None
    local = {loop.var, *(statement.var for statement in inside if isinstance(statement, ir.Let))}
    early, late = (list(ir.statements(part)) for part in (loop.body[: at + 1], loop.body[at + 1 :]))
    writes_early = any(own.target not in local for own in early if isinstance(own, ir.Assign))
    handed_on = {own.target for own in late if isinstance(own, ir.Assign) and isinstance(own.target, ir.Var)} - local
    waits = any(_reads(own, handed_on) for own in early)  # as for a cursor, which moves at the end of an iteration
    return None if writes_early or waits or _reads(inner, local) else at


def _reads(statement: ir.Stmt, variables: set[ir.Var]) -> bool:
    return any(part in variables for part in ir.parts(statement) if isinstance(part, ir.Var))


def _copy(node: Any, copies: dict[ir.Var, ir.Var]) -> Any:
    """With other variables, and without probes and comments."""
    if isinstance(node, list | tuple):
        return type(node)(_copy(item, copies) for item in node if not isinstance(item, ir.Probe | ir.Comment))
    if isinstance(node, ir.Var):
        return copies.get(node, node)
    if isinstance(node, ir.Probe):
        return None
    if isinstance(node, ir.Watched):
        return _copy(node.value, copies)
    if is_dataclass(node) and not isinstance(node, type):
        return replace(node, **{part.name: _copy(getattr(node, part.name), copies) for part in fields(node)})
    return node
