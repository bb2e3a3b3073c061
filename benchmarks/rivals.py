"""Other libraries, for the kernels that they offer. Each gets operands in its own types, converted before timing."""

import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

Rival = tuple[Callable[[], Any], Callable[[Any], Any]]  # the timed call, and its result as NumPy or SciPy


def _same(result: Any) -> Any:
    return result


def _mkl(title: str, A: Any = None, **others: Any) -> Rival | None:
    import sparse_dot_mkl

    product = sparse_dot_mkl.dot_product_mkl
    if title in ("SpMV", "SpMM, 32 columns"):
        (other,) = others.values()
        return lambda: product(A, other), _same
    return (lambda: product(A, A, reorder_output=True), _same) if title == "SpGEMM" else None


def _graphblas(title: str, **operands: Any) -> Rival | None:
    import graphblas as gb

    def own(value: Any) -> Any:
        if sp.issparse(value):
            return gb.io.from_scipy_sparse(value)
        return (gb.Vector if value.ndim == 1 else gb.Matrix).from_dense(value)

    kernels: dict[str, Callable[..., Any]] = {
        "SpMV": lambda A, x: (A @ x).new(),
        "SpMM, 32 columns": lambda A, X: (A @ X).new(),
        "A + B": lambda A, B: A.ewise_add(B, gb.binary.plus).new(),
        "A + B.T": lambda A, B: A.ewise_add(B.T, gb.binary.plus).new(),
        "Elementwise product": lambda A, B: A.ewise_mult(B, gb.binary.times).new(),
        "SpGEMM": lambda A: (A @ A).new(),
    }
    if title not in kernels:
        return None
    held = {name: own(value) for name, value in operands.items()}
    dense = title.startswith("SpM")
    return lambda: kernels[title](**held).wait(), (lambda r: r.to_dense(0)) if dense else gb.io.to_scipy_sparse


def _tensora(title: str, **operands: Any) -> Rival | None:
    import tensora

    def own(value: Any) -> Any:
        if sp.issparse(value):
            return tensora.Tensor.from_scipy_sparse(sp.csr_matrix(value), format="ds")
        return tensora.Tensor.from_numpy(value)

    def plain(result: Any) -> Any:
        if title == "SpMV":
            return np.array(result.taco_vals)
        return sp.csr_array((result.taco_vals, *result.taco_indices[1][::-1]), shape=result.dimensions)

    kernels = {
        "SpMV": ("y(i) = A(i,j) * x(j)", "d"),
        "A + B": ("C(i,j) = A(i,j) + B(i,j)", "ds"),
        "Elementwise product": ("C(i,j) = A(i,j) * B(i,j)", "ds"),
    }
    if title not in kernels:
        return None
    held = {name: own(value) for name, value in operands.items()}
    return lambda: tensora.evaluate(*kernels[title], **held), plain


def installed() -> dict[str, Callable[..., Rival | None]]:
    """By column heading. MKL also needs `MKL_RT` to name its runtime library."""
    known = {"MKL": ("sparse_dot_mkl", _mkl), "GraphBLAS": ("graphblas", _graphblas), "tensora": ("tensora", _tensora)}
    if not Path(os.environ.get("MKL_RT", "")).is_file():
        del known["MKL"]
    return {name: make for name, (module, make) in known.items() if importlib.util.find_spec(module)}
