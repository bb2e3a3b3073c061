import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from queue import SimpleQueue
from types import SimpleNamespace
from unittest import mock

import numpy as np
import psutil
import pytest
import scipy.sparse as sp

import explorer
from explorer.runtime.build import cache
from explorer.runtime.launch import pool, sparse_results

SPMV = "y(i) = A(i,j) * x(j)"
A = sp.random_array((40_000, 40_000), density=2e-4, format="csr", rng=0)
x = np.random.default_rng(1).random(40_000)


@pytest.mark.parametrize("source", ["s = A(i,j) * x(j)", "y(j) = A(i,j) * x(i)", "C(i,j) = A(i,k) * A(j,k)"])
def test_results_do_not_depend_on_the_thread_count(source, monkeypatch):
    results = set()
    for threads in "135":
        monkeypatch.setenv("EXPLORER_THREADS", threads)
        results.add(pickle.dumps(explorer.run(source, A=A, x=x)))
    assert len(results) == 1


def test_a_kernel_is_not_compiled_again_for_other_sizes_and_bounds():
    source = "y(i) = alpha * A(i(lo, hi, step), j) * x(j)"
    kernel = explorer.compile(source, A=A[:5, :4], x=x[:4], lo=0, hi=3, step=1, alpha=1.0)
    known = set(cache._loaded)
    got = kernel(A=A, x=x, lo=-30_000, hi=39_000, step=7, alpha=2.5)
    np.testing.assert_allclose(got, 2.5 * A[-30_000:39_000:7] @ x)
    assert not any("compute_y" in code for code in set(cache._loaded) - known)


@pytest.mark.parametrize(
    "source", [SPMV, "y(i) = A(i, j(9:)) * x(j(9:))", "y(i) = max(j, A(i,j))", "y(i) = A(i,j) * A(i,j)"]
)
def test_disorder_and_corruption_deep_in_a_large_matrix(source):
    messy = A.copy()
    first = messy.indptr[np.flatnonzero(np.diff(messy.indptr) > 3)[-5]]
    messy.indices[first : first + 3] = messy.indices[first + 2], 3, messy.indices[first + 2]
    clean = sp.csr_array(messy.tocoo())
    np.testing.assert_allclose(explorer.run(source, A=messy, x=x), explorer.run(source, A=clean, x=x))
    messy.indices[first] = 40_000
    with pytest.raises(explorer.TensorError, match="40000"):
        explorer.run(source, A=messy, x=x)


@pytest.mark.parametrize("source", [SPMV, "y(j) = A(i,j) * x(i)", "Y(i,k) = A(i,j) * X(j,k)"])
@pytest.mark.parametrize(
    ("array", "value"), [("indices", -1), ("indices", 40_000), *product(["indptr"], [-9, 3, 2**30])]
)
def test_a_kernel_that_checks_its_own_rows(source, array, value):
    names = {"A": A.copy(), "x": x, "X": np.ones((40_000, 5))}
    kernel = explorer.compile(source, **names)
    assert "outside(" in kernel.code
    getattr(names["A"], array)[31_000] = value
    with pytest.raises(explorer.TensorError, match=array):
        kernel(**names)


def test_a_result_that_outgrows_its_guess():
    B = sp.vstack([sp.eye_array(39_000, 40_000), sp.random_array((1000, 40_000), density=5e-3, rng=2)]).tocsr()
    assert abs(explorer.run("C(i,j) = B(i,k) * A(k,j)", A=A, B=B) - B @ A).max() < 1e-12


def test_a_sparse_result_that_cannot_fit_is_refused():
    little = mock.patch.object(psutil, "virtual_memory", lambda: SimpleNamespace(available=1 << 26))
    with little, pytest.raises(explorer.TensorError, match="C has at least .* entries"):
        explorer.run("format C: csr\nC(i,j) = x(i) * x(j)", x=x)


def test_a_doubtful_result_is_counted_and_then_made():
    first = np.where(np.arange(40_000) < 40, 1.0, 0)
    with mock.patch.object(psutil, "virtual_memory", lambda: SimpleNamespace(available=1 << 27)):
        assert explorer.run("format C: csr\nC(i,j) = a(i) * x(j(:4000))", a=first, x=x).nnz == 160_000


def test_a_failed_allocation_in_a_worker_is_an_error_and_the_next_call_works():
    source = "C(i,j) = A(i,j) + A(i,j(::-1))"
    failing = mock.patch.object(sparse_results._Pass, "_reserve", side_effect=MemoryError)
    with failing, pytest.raises(explorer.TensorError, match="Memory ran out"):
        explorer.run(source, A=A)
    assert abs(explorer.run(source, A=A) - A - A[:, ::-1]).max() < 1e-12


def is_right(kernel):
    return np.allclose(kernel(A=A, x=x), A @ x)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()])
def test_kernels_run_on_threads_and_in_other_processes(method):
    kernel = explorer.compile(SPMV, A=A, x=x)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, [kernel] * 8))
    with multiprocessing.get_context(method).Pool(1) as processes:
        assert processes.apply(is_right, [kernel])


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("EXPLORER_THREADS", "many")
    with pytest.raises(explorer.TensorError, match="EXPLORER_THREADS"):
        explorer.run(SPMV, A=A, x=x)


def test_a_sweep_that_widens_a_result_does_not_take_its_memory():
    y = explorer.run("x(i) = int8(b(i))\nx(i) += 0.5 * x(i - 1)\nsweep i\npad x", b=np.arange(4.0))
    np.testing.assert_array_equal(y, [0, 1, 2.5, 4.25], strict=True)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="Only Linux has it")
def test_waking_the_helpers_leaves_every_thread_its_cores():
    cores, seen = os.sched_getaffinity(0), SimpleQueue()
    pool.offer(lambda: seen.put(os.sched_getaffinity(0)), 1)
    assert seen.get(timeout=60) == os.sched_getaffinity(0) == cores
