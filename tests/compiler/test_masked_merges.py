"""The loops without branches that large operands get: elementwise work under windows and strides."""

import random

import numpy as np
import pytest
import scipy.sparse as sp
from differential import EXAMPLES, TINY
from running import walked

import explorer
from explorer.runtime.runner import Runner, load
from explorer.storage.operands import export

FORMS = [
    "{A} + {B}",
    "{A} * {B}",
    "2 * {A} - {B} * {X}",
    "{A} + {B} - {D}",
    "{A} * {B} * {D}",
    "maximum({A}, -{B})",
    "{A} * {X}",
]
NUMPY = {"maximum": np.maximum}


def drawn(seed):
    """A program, its operands, and NumPy's answer. Each operand has a window of its own."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    form, dtype = FORMS[seed % len(FORMS)], pick.choice(["f8", "f4", "i1", "i8", "c16"])
    extent, names, accesses, parts = pick.randint(1, 12), {}, {}, {}
    steps = [2] if seed % 3 == 0 else [1, 1, 2, 3]
    for name in "ABDX":
        step, lo = pick.choice(steps), pick.randint(0, 4)
        hi = lo + step * (extent - 1) + pick.randint(1, step)
        shape = 9, hi + pick.randint(0, 3)
        dense = (rng.integers(1, 6, shape) * (rng.random(shape) < rng.random((9, 1)))).astype(dtype)
        names[name] = dense if name == "X" else sp.csr_array(dense)
        accesses[name], parts[name] = f"{name}(i, j({lo}, {hi}, {step}))", dense[:, lo:hi:step]
    source = f"C(i, j) = {form.format(**accesses)}" + pick.choice(["", "", "\nschedule split(j, j0, j1, 5)"])
    return source, names, eval(form.format(**{name: name for name in parts}), NUMPY | parts)


@pytest.mark.broad
@pytest.mark.parametrize("seed", range(EXAMPLES // 6))
def test_results_and_counts_are_those_of_the_plain_loops(seed):
    source, names, expected = drawn(seed)
    plain = load(source, names)
    tuned = Runner(plain.program, target=TINY)
    result, usual = (export(runner.run(names)["C"]) for runner in (tuned, plain))
    np.testing.assert_array_equal(result.toarray(), expected)
    np.testing.assert_array_equal(result.indices, usual.indices)
    walks = [walked(runner, names) for runner in (tuned, plain)]
    reads, usual_reads = ([(e.tensor, e.coords) for e in walk.events if e.kind == "read"] for walk in walks)
    assert sorted(reads) == sorted(usual_reads)
    assert walks[0].counts["write"] == walks[1].counts["write"] == result.nnz


def test_a_large_sum_has_no_branch_on_presence():
    A = sp.random_array((2000, 2000), density=0.05, format="csr", rng=0)
    kernel = explorer.compile("C(i,j) = 2 * A(i,j) + A(i(::-1),j)", A=A)
    assert kernel.code.count("keep_float64(has_") == 2 and " ? " not in kernel.code.partition("compute_C")[2]
    assert (kernel(A=A) != 2 * A + A[::-1]).nnz == 0
