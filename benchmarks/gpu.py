"""Whole calls on a GPU, with the data on it, beside CuPy and PyTorch: `python -m benchmarks.gpu`.

`--rehearse` runs the same script without one, under the emulator and beside SciPy. Its times mean nothing.
"""

import argparse
import importlib.util
import math
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import explorer
from benchmarks import matrices


class Case(NamedTuple):
    """Each rival takes the operands in its own library's types. PyTorch cannot slice a CSR tensor."""

    target: float
    source: str
    cupy: Callable[..., Any]
    torch: Callable[..., Any] | None


def _sampled(A: Any, U: Any, V: Any) -> Any:
    """Neither CuPy nor SciPy has this product, so it gathers the rows."""
    entries = A.tocoo()
    return type(A)((A.data * (U[entries.row] * V[entries.col]).sum(axis=1), A.indices, A.indptr), shape=A.shape)


def _torch_sampled(A: Any, U: Any, V: Any) -> Any:
    import torch

    product = torch.sparse.sampled_addmm(A, U, V.T, beta=0)
    product.values().mul_(A.values())
    return product


CASES = {
    "SpMV": Case(0.9, "y(i) = A(i,j) * x(j)", lambda A, x: A @ x, lambda A, x: A @ x),
    "SpMM, 32 columns": Case(1, "Y(i,k) = A(i,j) * X(j,k)", lambda A, X: A @ X, lambda A, X: A @ X),
    "SDDMM, k = 64": Case(1, "C(i,j) = A(i,j) * U(i,k) * V(j,k)", _sampled, _torch_sampled),
    "A + B": Case(1, "C(i,j) = A(i,j) + B(i,j)", lambda A, B: A + B, lambda A, B: A + B),
    "SpMV on a window": Case(
        3, "y(i) = A(i(lo,hi), j(lo,hi)) * x(j(lo,hi))", lambda A, x, lo, hi: A[lo:hi, lo:hi] @ x[lo:hi], None
    ),
    "Strided add": Case(
        3,
        "C(i,j) = A(i(lo:hi:2), j(::3)) + B(i(lo:hi:2), j(::3))",
        lambda A, B, lo, hi: A[lo:hi:2, ::3] + B[lo:hi:2, ::3],
        None,
    ),
    "SpGEMM": Case(0.5, "C(i,j) = A(i,k) * A(k,j)", lambda A: A @ A, lambda A: A @ A),
}


class Libraries:
    def __init__(self, rehearses: bool) -> None:
        self.rehearses, self.torch, self.xp, self.sparse = rehearses, None, np, sp
        if not rehearses:
            import cupy
            import cupyx.scipy.sparse

            self.xp, self.sparse = cupy, cupyx.scipy.sparse
            if importlib.util.find_spec("torch") and __import__("torch").cuda.is_available():
                self.torch = __import__("torch")

    def describe(self) -> str:
        if self.rehearses:
            return "A rehearsal, under the emulator and beside SciPy. Its times mean nothing."
        name = self.xp.cuda.runtime.getDeviceProperties(self.xp.cuda.runtime.getDevice())["name"].decode()
        return f"{name}; CuPy {self.xp.__version__}; PyTorch {self.torch.__version__ if self.torch else 'is missing'}"

    def moved(self, value: Any) -> Any:
        return (
            self.sparse.csr_matrix(value) if sp.issparse(value) else self.xp.asarray(value) if np.ndim(value) else value
        )

    def for_torch(self, value: Any) -> Any:
        """Over the same memory."""
        if not self.sparse.issparse(value):
            return self.torch.from_dlpack(value)
        parts = map(self.torch.from_dlpack, (value.indptr, value.indices, value.data))
        return self.torch.sparse_csr_tensor(*parts, size=value.shape)

    def seconds(self, call: Callable[[], Any], budget: float) -> float:
        """The median of at least five calls, after one that compiles."""
        times: list[float] = []
        while len(times) < 6 or sum(times[1:]) < budget:
            began = time.perf_counter()
            call()
            if not self.rehearses:
                self.xp.cuda.runtime.deviceSynchronize()
            times.append(time.perf_counter() - began)
        if not self.rehearses:
            self.xp.get_default_memory_pool().free_all_blocks()
        if self.torch:
            self.torch.cuda.empty_cache()
        return statistics.median(times[1:])

    def verify(self, name: str, got: Any, expected: Any) -> None:
        """A sparse result by its product with a vector, which no library can fail to compute."""
        if self.sparse.issparse(got):
            probe = self.moved(np.random.default_rng(9).uniform(1, 2, got.shape[1]))
            got, expected = got @ probe, expected @ probe
        if got.shape != expected.shape or not float(abs(got - expected).max()) <= 1e-10 * float(abs(expected).max()):
            raise SystemExit(f"{name} differs from its rival's result.")


