"""Cost follows the stored entries. Dense loops over these operands would never end, so finishing is the test."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import explorer

N = 500_000


def matrix(seed):
    rng = np.random.default_rng(seed)
    return sp.csr_array((rng.uniform(1, 2, 3000), rng.integers(0, 1000, (2, 3000)) * 499), shape=(N, N))


A, B, x = matrix(0), matrix(1), np.random.default_rng(2).random(N)
rows = np.random.default_rng(3).integers(0, 1000, 200_000) * 499
NAMES = {"A": A, "B": B, "x": x, "rows": rows, "order": np.random.default_rng(4).permutation(N)}


@pytest.mark.broad
@pytest.mark.parametrize(
    "source,expected",
    [
        ("C(i,j) = A(k,i) * B(j,k)", lambda: A.T @ B.T),
        ("C(i,j) = A(i,j) * (A(i,k) * B(k,j))", lambda: A * (A @ B)),
        ("C(i,l) = A(i,j) * B(j,k) * A(k,l)", lambda: A @ B @ A),
        ("C(i,j) = A(i(order), j(rows))", lambda: A[NAMES["order"]][:, rows]),
        ("C(i,j) = A(i(order), j) + B(j, i(order))", lambda: (A + B.T)[NAMES["order"]]),
        ("format A: dcsr, C: coo\nC(i,j) = A(j,i) - B(i,j)", lambda: A.T - B),
        ("y(i) = (A(i,j) + x(i) * x(j)) * x(j)", lambda: A @ x + x * (x @ x)),
        ("y(i) = sum(j, exp(A(i,j) - x(i)))", lambda: (A.expm1().sum(1) + N) * np.exp(-x)),
        ("y(j) = argmax(i, A(i,j))", lambda: A.argmax(axis=0)),
        ("y(i) = where(x(j) > 0.5, A(i,j), 0) * x(j)", lambda: A @ (x * (x > 0.5))),
        ("format x: s\ny(i) = A(i,j) * x(j)", lambda: A @ x),
        ("s = A(i,j) * B(j,k) * A(k,i)", lambda: (A @ B * A.T).sum()),
        ("s = x(a) * A(a,b) * B(b,c) * A(c,d) * B(d,e) * A(e,f) * x(f)", lambda: x @ A @ B @ A @ B @ A @ x),
        ("A(i(::2), j) = 0", lambda: A * (np.arange(N) % 2)[:, None]),
        ("C(i,j) = A(i + p, j + q)\nrange p: 2, q: 2", lambda: A[1:, 1:] + A[1:, :-1] + A[:-1, 1:] + A[:-1, :-1]),
    ],
)
def test_hypersparse(source, expected):
    got, expected = explorer.run(source, **NAMES), expected()
    if sp.issparse(expected):
        assert got.shape == expected.shape and abs(got - expected).max() < 1e-9
    else:
        np.testing.assert_allclose(got, expected, rtol=1e-9)


def test_a_long_sparse_vector_is_reshaped_by_entry():
    a = sp.coo_array(([1.0, 2], ([7, 10**18 - 1],)), shape=(10**18,))
    T = explorer.run("T(i,j,k) = a((i,j,k))\nrange j: m, k: m", a=a, m=10**6).to_scipy()
    assert np.transpose(T.coords).tolist() == [[0, 0, 7], [10**6 - 1] * 3]


def test_the_plan_names_its_copies_and_steps():
    assert "a copy of B as csc" in explorer.compile("C(i,j) = A(i,j) + B(j,i)", A=A, B=B).plan
    assert "copy" not in explorer.compile("y(j) = A(i,j) * x(i)", A=A, x=x).plan
    assert "sum_k(j) = sum(k, B(j, k) * x(k))" in explorer.compile("y(i) = A(i,j) * B(j,k) * x(k)", **NAMES).plan


def test_a_dense_chain_is_contracted_through_its_narrow_side():
    tall, wide = np.ones((200_000, 3)), np.ones((3, 200_000))
    assert (explorer.run("R(i,l) = U(i,j) * V(j,k) * U(k,l)", U=tall, V=wide) == 600_000).all()


def test_a_dense_merge_is_a_read_only_view_where_the_strides_allow():
    X = np.arange(24.0).reshape(4, 6)
    for subscripts, part, view in [("i, j(::2)", X[:, ::2], True), ("i, j(:3)", X[:, :3], False), ("j, i", X.T, False)]:
        source = f"v((i,j)) = X({subscripts})"
        got = explorer.run(source, X=X)
        np.testing.assert_array_equal(got, part.ravel())
        assert np.shares_memory(got, X) == view != got.flags.writeable
        assert ("needs no copy" in explorer.compile(source, X=X).plan) == view


def test_a_reduction_onto_a_diagonal_leaves_the_rest_zero():
    X = np.random.default_rng(5).random((5, 3))
    for schedule in ("", "\nschedule reorder(k, i)"):
        got = explorer.run(f"format D: dense\nD(i,i) = min(k, X(k,i)){schedule}", X=X)
        np.testing.assert_array_equal(got, np.diag(X.min(0)))


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4", "c16"])
def test_a_large_dense_product_is_tiled_for_every_width_of_value(dtype):
    A = (np.random.default_rng(0).integers(0, 40, (130, 130)) // 36).astype(dtype)
    kernel = explorer.compile("C(i,j) = max(k, A(i,k) * A(k,j))", A=A)
    assert "register_tile" in kernel.plan
    np.testing.assert_array_equal(kernel(A=A), (A[:, :, None] * A).max(1))


@pytest.mark.broad
@pytest.mark.parametrize("reducer", ["min", "max"])
@pytest.mark.parametrize("term", ["{A} + {B}", "{A} * {B}", "abs({A} - s * {B}) - {B}", "minimum({A}, -{B})"])
def test_a_tiled_extreme_keeps_every_nan(reducer, term):
    rng = np.random.default_rng(0)
    source = f"C(i,j) = {reducer}(k, {term.format(A='A(i,k)', B='B(k,j)')})"
    kernel = explorer.compile(source, A=np.ones((70, 70)), B=np.ones((70, 70)), s=2.0)
    assert "no_nan" in kernel.code
    for a, b, s in itertools.product(*[[0.0, 1e308, np.inf, -np.inf, np.nan]] * 2, [2.0, np.inf]):
        A, B = rng.normal(size=(13, 5)), rng.normal(size=(5, 17))
        A[3, 2], B[2, 9] = a, b
        with np.errstate(all="ignore"):
            terms = eval(term.format(A="A", B="B"), vars(np) | {"A": A[:, :, None], "B": B, "s": s})
        np.testing.assert_array_equal(kernel(A=A, B=B, s=s), getattr(terms, reducer)(1))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_a_vectorised_extreme_keeps_a_nan_in_any_lane(dtype):
    A = np.where(np.eye(41, 37), np.nan if "f" in dtype else -99, np.random.default_rng(0).normal(0, 9, (41, 37)))
    A = A.astype(dtype)
    kernel = explorer.compile("y(i) = max(j, A(i,j)) - min(j, A(i,j))", A=A)
    assert "declare reduction" in kernel.code
    np.testing.assert_array_equal(kernel(A=A), np.ptp(A, 1))


@pytest.mark.parametrize(
    "source", ["y(i, j) = 2 * {}", "y(i, j) = {} * X(j, i)", "y(j) = max(i, {})", "format y: csr; y(j, i) = {}"]
)
def test_a_scan_of_a_scan_along_one_index(source):
    X = np.random.default_rng(0).integers(1, 4, (5, 5))
    assert explorer.check(source.format("cumsum(i, cumprod(i, X(i, j)))"), X=X).ok
