"""Operands and results whose absent entries are not 0."""

import numpy as np
import pytest
import scipy.sparse as sp
from by_hand import fails, held, passes, shown, verdict

from explorer import Tensor, check, run
from explorer.reference.compare import compare_with

inf, nan = np.inf, np.nan
RANDOM = np.random.default_rng(0)
W = RANDOM.uniform(1, 2, (6, 6)) * (RANDOM.random((6, 6)) < 0.3)
D, E, x = np.where(W, W, inf), np.exp(W), RANDOM.normal(size=6)
MIN_PLUS = "P(i,j) = min(k, D(i,k) + D(k,j))"


def filled(array, fill):
    return Tensor(array, "s" * np.ndim(array), fill_value=fill)


NAMES = {"D": filled(D, inf), "E": filled(E, 1), "W": sp.csr_array(W), "x": x, "p": np.array([1, 9])}


@pytest.mark.parametrize(
    ("source", "expected", "fill"),
    [
        (MIN_PLUS, (D[:, :, None] + D).min(1), inf),
        ("C(i,j) = 2 * E(j,i) + 1", 2 * E.T + 1, 3),
        ("C(i,j) = x(j) - D(i,j)", x - D, 0),
        ("C(i,j) = D(i,j) - x(j)", D - x, inf),
        ("C(i,j) = exp(-D(i,j))", np.exp(-D), 0),
        ("C(i,j) = exp(W(i,j)) * E(i,j)", E * E, 1),
        ("C(i,j) = E(i,j) * W(j,i)", E * W.T, 0),
        ("C(i,j) = E(i,j) * x(j)", E * x, 0),
        ("C(i,j) = where(j < i, D(i,j), D(j,i))", np.where(np.tri(6, k=-1), D, D.T), inf),
        ("C(i,j) = D(i,j) > 1.5", D > 1.5, True),
        ("C(i,j) = cummin(j, D(i,j))", np.minimum.accumulate(D, 1), inf),
        ("C(i,j) = cumsum(j, D(i,j))", D.cumsum(1), inf),
        ("C(i,j) = cumsum(j, E(i,j))", E.cumsum(1), 0),
        ("y(i) = E(i, j(::2))", E[:, ::2].sum(1), 3),
        ("y(i) = sum(j, (E(i,j) > 0) * x(j))", np.full(6, x.sum()), 0),
        ("y(i) = sum(j, where(D(i,j) > 1.5, x(j), 0))", (D > 1.5) @ x, 0),
        ("y(i) = var(j, E(i,j))", E.var(1), 0),
        ("y(i) = logsumexp(j, -D(i,j))", np.logaddexp.reduce(-D, 1), -inf),
        ("y(i) = D(i + 1, 0); pad D; range i: 6", np.append(D[1:, 0], inf), inf),
        ("y(i) = D(p(i), 0); pad D", np.array([D[1, 0], inf]), inf),
        ("C(i,i) = E(i,0)", np.diag(E[:, 0]), 0),
        ("E(i,j) += 1", E + 1, 2),
        ("E(0,j) += 1", E + np.eye(6)[:, :1], 1),
        ("C(i,j) = exp(W(i,j))", E, 0),
        ("C(i,j) = exp(W(i,j)); fill C: 2 - 1", E, 1),
        ("C(i,j) = E(i,j); fill C: 0", E, 0),
    ],
)
def test_a_result_has_its_values_and_its_fill(source, expected, fill):
    np.testing.assert_allclose(shown(source, expected, **NAMES), expected)
    assert passes(source, expected, **NAMES)
    assert passes(source, filled(expected, fill), **NAMES)
    assert "the fill" in verdict(source, filled(expected, not fill), **NAMES).mismatch


def test_absent_entries_read_as_zero_fail():
    assert fails(MIN_PLUS, (W[:, :, None] + W).min(1), **NAMES)
    assert fails("y(i) = E(i,j)", (E * (W != 0)).sum(1), **NAMES)


