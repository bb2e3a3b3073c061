"""Typed expressions with other names for some of their indices."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, islice

from explorer.errors import Span
from explorer.language.syntax import limits
from explorer.language.typing import typed
from explorer.language.typing.typed import Expr, Size


def renamed(expr: Expr, names: Mapping[str, str]) -> Expr:
    def name(index: str) -> str:
        return names.get(index, index)

    def terms(given: tuple[tuple[str, Size], ...]) -> tuple[tuple[str, Size], ...]:
        return tuple((name(index), step) for index, step in given)

    def axis(old: typed.Axis) -> typed.Axis:
        return replace(old, terms=terms(old.terms), text=re.sub(r"\w+", lambda word: name(word[0]), old.text))

    match expr := typed.with_children(expr, [renamed(child, names) for child in typed.children(expr)]):
        case typed.Load(path):
            return replace(expr, path=replace(path, axes=tuple(map(axis, path.axes))))
        case typed.IndexValue(index):
            return typed.IndexValue(name(index))
        case typed.Apply(bound=typed.Bound() as bound):
            return replace(expr, bound=replace(bound, terms=terms(bound.terms)))
        case typed.Reduce():
            return replace(expr, indices=tuple(map(name, expr.indices)), along=expr.along and name(expr.along))
    return expr


def twin(index: str, extents: dict[str, int]) -> str:
    """A new index with the same extent."""
    name = next(name for k in count(2) if (name := f"{index}{k}") not in extents)
    extents[name] = extents[index]
    return name


def copied(expr: Expr, extents: dict[str, int]) -> Expr:
    """The same value, with loops of its own."""
    return renamed(expr, {index: twin(index, extents) for index in typed.reduced_indices(expr)})


def within_limits(expr: Expr, extents: Mapping[str, int], span: Span) -> Expr:
    """For what is written out with some parts repeated."""
    most = 8 * limits.OPERATIONS
    limits.require(sum(1 for _ in islice(typed.walk(expr), most + 1)), most, "statement", "terms or more", span)
    limits.require(len(extents), limits.INDICES + 8, "statement", "loops once it is written out", span)
    return expr
