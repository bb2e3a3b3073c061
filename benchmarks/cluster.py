"""`python -m benchmarks.cluster`: the device `dask` on a local cluster of two single-threaded processes."""

import argparse
import itertools
import logging
import os
import pickle
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.callbacks import Callback
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, as_completed, futures_of, wait

import explorer
from benchmarks.timing import medians, verify

SPMV = "device dask\ny(i) = A(i, j) * x(j)"
SPMM = "device dask\nY(i, k) = A(i, j) * X(j, k)"
_PRODUCTS = ("SpMV", SPMV, "x", ()), ("SpMM, 32", SPMM, "X", (32,))
_MACHINES, _FULL = 100, 10**9  # and the rows of their matrix


def chunk(shape: tuple[int, int], each: int, seed: Any) -> sp.csr_array:
    """Each row has so many entries, one at random in each of as many runs of columns."""
    rng, (rows, columns) = np.random.default_rng(seed), shape
    starts = np.arange(each, dtype=np.int32) * (columns // each)
    indices = (rng.integers(columns // each, size=(rows, each), dtype=np.int32) + starts).ravel()
    return sp.csr_array((rng.random(rows * each), indices, np.arange(rows + 1, dtype=np.int32) * each), shape)


def matrix(shape: tuple[int, int], grid: tuple[int, int], each: int, kind: Callable[[Any], Any] = sp.csr_array) -> Any:
    """It is made a chunk at a time. A row has `each` entries in all."""
    sizes = tuple(size // parts for size, parts in zip(shape, grid, strict=True))

    def made(block_id: tuple[int, int]) -> Any:
        return kind(chunk(sizes, each // grid[1], block_id))

    chunks = tuple((size,) * parts for size, parts in zip(sizes, grid, strict=True))
    return da.map_blocks(made, chunks=chunks, meta=kind(sp.csr_array((1, 1))))


def product(shape: tuple[int, int], grid: tuple[int, int], each: int, x: np.ndarray) -> np.ndarray:
    """SciPy's answer, in this process."""
    sizes, parts = (shape[0] // grid[0], shape[1] // grid[1]), np.split(x, grid[1])
    rows = (sum(chunk(sizes, each // grid[1], (r, c)) @ part for c, part in enumerate(parts)) for r in range(grid[0]))
    return np.concatenate(list(rows))


@contextmanager
def cluster(memory: Any = "auto") -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # Its HTTP server starts all the same.
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory, **options) as own, Client(own) as client:
        yield client


def held(lazy: Any) -> Any:
    wait(lazy := lazy.persist())
    return lazy


def beside_dask_array(rows: int, theirs: str) -> None:
    """Whole calls, from building the graph until the result lies on the workers, as the operands do."""
    import sparse

    print(f"{rows:,} rows of 32 entries, and a quarter as many for SpMM. Times in ms")
    titles = "ours, csr", f"ours, {theirs}", "A @ x", "tensordot", "ratio, csr", f"ratio, {theirs}"
    print(" " * 24 + "".join(f"{title:>12}" for title in titles))
    kinds = {"csr": sp.csr_array, theirs: getattr(sparse, theirs).from_scipy_sparse}
    with cluster():
        for (title, source, name, width), grid in itertools.product(_PRODUCTS, ((8, 1), (4, 4))):
            size = rows // 4 if width else rows
            matrices = {kind: held(matrix((size, size), grid, 32, make)) for kind, make in kinds.items()}
            lazy = held(da.random.default_rng(0).random((size, *width), chunks=(size // grid[1], *width)))
            builds = {kind: partial(explorer.run, source, A=A, **{name: lazy}) for kind, A in matrices.items()}
            builds["matmul"] = partial(da.matmul, matrices[theirs], lazy)
            builds["tensordot"] = partial(da.tensordot, matrices[theirs], lazy, 1)
            expected = product((size, size), grid, 32, lazy.compute())
            for label, build in builds.items():  # The workers compile here.
                verify(f"{title}, {label}", np.asarray(build().compute()), expected)
            times = [*medians({label: partial(_finished, build) for label, build in builds.items()}, 3, 0.05).values()]
            cells = [f"{1e3 * own:>12.0f}" for own in times] + [f"{min(times[2:]) / own:>12.2f}" for own in times[:2]]
            print(f"{f'{title}, {grid[0]} x {grid[1]} chunks':<24}{''.join(cells)}", flush=True)


def _finished(build: Callable[[], Any]) -> None:
    held(build())


def beyond_memory(limit: int) -> None:
    """The matrix takes four times what both workers may hold. Then one of them is killed in the middle of a product."""
    each, rows, columns = 64, 2**14, 2**16
    bands = -(-8 * limit // (12 * each * rows))
    shape, grid, x = (bands * rows, columns), (bands, 1), np.random.default_rng(0).random(columns)
    expected, A = product(shape, grid, each, x), matrix(shape, grid, each)
    with cluster(limit) as client:
        workers, began = client.run(os.getpid), time.perf_counter()
        verify("beyond memory", first := explorer.run(SPMV, A=A, x=x).compute(), expected)
        seconds, size = time.perf_counter() - began, 12 * each * shape[0]
        if client.run(os.getpid) != workers:
            raise SystemExit("beyond memory: a worker ran out of memory, and was started again")
        print(
            f"SpMV on {size / 1e9:.1f} GB in {bands} chunks, with 2 x {limit / 1e6:.0f} MB: {seconds:.1f} s", flush=True
        )
        while client.who_has():  # Nothing of the first run may serve the second.
            time.sleep(0.05)
        began, y = time.perf_counter(), explorer.run(SPMV, A=A, x=x).persist()
        for done, _ in enumerate(as_completed(futures_of(y)), 1):
            if done == bands // 2:
                break
        address, victim = next(iter(workers.items()))
        lost = len(client.has_what()[address])
        os.kill(victim, signal.SIGKILL)
        if not np.array_equal(y.compute(), first):
            raise SystemExit("a killed worker: the result changed")
        seconds = time.perf_counter() - began
        print(f"The same bits after a worker with {lost} results is killed halfway: {seconds:.1f} s", flush=True)


class _Traffic(Callback):
    """Deals the chunks out to the machines in turn. A task runs where most of its input lies, and fetches the rest."""

    def __init__(self) -> None:
        self.sizes: dict[Any, int] = {}
        self.holders: dict[Any, list[int]] = {}
        self.moved = self.dealt = 0

    def _posttask(self, key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        inputs = sorted(state["dependencies"][key], key=str)
        if inputs:  # A chunk of the matrix stays where it is, and the rest comes to it.
            home = self.holders[max(inputs, key=lambda own: (own[0].startswith("made"), self.sizes[own]))][0]
        else:
            home, self.dealt = self.dealt % _MACHINES, self.dealt + 1
        for own in (own for own in inputs if home not in self.holders[own]):
            self.holders[own].append(home)
            self.moved += self.sizes[own]
        self.sizes[key], self.holders[key] = result.nbytes if hasattr(result, "nbytes") else sizeof(result), [home]


def at_a_hundred_machines() -> None:
    """The graphs are real, and run here on a smaller matrix. Every chunk and partial result grows with the rows."""
    rows = 2**15
    print(f"{_MACHINES} machines and {_FULL:,} rows of 32 entries, which take {12 * 32 * _FULL / 1e9:.0f} GB")
    print(f"{'':<28}{'our tasks':>10}{'pickled':>10}{'built in':>10}{'moved':>10}")
    for title, source, name, width in _PRODUCTS:
        for grid in ((1024, 1), (32, 32)):
            A, dense = (
                matrix((rows, rows), grid, 32),
                da.random.default_rng(0).random((rows, *width), chunks=(rows // grid[1], *width)),
            )
            began, result = time.perf_counter(), explorer.run(source, A=A, **{name: dense})
            seconds, layer = time.perf_counter() - began, dict(result.dask.layers[result.name])
            with _Traffic() as traffic:
                dask.get(dict(result.dask), result.__dask_keys__())
            moved, size = traffic.moved * _FULL / rows / 1e9, len(pickle.dumps(layer)) / 1e3
            label = f"{title}, {grid[0]} x {grid[1]} chunks"
            print(f"{label:<28}{len(layer):>10,}{size:>7.0f} kB{1e3 * seconds:>7.0f} ms{moved:>7,.0f} GB", flush=True)


def main() -> None:
    parts = ("speed", "memory", "graphs")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rows", type=int, default=2**19, help="of the matrix that is timed; a multiple of 32")
    parser.add_argument("--memory", type=int, default=400, help="each worker's limit, in MB")
    parser.add_argument("--rival", choices=("COO", "GCXS"), default="COO", help="the chunks of pydata sparse")
    options = parser.parse_args()
    runs = (
        partial(beside_dask_array, options.rows, options.rival),
        partial(beyond_memory, options.memory * 10**6),
        at_a_hundred_machines,
    )
    for part, run in zip(parts, runs, strict=True):
        if options.only in (None, part):
            run()


if __name__ == "__main__":
    main()
