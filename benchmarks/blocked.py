"""The kernels on BSR, DIA and ELL matrices of about two million entries."""

from collections.abc import Callable
from typing import Any

import scipy.sparse as sp

import explorer
from benchmarks.cases import Case, dense
from benchmarks.matrices import laplacian

_SPMV = "y(i) = A(i,j) * x(j)"
_WINDOWED = "y(i) = A(i(lo:hi), j(lo:hi)) * x(j(lo:hi))"
_WINDOW = "C(i,j) = A(i(lo:hi), j(lo:hi))"


def _blocks() -> sp.bsr_array:
    """A 2-D Laplacian with four unknowns at each point."""
    grid = laplacian(160)
    return sp.bsr_array((dense(grid.nnz, 4, 4) + 1, grid.indices, grid.indptr))


def _diagonals() -> sp.dia_array:
    return laplacian(640).todia()


def _with_vector(A: Any) -> dict[str, Any]:
    return {"A": A, "x": dense(A.shape[1])}


def _with_matrix(A: Any) -> dict[str, Any]:
    return {"A": A, "X": dense(A.shape[1], 32)}


def _with_window(A: Any) -> dict[str, Any]:
    """The middle half, whose edges cut through blocks."""
    return _with_vector(A) | {"lo": A.shape[0] // 4 + 1, "hi": 3 * A.shape[0] // 4 - 1}


def _sliced(A: Any, lo: int, hi: int, **_: Any) -> sp.csr_array:
    """SciPy slices neither format."""
    return A.tocsr()[lo:hi, lo:hi]


def _sliced_product(A: Any, x: Any, lo: int, hi: int) -> Any:
    return _sliced(A, lo, hi) @ x[lo:hi]


def _padded_rows() -> dict[str, Any]:
    rows = laplacian(640)
    kernel = explorer.compile(_SPMV, **_with_vector(rows))
    return _with_vector(explorer.Tensor(rows, "ell")) | {"by_rows": lambda x: kernel(A=rows, x=x)}


def _by_rows(A: Any, x: Any, by_rows: Callable[[Any], Any]) -> Any:
    return by_rows(x)


CASES = [
    Case("BSR SpMV, 4 x 4 blocks", _SPMV, lambda: _with_vector(_blocks()), lambda A, x: A @ x, False),
    Case(
        "BSR SpMM, 32 columns", "Y(i,k) = A(i,j) * X(j,k)", lambda: _with_matrix(_blocks()), lambda A, X: A @ X, False
    ),
    Case("BSR SpMV on a window", _WINDOWED, lambda: _with_window(_blocks()), _sliced_product, False),
    Case("BSR window, copied into CSR", _WINDOW, lambda: _with_window(_blocks()), _sliced, False),
    Case("DIA SpMV, 5 diagonals", _SPMV, lambda: _with_vector(_diagonals()), lambda A, x: A @ x, False),
    Case("DIA SpMV on a window", _WINDOWED, lambda: _with_window(_diagonals()), _sliced_product, False),
    Case("DIA window, copied into CSR", _WINDOW, lambda: _with_window(_diagonals()), _sliced, False),
    Case("ELL SpMV, over our CSR", _SPMV, _padded_rows, _by_rows, False),
]
