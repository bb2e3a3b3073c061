"""The warp view as one picture, for a page that runs no script: the totals, a typical instruction, and the work."""

from explorer import english
from explorer.views import words
from explorer.views.sheet import Sheet, tint
from explorer.views.shelf import Json

# The picture has no background, so its colours must read on a light page and on a dark one.
_GREY, _BLUE, _AMBER = "#808690", "#3b78e7", "#d9822b"
_WIDTH, _LANES, _SECTOR = 720, 32, 32


def png(data: Json) -> bytes:
    sheet, grid, (lanes, use, imbalance) = Sheet(_WIDTH, 268, paper=None), data["grids"][data["opens"]], data["totals"]
    meters = (f"{lanes:.0%}", "active lanes", lanes), (f"{use:.0%}", "sector use", use)
    for place, (figure, name, share) in enumerate([*meters, (f"{imbalance:.1f}×", "imbalance", 1 / imbalance)]):
        left, colour = 1 + place * 244, _BLUE if share >= 0.5 else _AMBER
        sheet.text(left, 12, figure, 16, colour, face="Sans-Bold")
        sheet.text(left + 226, 14, name, 11, _GREY, align=1)
        sheet.boxes([(left, 27, 226, 4)], tint(_GREY, 0.25))
        sheet.boxes([(left, 27, 226 * share, 4)], colour)
    _instruction(sheet, grid, 56)
    _work(sheet, grid, 200)
    return sheet.png()


def _instruction(sheet: Sheet, grid: Json, top: float) -> None:
    """The middle one, of those that the longest warp makes most often."""
    warp = grid["warps"][-1]
    sites = [site for site, _ in warp["steps"]]
    usual = max(reversed(sites), key=sites.count)
    alike = [places for site, places in warp["steps"] if site == usual]
    site, places = grid["sites"][usual], alike[len(alike) // 2]
    cells, active = _SECTOR // site["bytes"], [place for place in places if place is not None]
    sectors, pitch = sorted({place // cells for place in active}), _WIDTH / _LANES
    told = f"{len(active)} of 32 lanes touch {english.plural(len(sectors), 'sector')} of {words.clip(site['name'], 30)}"
    sheet.text(1, top, f"One instruction of the longest warp: {told}", 11, _GREY)
    for colour, wanted in ((_BLUE, True), (tint(_GREY, 0.2), False)):
        own = (lane for lane, place in enumerate(places) if (place is not None) == wanted)
        sheet.boxes([(lane * pitch + 1, top + 14, pitch - 2, 20) for lane in own], colour)
    width = min(_WIDTH / len(sectors), 96)
    left, cell = (_WIDTH - width * len(sectors)) / 2, (width - 4) / cells

    def x(place: int) -> float:
        return left + sectors.index(place // cells) * width + 2 + place % cells * cell

    wires = ((lane, place) for lane, place in enumerate(places) if place is not None)
    sheet.lines([((lane + 0.5) * pitch, top + 34, x(at) + cell / 2, top + 96) for lane, at in wires], tint(_BLUE, 0.5))
    sheet.boxes([(x(sector * cells), top + 96, width - 4, 20) for sector in sectors], tint(_AMBER, 0.22), _GREY, 0.7)
    sheet.boxes([(x(place) + 0.4, top + 96.4, max(cell - 0.8, 0.6), 19.2) for place in set(active)], _BLUE)


def _work(sheet: Sheet, grid: Json, top: float) -> None:
    bars, bottom = grid["bars"], top + 66
    most, pitch = max(bars), min(_WIDTH / len(bars), 24)
    told = f"the longest has {english.count(most)}, and the mean is {grid['mean']:,.1f}"
    sheet.text(1, top, f"Instructions of each warp of {words.clip(grid['name'], 30)}: {told}", 11, _GREY)
    boxes = [(k * pitch, bottom - 52 * bar / most, pitch * 0.8, 52 * bar / most) for k, bar in enumerate(bars)]
    sheet.boxes(boxes, tint(_BLUE, 0.75))
    sheet.lines([(0, mean := bottom - 52 * grid["mean"] / most, pitch * len(bars), mean)], _AMBER)
