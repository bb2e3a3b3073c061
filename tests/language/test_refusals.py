"""What could be read two ways, or cannot mean anything, is refused with a way to say what was meant."""

import numpy as np
import pytest
from refusals import assert_gives, refused

rng = np.random.default_rng(1)
p, q, M = rng.uniform(1, 2, 14), rng.uniform(1, 2, 14), rng.uniform(1, 2, (3, 4))
NAMES = {"p": p, "q": q, "M": M, "hot": p > 1.5, "wet": q > 1.5}


@pytest.mark.parametrize(
    ("source", "outside", "inside"),
    [
        ("r = «log(p(t) * q(t))»", np.log(p * q).sum(), np.log(p @ q)),
        ("r = «(p(t) - q(t)) ** 3»", ((p - q) ** 3).sum(), (p - q).sum() ** 3),
        ("r = «p(t) / (q(t) * q(t))»", (p / q**2).sum(), p.sum() / (q @ q)),
    ],
)
def test_an_implicit_sum_with_two_places(source, outside, inside):
    refusal = refused(source, **NAMES)
    assert_gives(refusal.rewritten(r"Write (.*) or"), outside, **NAMES)
    assert_gives(refusal.rewritten(r" or (.*)\.$"), inside, **NAMES)


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        ("r(t) = «p(t) < 1.2 | q(t) >= 1.7»", (p < 1.2) | (q >= 1.7)),
        ("r(t) = «min(p(t), 1.5)»", np.minimum(p, 1.5)),
    ],
)
def test_a_habit_from_python(source, meant):
    assert_gives(refused(source, **NAMES).rewritten(), meant, **NAMES)


def test_a_misspelt_function():
    refusal = refused("r(t) = «tanhh(p(t))»", **NAMES)
    assert_gives(refusal.source.replace("tanhh", refusal.offers(r"mean (\w+)\?")), np.tanh(p), **NAMES)


def test_a_difference_of_booleans():
    assert refused("r(t) = «hot(t) - wet(t)»", **NAMES).says("bool", "int64(")
    assert_gives("r(t) = int64(hot(t)) - wet(t)", 1 * (p > 1.5) - (q > 1.5), **NAMES)


def test_a_group_with_no_extent():
    assert_gives(refused("R(«a», c) = p((a, c))", **NAMES).with_line(), p.reshape(7, 2), **NAMES)


def test_a_group_that_does_not_divide_its_mode():
    assert refused("R(a, c, e) = p(«(a, c, e)»)\nrange a: 2, e: 3", **NAMES).says("14", "6")


def test_a_neighbour_past_the_edge():
    refusal = refused("r(t) = p(t) * p(«t + 2»)", **NAMES)
    assert_gives(refusal.with_line(), p * np.pad(p[2:], (0, 2)), **NAMES)


def test_an_index_set_that_leaves_its_mode():
    assert refused("r(a) = M(0, «a({2, 6})»)", **NAMES).says("6", "4")


def test_an_index_set_that_sets_an_entry_twice():
    refusal = refused("M(«a({2, 0, 2})», c) = 1", **NAMES)
    assert refusal.says("repeats", "+=")
    assert_gives(refusal.source.replace("=", "+="), M + [[1], [0], [2]], **NAMES)


def test_an_update_of_nothing():
    refusal = refused("«debt(t)» -= p(t)", **NAMES)
    assert refusal.says("Give debt a value first")
    assert_gives(refusal.source, q - p, debt=q, **NAMES)
