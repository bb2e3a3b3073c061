"""Applies one function to estimates, with the rules for absent entries."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.language.functions import Absence
from explorer.reference import absence, rounding
from explorer.reference.rounding import Estimate
from explorer.reference.tree import OWN, Call, Fold, Number, reduces

_LOGARITHMS = ("log", "log1p", "log2", "log10")
_BRANCHED = (OWN, "/", "**", "sqrt", *_LOGARITHMS, "asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")


def _any(flags: Sequence[Any]) -> Any:
    return reduce(np.logical_or, flags, False)


def _absent(call: Call, args: Sequence[Estimate], value: np.ndarray) -> Any:
    if call.fill is None:
        return False
    if found := absence.annihilators(call):
        return _any([args[at].absent for at in found])
    if call.absence is Absence.TRUTH:
        return ~value
    if call.absence is not Absence.CHOICE:
        varying = [arg.absent for arg, node in zip(args, call.args, strict=True) if not isinstance(node, Number)]
        return reduce(np.logical_and, varying)
    if absence.is_filled(call):
        return np.where(args[0].value, args[1].absent, args[2].absent)
    condition, first, second = (arg.absent & bool(node.fill == 0) for arg, node in zip(args, call.args, strict=True))
    zeros = (absence.is_zero(call.args[1]) & second) | (absence.is_zero(call.args[2]) & (condition | first))
    return np.where(args[0].value, first, second) | zeros


def _follows_a_zero_sign(call: Call, args: Sequence[Estimate], value: np.ndarray) -> Any:
    """Where the answer depends on the sign of a computed zero, which skipping an absent term may change."""
    depends: Any = False
    for at, (node, arg) in enumerate(zip(call.args, args, strict=True)):
        if isinstance(node, Call | Fold) and node.dtype.kind in "fc" and call.function in _BRANCHED:
            for part in ("real", "imag")[: 1 + (node.dtype.kind == "c")]:
                if (zeros := getattr(arg.value, part) == 0).any():
                    flipped = arg.value.copy()
                    getattr(flipped, part)[zeros] *= -1
                    moved = [flipped if k == at else other.value for k, other in enumerate(args)]
                    depends = depends | ~rounding.same(call.numpy(*moved), value)
    return depends


def _strays(call: Call, args: Sequence[Estimate]) -> Any:
    """A kernel need not look up a branch that is not chosen, nor the other side of an absent entry."""
    if not np.any(strays := _any([arg.strays for arg in args])):
        return False
    if call.function == "where":
        return args[0].strays | np.where(args[0].value, args[1].strays, args[2].strays)
    if call.own:  # It may not use that argument.
        return reduce(np.logical_and, [arg.strays for arg, node in zip(args, call.args, strict=True) if node.free])
    spared = _any([args[at].absent & ~np.asarray(args[at].strays) for at in absence.annihilators(call)])
    return strays & ~np.asarray(spared)


def applied(call: Call, args: Sequence[Estimate]) -> Estimate:
    values, annihilators = [arg.value for arg in args], absence.annihilators(call)
    open_: Any = False
    if call.function == "**" and call.dtype.kind == "i" and np.ndim(values[1]):
        open_, values[1] = values[1] < 0, np.maximum(values[1], 0)  # A kernel refuses it, unless it skips it.
    if call.own:
        value, error = call.own.bounded(args)
    else:
        value = np.asarray(call.numpy(*values))
        error = rounding.bound(call.function, args, value)
    absent, met = _absent(call, args, value), _any([arg.met for arg in args])
    open_ = open_ | _follows_a_zero_sign(call, args, value)
    if annihilators:
        met = met | (absent & (value != call.fill))
    for node in call.args[: {Absence.PRODUCT: 2, Absence.QUOTIENT: 1}.get(call.absence, 0)]:
        if reduces(node):
            open_ = open_ | ~np.isfinite(value)
    if np.any(open_) or np.ndim(error):
        multiplies = call.absence in (Absence.PRODUCT, Absence.QUOTIENT)
        sure = _any([args[at].absent for at in annihilators if not (multiplies and reduces(call.args[at]))])
        error = np.where(sure, 0, np.where(open_, np.inf, error))
        absent = absent & ~np.isinf(error)
    if np.any(absent):
        value = np.where(absent, call.fill, value)
    spilled: Any = False
    if call.function == "*" and value.dtype.kind == "f" and np.ndim(value) and np.isinf(value).any():
        spilled = np.isinf(value) & np.isfinite(values[0]) & np.isfinite(values[1])
    return Estimate(value, error, absent, met, max(arg.terms for arg in args), spilled, _strays(call, args))
