"""A packed tensor keeps its fill through every conversion, and has only one that its dtype can hold."""

import re

import numpy as np
import pytest
import scipy.sparse as sp

from explorer.errors import TensorError
from explorer.storage.fills import held
from explorer.storage.formats import parse_format
from explorer.storage.operands import as_operand, checked, export
from explorer.storage.packed import convert, pack

STORED = np.array([[0, 1, 0], [0, 0, 0], [1, 1, 0]], bool)
DENSE, CSR = parse_format("dense", 2), parse_format("csr", 2)


@pytest.mark.parametrize("spelling", ["csr", "csc", "coo", "dcsr", "sd", "sd:1,0"])
@pytest.mark.parametrize("fill", [np.inf, np.nan, -1, True, complex(np.nan, 1), np.float32(0.1)], ids=str)
def test_conversions_keep_the_fill(spelling, fill):
    array = np.where(STORED, np.zeros_like(fill), fill)
    tensor = convert(array, parse_format(spelling, 2), fill)
    assert len(tensor.values) == (6 if spelling.startswith("sd") else 3) and export(tensor) is tensor
    for other in ("csr", "sd", "coo"):
        again = convert(tensor, parse_format(other, 2))
        assert again.is_filled and again.fill.dtype == array.dtype
        np.testing.assert_array_equal(convert(again, DENSE), array)


def test_a_complex_nan_equals_only_itself():
    fill = complex(np.nan, 1)
    assert len(convert(np.array([[fill, complex(np.nan, 2), 1j]]), CSR, fill).values) == 2


def test_a_dense_level_is_padded_with_the_fill():
    tensor = pack([np.array([1]), np.array([0])], np.array([5.0]), (2, 2), parse_format("sd", 2), np.inf)
    assert tensor.values.tolist() == [5, np.inf] and tensor.fill == np.inf


@pytest.mark.parametrize("zero", [None, 0, -0.0, False, np.float32(0)])
def test_any_zero_is_the_usual_fill(zero):
    assert sp.issparse(export(convert(np.eye(2), CSR, zero)))


def test_a_repaired_matrix_keeps_its_fill():
    unsorted = sp.csr_array(([1.0, 2.0], [1, 0], [0, 2]), shape=(1, 3))
    repaired = checked("A", as_operand("A", unsorted).filled(7))
    assert repaired.checked and convert(repaired, DENSE).tolist() == [[2, 1, 7]]


@pytest.mark.parametrize(
    "value, dtype",
    [(1, "?"), (2.0, "i1"), (2**64 - 1, "u8"), (0.1, "f4"), (1e-60, "f4"), (np.array(3), "f8"), (np.True_, "c8")],
)
def test_what_a_dtype_holds(value, dtype):
    scalar = held("D", value, np.dtype(dtype))
    assert scalar.dtype == dtype and scalar == np.dtype(dtype).type(value)


@pytest.mark.parametrize(
    "value, dtype",
    [(np.inf, "i8"), (np.nan, "i4"), (0.5, "u1"), (-1, "u8"), (2, "?"), (1j, "f8"), (1e300, "f4"), (1e300, "c8")],
)
def test_a_fill_that_does_not_fit_names_a_dtype_that_holds_it(value, dtype):
    with pytest.raises(TensorError, match=f"D has dtype {np.dtype(dtype)}, which cannot hold") as caught:
        held("D", value, np.dtype(dtype))
    wider = np.dtype(re.search(r'astype\("(\w+)"\)', str(caught.value))[1])
    assert np.can_cast(dtype, wider) or dtype == "u8"
    np.testing.assert_equal(held("D", value, wider), value)


@pytest.mark.parametrize("value", ["inf", None, [1], np.ones(1), 10**400], ids=lambda value: type(value).__name__)
def test_a_fill_is_a_number(value):
    with pytest.raises(TensorError, match="The fill of D is"):
        held("D", value, np.dtype(float))
