"""No loop shape and no rewrite loses more than the check's bound, or turns an inf into a nan."""

import numpy as np
import pytest
import scipy.sparse as sp
from running import executed

import explorer
from explorer.language.functions import SINGLE_LOSS
from explorer.runtime.runner import load

LONG = 2**20
BOUND = (SINGLE_LOSS + 8) * np.finfo("f4").eps


def tenths(*shape, dtype="f4"):
    return np.broadcast_to(np.dtype(dtype).type(0.1), shape)


def near(got, terms):
    got = got.toarray() if sp.issparse(got) else np.asarray(got)
    assert got.real.dtype == np.float32
    np.testing.assert_allclose(got, terms * float(np.float32(0.1)), rtol=BOUND)


@pytest.mark.parametrize(
    "schedule",
    [
        "",
        "reorder(k, i, j)",
        "reorder(i, k, j), parallelize(k)",
        "tile(k=2)",
        "divide(k, k0, k1, 3), register_tile(j=4)",
        "register_tile(i=2, j=2)",
        "reorder(i, k, j), fuse(i, k, f), split(f, f0, f1, 7)",
        "reorder(i, k, j)\nformat C: csr",
        "reorder(k, i, j)\nformat C: coo",
    ],
)
def test_a_long_single_product_in_every_loop_shape(schedule):
    source = "C(i, j) = X(i, k) * Y(k, j)" + f"\nschedule {schedule}" * bool(schedule)
    near(explorer.run(source, X=tenths(2, LONG), Y=np.ones((LONG, 3), "f4")), LONG)


@pytest.mark.broad
@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_a_long_single_sum_of_stored_entries(format, dtype):
    A = sp.coo_array(tenths(LONG, 2, dtype=dtype)).asformat(format)
    near(explorer.run("y(j) = A(i, j)", A=A), LONG)
    near(explorer.run("C(j, k) = A(i, j) * B(i, k)", A=A, B=A > 0), LONG)


def test_many_single_terms_added_to_one_entry():
    rows = np.zeros(LONG, int)
    for target in (np.zeros(1, "f4"), explorer.Tensor(np.zeros(1, "f4"), "s")):
        near(explorer.run("y(i(rows)) += v(i)", y=target, rows=rows, v=tenths(LONG)), LONG)


def test_a_kernel_compiled_for_short_sums_keeps_its_digits_on_long_ones():
    kernel = explorer.compile("y(j) = X(i, j)\nschedule reorder(i, j)", X=np.ones((3, 2), "f4"))
    near(kernel(X=np.full((LONG, 2), 0.1, "f4")), LONG)


CENTRED = [
    ("y(i) = sum(j, (A(i, j) - m(j)) * (A(i, j) - m(j)))", lambda A, m, u, X: (A - m) * (A - m)),
    ("y(i) = sum(j, abs(A(i, j) - m(j)))", lambda A, m, u, X: abs(A - m)),
    ("y(i) = sum(j, (A(i, j) - u(i)) * m(j))", lambda A, m, u, X: (A - u[:, None]) * m),
    ("y(i) = sum(j, (A(i, j) + u(i) * m(j)) ** 2)", lambda A, m, u, X: (A + u[:, None] * m) ** 2),
    ("y(j) = sum(i, (A(i, j) - m(j)) * u(i))", lambda A, m, u, X: ((A - m) * u[:, None]).T),
    ("y(i, k) = sum(j, (A(i, j) - m(j)) * X(j, k))", lambda A, m, u, X: (A - m)[:, None] * X.T),
]


@pytest.mark.broad
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("source", "terms"), CENTRED, ids=[source for source, _ in CENTRED])
def test_a_centred_sum_keeps_its_digits_and_its_infinities(source, terms, dtype):
    rng = np.random.default_rng(0)
    A = (rng.normal(size=(70, 700)) * (rng.random((70, 700)) < rng.random((70, 1)) ** 6)).astype(dtype)
    A[:, 3] = 1e9 + 64 * rng.normal(size=70)  # A column with a large mean, which no row may feel in its gaps.
    A[5] = 1 + rng.random(700)
    u, X = rng.uniform(1, 2, 70).astype(dtype), rng.uniform(1, 2, (700, 2)).astype(dtype)
    infinite = np.where(np.arange(700) == 300, np.inf, A.mean(0)).astype(dtype)
    for m in (A.mean(0), A[0], A[5], infinite):
        names = {"A": sp.csr_array(A), "m": m, "u": u, "X": X}
        with np.errstate(all="ignore"):
            each = terms(A, m, u, X).astype(np.longdouble)
            got, expected = explorer.run(source, **names), each.sum(-1)
            close = abs(got - expected) <= 32 * np.finfo(dtype).eps * abs(each).sum(-1)
        assert np.where(np.isfinite(expected), close, (got == expected) | np.isnan(got) & np.isnan(expected)).all()
    assert "gap_sums" in explorer.compile(source, **names).plan


