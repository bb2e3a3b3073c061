"""The kernels with sweeps, scans, moving windows and fills."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve_triangular

import explorer
from benchmarks.cases import Case, dense, square
from benchmarks.matrices import narrow

_SIDE, _GROUPS, _REACH, _BLOCK = 500, 1000, 64, 64


def _triangle() -> dict[str, Any]:
    """The lower half of a 2-D Laplacian."""
    line = sp.diags_array([-1.0, 2.0], offsets=[-1, 0], shape=(_SIDE, _SIDE))
    return {"L": narrow(sp.csr_array(sp.kronsum(line, line))), "b": dense(_SIDE**2)}


def _group_maximum(label: np.ndarray, x: np.ndarray, groups: int) -> np.ndarray:
    result = np.full(groups, -np.inf)
    np.maximum.at(result, label, x)
    return result


def _band(Q: np.ndarray, K: np.ndarray, w: int) -> np.ndarray:
    """One product for each block of queries. It gives each row's scores side by side, and builds no index arrays."""
    padded, scores = np.pad(K, ((w, w), (0, 0))), np.empty((len(Q), 2 * w + 1), Q.dtype)
    for start in range(0, len(Q), _BLOCK):
        block = Q[start : start + _BLOCK] @ padded[start : start + _BLOCK + 2 * w].T
        down, across = block.strides
        rows = np.lib.stride_tricks.as_strided(block, (len(block), 2 * w + 1), (down + across, across))
        scores[start : start + _BLOCK] = rows
    return scores


def _as_matrix(scores: np.ndarray) -> sp.csr_array:
    count, width = scores.shape
    return sp.csr_array(sp.dia_array((scores.T, width // 2 - np.arange(width)), shape=(count, count)).T)


def _plus_times(A: sp.csr_array) -> sp.csr_array:
    return explorer.run("C(i,j) = A(i,k) * A(k,j)", A=A)


CASES = [
    Case(
        "Triangular solve, 250,000 rows",
        "x(i) = (b(i) - sum(j, L(i,j) * x(j) * (j < i))) / L(i,i); sweep i",
        _triangle,
        lambda L, b: spsolve_triangular(L, b),
        False,
    ),
    Case("cumsum of 10^7 values", "y(i) = cumsum(i, x(i))", lambda: {"x": dense(10**7)}, lambda x: x.cumsum(), False),
    Case(
        "Group maximum, 10^6 values",
        "m(c) = max(i, where(label(i) == c, x(i), -inf)); range c: groups",
        lambda: {"label": np.random.default_rng(5).integers(0, _GROUPS, 10**6), "x": dense(10**6), "groups": _GROUPS},
        _group_maximum,
        False,
    ),
    Case(
        "Scores in a band of 129",
        "format S: csr; S(i,j) = (abs(i - j) <= w) * Q(i,d) * K(j,d)",
        lambda: {"Q": dense(16_000, 64), "K": dense(16_000, 64) + 1, "w": _REACH},
        _band,
        False,
        _as_matrix,
        blas=True,
    ),
    Case(
        "Sparse min-plus, over our SpGEMM",
        "fill A: inf; C(i,j) = min(k, A(i,k) + A(k,j))",
        lambda A: {"A": square(A)},
        _plus_times,
        comparable=None,
    ),
]
