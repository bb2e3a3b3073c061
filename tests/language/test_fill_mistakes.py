"""A mistake in a `fill` line gets a caret, and a fix that works."""

import numpy as np
import pytest
import scipy.sparse as sp
from refusals import assert_gives, refused

K = sp.csr_array([[0, 3, 5], [0, 0, 0], [2, 0, 0]])
NAMES = {"K": K, "S": K.astype(float), "x": np.ones(3), "n": 2}
LEAST = "m(i) = min(j, S(i, j))"


@pytest.mark.parametrize("spelling", ["Inf", "infinity", "math.inf", "float('inf')"])
def test_other_spellings_of_infinity(spelling):
    assert_gives(refused(f"fill S: «{spelling}»\n{LEAST}", **NAMES).rewritten(), [3, np.inf, 2], **NAMES)


@pytest.mark.parametrize(("fill", "value"), [("inf", np.inf), ("nan", np.nan), ("0.5", 0.5), ("1j", 1j)])
def test_an_input_that_cannot_hold_its_fill(fill, value):
    refusal = refused(f"fill «K: {fill}»\nC(i, j) = K(i, j)", **NAMES)
    converted = eval(refusal.offers(r"as in (.*?\))\."), {"K": K})
    assert_gives(refusal.source, np.where(K.toarray(), K.toarray(), value), K=converted)


@pytest.mark.parametrize(
    ("fill", "right", "meant"), [("inf", "K(i, j)", K.toarray()), ("2", "K(i, j) > 2", K.toarray() > 2)]
)
def test_a_result_that_cannot_hold_its_fill(fill, right, meant):
    refusal = refused(f"fill «C: {fill}»\nC(i, j) = {right}", **NAMES)
    cast = refusal.offers(r"right side in (.*)\.$").replace("...", right)
    assert_gives(refusal.source.replace(right, cast), meant, **NAMES)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fill «Q: inf»", "no tensor Q"),
        ("fill «K: 1»", "no tensor K"),
        ("fill «n: 1»", "no tensor n"),
        ("fill S: 1, «S: 2»", "has a fill already"),
        ("fill S: 1\nfill «S: 2»", "has a fill already"),
        ("fill S: «x»", "same for every entry"),
        ("fill S: «x(i)»", "one number"),
        ("fill S: «top»", "Give top a value"),
        ("fill S: «None»", "Write a number"),
        ("fill «S»", "fill D: inf"),
        ("fill S «inf»", "fill D: inf"),
        ("fill «S = inf»", "fill D: inf"),
        ("fill «S:»", "fill D: inf"),
        ("fill «S», K: inf", "fill D: inf, S: -inf"),
        ("«fill(S, inf)»", "fill D: inf"),
    ],
)
def test_the_advice_for_a_fill(line, words):
    assert refused(f"{line}\n{LEAST}", **NAMES).says(words)
