"""Drops the statements whose results are neither returned nor read."""

from collections.abc import Sequence, Set

from explorer.runtime.program.nodes import Node, Typed, TypedLoop


def live(body: Sequence[Node], outputs: Set[str], keeps_dead: bool) -> list[Node]:
    return _block(body, set(outputs), keeps_dead)[0]


def needed_before(body: Sequence[Node], after: Set[str]) -> set[str]:
    """The names whose values the body, or what follows it, may read."""
    return _block(body, set(after), True)[1]


def _block(body: Sequence[Node], needed: set[str], keeps_dead: bool) -> tuple[list[Node], set[str]]:
    kept: list[Node] = []
    for node in reversed(body):
        if isinstance(node, TypedLoop):
            loop, needed = _loop(node, needed, keeps_dead)
            kept.append(loop)
        elif keeps_dead or node.name in needed:
            needed = needed - {node.name} | set(node.reads)
            kept.append(node)
    return kept[::-1], needed


def _loop(node: TypedLoop, after: set[str], keeps_dead: bool) -> tuple[TypedLoop, set[str]]:
    """A loop may make no turn, so it cannot be counted on to assign anything."""
    needed = at_head(node, after, keeps_dead)
    body = _block(node.body, needed, keeps_dead)[0]
    return node.having(body, needed), needed | set(node.scope.operands)


def at_head(node: TypedLoop, after: Set[str], keeps_dead: bool = True) -> set[str]:
    """What is needed between one turn and the next."""
    needed = {*after, *(node.condition.reads if isinstance(node.condition, Typed) else ())}
    while not (more := _block(node.body, needed, keeps_dead)[1]) <= needed:
        needed |= more
    return needed
