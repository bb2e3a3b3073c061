"""A mistake with a sweep, a scan or a band gets a caret, and a fix that works."""

import numpy as np
import pytest
import scipy.sparse as sp
from refusals import assert_gives, refused

rng = np.random.default_rng(0)
A, b, U = rng.normal(size=(5, 5)) + 4 * np.eye(5), rng.normal(size=5), rng.normal(size=(4, 6))
NAMES = {"A": A, "b": b, "U": U}
FORWARD = "x(i) = (b(i) - sum(j, A(i, j) * x(j) * (j < i))) / A(i, i)"
BACKWARD = FORWARD.replace("<", ">")
LOWER, UPPER = np.linalg.solve(np.tril(A), b), np.linalg.solve(np.triu(A), b)
PATHS = "U(t(1:), p(1:)) = U(t(:-1), p(1:)) + U(t(1:), p(:-1))"


@pytest.mark.parametrize("name", ["j", "k", "x"])
def test_a_swept_index_is_on_the_left(name):
    refusal = refused(f"{FORWARD}\nsweep «{name}»", **NAMES)
    assert_gives(refusal.rewritten(r"one that is: (\w+)"), LOWER, **NAMES)


@pytest.mark.parametrize("spelling", ["reverse(i)", "i(::-1)"])
def test_other_spellings_of_downwards(spelling):
    assert_gives(refused(f"{BACKWARD}\nsweep «{spelling}»", **NAMES).rewritten(), UPPER, **NAMES)


def test_a_forgotten_sweep():
    assert_gives(refused(FORWARD.replace("x(j)", "«x(j)»"), **NAMES).with_line(), LOWER, **NAMES)
    columns = "X(c, i) = (A(i, c) - sum(j, A(i, j) * «X(c, j)» * (j < i))) / A(i, i)"
    assert_gives(refused(columns, **NAMES).with_line(), np.linalg.solve(np.tril(A), A).T, **NAMES)


def test_a_sweep_is_not_offered_where_it_would_not_help():
    assert not refused("y(i) = «y(i)» + b(i)", **NAMES).says("sweep")


def test_a_sparse_target():
    v = sp.coo_array([1.0, 0, 0, 0])
    assert_gives(refused("«v(t(1:))» = 2 * v(t(:-1))\nsweep t", v=v).with_line(), [1, 2, 4, 8], v=v)


def test_a_target_that_is_given_a_sparse_format():
    refusal = refused(f"format x: s\n«x(i)»{FORWARD[4:]}\nsweep i", **NAMES)
    assert_gives(refusal.source.replace("format x: s", refusal.offers("`(.*)`")), LOWER, **NAMES)


def test_a_part_of_a_target_that_does_not_exist():
    refusal = refused("«f(t(1:))» = f(t(:-1)) + b(t)\nsweep t", **NAMES)
    assert refusal.says("np.zeros")
    assert_gives(refusal.source, [0, *b.cumsum()], b=b, f=np.zeros(6))


def test_the_first_step_reads_before_the_start():
    assert_gives(refused("y(i) = y(«i - 1») + b(i)\nsweep i", **NAMES).with_line(), b.cumsum(), **NAMES)


def test_a_sweep_with_no_extent():
    refusal = refused("y(«i») = 2 * y(i - 1) + 1\nsweep i\npad y")
    assert_gives(refusal.with_line(), 2 ** np.arange(1, int(refusal.offers(r"(\d+)`")) + 1) - 1)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (f"«sweep i»\n{FORWARD}", "Move it below"),
        (f"{FORWARD}\nsweep i, «i»", "List it once"),
        (f"{FORWARD}\nsweep i\nsweep «reversed(i)»", "List it once"),
        (f"{FORWARD}\n«sweep -i»", "reversed(j)"),
        (f"{FORWARD}\n«sweep»", "sweep i, reversed(j)"),
        (f"{FORWARD}\n«sweep(i)»", "sweep i, reversed(j)"),
        (f"{FORWARD}\nsweep «i: 5»", "sweep i, reversed(j)"),
        (f"{PATHS}\nsweep t «p»", "sweep i, reversed(j)"),
        (f"{PATHS}\nsweep «reversed(t, p)»", "sweep i, reversed(j)"),
        (f"{FORWARD}\nswep «i»", "If you meant sweep"),
        ("s = b(i)\nsweep «i»", "Remove this sweep"),
    ],
)
def test_a_malformed_sweep(source, words):
    assert refused(source, **NAMES).says(words)


