"""What version 0.1.0 wrote opens whole. `released.zip` holds its bytes for these tensors. Never write it again."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from explorer import Tensor, read

TENSORS = {
    "padded": (np.array([[0.1, 0, 0], [-np.inf, 1e16, 0], [0, 0, 0]]), "csr"),
    "unsigned": (np.array([[1, 0], [3, 2**64 - 1]], np.uint64), "dcsc"),
    "small_unsigned": (np.array([[1, 2], [3, 4]], np.uint64), "dense"),
    "like_a_header": (np.array([0, 0, 2, 4, 0], np.int16), "s"),
    "vector": (np.array([1 / 3, 0, 2], np.float32), "dense"),
    "truths": (np.array([[True, False], [False, True]]), "coo"),
    "empty": (np.zeros((2, 3), np.int8), "csc"),
    "no_rows": (np.zeros((0, 3)), "dense"),
    "complex": (np.array([[1j, 0], [2, 0.5 - 1j]], np.complex64), "csr"),
    "cube": (np.arange(12.0).reshape(2, 3, 2) % 3, "sds:2,0,1"),
    "scalar": (np.array(2.5), "dense"),
}
ENDINGS = ["mtx", "mtx.gz", "mtx.bz2", "tns", "tns.gz", "tns.bz2", "npy", "npz"]
UNWRITTEN = ("complex.tns", "cube.mtx", "scalar.mtx", "scalar.tns")
NAMES = [name for stem in TENSORS for ending in ENDINGS if not (name := f"{stem}.{ending}").startswith(UNWRITTEN)]


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_whole(name, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("released.zip")) as archive:
        got = read(archive.extract(name, tmp_path))
    stem, ending = name.split(".")[:2]
    values, format = TENSORS[stem]
    if ending == "mtx" and values.dtype != np.uint64:
        values = values.astype(np.result_type(values.dtype, np.int64))
    np.testing.assert_array_equal(got.toarray() if sp.issparse(got) else np.asarray(got), values, strict=True)
    if ending == "npy" or (format == "dense" and ending != "tns"):
        assert isinstance(got, np.ndarray | np.generic)
    elif ending == "npz":
        assert got.format == format
    else:
        assert type(got) is (sp.csr_array if values.ndim == 2 else Tensor)
