"""One sentence for each step of a walk."""

from collections import Counter
from collections.abc import Mapping

from explorer import english
from explorer.inspect.records import Event, Stage
from explorer.storage.packed import Packed
from explorer.views import axes, captions, layouts, windows, words
from explorer.views.history import History


class Narrator:
    """Tells one stage's events, in order. `windows` and `ties` are those of the last one told."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        uses = Counter(site.tensor for site in stage.sites[:-1])
        self._names = [site.text if uses[site.tensor] > 1 else site.tensor for site in stage.sites]
        self._mapped = [
            [
                (mode, dict(axis.terms).keys(), words.mode_noun(mode, len(site.axes)), axes.formula(axis))
                for mode, axis in enumerate(site.axes)
                if axis.computed is not None or (axis.terms and not axes.is_plain(axis))
            ]
            for site in stage.sites
        ]
        nest = {loop.name: depth for depth, loop in enumerate(stage.loops)}
        self._nested = [
            [sorted(dict(axis.terms), key=lambda index: nest.get(index, -1)) for axis in site.axes]
            for site in stage.sites
        ]
        tensors = [stage.tensors.get(site.tensor) for site in stage.sites]
        self._modes = [
            tensor.format.modes if isinstance(tensor, Packed) else range(len(site.axes))
            for site, tensor in zip(stage.sites, tensors, strict=True)
        ]
        self._history, self._windows = History(stage), windows.Windows(stage)
        self.windows: dict[str, windows.Window] = {}
        self.ties: list[Event] = []
        self._bounds = windows.by_index(stage)
        self._announced: dict[str, windows.Window] = {}
        self._scatters = any(map(axes.repeats, stage.sites[-1].axes))
        self._gathered: dict[tuple[int | None, ...], str] = {}
        self._goal = ""
        self._implied = "".join(f" {captions.implied(terms)}" for terms in stage.implied[:3])

    def lose_track(self) -> None:
        """Call where events are left out."""
        self._goal = ""
        self._gathered.clear()
        self._history.lose_track()
        self._windows.lose_track()

    def tell(self, event: Event) -> str:
        self.windows, self.ties = self._windows.at(event), self._history.ties(event)
        moved = {i: own for i, own in self.windows.items() if i in self._bounds and own != self._announced.get(i)}
        self._announced |= moved
        text = " ".join([self._happening(event), *(window.text for window in moved.values())])
        self._history.add(event)
        return text

    def _happening(self, event: Event) -> str:
        match event.kind:
            case "read":
                return self._read(event) + self._mapping(event)
            case "write":
                return self._write(event) + self._mapping(event) + self._landing(event)
            case "gather" if self._stage.swept:
                return self._hold(event)
            case "gather":
                value = self._gathered[event.coords] = words.number(event.value)
                return f"The term joins the workspace, where {entry(event)} is {value} so far."
            case "merge":
                return self._merge(event)
            case "seek":
                return self._seek(event)
        return self._move(event)

    def index_of(self, event: Event) -> str:
        """The index that the event's level is walked for: the outermost of its subscript that is not bound yet."""
        indices = self._nested[event.site][self._mode(event)]
        return next((index for index in indices if index not in event.indices), indices[-1] if indices else "")

    def _mode(self, event: Event) -> int:
        return self._modes[event.site][event.level]

    def _mapping(self, event: Event) -> str:
        """How the indices give the coordinates, where they differ."""
        parts = []
        for mode, indices, noun, formula in self._mapped[event.site]:
            if event.coords[mode] is not None and indices <= event.indices.keys():
                at = ", ".join([f"{index} = {event.indices[index]}" for index in indices])
                parts.append(f"{noun} {event.coords[mode]} is {formula}" + f" at {at}" * bool(at))
        text = "; ".join(parts)
        return f" {text[0].upper()}{text[1:]}." if text else ""

    def _read(self, event: Event) -> str:
        origin = self._stage.sites[event.site].origin
        stored = "" if event.position is None else f", stored at position {event.position}"
        copy = f" in its copy {event.tensor}" * bool(origin)
        return f"Read {entry(event, origin)} = {words.number(event.value)}{stored}{copy}{self._age(event)}."

    def _age(self, event: Event) -> str:
        """Which value a sweep finds in its own target."""
        history = self._history
        if not self._stage.sites[event.site].live:
            return ""
        waiting = ". Its new value is held until the step is whole" * (event.coords in history.held)
        if write := history.seen(event):
            return f", which the sweep wrote at {self._step(write)}{waiting}"
        return (", still its starting value" if history.whole else ", as the sweep has left it so far") + waiting

    def _step(self, event: Event) -> str:
        return ", ".join(f"{index} = {event.indices[index]}" for index, _ in self._stage.swept)

    def _hold(self, event: Event) -> str:
        value = words.number(event.value)
        what = f"{entry(event)} = {value}" if self._stage.operator == "=" else f"the term {value} for {entry(event)}"
        return f"Hold {what} until the step {self._step(event)} is whole. Its other points must not see it."

    def _scanned(self, event: Event, scan: str, index: str) -> str:
        """A write that carries a running total."""
        text = f"Write {entry(event)} = {words.number(event.value)}, the {captions.running(scan)} along {index}"
        piece = self._stage.carried and event.chunk > 0
        text += " within this chunk." if piece else "."
        if before := self._history.continued(event):
            text += f" It goes on from {entry(before)} = {words.number(before.value)}."
        return text + " What the earlier chunks came to joins it afterwards, with no step of its own." * piece

    def _landing(self, event: Event) -> str:
        """The last term that a scatter put in the same entry."""
        if not self._scatters or not (before := self._history.writes.get(event.coords)):
            return ""
        own = dict.fromkeys(index for axis in self._stage.sites[-1].axes for index, _ in axis.terms)
        if all(before.indices.get(index) == event.indices.get(index) for index in own):
            return ""
        at = ", ".join(f"{index} = {before.indices[index]}" for index in own if index in before.indices)
        return f" The term at {at} landed here too."

    def _write(self, event: Event) -> str:
        stage, value, again = self._stage, words.number(event.value), event.coords in self._history.writes
        if stage.scan:
            return self._scanned(event, *stage.scan)
        match stage.writer:
            case "append":
                return f"Append {entry(event)} = {value} to the stored entries of {event.tensor}.{self._implied}"
            case "workspace":
                return self._empty(event, value)
            case "collect" if stage.accumulates:
                return f"Collect the term {value} for {entry(event)}, to be sorted and combined later."
            case "collect":
                return f"Collect {entry(event)} = {value}, to be sorted into its place later.{self._implied}"
        changed = stage.operator in ("+=", "-=") or (stage.accumulates and (again or not self._history.whole))
        text = f"Update {entry(event)}: it is now {value}." if changed else f"Write {entry(event)} = {value}."
        if changed and event.chunk and captions.has_partials(stage):
            text += (
                " That counts the earlier chunks too; in the real run, chunks that run at once keep partial results."
            )
        return text + self._implied * (not again)

    def _empty(self, event: Event, value: str) -> str:
        """An entry leaves the workspace."""
        stage, gathered = self._stage, self._gathered.pop(event.coords, value)
        done = captions.fibre(stage, "the").capitalize()
        if stage.races and len(stage.chunks) > 1:
            return f"{done} is done: move its share of {entry(event)}, {value}, out of the workspace to combine later."
        text = f"{done} is complete: move {entry(event)} = {value} from the workspace to the result."
        if gathered != value and stage.implied:
            text += f" The terms that came gave {gathered}, but some were absent, and those count as 0."
        return text

    def _merge(self, event: Event) -> str:
        index = self.index_of(event)
        self._goal = f"{index} = {event.target}"
        where = english.listing(
            [
                f"{self._names[site]} " + ("has run out" if at is None else f"is at {index} = {at}")
                for site, _, at in event.cursors
            ]
        )
        there = [self._names[site] for site, _, at in event.cursors if at == event.target]
        if len(there) == len(event.cursors) > 1:
            return (
                f"{english.listing(there)} meet at {self._goal}, so {'both' if len(there) == 2 else 'all'} take part."
            )
        leaders = f"{english.listing(there or [self._names[event.site]])} lead{'s' * (len(there) < 2)}"
        if event.detail == "union":
            return f"{where}. A union takes the least, so {leaders} with {self._goal}."
        if event.detail == "intersection":
            return f"{where}. An intersection needs every operand, so {leaders}: nothing can match before {self._goal}."
        return f"{where}. Sums take the least and products the greatest, so {leaders} with {self._goal}."

    def _seek(self, event: Event) -> str:
        name, mode = self._names[event.site], self._mode(event)
        at, noun = event.coords[mode], words.mode_noun(mode, len(event.coords))
        if at is not None and event.target is not None and at < event.target:
            finding = "too small, so look to its right"
        else:
            finding = "large enough, so look no further right"
        verb = "Look ahead in" if event.detail == "ahead" else "Search"
        aside = " The next stored entry tells which tile to visit next." * (event.detail == "ahead")
        goal = f"its first {noun} that is at least {event.target}"
        has_positions = not layouts.of(self._stage.tensors[event.tensor])
        probe = f"position {event.position} holds" if has_positions else f"a probe finds {noun}"
        return f"{verb} {name} for {goal}: {probe} {at}, {finding}.{aside}"

    def _move(self, event: Event) -> str:
        """A cursor's move within one level."""
        site, name, mode = self._stage.sites[event.site], self._names[event.site], self._mode(event)
        axis, at, noun = site.axes[mode], event.coords[mode], words.mode_noun(mode, len(site.axes))
        if event.kind == "enter":
            return f"Go down into {noun} {at} of {name}.{self._mapping(event)}"
        if event.kind == "stop":
            return f"{name} has {noun} {at} next, which {self._limit(event)}: the loop stops."
        if event.detail == "zero":
            return f"The diagonal of {name} that crosses {noun} {at} holds a zero there, which is padding: skipped."
        if event.detail != "stride":
            moved = f"has moved on to {self._goal}" if self._goal else "has moved past it"
            return f"{name} has {noun} {at}, but the loop {moved}: skipped."
        if not axes.is_affine(axis) or not axis.terms:
            return f"{name} has {noun} {at}, which its subscript never picks: skipped."
        index = self.index_of(event)
        step = dict(axis.terms)[index]
        first = axis.offset + sum(by * event.indices.get(other, 0) for other, by in axis.terms if other != index)
        visits = _visits(first, step, self._stage.extents.get(index, 3), at or 0)
        return f"{name} has {noun} {at}, but the stride from {first} by {step} visits {visits}: skipped."

    def _limit(self, event: Event) -> str:
        site, mode = self._stage.sites[event.site], self._mode(event)
        axis, size = site.axes[mode], words.shape_of(self._stage.tensors[site.tensor])[mode]
        span, at = axes.reach(axis, self._stage.extents, size), event.coords[mode] or 0
        if len(axis.terms) == 1 and span.low <= span.high and not span.low <= at <= span.high:
            return f"lies outside the window, {span.low} to {span.high}"
        index = self.index_of(event)
        if len(axis.terms) == 1 and axes.is_affine(axis) and (window := self.windows.get(index)):
            value = (at - axis.offset) / (axis.terms[0][1] or 1)
            if index in self._bounds and not window.low <= value <= window.high:
                return f"lies outside the {windows.named(self._bounds[index])}"
            if value > window.high:
                return "lies further than the scan has come"
        if len(axis.terms) == 1 and any(loop.kind != "point" and index in loop.indices for loop in self._stage.loops):
            return "lies outside the current tile"
        return f"this loop over {index} does not reach" if index else "its subscript never picks"


def _visits(first: int, step: int, extent: int, near: int) -> str:
    """A few coordinates of a stride, around the one that it misses."""
    start = max(0, min((near - first) // (step or 1) - 1, extent - 3))
    shown = [str(first + step * k) for k in range(start, min(start + 3, extent))]
    return ", ".join(["…"] * (start > 0) + shown + ["…"] * (start + 3 < extent)) or "nothing"


def entry(event: Event, name: str = "") -> str:
    coords = ", ".join(map(str, event.coords)).replace("None", ":")
    return (name or event.tensor) + f"[{coords}]" * bool(coords)


def summary(counts: Mapping[str, int], sampled: bool = False) -> str:
    nouns = {"read": ("read", ""), "skip": ("skip", ""), "seek": ("search probe", ""), "write": ("write", "")}
    parts = [
        english.plural(counts.get(kind, 0), *noun) for kind, noun in nouns.items() if counts.get(kind) or kind == "read"
    ]
    return f"{'In the traced turns, the' if sampled else 'The'} kernel made {english.listing(parts)}."
