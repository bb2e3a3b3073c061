"""Each number that a loop updates, against the turn, as plain data that the card's script and its picture both draw.

A point is `[turn, height, text]`. Heights run from 0 to 1. A value that the scale has no place for has None, and a
place among the `strays`: inf at the top, nan in the middle, and at the bottom -inf and the 0 of a log scale.
"""

import math
from collections.abc import Mapping

import numpy as np

from explorer.inspect.records import Execution
from explorer.storage.packed import Number
from explorer.views import turns, words
from explorer.views.shelf import Json

_CURVES = 24
_DECADES = 3  # that positive values must span to get a log scale
_BLOCKS = "▁▂▃▄▅▆▇█"


def curves(execution: Execution) -> list[Json]:
    found = [
        _curve(name, values) | {"loop": number, "turns": loop.total, "checked": loop.checked}
        for number, loop in enumerate(turns.outermost(execution))
        for name, values in loop.values.items()
        if loop.total and values
    ]
    return found[:_CURVES]


@np.errstate(all="ignore")
def _curve(name: str, values: Mapping[int, Number]) -> Json:
    after = sorted(values)
    given = np.array([values[turn] for turn in after])
    if given.dtype.kind == "c":
        name, given = f"|{name}|", np.abs(given)
    numbers = given.tolist()  # Python's, so that large integers keep their differences
    finite = [value for value in numbers if math.isfinite(value)]
    positive = [math.log10(value) for value in finite if value > 0]
    log = len(positive) > 2 and min(finite) >= 0 and _is_geometric(positive)
    placed = [math.isfinite(value) and (value > 0 or not log) for value in numbers]
    shown = [value for value, fits in zip(numbers, placed, strict=True) if fits]
    low, high = (False, True) if given.dtype.kind == "b" else (min(shown, default=0), max(shown, default=0))

    def height(value: float) -> float:
        at, least, most = (math.log10(own) if log else own for own in (value, low, high))
        if math.isinf(most - least):
            at, least, most = at / 2, least / 2, most / 2
        return round((at - least) / (most - least), 4) if most > least else 0.5

    return {
        "name": words.clip(name, 24),
        "log": log,
        "ticks": [[height(value), words.number(value, 3)] for value in dict.fromkeys([low, high]) if shown],
        "points": [
            [turn, height(value) if fits else None, words.number(value, 4)]
            for turn, value, fits in zip(after, numbers, placed, strict=True)
        ],
        "strays": [
            [turn, 0.5 if math.isnan(value) else float(value > 0)]
            for turn, value, fits in zip(after, numbers, placed, strict=True)
            if not fits
        ],
    }


def _is_geometric(logs: list[float]) -> bool:
    """Whether they span decades, and a linear scale would press a good part of them flat, as it would not a count."""
    top = max(logs)
    return top - min(logs) >= _DECADES and 4 * sum(own < top - 2 for own in logs) >= len(logs)


def text(curve: Json, width: int = 32) -> str:
    """Such as `rr  █▆▃▁  5.4 → 2e-20 (log scale)`."""
    points = curve["points"]
    chosen = [points[at] for at in np.linspace(0, len(points) - 1, min(width, len(points)), dtype=int)]
    line = "".join("·" if height is None else _BLOCKS[round(height * 7)] for _, height, _ in chosen)
    return f"{curve['name']}  {line}  {points[0][2]} → {points[-1][2]}" + " (log scale)" * curve["log"]
