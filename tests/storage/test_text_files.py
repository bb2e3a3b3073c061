"""Other tools' headers and types in `.mtx`, `.ttx` and `.tns`, the screen, and open files."""

import bz2
import gzip
import io
import os
import re
import threading

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from explorer import Tensor, TensorError, read, write
from explorer.api import screen
from explorer.storage.files import lines

CUBE = np.zeros((2, 3, 4))
CUBE[0, 0, 0], CUBE[1, 1, 2] = 1.5, -2
ENTRIES = "1 1 1 1.5\n2 2 3 -2\n"
COLUMNS = "".join(f"{value}\n" for value in CUBE.ravel("F"))
TENSORS = {
    "mlir.tns": "# rank nnz\n3 2\n2 3 4\n" + ENTRIES,
    "parti.tns": "3\n2 3 4\n" + ENTRIES,
    "from_zero.tns": "3\n2 3 4\n0 0 0 1.5\n1 1 2 -2\n",
    "counted.tns": "3\n2 3 4\n2\n" + ENTRIES,
    "sptensor.tns": "sptensor\n3\n2 3 4\n2\n" + ENTRIES,
    "tensor.tns": "tensor\n3\n2 3 4\n" + COLUMNS,
    "sparse.ttx": "%%MatrixMarket tensor coordinate real general\n%\n2 3 4 2\n" + ENTRIES,
    "dense.ttx": "%%MatrixMarket tensor array real general\n2 3 4 \n" + COLUMNS,
}


def dense(value):
    return value.toarray() if sp.issparse(value) else np.asarray(value)


def market(field, *values, comment="%"):
    body = "".join(f"1 {column} {value}\n" for column, value in enumerate(values, 1))
    return f"%%MatrixMarket matrix coordinate {field} general\n{comment}\n1 {len(values)} {len(values)}\n{body}"


