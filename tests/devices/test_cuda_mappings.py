"""Each mapping is reached, is right, and is shown as a schedule that gives the same kernel."""

import re

import gpus
import numpy as np
import pytest
import scipy.sparse as sp
from differential import agrees
from programs import Case

import explorer
from explorer import TensorError

rng = np.random.default_rng(0)
SKEWED = sp.random_array((300, 2000), density=0.002, format="lil", rng=rng)
SKEWED[7], SKEWED[150, ::2] = rng.random(2000), 1.5
NAMES = {
    "A": sp.random_array((300, 200), density=0.08, format="csr", rng=rng),
    "B": sp.random_array((300, 200), density=0.08, format="csr", rng=rng),
    "S": SKEWED.tocsr(),
    "T": sp.coo_array(rng.random((9, 8, 7)) * (rng.random((9, 8, 7)) < 0.3)),
    "U": rng.random((300, 70)),
    "V": rng.random((200, 70)),
    "W": rng.random((2000, 9)),
    "F": rng.random((70, 300), np.float32) + 1000,
    "x": rng.random(200),
    "z": rng.random(2000),
    "long": rng.random(200_000, np.float32),
    "bins": rng.integers(0, 5, 2000),
}
MAPPINGS = {
    "Y(i, j) = 2 * U(i(::3), j) + 1": "fuse(i, j, flat), parallelize(flat, GPUBlock), parallelize(flat, GPUThread)",
    "y(i) = A(i, j) * x(j)": "parallelize(i, GPUWarp), parallelize(j, GPUThread, 8)",
    "y(i) = max(j, A(i, j) - 1)": "parallelize(j, GPUThread, 8)",
    "y(i) = S(i, j) * z(j)": "cut(j, 128)",
    "Y(i, k) = A(i, j) * V(j, k)": "reorder(i, k, j), parallelize(i, GPUBlock), parallelize(i, GPUWarp)",
    "Y(i, k) = S(i, j) * W(j, k)": "cut(j, 128)",
    "C(i, j) = A(i, j) * U(i, k) * V(j, k)": "parallelize(k, GPUThread, 32)",
    "M(i, r) = T(i, k, l) * U(k(:8), r) * V(l(:7), r)": "parallelize(r, GPUThread, 32)",
    "C(i, j) = U(i, k) * V(j, k)": "shared_tile(i=64, j=64, k=16), register_tile(i=4, j=4)",
    "C(i, j) = F(i, k) * F(j, k)": "shared_tile",
    "C(b, i, j) = U(i + b, k) * V(j + b, k); range b: 2": "shared_tile",
    "C(i, j) = min(k, U(i, k) + V(j, k) + x(j))": "shared_tile",
    "C(i, j) = A(i, j) + B(i, j)": "each thread counts its entries",
    "C(i, j) = S(i(:-1), j(::2)) - S(i(1:), j(1::2))": "cut(j, 64)",
    "C(i, j) = A(i, k) * B(j, k)": "collected, then sorted and merged",
    "y(j) = A(i, j) * U(i, 0)": "atomics",
    "h(bins(i)) += z(i)": "atomics",
    "s = long(i)": "the whole grid divides the terms",
    "y(j) = W(i, j)": "warps divide the terms of i too",
    "y(i) = cumsum(i, long(i))": "each thread scans a window",
    "U(t(1:), j(1:-1)) = (U(t(:-1), j(:-2)) + U(t(:-1), j(2:))) / 2; sweep t": "meet at a barrier",
    "U(t(1:), j) = U(t(:-1), j) / 2 + U(t(1:), j); sweep t": "for its own entries",
    "U(t, j(1:)) = U(t, j(:-1)) + U(0, j(1:)); sweep t": "before it is stored",
    "y(i) = argmax(j, A(i, j))": "a thread for each point of the outer loops",
}


def case_of(source):
    return Case(
        source,
        {name: value for name, value in (NAMES | {"h": np.zeros(5)}).items() if re.search(rf"\b{name}\(", source)},
    )


@pytest.mark.parametrize(
    "source", [pytest.param(own, marks=[pytest.mark.slow] * (k % 5 != 1)) for k, own in enumerate(MAPPINGS)]
)
def test_a_mapping(source):
    case = case_of(source)
    execution = gpus.shown(case, steps=1).execution
    assert MAPPINGS[source] in execution.plan, execution.plan
    assert agrees(case, lambda _: execution)
    if len(schedules := re.findall(r"schedule .*", execution.plan)) == 1:
        assert gpus.code_of(case_of(f"{source}\n{schedules[0]}")) == execution.code


@pytest.mark.slow
def test_nvrtc_compiles_each_mapping():
    assert not any(gpus.nvrtc_log(gpus.code_of(case_of(source))) for source in MAPPINGS)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", "?bHfD")
