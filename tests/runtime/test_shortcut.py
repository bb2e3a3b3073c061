"""A warm call that takes the short way in gives what the ordinary way would, whatever it is passed."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer.runtime import runner
from explorer.runtime.executable import Executable

SPMV = "y(i) = s * A(i, j) * x(j)"


@pytest.fixture(autouse=True)
def however_slow_the_machine(monkeypatch):
    monkeypatch.setattr(runner, "_BRIEF", np.inf)


def operands(seed=0):
    rng = np.random.default_rng(seed)
    return {"A": sp.random_array((10, 12), density=0.4, format="csr", rng=rng), "x": rng.random(12), "s": 2.0}


def warm(source, **names):
    kernel = explorer.compile(source, **names)
    for _ in range(2):
        kernel(**names)
    with mock.patch.object(Executable, "run", side_effect=AssertionError("the ordinary way")):
        kernel(**names)
    return kernel


@pytest.mark.parametrize("held", [sp.csr_array, sp.csc_matrix, lambda A: explorer.Tensor(A, "dcsr")])
def test_new_values_and_numbers_are_used(held):
    names = operands()
    kernel, results = warm(SPMV, **names | {"A": held(names["A"])}), []
    for seed, s in enumerate([2.0, -0.0, 0.0, np.inf, 3.5]):
        A, x, _ = operands(seed).values()
        with np.errstate(invalid="ignore"):
            results.append((kernel(A=held(A), x=x, s=s), (s * A) @ x))
    for got, expected in results:
        np.testing.assert_allclose(got, expected)


@pytest.mark.parametrize(
    "change",
    [
        {"x": np.arange(24.0)[::2]},
        {"x": np.arange(12)},
        {"x": np.arange(12.0).astype(">f8")},
        {"x": np.frombuffer(bytes(1) + np.arange(12.0).tobytes(), offset=1)},
        {"x": list(range(12))},
        {"s": 1j},
        {"s": 3},
        {"A": sp.csc_array(operands(1)["A"])},
        {"A": operands(1)["A"][:7]},
        {"A": operands(1)["A"].astype(np.float32)},
        {"A": operands(1)["A"].toarray()},
    ],
)
def test_other_operands_take_the_ordinary_way(change):
    kernel, names = warm(SPMV, **operands()), operands() | change
    np.testing.assert_allclose(kernel(**names), names["s"] * (names["A"] @ np.array(names["x"], float)), 1e-6)


@pytest.mark.parametrize(("array", "at", "value"), [("indices", 5, 12), ("indptr", 0, -1), ("indptr", 4, 10**6)])
def test_a_matrix_that_is_spoilt_between_calls_is_refused(array, at, value):
    kernel = warm(SPMV, **(names := operands()))
    getattr(names["A"], array)[at] = value
    with pytest.raises(explorer.TensorError, match="A "):
        kernel(**names)
    np.testing.assert_allclose(kernel(**operands()), 2 * operands()["A"] @ operands()["x"])


def test_disorder_is_repaired_at_every_call():
    A = sp.csr_array(np.arange(1.0, 13).reshape(3, 4))
    kernel = warm("y(i) = A(i, j(1, 3))", A=A)
    A.indices[:4], A.data[:4] = A.indices[3::-1].copy(), A.data[3::-1].copy()
    assert [kernel(A=A).tolist() for _ in range(3)] == [[5, 13, 21]] * 3


def test_other_bounds_and_a_missing_name():
    kernel = warm("s = x(i(lo, lo + 2))", x=(x := np.arange(20.0)), lo=0)
    assert [kernel(x=x, lo=lo) for lo in [*range(12)] * 3] == [*range(1, 25, 2)] * 3
    with pytest.raises(explorer.TensorError, match="lo"):
        kernel(x=x)


def test_a_loop_gives_the_array_that_it_ended_in_and_fails_as_usual():
    source = "for t in range(n):\n    x(i) = x(i(::-1)) + 1\n    y = x(t)\nreturn x, y"
    kernel = warm(source, x=(x := np.arange(4.0)), n=1)
    results = [kernel(x=x, n=n) for n in (1, 2, 3)]
    assert [(new.tolist(), y) for new, y in results] == [([4, 3, 2, 1], 4), ([2, 3, 4, 5], 3), ([6, 5, 4, 3], 4)]
    for n, words in ((0, "made no turn"), (5, "turn 5")):
        with pytest.raises(explorer.TensorError, match=words):
            kernel(x=x, n=n)
        assert kernel(x=x, n=1)[1] == 4


def test_threads_share_a_kernel():
    kernel, names = warm(SPMV, **operands()), operands()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda s: kernel(**names | {"s": float(s)}), range(400)))
    np.testing.assert_allclose(results, np.outer(range(400), names["A"] @ names["x"]))
