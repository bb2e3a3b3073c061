"""Other ways to write a sum of products: as one flat sum, in pairwise steps, or multiplied out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce

from explorer.compiler.analysis import absence
from explorer.language.typing import typed
from explorer.language.typing.typed import Apply, Expr, Reduce, TensorType

_FEW = 5  # indices; a nest with more is only considered when it cannot be split


def flatten(expr: Reduce, fully: bool = False) -> tuple[tuple[str, ...], list[Expr]]:
    """The indices and factors of a sum, with the sums among its factors pulled out, unless that skips a wrap-around.

    A product of two sums of floats loses digits when it is multiplied out, so only `fully` does that.
    """
    indices = list(expr.indices)
    taken = {*indices, *typed.free_indices(expr)}

    def factors(product: Expr) -> list[Expr]:
        parts = factors_of(product)
        sums = [inner for part in parts if (inner := _sum_in(part))]
        found = []
        for part in parts:
            inner = _sum_in(part)
            if inner and taken.isdisjoint(inner.indices) and (fully or len(sums) == 1 or expr.dtype.kind in "iu"):
                indices.extend(inner.indices)
                taken.update(inner.indices)
                found += factors(inner.body)
            else:
                found.append(typed.cast(part, expr.dtype))
        return found

    found = factors(expr.body)
    return tuple(indices), found


def factors_of(product: Expr) -> list[Expr]:
    if isinstance(product, Apply) and product.function == "*":
        return [factor for arg in product.args for factor in factors_of(arg)]
    return [product]


def _sum_in(factor: Expr) -> Reduce | None:
    match factor:
        case Apply(name, (Reduce() as inner,), dtype) if name == dtype.name and inner.dtype.kind in "fc":
            return _sum_in(inner) if inner.dtype < dtype else None
        case Reduce("sum", table=None):
            return factor
    return None


def summed(indices: Sequence[str], factors: Sequence[Expr]) -> Expr:
    product = reduce(lambda left, right: Apply("*", (left, right), left.dtype), factors)
    used = [index for index in typed.free_indices(product) if index in indices]
    return Reduce("sum", tuple(dict.fromkeys([*used, *indices])), product, product.dtype) if indices else product


def flat(expr: Expr) -> Expr:
    return summed(*flatten(expr, fully=True)) if isinstance(expr, Reduce) and expr.reducer == "sum" else expr


def factorings(expr: Reduce, price: Callable[[Reduce], float]) -> Iterator[Expr]:
    """The flat sum, then what remains after each step that sums the cheapest part of the product on its own."""
    indices, factors = flatten(expr)
    while True:
        uses = [set(typed.free_indices(factor)) for factor in factors]
        steps: dict[tuple[int, ...], Reduce] = {}
        for index in indices:
            inside = tuple(k for k, used in enumerate(uses) if index in used)
            if 0 < len(inside) < len(factors):
                outside = set().union(*(used for k, used in enumerate(uses) if k not in inside))
                own = [i for i in indices if i not in outside and any(i in uses[k] for k in inside)]
                step = summed(own, [factors[k] for k in inside])
                assert isinstance(step, Reduce)
                steps[inside] = step
        if not steps or len(set().union(*uses)) <= _FEW:
            yield summed(indices, factors)
        if not steps:
            return
        inside = min(steps, key=lambda part: price(steps[part]))
        indices = tuple(index for index in indices if index not in steps[inside].indices)
        factors = [steps[inside] if k == inside[0] else f for k, f in enumerate(factors) if k not in inside[1:]]


def multiplied_out(expr: Reduce, types: Mapping[str, TensorType]) -> Expr | None:
    """The sum as two, where a factor adds something dense to something sparse: `(A + u*v) * x` is `A*x + u*v*x`.

    That is exact for integers. With floats the two sums could cancel, so they get a table of `gaps` instead.
    """
    if expr.dtype.kind not in "iu":
        return None
    indices, factors = flatten(expr)
    for place, factor in enumerate(factors):
        if isinstance(factor, Apply) and factor.function in ("+", "-"):
            sparse = any(not types[path.tensor].format.is_dense for path in typed.paths(factor))
            if sparse and not isinstance(absence.background(factor, types).fill, typed.Absent):
                terms = (summed(indices, [*factors[:place], arg, *factors[place + 1 :]]) for arg in factor.args)
                return Apply(factor.function, tuple(terms), expr.dtype)
    return None
