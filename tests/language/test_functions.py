"""Every function and reducer gives NumPy's value and dtype, or is refused where NumPy refuses."""

import warnings
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from programs.terms import BINARY, REAL_ONLY, spelled

import explorer
from explorer.language.functions import DTYPES, FUNCTIONS, REDUCERS
from explorer.language.syntax.parser import parse
from explorer.language.typing.bind import bind
from explorer.language.typing.scope import Scope

BATCH = 30  # calls in a kernel


def samples(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([0, 1, 2, 7, limits.max, *[-1, -7, limits.min] * (dtype.kind == "i")], dtype)
    if dtype.kind == "f":
        return np.array([0, 1, -1, 0.5, -2.5, 7, 1e-5, np.inf, -np.inf, np.nan], dtype)
    return np.array([0, 2, 0.5 + 2j, -3 + 0.25j, -0.5 - 1.5j, 0.5 - 1j, 1e-2j], dtype)


def expected(function, args):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        value = function(*args)
        return function(*(arg.astype(np.float32) for arg in args)) if value.dtype == np.float16 else value


def arguments(name, dtypes):
    """Every combination of the samples on which NumPy's answer is the same on all platforms."""
    columns = [samples(dtype) for dtype in dtypes]
    if name == "**" and np.result_type(*dtypes).kind == "i":
        columns[1] = columns[1][columns[1] >= 0]
    if not FUNCTIONS[name].c and np.dtype(name).kind in "iu" and dtypes[0].kind in "fc":
        columns[0] = columns[0][np.isfinite(columns[0]) & (columns[0].real >= 0)]
    if any(dtype.kind == "c" for dtype in dtypes):
        columns = [column[np.abs(column.astype(complex)) < 100] for column in columns]
    return [grid.ravel() for grid in np.meshgrid(*columns)]


@dataclass
class Call:
    """`text` has a {} for each argument's name, and `wanted` is NumPy's answer."""

    text: str
    args: list
    wanted: np.ndarray

    def __str__(self):
        return self.text.format(*(arg.dtype for arg in self.args))


def dtype_of(text, args):
    """What the compiler would give, found without running the C compiler."""
    statement = parse(f"r(i) = {text.format(*'abc')}").statements[0]
    return bind(statement, Scope(dict(zip("abc", args, strict=False))), None).statement.expr.dtype


def assert_batch(calls, common):
    """One kernel computes them all: call `k` fills row `k`, cast to a dtype that loses nothing."""
    length, names, text = max(len(call.wanted) for call in calls), {}, "0"
    for k, call in enumerate(calls):
        own = {f"x{k}_{at}": np.resize(arg, (length, *arg.shape[1:])) for at, arg in enumerate(call.args)}
        text, names = f"where(k == {k}, {common}({call.text.format(*own)}), {text})", names | own
    for row, call in zip(explorer.run(f"R(k, i) = {text}\nrange k: {len(calls)}", **names), calls, strict=True):
        got, dtype = row[: len(call.wanted)], call.wanted.dtype
        if dtype.kind in "fc":
            close = 32 * np.finfo(dtype).eps
            got, floor = (got, close) if dtype.kind == "c" else (got.real, 0)
            np.testing.assert_allclose(got, call.wanted, close, floor, err_msg=str(call))
        else:
            np.testing.assert_array_equal(got, call.wanted.astype(common), err_msg=str(call))


def assert_all(calls):
    for call in calls:
        assert dtype_of(call.text, call.args) == call.wanted.dtype, str(call)
    for common, kinds in (("int64", "biu"), ("complex128", "fc")):
        alike = [call for call in calls if call.wanted.dtype.kind in kinds]
        for start in range(0, len(alike), BATCH):
            assert_batch(alike[start : start + BATCH], common)


def elementwise(uses):
    calls = []
    for name, dtypes in uses:
        args, text = arguments(name, dtypes), spelled(name, ["{}(i)"] * len(dtypes))
        try:
            if FUNCTIONS[name].numpy in REAL_ONLY and dtypes[0].kind == "c":
                raise TypeError
            calls.append(Call(text, args, expected(FUNCTIONS[name].numpy, args)))
        except TypeError:
            with pytest.raises(explorer.TensorError):
                dtype_of(text, args)
    return calls


@pytest.mark.broad
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_functions(dtype):
    cases = elementwise([(name, [dtype] * function.arity) for name, function in FUNCTIONS.items() if name != "//"])
    assert len(cases) > 40
    assert_all(cases)


def test_mixed_dtypes():
    """Each pair of dtypes meets one operator, and the operators take turns."""
    names = BINARY
    pairs = [pair for pair in product(DTYPES, repeat=2) if pair[0] != pair[1]]
    calls = [(names[at % len(names)], pair) for at, pair in enumerate(pairs)]
    calls += [(name, (np.dtype("int64"), np.dtype("uint64"))[::turn]) for name in ("<", "==", ">=") for turn in (1, -1)]
    assert_all(elementwise(calls))


@pytest.mark.slow
def test_reducers():
    cases = []
    for dtype, (name, reducer) in product(DTYPES, REDUCERS.items()):
        table = np.random.default_rng(0).choice(samples(dtype), (20, 3))
        wanted = expected(lambda table, reducer=reducer: reducer.numpy(table, axis=1), [table])
        cases.append(Call(f"{name}(j, {{}}(i, j))", [table], wanted))
    assert_all(cases)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype.kind in "iu"], ids=str)
def test_floor_division_in_a_subscript(dtype):
    a, b = arguments("//", [dtype, dtype])
    found = explorer.run("r(i) = table((a(i) // b(i)) % 101)", a=a, b=b, table=np.arange(101))
    np.testing.assert_array_equal(found, expected(np.floor_divide, [a, b]) % 101)
