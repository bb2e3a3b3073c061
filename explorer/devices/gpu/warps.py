"""What the warps of a kernel do, from a run of it with probes under the emulator."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compiler.cuda import printer
from explorer.compiler.cuda.mapping import WARP_SIZE
from explorer.compiler.cuda.printer import Site
from explorer.compiler.ir.signature import RESULT
from explorer.devices.gpu import emulation
from explorer.devices.gpu.machine import Module
from explorer.language.syntax import Statement

SECTOR = 32  # bytes
_STEPS = 64  # that are kept of one warp
_ACCESSES = 1 << 24  # by single lanes, after which a launch starts no further block


@dataclass(frozen=True)
class Warps:
    """Totals over the instructions that read or write the device's memory.

    `active_lanes` is the share of a warp's 32 lanes that take part in one. `sector_use` is the share of the bytes in
    the sectors it touches that it wants. `imbalance` is the instructions of the longest warp over the mean.
    """

    active_lanes: float
    sector_use: float
    imbalance: float


@dataclass(frozen=True)
class Grid:
    """One launch. A step is a site, a mask of lanes, and each lane's position in the site's array."""

    number: int  # of its statement
    statement: Statement
    name: str
    title: str
    lines: Sequence[str]
    blocks: int
    emulated: int  # of the blocks
    threads: int
    sites: Sequence[Site]
    arrays: Sequence[np.ndarray | None]  # of each site
    totals: np.ndarray  # of each site: instructions, lanes, sectors and bytes
    work: np.ndarray  # the instructions of each warp
    steps: dict[int, np.ndarray]  # of the first warp that had work, and of the longest


def totals_of(grids: Sequence[Grid]) -> Warps:
    """A warp that found nothing to do counts for nothing."""
    instructions, lanes, sectors, used = sum((grid.totals.sum(0) for grid in grids), np.zeros(4)).tolist()
    busy = [grid.work[grid.work > 0] for grid in grids if grid.work.any()]
    if not busy:
        return Warps(1.0, 1.0, 1.0)
    imbalance = sum(work.max() for work in busy) / sum(work.mean() for work in busy)
    return Warps(lanes / (WARP_SIZE * instructions), used / (SECTOR * sectors), float(imbalance))


@dataclass(frozen=True)
class Emulation:
    """It is `partial` if a launch was too long to follow to its end, and so the rest of its statement is missing."""

    grids: tuple[Grid, ...]
    partial: bool
    view: str = "warps"

    @property
    def totals(self) -> Warps:
        return totals_of(self.grids)


class Enough(Exception):
    """A launch has used up its accesses, so its result is not whole."""


@functools.lru_cache(64)
def _traced(module: Module) -> printer.Source:
    return printer.printed(module.kernels, traced=True)


class Recorder(emulation.Emulator):
    """It also watches for two threads that store to one entry of a result with neither an atomic nor a barrier."""

    def __init__(self, number: int, statement: Statement) -> None:
        self.number, self.statement, self.grids = number, statement, list[Grid]()

    def run(self, module: Module, number: int, blocks: int, arguments: Sequence[Any]) -> None:
        source, kernel = _traced(module), module.kernels[number]
        own, warps = source.kernels[number], -(-kernel.threads // WARP_SIZE)
        given = dict(zip(kernel.function.signature.arguments, arguments, strict=True))
        arrays = [given[site.argument] if site.argument else None for site in own.sites]
        stores = [site.kind == "store" and bool(site.argument and site.argument.source == RESULT) for site in own.sites]
        described = zip(own.sites, arrays, stores, strict=True)
        sites = [
            (site.order, 0, 0) if a is None else (site.order, 1 + plain, a.itemsize) for site, a, plain in described
        ]
        entries = max((np.size(array) for array, plain in zip(arrays, stores, strict=True) if plain), default=0)  # type: ignore[arg-type]
        totals, work = np.zeros((len(sites), 4), np.int64), np.zeros(blocks * warps, np.int64)
        steps, kept = np.zeros((warps, _STEPS, 2 + WARP_SIZE), np.int64), np.full(2 + 2 * _STEPS * (2 + WARP_SIZE), -1)
        buffers = np.array(sites, np.int64), totals, work, steps, kept, np.zeros(2 * entries, np.int64)
        outcome = emulation.emulated(
            source.text, own.name, blocks, kernel.threads, arguments, (_STEPS, _ACCESSES, *buffers)
        )
        lines = module.source.kernels[number].lines
        assert outcome.kind != emulation.RACE, f"threads race at {lines[own.sites[outcome.where].line].strip()}"
        done = outcome.block if outcome.kind == emulation.SPENT else blocks
        recorded = zip(kept[:2].tolist(), kept[2:].reshape(2, _STEPS, -1), strict=True)
        found = {warp: rows[: work[warp]] for warp, rows in recorded if warp >= 0}
        title = kernel.function.comment[0]
        self.grids.append(
            Grid(
                self.number,
                self.statement,
                own.name,
                title,
                lines,
                blocks,
                done,
                kernel.threads,
                own.sites,
                arrays,
                totals,
                work[: done * warps],
                found,
            )
        )
        if done < blocks:
            raise Enough
