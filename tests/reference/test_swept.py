"""Sweeps, against the Python loops that they stand for."""

import numpy as np
import pytest
import scipy.sparse as sp
from by_hand import fails, passes, shown, verdict

RANDOM = np.random.default_rng(0)
A = RANDOM.normal(size=(7, 7)) * (RANDOM.random((7, 7)) < 0.5) + 5 * np.eye(7)
b, x = RANDOM.normal(size=(2, 7))
SOLVE = "x(i) = (b(i) - sum(j, A(i,j) * x(j) * ({}))) / A(i,i); sweep {}"


def looped(start, steps, step):
    target = np.array(start)
    for values in steps:
        step(target, *np.atleast_1d(values))
    return target


def agrees(source, expected, **names):
    np.testing.assert_allclose(shown(source, expected, **names), expected)
    return passes(source, expected, **names)


@pytest.mark.parametrize("make", [np.asarray, sp.csr_array, sp.csc_array])
def test_a_step_of_jacobi_is_no_sweep(make):
    names, forward = {"A": make(A), "b": b}, SOLVE.format("j < i", "i")
    assert agrees(forward, np.linalg.solve(np.tril(A), b), **names)
    assert agrees(SOLVE.format("j > i", "reversed(i)"), np.linalg.solve(np.triu(A), b), **names)
    assert agrees(SOLVE.format("j != i", "i"), np.linalg.solve(np.tril(A), b - np.triu(A, 1) @ x), x=x, **names)
    assert fails(forward, (b - np.tril(A, -1) @ x) / A.diagonal(), x=x, **names)
    assert fails(SOLVE.format("j != i", "i"), np.linalg.solve(np.triu(A), b - np.tril(A, -1) @ x), x=x, **names)


def test_points_of_one_step_do_not_see_each_other():
    def together(U, t):
        U[t + 1, 1:] = U[t, 1:] + U[t + 1, :-1]

    def singly(U, t, p):
        U[t + 1, p + 1] = U[t, p + 1] + U[t + 1, p]

    source = "A(t(1:), p(1:)) = A(t(:-1), p(1:)) + A(t(1:), p(:-1)); sweep "
    steps, points = looped(A, range(6), together), looped(A, np.ndindex(6, 6), singly)
    assert agrees(source + "t", steps, A=A) and fails(source + "t", points, A=A)
    assert agrees(source + "t, p", points, A=A) and fails(source + "t, p", steps, A=A)


def test_a_reduction_or_a_scan_of_the_target_changes_with_each_step():
    def total(x, i):
        x[i] += x.sum()

    def running(x, i):
        x[i] = x.cumsum()[i]

    assert agrees("x(i) += sum(i, x(i)); sweep i", looped(x, range(7), total), x=x)
    assert agrees("x(i) = cumsum(i, x(i)); sweep i", looped(x, range(7), running), x=x)


def test_groups_index_sets_and_lookups():
    def grouped(v, j):
        v[j::3] = v[:2] + 1

    def chosen(x, i):
        x[[4, 0, 2][i]] *= x.max()

    assert agrees("v((i,j)) = v(i(:2)) + 1; sweep j", looped(x[:6], range(3), grouped), v=x[:6])
    assert agrees("x(i({4, 0, 2})) *= max(j, x(j)); sweep i", looped(x, range(3), chosen), x=x)
    assert agrees("r(i) = r(r(i)); sweep i", np.zeros(4, int), r=np.array([0, 0, 1, 2]))


def test_an_entry_that_is_written_at_several_steps():
    def spread(x, i):
        x[i : i + 2] += x[i] * b[:2]

    def gathered(x, e):
        x[p[e]] -= x[e] / 2

    p = np.array([1, 1, 3, 1, -1, 0, 3])
    source = "x(i + k) += x(i(:-1)) * b(k(:2)); sweep i"
    assert agrees(source, looped(x, range(6), spread), x=x, b=b)
    assert fails(source, x + np.convolve(x[:-1], b[:2]), x=x, b=b)
    assert agrees("x(p(e)) -= x(e) / 2; sweep reversed(e)", looped(x, range(6, -1, -1), gathered), x=x, p=p)


def test_the_dtype_widens_until_it_holds():
    small, source = np.array([100, 100, 100], np.int8), "y(i) = y(i - 1) + v(i); pad y; sweep i"
    assert agrees(source, small.cumsum(dtype=np.int8), v=small)
    assert fails(source, small.cumsum(), v=small)
    assert agrees(source, small.cumsum(), v=small, y=np.zeros(3, int))
    assert agrees("y(i) = y(i - 1) / 2 + v(i); pad y; sweep i", np.array([100, 150, 175.0]), v=small)
    assert agrees("y(i) = sqrt(y(i)) + sum(j, y(j)); sweep i", np.array([3.0, 5]), y=np.ones(2, np.int8))


def test_errors_that_compound_raise_no_alarm_and_hide_no_fault():
    def logistic(y, t):
        y[t + 1] = 3.9 * y[t] - 3.9 * y[t] * y[t]

    def nudged(y, t):
        logistic(y, t)
        y[t + 1] = np.nextafter(y[t + 1], 0)

    start, source = np.full(300, 0.3), "y(t(1:)) = 3.9 * y(t(:-1)) - 3.9 * y(t(:-1)) * y(t(:-1)); sweep t"
    drifted = looped(start, range(299), nudged)
    assert abs(drifted - looped(start, range(299), logistic)).max() > 0.1
    assert passes(source, drifted, y=start)
    drifted[-1] += 1e-13
    assert fails(source, drifted, y=start)


def test_the_source_is_the_loop():
    assert verdict("f(t(2:)) = f(t(1:-1)) + f(t(:-2)); sweep t", x, f=x).numpy.splitlines() == [
        "f = f.copy()",
        "for t in np.arange(5):",
        "    f[t + 2] = f[t + 1] + f[t]",
    ]
