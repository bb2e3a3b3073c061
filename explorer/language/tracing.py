"""Calls a function of the caller's on symbols, and records the operations that it applies to them."""

import functools
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from explorer import english
from explorer.errors import Span, TensorError
from explorer.language.functions import DTYPES, FUNCTIONS
from explorer.storage.packed import Number

_MOST = 1_000  # operations
_ENTRIES: dict[Any, str] = {function.numpy: name for name, function in FUNCTIONS.items() if function.c}
_ENTRIES |= {np.around: "round"}
_LOGICAL = {np.logical_and: "&", np.logical_or: "|", np.logical_xor: "!=", np.logical_not: "~"}
_BRANCH = "Write np.where(condition, a, b) for if, np.maximum or np.minimum for max or min, and & or | for and or or."
_PLAIN = "Use NumPy's function, such as np.exp for math.exp, and v.astype(float) for a cast."
_BUILD = "Build it from operators, np.where and the ufuncs that the language has."
_WHOLE = "It sees one entry at a time. Reduce in the program, as in mean(j, A(i, j)), and pass that as an argument."


class Result(NamedTuple):
    """The argument at this place, or for a negative one the step `~place`."""

    place: int


class Trace(NamedTuple):
    """Each step is a key of `FUNCTIONS` and its arguments. A function that is one of those has that `entry`."""

    steps: tuple[tuple[str, tuple[Result | Number, ...]], ...]
    result: Result | Number
    entry: str | None = None


class _Refusal(BaseException):
    """What the function did, and the rewrite. The function's own `except Exception` must not swallow it."""


def traced(name: str, function: Callable[..., Any], arity: int, span: Span) -> Trace:
    if isinstance(function, np.ufunc | type):
        casts = (dtype.name for dtype in DTYPES if function is dtype.type)
        if (entry := _ENTRIES.get(function) or next(casts, None)) and FUNCTIONS[entry].arity == arity:
            return Trace((), 0, entry)
    steps: list[Any] = []
    try:
        if (returned := function(*(_Symbol(steps, Result(place)) for place in range(arity)))) is None:
            raise _Refusal("returns nothing", "End it with a return statement.")
        result = _operand(returned, steps)
    except _Refusal as refusal:
        raise TensorError(f"{name} {refusal.args[0]}{_place(refusal)}", span, refusal.args[1]) from None
    except Exception as error:
        if isinstance(error, AttributeError) and isinstance(error.obj, _Symbol):
            raise TensorError(f"{name} uses .{error.name}{_place(error)}", span, _WHOLE) from None
        fix = f"It must take {english.plural(arity, 'argument')} and work elementwise. {_BUILD}"
        raise TensorError(f"{name} raised {error!r}{_place(error)}", span, fix) from None
    return Trace(tuple(steps), result)


def _place(error: BaseException) -> str:
    """The innermost line that is the caller's own."""
    frames = (frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__)
    own = [frame for frame in frames if not frame.filename.startswith(np.__path__[0])]
    if not own:
        return "."
    return f", in line {own[-1].lineno} of {own[-1].name}" + (f": {own[-1].line}" if own[-1].line else ".")


def _operand(value: Any, steps: list[Any]) -> Result | Number:
    if isinstance(value, _Symbol):
        if value.steps is not steps:
            raise _Refusal("uses a value that it kept from an earlier call", "Compute from its arguments alone.")
        return value.result
    value = value[()] if isinstance(value, np.ndarray) and not value.ndim else value
    if type(value) in (bool, int, float, complex) or (isinstance(value, np.generic) and value.dtype in DTYPES):
        return value
    fix = "Work on single numbers, and pass an array as another argument, with subscripts."
    raise _Refusal(f"uses or returns {'None' if value is None else f'a value of type {type(value).__name__}'}", fix)


def _refuse(what: str, fix: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise _Refusal(what, fix)

    return refuse


class _Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array. The mixin turns Python's operators into ufuncs."""

    def __init__(self, steps: list[Any], result: Result) -> None:
        self.steps, self.result = steps, result

    def _step(self, function: str, *args: Any) -> "_Symbol":
        if len(self.steps) == _MOST:
            raise _Refusal(f"has more than {_MOST:,} operations", "Split it into smaller functions and statements.")
        self.steps.append((function, tuple(_operand(arg, self.steps) for arg in args)))
        return _Symbol(self.steps, Result(-len(self.steps)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if "out" in options:
            raise _Refusal("changes an array in place", "Write v = v + 1 for v += 1, and leave out= out.")
        if method == "__call__" and not options:
            if ufunc in _ENTRIES:
                return self._step(_ENTRIES[ufunc], *args)
            if ufunc in _LOGICAL:
                return self._step(_LOGICAL[ufunc], *(self._step("bool", arg) for arg in args))
            if ufunc is np.positive:
                return self
        called = ufunc.__name__ + f".{method}" * (method != "__call__") + " with options" * bool(options)
        raise _Refusal(f"calls {called}, which the language lacks", _BUILD)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if function is np.clip:
            return self._clip(*args, **options)
        if function in _ENTRIES and not options and len(args) == FUNCTIONS[_ENTRIES[function]].arity:
            return self._step(_ENTRIES[function], *args)
        raise _Refusal(f"calls np.{function.__name__} in a way that is not one of the language's functions", _BUILD)

    def _clip(self, value: Any, a_min: Any = None, a_max: Any = None, min: Any = None, max: Any = None) -> Any:
        low, high = min if a_min is None else a_min, max if a_max is None else a_max
        if low is not None and high is not None:
            return self._step("clip", value, low, high)
        return self._step("minimum", value, high) if low is None else self._step("maximum", value, low)

    def clip(self, *args: Any, **options: Any) -> Any:
        return self._clip(self, *args, **options)

    def astype(self, dtype: Any) -> "_Symbol":
        if np.dtype(dtype) not in DTYPES:
            raise _Refusal(f"casts to {np.dtype(dtype)}", "Use a dtype of the language, such as float32.")
        return self._step(np.dtype(dtype).name, self)

    def round(self) -> "_Symbol":
        return self._step("round", self)

    def conj(self) -> "_Symbol":
        return self._step("conj", self)

    real, imag = (
        property(functools.partial(lambda part, own: own._step(part, own), part)) for part in ("real", "imag")
    )
    __bool__ = _refuse("branches on a value", _BRANCH)
    __round__ = _refuse("calls Python's round", "Use np.round.")
    __float__ = __int__ = __complex__ = __index__ = __trunc__ = _refuse("needs a plain number", _PLAIN)
    __array__ = _refuse("converts its argument to an array", "Leave the conversion out, or cast with v.astype(float).")
    __getitem__ = __setitem__ = __len__ = _refuse("treats its argument as a whole array", _BUILD)
