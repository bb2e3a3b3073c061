"""Decodes the rows of a traced kernel's log: a probe's number, a value in two words, then the probe's fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.compiler import ir
from explorer.inspect.records import Axis, Event, Stage
from explorer.language.typing.typed import Load
from explorer.storage.packed import Packed

FIELDS = 3  # the column where they start

Row = list[int]


class Decoder:
    """Works out what each probe means once, since a slider redraws a thousand events at every move."""

    def __init__(
        self,
        stage: Stage,
        number: int,
        loads: Sequence[Load],
        probes: Sequence[ir.Probe],
        lines: Mapping[ir.Probe, int],
    ) -> None:
        self.stage, self.number, self.probes, self.lines = stage, number, probes, lines
        self.sites = {load: site for site, load in enumerate(loads)}

    def events(self, log: np.ndarray, chunks: Sequence[int]) -> list[Event]:
        readers = {number: self._reader(self.probes[number], log) for number in np.unique(log[:, 0]).tolist()}
        return [readers[row[0]](row, place, chunks[place]) for place, row in enumerate(log.tolist())]

    def _reader(self, probe: ir.Probe, log: np.ndarray) -> Callable[[Row, int, int], Event]:
        stage, kind, line = self.stage, probe.kind, self.lines.get(probe, self.stage.lines[0])
        keys: list[tuple[str, Any]] = [*probe.fields, *[("position", None)] * (kind == "seek")]
        columns = {key: column for column, key in enumerate(keys, FIELDS)}
        named = [(index, column) for (role, index), column in columns.items() if role == "index"]
        merged = [
            (self.sites[key[0]], key[1], columns["cursor", key], column)
            for (role, key), column in columns.items()
            if role == "at"
        ]
        at, wanted, last = (columns.get((role, None)) for role in ("position", "target", "last"))
        writes = kind in ("write", "gather")
        own = len(self.sites) if writes else self.sites[probe.load]
        values = None if probe.value is None else np.ascontiguousarray(log[:, 1:FIELDS]).view(probe.load.dtype)[:, 0]
        locators = [[_locator(axis, dict(named), columns) for axis in site.axes] for site in stage.sites]

        def read(row: Row, place: int, chunk: int) -> Event:
            site, level, position, target = own, probe.level, row[at] if at else None, row[wanted] if wanted else None
            cursors = tuple(
                (other, row[cursor], None if row[value] < 0 else row[value]) for other, _, cursor, value in merged
            )
            for other, depth, cursor, value in reversed(merged):
                if row[value] == target:
                    site, level, position = other, depth, row[cursor]
            name = stage.sites[site].tensor
            tensor = stage.result if writes else stage.tensors[name]
            coords = [locate(row) for locate in locators[site]]
            if isinstance(tensor, Packed) and last:
                coords[tensor.format.modes[-1]] = row[last]
            elif isinstance(tensor, Packed) and position is not None and kind != "read":
                if layout := tensor.format._layout:
                    coords[1] = layout.column(tensor.levels, coords[0] or 0, position) if level else None
                elif (crd := tensor.levels[level].crd) is not None:
                    coords[tensor.format.modes[level]] = crd.item(position)
                for mode in tensor.format.modes[level + 1 :]:
                    coords[mode] = None
            indices = {index: row[column] for index, column in named}
            found = None if values is None else values[place]
            return Event(
                kind,
                name,
                tuple(coords),
                line,
                self.number,
                site,
                level,
                position,
                indices,
                chunk,
                found,
                target,
                probe.detail,
                cursors,
            )

        return read


def _locator(axis: Axis, columns: Mapping[str, int], fields: Mapping[Any, int]) -> Callable[[Row], int | None]:
    """The coordinate of a subscript in a row of the log; None if one of its indices is not bound yet."""
    if axis.computed is not None:
        column = fields.get(("lookup", axis.computed))
        return lambda row: None if column is None else row[column]
    if any(index not in columns for index, _ in axis.terms):
        return lambda _: None
    terms, lookup = [(columns[index], step) for index, step in axis.terms], axis.lookup

    def locate(row: Row) -> int:
        coordinate = axis.offset
        for column, step in terms:
            coordinate += step * row[column]
        return coordinate if lookup is None else lookup.item(coordinate)

    return locate
