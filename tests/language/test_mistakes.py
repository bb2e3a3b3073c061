"""A mistake that only the operands reveal gets one sentence, a caret and the fix."""

import numpy as np
import pytest

import explorer

NAMES = {"x": np.ones(12), "A": np.ones((3, 4)), "k8": np.array([2, -1], np.int8), "half": 0.5, "zero": 0}


@pytest.mark.parametrize(
    "source,pointed,words",
    [
        ("y(i) = A(i,j) * x(j)", "j", "extent 4 in A(i,j), but 12"),
        ("y(i) = A(i)", "A(i)", "order 2"),
        ("y(i) = x", "x", "x(i)"),
        ("y(i) = missing(i)", "missing(i)", "not defined"),
        ("y(i) = x(i(0, 13))", "13", "-12 to 12"),
        ("y(i) = x(i(0, half))", "half", "integer"),
        ("y(i) = x(i(0, 4 // zero))", "4 // zero", "divides by zero"),
        ("y(i) = x(i(x))", "x", "integers or booleans"),
        ("y(j) = A(3, j)", "3", "-3 to 2"),
        ("y(i) = x(i + 1) - x(i)", "i + 1", "pad x"),
        ("x(i(1:-1)) = x(i-1) + x(i+1)", "i-1", "x(i(:-2)) and x(i(2:))"),
        ("B(i,j) = x((i,j))\nrange j: 5", "(i,j)", "does not divide"),
        ("s = sqrt(x(i) * x(i))", "sqrt(x(i) * x(i))", "sum(i, sqrt(x(i) * x(i))) or sqrt(sum(i, x(i) * x(i)))"),
        ("s = x(i) * x(i) / x(i)", "x(i) * x(i) / x(i)", "both sides"),
        ("y(i) = k8(i) + 300", "300", "out of range for int8"),
        ("y(i) = k8(i) ** k8(i)", "k8(i) ** k8(i)", "negative power"),
        ("y(i) = x(i) * 9**9**9", "9**9**9", "too large"),
        ("y(i) += x(i)", "y(i)", "not defined"),
        ("x(i({1, -11})) = 2", "i({1, -11})", "repeats"),
        ("format z: csr\ny(i) = x(i)", "csr", "no tensor z"),
        ("format B: dq\nB(i,j) = A(i,j)", "dq", "singleton"),
        ("B(i,j) = x(i)\nrange j: 1000000000000000", "B(i,j)", "of memory"),
    ],
)
def test_mistake(source, pointed, words):
    with pytest.raises(explorer.TensorError) as caught:
        explorer.run(source, **NAMES)
    sentence, line, carets, fix = str(caught.value).split("\n")
    assert line[carets.index("^") : len(carets)] == pointed
    assert words in f"{sentence} {fix}"


@pytest.mark.parametrize(
    "name", ["n", "p", "begin", "I", "sum", "seek", "int64_t", "linux", "A_vals", "ß", "_", "M_PI"]
)
def test_any_name_can_be_an_index_a_tensor_or_a_number(name):
    A = explorer.Tensor(np.eye(3), "csr")
    program = f"y({name}) = A({name}, j(1:)) * conj(exp(z(j(1:))))"
    np.testing.assert_allclose(explorer.run(program, A=A, z=np.zeros(3, complex)), [0, 1, 1])
    assert explorer.run(f"s = {name}(i) * {name}(i(::-1))", **{name: np.arange(3.0)}) == 1
