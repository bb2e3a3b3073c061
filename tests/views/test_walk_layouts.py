"""The walk of a BSR, DIA or ELL matrix points at the right cells and values, and marks the padding."""

import numpy as np
import pytest
import scipy.sparse as sp
from running import walked

from explorer.runtime.runner import load
from explorer.views.scene import scene

D = np.array([[1.0, 0, 0, 2], [0, 3, 0, 0], [0, 0, 0, 0], [0, 4, 5, 6]])


def drawn(source, **names):
    return scene(walked(load(source, names), names))


@pytest.mark.parametrize("format", ["bsr(2, 2)", "dia", "ell"])
@pytest.mark.parametrize("source", ["y(i) = A(i, j(1:))", "C(i, j) = A(i, j) + B(i, j)"])
def test_each_touch_leads_to_its_value(format, source):
    found = drawn(f"format A: {format}; {source}", A=D, B=sp.csr_array(D.T))
    values = found["tensors"][0]["arrays"][-1]["pages"][0]
    touches = [touch for step in found["steps"] for touch in step[6] if touch[0] == 0 and None not in touch[1]]
    assert {tuple(coords) for _, coords, _ in touches} >= {(0, 3), (1, 1), (3, 1), (3, 2), (3, 3)}
    assert [float(values[trail[-1]]) for *_, trail in touches] == [D[tuple(coords)] for _, coords, _ in touches]


def test_padding_is_marked():
    blocks, diagonals, rows = (drawn(f"format A: {f}; y(i) = A(i, j)", A=D) for f in ("bsr(2, 2)", "dia", "ell"))
    assert blocks["tensors"][0]["block"] == (2, 2) and blocks["counts"]["read"] == 16
    assert [array["padding"] for array in rows["tensors"][0]["arrays"]] == [[2, 4, 5, 6, 7, 8]] * 2
    assert rows["tensors"][0]["label"] == "4 × 4, ell, 6 stored, 6 padding"
    inside = sorted(divmod(offset, 4) for offset in diagonals["tensors"][0]["padding"]["0,0"])
    assert inside == [(1, 0), (2, 0), (2, 1), (2, 2)]
    assert [tuple(step[6][0][1]) for step in diagonals["steps"] if "padding: skipped" in step[7]] == inside


@pytest.mark.parametrize("format", ["bsr(4, 2)", "dia"])
def test_a_long_walk_says_that_it_sums_rows_together(format):
    A = sp.diags_array([1.0, 2.0], offsets=[0, 3], shape=(400, 400))
    found = drawn(f"format A: {format}; y(i) = A(i(1:), j)", A=A)
    assert "summed together" in found["steps"][0][7] and found["stages"][0]["enclosing"] == 0
    assert found["counts"]["read"] == (A.tobsr((4, 2)).tocsr() if "bsr" in format else A.tocsr())[1:].nnz
