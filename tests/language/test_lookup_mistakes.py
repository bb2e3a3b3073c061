"""A mistake with a lookup or a scatter gets a caret, and a fix that works."""

import numpy as np
import pytest
import scipy.sparse as sp
from refusals import assert_gives, refused

x, w = np.array([10.0, 20, 30, 40, 50]), np.array([1.0, 2, 4])
NAMES = {"x": x, "w": w, "far": np.array([1, 9, -2]), "twice": np.array([3, 0, 3]), "once": np.array([4, 0, 2])}
NAMES |= {"floats": np.array([2.0, 0, 1]), "mask": np.array([True, False, True])}


@pytest.mark.parametrize("table", [x, sp.coo_array(x)], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("source", "reached", "meant"),
    [
        ("y(i) = x(«far(i)»)", "reaches 9", [20, 0, 40]),
        ("y(i) = x(«-far(i)»)", "reaches -9", [50, 0, 30]),
        ("y(i) = x(«i * i»)\nrange i: 4", "reaches 9", [10, 20, 50, 0]),
        ("x(«far(i)») += w(i)", "reaches 9", [10, 21, 30, 44, 50]),
        ("x(«2*i + k») -= w(i) * w(k)", "reaches 6", [9, 18, 24, 36, 38]),
    ],
)
def test_a_subscript_that_leaves_its_mode(source, reached, meant, table):
    names = NAMES | {"x": table}
    refusal = refused(source, **names)
    assert refusal.says(reached, "size is 5")
    assert_gives(refusal.with_line(), meant, **names)


def test_a_scatter_is_shortened_to_stay_inside():
    refusal = refused("x(«i + k») += u(i) * w(k)", u=x, **NAMES)
    shorter = refusal.source.replace("u(i)", refusal.offers(r"write (.*?)\. Or"))
    assert_gives(shorter, x + np.convolve(x[:3], w), u=x, **NAMES)


def test_a_failed_scatter_leaves_its_target_alone():
    target = x.copy()
    refused("x(«far(i)») += w(i)", **NAMES | {"x": target})
    assert np.array_equal(target, x)


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        ("y(i) = x(«floats(i)»)", [30, 10, 20]),
        ("y(i) = x(«floor(w(i) / 2)»)", [10, 20, 30]),
        ("y(i) = x(«mask(i)»)", [20, 10, 20]),
        ("y(i) = x(«w(i) > 1»)", [10, 20, 20]),
        ("x(«floats(i)») += w(i)", [12, 24, 31, 40, 50]),
    ],
)
def test_a_subscript_that_is_no_integer(source, meant):
    assert_gives(refused(source, **NAMES).rewritten(r"as in (.*)\.$"), meant, **NAMES)


@pytest.mark.parametrize(("operator", "meant"), [("=", [2, 20, 4, 40, 1]), ("*=", [20, 20, 120, 40, 50])])
def test_a_lookup_that_sets_becomes_an_index_set(operator, meant):
    refusal = refused(f"x(«once(i)») {operator} w(i)", **NAMES)
    assert_gives(refusal.rewritten(r"index set (\S+)\."), meant, **NAMES)


@pytest.mark.parametrize(("subscript", "meant"), [("twice(i)", [2, 0, 0, 5, 0]), ("2*i", [1, 0, 2, 0, 4])])
def test_a_scatter_under_equals_becomes_a_sum(subscript, meant):
    refusal = refused(f"h(«{subscript}») = w(i)", **NAMES)
    assert refusal.says("start h as zeros")
    assert_gives(refusal.source.replace("=", refusal.offers(r"write (\S+)\.$")), meant, h=np.zeros(5), **NAMES)


def test_a_lookup_gives_no_extent():
    assert_gives(refused("y(«i») = x((i + 2) % 5)", **NAMES).with_line(), np.roll(x, -2), **NAMES)


def test_an_array_as_a_whole_subscript():
    refusal = refused("y(«i») = x(twice)", **NAMES)
    assert_gives(refusal.source.replace("twice", refusal.offers("write (.*) in its place")), [40, 10, 40], **NAMES)


def test_a_scan_is_moved_out_of_a_subscript():
    refusal = refused("y(i) = x(«cumsum(i, mask(i))»)", **NAMES)
    first, second = refusal.offers("`(.*)`"), refusal.rewritten("write (.*) in its place")
    assert_gives(f"{first}\n{second}", [20, 20, 30], **NAMES)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("«h(twice(i))» += w(i)", "Give h a value first"),
        ("y(i) = x(«nowhere(i)»)", "Give nowhere a value first"),
        ("y(i) = x(«twice(i, i)»)", "order 1"),
        ("y(i) = x(i * «0.5»)\nrange i: 3", "//"),
    ],
)
def test_the_advice_for_a_lookup(source, words):
    assert refused(source, **NAMES).says(words)