@pytest.mark.parametrize("length", [65, 96, 127, 128, 1000, 1024])
def test_every_gap_is_summed_whole(length):
    rng = np.random.default_rng(length)
    ends = np.concatenate([rng.integers(0, length, (2, 500)), [[0, 31, 32], [length - 1, 32, 63]]], axis=1)
    A = sp.csr_array((np.ones(ends.size), (np.tile(np.arange(503), 2), ends.ravel())), shape=(504, length))
    m = rng.integers(1, 1000, length).astype(float)
    got = explorer.run("y(i) = sum(j, abs(A(i, j) - m(j)))", A=A, m=m)
    np.testing.assert_array_equal(got, abs(A.toarray() - m).sum(1))


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_a_centred_product_costs_its_entries_whatever_its_values(format):
    n, rng = 300_000, np.random.default_rng(0)
    A = sp.coo_array((rng.uniform(1, 2, n), rng.integers(0, n, (2, n))), shape=(n, n)).asformat(format)
    m, x = rng.random((2, n))
    np.testing.assert_allclose(
        explorer.run("y(j) = sum(i, (A(i, j) - m(j)) * x(i))", A=A, m=m, x=x), x @ A - m * x.sum()
    )
    m[7] = np.inf
    assert (explorer.run("y(i) = sum(j, (A(i, j) - m(j)) * x(j))", A=A, m=m, x=x) == -np.inf).all()


def test_gaps_that_mix_rows_and_columns_are_multiplied_out_only_where_they_must_be():
    n, rng = 300_000, np.random.default_rng(0)
    A = sp.csr_array((rng.uniform(1, 2, n), rng.integers(0, n, (2, n))), shape=(n, n))
    (u, m, x), U, V = rng.random((3, n)), rng.random((n, 2)), rng.random((n, 2))
    names, source = {"A": A, "u": u, "m": m, "x": x, "U": U, "V": V}, "y(i) = sum(j, (A(i, j) - m(j) - u(i)) * x(j))"
    np.testing.assert_allclose(explorer.run(source, **names), A @ x - m @ x - u * x.sum())
    loss = explorer.run(
        "s = sum(i, j, (A(i, j) - sum(r, U(i, r) * V(j, r))) * (A(i, j) - sum(r, U(i, r) * V(j, r))))", **names
    )
    np.testing.assert_allclose(loss, (A * A).sum() - 2 * (U * (A @ V)).sum() + (U.T @ U * (V.T @ V)).sum())
    twice = explorer.run("y(k) = sum(i, (A(i, k) - m(k)) * sum(j, (A(i, j) - m(j)) * x(j)))", **names)
    np.testing.assert_allclose(twice, (inner := A @ x - m @ x) @ A - m * inner.sum())
    cancelling = {"A": sp.csr_array((900, 900)), "m": np.full(900, 1e9 + 0.1), "u": np.full(900, -1e9 - 0.1)}
    assert not explorer.run(source, x=x[:900], **cancelling).any()


def test_a_regrouped_product_that_is_not_finite_is_made_again_as_written():
    source = "y(i) = A(i, j) * B(j, k) * x(k)"
    A, B = sp.csr_array([[2.0, -1], [1, 0]]), sp.csr_array([[1.0], [1]])
    assert "sum_k(j)" in explorer.compile(source, A=A, B=B, x=[1.0]).plan
    assert explorer.run(source, A=A, B=B, x=[np.inf]).tolist() == [np.inf, np.inf]
    assert explorer.trace(source, A=A, B=B, x=[np.inf]).result.tolist() == [np.inf, np.inf]
    assert "run again as written" in executed(load(source, {}), {"A": A, "B": B, "x": [np.inf]}).plan
    np.testing.assert_allclose(explorer.run(source, A=A * 1e-200, B=B * 1e200, x=[1e200]), 1e200)
    empty_row = sp.csr_array([[1.0], [0]])
    assert explorer.run(source, A=sp.csr_array([[np.inf, np.inf]]), B=empty_row, x=[1.0]).tolist() == [np.inf]


def test_a_product_of_two_sums_is_not_multiplied_out():
    rng = np.random.default_rng(0)
    V = np.outer([1.0, 3], rng.normal(size=4000)) + 1e-9 * rng.normal(size=(2, 4000))
    U = np.outer(rng.normal(size=4000), [3.0, -1])
    got = explorer.run("y(i) = sum(k, sum(j, U(i, j) * V(j, k)) * sum(l, U(i, l) * V(l, k)))", U=U, V=V)
    np.testing.assert_allclose(got[:50], ((U[:50] @ V) ** 2).sum(1), rtol=1e-4)


@pytest.mark.parametrize("branches", ["0, 5", "5, 0", "0.0, t", "t, 0.0", "0.0, -0.0"])
def test_a_choice_between_two_numbers(branches):
    A = np.array([[1.0, 0], [0, -1]])
    got = explorer.run(f"C(i, j) = where(A(i, j) > 0, {branches})\nformat C: dense", A=sp.csr_array(A), t=2.0)
    np.testing.assert_array_equal(got, eval(f"np.where(A > 0, {branches})", {"np": np, "A": A, "t": 2.0}))


def test_the_sign_of_a_zero_is_part_of_what_a_plan_is_remembered_by():
    S, source = sp.csr_array([[0.0, 1]]), "format C: dense\nC(i, j) = atan2(S(i, j), t)"
    for kind in (float, np.float64, np.float32):
        assert [explorer.run(source, S=S, t=kind(t))[0, 0] for t in (0.0, -0.0, 0.0)] == [0, np.pi, 0]


@pytest.mark.parametrize("fill", [np.inf, -np.inf])
@pytest.mark.parametrize("format", ["d", "s"])
def test_a_variance_with_infinite_absent_entries_is_nan(fill, format):
    D = explorer.Tensor([[fill, 2, fill], [1, 2, 6], [fill] * 3], "csr", fill_value=fill)
    got = explorer.run(f"v(i) = var(j, D(i, j)); format v: {format}", D=D)
    np.testing.assert_allclose(np.asarray(got), [np.nan, 14 / 3, np.nan])
