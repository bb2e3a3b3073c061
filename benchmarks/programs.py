"""Whole programs, and the single statements on which SciPy and NumPy are hardest to beat."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph
from scipy.sparse.linalg import cg

import explorer
from benchmarks import matrices
from benchmarks.cases import Case, dense, square

_TURNS, _DAMPING, _BLOCK = 50, 0.85, 32
_CG = """
r(i) = b(i)
p(i) = r(i)
rr = r(i) * r(i)
k = 0
while (rr > least) & (k < most):
    q(i) = A(i,j) * p(j)
    alpha = rr / sum(i, p(i) * q(i))
    x(i) += alpha * p(i)
    r(i) -= alpha * q(i)
    new = r(i) * r(i)
    p(i) = r(i) + new / rr * p(i)
    rr = new
    k += 1
return x
"""
_PAGERANK = "for t in range(turns):\n    x(i) = d * sum(j, A(i,j) * x(j)) + (1 - d) / n"
_LEVELS = """
format f: s
depth = 0
while any(i, f(i)):
    depth += 1
    level(i) += depth * f(i)
    f(j) = any(i, f(i) & stored(A(i,j))) & (level(j) == 0)
return level
"""
_SOFTMAX = """
fill A: -inf
m(i) = max(j, A(i,j))
E(i,j) = exp(A(i,j) - m(i))
s(i) = E(i,j)
P(i,j) = E(i,j) / s(i)
"""
_ATTENTION = """
format S: dsdd; format E: dsdd
S(I,J,a,b) = M(I,J) * Q((I,a),d) * K((J,b),d)
m(I,a) = max(J, max(b, where(stored(S(I,J,a,b)), S(I,J,a,b), -inf)))
E(I,J,a,b) = stored(S(I,J,a,b)) * exp(S(I,J,a,b) - m(I,a))
s(I,a) = E(I,J,a,b)
O((I,a),d) = sum(J, sum(b, E(I,J,a,b) * V((J,b),d))) / s(I,a)
"""
_STENCIL = "Y(i,j) = 4 * X({}) - X({}) - X({}) - X({}) - X({})"


def _system(side: int) -> dict[str, Any]:
    """The smallest converges, and the others stop after a fixed number of turns."""
    b = dense(side**2)
    return {"A": matrices.laplacian(side), "b": b, "x": np.zeros(side**2), "least": 1e-24 * (b @ b), "most": _TURNS}


def _cg(A: sp.csr_array, b: np.ndarray, most: int, **_: Any) -> np.ndarray:
    return cg(A, b, rtol=1e-12, maxiter=most)[0]


def _links(A: sp.csr_array) -> dict[str, Any]:
    n, A = min(A.shape), abs(square(A))
    A = matrices.narrow(A @ sp.diags_array(1 / np.maximum(A.sum(0), 1e-9)))
    return {"A": A, "x": np.full(n, 1 / n), "d": _DAMPING, "n": n, "turns": _TURNS}


def _pagerank(A: sp.csr_array, x: np.ndarray, d: float, n: int, turns: int) -> np.ndarray:
    for _ in range(turns):
        x = d * (A @ x) + (1 - d) / n
    return x


def _grid() -> dict[str, Any]:
    A = abs(matrices.laplacian(300))
    return {"A": A, "f": np.arange(A.shape[0]) == 0, "level": np.zeros(A.shape[0], int)}


def _softmax(A: sp.csr_array) -> sp.csr_array:
    counts = np.diff(A.indptr)
    starts, counts = A.indptr[:-1][counts > 0], counts[counts > 0]
    values = np.exp(A.data - np.repeat(np.maximum.reduceat(A.data, starts), counts))
    values /= np.repeat(np.add.reduceat(values, starts), counts)
    return sp.csr_array((values, A.indices, A.indptr), shape=A.shape)


def _blocks() -> dict[str, Any]:
    mask = sp.random_array((128, 128), density=0.1, rng=6) + sp.eye_array(128)
    queries, keys, values = dense(3, 128 * _BLOCK, 64) - 0.5
    return {"M": matrices.narrow(mask != 0), "Q": queries, "K": keys, "V": values}


def _attention(M: sp.csr_array, Q: np.ndarray, K: np.ndarray, V: np.ndarray) -> np.ndarray:
    queries, keys, values = (array.reshape(-1, _BLOCK, array.shape[1]) for array in (Q, K, V))
    result = np.empty_like(queries)
    for row, own in enumerate(np.split(M.indices, M.indptr[1:-1])):
        scores = queries[row] @ keys[own].reshape(-1, K.shape[1]).T
        weights = np.exp(scores - scores.max(1, keepdims=True))
        result[row] = weights @ values[own].reshape(-1, V.shape[1]) / weights.sum(1, keepdims=True)
    return result.reshape(Q.shape)


def _valid_stencil(X: np.ndarray, wide: np.ndarray) -> np.ndarray:
    windows = [("1:-1", "1:-1"), (":-2", "1:-1"), ("2:", "1:-1"), ("1:-1", ":-2"), ("1:-1", "2:")]
    return explorer.run(_STENCIL.format(*(f"i({rows}), j({columns})" for rows, columns in windows)), X=wide)


def _large(**others: Any) -> dict[str, Any]:
    return {"A": matrices.uniform(200_000), **others}


def _two(format: str) -> dict[str, Any]:
    A = matrices.uniform(200_000)
    return {"A": A.asformat(format), "B": matrices.half_shared(A).asformat(format)}


LOOPS = [
    *(
        Case(f"Conjugate gradients, {side**2:,} rows", _CG, partial(_system, side), _cg, False)
        for side in (10, 100, 1000)
    ),
    Case("PageRank, 50 turns", _PAGERANK, _links, _pagerank),
    Case(
        "Breadth-first levels, 300 x 300 grid",
        _LEVELS,
        _grid,
        lambda A, **_: csgraph.shortest_path(A, unweighted=True, indices=0),
        False,
        lambda distances: distances + 1,
    ),
    Case("Softmax over stored entries", _SOFTMAX, lambda A: {"A": A}, _softmax),
    Case("Block-sparse attention", _ATTENTION, _blocks, _attention, False, blas=True),
]
STATEMENTS = [
    Case(
        "SpMV, 10 x 10",
        "y(i) = A(i,j) * x(j)",
        lambda: {"A": sp.random_array((10, 10), density=0.3, format="csr", rng=0), "x": dense(10)},
        lambda A, x: A @ x,
        False,
    ),
    Case("2 * A", "B(i,j) = 2 * A(i,j)", _large, lambda A: 2 * A, False),
    Case("sqrt(A)", "B(i,j) = sqrt(A(i,j))", _large, lambda A: A.sqrt(), False),
    Case(
        "COO SpMV",
        "y(i) = A(i,j) * x(j)",
        lambda: {"A": matrices.uniform(200_000).tocoo(), "x": dense(200_000)},
        lambda A, x: A @ x,
        False,
    ),
    Case("CSC + CSC into CSR", "C(i,j) = A(i,j) + B(i,j)", partial(_two, "csc"), lambda A, B: (A + B).tocsr(), False),
    Case(
        "A @ x + B @ x",
        "y(i) = A(i,j) * x(j) + B(i,j) * x(j)",
        lambda: _two("csr") | {"x": dense(200_000)},
        lambda A, B, x: A @ x + B @ x,
        False,
    ),
    Case("SpMM, 3 columns", "Y(i,k) = A(i,j) * X(j,k)", lambda: _large(X=dense(200_000, 3)), lambda A, X: A @ X, False),
    Case(
        "Dense matrix times vector",
        "y(i) = A(i,j) * x(j)",
        lambda: {"A": dense(3000, 3000), "x": dense(3000)},
        lambda A, x: A @ x,
        False,
        blas=True,
    ),
    Case(
        "Padded stencil, over our valid one",
        _STENCIL.format("i, j", "i-1, j", "i+1, j", "i, j-1", "i, j+1") + "; pad X",
        lambda: {"X": (X := dense(1000, 1000)), "wide": np.pad(X, 1)},
        _valid_stencil,
        False,
    ),
]