def ratio(libraries: Libraries, name: str, operands: dict[str, Any], budget: float) -> tuple[float, str]:
    """The faster rival's time over ours, and the times in words. A rival that fails is named, and left out."""
    case = CASES[name]
    own = {key: operands[key] for key in case.cupy.__code__.co_varnames[: case.cupy.__code__.co_argcount]}
    ours = partial(
        explorer.compile(f"device {'emulator' if libraries.rehearses else 'cuda'}\n{case.source}", **own), **own
    )
    rivals = {"SciPy" if libraries.rehearses else "CuPy": partial(case.cupy, **own)}
    if case.torch and libraries.torch:
        rivals["PyTorch"] = partial(case.torch, **{key: libraries.for_torch(value) for key, value in own.items()})
    times, notes = {"ours": libraries.seconds(ours, budget)}, []
    for rival, call in rivals.items():
        try:
            times[rival] = libraries.seconds(call, budget)
        except (RuntimeError, MemoryError) as error:
            notes.append(f"{rival} failed with {type(error).__name__}")
    if (first := next(iter(rivals))) in times:
        libraries.verify(name, ours(), rivals[first]())
    else:
        notes.append("not verified")
    best = min((seconds for rival, seconds in times.items() if rival != "ours"), default=math.nan)
    return best / times["ours"], ", ".join([*(f"{own} {1000 * t:.3f} ms" for own, t in times.items()), *notes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=30_000_000, help="of each matrix")
    parser.add_argument("--seconds", type=float, default=1, help="spent on each timing")
    parser.add_argument("--rehearse", action="store_true")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse CSR tensor support")
    libraries, ratios = Libraries(given.rehearse), {name: list[float]() for name in CASES}
    print(libraries.describe())
    for label, make in {
        "Laplacian": lambda: matrices.laplacian(math.isqrt(given.entries // 5)),
        "uniform": lambda: matrices.uniform(given.entries // 10),
        "power law": lambda: matrices.power_law(given.entries // 10),
    }.items():
        A, rng = make(), np.random.default_rng(0)
        n = A.shape[0]
        host = {"A": A, "B": matrices.half_shared(A), "x": rng.random(n), "X": rng.random((n, 32))}
        host |= {"U": rng.random((n, 64)), "V": rng.random((n, 64)), "lo": n // 4, "hi": 3 * n // 4}
        operands = {name: libraries.moved(value) for name, value in host.items()}
        print(f"\n{label}: {n:,} rows, {A.nnz:,} entries")
        for name in CASES:
            found, times = ratio(libraries, name, operands, given.seconds)
            ratios[name].append(found)
            print(f"  {name:<18}{found:6.2f}   {times}", flush=True)
    print("\nThe faster rival's time over ours, in geometric mean")
    for name, own in ratios.items():
        mean, target = math.prod(own) ** (1 / len(own)), CASES[name].target
        print(f"  {name:<18}{mean:6.2f}   target {target}: {'met' if mean >= target else 'missed'}")


if __name__ == "__main__":
    main()
