"""Where each index is cut: at the edges of its operands' chunks, as its subscripts see them."""

import itertools
import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from explorer.devices.dask import arrays
from explorer.devices.dask.arrays import Edges
from explorer.devices.dask.setting import Setting, Spans
from explorer.language.functions import Absence
from explorer.language.typing import presence, typed
from explorer.language.typing.typed import Axis, Expr, Path

FEW = 4  # chunks of one operand that a task may hold
_SLIVER = 4  # A cut that would leave less than this part of a chunk is left out, and a halo serves.
Access = tuple[Path, tuple[Edges, ...]]


@dataclass
class Grid:
    """`ties` names for some indices another that they are cut with. The `uncut` ones stay whole, each for a reason."""

    setting: Setting
    accesses: Sequence[Access]
    uncut: dict[str, str] = field(default_factory=dict)
    ties: Mapping[str, str] = field(default_factory=dict)
    target: Access | None = None  # all of whose cuts are made

    def __post_init__(self) -> None:
        self.uncut = {self.ties.get(index, index): why for index, why in self.uncut.items()}
        self.cuts: dict[str, list[int]] = {}
        self.lost: set[str] = set()  # the uncut indices that an operand would have cut
        for path, edges in [self.target] if self.target else []:
            for axis, own in zip(path.axes, edges, strict=True):
                self._take(axis, own, True)
        modes = [
            (axis, own, edges) for path, edges in self.accesses for axis, own in zip(path.axes, edges, strict=True)
        ]
        for axis, own, _ in sorted(modes, key=lambda mode: (mode[0].opaque, -len(mode[2]), not mode[0].whole)):
            self._take(axis, own, False)

    def _take(self, axis: Axis, edges: Edges, all_of_them: bool) -> None:
        for index, wanted, width in self._wanted(axis, edges) if arrays.is_cut(edges) else ():
            index = self.ties.get(index, index)
            wanted = [cut for cut in wanted if 0 < cut < self.setting.extents[index]]
            if wanted and index in self.uncut:
                self.lost.add(index)
            elif wanted:
                least = 1 if all_of_them or index not in self.cuts else max(width // _SLIVER, 1)
                known = self.cuts.setdefault(index, [0, self.setting.extents[index]])
                for cut in wanted:
                    at = bisect_left(known, cut)
                    if min(known[at] - cut, cut - known[at - 1]) >= least:
                        insort(known, cut)

    def _wanted(self, axis: Axis, edges: Edges) -> Iterator[tuple[str, Iterable[int], int]]:
        """For each index, the cuts that this mode asks for, and how many of its values go with one chunk."""
        setting, width = self.setting, arrays.widest(edges)
        if axis.lookup:
            owners = np.searchsorted(edges, setting.binding.lookups[axis.lookup], "right")
            runs = np.flatnonzero(np.diff(owners)) + 1
            orderly = len(runs) < 2 * len(edges) and np.diff(runs, prepend=0, append=len(owners)).max() <= FEW * width
            yield axis.indices[0], runs.tolist() if orderly else range(0, len(owners), width), width
        if axis.computed and not any(isinstance(node, typed.Load) for node in typed.walk(axis.computed.expr)):
            for index in (index for index in axis.indices if not self.is_cut(index)):  # No data says where to cut it.
                run = max(width, -(-setting.extents[index] // (len(edges) - 1)))
                yield index, range(0, setting.extents[index], run), run
        if axis.opaque or not (steps := setting.steps(axis)):
            return
        travel = {index: step * max(setting.extents[index] - 1, 0) for index, step in steps}
        leader, lead = max(steps, key=lambda term: abs(travel[term[0]]))
        others = [(index, step) for index, step in steps if index != leader]
        base = setting.number(axis.offset) + (0 if axis.whole else sum(travel[index] for index, _ in others) // 2)
        passed = (-((base - edge) // lead) if lead > 0 else (base - edge) // -lead + 1 for edge in edges[1:-1])
        yield leader, passed, width // abs(lead)
        for index, step in others:
            if abs(travel[index]) > width:
                yield index, range(0, setting.extents[index], run := max(width // abs(step), 1)), run

    def edges(self, index: str) -> Edges:
        return tuple(self.cuts.get(self.ties.get(index, index), (0, self.setting.extents[index])))

    def is_cut(self, index: str) -> bool:
        return self.ties.get(index, index) in self.cuts

    def refine(self, index: str, parts: int) -> None:
        """Cuts each of its blocks into so many."""
        pairs = itertools.pairwise(edges := self.edges(index))
        cuts = {lo + (hi - lo) * k // n for lo, hi in pairs for n in [min(parts, hi - lo)] for k in range(n)}
        if len(cuts) > 1:
            self.cuts[self.ties.get(index, index)] = [*sorted(cuts), edges[-1]]

    def compensate(self, free: Set[str]) -> None:
        """Where a block must hold many chunks of some mode, it gets thinner along one of the `free` indices."""
        whole, parts = {index: range(extent) for index, extent in self.setting.extents.items()}, dict[str, int]()
        for path, edges in self.accesses:
            stuck = (
                len(arrays.touched(own, self.setting.reach(axis, own[-1], whole)))
                for axis, own in zip(path.axes, edges, strict=True)
                if not axis.opaque and axis.indices and {self.ties.get(i, i) for i in axis.indices} <= self.lost
            )
            spare = [index for index in path.indices if index in free and index not in self.uncut]
            if spare and (held := math.prod(stuck)) > FEW:
                index = max(spare, key=lambda index: arrays.widest(self.edges(index)))
                parts[index] = max(parts.get(index, 1), -(-held // FEW))
        for index, count in parts.items():
            self.refine(index, count)

    def blocks(self, indices: Sequence[str], used: Iterable[str]) -> Iterator[Spans]:
        """The last of the `indices` runs fastest. The other ones that are `used` are whole, or tied."""
        rest = {index: range(self.setting.extents[index]) for index in used}
        ranges = [[range(*pair) for pair in itertools.pairwise(self.edges(index))] for index in indices]
        for spans in itertools.product(*ranges):
            block = rest | dict(zip(indices, spans, strict=True))
            yield block | {index: block[other] for index, other in self.ties.items()}


def accesses(setting: Setting, *exprs: Expr) -> list[Access]:
    """A sweep's reads of its own target are not among them."""
    loads = (node for expr in exprs for node in typed.walk(expr) if isinstance(node, typed.Load) and not node.after)
    return [(path, setting.arrays[path.tensor].edges) for path in dict.fromkeys(load.path for load in loads)]


def scanned(*exprs: Expr) -> dict[str, str]:
    """The indices that scans run along, which a block needs from their start."""
    scans = (node for expr in exprs for node in typed.walk(expr) if isinstance(node, typed.Reduce) and node.along)
    return {str(scan.along): f"{scan.reducer} runs along it" for scan in scans}


def is_idle(expr: Expr, setting: Setting, spans: Spans) -> bool:
    """Whether it is absent throughout a block, as the indices alone show."""
    match expr:
        case typed.Load(path) if any(axis.padded for axis in path.axes):
            return not all(map(len, setting.reaches(path, setting.arrays[path.tensor].shape, spans)))
        case typed.Apply(bound=typed.Bound(terms, start, stop, None)):
            ends = [
                sorted(setting.number(step) * at for at in (spans[i].start, spans[i].stop - 1)) for i, step in terms
            ]
            least, greatest = map(sum, zip(*ends, strict=True))
            return (start is not None and greatest < setting.number(start)) or (
                stop is not None and least >= setting.number(stop)
            )
        case typed.Apply() if expr.entry.absence is not Absence.TRUTH:
            every, places = presence.rule(expr)
            found = [is_idle(expr.args[place], setting, spans) for place in places]
            return any(found) if every else bool(found) and all(found)
        case typed.Reduce(reducer="sum" | "any"):
            return is_idle(expr.body, setting, spans)
    return False
