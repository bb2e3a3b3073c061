"""A function that cannot be compiled, or a built-in one that is misused, gets a caret and a fix that works."""

import math

import numpy as np
import pytest
import scipy.special
from refusals import assert_gives, refused

x, A = np.array([-1.5, 0.25, 0, 2.75]), np.random.default_rng(0).normal(size=(3, 4))


def forgetful(v):
    np.tanh(v)


def in_place(v):
    v += 1
    return v


def swallowing(v):
    try:
        return math.exp(v)
    except Exception:
        return 0 * v


def failing(v):
    raise KeyError("gain")


def outer(v):
    return 2 * inner(v)


def inner(v):
    return v if v > 0 else 0


def endless(v):
    return endless(v)


@pytest.mark.parametrize(
    ("written", "advice", "mended", "meant"),
    [
        (lambda v: v if v > 0 else 0, "np.where(", lambda v: np.where(v > 0, v, 0), x.clip(0)),
        (lambda v: max(v, 0), "np.maximum", lambda v: np.maximum(v, 0), x.clip(0)),
        (lambda v: v > 0 and v < 1, "& or |", lambda v: (v > 0) & (v < 1), [0, 1, 0, 0]),
        (lambda v: 0 < v < 1, "& or |", lambda v: (v > 0) & (v < 1), [0, 1, 0, 0]),
        (lambda v: math.exp(v), "np.exp", lambda v: np.exp(v), np.exp(x)),
        (math.exp, "np.exp", np.exp, np.exp(x)),
        (swallowing, "np.exp", np.exp, np.exp(x)),
        (lambda v: int(v), "v.astype(", lambda v: v.astype(int), [-1, 0, 0, 2]),
        (lambda v: round(v), "np.round", lambda v: np.round(v), [-2, 0, 0, 3]),
        (lambda v: np.asarray(v) + 1, "Leave the conversion out", lambda v: v + 1, x + 1),
        (in_place, "v = v + 1", lambda v: v + 1, x + 1),
        (forgetful, "return statement", lambda v: np.tanh(v), np.tanh(x)),
        (lambda v: np.exp2(v), "from operators", lambda v: 2.0**v, np.exp2(x)),
        (lambda v: v.astype(np.float16), "float32", lambda v: v.astype(np.float32), x),
    ],
)
def test_a_function_is_mended_as_advised(written, advice, mended, meant):
    refusal = refused("y(i) = «own(x(i))»", x=x, own=written)
    assert refusal.message.startswith("own ") and advice in refusal.fix
    assert_gives(refusal.source, meant, x=x, own=mended)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (scipy.special.gamma, ["calls gamma, which the language lacks"]),
        (lambda v: np.add.reduce(v), ["add.reduce"]),
        (lambda v: np.sort(v), ["np.sort"]),
        (lambda v: v[0], ["whole array"]),
        (lambda v: (v, v), ["tuple"]),
        (lambda v: "v", ["str"]),
        (lambda a, b: a * b, ["must take 1 argument"]),
        (failing, ["KeyError('gain')", 'of failing: raise KeyError("gain")']),
        (outer, [f"line {inner.__code__.co_firstlineno + 1} of inner: return v if v > 0 else 0"]),
        (endless, ["RecursionError"]),
    ],
)
def test_the_refusal_says_what_the_function_did(written, words):
    assert refused("y(i) = 1 + «own(x(i))»", x=x, own=written).says(*words)


def test_an_array_from_the_closure_becomes_an_argument():
    assert refused("y(i) = «own(x(i))»", x=x, own=lambda v: v * x).says("another argument")
    assert_gives("y(i) = own(x(i), x(i))", x * x, x=x, own=lambda v, by: v * by)


def test_an_argument_without_subscripts():
    refusal = refused("y(i) = own(«x»)", x=x, own=lambda v: 2 * v)
    assert_gives(refusal.rewritten(r"as in (.*)\.$"), 2 * x, x=x, own=lambda v: 2 * v)


def test_a_reduction_moves_into_the_program():
    refusal = refused("Y(i, j) = «own(A(i, j))»", A=A, own=lambda v: v - v.mean())
    assert refusal.says("uses .mean") and not refusal.says("_Symbol")
    source = f"Y(i, j) = own(A(i, j), {refusal.offers(r'as in (.*), and')})"
    assert_gives(source, A - A.mean(1, keepdims=True), A=A, own=lambda v, mean: v - mean)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("y(i) = «own()»", "no argument"),
        ("y(i) = own(«absent(i)»)", "absent is not defined"),
        ("y(i) = own(x(i) * «gain»)", "Give gain a value"),
        ("y(i) = x(i) * «own»", "own is a function"),
        ("s = «own(x(i))»", "sum(i, own(x(i))) or own(sum(i, x(i)))"),
        ("y(i) = «clip(x(i), 0)»", "3 arguments"),
        ("y(i) = clip(x(i), «None», 1)", "inf or -inf"),
        ("y(i) = «hypot(x(i))»", "2 arguments"),
        ("s = mean(«j», x(i))", "does not use it"),
        ("y(i) = «erf(1j * x(i))»", "real("),
        ("s = «logsumexp(i, 1j * x(i))»", "real("),
    ],
)
def test_the_advice_for_a_call(source, words):
    assert refused(source, x=x, own=np.tanh).says(words)


@pytest.mark.parametrize("name", ["var", "std"])
def test_there_is_no_ddof(name):
    refusal = refused(f"y(i) = «{name}(j, A(i, j), ddof=1)»", A=A)
    assert_gives(refusal.rewritten(), getattr(A, name)(1, ddof=1), A=A, n=4)


def test_logsumexp_of_two_terms():
    assert_gives(refused("y(j) = «logsumexp(x(j), A(0, j))»", x=x, A=A).rewritten(), np.logaddexp(x, A[0]), x=x, A=A)
