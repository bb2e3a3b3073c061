"""Spread over modes a thousand times as long, the same entries take no more steps, but for dense levels."""

import random

import numpy as np
import pytest
import scipy.sparse as sp
from differential import EXAMPLES

import explorer

SIZE, SPREAD = 24, 1000
ELEMENTWISE = [
    "2 * {}",
    "{} + {}",
    "{} * {}",
    "{} - {} * {}",
    "maximum({}, {})",
    "{} * exp({})",
    "where({} > 1, {}, 0)",
    "{} * (j < i)",
]
OVER_K = [
    "{reducer}(k, A(i, k) * B(k, j))",
    "{reducer}(k, A(k, i) * B(j, k))",
    "{reducer}(k, T(i, k, j))",
    "{reducer}(k, T(k, j, i) * a(k))",
    "A(i, j) * {reducer}(k, A(i, k) > A(i, j))",
    "A(i, j) * ({reducer}(k, B(i, k) - A(i, j)) < 2)",
    "A(i, j) * (sum(k, A(k, j) >= A(i, j)) <= 2)",
    "A(i, j) / {reducer}(k, exp(A(i, k)))",
    "A(i, j) * argmax(k, B(i, k))",
    "a(i) * b(j) + {reducer}(k, A(i, k) * B(j, k))",
]
OTHERS = [
    "R(i, j) = {reducer}(k, l, A((i, k), (j, l)))\nrange k: 2, l: 2",
    "R(i, j) = {reducer}(k, A(i, j + k))\nrange k: 3",
    "R(i, j) = a((i, j))\nrange i: 4",
    "R(i, j) = a((i, j))\nrange j: 4",
    "R(j, i) = a((i, j))\nrange i: 4",
    "R((i, j)) = A(i, j)",
    "R((j, i)) = A(i, j)",
    "R(i) = a(i + k) * b(k(:half))",
    "R(i) = a(i - k) * b(k)\nrange i: n; pad a",
    "R(i, j) = A(i + p, j + q) * B(p(:half), q(:half))",
    "R(i) = {reducer}(k, a(i + k) * b(k(:half)))",
    "R(i) = {reducer}(j, A(j, i))",
    "R(i, i) = {reducer}(j, A(j, i))",
    "R(i, j) = A(i(::-1), j(::2)) + B(j(::2), i)",
    "R(i, j) = min(k, A(i, k) + B(k, j))\nfill A: inf, B: inf",
    "R(i, j) = exp(A(i, j) - max(k, A(i, k)))\nfill A: -inf",
    "R(i, j) = exp(A(j, i))\nfill R: 1",
    "R(i, j) = A(i, j) * cumsum(j, B(i, j))",
    "R(i, j) = A(i, j) * (abs(i - j) <= half)",
    "R(i) = var(j, A(i, j))",
    "R(i) = mean(j, A(j, i))",
    "R(i) = logsumexp(j, A(i, j))\nfill A: -inf",
]
SCHEDULES = [
    "split(i, i0, i1, 4)",
    "split(j, j0, j1, 4)",
    "tile(i=4, j=4)",
    "tile(j=2)",
    "split(i, i0, i1, 2), split(i0, i2, i3, 2)",
    "reorder(i, j), fuse(i, j, f), split(f, f0, f1, 8)",
    "register_tile(j=4)",
]


