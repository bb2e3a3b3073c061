"""The extent of each index, and each subscript with its numbers filled in. Windows are Python's own slices."""

import math
from collections.abc import Mapping

import numpy as np

from explorer.language import syntax
from explorer.reference.numbers import Inputs, integer, shape_of, variable
from explorer.reference.tree import Axis
from explorer.storage.packed import Packed, entries

_Use = tuple[syntax.Subscript, int]  # and the size of its mode


def densified(tensor: Packed, presence: bool = False) -> np.ndarray:
    array = np.zeros(tensor.shape, bool if presence else tensor.dtype)
    if tensor.is_filled and not presence:
        array[...] = tensor.fill
    array[tuple(entries(tensor))] = True if presence else tensor.values
    return array


def _window(window: syntax.Window, size: int, inputs: Inputs) -> tuple[range, str]:
    bounds = [None if part is None else integer(part, inputs) for part in (window.lo, window.hi, window.step)]
    text = ":".join("" if bound is None else str(bound) for bound in bounds[: 3 if window.step else 2])
    return range(size)[slice(*bounds)], text


def _members(chosen: syntax.IndexSet, size: int, inputs: Inputs) -> tuple[np.ndarray, str]:
    if isinstance(chosen.members, tuple):
        listed = np.array([integer(member, inputs) for member in chosen.members], np.int64)
        text = str(listed.tolist())
    else:
        given = inputs[chosen.members.name]
        listed = densified(given) if isinstance(given, Packed) else np.asarray(given)
        text = variable(chosen.members.name)
    members = np.flatnonzero(listed) if listed.dtype == bool else listed.astype(np.int64) % max(size, 1)
    return members, text if len(members) else "np.arange(0)"


def _steps(subscript: syntax.Affine, inputs: Inputs, zeros: bool = False) -> tuple[tuple[str, int], ...]:
    steps = ((index.name, integer(factor, inputs)) for factor, index in subscript.terms)
    return tuple((name, step) for name, step in steps if step or zeros)


def axis(subscript: syntax.Subscript, size: int, extents: Mapping[str, int], inputs: Inputs, left: bool) -> Axis:
    """On the left an index with the coefficient 0 stays, since each of its values lands a term."""
    match subscript:
        case syntax.Index(name):
            return Axis("plain", size, ((name, 1),))
        case syntax.Window(index):
            visited, text = _window(subscript, size, inputs)
            return Axis("window", size, ((index.name, visited.step),), visited.start, text=text)
        case syntax.IndexSet(index):
            members, text = _members(subscript, size, inputs)
            return Axis("set", size, ((index.name, 1),), members=members, text=text)
        case syntax.Fixed(coordinate):
            at = integer(coordinate, inputs)
            return Axis("fixed", size, (), at + size if at < 0 else at, text=str(at))
        case syntax.Affine(_, offset):
            return Axis("affine", size, _steps(subscript, inputs, left), integer(offset, inputs))
        case syntax.Group(members):
            sizes = [extents[member.name] for member in members]
            return Axis("group", size, tuple((m.name, math.prod(sizes[at + 1 :])) for at, m in enumerate(members)))
    raise TypeError(f"{subscript.span.text} is a lookup, which is read as an expression")


def extents(
    statement: syntax.Statement, right: syntax.Expr, origins: Mapping[str, str], inputs: Inputs
) -> dict[str, int]:
    """In the order of `origins`. The first use that fixes an extent wins: the statement has run, so they agree.

    A sweep's target that is not among the inputs fixes none.
    """
    pads, target = {pad.name for pad in statement.pads}, statement.target
    nodes = [node for root in (*target.subscripts, right) for node in syntax.walk(root)]
    accesses = [(node, node.name in pads) for node in nodes if isinstance(node, syntax.Access)]
    if statement.updates or statement.sweeps:
        accesses.insert(0, (target, pads_target(statement)))
    strict: list[_Use] = []
    padded: list[_Use] = []
    for access, loose in accesses:
        if access.name in inputs:
            (padded if loose else strict).extend(zip(access.subscripts, shape_of(inputs[access.name]), strict=True))
    ranges = {given.index.name: integer(given.extent, inputs) for given in statement.ranges}
    known = {name: ranges[origin] for name, origin in origins.items() if origin in ranges}
    for subscript, size in strict + [use for use in padded if not isinstance(use[0], syntax.Index)]:
        match subscript:
            case syntax.Index(name):
                known.setdefault(name, size)
            case syntax.Window(index):
                known.setdefault(index.name, len(_window(subscript, size, inputs)[0]))
            case syntax.IndexSet(index):
                known.setdefault(index.name, len(_members(subscript, size, inputs)[0]))
    while found := _split(strict, known) or _fitted(strict, known, inputs) or _plain(padded, known):
        known[found[0]] = found[1]
    return {name: known[name] for name in origins if name in known}


def pads_target(statement: syntax.Statement) -> bool:
    """Whether a term that lands outside the target is dropped."""
    return statement.scatters and any(pad.name == statement.target.name for pad in statement.pads)


def _split(uses: list[_Use], known: Mapping[str, int]) -> tuple[str, int] | None:
    for subscript, size in uses:
        if isinstance(subscript, syntax.Group):
            unknown = [member.name for member in subscript.members if member.name not in known]
            rest = math.prod(known.get(member.name, 1) for member in subscript.members)
            if len(unknown) == 1 and rest:
                return unknown[0], size // rest
    return None


def _fitted(uses: list[_Use], known: Mapping[str, int], inputs: Inputs) -> tuple[str, int] | None:
    """The largest extent that stays in bounds, by preference of an index that shares no subscript with an unknown."""
    counts: dict[str, list[int]] = {}
    shared: set[str] = set()
    for subscript, size in uses:
        if not isinstance(subscript, syntax.Affine):
            continue
        steps = _steps(subscript, inputs)
        unknown = [(name, step) for name, step in steps if name not in known]
        if len(unknown) != 1:
            shared.update(name for name, _ in unknown)
            continue
        (name, step), offset = unknown[0], integer(subscript.offset, inputs)
        ends = [other * max(known[index] - 1, 0) for index, other in steps if index != name]
        front = offset + sum(end for end in ends if end * step > 0)  # the coordinate that reaches the edge first
        counts.setdefault(name, []).append(len(range(front, size if step > 0 else -1, step)))
    ready = sorted(counts, key=shared.__contains__)
    return (ready[0], min(counts[ready[0]])) if ready else None


def _plain(uses: list[_Use], known: Mapping[str, int]) -> tuple[str, int] | None:
    return next(
        ((use.name, size) for use, size in uses if isinstance(use, syntax.Index) and use.name not in known), None
    )