@pytest.fixture(params=["screened", "line by line"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(screen, "_SMALL", 0 if request.param == "screened" else np.inf)


@pytest.mark.parametrize("name", TENSORS)
def test_tensor_headers(name, saved, either_way):
    text = TENSORS[name]
    for spelled in (text, "\ufeff" + text.replace(" ", "\t").replace("\n", "\t\t\r\n"), text.replace("\n", "\r")):
        assert dense(read(saved(name, spelled))).tolist() == CUBE.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 1\n3 4\n", [0, 1, 4]),
        ("1 2\n3 4\n2 1\n", [2, 1, 4]),
        ("1 1\n3\n2 7\n", [0, 7, 0]),
        ("1\n3\n2 7\n", [0, 7, 0]),
        ("2 1\n1 2\n1 1 7\n", [[7, 0]]),
        ("3 0\n1 1 2\n", [[[0, 0]]]),
    ],
)
def test_a_header_is_told_from_entries_by_its_widths(text, expected, saved):
    assert dense(read(saved("a.tns", text))).tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (market("integer", "3.0", "-4.0"), np.array([3, -4])),
        (market("integer", "3.", "1.2e+01", f"{2**62 + 1}.00"), np.array([3, 12, 2**62 + 1])),
        (market("real", 1).replace("general", "general sorted"), np.array([1.0])),
        (market("integer", 1, 2, comment="%%GraphBLAS type bool"), np.array([1, 2])),
        (market("integer", 1, 0.5, "Inf", comment="%%GraphBLAS type float"), np.array([1, 0.5, np.inf])),
        (market("integer", 2**64 - 1, comment="%%GraphBLAS type uint64_t"), np.array([2**64 - 1], np.uint64)),
        (market("integer", 2**63, comment="%%GraphBLAS uint64_t"), np.array([2**63], np.uint64)),
        (market("real", '"2.5"', comment='"% a comma, ""quotes"""'), np.array([2.5])),
        (market("real", 2**53 + 1, comment="%%GraphBLAS GrB_INT64"), np.array([2**53 + 1])),
        (market("real", "1 2", comment="%%GraphBLAS type double complex"), np.array([1 + 2j])),
        (market("pattern", 5, comment="%%GraphBLAS type int8_t"), np.array([5])),
    ],
)
def test_values_that_can_mean_one_thing(text, expected, saved, either_way):
    np.testing.assert_array_equal(read(saved("a.mtx", text)).data, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.mtx", market("integer", 1, 1.25), "line 5: 1.25 is not an integer.*banner is wrong"),
        ("a.mtx", market("integer", 0.5, comment="%%GraphBLAS type uint64_t"), "line 4.*banner is wrong"),
        ("a.mtx", market("integer", "1e999999999999999999999"), "line 4.*banner is wrong"),
        ("a.mtx", market("integer", 2**63), "line 4.*out of range for int64.*banner is wrong"),
        ("a.mtx", market("unsigned-integer", -1), "line 4.*out of range for uint64"),
        ("a.mtx", market("pattern", 2), "line 4.*has 3.*banner is wrong"),
        *(("a.mtx", market("real", 1, word), "line 5.*not a number") for word in ("1,5", "1.5.2", "1e", "1-2", ".")),
        ("a.mtx", market("real", 1).replace("1 1 1\n1 1 1", "1 1 1\n1 1.5"), "line 4.*has 2"),
        ("a.mtx", market("real", 1).replace("general", "general symmetric"), "both general and symmetric"),
        ("a.mtx", market("real", 1).encode("utf-16"), "UTF-16"),
        ("a.mtx", "%%MatrixMarket matrix array real general\n99999999 99999999\n1\n", "line 2.*of memory"),
        ("a.ttx", TENSORS["sparse.ttx"].replace("2 2 3", "2 4 3"), r"line 5.*\(2, 4, 3\) is out of bounds"),
        ("a.ttx", TENSORS["sparse.ttx"].replace("general", "symmetric"), "line 3.*square"),
        ("a.ttx", TENSORS["dense.ttx"][:-4], "24 entries, but there are 23"),
        ("a.tns", TENSORS["sparse.ttx"], "Matrix Market banner"),
        ("a.tns", TENSORS["mlir.tns"].replace("3 2\n", "3 3\n"), "line 2.*3 entries, but there are 2"),
        ("a.tns", TENSORS["mlir.tns"].replace("3 2\n", f"3 {10**17}\n"), "line 2.*of memory"),
        ("a.tns", TENSORS["parti.tns"].replace("2 3 4", "2 3 2"), "line 4.*outside the shape"),
        ("a.tns", "sptensor\n3\n2 3\n", "line 3.*3 sizes"),
        ("a.tns", "ktensor\n3\n2 3 4\n", "ktensor is not read"),
        ("a.tns", f"tensor\n3\n0 {10**18} {10**18}\n", "line 3.*no memory"),
        ("a.tns", f"1 2\n{'9' * 5000} 1\n", "line 2.*a coordinate"),
    ],
    ids=lambda value: "" if len(value) > 5 else value,
)
def test_faults_are_named(name, content, words, saved, either_way):
    with pytest.raises(TensorError, match=f"(?s){name}.*{words}"):
        read(saved(name, content))


