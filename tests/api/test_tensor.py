"""The public Tensor."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from explorer.api.tensor import Tensor, present
from explorer.errors import TensorError
from explorer.storage.operands import as_operand

T = np.where(np.random.default_rng(0).random((3, 4, 5)) < 0.4, np.arange(1.0, 61).reshape(3, 4, 5), 0)
FORMATS = ["dense", "ddd:2,0,1", "csf", "coo", "dss", "sds", "ssd", "sss:2,0,1", "dds:1,2,0", "duq"]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_keeps_the_values(format):
    for values in (T, T.astype(np.complex64), T > 0, np.zeros((3, 0, 2))):
        direct = Tensor(values, format)
        for tensor in (direct, Tensor(Tensor(values, "sds:1,0,2"), format), pickle.loads(pickle.dumps(direct))):
            assert (tensor.shape, tensor.dtype, tensor.format) == (values.shape, values.dtype, format)
            np.testing.assert_array_equal(np.asarray(tensor), values)
            listed = tensor.to_scipy()
            np.testing.assert_array_equal(listed.data, tensor.values)
            np.testing.assert_array_equal(values[listed.coords], tensor.values)
            assert "".join(level.kind for level in tensor.levels) == tensor.format.levels


def test_levels_are_the_textbook_arrays():
    tensor = Tensor([[0, 5, 0], [0, 0, 0], [6, 0, 7]], "dcsr")
    assert [(level.pos.tolist(), level.crd.tolist()) for level in tensor.levels] == [
        ([0, 2], [0, 2]),
        ([0, 1, 3], [1, 0, 2]),
    ]
    assert tensor.values.tolist() == [5, 6, 7] and tensor.nnz == 3 and tensor.format == "ss"
    assert repr(tensor) == "<Tensor of shape (3, 3), int64, format 'dcsr', 3 stored>"


@pytest.mark.parametrize("format", ["dense", "csr", "coo", "dcsr"])
@pytest.mark.parametrize("kind", [np.array, sp.csr_array, sp.coo_array])
def test_nothing_outside_can_change_it(kind, format):
    source = kind(T[0])
    tensor = Tensor(source, format)
    (source.data if sp.issparse(source) else source)[...] = -1
    for indices in [*getattr(source, "coords", ()), getattr(source, "indices", np.zeros(1))]:
        indices[...] = 99
    tensor.to_numpy()[...] = tensor.to_scipy().data[...] = -1
    for array in (tensor.values, *(a for level in tensor.levels for a in (level.pos, level.crd) if a is not None)):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
    with pytest.raises(AttributeError):
        tensor.shape = (9, 9)
    np.testing.assert_array_equal(tensor.to_numpy(), T[0])


def test_results_take_the_type_of_their_format_without_a_copy():
    for format, kind in {"csr": sp.csr_array, "coo": sp.coo_array, "dcsr": Tensor}.items():
        operand = as_operand("A", Tensor(T[0], format))
        result = present(operand)
        assert type(result) is kind
        assert np.shares_memory(result.values if kind is Tensor else result.data, operand.values)


@pytest.mark.parametrize(
    ("data", "format", "words"), [(3.0, "dense", "number"), (T, "csr", "order 3"), (T, "xyz", "xyz"), (T, 3, "string")]
)
def test_refusals(data, format, words):
    with pytest.raises(TensorError, match=words):
        Tensor(data, format)


def test_a_dense_copy_that_cannot_fit_is_refused():
    huge = Tensor(sp.coo_array(([1.0], ([5], [7])), shape=(10**9, 10**9)), "dcsr")
    with pytest.raises(TensorError, match="memory"):
        huge.to_numpy()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("fill", [np.inf, np.nan, -1])
def test_every_format_keeps_the_fill(format, fill):
    values = np.where(T > 30, T - 31, fill).astype(np.float32)
    direct = Tensor(values, format, fill_value=fill)
    for tensor in (direct, pickle.loads(pickle.dumps(direct)), Tensor(direct, "coo"), Tensor(direct, "dense")):
        np.testing.assert_array_equal(tensor.fill_value, np.float32(fill), strict=True)
        np.testing.assert_array_equal(np.asarray(tensor), values, strict=True)
        assert repr(tensor).endswith(f"stored, fill {float(fill)}>")
    assert Tensor(direct, "csf").nnz == (direct.nnz if format == "ssd" else (T > 30).sum())


def test_a_fill_says_what_the_absent_entries_of_sparse_data_are():
    matrix = sp.csr_array(([0.0, 7.0], [0, 1], [0, 2]), shape=(1, 3))
    tensor = Tensor(matrix, "csr", fill_value=7)
    assert tensor.to_numpy().tolist() == [[0, 7, 7]] and tensor.to_scipy().data.tolist() == [0, 7]
    assert Tensor(matrix, "dense", fill_value=1).to_numpy().tolist() == [[0, 7, 1]]
    assert Tensor(tensor, "csr", fill_value=0).to_numpy().tolist() == [[0, 7, 0]]
    assert repr(present(as_operand("T", tensor))) == repr(tensor)


def test_the_usual_fill_is_a_zero_of_the_dtype():
    for tensor in (Tensor(T > 0, "csf"), Tensor(T, "dense", -0.0), present(as_operand("T", Tensor(T, "coo")))):
        assert repr(tensor.fill_value) == repr(tensor.dtype.type(0)) and "fill" not in repr(tensor)


def test_a_pydata_array_hands_its_fill_on():
    sparse = pytest.importorskip("sparse")
    tensor = Tensor(sparse.COO.from_numpy(T + 1, fill_value=1), "csf")
    assert (tensor.fill_value, tensor.nnz) == (1, np.count_nonzero(T))


@pytest.mark.parametrize("fill, words", [(np.inf, "cannot hold the fill inf"), ("0", "not a number")])
def test_a_fill_must_fit(fill, words):
    with pytest.raises(TensorError, match=words):
        Tensor([1, 2], "s", fill_value=fill)


def test_the_display_names_the_fill():
    bundle = Tensor(T + 1, "csf", fill_value=1)._repr_mimebundle_()
    assert "fill 1" in bundle["text/plain"] and "fill 1" in bundle["text/html"]
