"""The clocks and the counters of one profile, and the operations that feed them.

A mark before each operation gives the time until the next mark to that operation's step. Where several functions share
a group, as fused nests do, each is timed on every thread, and they divide the group's time in that proportion.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.inspect.profile import counting, labels
from explorer.inspect.profile.labels import Label
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.runtime.launch import executor, pool, rows
from explorer.runtime.launch.record import Launch
from explorer.runtime.machine.cells import Cell, Ref
from explorer.runtime.machine.ops import Group, Member
from explorer.runtime.program.compiled import Compiled
from explorer.storage.packed import Operand

_FILE = "inspect/profile/clocks.c"
_SEATS, _PITCH = 257, 8  # threads at most, and words between their clocks, which share no line
Key = tuple[Label, ...]  # the steps that share an account
OURS: Key = ()  # the profile's own time
TAKING: Key = (Label("fixed", ""),)


@dataclass
class Spent:
    """On one step of one call."""

    seconds: float = 0
    runs: int = 0
    first: tuple[int, int] = (2**63, 0)  # when it began, which orders the steps
    busy: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of each thread
    fused: bool = False


def _address(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])


@functools.cache
def _mark_cost() -> float:
    """In nanoseconds."""
    last, account = np.zeros(2, np.int64), np.zeros(3, np.int64)
    costs = []
    for _ in range(5):
        account[:] = 0
        routine(_FILE, "marks")([_address(last), _address(account)], ffi.NULL, 0, 200)
        costs.append(account[0] / 200)
    return float(min(costs))


class Accounts:
    """With `counts` its kernels count and are slower, so that its times mean nothing."""

    def __init__(self, counts: bool) -> None:
        self.counts, self.last = counts, np.zeros(2, np.int64)
        self.accounts: dict[Key, np.ndarray] = defaultdict(lambda: np.zeros(3, np.int64))
        self.threads = np.zeros(_SEATS, np.int64)
        self.busy: dict[tuple[Key, Label], np.ndarray] = defaultdict(lambda: np.zeros((_SEATS, _PITCH), np.int64))
        self.tallies: dict[Label, dict[counting.Counted, list[np.ndarray]]] = defaultdict(dict)
        self.bytes: dict[Label, int] = defaultdict(int)
        self._counted = functools.cache(counting.counted)

    def mark(self, key: Key) -> None:
        routine(_FILE, "mark")(self._marking(key), ffi.NULL, 0, 0)

    def _marking(self, key: Key) -> list[int]:
        return [_address(self.last), _address(self.accounts[key])]

    def forget_counts(self) -> None:
        for tally in (tally for own in self.tallies.values() for found in own.values() for tally in found):
            tally[...] = 0

    def stopped(self) -> dict[Label, Spent]:
        """What the call has spent, whether it ended or failed."""
        self.mark(OURS)
        found: dict[Label, Spent] = defaultdict(Spent)
        seats = max(np.count_nonzero(self.threads), pool.threads())
        for key, (nanoseconds, marks, first) in self.accounts.items():
            if not (key and marks) or key == TAKING:
                continue
            seconds = max(nanoseconds - marks * _mark_cost(), 0) / 1e9
            busy = [self.busy[key, label][:seats, 0] / 1e9 for label in key]
            shares = np.array([own.sum() for own in busy]) + 1e-15
            if key[-1].kind == "assembly" and len(key) > 1:  # What Python does around a kernel is all but its time.
                shares = np.array([kernel := min(busy[0].max(), seconds), seconds - kernel]) + 1e-15
            for place, (label, share) in enumerate(zip(key, shares / shares.sum(), strict=True)):
                own = found[label]
                own.seconds, own.runs = own.seconds + float(seconds * share), max(own.runs, int(marks))
                own.first, own.busy = (
                    min(own.first, (int(first), place)),
                    busy[place] + (own.busy if len(own.busy) else 0),
                )
                own.fused |= label.kind == "nest" and sum(other.kind == "nest" for other in key) > 1
        return dict(sorted(found.items(), key=lambda item: item[1].first))

    def _shell(self, function: Any, rows: np.ndarray, buffers: int = 0, tags: int = 0) -> list[int]:
        """The `shell` of clocks.c."""
        run = int(ffi.cast("intptr_t", function))
        return [run, _address(self.threads), len(rows), _address(rows), rows.shape[1], buffers, tags]

    def build(self, compiled: Compiled) -> None:
        """Runs the C compiler on several kernels that count at once."""
        files = dict.fromkeys(own.kernels for task in compiled.tasks if task.step and (own := task.step[0].prepared))
        with ThreadPoolExecutor(pool.threads()) as compilers:
            list(compilers.map(self._counted, files))

    def _tally(self, label: Label, seats: int) -> tuple[counting.Counted, np.ndarray]:
        assert label.prepared
        own = self._counted(label.prepared.kernels)[id(label.step)]
        return own, np.zeros((seats, own.tags + counting.LINES), np.int64)

    def around(self, member: Member, label: Label, key: Key, is_kernel: bool) -> Member:
        if not self.counts:
            function, sizes = routine(_FILE, "timed"), self._shell(member.function, self.busy[key, label])
        elif is_kernel:
            own, tally = self._tally(label, _SEATS)
            self.tallies[label].setdefault(own, []).append(tally)
            function, sizes = routine(_FILE, "counted"), self._shell(own.function, tally, len(member.buffers), own.tags)
        else:
            return member
        return member._replace(
            function=function, sizes=Cell.constant(sizes), buffers=(Ref(member.sizes), *member.buffers)
        )

    def in_python(self, launch: Launch, label: Label) -> tuple[Key, Callable[[dict[str, Any]], Operand]]:
        """For a nest whose chunks Python hands out. One that outgrows its room runs again, and is counted once."""
        key, entry = (label, labels.assembly(label)), launch.entry

        def make(values: dict[str, Any]) -> Operand:
            chunks: dict[tuple[int, int], tuple[counting.Counted, np.ndarray]] = {}

            def function(sizes: Any, buffers: list[Any], begin: int, end: int) -> int:
                if not self.counts:
                    return timed(shell, [sizes, *buffers], begin, end)
                own, tally = chunks[begin, end] = self._tally(label, 1)
                counts = self._shell(own.function, tally, len(buffers), own.tags)
                return routine(_FILE, "counted")(counts, [sizes, *buffers], begin, end)

            for name in (name for name in launch.beforehand if not values[name].checked):
                self.mark((labels.validation(name),))
                values[name] = rows.validated(values[name])
                self.mark(key)
                self.accounts[key][1] -= 1
            made = executor.execute(replace(launch, entry=entry._replace(function=function)), values)
            for own, tally in chunks.values():
                kept = self.tallies[label].setdefault(own, [np.zeros_like(tally)])
                kept[0][...] = merged(own, [kept[0], tally])
            return made

        timed, shell = routine(_FILE, "timed"), self._shell(entry.function, self.busy[key, label])
        return key, make

    def marked(self, key: Key) -> Group:
        return Group((Member(routine(_FILE, "mark"), Cell.constant(self._marking(key)), ()),))


def merged(own: counting.Counted, tallies: Sequence[np.ndarray]) -> np.ndarray:
    """The rows of several threads or chunks as one."""
    every = np.concatenate([tally[tally[:, : own.tags].any(axis=1)] for tally in tallies])
    total = every.sum(axis=0)
    bounds = (
        counting.ARRAYS + counting.WORDS * k + w
        for k in range(len(own.arrays))
        for w in (counting.BELOW, counting.HIGH)
    )
    greatest = [counting.HEAVIEST, *bounds]
    total[greatest] = every[:, greatest].max(axis=0, initial=0)
    return total
