"""One expression run two ways: a table of the counters and times, over both walks."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer import english
from explorer.views import markup, words
from explorer.views.card import Card, html

_COUNTERS = {"read": "Reads", "skip": "Skipped", "seek": "Search probes", "merge": "Merge steps", "write": "Writes"}


class Side(NamedTuple):
    label: str
    card: Card
    seconds: float  # of a warm run


def table(sides: Sequence[Side]) -> dict[str, str]:
    walks = [side.card.walk for side in sides if side.card.walk]
    counted = {name: [walk.counts.get(kind, 0) for walk in walks] for kind, name in _COUNTERS.items()}
    counted["Copies"] = [sum(stage.kind == "copy" for stage in walk.stages) for walk in walks]
    if any(walk.execution.is_sampled for walk in walks):
        counted = {f"{name}, traced turns": amounts for name, amounts in counted.items()}
    rows: list[tuple[str, list[tuple[str, float]]]] = [
        (name, [(english.count(amount), amount / max(amounts)) for amount in amounts])
        for name, amounts in counted.items()
        if any(amounts)
    ]
    figures = [{name: own for tab in s.card.tabs for name, own in getattr(tab, "figures", {}).items()} for s in sides]
    if any(figures):  # A warp's reads are its lanes', which repeat one another, so the counts would mislead.
        rows = [(name, _shares([own.get(name, ("–", 0)) for own in figures])) for name in figures[0] | figures[-1]]
    slowest = max(1e-12, *(side.seconds for side in sides))
    if not any((line := side.card.execution.program.device) and line.name == "emulator" for side in sides):
        rows.append(("Warm run", [(words.duration(side.seconds), side.seconds / slowest) for side in sides]))
    return rendered([words.clip(side.label, 400) for side in sides], rows)


def rendered(labels: Sequence[str], rows: Sequence[tuple[str, Sequence[tuple[str, float]]]]) -> dict[str, str]:
    """A row has a name, and for each label a text and the length of its bar."""
    lines = [" | ".join(labels), *(f"{name:<14}" + "".join(f"{text:>16}" for text, _ in cells) for name, cells in rows)]
    return {"text/html": markup.render("versus.html", labels=labels, rows=rows), "text/plain": "\n".join(lines)}


def _shares(cells: list[tuple[str, float]]) -> list[tuple[str, float]]:
    """A fraction stands as it is, and anything larger as a share of the largest."""
    return [(text, amount / max(1, *(own for _, own in cells))) for text, amount in cells]


def bundle(sides: Sequence[Side], script: bool = True, still: bool = True) -> dict[str, str]:
    counters = table(sides)
    return {
        "text/html": counters["text/html"] + html([side.card for side in sides], script, still),
        "text/plain": "\n".join([counters["text/plain"], *(side.card.text().partition("\n")[0] for side in sides)]),
    }