@pytest.mark.parametrize(
    "source",
    [
        f"{FORWARD}\nsweep i\nschedule «parallelize(i)»",
        f"{FORWARD}\nsweep i\nschedule «vectorize(i)»",
        f"{FORWARD}\nsweep i\nschedule split(i, i0, i1, 2), «parallelize(i0)»",
        f"{PATHS}\nsweep t, p\nschedule «reorder(p, t)»",
        f"{PATHS}\nsweep t, p\nschedule «tile(t=2, p=2)»",
        f"{PATHS}\nsweep t\nschedule «reorder(p, t)»",
    ],
)
def test_a_schedule_that_breaks_a_sweep(source):
    assert refused(source, **NAMES).says("order of the sweep", "split, unroll")


def test_the_sum_of_a_step_stays_inside_it():
    assert refused(f"{FORWARD}\nsweep i\nschedule reorder(«j», i)", **NAMES).says("steps before it")


@pytest.mark.parametrize("schedule", ["split(i, i0, i1, 2)", "unroll(i, 2)"])
def test_the_schedules_that_the_refusal_offers(schedule):
    assert_gives(f"{FORWARD}\nsweep i\nschedule {schedule}", LOWER, **NAMES)


def test_a_schedule_that_breaks_a_scan():
    refusal = refused("C(i, j) = cumsum(j, A(i, j))\nschedule split(j, j0, j1, 2), «reorder(j1, j0)»", **NAMES)
    assert refusal.says("Keep j0 before j1")
    assert_gives(refusal.source.replace("(j1, j0)", "(j0, j1)"), A.cumsum(1), **NAMES)


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        ("y(i) = «cumsum(b(i), i)»", b.cumsum()),
        ("Y(i, j) = «cummax(A(i, j), axis=0)»", np.maximum.accumulate(A)),
        ("y(i) = «cumulative_prod(b(i))»", b.cumprod()),
    ],
)
def test_a_scan_that_is_called_as_numpys_is(source, meant):
    assert_gives(refused(source, **NAMES).rewritten(), meant, **NAMES)


@pytest.mark.parametrize("spelling", ["reversed(i)", "i(::-1)"])
def test_a_scan_backwards(spelling):
    refusal = refused(f"y(i) = «cumsum({spelling}, x(i))»", x=b)
    assert_gives(refusal.offers(r": (.*)\.$"), b[::-1].cumsum()[::-1], x=b)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("y(i) = «cumsum(i)»", "cumsum(j, A(i, j))"),
        ("y(i) = «np.maximum.accumulate(b(i))»", "cummax(i, x(i))"),
        ("y(i) = cumsum(«j», b(i))", "extent of j"),
        ("s = «sqrt(cumsum(i, b(i)))»", "ambiguous"),
        ("y(i) = b(j) * («|»i - j| <= 1)", "abs(i - j)"),
    ],
)
def test_the_advice_for_a_scan_or_a_band(source, words):
    assert refused(source, **NAMES).says(words)


def test_a_band_as_a_chain_of_comparisons():
    refusal = refused("y(i) = A(i, j) * («i - 1 <= j <= i + 1»)", **NAMES)
    assert_gives(refusal.rewritten(), np.triu(np.tril(A, 1), -1).sum(1), **NAMES)


def test_a_comparison_gives_no_extent():
    refusal = refused("y(«i») = b(j) * (j <= i)", **NAMES)
    assert_gives(refusal.with_line(), np.tri(int(refusal.offers(r"(\d+)`")), 5) @ b, **NAMES)
