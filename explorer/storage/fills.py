"""What absent entries count as: whether a dtype can hold that, and which entries equal it."""

import numbers
from typing import Any

import numpy as np

from explorer.errors import TensorError


def held(name: str, value: Any, dtype: np.dtype) -> np.generic:
    """The fill of the tensor `name`, as a scalar of its dtype. A float may round, but nothing else may change."""
    number = value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    if not isinstance(number, numbers.Complex):
        raise TensorError(
            f"The fill of {name} is of type {type(value).__name__}, not a number.", fix="Use one such as 0, 1 or inf."
        )
    if (scalar := _scalar(number, dtype)) is not None:
        return scalar
    dtypes = [np.dtype(kind) for kind in {"f": "dD", "c": "D"}.get(dtype.kind, "qdD")]
    if (wider := next((each for each in dtypes if _scalar(number, each) is not None), None)) is None:
        raise TensorError(f"The fill of {name} is too large for any dtype.", fix="Use inf or -inf.")
    raise TensorError(
        f"{name} has dtype {dtype}, which cannot hold the fill {number}.",
        fix=f'Convert it, as in {name}.astype("{wider}"). If it is a result, put its right side in {wider}(...).',
    )


def _scalar(number: Any, dtype: np.dtype) -> np.generic | None:
    if dtype.kind != "c":
        if number.imag:
            return None
        number = number.real
    try:
        with np.errstate(over="raise", under="ignore"):
            scalar = dtype.type(number if dtype.kind in "fc" else int(number))
    except (ArithmeticError, ValueError):
        return None
    return scalar if dtype.kind in "fc" or scalar.item() == number else None


def differs(array: np.ndarray, fill: Any) -> np.ndarray:
    """Which entries are not the fill. Here `nan` equals itself."""
    if fill == fill:
        return array != fill
    if array.dtype.kind == "c":
        return differs(array.real, fill.real) | differs(array.imag, fill.imag)
    return array == array
