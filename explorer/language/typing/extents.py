"""The extent of each index of a statement, and the proof that every subscript stays inside its mode."""

import math
from collections.abc import Mapping

from explorer.errors import Span, TensorError
from explorer.language import syntax
from explorer.language.syntax.printing import written_subscript
from explorer.language.typing.extent_fixes import Fixes
from explorer.language.typing.scope import Scope
from explorer.language.typing.uses import Use, coordinate, members, reach, uses_of, window

__all__ = ["LARGEST", "Use", "coordinate", "infer", "members", "new_shape", "reach", "uses_of", "window"]

LARGEST = 2**62  # coordinate, so that the kernel's arithmetic on two of them cannot overflow


def infer(statement: syntax.Statement, used: list[Use], scope: Scope, left_only: bool = False) -> dict[str, int]:
    """With `left_only`, an index that is not on the left may stay without an extent, and nothing is proved."""
    extents = _stated(statement, used, scope)
    while _split_a_group(used, extents) or _fit_an_affine(used, extents, scope) or _trust_a_padded(used, extents):
        pass
    for node in (*syntax.walk(statement.target), *(() if left_only else syntax.walk(statement.expr))):
        if isinstance(node, syntax.Index) and node.name not in extents:
            fix = Fixes(statement, used, scope).missing(node, extents)
            raise TensorError(f"Nothing gives the extent of {node.span.text}.", node.span, fix)
    for use in () if left_only else used:
        _verify(use, statement, used, extents, scope)
    return extents


def new_shape(target: syntax.Access, extents: Mapping[str, int]) -> tuple[int, ...]:
    shape = []
    for subscript in target.subscripts:
        shape.append(math.prod(extents[i.name] for i in syntax.walk(subscript) if isinstance(i, syntax.Index)))
        if shape[-1] > LARGEST:
            raise TensorError(f"This mode would have size {shape[-1]}.", subscript.span, "Keep each mode within 2**62.")
    return tuple(shape)


def _stated(statement: syntax.Statement, used: list[Use], scope: Scope) -> dict[str, int]:
    extents: dict[str, int] = {}
    givers: dict[str, str] = {}

    def claim(index: syntax.Index, extent: int, giver: str, span: Span) -> None:
        if extents.setdefault(index.name, extent) != extent:
            name = index.span.text
            raise TensorError(
                f"{name} has extent {extents[index.name]} in {givers[index.name]}, but {extent} in {giver}.",
                span,
                Fixes(statement, used, scope).disagreeing(index),
            )
        givers.setdefault(index.name, giver)

    for use in used:
        giver = " ".join(use.access.span.text.split())
        match subscript := use.subscript:
            case syntax.Index() if not use.padded:
                claim(subscript, use.size, giver, subscript.span)
            case syntax.Window():
                claim(subscript.index, len(window(subscript, use.size, scope)), giver, subscript.span)
            case syntax.IndexSet():
                claim(subscript.index, len(members(subscript, use.size, scope)), giver, subscript.span)
    indices = {
        n.name for side in (statement.target, statement.expr) for n in syntax.walk(side) if isinstance(n, syntax.Index)
    }
    for given in statement.ranges:
        if given.index.name not in indices:
            raise TensorError(
                f"The statement above has no index {given.index.name}.", given.index.span, "Remove this range."
            )
        if not 0 <= (extent := scope.integer(given.extent)) <= LARGEST:
            raise TensorError(f"An extent cannot be {extent}.", given.extent.span, "Use a count from 0 to 2**62.")
        claim(given.index, extent, "its range", given.span)
    return extents


def _split_a_group(used: list[Use], extents: dict[str, int]) -> bool:
    for use in used:
        if isinstance(use.subscript, syntax.Group) and not use.padded:
            names = [member.name for member in use.subscript.members]
            unknown = [name for name in names if name not in extents]
            known = math.prod(extents.get(name, 1) for name in names)
            if len(unknown) == 1 and (known or use.size):
                if not known or use.size % known:
                    raise TensorError(
                        f"This mode has size {use.size}, which the rest of the group, {known}, does not divide.",
                        use.subscript.span,
                        f"Choose extents whose product divides {use.size}.",
                    )
                extents[unknown[0]] = use.size // known
                return True
    return False


def _fit_an_affine(used: list[Use], extents: dict[str, int], scope: Scope) -> bool:
    fits: dict[str, int] = {}
    waiting: set[str] = set()  # on the extent of another index
    for use in used:
        if isinstance(use.subscript, syntax.Affine) and not use.padded:
            steps = {index.name: scope.integer(step) for step, index in use.subscript.terms}
            unknown = [name for name, step in steps.items() if step and name not in extents]
            if len(unknown) == 1:
                step, (least, greatest) = steps[unknown[0]], reach(use.subscript, extents, scope)
                room = use.size - 1 - greatest if step > 0 else least
                fits[unknown[0]] = min(fits.get(unknown[0], LARGEST), max(room // abs(step) + 1, 0))
            else:
                waiting.update(unknown)
    if fits:
        name = min(fits, key=lambda name: name in waiting)
        extents[name] = fits[name]
    return bool(fits)


def _trust_a_padded(used: list[Use], extents: dict[str, int]) -> bool:
    """A plain index of a padded tensor, such as an image's channel, takes its mode's size as a last resort."""
    for use in used:
        if isinstance(use.subscript, syntax.Index) and use.subscript.name not in extents:
            extents[use.subscript.name] = use.size
            return True
    return False


def _verify(use: Use, statement: syntax.Statement, used: list[Use], extents: Mapping[str, int], scope: Scope) -> None:
    subscript, name = use.subscript, use.access.name
    if use.size > LARGEST:
        raise TensorError(f"A mode of {name} has size {use.size}.", subscript.span, "Keep each mode within 2**62.")
    if isinstance(subscript, syntax.Group) and not use.padded:
        size = math.prod(extents[member.name] for member in subscript.members)
        if size != use.size:
            raise TensorError(
                f"This group has {size} points, but the mode has size {use.size}.",
                subscript.span,
                f"Choose extents whose product is {use.size}.",
            )
    if not isinstance(subscript, syntax.Affine):
        return
    least, greatest = reach(subscript, extents, scope)
    if max(-least, greatest) > LARGEST // 2:
        raise TensorError("This subscript overflows 64 bits.", subscript.span, "Use smaller steps or offsets.")
    if use.padded or (least >= 0 and greatest < use.size) or not all(extents[i.name] for _, i in subscript.terms):
        return
    outside = least if least < 0 else greatest
    message = f"{written_subscript(subscript)} reaches {outside}, outside this mode of {name}, whose size is {use.size}"
    fixes = Fixes(statement, used, scope)
    if shifted := fixes.shifting(subscript):
        message += f": {subscript.terms[0][1].span.text} counts from 0, whatever its window"
    raise TensorError(f"{message}.", subscript.span, shifted or fixes.outside(extents))
