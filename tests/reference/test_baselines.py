"""What `--time` compares a cell with."""

import numpy as np
import pytest
import scipy.sparse as sp
from running import executed

import explorer
from explorer.notebook.baselines import baseline
from explorer.runtime.runner import load

rng = np.random.default_rng(0)
NAMES = {
    "A": sp.random_array((9, 9), density=0.4, format="csr", rng=rng),
    "B": sp.random_array((9, 9), density=0.4, format="csr", rng=rng),
    "T": explorer.Tensor(rng.random((9, 9, 9)) * (rng.random((9, 9, 9)) < 0.1), "csf"),
    **{name: rng.random((9, 9)) for name in "UW"},
    "x": rng.random(9),
    "K": rng.random((3, 3)),
}


def found(source, names=NAMES):
    return baseline(executed(load(source, names), names).outcomes[-1])


@pytest.mark.parametrize(
    "source, name, call",
    [
        ("y(i) = A(i, j) * x(j)", "SciPy", "y = A @ x"),
        ("y(j) = A(i(2, 8, 2), j) * x(i(0, 3))", "SciPy", "A[2:8:2].T @ x[0:3]"),
        ("y(i) = A(i, j) * B(j, k) * x(k)", "SciPy", "A @ (B @ x)"),
        ("C(i, j) = A(i, j) + B(j, i)", "SciPy", "C = A + B.T"),
        ("C(i, j) = A(i, k) * B(k, j)", "SciPy", "C = A @ B\nC.sort_indices()"),
        ("C(i, j) = A(i, j) * U(i, k) * W(k, j)", "SciPy", "einsum"),
        ("M(i, r) = T(i, j, k) * U(j, r) * W(k, r)", "SciPy", "csc_array"),
        ("s = A(i, k) * A(k, j) * A(i, j)", "SciPy", ".sum()"),
        ("x(i) -= 2 * A(i, j) * x(j)", "SciPy", "x = x - (2 * (A @ x))"),
        ("C(i, j) = sqrt(A(i, j))", "SciPy", "C = A.sqrt()"),
        ("C(i, j) = U(i, k) * W(k, j)", "NumPy", "C = U @ W"),
        ("O(i, j) = U(2*i + p, 2*j + q) * K(p, q)", "NumPy", "for p in range(3) for q in range(3)"),
        ("y(i) = x(i(::2))", "NumPy", ".copy()"),
        ("C(i, j) = exp(A(i, j))", "dense NumPy", "np.exp(A)"),
    ],
)
def test_the_baseline_is_the_sensible_call_or_is_labelled_dense(source, name, call):
    chosen = found(source)
    assert chosen.name == name and call in chosen.source


def test_a_large_sparse_operand_is_never_made_dense():
    assert found("C(i, j) = A(i, j) * (j < i)", {"A": sp.eye_array(200_000, format="csr")}) is None
