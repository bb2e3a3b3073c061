"""A `Tensor` in BSR, DIA or ELL storage: its arrays, its files and its picture."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer.reference import layouts
from explorer.storage.operands import as_operand, checked

D = np.array([[1, 0, 0, 2, 0, 0], [0, np.nan, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0], [0, 4, 5, 0, 0, -np.inf]])
FORMATS = ["bsr(2, 3)", "dia", "ell"]


def test_the_arrays_are_scipys():
    blocks, diagonals = (explorer.Tensor(D, format) for format in FORMATS[:2])
    theirs = sp.bsr_array(D, blocksize=(2, 3)).sorted_indices()
    assert [level.size for level in blocks.levels] == [2, 2, 2, 3]
    assert (blocks.levels[1].pos.tolist(), blocks.levels[1].crd.tolist()) == (list(theirs.indptr), list(theirs.indices))
    np.testing.assert_array_equal(blocks.values, theirs.data.ravel())
    assert diagonals.levels[0].crd.tolist() == sp.dia_array(D).offsets.tolist()
    np.testing.assert_array_equal(diagonals.values, sp.dia_array(D).data.ravel())
    assert explorer.Tensor(D, "ell").levels[1].crd.tolist() == [0, 3, -1, 1, -1, -1, -1, -1, -1, 1, 2, 5]


def test_scipys_values_are_never_moved():
    for matrix in (sp.bsr_array(D, blocksize=(2, 3)), sp.dia_array((np.ones((3, 2)), [1, 9, -1]), shape=(3, 3))):
        assert np.shares_memory(as_operand("A", matrix).values, matrix.data)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dense", [D, D.T[:4, :3] > 0, np.zeros((2, 3)), np.zeros((0, 3)), np.zeros((2, 0))])
def test_members(format, dense):
    T = explorer.Tensor(dense, format)
    assert T.format == format.upper().replace(" ", "") and T.format != "csr" and str(T.format) == format
    copies = T, pickle.loads(pickle.dumps(T)), T.T.T, explorer.Tensor(T, "csc"), T[:, :], explorer.Tensor(T, "ell")
    for copy in (*copies, *(T.to_scipy(kind).toarray() for kind in ("coo", "csr", format[:3].replace("ell", "csc")))):
        np.testing.assert_array_equal(np.asarray(copy), dense, strict=True)
    np.testing.assert_array_equal(np.asarray(T[1:, ::-2]), dense[1:, ::-2])
    assert T.nnz == T.to_scipy().nnz and "data:image/png" in T._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_fill(format):
    dense = np.where(D == 0, 7, D)
    T = explorer.Tensor(dense, format, fill_value=7)
    np.testing.assert_array_equal(T.to_numpy(), dense)
    np.testing.assert_array_equal(np.asarray(explorer.run("C(i, j) = T(i, j) + 1", T=T)), dense + 1)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("ending", ["npz", "npy", "mtx", "tns"])
def test_a_result_is_written(tmp_path, format, ending):
    explorer.write(path := tmp_path / f"C.{ending}", explorer.run(f"format C: {format}; C(i, j) = D(i, j)", D=D))
    back = explorer.read(path)
    np.testing.assert_array_equal(back.toarray() if sp.issparse(back) else np.asarray(back), D)
    assert ending != "npz" or back.format == ("ell" if format == "ell" else "csr")


@pytest.mark.parametrize(
    ("format", "depth", "crd", "said"),
    [
        ("bsr(2, 3)", 1, [1, 0, 0, 1], "out of order"),
        ("dia", 0, [-2, -1, 0, 3, 2], "out of order"),
        ("ell", 1, [0, -1, 3, 1, -1, -1, -1, -1, -1, 1, 2, 5], "row 0 out of order"),
        ("ell", 1, [0, 3, -1, 1, -1, -1, -1, -1, -1, 1, 2, 6], "out of range"),
    ],
)
def test_the_check_sees_a_malformed_result(format, depth, crd, said):
    sound = checked("C", as_operand("C", explorer.Tensor(D, format)))
    levels = [level._replace(crd=np.array(crd)) if at == depth else level for at, level in enumerate(sound.levels)]
    assert layouts.fault(sound) is None and said in layouts.fault(sound._replace(levels=tuple(levels)))


@pytest.mark.parametrize("format", FORMATS)
def test_export_asks_for_another_format(tmp_path, format):
    source, A = "y(i) = A(i, j)", explorer.Tensor(D, format)
    for refused in (source, f"format C: {format}; format A: csr; C(i, j) = A(i, j)"):
        with pytest.raises(explorer.TensorError, match="exported C has no format"):
            explorer.compile(refused, A=A).export(tmp_path, "sums")
    explorer.compile(f"format A: csr; {source}", A=A).export(tmp_path, "sums")
    assert "csr" in (tmp_path / "sums.h").read_text()


def test_diagonals_of_no_length_among_unused_ones():
    matrix = sp.dia_array((np.zeros((3, 0)), [9, 0, -1]), shape=(2, 2))
    assert explorer.run("C(i, j) = A(i, j) + A(j, i)", A=matrix).nnz == 0
    assert explorer.Tensor(matrix, "csr").nnz == 0
