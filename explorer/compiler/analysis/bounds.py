"""Which loop a comparison bounds: that of the last index that it waits for, if it is affine in that one."""

from collections.abc import Collection, Iterable

from explorer.compiler.analysis import absence
from explorer.language.typing import typed
from explorer.language.typing.typed import Apply, Bound, Expr


def parts(comparison: Apply) -> tuple[Bound, Expr | None]:
    """Its bound, and the data in that."""
    bound = comparison.bound
    assert bound
    return bound, None if bound.data is None else comparison.args[bound.data]


def on(support: absence.Support, index: str, known: Collection[str]) -> list[Apply]:
    """The comparisons that bound the loop over an index, inside those over the `known` ones."""
    found = []
    for comparison in absence.bounds(support):
        bound, data = parts(comparison)
        own, others = dict(bound.terms), typed.free_indices(data) if data else ()
        if index in own and index not in others and all(i == index or i in known for i in (*own, *others)):
            found.append(comparison)
    return found


def is_narrow(comparisons: Iterable[Apply]) -> bool:
    """Whether they close a band on both sides."""
    sides: dict[frozenset[str], int] = {}
    for bound, _ in map(parts, comparisons):
        indices = frozenset(dict(bound.terms))
        sides[indices] = sides.get(indices, 0) + (bound.start is not None) + (bound.stop is not None)
    return any(count > 1 for count in sides.values())
