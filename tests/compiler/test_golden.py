"""The C is a teaching text, so a change to it should be seen. Set EXPLORER_UPDATE_GOLDEN=1 to rewrite the files."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from running import executed

from explorer.compiler.target import Target
from explorer.inspect.explanation import code_of
from explorer.runtime.runner import Runner, load

FOLDER = Path(__file__).parent / "golden"
PROGRAMS = {
    "spmv": "format A: csr; y(i) = A(i, j) * x(j)",
    "spmv_csc": "format A: csc; y(i) = A(i, j) * x(j)",
    "spmv_coo": "format A: coo; y(i) = A(i, j) * x(j)",
    "spmv_window": "format A: csr; y(i) = A(i(1, 5), j(2, 7)) * x(j(2, 7))",
    "stride": "format x: s; a(i) = x(i(0, 8, 3))",
    "reverse": "format x: s; a(i) = x(i(::-1))",
    "dot": "s = x(i) * x(i)",
    "union": "format A: csr, B: csr; C(i, j) = A(i, j) + B(i, j)",
    "intersection": "format A: csr, B: csr; C(i, j) = A(i, j) * B(i, j)",
    "mixed_merge": "format A: dcsr, B: dcsr, D: dcsr, C: dcsr; C(i, j) = A(i, j) * B(i, j) + D(i, j)",
    "sparse_plus_dense": "format A: csr; C(i, j) = A(i, j) + B(i, j)",
    "spgemm": "format A: csr, B: csr; C(i, j) = A(i, k) * B(k, j)",
    "sddmm": "format A: csr; C(i, j) = A(i, j) * B(i, k) * D(j, k)",
    "chain": "format A: csr, B: csr; y(i) = A(i, j) * B(j, k) * x(k)",
    "diagonal": "format A: csr; s = A(i, i)",
    "row_max": "format A: csr; m(i) = max(j, A(i, j))",
    "shortest_path": "format A: csr; e(j) = min(i, where(stored(A(i, j)), x(i) + A(i, j), inf))",
    "convolution": "format x: s; a(i) = x(i + k) * w(k)",
    "update": "A(i(1, 4), j) += B(i(0, 3), j)",
    "tiles": "C(i, j) = 2 * A(i, j); schedule tile(i=4, j=4)",
    "register_tile": "C(i, j) = A(i, k) * B(k, j); schedule register_tile(i=2, j=4)",
    "names": "double(int) = α(int, for_) * x(for_)",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_code_is_as_recorded(name):
    names = dict.fromkeys(["A", "B", "D", "α"], np.eye(8)) | {"x": np.ones(8), "w": np.ones(3)}
    assert_recorded(name, load(PROGRAMS[name], names), names)


def assert_recorded(name, runner, names):
    code = code_of(runner.compiled(names).prepared).text
    path = FOLDER / f"{name}.c"
    if os.environ.get("EXPLORER_UPDATE_GOLDEN"):
        path.write_text(code, "utf-8")
    assert code == path.read_text("utf-8")


MACHINE = Target(vector=32, register_tile=(6, 2))
TUNED = {
    "tuned_matrix_product": "C(i, j) = X(i, k) * X(k, j)",
    "tuned_single_spmm": "C(i, j) = float32(A(i, k)) * Y(k, j)",
    "tuned_spmv": "y(i) = A(i, j) * x(j)",
    "tuned_union": "C(i, j) = A(i, j) + B(i, j)",
    "tuned_spgemm": "C(i, j) = A(i, k) * B(k, j)",
    "centred": "y(i) = sum(j, (A(i, j) - x(j)) ** 2)",
    "max_times": "C(i, j) = max(k, A(i, k) * B(k, j))",
    "skipped_tiles": "format A: dcsr, C: dcsr; C(i, j) = 2 * A(i, j); schedule split(i, i0, i1, 64)",
}


@pytest.mark.parametrize("name", TUNED)
def test_code_for_large_operands_is_as_recorded(name):
    A = sp.csr_array(sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(50_000, 50_000)))
    names = {"A": A, "B": A, "x": np.ones(50_000), "X": np.ones((1000, 1000)), "Y": np.ones((50_000, 32), "f4")}
    assert_recorded(name, Runner(load(TUNED[name], names).program, target=MACHINE), names)


def test_plain_code_is_offered_only_where_tuning_changes_the_loops():
    def codes(size):
        names = {"X": np.ones((size, size))}
        execution = executed(load(TUNED["tuned_matrix_product"], names), names)
        return execution.code, execution.plain_code

    (tuned, plain), (_, none) = codes(200), codes(4)
    assert "X_panels" in tuned and "X_panels" not in plain and "for (int64_t k = 0; k < n_k; k++)" in plain
    assert none == ""
