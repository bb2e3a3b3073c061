"""The fill of each part of an expression, which is its value where it is absent, and the fill of a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.language.functions import FUNCTIONS, REDUCERS, SCANS, Absence
from explorer.reference.rounding import same
from explorer.reference.tree import Call, Fold, Meaning, Node, Number, Read, unique, walk
from explorer.storage.packed import Packed

_ANNIHILATING: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("*", "/", "&"), (0,)),
    **dict.fromkeys(("+", "-"), (np.inf, -np.inf)),
    "minimum": (-np.inf,),
    "maximum": (np.inf,),
    "|": (True,),
}
_IDEMPOTENT = ("min", "max", "any", "all")
_OF_NO_TERMS = {"logsumexp": -np.inf, "prod": 1, "all": 1, "sum": 0, "any": 0}  # The other statistics are nan.


def is_filled(node: Node) -> bool:
    """Whether it can be absent, and then counts as something other than 0."""
    return node.fill is not None and bool(node.fill != 0)


def annihilators(call: Call) -> list[int]:
    """The arguments whose absence makes the call absent, whatever the other holds."""
    fills = _ANNIHILATING.get(call.function, ()) if call.function != "|" or call.dtype == bool else ()
    sides = call.args[:1] if call.function in ("-", "/") else call.args
    found = [at for at, arg in enumerate(sides) if arg.fill is not None and arg.fill in fills]
    return found if len(found) < 2 or sides[0].fill == sides[1].fill else []


def is_zero(node: Node) -> bool:
    return isinstance(node, Number) and bool(node.value == 0)


def marked(call: Call) -> Call:
    """The call with its fill."""
    fill = _fill(call)
    return replace(call, fill=None if fill is None else call.dtype.type(fill or 0))


def _fill(call: Call) -> Any:
    if found := annihilators(call):
        return call.args[found[0]].fill
    if call.absence is Absence.TRUTH:
        return False
    if call.absence is Absence.CHOICE:
        condition, first, second = call.args
        if is_filled(first) and is_filled(second) and same(*(call.dtype.type(arg.fill) for arg in (first, second))):
            return first.fill
        return 0 if first.fill == 0 or second.fill == 0 or (is_zero(second) and condition.fill == 0) else None
    value = at_fills(call)
    if any(map(is_filled, call.args)):
        return value
    numbered = any(isinstance(arg, Number) for arg in call.args)
    return value if value == 0 and not (numbered and call.absence is not Absence.ZERO) else None


def at_fills(call: Call) -> Any:
    """Its value where every argument but the numbers is absent; None if there is no such place."""
    return _value(call, [arg.fill for arg in call.args])


def _value(call: Call, values: Sequence[Any]) -> Any:
    """The function of one value for each argument that is no number; None if one is missing."""
    pairs = list(zip(call.args, values, strict=True))
    if any(value is None and not isinstance(arg, Number) for arg, value in pairs):
        return None
    args = [arg.value if isinstance(arg, Number) else np.full(1, value, arg.dtype) for arg, value in pairs]
    try:
        with np.errstate(all="ignore"):
            return np.ravel(call.numpy(*args))[0]
    except ValueError:  # an integer to a negative power
        return None


def of_fold(reducer: str, body: Node, dtype: np.dtype, empty: bool) -> Any:
    reducer = SCANS.get(reducer, reducer)
    if empty:
        return dtype.type(0) if reducer in ("sum", "any") else None
    if body.fill is None or reducer in ("argmin", "argmax", "logsumexp"):
        return None
    return np.asarray(body.fill).astype(dtype)[()] if reducer in _IDEMPOTENT else None if body.fill else dtype.type(0)


def of_update(meaning: Meaning, old: Node) -> Call:
    """Terms that land on a part of the target add up as in a sum, which has no fill but 0."""
    right = meaning.right
    if (is_filled(right) or isinstance(right, Number)) and meaning.operator != "*=" and not meaning.is_whole:
        right = Fold("sum", (), right, right.free, right.dtype)
    return marked(Call(meaning.operator[0], (old, right), unique((*old.free, *right.free)), meaning.dtype))


def of_result(meaning: Meaning) -> Any:
    """The value that a sparse result does not store."""
    old, whole = meaning.old, meaning.is_whole
    if meaning.fill is not None:
        return meaning.fill
    if isinstance(old, Read) and not whole:
        return old.fill or 0
    right = meaning.update or meaning.right
    if not whole or not any(isinstance(node, Read) and _is_filled_tensor(node) for node in walk(right)):
        return 0
    return background(right, meaning)[0] or 0


def _is_filled_tensor(read: Read) -> bool:
    return isinstance(read.tensor, Packed) and read.tensor.is_filled


def background(node: Node, meaning: Meaning) -> tuple[Any, bool]:
    """The node's value where the sparse operands are absent, or None if that varies; and whether it is absent there."""
    match node:
        case Number():
            return node.value, False
        case Read() if isinstance(node.tensor, Packed):
            return node.fill, True
        case Fold():
            value, absent = background(node.body, meaning)
            count = meaning.cells(node.indices)
            if node.fill is not None and (absent or not count):
                return node.fill, True
            if not count and not node.upto:
                return _OF_NO_TERMS.get(node.reducer, np.nan), False
            return None if value is None else _repeated(node, value, count), False
        case Call():
            values, absences = zip(*(background(arg, meaning) for arg in node.args), strict=True)
            if any(absences[at] for at in annihilators(node)):
                return node.fill, True
            value = _value(node, values)
            if node.function == "where" and value is None:
                value = _chosen(*values)
            varying = [absent for absent, arg in zip(absences, node.args, strict=True) if not isinstance(arg, Number)]
            gone = node.absence in (Absence.TRUTH, Absence.CHOICE) or all(varying)
            return value, bool(gone and node.fill is not None and value is not None and same(value, node.fill))
    return None, False


def _chosen(condition: Any, first: Any, second: Any) -> Any:
    if condition is not None:
        return first if condition else second
    return first if first is not None and second is not None and same(first, second) else None


def _repeated(fold: Fold, value: Any, count: int) -> Any:
    """The reduction of so many equal terms; None for a scan that changes along the way."""
    reducer, terms = SCANS.get(fold.reducer, fold.reducer), np.full(1, value, fold.body.dtype)
    if reducer in ("var", "std"):
        return 0 if np.isfinite(value) else np.nan
    if reducer in ("argmin", "argmax"):
        return 0
    terms = terms.astype(fold.dtype)
    if fold.upto:
        return terms[0] if same(FUNCTIONS[REDUCERS[reducer].combine].numpy(terms, terms), terms) else None
    if reducer in ("sum", "prod"):
        times = np.array(float(count) if fold.dtype.kind in "fc" else count % 2**64).astype(fold.dtype)
        return (terms * times if reducer == "sum" else terms**times)[0]
    return terms[0] + np.log(float(count)) if reducer == "logsumexp" else terms[0]