@pytest.mark.parametrize(
    "source",
    [
        "C(i, j) = max(k, P(i, k) * P(k, j))",  # batches that carry the counts of their terms
        "format y: s; y(j) = P(i, j) * D(i, 0)",
        "y(j) = prod(i, P(i, j) + 1)",  # atomics that swap, or for complex128 none
        "s = min(i, j, P(i, j))",
        "y(i) = sum(j, (P(i, j) + D(0, j)) * D(1, j))",
        "format P: bsr(2, 3); format C: ell; C(i, j) = P(i, j(1::2)) * P(i, j(::2))",
        "Y(i, j) = cummax(i, D(i, j))",
    ],
)
def test_a_grid_too_small_for_its_data(source, dtype):
    draw = np.random.default_rng(1)
    dense = (draw.integers(-2, 3, (12, 12)) * (draw.random((12, 12)) < 0.6) * (1 + 1j if dtype == "D" else 1)).astype(
        dtype
    )
    assert agrees(Case(source, {"P": sp.csr_array(dense), "D": dense}), gpus.on_tiny_gpu)


@pytest.mark.parametrize(
    "schedule",
    [
        "split(i, b, w, 4), split(j, j0, lane, 32), parallelize(b, GPUBlock, NoRaces), parallelize(w, GPUWarp),"
        " parallelize(lane, GPUThread, ParallelReduction)",
        "fuse(i, j, f), pos(f, p, A), split(p, b, t, 128), parallelize(b, GPUBlock), "
        "parallelize(t, GPUThread, Atomics)",
        "parallelize(i, GPUBlock), parallelize(j, GPUThread, 64)",
    ],
)
def test_schedules_in_tacos_words(schedule):
    assert agrees(case_of(f"y(i) = A(i, j) * x(j); schedule {schedule}"), gpus.on_tiny_gpu)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("y(i) = A(i, j); schedule parallelize(i, GPUWarp), parallelize(j, GPUThread, 12)", "cannot have 12 lanes"),
        ("y(i) = A(i, j); schedule parallelize(j, GPUThread, 48)", "cannot fold"),
        ("y(i) = A(i, j); schedule parallelize(i, GPUThread, 2000)", "cannot have 2,000 threads"),
        ("y(i) = A(i, j); schedule parallelize(i, GPUBlock), parallelize(j, GPUBlock)", "has a loop already"),
        ("y(i) = A(i, j); schedule parallelize(q, GPUBlock)", "no loop q"),
        ("y(i) = A(i, j); schedule cut(j)", r"Write it as cut\(j, 512\)"),
        ("y(i) = U(i, j); schedule cut(j, 8)", "does not walk the rows"),
        ("y(i) = A(i, j); schedule shared_tile(i=8, j=8)", "shared tile is for"),
        ("C(i, j) = U(i, k) * V(j, k); schedule shared_tile(i=64, j=64, k=16)", "4,096 threads"),
        ("C(i, j) = U(i, k) * V(j, k); schedule shared_tile(i=8, j=8, k=999)", "bytes of shared memory"),
        ("x(i(1:)) = x(i(:-1)) / 2; sweep i; schedule parallelize(i, GPUThread)", "waits for the one before"),
        ("U(t(1:), j(1:)) = U(t(:-1), j(:-1)); sweep t; schedule parallelize(j, GPUBlock)", "one block must run"),
        ("s = prod(i, x(i) * 1j); schedule parallelize(i, GPUBlock)", "no atomic"),
    ],
)
def test_a_bad_mapping_is_refused_with_a_caret(source, said):
    with pytest.raises(TensorError, match=said) as caught:
        explorer.run(gpus.LINE + source, **case_of(source).names)
    assert "^" in str(caught.value)


def test_the_cpu_names_the_device_that_a_mapping_needs():
    with pytest.raises(TensorError, match="device cuda"):
        explorer.run("y(i) = x(i); schedule parallelize(i, GPUBlock)", x=[1.0])


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("y(i) = A(i, j) * z(bins(j(:200)) + 1998)", "2001|2002|2000"),
        ("y(i) = A(i, j) * 2 ** (bins(j(:200)) - 1)", "negative"),
    ],
)
def test_a_thread_that_fails_leaves_its_warp_and_is_reported(source, said):
    with pytest.raises(TensorError, match=said):
        explorer.run(gpus.LINE + source, **case_of(source).names)


def test_a_long_and_nearly_empty_mode_costs_its_entries():
    size = 2**40
    matrix = sp.coo_array(([1.0, 2, 3], ([5, 5, size - 1], [0, size - 1, 5])), shape=(size, size))
    found = explorer.run(gpus.LINE + "format C: dcsr; C(i, j) = A(i, k) * A(k, j)", A=matrix).to_scipy()
    assert (found.data.tolist(), found.coords[0].tolist()) == ([6, 3, 6], [5, size - 1, size - 1])


def test_names_that_cuda_reserves():
    source, names = (
        "new(threadIdx) = this(threadIdx, lane) * template(lane)",
        {"this": NAMES["A"], "template": NAMES["x"]},
    )
    assert explorer.check(gpus.LINE + source, **names)
    assert not gpus.nvrtc_log(gpus.code_of(Case(source, names)))


def test_a_sparse_result_too_large_is_refused_before_it_is_all_counted(monkeypatch):
    monkeypatch.setattr(type(gpus.MACHINE()), "free", lambda self: 2**27)
    with pytest.raises(TensorError, match="C has at least .* entries"):
        explorer.run(gpus.LINE + "format C: csr; C(i, j) = x(i) * x(j)", x=np.ones(10**6))
