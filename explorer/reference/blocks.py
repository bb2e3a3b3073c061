"""A result that lies elsewhere in chunks: which boxes of it to check, and what the reference needs for each.

The statement is read as it was written, in the coordinates of the whole, so nothing here rests on how it was cut.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from explorer.devices.showing import Distant, Patch, Patchy, Region, TooMuch
from explorer.reference import sampling
from explorer.reference.joins import Joiner
from explorer.reference.tree import Axis, Fold, Meaning, Read
from explorer.storage import packed
from explorer.storage.formats import parse_format
from explorer.storage.packed import Operand, Packed

Box = tuple[range, ...]
_FEW, _SMALL = 32, 2**16  # chunks and entries of a result that is checked whole
_SAMPLED = 3  # chunks of any other
_TRIES = 4  # at ever smaller parts of a chunk
_LISTED = 300_000  # entries of a box


def boxes(outcome: Distant, meaning: Meaning) -> list[Box]:
    """Among the chunks that hold work: the first, the last and some between, the same ones each time."""
    if outcome.remote.count <= _FEW and math.prod(meaning.shape) <= _SMALL:
        return [tuple(map(range, meaning.shape))]
    found = outcome.remote.boxes
    between = np.random.default_rng(0).permutation(max(len(found) - 2, 0))[: _SAMPLED - 2] + 1
    return [found[at] for at in sorted({0, len(found) - 1, *between.tolist()})]


def _hull(coordinates: np.ndarray) -> range:
    return range(int(coordinates.min()), int(coordinates.max()) + 1) if len(coordinates) else range(0)


def _ends(terms: Sequence[tuple[str, int]], values: dict[str, range]) -> tuple[int, int]:
    ends = [(step * values[index].start, step * (values[index].stop - 1)) for index, step in terms]
    return sum(map(min, ends)), sum(map(max, ends))


def _values(meaning: Meaning, box: Box) -> dict[str, range]:
    """For each index, a range that holds all its values that bear on the box."""
    values = {index: range(extent) for index, extent in meaning.extents.items()}

    def narrow(index: str, other: range) -> None:
        values[index] = range(max(values[index].start, other.start), min(values[index].stop, other.stop))

    for axis, part in zip(meaning.axes, box, strict=True):
        if axis.members is not None:
            narrow(axis.indices[0], _hull(np.flatnonzero((axis.members >= part.start) & (axis.members < part.stop))))
            continue
        for index, step in (term for term in axis.terms if term[1] and not axis.lookup):
            least, most = _ends([term for term in axis.terms if term[0] != index], values)
            ends = part.start - axis.offset - most, part.stop - 1 - axis.offset - least
            first, last = ends if step > 0 else ends[::-1]
            narrow(index, range(-(-first // step), last // step + 1))
    for node in meaning.nodes():
        if isinstance(node, Fold) and node.upto:
            narrow(node.indices[0], range(values[node.upto].stop))
    return values


def _reach(axis: Axis, values: dict[str, range]) -> range | np.ndarray:
    if axis.lookup:
        return range(axis.size)
    if not all(values[index] for index in axis.indices):
        return range(0)
    if axis.members is not None:
        return np.unique(axis.members[(own := values[axis.indices[0]]).start : own.stop])
    least, most = _ends(axis.terms, values)
    return range(max(axis.offset + least, 0), min(axis.offset + most + 1, axis.size)) or range(0)


def _needs(outcome: Distant, meaning: Meaning, box: Box) -> Iterator[tuple[str | None, Region]]:
    """None stands for the result, which a sweep reads too."""
    if meaning.sweeps and any(axis.kind in ("set", "affine", "lookup") for axis in meaning.axes):
        box = tuple(map(range, meaning.shape))  # The reference runs such a sweep from its start.
    values = _values(meaning, box)
    yield None, box
    yield from ((name, ()) for name in outcome.remote.numbers)
    if isinstance(meaning.old, Read) and meaning.name in outcome.inputs:
        yield meaning.name, box
    for read in (node for node in meaning.nodes() if isinstance(node, Read)):
        region = tuple(_reach(axis, values) for axis in read.axes)
        yield from [(read.name, region)] * (read.name in outcome.inputs) + [(None, region)] * read.swept


def _placed(like: Operand, patches: Sequence[Patch]) -> Operand:
    """A tensor of the whole shape that has the entries of these patches."""
    if not isinstance(like, np.ndarray | Packed):
        return np.asarray(patches[0].entries)[()]
    if whole := [patch.entries for patch in patches if patch.entries.shape == like.shape]:
        return whole[0]
    if not isinstance(like, Packed):
        return Patchy.of(like.shape, patches[0].entries.dtype, patches)
    lists = [(patch.region, *packed.listed(patch.entries)) for patch in patches if isinstance(patch.entries, Packed)]
    columns = [
        np.concatenate([_coordinates(region[mode], coords[mode]) for region, coords, _ in lists])
        for mode in range(like.ndim)
    ]
    values = np.concatenate([own for _, _, own in lists])
    format, fill = parse_format("coo", like.ndim), getattr(patches[0].entries, "fill", 0)
    if len(values):
        columns, values = packed.merged(columns, values, like.shape, np.take)  # type: ignore[assignment]
    return packed.pack_sorted(columns, values, like.shape, format, fill)


def _coordinates(selection: range | np.ndarray, places: np.ndarray) -> np.ndarray:
    return places.astype(np.int64) + selection.start if isinstance(selection, range) else selection[places]


def fetched(outcome: Distant, meaning: Meaning, box: Box) -> tuple[Distant, Box] | None:
    """The outcome with what the reference needs for the box, or for its first part if that is too much."""
    excess = math.inf
    for _ in range(_TRIES):
        unique = {
            (name, *(o if isinstance(o, range) else o.tobytes() for o in r)): (name, r)
            for name, r in _needs(outcome, meaning, box)
        }
        needs = list(unique.values())
        try:
            parts = outcome.remote.fetch(needs)
        except TooMuch as error:
            if error.times >= excess or math.prod(map(len, box)) == 1:
                return None
            excess, longest = error.times, max(range(len(box)), key=lambda mode: len(box[mode]))
            box = tuple(
                own[: max(int(len(own) / (2 * excess)), 1)] if at == longest else own for at, own in enumerate(box)
            )
            continue
        patches: dict[str | None, list[Patch]] = {}
        for (name, region), part in zip(needs, parts, strict=True):
            patches.setdefault(name, []).append(Patch(region, part))
        inputs = {name: _placed(own, patches[name]) if name in patches else own for name, own in outcome.inputs.items()}
        inputs |= {name: outcome.inputs[name] for name in outcome.remote.known}
        return replace(outcome, inputs=inputs, result=_placed(outcome.result, patches[None])), box
    return None


def entries(meaning: Meaning, result: Operand, joiner: Joiner, box: Box) -> np.ndarray:
    """Distinct coordinates in the box, the most telling first."""
    random, sizes = np.random.default_rng(0), [len(own) for own in box]
    first, end = (np.array([[getattr(own, part)] for own in box]) for part in ("start", "stop"))
    if (cells := math.prod(sizes)) <= _LISTED:
        anywhere = np.array(np.unravel_index(random.permutation(cells), sizes)) + first
    else:
        anywhere = random.integers(first, end, (len(box), _LISTED // 10))
    telling = sampling.chosen(meaning, result, joiner)
    coords = np.concatenate(
        [first, end - 1, telling[:, ((telling >= first) & (telling < end)).all(axis=0)], anywhere], axis=1
    )
    return sampling.distinct(meaning, coords)