def test_the_fill_is_not_stored():
    ones = held(sp.csr_array(E))
    assert "equals its fill" in verdict("C(i,j) = E(i,j)", ones.filled(1), **NAMES).mismatch
    zeros = held(sp.csr_array(W))._replace(values=0 * W[W != 0])
    assert "equals its fill" in verdict("C(i,j) = 0 * W(i,j); fill C: 0", zeros, **NAMES).mismatch
    assert passes("C(i,j) = 0 * W(i,j)", zeros, **NAMES)
    assert passes("C(i,j) = E(i,j)", Tensor(E, "sd", fill_value=1), **NAMES)


@pytest.mark.parametrize(
    ("term", "fill", "other", "expected"),
    [
        ("a(i) + v(i)", inf, -inf, inf),
        ("a(i) - v(i)", -inf, nan, -inf),
        ("v(i) - a(i)", inf, inf, nan),
        ("a(i) + -a(i)", inf, 0, nan),
        ("minimum(v(i), a(i))", -inf, nan, -inf),
        ("maximum(a(i), v(i))", inf, nan, inf),
        ("maximum(a(i), v(i))", -inf, nan, nan),
        ("exp(a(i)) * v(i)", -inf, inf, 0),
        ("(a(i) - 1) / v(i)", 1, 0, 0),
        ("a(i) * v(i)", inf, 0, nan),
        ("where(i < 9, a(i), a(i)) + v(i)", inf, nan, inf),
        ("where(i < 9, a(i), v(i)) + v(i)", inf, nan, nan),
        ("min(j, a(j)) + v(i)", inf, nan, inf),
        ("sum(j, a(j)) + v(i)", inf, nan, nan),
    ],
)
def test_which_fills_annihilate(term, fill, other, expected):
    names = {"a": filled(np.full(2, float(fill)), fill), "v": np.full(2, float(other))}
    assert passes(f"y(i) = {term}", np.full(2, float(expected)), **names)
    assert fails(f"y(i) = {term}", np.full(2, inf if np.isnan(expected) else nan), **names)


def test_two_sparse_answers_differ_in_their_fills():
    full = np.array([[1.0, 2], [3, 4]])
    assert compare_with(held(filled(full, 7)), filled(full, 8)).ok
    full[1, 0] = 0
    assert "[1, 0] is 7.0" in compare_with(held(sp.csr_array(full)).filled(7), sp.csr_array(full)).mismatch


@pytest.mark.parametrize(("target", "expected"), [("dense", [nan, inf, -inf]), ("s", [-inf, inf, -inf])])
def test_terms_added_to_a_part_do_not_annihilate(target, expected):
    names = {"a": filled([-inf, 1, -inf], -inf), "b": filled([inf, inf], inf)}
    source = f"format a: {target}; a(i(0, 2)) += b(i)"
    np.testing.assert_array_equal(run(source, **names), expected)
    assert check(source, **names).ok


@pytest.mark.parametrize(
    ("right", "fill"), [("prod(j, where(x(j), D(i, j), 2))", 1), ("any(j, D(i, j))", False), ("x(j) - e(i)", -1)]
)
def test_a_reduction_of_no_terms_counts_as_its_identity_in_a_fill(right, fill):
    names = {"D": filled(np.zeros((3, 0)), inf), "x": np.ones(0), "e": filled([1.0, 2, 1], 1)}
    source = f"format y: s; y(i) = {right}"
    assert run(source, **names).fill_value == fill and check(source, **names).ok


@pytest.mark.parametrize(("update", "first"), [("+= 1", 4), ("-= b(i)", -4)])
def test_terms_that_meet_on_an_absent_entry_all_count(update, first):
    names = {"a": filled([2, 5], 2), "b": filled([3, 3], 3)}
    source = f"a(i({{0, 0}})) {update}"
    assert run(source, **names).to_numpy().tolist() == [first, 5] and check(source, **names).ok


@pytest.mark.parametrize(("reduced", "expected"), [("cummin(i, a(i))", [inf, -inf]), ("min(j, a(j))", [-inf, -inf])])
def test_an_extreme_that_equals_its_terms_fill_is_absent(reduced, expected):
    source, names = f"y(i) = {reduced} + x(i)", {"a": filled([1, -inf], -inf), "x": np.full(2, inf)}
    assert np.asarray(run(source, **names)).tolist() == expected and check(source, **names).ok
