"""Conditions on symbolic sizes, and a few rules that prove one from others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, lcm


@dataclass(frozen=True)
class Relation:
    """`left` is a symbol, or a number that is known already."""

    left: str | int
    relation: str  # "=", ">=", "<=" or "divisible by"
    right: int

    def __str__(self) -> str:
        return f"{self.left} {'is ' * (self.relation == 'divisible by')}{self.relation} {self.right}"


@dataclass(frozen=True)
class Either:
    first: Condition
    second: Condition

    def __str__(self) -> str:
        return f"{self.first} or {self.second}"


Condition = Relation | Either


def holds(condition: Condition, values: Mapping[str, int]) -> bool:
    if isinstance(condition, Either):
        return holds(condition.first, values) or holds(condition.second, values)
    left, right = values[condition.left] if isinstance(condition.left, str) else condition.left, condition.right
    if condition.relation == "divisible by":
        return left % right == 0
    return {"=": left == right, ">=": left >= right, "<=": left <= right}[condition.relation]


def proves(facts: Iterable[Condition], goal: Condition) -> bool:
    """True only if every assignment of integers that satisfies the facts satisfies the goal."""
    facts = list(facts)
    for place, fact in enumerate(facts):
        if isinstance(fact, Either):
            return all(proves([*facts[:place], case, *facts[place + 1 :]], goal) for case in (fact.first, fact.second))
    if isinstance(goal, Either):
        return proves(facts, goal.first) or proves(facts, goal.second)
    if isinstance(goal.left, int):
        return holds(goal, {})
    about = [fact for fact in facts if isinstance(fact, Relation) and fact.left == goal.left]
    unit = lcm(*(fact.right for fact in about if fact.relation == "divisible by"))
    low = max((-(-fact.right // unit) * unit for fact in about if fact.relation in ("=", ">=")), default=-inf)
    high = min((fact.right // unit * unit for fact in about if fact.relation in ("=", "<=")), default=inf)
    if low >= high:
        return low > high or holds(goal, {goal.left: int(low)})
    if goal.relation == "divisible by":
        return unit % goal.right == 0
    return {"=": False, ">=": low >= goal.right, "<=": high <= goal.right}[goal.relation]
