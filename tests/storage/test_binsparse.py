"""Binsparse files: ours, those that the specification describes, and damaged ones."""

import io
import json
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from explorer import Tensor, TensorError, read, write

CUBE = np.where(np.random.default_rng(0).random((2, 3, 4)) < 0.5, np.arange(1.0, 25).reshape(2, 3, 4), 0)
LOWER = {"pointers_to_1": [0, 1, 3], "indices_1": [0, 0, 1], "values": [1.0, 2, 3]}
ELEMENT = {"level_desc": "element"}


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


@pytest.fixture
def built(h5py, tmp_path):
    def build(arrays, types=None, group="/", **keys):
        types = {name: np.asarray(array).dtype.name for name, array in arrays.items()} | (types or {})
        descriptor = {"version": "0.1", "format": "CSR", "shape": [2, 2], "data_types": types} | keys
        with h5py.File(tmp_path / "a.bsp.h5", "w") as file:
            file.require_group(group).update(arrays)
            file[group].attrs["binsparse"] = np.bytes_(json.dumps({"binsparse": descriptor}))
        return tmp_path / "a.bsp.h5"

    return build


def dense(value):
    return value.toarray() if sp.issparse(value) else np.asarray(value)


@pytest.mark.parametrize(
    ("values", "format", "fill", "name"),
    [
        (CUBE[0] > 0, "csc", 0, "CSC"),
        (CUBE[0].astype("i1"), "coo", 0, "COOR"),
        (np.where(CUBE[0], CUBE[0], np.inf), "csr", np.inf, "CSR"),
        (0 * CUBE[0], "dcsr", 0, "DCSR"),
        (np.where(CUBE, CUBE, 2j).astype("c8"), "duq:2,0,1", 2j, "custom"),
        (np.where(CUBE, CUBE, np.nan), "uqd", np.nan, "custom"),
        (CUBE, "ddd:1,2,0", 0, "custom"),
    ],
)
def test_the_format_and_the_fill_are_kept(values, format, fill, name, h5py, tmp_path):
    write(path := tmp_path / "a.bsp.hdf5", tensor := Tensor(values, format, fill))
    got = read(path)
    np.testing.assert_array_equal(dense(got), values, strict=True)
    assert isinstance(got, np.ndarray) or (got.format, got.nnz) == (format, tensor.nnz)
    np.testing.assert_equal(getattr(got, "fill_value", 0), fill)
    with h5py.File(path) as file:
        descriptor = json.loads(file.attrs["binsparse"])["binsparse"]
        assert descriptor["format"] == name and set(descriptor["data_types"]) == set(file)


def test_a_scalar_from_an_open_file(h5py, tmp_path):
    write(tmp_path / "a.bsp.h5", 2.5)
    assert read(io.BytesIO((tmp_path / "a.bsp.h5").read_bytes())) == 2.5


@pytest.mark.parametrize(
    ("arrays", "keys", "expected"),
    [
        (LOWER, {"structure": "skew_symmetric_lower", "group": "in/here"}, [[1, -2], [2, 3]]),
        (LOWER | {"values": [7]}, {"types": {"values": "iso[int8]"}, "format": "CSC"}, [[7, 7], [0, 7]]),
        (
            LOWER | {"values": [1.0, 2]},
            {"types": {"values": "iso[complex[float64]]"}, "structure": "hermitian_lower"},
            [[1 + 2j, 1 - 2j], [1 + 2j, 1 + 2j]],
        ),
        ({"values": [1, 2, 3, 4]}, {"format": "DMATC"}, [[1, 3], [2, 4]]),
        (
            {"indices_0": [2], "indices_1": [0], "indices_2": [1], "values": [5]},
            {
                "format": "custom",
                "shape": [1, 2, 3],
                "custom": {"transpose": [2, 0, 1], "level": {"level_desc": "sparse", "rank": 3, "level": ELEMENT}},
            },
            [[[0, 0, 0], [0, 0, 5]]],
        ),
    ],
)
def test_other_writers_files(arrays, keys, expected, built):
    assert dense(read(built(arrays, **keys))).tolist() == expected


@pytest.mark.parametrize(
    ("arrays", "keys", "words"),
    [
        (LOWER, {"version": "2.0"}, "version 2.0"),
        (LOWER, {"format": "BSR"}, "no format 'BSR'"),
        (LOWER, {"shape": [2, -2]}, "no shape"),
        (LOWER, {"number_of_stored_values": 4}, "levels hold 3"),
        (LOWER, {"fill": True}, "'fill_value' is missing"),
        (LOWER, {"structure": "symmetric_upper"}, "other triangle"),
        (LOWER | {"indices_1": [0, 0, 2]}, {}, r"indices_1\[2\] is 2"),
        (LOWER | {"pointers_to_1": [0, 2, 1]}, {}, "does not rise"),
        (LOWER | {"values": [1, 2, 300]}, {"types": {"values": "int8"}}, "not int8"),
        ({"values": [1]}, {"format": "DMAT", "shape": [10**9] * 2, "types": {"values": "iso[int64]"}}, "memory"),
    ],
)
def test_faults_are_named(arrays, keys, words, built):
    with pytest.raises(TensorError, match=f"a.bsp.h5.*{words}"):
        read(built(arrays, **keys))


def test_arrays_that_claim_too_much_or_lie_elsewhere(built, h5py, saved):
    elsewhere = [(str(saved("other", bytes(24))), 0, 24)]
    for options, words in (
        ({"shape": 10**14, "chunks": 100}, "memory"),
        ({"shape": 3, "external": elsewhere}, "other"),
    ):
        with h5py.File(path := built(LOWER), "a") as file:
            del file["values"]
            file.create_dataset("values", dtype="f8", **options)
        with pytest.raises(TensorError, match=f"a.bsp.h5.*{words}"):
            read(path)


def test_a_descriptor_that_is_an_array(built, h5py):
    with h5py.File(path := built(LOWER), "a") as file:
        file["binsparse"] = file.attrs.pop("binsparse").decode()
    assert dense(read(path)).tolist() == [[1, 0], [2, 3]]


def test_damage_shows(h5py, tmp_path, saved):
    write(tmp_path / "a.bsp.h5", [1.5, 2.5])
    content = (tmp_path / "a.bsp.h5").read_bytes()
    for damaged in (content[:-100], content.replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes())):
        with pytest.raises(TensorError, match="a.bsp.h5 cannot be read"):
            read(saved("a.bsp.h5", damaged))


def test_the_extra_is_named(saved, tmp_path, monkeypatch):
    saved("h5py.py", "raise ModuleNotFoundError(name='h5py')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    for call in (lambda: write(tmp_path / "a.bsp.h5", [1]), lambda: read(saved("a.bsp.h5", ""))):
        with pytest.raises(TensorError, match=r"tensor-explorer\[hdf5\]"):
            call()
