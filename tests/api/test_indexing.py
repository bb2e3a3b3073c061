"""A `Tensor` as an array: its sizes, its transpose, its parts, and SciPy's formats."""

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer import Tensor, TensorError

CUBE = np.where(np.random.default_rng(0).random((4, 5, 6)) < 0.4, np.arange(1.0, 121).reshape(4, 5, 6), 0)
s = np.s_
KEYS = [s[1, 2, -1], s[-1], s[..., 3], s[1:, ::-2, 3], s[:, 99:-99:-1], s[2:2, :, 9:], s[np.int8(1), :: 10**30], s[()]]


@pytest.mark.parametrize("format", ["dense", "csf", "coo", "dsd:2,0,1"])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_a_part_is_numpys(key, format):
    part = Tensor(CUBE, format)[key]
    assert type(part) is (Tensor if CUBE[key].ndim else np.float64)
    np.testing.assert_array_equal(np.asarray(part), CUBE[key], strict=True)


@pytest.mark.parametrize("fill", [np.inf, np.nan])
def test_a_part_keeps_the_fill(fill):
    values = np.where(CUBE[0], CUBE[0], fill)
    tensor = Tensor(values, "csr", fill)
    for got, expected in ((tensor[1:, 2], values[1:, 2]), (tensor.T, values.T), (tensor[::2], values[::2])):
        np.testing.assert_array_equal(got.to_numpy(), expected)
        np.testing.assert_equal((got.fill_value, got.nnz), (fill, np.isfinite(expected).sum()))
    np.testing.assert_array_equal([tensor[0, j] for j in range(6)], values[0])


def test_a_part_keeps_its_levels():
    formats = [Tensor(CUBE, format)[0].format for format in ("coo", "csf", "sds", "sdd", "dds:0,2,1")]
    assert formats == ["coo", "dcsr", "csr", "csr", "csc"]
    huge = Tensor(sp.coo_array(([1.5], ([3], [2**59])), shape=(2**60, 2**60)), "dcsr")
    assert (huge[3].nnz, huge[3, 2**59], huge[1:, ::-1].nnz, huge.size) == (1, 1.5, 1, 2**120)


@pytest.mark.parametrize("format", ["dense", "ddd:1,2,0", "csf", "coo", "dsd:2,0,1"])
def test_the_transpose_shares_the_arrays(format):
    tensor = Tensor(CUBE, format)
    assert (tensor.ndim, tensor.size, len(tensor), tensor.T.T.format) == (3, 120, 4, format)
    assert np.shares_memory(tensor.T.values, tensor.values) and not tensor.T.values.flags.writeable
    np.testing.assert_array_equal(explorer.run("y(i) = T(i, j, k)", T=tensor.T), CUBE.sum((0, 1)))


def test_a_tensor_iterates_and_is_true():
    assert [row.to_numpy().tolist() for row in Tensor(CUBE[0], "csr")] == CUBE[0].tolist()
    assert Tensor(CUBE[:0], "csf")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (4, "4 is out of range for mode 0"),
        (s[0, 0, 0, 0], "4 indices"),
        (s[..., 0, ...], "one ellipsis"),
        (s[::0], "step of 0"),
        (s[:1.5], "slice"),
        *((key, "index set") for key in ([0, 1], np.array([0, 1]), True, None, 1.0)),
    ],
    ids=str,
)
def test_wrong_indices(key, words):
    with pytest.raises(TensorError, match=words):
        Tensor(CUBE, "csf")[key]


@pytest.mark.parametrize("format", ["coo", "csr", "csc", "bsr", "dia", "lil", "dok"])
def test_to_scipy(format):
    matrix = Tensor(CUBE[0], "dcsc").to_scipy(format)
    assert type(matrix) is getattr(sp, f"{format}_array") and matrix.toarray().tolist() == CUBE[0].tolist()


def test_what_scipy_cannot_hold():
    huge = Tensor(sp.coo_array(([1.5], ([3], [4])), shape=(2**60, 2**60)), "dcsr")
    for tensor, format, words in (
        (huge, "dcsr", "no format"),
        (Tensor(CUBE, "csf"), "csr", "for matrices"),
        *((huge, format, "memory") for format in ("csr", "csc", "dia", "lil")),
    ):
        with pytest.raises(TensorError, match=words):
            tensor.to_scipy(format)