def operands(seed, format, spread):
    rng, size = np.random.default_rng(seed), SIZE * spread

    def tensor(order, count, format):
        coords = rng.integers(0, SIZE, (order, count)) * spread
        return explorer.Tensor(sp.coo_array((rng.uniform(0.5, 2, count), coords), shape=(size,) * order), format)

    matrices = {name: tensor(2, 40, format) for name in "AB"}
    vectors = {name: tensor(1, 8, "s") for name in "ab"}
    return matrices | vectors | {"T": tensor(3, 40, "csf"), "n": size, "half": size // 2}


def programs():
    pick = random.Random(0)
    for _ in range(max(EXAMPLES // 120, 1)):
        for form in ELEMENTWISE:
            yield "R(i, j) = " + form.format(*(pick.choice("AB") + pick.choice(["(i, j)", "(j, i)"]) for _ in "abc"))
        for form in [*(f"R(i, j) = {form}" for form in OVER_K), *OTHERS]:
            yield form.format(reducer=pick.choice(["max", "min", "sum", "max", "prod", "any", "all"]))
        for schedule in SCHEDULES:
            right = pick.choice(["2 * A(i, j)", "A(i, j) + B(i, j)", "A(i, j) * B(i, j)", "A(i, j(::-1))"])
            yield f"R(i, j) = {right}\nschedule {schedule}"
        yield "R(i, j) = A(i, k) * B(k, j)\nschedule tile(i=4, k=4, j=4)"
        yield "R(i) = max(j, A(i, j))\nschedule split(j, j0, j1, 4)"


@pytest.mark.parametrize(("seed", "source"), list(enumerate(programs())))
@pytest.mark.slow
def test_steps_do_not_grow_with_the_modes(seed, source):
    format = random.Random(seed).choice(["dcsr", "dcsr", "dcsc", "coo"])
    dense_rows = seed % 4 == 0 and "," in source.partition("=")[0] and "((" not in source
    source += f"\nformat R: {'csr' if dense_rows else 'csf'}"
    # The first spread already parts the entries that shared a tile or a window, so the second changes only the gaps.
    near, far = (explorer.trace(source, **operands(seed, format, spread)) for spread in (16, 16 * SPREAD))
    rows = far.result.shape[0] if dense_rows else 0
    assert sum(far.counts.values()) <= 1.5 * sum(near.counts.values()) + 4 * rows
    check = explorer.check(source, **operands(seed, format, 1))
    assert check.ok and check.checked, check


def test_a_split_joins_the_empty_pieces_whose_points_count():
    A = explorer.Tensor(sp.coo_array(([-1.0, -2, 3], ([0, 0, 1], [5, 10**12 - 1, 7])), shape=(3, 10**12)), "csr")
    assert explorer.run("m(i) = max(j, A(i, j))\nschedule split(j, j0, j1, 8)", A=A).tolist() == [0, 3, 0]
    zeros = explorer.run("n(i) = sum(j, A(i, j) == 0)\nschedule split(j, j0, j1, 8), split(j0, j2, j3, 3)", A=A)
    assert (10**12 - zeros).tolist() == [2, 1, 0]


@pytest.mark.parametrize("width", [3, 2**23], ids=["workspace", "collect"])
@pytest.mark.parametrize("reducer", ["max", "prod"])
def test_absent_terms_count_only_where_there_are_some(reducer, width):
    A = sp.csr_array([[-1.0, -2], [-3, 0], [0, 0]])
    B = sp.csr_array(([1.0, 2, 3], ([0, 1, 1], [0, 0, 2])), shape=(2, width))
    C = explorer.run(f"C(i, j) = {reducer}(k, A(i, k) * B(k, j))", A=A, B=B)
    expected = getattr(np, reducer)(A.toarray()[:, :, None] * B[:, :3].toarray(), axis=1)
    np.testing.assert_array_equal(C[:, :3].toarray(), expected)
    assert C.nnz == 3


@pytest.mark.parametrize("format", ["csr", "dcsr", "coo"])
@pytest.mark.parametrize("schedule", ["tile(j=4)", "tile(j=3, i=2)", "tile(j=2), split(j_tile, a, b, 2)"])
def test_the_look_ahead_finds_a_lone_entry_in_any_row_and_tile(schedule, format):
    kernel = None
    for row, column in np.ndindex(3, 11):
        A = np.zeros((3, 11))
        A[row, column] = A[0, 0] = 1
        names = {"A": explorer.Tensor(A, format)}
        kernel = kernel or explorer.compile(f"C(i, j) = 2 * A(i, j)\nschedule {schedule}", **names)
        np.testing.assert_array_equal(kernel(**names).toarray(), 2 * A)


@pytest.mark.broad
@pytest.mark.parametrize(
    "source",
    [
        "y(i) = (abs(i - j) <= 2) * x(i) * x(j)",
        "s = x(i) * x(j) * (i == j + 1)",
        "m(c) = max(i, where(label(i) == c, x(i), -inf)); range c: len(x)",
        "m(c, j) = (label(i) == c) * X(i, j); range c: len(x)",
        "S(i, j) = ((j <= i) & (i < j + len(x) // len(x) + 2)) * X(i, d) * X(j, d); format S: csr",
        "y(i) = cumsum(i, x(i)) + cummax(i, x(i))",
        "y(i) = x(i) - sum(j, L(i, j) * y(j) * (j < i)); sweep i",
        "y(i) = x(i) - sum(j, L(j, i) * y(j) * (j > i)); sweep reversed(i)",
        "x(label(i)) += L(i, label(i))",
    ],
)
@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_windows_scans_and_sweeps_take_linear_time(source, format):
    def steps(size):
        rng = np.random.default_rng(size)
        L = sp.eye_array(size, k=-1).asformat(format)
        names = {"x": rng.random(size), "X": rng.random((size, 3)), "label": rng.integers(0, size, size), "L": L}
        assert explorer.check(source, **names).ok
        return sum(explorer.trace(source, **names).counts.values())

    assert steps(400) <= 14 * steps(40)
