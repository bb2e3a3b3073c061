"""A result that does not fit: its default format gives way, or the refusal shows the line that helps."""

import re
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import scipy.sparse as sp

import explorer

H = sp.coo_array(([1.5, 2], ([3, 2**59], [4, 5])), shape=(2**60, 2**60))
WIDE = sp.csr_array(([1.5, 2], ([3, 9], [4, 5])), shape=(10**6, 10**6))


@pytest.fixture
def little(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1 << 27))


@pytest.mark.parametrize(
    ("source", "format", "values"),
    [
        ("C(i, j) = 2 * H(i, j)", "dcsr", [3, 4]),
        ("C(i, j) = H(j, i) + H(i, j)", "dcsr", [1.5, 1.5, 2, 2]),
        ("C(i, j) = H(i, k) * H(j, k)", "dcsr", [2.25, 4]),
        ("y(i) = H(i, j)", "s", [1.5, 2]),
        ("y(j) = max(i, H(i, j))", "s", [1.5, 2]),
        ("y(i) = H(i, j); C(i, j) = H(i, j) / y(i)", "dcsr", [1, 1]),
        ("C(i, j) = H(i, j) / sum(k, H(k, j))", "dcsr", [1, 1]),
        ("v((i, j)) = A(i, j)", "s", [1.5, 2]),
        ("T(i, j, k) = A(i, j) * x(k)", "csf", [1.5, 3, 2, 4]),
    ],
)
def test_a_default_format_that_cannot_be_allocated_gives_way(source, format, values):
    names = {"H": H, "A": WIDE, "x": np.array([1.0, 2])}
    for result in (explorer.run(source, **names), explorer.compile(source, **names)(**names)):
        assert result.format == format and result.values.tolist() == values
    assert explorer.check(source, **names).ok


def test_the_default_returns_when_there_is_room(monkeypatch):
    A = sp.coo_array(([1.0], ([0], [0])), shape=(20_000_000, 2))
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1 << 27))
        assert isinstance(explorer.run("C(i, j) = 2 * A(i, j)", A=A), explorer.Tensor)
    assert isinstance(explorer.run("C(i, j) = 2 * A(i, j)", A=A), sp.csr_array)


@pytest.mark.parametrize(
    "source",
    [
        "format C: csr\nC(i, j) = 2 * H(i, j)",
        "format C: dense\nC(i, j) = 2 * A(i, j)",
        "format C: sd\nC(i, j) = 2 * H(i, j)",
        "format H: csc\nC(i, j) = 2 * H(i, j)",
        "C(i, j) = x(i) * x(j)",
        "format C: coo\nC(i, j) = int8(x(i) + x(j) + 1)\nrange i: 5000",
    ],
)
def test_the_line_that_a_refusal_shows_works(source, little):
    names = {"H": H, "A": WIDE, "x": np.eye(1, 5000)[0]}
    with pytest.raises(explorer.TensorError, match="of memory") as caught:
        explorer.run(source, **names)
    line = re.search(r"the line (format \w+: \w+)", str(caught.value))[1]
    assert explorer.run(re.sub(r"format .*\n", "", source) + f"\n{line}", **names).shape


def test_no_line_is_offered_for_a_result_without_zeros():
    with pytest.raises(explorer.TensorError, match="No format line would help"):
        explorer.run("C(i, j) = exp(H(i, j))", H=H)


@pytest.mark.timeout(60)
@pytest.mark.parametrize("source", ["C(i, j) = s(i) * s(j)", "C(i, j) = S(i, k) * S(j, k)", "v((i, j)) = s(i) * s(j)"])
def test_terabytes_are_refused_without_counting_them(source):
    s = sp.coo_array(np.ones(3_000_000))
    with pytest.raises(explorer.TensorError, match="(?s)at least .* entries.*No format line would help"):
        explorer.run(source, s=s, S=sp.csr_array(s.reshape(-1, 1)))