@pytest.mark.parametrize("letters", ["f", "uuf", "uui", "uuff"])
def test_the_screen_is_its_grammar(letters, monkeypatch):
    monkeypatch.setattr(screen, "_SMALL", 0)
    patterns = {"u": r"\d+", "i": r"-?\d+", "f": r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"}
    row = re.compile(r"[ \t]*(" + r"[ \t]+".join(patterns[letter] for letter in letters) + r"[ \t]*)?\r?")
    words = {"u": ["7", "123", "0" * 150], "i": ["-5", "42"], "f": ["-.5", "1.", "2.25E-10", "3e+1", "8", "1" * 70]}
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(2000):
        text = "\n".join(" ".join(rng.choice(words[letter]) for letter in letters) for _ in range(4))
        at = rng.integers(len(text))
        text = text[:at] + rng.choice([*" \t\r\n.-+eE0,\0x", "", "\r\n"]) + text[at + rng.integers(2) :]
        parts = text.split("\n")
        plain = all(map(row.fullmatch, parts))
        expected = (len(parts), sum(bool(part.strip()) for part in parts)) if plain else None
        assert screen.counts(f"{text}\n".encode(), letters) == expected, text
        verdicts.add(plain)
    assert verdicts == {True, False}


def test_a_fault_far_into_a_file(tmp_path, saved):
    matrix = sp.random_array((500, 400), density=0.3, format="csc", rng=0)
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
    text = (tmp_path / "a.mtx").read_text().splitlines(keepends=True)
    text.insert(30_000, "% note\n")
    assert (read(saved("a.mtx", "".join(text))) != matrix).nnz == 0
    for line, words in (("1 1 2,5\n", "'2,5'"), ("501 1 2\n", "out of bounds"), ("1 1 2\0", "zero byte")):
        with pytest.raises(TensorError, match=f"line 50001.*{words}"):
            read(saved("a.mtx", "".join([*text[:50_000], line, *text[50_001:]])))


def test_lines_that_end_in_carriage_returns_span_blocks(saved, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK", 7)
    monkeypatch.setattr(lines, "_LONGEST", 60)
    text = market("integer", *range(100)).replace("\n", "\r")
    assert read(saved("a.mtx", text)).data.tolist() == list(range(100))


def test_files_are_read_without_a_compiler(saved, monkeypatch):
    def missing(code):
        raise TensorError("There is no C compiler.")

    monkeypatch.setattr(screen, "library", missing)
    monkeypatch.setattr(screen, "_compiled", screen._compiled.__wrapped__)
    assert read(saved("a.mtx", market("integer", *range(9000)))).data.tolist() == list(range(9000))


@pytest.mark.parametrize("name", ["a.mtx", "a.tns", "a.mtx.gz", "a.npy", "a.npz"])
def test_open_files(name, tmp_path):
    write(path := tmp_path / name, matrix := sp.csr_array([[1, 0], [0, 2.5]]))
    content = path.read_bytes()
    (later := io.BytesIO(b"skipped" + content)).seek(7)
    with (
        open(path, "rb") as named,
        open(path, "rb", buffering=0) as raw,
        gzip.open(io.BytesIO(gzip.compress(content))) as gz,
    ):
        for file in (named, raw, gz, later, io.BytesIO(content), io.BytesIO(bz2.compress(unzipped(content)))):
            assert dense(read(file)).tolist() == matrix.toarray().tolist() and not file.closed


def unzipped(content):
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def test_open_text_and_files_that_cannot_be_read(saved):
    assert dense(read(io.StringIO(TENSORS["sparse.ttx"]))).tolist() == CUBE.tolist()
    assert read(io.StringIO(ENTRIES), shape=(5, 5, 5)).shape == (5, 5, 5)
    with open(saved("a.npy", b"\x93NUMPY"), encoding="utf-8") as text, open(saved("b.mtx", ""), "wb") as written:
        for file, words in ((text, "a.npy cannot be read as text"), (written, "b.mtx cannot be read")):
            with pytest.raises(TensorError, match=words):
                read(file)
    with pytest.raises(TensorError, match="closed"):
        read(written)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "a.mtx")
    threading.Thread(target=path.write_text, args=[market("real", 1.5)], daemon=True).start()
    assert read(path).data.tolist() == [1.5]


def test_what_is_written_has_no_header_that_it_can_do_without(tmp_path):
    for dtype in (bool, np.int32, np.uint64, np.float32):
        write(tmp_path / "a.tns", Tensor(np.eye(2, dtype=dtype), "csr"))
        write(tmp_path / "a.mtx", np.eye(2, dtype=dtype))
        first, second = (line.split() for line in (tmp_path / "a.tns").read_text().splitlines())
        assert len(first) == 3 and second[:2] == ["2", "2"] and float(second[2]) == 1  # all that TACO looks at
        assert "unsigned" not in (tmp_path / "a.mtx").read_text()
    write(tmp_path / "a.tns", CUBE.astype(np.float32))
    assert repr(read(tmp_path / "a.tns")) == repr(Tensor(CUBE.astype(np.float32), "csf"))


@pytest.mark.parametrize(
    "values", [[[1, 0], [0, 1]], [[1, 0], [0, 0]], [[0, 0], [0, 1]], [[0, 0], [0, 0]], [[1] * 9] * 3]
)
def test_a_dtype_comes_back_as_it_did_in_the_first_release(tmp_path, values):
    for dtype in (bool, np.int8, np.int32, np.int64, np.uint64, np.float32, np.float64):
        write(tmp_path / "a.tns", matrix := np.array(values, dtype))
        np.testing.assert_array_equal(read(tmp_path / "a.tns").toarray(), matrix, strict=True)
    for unsigned in (matrix.astype(np.uint64), matrix[0].astype(np.uint64), Tensor(matrix.astype(np.uint64), "csr")):
        write(tmp_path / "a.mtx", unsigned)
        assert (read(tmp_path / "a.mtx").dtype, read(tmp_path / "a.mtx").shape) == (np.uint64, unsigned.shape)
