"""Which steps of a run a scene shows, and the notice that says so when it is not all of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from explorer import english
from explorer.inspect.records import Event, Walk

REACH = "To see any other part, run the cell with --explore and give its Walk control an iteration of the outer loop."


class Shown(NamedTuple):
    """Consecutive events of one stage."""

    events: Sequence[Event]
    missed: int  # the stage's steps between these and the last that were shown
    before: Mapping[str, int]  # the whole run's earlier steps, by kind
    closes: bool  # no step of the stage comes later


def shown(walk: Walk, most: int, stages: int) -> dict[int, list[Shown]]:
    """By stage, for the first few. If there are more than `most` events, every stretch loses the same part."""
    stretches = [stretch for stretch in walk.stretches if stretch.stage < stages]
    share = min(1, most / max(sum(stretch.length for stretch in stretches), 1))
    found: dict[int, list[Shown]] = defaultdict(list)
    ends: Counter[int] = Counter()
    at = 0
    for stretch in stretches:
        number, events = stretch.stage, walk.events[at : at + math.ceil(stretch.length * share)]
        before = sum((Counter(stage.counts) for stage in walk.stages[:number]), Counter(stretch.before))
        missed, ends[number] = stretch.first - ends[number], stretch.first + len(events)
        closes = ends[number] == sum(walk.stages[number].counts.values())
        if found[number] and not missed:
            last = found[number][-1]
            found[number][-1] = last._replace(events=(*last.events, *events), closes=closes)
        else:
            found[number].append(Shown(events, missed, dict(before), closes))
        at += stretch.length
    return found


def notice(walk: Walk, by_stage: Mapping[int, Sequence[Shown]], stages: int) -> str:
    parts = [part for own in by_stage.values() for part in own]
    steps, total = sum(len(part.events) for part in parts), sum(walk.counts.values())
    if steps == total and stages == len(walk.stages):
        return ""
    text = f"{english.count(steps)} of {english.plural(total, 'step')}"
    if walk.start:
        text += f", from iteration {english.count(walk.start)} of the outer loop"
    elif not parts or sum(parts[-1].before.values()) + len(parts[-1].events) == steps:
        text = f"the first {text}"
    else:
        text += f", in {len(parts)} stretches across the run"
    if stages < len(walk.stages):
        text += f", in {stages} of {len(walk.stages)} stages"
    advice = [REACH] * any(stage.chunks[-1][1] > 1 for stage in walk.stages if stage.chunks)
    advice += ["A larger --max-steps records more."] * (steps == len(walk.events) < total)
    whole = (
        "The totals count every step of the traced turns"
        if walk.execution.is_sampled
        else "The result and the totals are whole"
    )
    return " ".join([f"The walk shows {text}. {whole}.", *advice])
