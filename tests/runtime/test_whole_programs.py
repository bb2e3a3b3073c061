"""Loops at sizes that threads share, and what planning across statements promises."""

import textwrap
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from exported import Exported
from scipy.sparse import csgraph
from scipy.special import softmax

import explorer
from explorer.runtime.program import hoisting
from explorer.runtime.program.tasks import LoopTasks, Once

GRADIENTS = """
p(i) = r(i)
rr = r(i) * r(i)
while rr > 1e-22:
    q(i) = A(i, j) * p(j)
    step = rr / sum(i, p(i) * q(i))
    x(i) += step * p(i)
    r(i) -= step * q(i)
    new = r(i) * r(i)
    p(i) = r(i) + new / rr * p(i)
    rr = new
return x
"""
SEARCH = """
format front: s
while any(i, front(i)):
    seen(i) += front(i)
    front(j) = any(i, front(i) & stored(A(i, j))) & ~seen(j)
    steps(i) += ~seen(i)
return steps
"""


def grid(side):
    line = sp.diags_array([-1.0, 2.5, -1], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_conjugate_gradients_converge_to_the_same_bits_on_any_threads(format, monkeypatch):
    A, found = grid(150).asformat(format), []
    b = np.random.default_rng(0).random(A.shape[0])
    for threads in "125":
        monkeypatch.setenv("EXPLORER_THREADS", threads)
        found += explorer.run(GRADIENTS, A=A, r=b, x=0 * b)
    assert abs(A @ found[0] - b).max() < 1e-10 and (found[0] == found[1:]).all()
    assert explorer.check(GRADIENTS, A=A, r=b, x=0 * b).ok


def test_a_search_with_a_sparse_frontier():
    A, start = abs(grid(40)), np.arange(1600) == 777
    (steps,) = explorer.run(SEARCH, A=A, front=start, seen=start, steps=np.zeros(1600, int))
    assert (steps == csgraph.shortest_path(A, unweighted=True, indices=777)).all()


def test_a_long_float32_sum_over_turns_keeps_its_dtype():
    x = np.full(100_000, 0.1, np.float32)
    total = explorer.run("for t in range(3):\n    y(i) = x(i) * x(i)\n    s += y(i)", x=x, s=np.float32(0))
    assert total.dtype == np.float32 and total == pytest.approx(3000, rel=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_fused_softmax_of_stored_entries_with_a_large_mean(dtype):
    A = sp.random_array((3000, 500), density=0.1, format="csr", rng=0, dtype=dtype)
    A.data += 1000
    source = "fill A: -inf; m(i) = max(j, A(i,j)); E(i,j) = exp(A(i,j) - m(i)); s(i) = E(i,j); P(i,j) = E(i,j) / s(i)"
    expected = softmax(np.where(A.toarray(), A.toarray(), -np.inf), axis=1)
    np.testing.assert_allclose(explorer.run(source, A=A).toarray(), expected, rtol=20 * np.finfo(dtype).eps)
    assert "fused with m, E, s" in explorer.compile(source, A=A).plan


@pytest.mark.parametrize("mask", ["csr", "dcsr", "coo"])
def test_attention_over_blocks(mask):
    rng, formats = np.random.default_rng(0), {"csr": "dsdd", "dcsr": "ssdd", "coo": "dsdd"}
    kept, (Q, K, V) = (rng.random((9, 9)) < 0.3) | np.eye(9, dtype=bool), rng.normal(size=(3, 9 * 12, 20))
    source = f"""
        format S: {formats[mask]}; format E: {formats[mask]}
        S(I,J,a,b) = M(I,J) * Q((I,a),d) * K((J,b),d)
        E(I,J,a,b) = stored(S(I,J,a,b)) * exp(S(I,J,a,b))
        s(I,a) = E(I,J,a,b)
        O((I,a),d) = sum(J, b, E(I,J,a,b) * V((J,b),d)) / s(I,a)
    """
    names = {"M": explorer.Tensor(kept, mask), "Q": Q, "K": K, "V": V}
    scores = np.where(np.kron(kept, np.ones((12, 12))), Q @ K.T, -np.inf)
    np.testing.assert_allclose(explorer.run(source, **names), softmax(scores, axis=1) @ V, atol=1e-12)
    assert explorer.check(source, **names).ok and "a copy of" not in explorer.compile(source, **names).plan


def peak(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("source", "arrays"),
    [
        ("a(i) = x(i) + 1; b(i) = a(i) * 2; c(i) = sqrt(b(i))", 1),
        ("unread(i) = x(i) * 3; y(i) = x(i) + 1", 1),
        ("for t in range(20):\n    x(i) += x(i) / 2\n    x(i) *= 0.5", 1),
        ("for t in range(20):\n    x(i) = x(i(::-1)) + 1", 2),
        ("a(i) = cumsum(i, x(i)); b(i) = a(i(::-1)); c(i) = b(i(::-1)); d(i) = c(i(::-1))", 2),
    ],
)
def test_a_program_holds_only_the_arrays_that_are_live(source, arrays):
    x = np.ones(10**6)
    assert peak(lambda: explorer.run(source, x=x)) < (arrays + 0.2) * x.nbytes


def test_compile_runs_nothing():
    kernel = explorer.compile("while n > 0:\n    x(i) += x(p(i))", x=np.ones(3), p=np.array([0, 1, 7]), n=1)
    assert "compute_x" in kernel.code


@pytest.mark.parametrize("format", ["dense", "csr", "dcsc"])
@pytest.mark.parametrize(
    "loops",
    [
        "for a in range(n):\n    for b in range(2 - a):\n        Y(i, j) = (a + 1) * X(i, j)",
        "for a in range(n):\n    Y(i, j) = 2 * X(i, j)\nfor b in range(n - 3):\n    Y(i, j) = X(i, j)",
        "for a in range(n - 3):\n    Y(i, j) = X(i, j)\nfor b in range(n):\n    Y(i, j) = 2 * X(i, j)",
    ],
)
def test_a_name_keeps_its_value_through_a_loop_of_no_turns(loops, format):
    source, X = f"format Y: {format}\n{loops}\ns = Y(i, j)", np.eye(4)
    assert explorer.run(source, X=X, n=3) == 8 and explorer.check(source, X=X, n=3).ok
    with pytest.raises(explorer.TensorError, match="Y has no value"):
        explorer.run(source, X=X, n=0)


@pytest.mark.parametrize("around", ["", "for u in range(2):\n"])
def test_a_sweeps_new_target_has_no_value_after_a_loop_of_no_turns(around):
    loop = "for t in range(n):\n  y(i) = x(i) + y(i - 1)\n  sweep i\n  pad y\n"
    source = around + textwrap.indent(loop, " " * len(around)) + "return y"
    for _ in range(3):  # The third takes the short way in.
        assert explorer.run(source, n=2, x=np.ones(3))[0].tolist() == [1, 2, 3]
    with pytest.raises(explorer.TensorError, match="y has no value"):
        explorer.run(source, n=0, x=np.ones(3))


@pytest.mark.parametrize("step", [1, 2])
def test_an_index_set_that_changes_in_place_is_followed(step):
    matrix, rows = np.arange(30.0).reshape(6, 5), np.zeros(3 * step, int)[::step]
    kernel = explorer.compile("t(i) = A(i(rows), j); y(i) = t(i) + rows(i)", A=sp.csr_array(matrix), rows=rows)
    for turn, members in enumerate([[0, 1, 2], [0, 1, 2], [5, -1, 3], [0, 1, 2], [5, -1, 3]]):
        rows[:] = members
        result = kernel(A=sp.csr_array(matrix + turn), rows=rows)
        np.testing.assert_array_equal(result, (matrix + turn)[rows].sum(1) + rows)


NESTED = """
for t in range(2):
    for u in range(2):
        v(i) = 2 * x(i)
    v(i) = v(i) * x(i)
    s += v(t)
return s"""


@pytest.mark.parametrize("format", ["dense", "s"])
def test_what_runs_once_waits_for_the_inner_loop_that_it_reads(format):
    source = f"format v: {format}\n{NESTED}"
    assert explorer.run(source, x=[1.0, 2], s=0) == (10,) and explorer.check(source, x=[1.0, 2], s=0).ok


def test_what_runs_once_does_not_read_a_name_without_a_value():
    source = "for t in range(n): B(i, j) = A(i, j) + A(j, i)\nfor u in range(2):\n    y(i) = B(i, j)\n    s += y(u)"
    assert explorer.run(source, A=grid(30), s=0, n=1) == 10
    with pytest.raises(explorer.TensorError, match="B has no value"):
        explorer.run(source, A=grid(30), s=0, n=0)


def test_the_check_sees_a_statement_that_runs_too_early(monkeypatch):
    def too_early(top, hoisted=hoisting.hoisted):
        (loop,) = (item for item in hoisted(top) if isinstance(item, LoopTasks))
        next(item for item in loop.body if isinstance(item, Once)).body.reverse()
        return top

    monkeypatch.setattr(hoisting, "hoisted", too_early)
    found = explorer.check("for t in range(2): m = max(i, x(i)); w(i) = m * x(i); s += w(t)", x=[1.0, 2], s=0)
    assert not found.ok and "m was read before it was assigned" in str(found)


@pytest.mark.parametrize("format", ["dense", "s"])
@pytest.mark.parametrize(
    ("loops", "expected"),
    [
        ("for t in range(3):\n    for u in range(1 - t): y(i) = x(i)\n    y(i) *= x(i)", [1, 16]),
        ("for t in range(0): y(i) = x(i)\nfor t in range(0): y(i) += x(i)\ny(i) = x(i)", [1, 2]),
        (
            "for t in range(2):\n    for u in range(t): y(i) = 3 * x(i)\n    for u in range(t): y(i) += x(i)",
            [4, 8],
        ),
    ],
)
def test_only_a_statement_that_runs_needs_a_value(loops, expected, format, tmp_path):
    source, x = f"format y: {format}\n{loops}", np.array([1.0, 2])
    assert np.asarray(explorer.run(source, x=x)).tolist() == expected and explorer.check(source, x=x).ok
    Exported(tmp_path, source, x=x).agrees(x=x)


def test_the_check_follows_a_loop_inside_a_turn_that_it_does_not_watch():
    source = "for t in range(6):\n    for u in range(t // 3): s += s\n    s += x(t)"
    assert explorer.check(source, s=1, x=np.arange(6)).ok


def test_nested_loops_hand_on_a_sparse_result_of_no_entries():
    source = "format Y: dcsr\nfor t in range(2):\n    for u in range(2): Y(i, j) = 2 * X(i, j)"
    assert explorer.run(source, X=np.ones((3, 0))).shape == (3, 0)
