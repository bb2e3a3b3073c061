"""The time to read Matrix Market files, as a ratio to `scipy.io.mmread`: `python -m benchmarks.files`."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

import explorer
from benchmarks.timing import verify

ROUNDS = 9


def files() -> Iterator[tuple[str, Any, dict[str, str]]]:
    """Each has about 2 million lines."""
    scattered = sp.random_array((200_000, 200_000), density=5e-5, format="csr", rng=0)
    counts = scattered.tocsc()
    counts.data = np.ceil(100 * counts.data)
    line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(816, 816))
    yield "real, by rows", scattered, {}
    yield "real, by columns", scattered.tocsc(), {}
    yield "real, in no order", sp.random_array(scattered.shape, density=5e-5, format="coo", rng=0), {}
    yield "symmetric Laplacian", sp.kronsum(line, line, "csc") / 3, {"symmetry": "symmetric"}
    yield "integer, by columns", counts.astype(np.int64), {}
    yield "pattern, by rows", scattered, {"field": "pattern"}
    yield "dense", np.random.default_rng(0).standard_normal((2000, 1000)), {}


def times(calls: list[Callable[[], Any]]) -> list[list[float]]:
    """For each call, the medians of elapsed and of processor time. The calls take turns."""
    taken: list[list[tuple[float, float]]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for own, call in zip(taken, calls, strict=True):
            elapsed, used = time.perf_counter(), time.process_time()
            call()
            own.append((time.perf_counter() - elapsed, time.process_time() - used))
    return [[statistics.median(column) for column in zip(*own, strict=True)] for own in taken]


def row(label: str, path: Path) -> str:
    def as_ours() -> Any:
        matrix = scipy.io.mmread(path, spmatrix=False)
        return matrix.tocsr() if sp.issparse(matrix) else matrix

    verify(label, explorer.read(path), as_ours())
    ours, plain, converted = times([lambda: explorer.read(path), lambda: scipy.io.mmread(path), as_ours])
    ratios = [f"{ours[clock] / other[clock]:.2f}" for other in (plain, converted) for clock in (0, 1)]
    return f"| {label} | {1000 * ours[0]:.0f} ms | {' | '.join(ratios)} |"


def main() -> None:
    print("| File | `read` | Over `mmread` | In processor time | Over `mmread` and `tocsr` | In processor time |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, matrix, options in files():
            scipy.io.mmwrite(path := Path(folder) / "matrix.mtx", matrix, **{"symmetry": "general"} | options)
            print(row(label, path), flush=True)


if __name__ == "__main__":
    main()
