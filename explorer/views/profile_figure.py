"""A profile as a picture, for where no script runs: the time line, the roofline, and the points and threads."""

import math
from collections.abc import Sequence

from explorer import english
from explorer.views import words
from explorer.views.sheet import HUES, INK, Sheet, text_width, tint
from explorer.views.shelf import Json

WIDTH, _EDGE, _ROW, _ROWS = 720, 14, 19, 12
_GREY = "#6b7078"
_TONES = {"nest": 1, "conversion": 2, "assembly": 3, "copy": 4, "validation": 5, "memory": 6}  # as in profile.css


def png(data: Json) -> bytes:
    steps = data["steps"]
    listed = sorted(sorted(range(len(steps)), key=lambda at: -steps[at]["share"])[:_ROWS])
    top = 90 + _ROW * len(listed)
    sheet = Sheet(WIDTH, top + (196 if data["roofline"] else 0))
    sheet.text(_EDGE, 24, data["time"], 22, face="Sans-Bold")
    left = _EDGE + text_width(data["time"], 22, "Sans-Bold") + 12
    sheet.text(left, 27, f"a warm call · {data['cause']}", 12, _GREY)
    if data["advice"]:
        best = f"{data['advice'][0]['times']} as fast with a rewrite"
        sheet.text(WIDTH - _EDGE, 27, best, 12, HUES[0], 1, "Sans-Bold")
    _time_line(sheet, data, listed)
    if data["roofline"]:
        _roofline(sheet, data["roofline"], top + 4)
        visited, useful, idle = data["points"]
        points = [("visited", visited), ("useful", useful), *[("change it", useful - idle)] * (10 * idle > useful)]
        bars = [(name, count / max(visited, 1), english.count(count)) for name, count in points]
        below = _meters(sheet, f"Points of the nest for {data['roofline']['name']}", bars, top + 4)
        shares = [(f"thread {at + 1}", share, f"{share:.0%}") for at, share in enumerate(data["threads"][:4])]
        _meters(sheet, "Threads, the busiest first", shares, below + 8)
    return sheet.png()


def _tone(kind: str) -> str:
    return HUES[_TONES[kind]] if kind in _TONES else "#a0a3a8"


def _time_line(sheet: Sheet, data: Json, listed: Sequence[int]) -> None:
    start, whole, lane = 0.0, WIDTH - 2 * _EDGE, 190
    for at, step in enumerate(data["steps"]):
        tone, share = _tone(step["kind"]), step["share"]
        sheet.box(_EDGE + start * whole, 46, max(share * whole - 1, 1), 24, fill=tone)
        name = f"{step['name'] if step['kind'] == 'nest' else data['kinds'][step['kind']]} {share:.0%}"
        if text_width(name, 11, "Sans-Bold") + 8 < share * whole:
            sheet.text(_EDGE + (start + share / 2) * whole, 58, name, 11, "white", 0.5, "Sans-Bold")
        if at in listed:
            y = 88 + _ROW * listed.index(at)
            sheet.box(_EDGE, y - 4, 8, 8, fill=tone)
            sheet.text(_EDGE + 14, y, words.clip(step["text"], 58), 10, face="SansMono")
            sheet.box(396, y - 4, lane, 8, fill=tint(INK, 0.15))
            sheet.box(396 + min(start * lane, lane - 1.5), y - 4, max(share * lane, 1.5), 8, fill=tone)
            sheet.text(650, y, step["time"], 10.5, INK, 1, "Sans-Bold" if step["slowest"] else "Sans")
            sheet.text(WIDTH - _EDGE, y, step["bytes"], 10, _GREY, 1)
        start += share


def _short(value: float) -> str:
    unit, scale = next(((u, s) for u, s in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)) if value >= s), ("", 1))
    return f"{float(f'{value / scale:.2g}'):g}{unit}"


def _roofline(sheet: Sheet, roof: Json, above: float) -> None:
    left, right, top, bottom = 50, 370, above + 22, above + 156
    rate, peak, bandwidth = roof["operations"], roof["arithmetic"], roof["bandwidth"]
    intensity, ridge = rate / roof["traffic"], peak / bandwidth
    x0, x1 = (
        math.floor(math.log10(min(intensity / 2, ridge / 10))),
        math.ceil(math.log10(max(2 * intensity, 4 * ridge))),
    )
    y0, y1 = math.floor(math.log10(min(rate / 2, bandwidth * 10.0**x0))), math.log10(max(peak, rate)) + 0.5

    def at(across: float, up: float) -> tuple[float, float]:
        x, y = (math.log10(across) - x0) / (x1 - x0), (math.log10(up) - y0) / (y1 - y0)
        return left + x * (right - left), bottom - y * (bottom - top)

    sheet.text(_EDGE, above + 8, "Roofline: operations a second", 11, face="Sans-Bold")
    for power in range(x0, x1 + 1, 1 + (x1 - x0) // 8):
        x = at(10.0**power, 1)[0]
        sheet.lines([(x, top, x, bottom)], tint(INK, 0.1))
        sheet.text(x, bottom + 9, _short(10.0**power), 9, _GREY, 0.5)
    for power in range(y0, math.floor(y1) + 1, 1 + int(y1 - y0) // 8):
        y = at(1, 10.0**power)[1]
        sheet.lines([(left, y, right, y)], tint(INK, 0.1))
        sheet.text(left - 5, y, _short(10.0**power), 9, _GREY, 1)
    first, corner, last = at(10.0**x0, bandwidth * 10.0**x0), at(ridge, peak), at(10.0**x1, peak)
    sheet.polygons([[first, corner, last, (right, bottom), (left, bottom)]], tint(HUES[1], 0.09))
    sheet.lines([(*first, *corner), (*corner, *last)], INK, 1.5)
    sheet.text(right, corner[1] - 8, f"{_short(bandwidth)}B/s, then {_short(peak)}/s", 9, _GREY, 1)
    ceiling = min(peak, bandwidth * intensity)
    (x, y), flipped = at(intensity, rate), at(intensity, rate)[0] > right - 140
    sheet.lines([(x, y, *at(intensity, ceiling))], tint(HUES[1], 0.5))
    sheet.polygons(
        [[(x + 4.5 * math.cos(k * math.pi / 8), y + 4.5 * math.sin(k * math.pi / 8)) for k in range(16)]], HUES[1]
    )
    said = f"{roof['name']}, at {rate / ceiling:.0%} of its roof".replace("at 0%", "under 1%")
    sheet.text(x + (-9 if flipped else 9), y + 8, said, 10, HUES[1], float(flipped), "Sans-Bold")
    sheet.text((left + right) / 2, bottom + 23, "operations for each byte", 9, _GREY, 0.5)


def _meters(sheet: Sheet, title: str, bars: Sequence[tuple[str, float, str]], top: float) -> float:
    """Returns where they end."""
    sheet.text(404, top + 8, title, 11, face="Sans-Bold")
    for row, (name, share, text) in enumerate(bars):
        y = top + 28 + 17 * row
        sheet.text(404, y, name, 10, _GREY)
        sheet.box(466, y - 4, 140, 8, fill=tint(INK, 0.15))
        sheet.box(466, y - 4, max(140 * share, 1.5), 8, fill=HUES[1])
        sheet.text(WIDTH - _EDGE, y, text, 10, INK, 1)
    return top + 24 + 17 * len(bars)
