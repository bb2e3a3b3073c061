"""Compares what a kernel gave with the reference, or with an answer of the user's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.devices.showing import Distant, Patchy
from explorer.errors import TensorError
from explorer.inspect.records import Execution, Outcome
from explorer.language.functions import SINGLE_LOSS
from explorer.reference import (
    absence,
    blocks,
    dense,
    layouts,
    loops,
    reading,
    sampling,
    source,
    structure,
    sweeps,
    turns,
)
from explorer.reference.axes import densified
from explorer.reference.joins import Joiner
from explorer.reference.numbers import shape_of
from explorer.reference.regrouping import may_spoil_an_empty_sum, meets_absence
from explorer.reference.rounding import Estimate, distance, epsilon, size
from explorer.reference.sampling import FIRST_BATCH, batches
from explorer.reference.tables import Budget, keys
from explorer.reference.tree import Fold, Meaning, walk
from explorer.storage import memory
from explorer.storage.operands import as_operand, checked
from explorer.storage.packed import Operand, Packed

_ABSENCE = "In {}, an absent entry met inf, nan or a zero divisor and stayed absent; dense storage would give nan."
_NO_ROOM = "{} was not checked: there is too little free memory."
_DISPUTED = 50_000  # entries that get a closer look when a dense evaluation has vouched for the rest


@dataclass(frozen=True)
class Comparison:
    """`checked` of `total` entries were compared, and `max_error` is the largest absolute difference among them."""

    ok: bool
    max_error: float
    checked: int
    total: int
    numpy: str
    mismatch: str | None
    notes: tuple[str, ...]
    unjudged: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Tolerance:
    """The user's, if either part is given."""

    rtol: float | None
    atol: float | None

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not value >= 0:
                raise TensorError(f"{name} cannot be {value}.", fix="Use a number from 0 up, such as 1e-6.")

    def around(self, expected: np.ndarray, default: Any) -> Any:
        if self.rtol is None and self.atol is None:
            return default
        return (self.atol or 0) + (self.rtol or 0) * _finite_size(expected)


