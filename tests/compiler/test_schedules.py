import numpy as np
import pytest
import scipy.sparse as sp

import explorer

PRODUCT = "C(i,j) = A(i,k) * B(k,j)"


def data(*shape):
    return np.random.default_rng(shape).uniform(0.5, 1.5, shape)


@pytest.mark.parametrize("reducer,term", [("sum", "*"), ("min", "+"), ("max", "-"), ("prod", "/")])
def test_tiles_have_remainders_and_their_own_identity(reducer, term):
    source = f"C(i,j) = {reducer}(k, A(i,k) {term} B(k,j))\nschedule tile(i=4, j=8, k=4), register_tile(i=2, j=4)"
    for m, n, depth in [(0, 3, 2), (1, 1, 1), (3, 7, 3), (4, 8, 4), (5, 9, 5), (13, 17, 11), (2, 4, 0)]:
        if depth or reducer in ("sum", "prod"):
            A, B = data(m, depth), data(depth, n)
            expected = getattr(np, reducer)(eval(f"A[:, :, None] {term} B"), axis=1)
            np.testing.assert_allclose(explorer.run(source, A=A, B=B), expected)


@pytest.mark.parametrize(
    "source,expected,chosen",
    [
        ("C(i,j) = A(i(::2), k) * B(k, j(1::3))", lambda A, B: A[::2] @ B[:, 1::3], "copied into panels"),
        (
            "C(i,j) = min(k, A(i,k) + B(k,j))",
            lambda A, B: np.array([(a[:, None] + B).min(0) for a in A]),
            "register_tile",
        ),
        ("C(i,j) = A(j,i) + B(i,j)", lambda A, B: A.T + B, "tile(i=64, j=64)"),
        ("C(h,i,j) = A(i,j)\nrange h: 1", lambda A, B: A[None], "fuse(h, i"),
    ],
)
def test_large_dense_work_is_scheduled_unasked_and_the_schedule_can_be_pasted(source, expected, chosen):
    names = {"A": data(301, 263), "B": data(263, 301)}
    plan = explorer.compile(source, **names).plan
    assert chosen in plan
    schedule = next(line.strip() for line in plan.splitlines() if line.strip().startswith("schedule"))
    for program in (source, f"{source}\n{schedule}"):
        np.testing.assert_allclose(explorer.run(program, **names), expected(**names))


def test_tile_sizes_are_run_time_arguments():
    source, A = "B(i,j) = 2 * A(i,j)\nschedule tile(i=t, j=t + 1)", data(6, 6)
    assert explorer.compile(source, A=A, t=2).code == explorer.compile(source, A=A, t=3).code
    reads = [event.coords for event in explorer.trace(source, A=A, t=1).events if event.kind == "read"]
    assert reads[:4] == [(0, 0), (0, 1), (0, 2), (0, 3)]
    reads = [event.coords for event in explorer.trace(source, A=A, t=2).events if event.kind == "read"]
    assert reads[:4] == [(0, 0), (0, 1), (0, 2), (1, 0)]


def test_pos_balances_entries_among_chunks():
    A = sp.csr_array(np.vstack([np.ones(12), np.eye(12)[:4]]))
    schedule = "fuse(i, j, f), pos(f, p, A), split(p, p0, p1, 4), parallelize(p0)"
    trace = explorer.trace(f"y(i) = A(i,j)\nschedule {schedule}", A=A)
    assert np.bincount([event.chunk for event in trace.events if event.kind == "read"]).tolist() == [4, 4, 4, 4]
    assert trace.result.tolist() == [12, 1, 1, 1, 1]


def test_galloping_skips_less_than_two_fingers():
    names = {"a": explorer.Tensor(np.ones(200), "s"), "b": explorer.Tensor(np.eye(200)[-1], "s")}
    skips = [
        explorer.trace(f"s = a(i) * b(i)\nschedule mergeby(i, {how})", **names).counts["skip"]
        for how in ("TwoFinger", "Gallop")
    ]
    assert skips == [199, 1]


@pytest.mark.parametrize(
    "statement,schedule,reason",
    [
        (PRODUCT, "split(i, i0, i1, 2), reorder(i1, i0)", "depends on i0"),
        (PRODUCT, "split(i, j, i1, 2)", "in use"),
        (PRODUCT, "reorder(i, k, j), fuse(i, j, f)", "not directly inside"),
        (PRODUCT, "precompute(A, i, w)", "planner's job"),
        (PRODUCT, "register_tile(i=64, j=64)", "cannot stay in registers"),
        (PRODUCT, "tiles(i=2)", "Use tile"),
        ("C(i,j) = S(i,j)", "parallelize(j), pos(j, p, S)", "threads cannot share"),
        ("a(i) = argmax(j, A(i,j))", "reorder(j, i)", "first match"),
    ],
)
def test_a_schedule_that_cannot_be_honoured_is_refused(statement, schedule, reason):
    with pytest.raises(explorer.TensorError, match=reason) as caught:
        explorer.run(f"{statement}\nschedule {schedule}", A=data(4, 4), B=data(4, 4), S=sp.csr_array(data(4, 4)))
    assert "^" in str(caught.value)


def test_requirements_are_proved_from_literal_windows_or_checked():
    source = "C(i,j) = A(i(0, 8), k) * B(k,j)\nschedule register_tile(i=4, j=4)"
    kernel = explorer.compile(source, A=data(9, 3), B=data(3, 8))
    found = {r.text: (r.holds, r.proved) for r in kernel.requirements(A=data(9, 3), B=data(3, 12)[:, ::2])}
    assert found["the extent of i is divisible by 4"] == (True, True)
    assert found["the extent of j is divisible by 4"] == (False, False)
    assert found["the stride of B in mode 1 = 1"] == (False, False)


def test_tuning_replaces_the_schedule_and_keeps_the_baselines():
    A = np.asfortranarray(data(200, 150))
    tuning = explorer.tune("y(i) = A(i,j)  # row sums\nschedule tile(i=3), unroll(j, 2)\nz(i) = y(i)", 0.5, A=A)
    assert "# row sums" in tuning.source and "unroll" not in tuning.source.partition("z(i)")[2]
    np.testing.assert_allclose(explorer.run(tuning.source, A=A), A.sum(1))
    trials = explorer.tune("y(i) = A(i,j)", 0.01, A=A).trials
    assert {trial.baseline: trial.schedule for trial in trials if trial.baseline} == {
        "untiled": "reorder(i, j)",
        "interchanged": "reorder(j, i)",
    }


@pytest.mark.parametrize("order", "CF")
def test_unravel_index_agrees_with_numpy(order):
    for flat, shape in [(10, (2, 2**32 + 3)), (np.arange(24).reshape(4, 6), (3, 4, 2)), ([5], 7), (0, ())]:
        np.testing.assert_array_equal(explorer.unravel_index(flat, shape, order), np.unravel_index(flat, shape, order))
    for flat, shape, error in [([-1], (3,), ValueError), ([1.5], (3,), TypeError), ([0], (0, 3), ValueError)]:
        for unravel in (np.unravel_index, explorer.unravel_index):
            with pytest.raises(error):
                unravel(flat, shape, order)
