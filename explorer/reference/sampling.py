"""Chooses the entries to check, the most telling ones first, when there are too many to check them all."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from explorer.reference import supports
from explorer.reference.joins import Joiner
from explorer.reference.points import Evaluator
from explorer.reference.rounding import Estimate
from explorer.reference.tables import ROW, Chooser, TooLarge, keys
from explorer.reference.tree import Fold, Meaning, Read, walk
from explorer.storage.packed import Operand, Packed

_EACH = 12_000  # samples of each kind
_ALL = 300_000  # A result up to this size lists every entry, after the samples.
_FEW = 2_000  # One up to this size needs no samples.
_EFFORT = 15_000_000  # No batch of samples starts that would take the budget's count past this.
FIRST_BATCH = 2_048


def chosen(meaning: Meaning, result: Operand, joiner: Joiner) -> np.ndarray:
    """Distinct coordinates, a row for each mode. The same data gives the same ones."""
    shape, total, random = meaning.shape, math.prod(meaning.shape), np.random.default_rng(0)
    if not shape or not total:
        return np.zeros((len(shape), total), np.int64)
    everything = [np.array(np.unravel_index(random.permutation(total), shape))] if total <= _ALL else []
    if total <= _FEW:
        return everything[0]
    last = np.array(shape)[:, None] - 1
    tensors = (result, meaning.old.tensor if isinstance(meaning.old, Read) else None)
    held = [_stored(t, joiner, random) for t in tensors if isinstance(t, Packed) and len(t.values)]
    found = np.concatenate([last, *held, *_reached(meaning, joiner, random)], axis=1)
    near = found[:, random.permutation(found.shape[1])[: _EACH // 2]]
    near[random.integers(len(shape), size=near.shape[1]), np.arange(near.shape[1])] += random.choice(
        (-1, 1), near.shape[1]
    )
    anywhere = random.integers(0, last, (len(shape), _EACH // 2), endpoint=True)
    mixed = random.permutation(np.concatenate([found, np.clip(near, 0, last), anywhere], axis=1), axis=1)
    coords = np.concatenate([0 * last, last, *(some[:, :2] for some in held), mixed, *everything], axis=1)
    return distinct(meaning, coords)


def distinct(meaning: Meaning, coords: np.ndarray) -> np.ndarray:
    first = np.unique(keys(list(coords), meaning.shape), return_index=True)[1]
    return coords[:, first if _scans_a_vector(meaning) else np.sort(first)]


def few(shape: tuple[int, ...], result: Operand, joiner: Joiner) -> np.ndarray:
    """Coordinates for a quick look: every entry of a small result, or else some stored ones and some from anywhere."""
    total, random = math.prod(shape), np.random.default_rng(0)
    if total <= _FEW:
        return np.indices(shape).reshape(len(shape), total)
    held = (
        [_stored(result, joiner, random)[:, : _FEW // 4]] if isinstance(result, Packed) and len(result.values) else []
    )
    return np.concatenate([*held, random.integers(np.array(shape)[:, None], size=(len(shape), _FEW // 4))], axis=1)


def _scans_a_vector(meaning: Meaning) -> bool:
    """Then one pass gives all the samples, or all those up to where it has to stop."""
    return len(meaning.free) == 1 and any(isinstance(node, Fold) and node.upto for node in walk(meaning.right))


def batches(evaluator: Evaluator, coords: np.ndarray) -> Iterator[Estimate]:
    """Estimates for as many of the leading coordinates as the budget allows."""
    budget, done, most = evaluator.joiner.budget, 0, math.inf
    count = coords.shape[1] if _scans_a_vector(evaluator.meaning) else FIRST_BATCH
    while done < coords.shape[1] and count:
        batch, before = coords[:, done : done + count], budget.spent
        try:
            yield evaluator.entries(list(batch))
        except TooLarge:
            count = most = batch.shape[1] // 8 or int(batch.shape[1] > 1)
            continue
        done += batch.shape[1]
        each = (budget.spent - before + 1) / batch.shape[1]
        count = int(min(8 * count, most, max(_EFFORT - budget.spent, 0) / each))


def _stored(tensor: Packed, joiner: Joiner, random: np.random.Generator) -> np.ndarray:
    """The first entry, the last, and a sample."""
    count = len(tensor.values)
    rows = np.append([0, count - 1], random.choice(count, min(count, _EACH), replace=False))
    return np.array([column[rows] for column in joiner.entries(tensor)], np.int64)


def _reached(meaning: Meaning, joiner: Joiner, random: np.random.Generator) -> list[np.ndarray]:
    """Entries that the operands' own entries lead to. One that the kernel dropped is among these."""
    sparse = [node for node in walk(meaning.right) if isinstance(node, Read) and isinstance(node.tensor, Packed)]
    support = supports.support(meaning.right, meaning.extents) or supports.Either(tuple(sparse))
    tables, starts = [{ROW: np.arange(_EACH // 2)}], [{ROW: np.zeros(1, int)}]  # for any values of the left indices
    if not meaning.cells(meaning.free):
        return []
    if any(isinstance(leaf, supports.Bound) for leaf in supports.leaves(support)):  # A band needs a row to start from.
        starts += [{**tables[0], i: random.integers(meaning.extents[i], size=_EACH // 2)} for i in meaning.free[:1]]
    for start in starts:
        with suppress(TooLarge), joiner.budget.aside():
            tables += joiner.extended(start, support, set(meaning.free), Chooser(random, _EACH))
    found = []
    for table in tables:
        drawn = {index: random.integers(meaning.extents[index], size=len(table[ROW])) for index in meaning.free}
        coords = np.array([joiner.coordinates(axis, drawn | table) for axis in meaning.axes], np.int64)
        found.append(coords[:, np.all((coords >= 0) & (coords < np.array(meaning.shape)[:, None]), axis=0)])
    return found
