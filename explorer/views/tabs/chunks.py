"""The tab of the device `dask`: each tensor's grid of chunks, with the window and one block on it."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from explorer import english
from explorer.devices.dask import plans
from explorer.devices.dask.cards import Grids, Shown
from explorer.devices.dask.setting import hull
from explorer.devices.dask.stages import RESULT
from explorer.views import words
from explorer.views.links import PER_STATEMENT, accesses, hue_of
from explorer.views.shelf import Json
from explorer.views.tabs import Tab

_STAGES, _TENSORS, _LINES, _BLOCKS = 8, 6, 24, 300
_SIDE, _THIN = 168, 20  # pixels of a tensor's longer side, and across a vector


def tab(grids: Grids) -> Tab:
    def data(detail: float) -> Json:
        stages = grids.stages[: max(1, int(_STAGES * detail**0.25))]
        return {"stages": [_stage(own, detail, grids.walks) for own in stages], "more": len(grids.stages) - len(stages)}

    lines = (
        line
        for own in grids.stages[:_STAGES]
        for line in (plans.headline(own.stage), *(f"  {detail}" for detail in plans.details(own.stage)))
    )
    picture = cache(lambda: _picture(_stage(_pictured(grids), 0.01, grids.walks)))
    return Tab("chunks", "Chunks", "\n".join(lines), data, picture)


def _pictured(grids: Grids) -> Shown:
    return max(grids.stages[:_STAGES], key=lambda own: len(own.stage.blocks))


def _modes(edges: Sequence[Sequence[int]]) -> list[int]:
    """Those that are drawn, down and across: the two with the most chunks."""
    return sorted(sorted(range(len(edges)), key=lambda mode: (-len(edges[mode]), -mode))[:2])


class _Grid:
    """One tensor. Places are in pixels, and a vector lies across."""

    def __init__(self, name: str, link: int, edges: Sequence[Sequence[int]]) -> None:
        self.name, self.link, self.edges, self.modes = name, link, edges, _modes(edges)
        sizes = [max(edges[mode][-1], 1) for mode in self.modes]
        self.sides = [round(max(_SIDE * math.sqrt(size / max(sizes)), 3 * _THIN)) for size in sizes]
        self.sides = self.sides if sizes else [_THIN]

    def _at(self, side: int, coordinate: int) -> float:
        return round(self.sides[side] * int(coordinate) / max(self.edges[self.modes[side]][-1], 1), 1)

    def box(self, region: Sequence[Any]) -> list[float]:
        """As x, y, width and height."""
        parts = [hull([region[mode]]) for mode in self.modes]
        ends = [(self._at(side, part.start), self._at(side, part.stop)) for side, part in enumerate(parts)]
        (top, bottom), (left, right) = [(0.0, _THIN), (0.0, _THIN), *ends][-2:]
        return [left, top, round(right - left, 1), round(bottom - top, 1)]

    def data(self, read: set[tuple[int, ...]], windows: Sequence[Sequence[Any]], caption: str) -> Json:
        """Where the chunks are too many to draw, a cell stands for several."""
        runs = [-(-(len(self.edges[mode]) - 1) // _LINES) for mode in self.modes]
        shown = [[*self.edges[mode][:-1:run], self.edges[mode][-1]] for mode, run in zip(self.modes, runs, strict=True)]
        cells = sorted(
            {tuple(place[mode] // run for mode, run in zip(self.modes, runs, strict=True)) for place in read}
        )
        lines = [[self._at(side, edge) for edge in own] for side, own in enumerate(shown)]
        down, across = [[0, _THIN], [0, _THIN], *lines][-2:]
        shape = [own[-1] for own in self.edges]
        return {
            "name": words.clip(self.name, 24),
            "link": self.link,
            "shape": words.dimensions(shape) + f", modes {english.listing([*map(str, self.modes)])}" * (len(shape) > 2),
            "down": down,
            "across": across,
            "cells": [(0, 0, *cell)[-2:] for cell in cells],
            "windows": [self.box(own) for own in windows if all(map(len, own))][:9],
            "caption": caption + ", several to a cell" * (max(runs, default=1) > 1),
        }


def _grids(own: Shown) -> Iterator[tuple[_Grid, Json, list[str]]]:
    """Each with its data, and the names of its windows in a block. The result comes last."""
    stage, setting = own.stage, own.stage.setting
    whole = {index: range(extent) for index, extent in setting.extents.items()}
    places = {access.name: at for at, access in reversed(list(enumerate(accesses(own.statement)))) if at}
    for number, tensor in enumerate([*dict.fromkeys(window.tensor for window in stage.windows)][: _TENSORS - 1]):
        array, windows = setting.arrays[tensor], [window for window in stage.windows if window.tensor == tensor]
        grid = _Grid(
            tensor, own.number * PER_STATEMENT + places.get(tensor, len(accesses(own.statement)) + number), array.edges
        )
        reaches = [setting.reaches(path, array.shape, whole) for window in windows for path in window.paths]
        read, total = plans.chunks_read(stage, tensor), math.prod(len(edges) - 1 for edges in array.edges)
        caption = "in memory" if array.local is not None else f"reads {len(read):,} of {english.plural(total, 'chunk')}"
        yield grid, grid.data(read, reaches, caption), [window.name for window in windows]
    result, written = stage.result, {block.place for block in stage.blocks}
    grid = _Grid(stage.name, own.number * PER_STATEMENT, result.edges)
    caption = f"writes {len(written):,} of {english.plural(math.prod(len(e) - 1 for e in result.edges), 'chunk')}"
    yield (
        grid,
        grid.data(written, [setting.reaches(stage.statement.target.path, result.shape, whole)], caption),
        [RESULT],
    )


def _stage(own: Shown, detail: float, walks: bool) -> Json:
    stage, grids = own.stage, list(_grids(own))
    spread = np.linspace(0, len(stage.blocks) - 1, min(len(stage.blocks), max(int(_BLOCKS * detail), 1)))
    numbers = sorted({*spread.round().astype(int).tolist(), own.block}) if stage.blocks else []
    indices = [index for index in stage.grid.cuts if stage.blocks and index in stage.blocks[0].spans][:6]

    def block(number: int) -> Json:
        held, spans = stage.blocks[number].held, stage.blocks[number].spans
        where = ", ".join(f"{index} from {spans[index].start:,} to {spans[index].stop - 1:,}" for index in indices)
        return {
            "title": f"Block {number + 1:,} of {len(stage.blocks):,}",
            "where": where or "every point",
            "boxes": [
                [grid.box(held[name]) for name in names if all(map(len, held[name]))] for grid, _, names in grids
            ],
        }

    return {
        "title": plans.headline(stage),
        "details": [words.clip(line, 200) for line in plans.details(stage) if " read" not in line or "joins" in line][
            :12
        ],
        "tensors": [data for _, data, _ in grids],
        "blocks": [*map(block, numbers)],
        "walked": numbers.index(own.block) if numbers else None,
        "walks": walks,
    }


def _picture(stage: Json) -> bytes:
    from explorer.views.sheet import HUES, INK, Sheet, text_width, tint

    corners, x, y, tallest = [], 14.0, 36.0, 0.0
    for tensor in stage["tensors"]:
        width = max(
            tensor["across"][-1], text_width(tensor["caption"], 10.5), text_width(tensor["name"] + tensor["shape"], 12)
        )
        if x + width > 706:
            x, y, tallest = 14.0, y + tallest + 56, 0.0
        corners.append((x, y + 18))
        x, tallest = x + width + 30, max(tallest, tensor["down"][-1])
    sheet = Sheet(720, y + tallest + 76)
    sheet.text(14, 17, stage["title"], 12, INK, face="Sans-Bold")
    block = stage["blocks"][stage["walked"]] if stage["blocks"] else None
    for number, (tensor, (x, y)) in enumerate(zip(stage["tensors"], corners, strict=True)):
        hue, down, across = HUES[hue_of(tensor["link"])], tensor["down"], tensor["across"]
        sheet.text(x, y - 12, tensor["name"], 12, hue, face="SansMono-Bold")
        sheet.text(x + text_width(tensor["name"] + " ", 12, "SansMono-Bold"), y - 12, tensor["shape"], 10.5, "#6b6b6b")
        sheet.box(x, y, across[-1], down[-1], fill="#e2e2e2")
        cells = [
            (x + across[c], y + down[r], across[c + 1] - across[c], down[r + 1] - down[r]) for r, c in tensor["cells"]
        ]
        sheet.boxes(cells, fill=tint(hue, 0.2))
        held = [(x + a, y + b, max(w, 1.5), max(h, 1.5)) for a, b, w, h in (block["boxes"][number] if block else ())]
        sheet.boxes(held, fill=tint(hue, 0.75))
        sheet.lines([(x + at, y, x + at, y + down[-1]) for at in across[1:-1]], "white", 1.2)
        sheet.lines([(x, y + at, x + across[-1], y + at) for at in down[1:-1]], "white", 1.2)
        sheet.boxes([(x + a, y + b, w, h) for a, b, w, h in tensor["windows"]], edge=hue, line=1.5)
        sheet.text(x, y + down[-1] + 13, tensor["caption"], 10.5, "#6b6b6b")
    legend = "Outlined: the window. Tinted: the chunks that it touches."
    legend += f" Solid: {block['title'].lower()}, {block['where']}." if block else ""
    sheet.text(14, sheet.height - 14, words.clip(legend, 125), 10.5, "#6b6b6b")
    return sheet.png()
