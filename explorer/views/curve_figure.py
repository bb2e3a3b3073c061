"""The curves of a loop's numbers as one picture, for a page that runs no script."""

from collections.abc import Sequence

from explorer import english
from explorer.views import words
from explorer.views.sheet import Sheet, text_width, tint
from explorer.views.shelf import Json

# The picture has no background, so its colours must read on a light page and on a dark one.
_GREY, _BLUE, _AMBER = "#808690", "#3b78e7", "#d9822b"
WIDTH, _ACROSS, _HEIGHT = 740, 4, 112


def png(curves: Sequence[Json]) -> bytes:
    across = min(max(len(curves), 2), _ACROSS)
    sheet = Sheet(WIDTH, _HEIGHT * -(-len(curves) // across), paper=None)
    for number, curve in enumerate(curves):
        row, column = divmod(number, across)
        _draw(sheet, curve, column * WIDTH / across, row * _HEIGHT, WIDTH / across - 16)
    return sheet.png()


def _draw(sheet: Sheet, curve: Json, left: float, top: float, width: float) -> None:
    margin = 6 + max((text_width(label, 9) for _, label in curve["ticks"]), default=0)
    start, bottom = left + margin, top + _HEIGHT - 26

    def at(turn: int, height: float) -> tuple[float, float]:
        return start + (width - margin) * turn / curve["turns"], bottom - height * (_HEIGHT - 54)

    title = f"{curve['name']} = {curve['points'][-1][2]}"
    sheet.text(left + 1, top + 11, words.clip(title, int(width / 6.7)), 11, _BLUE, face="SansMono-Bold")
    for height, label in curve["ticks"]:
        sheet.text(start - 5, at(0, height)[1], label, 9, _GREY, align=1)
        sheet.lines([(*at(0, height), *at(curve["turns"], height))], tint(_GREY, 0.35))
    sheet.text(start, bottom + 13, "0" + "   log scale" * curve["log"], 9, _GREY)
    sheet.text(left + width, bottom + 13, f"turn {english.count(curve['turns'])}", 9, _GREY, align=1)
    ends = [None if height is None else at(turn, height) for turn, height, _ in curve["points"]]
    sheet.lines([(*a, *b) for a, b in zip(ends, ends[1:], strict=False) if a and b], _BLUE, 1.6)
    for dots, colour in ((ends if len(ends) <= 40 else [], _BLUE), ([at(*own) for own in curve["strays"]], _AMBER)):
        sheet.boxes([(x - 1.5, y - 1.5, 3, 3) for x, y in filter(None, dots)], colour)
