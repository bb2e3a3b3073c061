"""Reading and writing files, clean and broken."""

import gzip
import os
import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from explorer.api.files import read, write
from explorer.api.tensor import Tensor
from explorer.errors import TensorError
from explorer.storage.files import frostt, lines

BANNER = "%%MatrixMarket matrix coordinate real general\n"
MTX = BANNER + "2 3 2\n1 3 0.5\n2 1 -40\n"
TNS = "1 3 0.5\n2 1 -40\n"
BOTH = [[0, 0, 0.5], [-40, 0, 0]]


def dense(value):
    return value.toarray() if sp.issparse(value) else np.asarray(value)


def extremes(dtype):
    if dtype.kind == "b":
        return np.array([[True, False, False], [True, True, False]])
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
    odd = [limits.max - 1, 1] if dtype.kind in "iu" else [0.1, limits.smallest_subnormal]
    values = np.array([[limits.min, limits.max, 0], [*odd, 0]], dtype)
    return values + values[::-1] * 1j if dtype.kind == "c" else values


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint64", "float32", "float64", "complex64"])
@pytest.mark.parametrize("suffix", ["mtx", "mtx.gz", "mtx.bz2", "tns", "TNS.bz2", "npy", "npz"])
def test_nothing_is_lost(suffix, dtype, tmp_path):
    path, values = tmp_path / f"a.{suffix}", extremes(np.dtype(dtype))
    if "tns" in suffix.lower() and dtype == "complex64":
        with pytest.raises(TensorError, match="complex"):
            write(path, values)
        return
    empty = [values[:0], sp.csr_array(np.zeros_like(values))]
    for tensor in [values, values.T, sp.csc_array(values), values[1], Tensor(values[0], "s"), *empty]:
        write(path, tensor)
        got = dense(read(path))
        assert got.shape == tensor.shape and got.tolist() == dense(tensor).tolist()
        assert got.dtype == dtype or "np" not in suffix


@pytest.mark.parametrize("suffix", ["mtx", "tns", "npz"])
def test_special_values_and_stored_zeros(suffix, tmp_path):
    write(tmp_path / f"a.{suffix}", sp.csr_array(([np.nan, -np.inf, 0.0], [0, 1, 2], [0, 3])))
    np.testing.assert_array_equal(read(tmp_path / f"a.{suffix}").data, [np.nan, -np.inf, 0])


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dcsc", "sd"])
def test_npz_keeps_the_format_and_scipy_reads_it(format, tmp_path):
    write(tmp_path / "a.npz", Tensor(BOTH, format))
    assert read(tmp_path / "a.npz").format == format
    assert sp.load_npz(tmp_path / "a.npz").toarray().tolist() == BOTH


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz_from_scipy(kind, tmp_path):
    sp.save_npz(tmp_path / "a.npz", getattr(sp, f"{kind}_matrix")(BOTH))
    assert dense(read(tmp_path / "a.npz")).tolist() == BOTH


def test_other_orders(tmp_path):
    cube = np.arange(24.0).reshape(2, 3, 4)
    for name in ("a.tns", "a.npz", "a.npy"):
        write(tmp_path / name, Tensor(cube, "csf"))
        np.testing.assert_array_equal(dense(read(tmp_path / name)), cube)
    write(tmp_path / "s.npy", 2.5)
    assert read(tmp_path / "s.npy") == 2.5


@pytest.mark.parametrize(
    ("header", "body", "expected"),
    [
        ("matrix coordinate pattern symmetric", "2 2 2\n1 1\n2 1", [[1, 1], [1, 0]]),
        ("matrix coordinate integer skew-symmetric", "2 2 1\n2 1 3", [[0, -3], [3, 0]]),
        ("matrix coordinate complex hermitian", "2 2 1\n2 1 1 2", [[0, 1 - 2j], [1 + 2j, 0]]),
        ("matrix coordinate double general", "1 1 2\n1 1 +1.5D+01\n+1 1 .5", [[15.5]]),
        ("matrix array real general", "2 2\n1\n\n2\n% note\n3\n4", [[1, 3], [2, 4]]),
        ("matrix array real symmetric", "2 2\n1\n2\n3", [[1, 2], [2, 3]]),
        ("matrix array integer skew-symmetric", "2 2\n5", [[0, -5], [5, 0]]),
        ("matrix array real skew-symmetric", "1 1", [[0]]),
        ("vector array real general", "2\n1\n2", [1, 2]),
        ("vector coordinate real general", "3 2\n3 1\n3 2", [0, 0, 3]),
    ],
)
def test_matrix_market_variants(header, body, expected, saved):
    assert dense(read(saved("a.mtx", f"%%MatrixMarket {header}\n{body}"))).tolist() == expected


def test_scipy_reads_our_vector(tmp_path):
    write(tmp_path / "x.mtx", [1.5, 2])
    assert scipy.io.mmread(tmp_path / "x.mtx").tolist() == [[1.5], [2]]


