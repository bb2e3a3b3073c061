"""Calls the user's own functions on real arrays, which carry a bound on their rounding through each operation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.language.functions import FUNCTIONS
from explorer.reference import rounding
from explorer.reference.rounding import Estimate

_KEYS = {function.numpy: key for key, function in FUNCTIONS.items()}


def alias(function: Callable[..., Any]) -> str | None:
    """The language's own name for a ufunc."""
    return _KEYS.get(function) if isinstance(function, np.ufunc) else None


class _Carrier(np.ndarray):
    """An array that computes in float32 where NumPy would in float16, and is never changed in place.

    Its `error` is None when nobody asks for one. It is `widened` if it came by way of such a float32.
    """

    error: Any = None
    widened = False

    def __array_finalize__(self, source: Any) -> None:
        self.error, self.widened = getattr(source, "error", None), getattr(source, "widened", False)
        if self.error is not None and self.dtype != source.dtype and self.dtype.name in FUNCTIONS:
            self.error = _applied(FUNCTIONS[self.dtype.name].numpy, [source]).error

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, out: Any = None, **options: Any) -> Any:
        return _applied(ufunc if method == "__call__" else getattr(ufunc, method), args, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _applied(function, args, **options)

    def __pow__(self, exponent: Any) -> Any:  # type: ignore[override]
        return np.power(self, exponent)

    __ipow__ = __pow__

    def clip(self, *args: Any, **options: Any) -> Any:
        return np.clip(self, *args, **options)

    def round(self, *args: Any, **options: Any) -> Any:
        return np.round(self, *args, **options)


def _carrying(value: Any, error: Any) -> _Carrier:
    carrier = np.asarray(value).view(_Carrier)
    carrier.error = error
    return carrier


def _sample(value: Any) -> Any:
    return _carrying(value, None) if isinstance(value, np.ndarray | np.generic) else value


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Carrier) else value


def _applied(function: Callable[..., Any], args: Sequence[Any], **options: Any) -> _Carrier:
    values, named = list(map(_plain, args)), {key: _plain(option) for key, option in options.items()}
    value = np.asarray(function(*values, **named))
    if half := value.dtype == np.float16:
        value = np.asarray(function(*(np.asarray(given, np.float32) for given in values), **named))
    errors = [getattr(arg, "error", 0.0) for arg in (*args, *options.values())]
    carrier = _carrying(
        value, None if any(error is None for error in errors) else _error(function, values, errors, value)
    )
    carrier.widened = half or any(getattr(arg, "widened", False) for arg in args)
    return carrier


def _error(function: Callable[..., Any], values: list[Any], errors: list[Any], value: np.ndarray) -> Any:
    """There are more errors than values if the call had keywords."""
    key = _KEYS.get(function)
    if key and len(values) == len(errors) == FUNCTIONS[key].arity and all(given is not None for given in values):
        return rounding.bound(key, list(map(Estimate, values, errors)), value)
    if function in (np.positive, np.clip):
        return sum(errors)
    return np.where(sum(errors) > 0, np.inf, rounding.library_error(value))


@dataclass(frozen=True)
class Own:
    """A function of the user's. Python's numbers reach it as they are."""

    name: str
    function: Callable[..., Any]

    def __call__(self, *values: Any) -> np.ndarray:
        return self._called(values, [None] * len(values))[0]

    def bounded(self, args: Sequence[Estimate]) -> tuple[np.ndarray, Any]:
        return self._called([arg.value for arg in args], [arg.error for arg in args])

    def _called(self, values: Sequence[Any], errors: Sequence[Any]) -> tuple[np.ndarray, Any]:
        pairs = zip(values, errors, strict=True)
        result = self.function(*(_carrying(v, e) if isinstance(v, np.ndarray | np.generic) else v for v, e in pairs))
        value = np.asarray(result)
        value = value.astype(np.float32) if value.dtype == np.float16 else value
        shape = np.broadcast_shapes(*map(np.shape, values))
        return np.broadcast_to(value, shape), getattr(result, "error", 0.0)

    def of_numbers(self, values: Sequence[Any]) -> Any:
        """One of Python's numbers if the function gives one. Where Python has no answer, NumPy gives it."""
        if any(isinstance(value, np.generic) for value in values):
            return self(*values)[()]
        try:
            result = self.function(*values)
        except ArithmeticError:
            return self(*map(np.asarray, values)).item()
        return self(*values)[()] if isinstance(result, np.ndarray | np.generic) else result

    def widens(self, samples: Sequence[Any]) -> bool:
        """Whether NumPy by itself would compute some of it in float16."""
        return getattr(self.function(*map(_sample, samples)), "widened", False)

    def ignores(self, samples: Sequence[Any], place: int) -> bool:
        """Whether the result does not take the shape of that argument."""
        args = list(map(_sample, samples))
        args[place] = _carrying(np.repeat(samples[place], 2), None)
        return np.size(_plain(self.function(*args))) < 2
