"""Each kind of statement, against an answer written out in NumPy: it passes, and fails once any entry is changed."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special
from by_hand import fails, passes, shown, verdict

RANDOM = np.random.default_rng(0)


def sparse(*shape):
    return RANDOM.normal(size=shape) * (RANDOM.random(shape) < 0.4)


def added(target, where, values):
    total = target.astype(np.result_type(target, values))
    np.add.at(total, where, values)
    return total


def leaky(v):
    return np.where(v > 0, v, 0.1 * v)


A, B, x, z, w = sparse(6, 6), sparse(6, 6), sparse(6), sparse(6), np.array([1.0, -2, 4])
p, q = np.array([2, 0, -1, 2, 5, 0]), np.array([1, 1, 3, 1, 0, 4], np.uint8)
far, u8 = np.array([0, 9, -1, -7, 2, 6]), np.array([200, 0, 100, 250, 0, 3], np.uint8)
ids, k = np.array([[0, 3], [-2, 3]]), np.arange(6)
GAP, NEAR = np.subtract.outer(k, k), (far >= -6) & (far < 6)
NAMES = {"A": A, "B": B, "x": x, "z": z, "w": w, "p": p, "q": q, "far": far, "u8": u8, "ids": ids, "n": 6}
FUNCTIONS = {"leaky": leaky, "times": np.multiply, "first": lambda a, b: a, "twice": lambda v: 2 * v}
CASES = {
    "L(i,j) = A(i,j) * (j <= i)": np.tril(A),
    "y(i) = (abs(i - j) <= 1) * A(i,j) * x(j)": (abs(GAP) <= 1) * A @ x,
    "y(i) = (abs(2*i - 3*j) < 4) * x(j); range i: 6": (abs(2 * k[:, None] - 3 * k) < 4) @ x,
    "y(i) = ((j > i) | (-j >= 2 - i)) * x(j); range i: 6": ((GAP < 0) | (GAP >= 2)) @ x,
    "y(i) = (j < q(i)) * x(j)": (k < q[:, None]) @ x,
    "s = x(i) * z(j) * (2*i == j + 1)": x[1:4] @ z[1::2],
    "m(c) = max(i, where(q(i) == c, x(i), -9)); range c: 6": np.where(q == k[:, None], x, -9).max(1),
    "m(i) = min(j, where((j >= i) & (j < i + 2), x(j), inf)) + z(i)": np.minimum(x, np.r_[x[1:], np.inf]) + z,
    "Y(b,t,d) = A(ids(b,t), d)": A[ids],
    "Y(d,b,t) = A(d(::2), ids(b,t))": A[::2, ids],
    "y(e) = A(p(e), q(e))": A[p, q],
    "y(i) = A(p(i), j) * x(j)": A[p] @ x,
    "y(j) = A(p(i), j) * x(i)": x @ A[p],
    "y(i) = A(i, p(q(i)))": A[k, p[q]],
    "y(i) = x((i + k - 1) % n) * w(k); range i: n": np.correlate(np.r_[x[-1], x, x[0]], w),
    "y(i) = x(i // 2); range i: 12": x.repeat(2),
    "s = x(ids(0, 1) + 0)": x[3],
    "y(i) = x(far(i)); pad x": np.where(NEAR, x[far % 6], 0),
    "Y(i,j) = A(u8(i), j - 1); pad A; range j: 8": np.pad(A, ((0, 250), (1, 1)))[u8],
    "y(i) = where(far(i) < 3, (far(i) > -7) * x(far(i)), 1)": np.where(far < 3, NEAR * x[far % 6], 1),
    "x(p(e)) += z(e)": added(x, p, z),
    "x(p(e)) -= x(q(e))": added(x, p, -x[q]),
    "p(p(e)) += 1": added(p, p, 1),
    "q(ids(s,t)) += 0.5": added(q, ids, 0.5),
    "A(p(e), q(e)) += z(e)": added(A, (p, q), z),
    "A(p(e), d) += B(e,d)": added(A, p, B),
    "A(i, p(j)) += B(i,j) * z(k)": added(A, np.s_[:, p], B * z.sum()),
    "x(far(e)) += z(e) + 1; pad x": added(x, far[NEAR], z[NEAR] + 1),
    "x(far(e)) += (abs(far(e)) < 3) * 2": added(x, far[NEAR], 2),
    "x(i + k) += z(i(:4)) * w(k)": x + np.convolve(z[:4], w),
    "x(i + k - 1) += z(i) * w(k); pad x": x + np.convolve(z, w, "same"),
    "x(j - i + 2) += A(i,j); pad x": x + [A.trace(offset) for offset in range(-2, 4)],
    "x(5 - 2*i) -= w(i)": added(x, [5, 3, 1], -w),
    "x(0*i + 1) += w(i)": added(x, 1, w.sum()),
    "C(i,j) = cumsum(j, A(i,j))": A.cumsum(1),
    "C(i,j) = cumsum(i, cumsum(j, A(i,j) + B(j,i)))": (A + B.T).cumsum(1).cumsum(0),
    "C(i,j) = cummax(i, A(i(::-2), j(1:)))": np.maximum.accumulate(A[::-2, 1:]),
    "C(i,j) = cummin(j, A(i,j)) * B(i,j)": np.minimum.accumulate(A, 1) * B,
    "y(i) = cumprod(i, 2 + x(i))": np.cumprod(2 + x),
    "y(i) = cumsum(i, cumsum(i, x(i)) * i)": np.cumsum(x.cumsum() * k),
    "y(i) = cumsum(i, u8(i))": u8.cumsum(),
    "y(i) = cumsum(i, 1) * x(i)": (k + 1) * x,
    "y(i) = cumsum(i, A(i,j) * x(j) + z(i))": np.cumsum(A @ x + z),
    "y(i) = cumsum(j, A(i,j)) + z(i)": A.cumsum(1).sum(1) + z,
    "y(j) = max(i, cumsum(j, A(i,j)))": A.cumsum(1).max(0),
    "s = cumsum(j, A(i,j) + x(j))": (A.sum(0) + x).cumsum().sum(),
    "m(i) = mean(j, A(i,j))": A.mean(1),
    "s = mean(i, u8(i))": u8.mean(),
    "s = var(i, j, A(i(1:), j(::2)))": A[1:, ::2].var(),
    "s = std(i, x(i) + 1j * z(i))": (x + 1j * z).std(),
    "Z(i,j) = (A(i,j) - mean(k, A(i,k))) / (1 + std(k, A(i,k)))": ((A.T - A.mean(1)) / (1 + A.std(1))).T,
    "y(j) = logsumexp(i, 400 * A(i,j))": np.logaddexp.reduce(400 * A),
    "s = logsumexp(i, x(i) > 0)": np.logaddexp.reduce(1.0 * (x > 0)),
    "s = logsumexp(i, u8(i))": np.logaddexp.reduce(u8.astype(float)),
    "C(i,j) = hypot(A(i,j), B(i,j)) + clip(A(i,j), -1, 1)": np.hypot(A, B) + A.clip(-1, 1),
    "y(i) = erf(q(i))": scipy.special.erf(q),
    "y(i) = erf(p(i)) + expit(x(i)) + erf(1)": scipy.special.erf(p) + scipy.special.expit(x) + scipy.special.erf(1),
    "y(i) = round(x(i)) + trunc(z(i)) + logaddexp(x(i), z(i))": x.round() + np.trunc(z) + np.logaddexp(x, z),
    "y(i) = round(isfinite(x(i)))": np.ones(6, np.float32),
    "y(i) = clip(u8(i), -5, 300)": u8,
    "y(i) = sum(j, leaky(A(i,j)))": leaky(A).sum(1),
    "C(i,j) = times(A(i,j), x(j))": A * x,
    "C(i,j) = first(x(i), z(j))": x[:, None].repeat(6, 1),
    "y(i) = twice(-2) ** 2 * float32(x(i))": 16 * x.astype(np.float32),
    "y(i) = x(twice(i)); range i: 3": x[::2],
}


@pytest.mark.parametrize("make", [np.asarray, sp.coo_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("source", CASES)
def test_the_right_answer_passes_and_no_other(source, make):
    names = {**NAMES, **FUNCTIONS, **{name: make(NAMES[name]) for name in ("A", "B", "x", "z", "q")}}
    expected = np.array(CASES[source])
    assert passes(source, expected, **names)
    np.testing.assert_allclose(shown(source, expected, **names), expected, atol=1e-12)
    expected.flat[expected.size // 2] += 1 if expected.dtype.kind in "iu" else 1e-9 if expected.itemsize > 4 else 1e-3
    assert fails(source, expected, **names)


@pytest.mark.parametrize(
    ("source", "mistake"),
    [
        ("L(i,j) = (A(i,j) + 1) * (j <= i)", np.tril(A + 1, -1)),
        ("y(i) = cumsum(i, x(i))", x.cumsum() - x),
        ("y(i) = cumsum(i, u8(i))", u8.cumsum(dtype=np.uint8).astype(np.uint64)),
        ("x(p(e)) += 1", x + np.isin(k, p % 6)),
        ("y(i) = x(p(i)) + p(i); pad x", np.where(p < 0, 7, x[p]) + p),
        ("s = var(i, x(i))", x.var(ddof=1)),
        ("s = mean(i, x(i))", x[x != 0].mean()),
        ("y(i) = round(i / 2); range i: 6", np.floor(k / 2 + 0.5)),
    ],
)
def test_a_likely_mistake_fails(source, mistake):
    assert fails(source, mistake, **NAMES)


def test_a_lookup_outside_its_mode_cannot_pass():
    assert fails("y(i) = x(far(i))", x[far % 6], **NAMES)
    assert fails("s = x(far(i))", x[far[NEAR]].sum(), **NAMES)
    assert fails("x(far(e)) += 1", added(x, far[NEAR], 1), **NAMES)
    assert "outside its mode" in verdict("x(far(e)) += 1", added(x, far % 6, 1), **NAMES).mismatch


def test_a_mode_of_size_zero():
    none = np.zeros(0)
    assert passes("y(i) = x(p(i)); pad x", np.zeros(6), x=none, p=p)
    assert passes("x(p(i)) += 1; pad x", none, x=none, p=p)
    assert passes("y(i) = logsumexp(j, k, T(i,j,k))", np.full(2, -np.inf), T=np.ones((2, 0, 3)))
    assert all(passes(f"s = {name}(i, x(i))", np.nan, x=none) for name in ("mean", "var", "std"))


@pytest.mark.parametrize(("count", "dtype", "mean"), [(1000, "f8", 1e9), (200_000, "f8", 1e9), (1000, "f4", 1e3)])
def test_a_variance_in_one_pass_fails(count, dtype, mean):
    x = (mean + np.random.default_rng(0).random(count)).astype(dtype)
    centre = (x.cumsum(dtype=float)[-1] / count).astype(dtype)
    assert passes("s = var(i, x(i))", ((x - centre) ** 2).mean(), x=x)
    assert fails("s = var(i, x(i))", (x * x).mean() - x.mean() ** 2, x=x)
    assert fails("s = std(i, x(i))", x.std() * np.array(1.05, dtype), x=x)


def test_statistics_of_inf_and_nan():
    X = np.array([[np.inf, 1], [-np.inf, -np.inf], [np.nan, np.inf], [-np.inf, 2]])
    assert passes("y(i) = logsumexp(j, X(i,j))", np.array([np.inf, -np.inf, np.nan, 2]), X=X)
    assert passes("y(i) = var(j, X(i,j))", np.full(4, np.nan), X=X)


def test_a_scan_is_absent_until_its_first_term():
    names = {"x": sp.coo_array(np.array([0, 0, 2.0, 0])), "v": np.full(4, np.inf)}
    assert verdict("y(i) = cummax(i, x(i)) * v(i)", np.array([0, 0, np.inf, np.inf]), **names).ok


def test_rounding_inside_a_function_is_carried_through_it():
    def gelu(v):
        return 0.5 * v * (1 + np.tanh(0.8 * (v + 0.04 * v**3)))

    x = np.linspace(-6, 3, 50)
    exact = x * scipy.special.expit(1.6 * (x + 0.04 * x**3))  # It has none of the cancellation.
    assert passes("y(i) = gelu(x(i))", exact, x=x, gelu=gelu)
    assert fails("y(i) = gelu(x(i))", exact + 1e-12, x=x, gelu=gelu)


def test_a_function_computes_in_single_precision_in_place_of_half():
    root = {"u8": u8, "f": lambda v: np.sqrt(v) + np.float64(1)}
    assert passes("y(i) = f(u8(i))", np.sqrt(u8, dtype="f4") + np.float64(1), **root)
    assert fails("y(i) = f(u8(i))", np.sqrt(u8) + np.float64(1), **root)
    assert "float32 in place of float16" in verdict("y(i) = f(u8(i))", u8, **root).numpy


def test_nothing_is_absent_inside_a_function():
    names = {"x": sp.coo_array(np.array([0, 2.0])), "v": np.full(2, np.inf)}
    assert passes("y(i) = f(x(i), v(i))", np.array([np.nan, np.inf]), f=lambda a, b: a * b, **names)
    assert passes("y(i) = f(x(i), v(i))", np.array([0, np.inf]), f=np.multiply, **names)
    assert passes("y(i) = f(x(i)) * v(i)", np.array([0, np.inf]), f=leaky, **names)


def test_a_function_that_works_in_place_leaves_the_operand_alone():
    def doubled(v):
        v *= 2
        return v

    v = np.ones(3)
    assert passes("y(i) = f(v(i))", 2 * v, v=v, f=doubled)
    assert v.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("source", "numpy"),
    [
        ("Y(b,t,d) = A(ids(b,t), d)", "Y = A[ids]"),
        ("A(p(e), q(e)) += z(e)", "A = A.copy()\nnp.add.at(A, np.s_[p, q], z)"),
        ("C(i,j) = cumsum(i, A(i,j) * x(j))", "C = np.cumsum(A * x, axis=0)"),
        ("y(i) = logsumexp(j, leaky(A(i,j)))", "import scipy.special\ny = scipy.special.logsumexp(leaky(A), axis=1)"),
    ],
)
def test_the_source_reads_as_numpy(source, numpy):
    assert verdict(source, np.zeros(1), **NAMES, **FUNCTIONS).numpy == numpy


def test_a_scatter_of_terms_that_lack_an_index():
    """Where `np.add.at` has to broadcast a vector of terms into a vector, it reads past their end."""
    source, names = "y(3*i + j) += w(j); range i: 40", {"y": np.zeros(120), "w": np.array([1.0, 2, 3])}
    np.testing.assert_array_equal(shown(source, np.zeros(120), **names), np.tile(names["w"], 40))