def _finite_size(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(size(values), posinf=0)


def _gaps(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Complex infinities and nans count as one value, since C and NumPy mix their parts differently."""
    gaps = distance(got, expected)
    return np.where(np.isfinite(got) | np.isfinite(expected), gaps, 0) if np.iscomplexobj(got) else gaps


def _first_wrong(
    name: str, judge: str, coords: Sequence[np.ndarray], got: Any, expected: Any, wrong: Any
) -> str | None:
    if not len(rows := np.flatnonzero(wrong)):
        return None
    at = rows[np.lexsort([column[rows] for column in reversed(coords)])[0]] if len(coords) else 0
    place = f"[{', '.join(str(column[at]) for column in coords)}]" if len(coords) else ""
    others = f" {len(rows) - 1:,} more of the entries checked differ{'s' * (len(rows) == 2)}." if len(rows) > 1 else ""
    return f"{name}{place} is {got[at]!s}, but {judge} gives {expected[at]!s}.{others}"


def _misshapen(name: str, result: Operand, judge: str, shape: tuple[int, ...], dtype: np.dtype | None) -> str | None:
    if shape_of(result) != shape:
        return f"{name} has shape {shape_of(result)}, but {judge} gives {shape}."
    if dtype is not None and (own := _dtype(result)) != dtype:
        return f"{name} has dtype {own}, but {judge} gives {dtype}."
    fault = structure.fault(result) if isinstance(result, Packed) else None
    return fault and f"{name} {fault}."


def _misfilled(meaning: Meaning, result: Operand) -> str | None:
    """A computed fill may be off by rounding. The check of the values then holds it to that statement's own bound."""
    if not isinstance(result, Packed):
        return None
    fill, asked = np.asarray(absence.of_result(meaning)).astype(meaning.dtype)[()], meaning.fill is not None
    eps = 0 if asked else max(epsilon(node.dtype) for node in meaning.nodes())
    fault = structure.fill_fault(result, fill, math.sqrt(eps) * float(_finite_size(fill)), asked)
    return fault and f"{meaning.name} {fault}."


def _dtype(operand: Operand) -> np.dtype:
    return operand.dtype if isinstance(operand, Packed) else np.asarray(operand).dtype


def _array(operand: Operand) -> np.ndarray:
    return densified(operand) if isinstance(operand, Packed) else np.asarray(operand)


def compare(execution: Execution, rtol: float | None = None, atol: float | None = None) -> Comparison:
    """Checks each statement against its own inputs. Given tolerances replace the bounds that the reference derives."""
    tolerance = _Tolerance(rtol, atol)
    with np.errstate(all="ignore"):
        parts = [
            _in_boxes(o, tolerance) if isinstance(o, Distant) else _statement(o, tolerance) for o in execution.outcomes
        ]
    pairs = zip(execution.outcomes, parts, strict=True)
    mismatches = [turns.placed(part.mismatch, outcome) for outcome, part in pairs if part.mismatch]
    return Comparison(
        all(part.ok for part in parts) and not execution.faults,
        max((part.max_error for part in parts), default=0.0),
        sum(part.checked for part in parts),
        sum(part.total for part in parts),
        loops.numpy(execution) if execution.loops else "\n".join(part.numpy for part in parts),
        [*mismatches, *execution.faults, None][0],
        (*dict.fromkeys(note for part in parts for note in part.notes), *turns.sampled(execution)),
        tuple(
            outcome.statement.target.name
            for outcome, part in zip(execution.outcomes, parts, strict=True)
            if part.ok and part.total and not part.checked
        ),
    )


def _statement(outcome: Outcome, tolerance: _Tolerance) -> Comparison:
    name, total = outcome.statement.target.name, math.prod(shape_of(outcome.result))
    if fault := layouts.fault(outcome.result):
        return Comparison(False, math.inf, 0, total, "", f"{name} {fault}.", ())
    try:
        outcome = layouts.plainly(outcome)
    except (MemoryError, memory.Shortage):
        return Comparison(True, 0.0, 0, total, "", None, (_NO_ROOM.format(name),))
    meaning = reading.meaning(outcome.statement, outcome.inputs, outcome.functions)
    code = source.written(meaning, outcome.inputs)
    unchecked = Comparison(True, 0.0, 0, math.prod(meaning.shape), code.text, None, ())
    tensors = [tensor for tensor in (*outcome.inputs.values(), outcome.result) if isinstance(tensor, Packed)]
    try:
        if not memory.fits(sum(8 * (2 * tensor.ndim + 3) * len(tensor.values) for tensor in tensors)):
            raise MemoryError
        whole = dense.evaluated(code, outcome.inputs)
        judge = meaning if whole is None else whole
        fault = _misshapen(meaning.name, outcome.result, "NumPy", judge.shape, judge.dtype)
        if fault := fault or _misfilled(meaning, outcome.result):
            return replace(unchecked, ok=False, max_error=math.inf, mismatch=fault)
        return _values(meaning, outcome, whole, tolerance, unchecked) if unchecked.total else unchecked
    except MemoryError:
        return replace(unchecked, notes=(_NO_ROOM.format(name),))


def _in_boxes(outcome: Distant, tolerance: _Tolerance) -> Comparison:
    meaning = reading.meaning(outcome.statement, outcome.inputs, outcome.functions)
    name, text = meaning.name, source.written(meaning, outcome.inputs).text
    verdict = Comparison(True, 0.0, 0, math.prod(meaning.shape), text, None, ())
    if fault := _misshapen(name, outcome.result, "NumPy", meaning.shape, meaning.dtype):
        return replace(verdict, ok=False, max_error=math.inf, mismatch=fault)
    parts, chunks = list[Comparison](), outcome.remote.count
    for wanted in blocks.boxes(outcome, meaning) if verdict.total else ():
        try:
            if found := blocks.fetched(outcome, meaning, wanted):
                parts.append(_in_box(*found, tolerance, verdict))
                chunks = 1 if found[1] == tuple(map(range, meaning.shape)) else chunks
        except (MemoryError, memory.Shortage):
            return replace(verdict, notes=(_NO_ROOM.format(name),))
    if verdict.total and not parts:
        return replace(
            verdict, notes=(f"The values of {name} were not checked: even one needs too much of the operands.",)
        )
    notes = [note for part in parts for note in part.notes]
    notes += [f"{name} was checked in {len(parts):,} of its {chunks:,} chunks."] * (0 < len(parts) < chunks)
    return replace(
        verdict,
        ok=all(part.ok for part in parts),
        max_error=max((part.max_error for part in parts), default=0.0),
        checked=sum(part.checked for part in parts),
        mismatch=next((part.mismatch for part in parts if part.mismatch), None),
        notes=tuple(notes),
    )


def _in_box(outcome: Distant, box: blocks.Box, tolerance: _Tolerance, verdict: Comparison) -> Comparison:
    plain = layouts.plainly(outcome)
    meaning = reading.meaning(plain.statement, plain.inputs, plain.functions)
    is_whole = box == tuple(map(range, meaning.shape))
    if is_whole and not any(isinstance(own, Patchy) for own in plain.inputs.values()):
        return _statement(outcome, tolerance)
    fault = _misshapen(meaning.name, plain.result, "NumPy", meaning.shape, meaning.dtype)
    if fault := fault or _misfilled(meaning, plain.result):
        return replace(verdict, ok=False, max_error=math.inf, mismatch=fault)
    return _values(meaning, plain, None, tolerance, verdict, None if is_whole else box)


def _numpy_slack(meaning: Meaning, estimates: Sequence[Estimate]) -> float:
    """How many times a kernel's bound NumPy may be off by, since its single-precision sums lose with every term."""
    folds = (node for node in walk(meaning.right) if isinstance(node, Fold))
    if all(epsilon(fold.dtype) <= epsilon(np.dtype(float)) for fold in folds):
        return 1
    return max(max(estimate.terms for estimate in estimates) / SINGLE_LOSS, 1)


def _values(
    meaning: Meaning,
    outcome: Outcome,
    whole: np.ndarray | None,
    tolerance: _Tolerance,
    verdict: Comparison,
    box: blocks.Box | None = None,
) -> Comparison:
    """`whole` is the dense evaluation. It vouches for the entries that agree closely; samples get the exact rules."""
    name, result, joiner = meaning.name, outcome.result, Joiner(meaning.extents, Budget())
    evaluator = sweeps.evaluator(meaning, joiner, result)
    coords = blocks.entries(meaning, result, joiner, box) if box else sampling.chosen(meaning, result, joiner)
    vouched, largest = None, 0.0
    if whole is not None and (coords.shape[1] < verdict.total or verdict.total > FIRST_BATCH or not meaning.shape):
        gaps = _gaps(_array(result), whole)
        vouched = np.isfinite(whole) & (
            gaps <= tolerance.around(whole, dense.tolerance(meaning, outcome.inputs, whole))
        )
        largest = float(gaps.max(where=vouched, initial=0))
        if meaning.shape:
            disputed = np.flatnonzero(~vouched)
            disputed = disputed[np.argsort(-gaps.ravel()[disputed], kind="stable")[:_DISPUTED]]
            sure = coords[:, vouched[tuple(coords)]][:, :FIRST_BATCH]
            coords = np.concatenate([np.array(np.unravel_index(disputed, meaning.shape)), sure], axis=1)

    estimates = list(batches(evaluator, coords)) or [evaluator.old(list(coords[:, :0])).at(np.arange(0))]
    expected, error, met, strays = (
        np.concatenate([getattr(estimate, part) for estimate in estimates])
        for part in ("value", "error", "met", "strays")
    )
    at = tuple(coords[:, : len(expected)])
    got = (
        joiner.values(result, at)[0]
        if isinstance(result, np.ndarray | Packed) and at
        else np.full(len(expected), result)
    )
    if eps := epsilon(meaning.dtype):
        error = error + 4 * eps * _finite_size(expected) + np.finfo(meaning.dtype).smallest_normal
    if evaluator.skipped and (nans := np.isnan(got)).any() and may_spoil_an_empty_sum(meaning):
        error = np.where(nans, np.inf, error)  # The term that leaves such an entry open may be one that was skipped.
    decided, allowed, gaps = np.isfinite(error), tolerance.around(expected, error), _gaps(got, expected)
    mismatch = _first_wrong(name, "NumPy", at, got, expected, decided & (gaps > allowed))
    if strays.any():
        mismatch = f"{name} needs a lookup outside its mode, so the run should have failed."

    if whole is None or meaning.sweeps:  # The errors of a sweep compound, so NumPy's loop may drift far from it.
        differs = met.any() or ((evaluator.skipped or len(expected) < verdict.total) and meets_absence(meaning))
    else:
        plain = whole[at] if at else np.full(len(expected), whole)
        apart = _gaps(plain, expected) > error * _numpy_slack(meaning, estimates)
        excused = met | evaluator.skipped
        differs = np.any(excused & (_gaps(plain, got) > np.where(decided, error, 0)) & (met | np.isnan(plain)))
        mismatch = mismatch or _first_wrong(
            name, "NumPy", at, got, plain, apart & ~excused & (_gaps(got, plain) > allowed)
        )

    count = int(decided.sum())
    if vouched is not None:
        count = int(vouched.sum() + np.sum(decided & ~vouched[at]))
    notes = [_ABSENCE.format(name)] if differs else []
    if undecided := int(np.sum(~decided if vouched is None else ~decided & ~vouched[at])):
        notes.append(
            f"{undecided:,} of the entries of {name} went unchecked, as rounding, inf or nan leaves their value open."
        )
    elif not count:
        notes.append(f"The values of {name} were not checked: even one takes the reference too long.")
    largest = max(largest, float(gaps.max(where=decided, initial=0)))
    return replace(verdict, ok=not mismatch, max_error=largest, checked=count, mismatch=mismatch, notes=tuple(notes))


def _first_missing(coords: Sequence[np.ndarray], shape: tuple[int, ...]) -> list[int]:
    """The first entry that is not among these, which are sorted and distinct."""
    places = np.arange(len(coords[0]) + 1)
    columns: list[np.ndarray] = []
    for extent in reversed(shape):
        places, column = np.divmod(places, extent)
        columns.insert(0, column)
    differs = np.any([ours != column[:-1] for ours, column in zip(coords, columns, strict=True)], axis=0)
    return [column[np.append(differs, True).argmax()] for column in columns]


def compare_with(result: Operand, expected: object, rtol: float | None = None, atol: float | None = None) -> Comparison:
    """Checks every entry against the user's own answer, whose dtype and format may differ.

    The size of the summed terms is unknown here, so by default the largest entry stands in for it.
    """
    tolerance, name, judge = _Tolerance(rtol, atol), "The result", "your expression"
    result, wanted = checked(name, as_operand(name, result)), checked(judge, as_operand("The expected value", expected))
    result, wanted = layouts.plain(result), layouts.plain(wanted)
    total = math.prod(shape_of(result))
    if fault := _misshapen(name, result, judge, shape_of(wanted), None):
        return Comparison(False, math.inf, 0, total, "", fault, ())
    with memory.guarded("the comparison"), np.errstate(all="ignore"):
        coords: Sequence[np.ndarray] | None = None
        if isinstance(result, Packed) and isinstance(wanted, Packed):
            joiner = Joiner({}, Budget())
            both = [np.concatenate(pair) for pair in zip(joiner.entries(result), joiner.entries(wanted), strict=True)]
            first = np.unique(keys(both, result.shape), return_index=True)[1]
            coords = [column[first] for column in both]
            if len(first) < total:  # One entry that neither stores stands for all of those.
                coords = [np.append(*pair) for pair in zip(coords, _first_missing(coords, result.shape), strict=True)]
            got, values = joiner.values(result, coords)[0], joiner.values(wanted, coords)[0]
        else:
            got, values = _array(result).ravel(), _array(wanted).ravel()
        gaps, sizes = _gaps(got, values), _finite_size(values)
        eps = max(epsilon(got.dtype), epsilon(values.dtype))
        wrong = gaps > tolerance.around(values, eps**0.6 * sizes + 16 * eps * sizes.max(initial=0))
        largest = float(gaps.max(initial=0))
        if coords is None:
            rows = np.flatnonzero(wrong)
            coords = np.unravel_index(rows, shape_of(result)) if shape_of(result) and total else ()
            got, values, wrong = got[rows], values[rows], wrong[rows]
        mismatch = _first_wrong(name, judge, coords, got, values, wrong)
    return Comparison(not mismatch, largest, total, total, "", mismatch, ())
