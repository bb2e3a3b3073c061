"""The check samples what has far too many points to list, and still finds a fault."""

import numpy as np
import pytest
import scipy.sparse as sp
from by_hand import held, verdict

N = 300_000
RANDOM = np.random.default_rng(0)
x, label, rows = RANDOM.uniform(1, 2, N), RANDOM.integers(0, N, N), np.arange(N)
A = sp.csr_array((x, (rows, label)), shape=(N, N))  # one entry in each row
NAMES = {"x": x, "label": label, "A": A, "D": held(A).filled(np.inf), "n": N}


def at(ufunc, start):
    result = np.full(N, start)
    ufunc.at(result, label, x)
    return result


def two_steps(values):
    return held(sp.csr_array((values, (rows, label[label])), shape=(N, N))).filled(np.inf)


def band(width):
    return x * np.convolve(x, np.ones(width), "same")


@pytest.mark.broad
@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("y(i) = (abs(i - j) <= 2) * x(i) * x(j)", lambda: band(5), lambda: band(3)),
        (
            "S(i,j) = ((j >= i) & (j <= i + 1)) * x(i) * x(j)",
            lambda: sp.diags_array([x * x, x[:-1] * x[1:]], offsets=[0, 1], format="csr"),
            lambda: sp.diags_array(x * x, format="csr"),
        ),
        (
            "m(c) = max(i, where(label(i) == c, x(i), -inf)); range c: n",
            lambda: at(np.maximum, -np.inf),
            lambda: at(np.maximum, 0.0),
        ),
        ("s = x(i) * x(j) * (i == j + 1)", lambda: x[1:] @ x[:-1], lambda: x @ x),
        ("y(i) = A(label(i), j) * x(j)", lambda: (A @ x)[label], lambda: A @ x),
        ("x(j - i) += A(i,j); pad x", lambda: x + x @ offsets(False), lambda: x + x @ offsets(True)),
        ("P(i,j) = min(k, D(i,k) + D(k,j))", lambda: two_steps(x + x[label]), lambda: two_steps(x * x[label])),
        ("v(i) = var(j, A(i,j))", lambda: x * x / N - (x / N) ** 2, lambda: x * x / N),
        ("B(i,j) = cumsum(j, A(i,j)) * stored(A(i,j))", lambda: A, lambda: 0 * A),
    ],
)
def test_samples_tell_right_from_wrong(source, right, wrong):
    found = verdict(source, right(), **NAMES)
    assert found.ok and found.checked >= min(10_000, found.total)
    assert not verdict(source, wrong(), **NAMES).ok


def offsets(wrapping):
    kept = wrapping | (label >= rows)
    return sp.csr_array((np.ones(N)[kept], (rows[kept], (label - rows)[kept] % N)), shape=(N, N))


def test_a_sweep_is_sampled_from_its_own_result():
    L, source = sp.tril(A, -1, "csc") / 4, "y(i) = x(i) - sum(j, L(i,j) * y(j) * (j < i)); sweep i"
    y = x
    for _ in range(40):
        y = x - L @ y
    found = verdict(source, y, L=L, x=x)
    assert found.ok and found.checked > 10_000
    assert not verdict(source, x - L @ x, L=L, x=x).ok


def test_a_scan_too_long_for_one_pass_is_checked_as_far_as_it_gets():
    ones, counts = np.broadcast_to(np.int8(1), 10**7), np.arange(1, 10**7 + 1)
    found = verdict("y(i) = cumsum(i, v(i))", counts, v=ones)
    assert found.ok and 1_000 < found.checked < found.total
    counts[2**16 :] -= 1
    assert not verdict("y(i) = cumsum(i, v(i))", counts, v=ones).ok
