"""Arrays of other libraries, and objects that offer only a protocol."""

import ctypes
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

import explorer
from explorer import Tensor, TensorError
from explorer.storage.operands import as_operand
from explorer.storage.packed import Packed

X = np.array([[0, 1.5, 0, 2], [0, 0, 0, 0], [3, 0, 4, 0], [0, 0, 0, 5]])


class DLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def dense(value):
    return Tensor(value, "dense").to_numpy()


@pytest.mark.parametrize(
    "offer",
    [DLPack, memoryview, np.ctypeslib.as_ctypes, lambda x: SimpleNamespace(__array_interface__=x.__array_interface__)],
)
def test_protocols_are_read_in_place(offer):
    assert np.shares_memory(as_operand("A", offer(X)), X)
    assert explorer.run("y(i) = A(i, j)", A=offer(X)).tolist() == X.sum(1).tolist()


def test_buffers():
    assert dense(bytearray([1, 200])).tolist() == [1, 200]
    assert explorer.run("s = 2 * x", x=ctypes.c_double(1.5)) == 3


def test_a_failed_export_is_named_unless_numpy_can_convert():
    class Convertible(DLPack):
        def __array__(self, dtype=None, copy=None):
            return self.array

    swapped = X.astype(X.dtype.newbyteorder())
    with pytest.raises(TensorError, match="weights is a DLPack that DLPack cannot share"):
        as_operand("weights", DLPack(swapped))
    assert dense(Convertible(swapped)).tolist() == X.tolist()


def test_xarray():
    xarray, sparse = pytest.importorskip("xarray"), pytest.importorskip("sparse")
    labelled = xarray.DataArray(sparse.COO.from_numpy(X, fill_value=5), dims=["i", "j"])
    for value in (labelled, labelled.variable):
        assert isinstance(as_operand("A", value), Packed) and dense(value).tolist() == X.tolist()
    assert np.shares_memory(as_operand("A", xarray.DataArray(X)), X)


class StandIn:
    """The little of `torch.Tensor` that is used, for a machine without PyTorch."""

    def __init__(self, held, device="cpu"):
        self.held, self.shape, self.device = held, held.shape, SimpleNamespace(type=device)
        self.layout = f"torch.sparse_{held.format}" if sp.issparse(held) else "torch.strided"
        self.detach = self.resolve_conj = self.resolve_neg = lambda: self
        self.numpy, self.is_floating_point = lambda: held, lambda: False
        self.values = self._values = lambda: StandIn(held.data)
        self._indices = lambda: StandIn(np.array(held.coords))
        self.crow_indices = self.ccol_indices = lambda: StandIn(held.indptr)
        self.col_indices = self.row_indices = lambda: StandIn(held.indices)


@pytest.mark.parametrize("kind", [np.array, sp.csr_array, sp.csc_array, sp.coo_array, sp.bsr_array])
def test_torchs_layouts_on_a_stand_in(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=StandIn))
    assert dense(StandIn(kind(X))).tolist() == X.tolist()
    with pytest.raises(TensorError, match=r"A\.cpu"):
        as_operand("A", StandIn(kind(X), "cuda"))


@pytest.fixture
def torch():
    with warnings.catch_warnings(action="ignore"):
        yield pytest.importorskip("torch")


def test_torch_is_read_in_place(torch):
    held = torch.tensor(X, requires_grad=True)
    assert np.shares_memory(as_operand("A", held.T), held.detach().numpy())
    for matrix in (held.to_sparse_csr(), held.to_sparse_csc(), held.to_sparse_coo()):
        assert np.shares_memory(as_operand("A", matrix).values, matrix.values().detach().numpy())
        assert explorer.run("y(i) = A(i, j) * x(j)", A=matrix, x=held[0]).tolist() == (X @ X[0]).tolist()


def test_torchs_other_forms(torch):
    held = torch.tensor(X)
    repeated = torch.sparse_coo_tensor([[2, 0, 2]], [1.0, 2, 3], (3,))
    hybrid = held.reshape(4, 2, 2).to_sparse(1)
    for value in (repeated, hybrid, held.to_sparse_bsr((2, 2)), held.bfloat16(), (1j * held).conj(), held > 2):
        assert dense(value).tolist() == value.to_dense().tolist()
    assert as_operand("s", torch.tensor(2.5).to_sparse()) == 2.5


def test_what_torch_holds_and_we_refuse(torch):
    for value, words in (
        (torch.sparse_csr_tensor([0, 1], [7], [1.0], (1, 2)), "corrupt"),
        (torch.sparse_coo_tensor([[-1]], [1.0], (2,)), "corrupt"),
        (torch.ones(2, 2, 2).to_sparse_csr(), "to_sparse_coo"),
        (torch.ones(2, device="meta"), "device meta"),
        (torch.ones(2, dtype=torch.complex32), "cannot be shared"),
    ):
        with pytest.raises(TensorError, match=words):
            explorer.run("s = A(i, j)" if value.ndim == 2 else "s = A(i)", A=value)