@pytest.mark.parametrize(
    "respell",
    [
        str.upper,
        str.lower,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", " \t\xa0"),
        lambda text: "\n" + text.replace("\n", "  \n\n  "),
        lambda text: text.replace("\n", "\n% caf\xe9\n# 1 2 3\n").encode("latin-1"),
        lambda text: text.replace("0.5", "5E-1 # a half"),
    ],
)
@pytest.mark.parametrize("block", [3, 1 << 16])
def test_other_spellings_read_alike(respell, block, saved, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK", block)
    for name, text in (("a.mtx", MTX), ("a.tns", TNS)):
        assert dense(read(saved(name, respell(text)))).tolist() == BOTH


def test_tns_options(saved):
    assert dense(read(saved("zero.tns", "0 2 0.5\n1 0 -40\n"))).tolist() == BOTH
    assert read(saved("a.tns", TNS), shape=(5, 6)).shape == (5, 6)
    assert dense(read(saved("a.tns", "1 2\n2 1\n2 1\n"), values=False)).tolist() == [[0, 1], [2, 0]]
    assert read(saved("a.tns", "# nothing\n"), shape=(2, 2, 2)).nnz == 0
    assert read(saved("a.tns", f"1 {2**60 + 1}\n2 -1\n")).values.tolist() == [2**60 + 1, -1]
    assert read(saved("a.tns", f"{10**15} 1 2\n")).shape == (10**15, 1)
    with pytest.raises(TensorError, match=r"line 3.*outside the shape"):
        read(saved("a.tns", "# note\n" + TNS), shape=(1, 3))
    with pytest.raises(TensorError, match="values=False"):
        read(saved("a.tns", "1 2\n"), shape=(2, 2))
    with pytest.raises(TensorError, match="options for .tns"):
        read(saved("a.mtx", MTX), shape=(2, 3))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.mtx", "", "line 1.*banner"),
        ("a.mtx", MTX.replace("real", "rational"), "line 1.*rational"),
        ("a.mtx", MTX.replace("2 3 2", "2 3"), "line 2.*sizes"),
        ("a.mtx", MTX.replace("2 3 2", f"2 3 {10**17}"), "line 2.*of memory"),
        ("a.mtx", MTX.replace("2 3 2", "2 3 5"), "line 2.*there are 2"),
        ("a.mtx", MTX + "1 1 1\n", "line 2.*there are more"),
        ("a.mtx", MTX.replace("0.5", "0,5"), "line 3.*'0,5'"),
        ("a.mtx", MTX.replace("0.5", "0.5 1"), "line 3.*has 4"),
        ("a.mtx", MTX.replace("-40\n", "-40\0"), "line 4"),
        ("a.mtx", MTX.replace("2 1 -40", "\n3 1 -40"), "line 5.*out of bounds"),
        ("a.mtx", MTX.replace("1 3 0.5", "0 3 0.5"), "line 3.*out of bounds"),
        ("a.mtx", MTX.replace("real", "integer"), "line 3.*integer"),
        ("a.mtx", MTX.replace("real", "integer").replace("0.5", "9" * 20), "line 3.*range"),
        ("a.mtx", "%%MatrixMarket matrix array real symmetric\n2 50\n" + "1\n" * 100, "line 2.*square"),
        ("a.mtx", "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n", "line 2.*3 entries"),
        ("a.mtx.gz", gzip.compress(MTX.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.mtx.bz2", MTX, "cannot be read"),
        ("a.tns", "", "no entries"),
        ("a.tns", "1\n2\n", "line 1"),
        ("a.tns", "1 1 1 2\n\n1 2 3\n", "line 3.*4 fields"),
        ("a.tns", "1 1 2\n1 -2 3\n", "line 2.*'-2' is not a coordinate"),
        ("a.tns", "# dtype: int8\n1 1\n2 300\n", "line 3.*int8"),
        ("a.tns", "1 " * 600_000, "line 1.*million"),
        ("a.npy", pickle.dumps([1]), "cannot be read"),
        ("a.npz", b"PK\3\4", "cannot be read"),
        ("a.csv", "1,2", "known file format"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_broken_files_are_named(name, content, words, saved):
    with pytest.raises(TensorError, match=f"{name}.*{words}"):
        read(saved(name, content))


def test_numpy_files_are_not_trusted(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([None]))
    np.savez(tmp_path / "two.npz", a=[1], b=[2])
    np.savez(tmp_path / "bad.npz", format="csr", shape=(1, 2), data=[1.0], indices=[7], indptr=[0, 1])
    for name, words in {
        "objects.npy": "objects",
        "two.npz": "'a', 'b'",
        "bad.npz": "corrupt",
        "no.npy": "read",
    }.items():
        with pytest.raises(TensorError, match=f"{name}.*{words}"):
            read(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(saved, tmp_path, monkeypatch):
    path = saved("a.tns", TNS)

    def full(tensor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(frostt, "entries", full)
    for tensor, words in ((sp.eye_array(3), "No space"), ([1j], "complex"), ("text", "str")):
        with pytest.raises(TensorError, match=words):
            write(path, tensor)
    assert path.read_text() == TNS and os.listdir(tmp_path) == ["a.tns"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_write_keeps_links_and_permissions(saved, tmp_path):
    saved("real.tns", "").chmod(0o600)
    (tmp_path / "link.tns").symlink_to("real.tns")
    write(tmp_path / "link.tns", BOTH)
    assert (tmp_path / "link.tns").is_symlink() and (tmp_path / "real.tns").stat().st_mode & 0o777 == 0o600
    assert dense(read(tmp_path / "real.tns")).tolist() == BOTH


WORDS = ["0", "1", "2", "3", "-1", "1.5", "1e999", "nan", "9" * 18, "9" * 20, "#", "%", "\0", "\n", "\n", "\n", "\r"]
HEADERS = st.tuples(
    st.sampled_from(["matrix", "vector"]),
    st.sampled_from(["coordinate", "array"]),
    st.sampled_from(["real", "integer", "unsigned-integer", "complex", "pattern"]),
    st.sampled_from(["general", "symmetric", "skew-symmetric", "hermitian"]),
).map(lambda words: f"%%MatrixMarket {' '.join(words)}\n")


@settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.just("") | HEADERS, st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join) | st.text(max_size=20))
def test_any_text_gives_a_tensor_or_names_the_file(saved, header, body):
    path = saved("a.mtx" if header else "a.tns", header + body)
    try:
        assert len(read(path).shape) > 0
    except TensorError as error:
        assert path.name in str(error)


def test_a_table_saved_by_numpy_has_whole_coordinates_in_decimals(tmp_path):
    np.savetxt(path := tmp_path / "t.tns", [[1, 3, 0.5], [2, 1, -40]])
    assert dense(read(path)).tolist() == BOTH
    np.savetxt(path, [[1, 3, 0.5], [2, 1.5, -40]])
    with pytest.raises(TensorError, match=r"line 2: 1\.5 is not a coordinate"):
        read(path)


HOLES = np.array([[np.inf, 0, 0.5], [-40, np.inf, np.inf]])


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dcsc", "sd"])
@pytest.mark.parametrize("fill", [np.inf, np.nan, np.float32(0.1), 2j], ids=str)
def test_npz_keeps_the_fill(format, fill, tmp_path):
    values = np.where(np.isinf(HOLES), fill, HOLES.astype(np.float32))
    write(tmp_path / "a.npz", tensor := Tensor(values, format, fill))
    got = read(tmp_path / "a.npz")
    assert repr(got) == repr(tensor)
    np.testing.assert_array_equal(got.to_numpy(), values, strict=True)
    with pytest.raises(ValueError, match="Unknown format"):
        sp.load_npz(tmp_path / "a.npz")


@pytest.mark.parametrize("values", [HOLES, HOLES[0], np.stack([HOLES, 2 * HOLES])], ids=np.ndim)
def test_npz_goes_to_and_from_pydata(values, tmp_path):
    sparse, path = pytest.importorskip("sparse"), tmp_path / "a.npz"
    write(path, Tensor(values, "csc" if values.ndim == 2 else "csf", np.inf))
    assert sparse.load_npz(path).T.todense().tolist() == values.T.tolist()
    for kind in (sparse.COO, sparse.GCXS):
        for fill in (np.inf, 0):
            sparse.save_npz(path, kind.from_numpy(values, fill_value=fill))
            got = read(path)
            assert dense(got).tolist() == values.tolist() and got.nnz == (values != fill).sum()


@pytest.mark.parametrize(
    "damage, words",
    [
        ({"coords": [[0], [5]]}, "out of range"),
        ({"coords": [[0], [1]], "fill_value": [1, 2]}, "not a number"),
        ({"coords": [[0], [1]], "fill_value": 1j}, "cannot hold"),
        ({"indices": [0], "indptr": [0, 1, 1], "compressed_axes": [2]}, "cannot be compressed"),
        ({"indices": [0], "compressed_axes": [0]}, "'indptr' is missing"),
    ],
)
def test_a_damaged_file_with_a_fill(damage, words, tmp_path):
    np.savez(tmp_path / "a.npz", **{"shape": (2, 2), "data": [1.0], "fill_value": 7.0} | damage)
    with pytest.raises(TensorError, match=words):
        read(tmp_path / "a.npz")


def test_other_files_spell_the_fill_out_or_refuse_it(saved, tmp_path):
    tensor = Tensor(HOLES, "csr", np.inf)
    write(tmp_path / "a.npy", tensor)
    assert read(tmp_path / "a.npy").tolist() == HOLES.tolist()
    for path in (saved("a.mtx", MTX), saved("a.tns", TNS)):
        with pytest.raises(TensorError, match=r"no place for the fill inf(.|\n)*\.npz(.|\n)*to_scipy"):
            write(path, tensor)
        assert dense(read(path)).tolist() == BOTH
        write(path, tensor.to_scipy())
        assert read(path).nnz == 3
