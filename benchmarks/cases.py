"""Each kernel, with its operands and its baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

import explorer
from benchmarks.matrices import half_shared

_GATHER = 4096  # entries that the NumPy baselines gather at a time, which keeps them in the cache


@dataclass(frozen=True)
class Case:
    """`operands` takes a matrix if the case is `per_matrix`. `baseline` takes the operands by name."""

    title: str
    source: str
    operands: Callable[..., dict[str, Any]]
    baseline: Callable[..., Any] | None  # None for our own kernel on one thread
    per_matrix: bool = True
    # The baseline's result in our form. None if it computes something else, and `explorer.check` must vouch for ours.
    comparable: Callable[[Any], Any] | None = lambda result: result
    blas: bool = False  # the baseline leaves threads spinning


def dense(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).random(shape)


def _pair(A: sp.csr_array) -> dict[str, Any]:
    return {"A": A, "B": half_shared(A)}


def square(A: sp.csr_array) -> sp.csr_array:
    return A if A.shape[0] == A.shape[1] else A[: min(A.shape), : min(A.shape)]


def _spgemm(A: sp.csr_array) -> sp.csr_array:
    C = A @ A
    C.sort_indices()
    return C


def _sddmm(A: sp.csr_array, U: np.ndarray, V: np.ndarray) -> sp.csr_array:
    rows, values = np.repeat(np.arange(A.shape[0]), np.diff(A.indptr)), np.empty(A.nnz)
    for start in range(0, A.nnz, _GATHER):
        part = slice(start, start + _GATHER)
        values[part] = np.einsum("pk,pk->p", U[rows[part]], V[A.indices[part]])
    return sp.csr_array((values * A.data, A.indices, A.indptr), shape=A.shape)


def _mttkrp_operands() -> dict[str, Any]:
    rng = np.random.default_rng(4)
    T = sp.coo_array((rng.random(2_000_000), rng.integers(0, 2000, (3, 2_000_000), np.int32)), shape=(2000,) * 3)
    T.sum_duplicates()
    return {"T": explorer.Tensor(T, "csf"), "entries": T, "B": dense(2000, 32), "C": dense(2000, 32) + 1}


def _mttkrp(T: Any, entries: sp.coo_array, B: np.ndarray, C: np.ndarray) -> np.ndarray:
    (i, j, k), result = entries.coords, np.zeros((entries.shape[0], B.shape[1]))
    for start in range(0, entries.nnz, 4 * _GATHER):
        part = slice(start, start + 4 * _GATHER)
        count = len(i[part])
        adder = sp.csc_array((entries.data[part], i[part], np.arange(count + 1)), shape=(len(result), count))
        result += adder @ (B[j[part]] * C[k[part]])
    return result


def _min_plus(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.array([(row[:, None] + B).min(0) for row in A])


def _convolution(X: np.ndarray, W: np.ndarray) -> np.ndarray:
    rows, columns = ((size - 3) // 2 + 1 for size in X.shape)
    result = np.zeros((rows, columns))
    for (p, q), weight in np.ndenumerate(W):
        result += weight * X[p : p + 2 * rows : 2, q : q + 2 * columns : 2]
    return result


def _middle(A: sp.csr_array) -> dict[str, Any]:
    return {"A": (A := square(A)), "x": dense(A.shape[1]), "lo": A.shape[0] // 4, "hi": 3 * A.shape[0] // 4}


CASES = [
    Case("SpMV", "y(i) = A(i,j) * x(j)", lambda A: {"A": A, "x": dense(A.shape[1])}, lambda A, x: A @ x),
    Case(
        "SpMM, 32 columns",
        "Y(i,k) = A(i,j) * X(j,k)",
        lambda A: {"A": A, "X": dense(A.shape[1], 32)},
        lambda A, X: A @ X,
    ),
    Case("A + B", "C(i,j) = A(i,j) + B(i,j)", _pair, lambda A, B: A + B),
    Case("A + B.T", "C(i,j) = A(i,j) + B(j,i)", lambda A: _pair(square(A)), lambda A, B: A + B.T),
    Case("Elementwise product", "C(i,j) = A(i,j) * B(i,j)", _pair, lambda A, B: A.multiply(B)),
    Case("SpGEMM", "C(i,j) = A(i,k) * A(k,j)", lambda A: {"A": square(A)}, _spgemm),
    Case(
        "Strided add",
        "C(i,j) = A(i(m:-m:2), j(::3)) + B(i(m:-m:2), j(::3))",
        lambda A: _pair(A) | {"m": min(100, A.shape[0] // 4)},
        lambda A, B, m: A[m:-m:2, ::3] + B[m:-m:2, ::3],
    ),
    Case(
        "SpMV on the middle half",
        "y(i) = A(i(lo,hi), j(lo,hi)) * x(j(lo,hi))",
        _middle,
        lambda A, x, lo, hi: A[lo:hi, lo:hi] @ x[lo:hi],
    ),
    Case(
        "SDDMM, k = 64",
        "C(i,j) = A(i,j) * U(i,k) * V(j,k)",
        lambda A: {"A": A, "U": dense(A.shape[0], 64), "V": dense(A.shape[1], 64) + 1},
        _sddmm,
    ),
    Case("MTTKRP, rank 32", "M(i,r) = T(i,j,k) * B(j,r) * C(k,r)", _mttkrp_operands, _mttkrp, False),
    Case(
        "Matrix product",
        "C(i,j) = A(i,k) * B(k,j)",
        lambda: {"A": dense(1000, 1000), "B": dense(1000, 1000) + 1},
        lambda A, B: A @ B,
        False,
        blas=True,
    ),
    Case(
        "Matrix product on strided windows",
        "C(i,j) = A(i(::2), k(3:1003)) * B(k(::2), j(1::2))",
        lambda: {"A": dense(2000, 1010), "B": dense(2000, 2000)},
        lambda A, B: A[::2, 3:1003] @ B[::2, 1::2],
        False,
        blas=True,
    ),
    Case(
        "Min-plus product",
        "D(i,j) = min(k, A(i,k) + B(k,j))",
        lambda: {"A": dense(512, 512), "B": dense(512, 512) + 1},
        _min_plus,
        False,
    ),
    Case(
        "3 x 3 convolution, stride 2",
        "Y(i,j) = X(2*i + p, 2*j + q) * W(p,q)",
        lambda: {"X": dense(4000, 4000), "W": dense(3, 3)},
        _convolution,
        False,
    ),
    Case(
        "Elementwise, shape (1, 2000, 2000)",
        "U(i,j,k) = sqrt(S(i,j,k)) * T(i,j,k) + 1",
        lambda: {"S": dense(1, 2000, 2000), "T": dense(1, 2000, 2000) + 1},
        None,
        False,
    ),
]
