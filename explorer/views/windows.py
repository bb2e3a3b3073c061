"""The windows that move with the loops: what the bounds allow an index, and how far a scan has come along one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from explorer import english
from explorer.inspect.records import Bound, Event, Site, Stage
from explorer.views import axes, words


class Window(NamedTuple):
    """The values from `low` to `high` of an index, both included, and a sentence that says why."""

    low: int
    high: int
    text: str


class Windows:
    """Follows one stage's events, in order."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._bounds = by_index(stage)
        self._data = {bound.data for bound in stage.bounds}
        self._reads: dict[str, Event] = {}  # the last, of each access that a bound compares with

    def lose_track(self) -> None:
        self._reads.clear()

    def at(self, event: Event) -> dict[str, Window]:
        """By index, for those whose window the loops around this event have fixed."""
        stage, known = self._stage, event.indices
        if event.kind == "read" and (text := stage.sites[event.site].text) in self._data:
            self._reads[text] = event
        found = {index: window for index in self._bounds if (window := self._allowed(index, known))}
        for scan, index, along in scans(stage):
            if along in known and index not in self._bounds:
                found[index] = Window(0, known[along], f"The {scan} has come as far as {along} = {known[along]}.")
        return found

    def _allowed(self, index: str, known: Mapping[str, int]) -> Window | None:
        bounds, low, high = self._bounds[index], 0, self._stage.extents[index] - 1
        facts: dict[str, int] = {}
        for bound in bounds:
            others = [(other, step) for other, step in bound.terms if other != index]
            data = self._value(bound.data, known) if bound.data else 0
            if data is None or any(other not in known for other, _ in others):
                return None
            facts |= {other: known[other] for other, _ in others} | ({bound.data: data} if bound.data else {})
            rest = sum(step * known[other] for other, step in others) - data
            low, high = _narrowed(bound, rest, low, high)
        values = f"{index} = {low}" + f" to {high}" * (high > low) if low <= high else f"no value of {index}"
        given = ", ".join(f"{name} = {value}" for name, value in facts.items())
        subject = f"With {given}, the" if given else "The"
        return Window(low, high, f"{subject} {named(bounds)} allow{'s' * (len(bounds) == 1)} {values}.")

    def _value(self, text: str, known: Mapping[str, int]) -> int | None:
        """Of an access, if it has been read at these indices."""
        if (read := self._reads.get(text)) is None:
            return None
        own = (index for axis in self._stage.sites[read.site].axes for index, _ in axis.terms)
        return int(read.value) if all(known.get(i) == read.indices.get(i) for i in own) else None  # type: ignore[arg-type]


def _narrowed(bound: Bound, rest: int, low: int, high: int) -> tuple[int, int]:
    """The part of a range of the bound's index where `start <= step * index + rest < stop`."""
    step = dict(bound.terms)[bound.index]
    least = None if bound.start is None else bound.start - rest
    most = None if bound.stop is None else bound.stop - 1 - rest
    if not step:
        return (low, high) if (least or 0) <= 0 <= (most or 0) else (0, -1)
    if step < 0:
        least, most = most, least
    return low if least is None else max(low, -(-least // step)), high if most is None else min(high, most // step)


def by_index(stage: Stage) -> dict[str, list[Bound]]:
    return {bound.index: [own for own in stage.bounds if own.index == bound.index] for bound in stage.bounds}


def named(bounds: Sequence[Bound]) -> str:
    """Such as `bound j <= i`."""
    return f"bound{'s' * (len(bounds) > 1)} {words.clip(english.listing([bound.text for bound in bounds]), 120)}"


def narrowing(index: str, bounds: Sequence[Bound]) -> str:
    return f"The {named(bounds)} narrow{'s' * (len(bounds) == 1)} the loop over {index}."


def scans(stage: Stage) -> list[tuple[str, str, str]]:
    """Each scan that starts from the first term: its name, the index of its terms, and the one that it runs along."""
    own = [(*stage.scan, stage.scan[1])] if stage.scan and not stage.carried else []
    return [*own, *stage.inner_scans]


def resting(stage: Stage) -> dict[str, str]:
    """What is said of each window while the loops have not fixed it."""
    texts = {index: f"The {scan} takes in each term up to the current {along}." for scan, index, along in scans(stage)}
    return texts | {index: narrowing(index, bounds) for index, bounds in by_index(stage).items()}


class Edge(NamedTuple):
    """A bound on an access's coordinates: `start <= sum(step * (coords[mode] - offset) / stride) < stop`."""

    terms: list[tuple[int, int, int, int]]  # (mode, step, offset, stride)
    start: int | None
    stop: int | None

    def holds(self, coords: Sequence[int]) -> bool:
        """As `inBand` in bands.js."""
        total = sum(step * (coords[mode] - offset) / stride for mode, step, offset, stride in self.terms)
        return (self.start is None or self.start <= total) and (self.stop is None or total <= self.stop - 1)


def band(stage: Stage, site: Site) -> list[Edge]:
    """The bounds whose indices all follow from the coordinates of this access."""
    modes = {
        axis.terms[0][0]: (mode, axis.offset, axis.terms[0][1])
        for mode, axis in enumerate(site.axes)
        if len(axis.terms) == 1 and axis.terms[0][1] and axes.is_affine(axis)
    }
    return [
        Edge([(modes[index][0], step, *modes[index][1:]) for index, step in bound.terms], bound.start, bound.stop)
        for bound in stage.bounds
        if not bound.data and all(index in modes for index, _ in bound.terms)
    ]
