"""This machine's bandwidth and arithmetic, measured once for each number of threads, and kept beside the kernels."""

import hashlib
import json
import math
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from explorer.runtime.build import cache, toolchain
from explorer.runtime.build.cache import ffi
from explorer.runtime.build.routines import routine
from explorer.runtime.launch import jobs, pool
from explorer.storage import memory

_FILE = "inspect/profile/machine.c"
SIZES = (2**15, 2**19, 2**22, 2**24, 2**27)  # bytes
_ROUNDS, _QUIET = 3, 0.7  # of each measurement, and the share of the processors that it must have had to be kept
_known: dict[int, "Machine"] = {}


@dataclass(frozen=True)
class Machine:
    """Rates in a second, on all the threads together. There is one of `streams` and `gathers` for each of `SIZES`."""

    threads: int
    arithmetic: float  # operations on 8-byte values
    streams: tuple[float, ...]  # bytes
    gathers: tuple[float, ...]  # reads at random
    fresh: float  # bytes of new memory

    def bandwidth(self, size: float) -> float:
        return _between(self.streams, size)

    def gathering(self, size: float) -> float:
        return _between(self.gathers, size)


def _between(rates: tuple[float, ...], size: float) -> float:
    return math.exp(np.interp(math.log(max(size, 1)), np.log(SIZES), np.log(rates)))


def known() -> Machine:
    """Figures that were taken while other programs had the processors serve this process only."""
    if (threads := pool.threads()) not in _known:
        path = _path(threads)
        if (found := _stored(path, threads)) is None:
            found, share = measured(threads)
            with suppress(OSError):
                if path and share >= _QUIET:
                    path.write_text(json.dumps(asdict(found)), "ascii")
        _known[threads] = found
    return _known[threads]


def _path(threads: int) -> Path | None:
    key = hashlib.sha256(f"{toolchain.fingerprint('')} {threads} {SIZES}".encode()).hexdigest()[:16]
    return home / f"machine-{key}.json" if (home := cache.folder()) else None


def _stored(path: Path | None, threads: int) -> Machine | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        own = json.loads(path.read_text("ascii") if path else "")
        found = Machine(threads, own["arithmetic"], tuple(own["streams"]), tuple(own["gathers"]), own["fresh"])
        rates = found.arithmetic, found.fresh, *found.streams, *found.gathers
        if path and len(found.streams) == len(found.gathers) == len(SIZES) and all(0 < r < math.inf for r in rates):
            with suppress(OSError):
                path.touch()  # The folder is pruned by age.
            return found
    return None


def share_now() -> float:
    """Of the processors, that this process gets just now. It is 1 unless other programs are taking much of them."""
    threads = pool.threads()
    share = statistics.fmean(_at_once(partial(_arithmetic, 2**22), threads)[1] for _ in range(2))
    return share if share < _QUIET else 1


def _call(name: str, array: np.ndarray, turns: int, seed: int = 0) -> int:
    return int(routine(_FILE, name)([len(array), seed], [ffi.from_buffer(array)], 0, turns))


def _arithmetic(turns: int, part: int) -> float:
    return _call("arithmetic", np.array([0.5, 0.25, 0]), turns)


def _at_once(work: Callable[[int], float], threads: int) -> tuple[float, float]:
    """How much they all do in a second, and the share of their time in which they ran."""
    done: list[tuple[float, float, float, float]] = []

    def task(part: int) -> None:
        began, used = time.perf_counter(), time.thread_time()
        done.append((work(part), began, time.perf_counter(), time.thread_time() - used))

    routine(_FILE, "arithmetic")  # compiles
    jobs.in_parallel("Measuring", task, threads)
    amounts, starts, ends, used = zip(*done, strict=True)
    spent = max(max(ends) - min(starts), 1e-9)
    return sum(amounts) / spent, max(sum(used) / threads / spent, 0.01)


def measured(threads: int) -> tuple[Machine, float]:
    """And the share of its threads' time in which they ran."""
    largest = max(size for size in SIZES if size == SIZES[0] or memory.fits(2 * size))
    data, shares = np.ones(largest // 8, np.uint64), list[float]()

    def rate(work: Callable[[int], float]) -> float:
        rates, own = zip(*(_at_once(work, threads) for _ in range(_ROUNDS)), strict=True)
        shares.extend(own)
        return max(rate / (share if share < _QUIET else 1) for rate, share in zip(rates, own, strict=True))

    def stream(size: int, part: int) -> float:
        own = data[part * (length := max(size // 8 // threads, 64)) :][:length]
        _call("stream", own, turns := max(2**26 // max(own.nbytes, 1) // (1 + (size > 2**21)), 1))
        return own.nbytes * turns

    def gather(size: int, part: int) -> float:
        _call("gather", data[: size // 8], turns := 2**20 if size < 2**23 else 2**18, time.perf_counter_ns() + part)
        return turns

    def fresh(part: int) -> float:
        _call("fresh", own := np.empty(max(largest // 3 // threads, min(largest // threads, 34 << 20)) // 8), 0)
        return own.nbytes

    sizes = [min(size, largest) for size in SIZES]
    streams = [rate(partial(stream, size)) for size in sizes]
    gathers = [rate(partial(gather, size)) for size in sizes]
    arithmetic = rate(partial(_arithmetic, 2**20))
    falling = (tuple(np.maximum.accumulate(own[::-1])[::-1].tolist()) for own in (streams, gathers))
    return Machine(threads, arithmetic, next(falling), next(falling), rate(fresh)), float(np.quantile(shares, 0.6))
