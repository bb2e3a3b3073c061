"""Interleaved timing, and the comparison that every result must pass."""

import math
import os
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import scipy.sparse as sp

_BATCH = 3e-4  # seconds: a shorter call is repeated for so long, since the clock would count


@dataclass(frozen=True)
class OnThreads:
    count: int
    call: Callable[[], Any]

    def prepared(self) -> Callable[[], Any]:
        os.environ["EXPLORER_THREADS"] = str(self.count)
        return self.call

    def __call__(self) -> Any:
        return self.prepared()()


def medians(calls: Mapping[str, Callable[[], Any]], seconds: float, pause: float = 0) -> dict[str, float]:
    """Runs the calls in turn, at least five times each. `pause` lets another library's threads stop spinning."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    deadline = time.monotonic() + seconds
    with mock.patch.dict(os.environ):
        while len(next(iter(times.values()))) < 5 or time.monotonic() < deadline:
            for name, given in calls.items():
                call = given.prepared() if isinstance(given, OnThreads) else given
                repeats = math.ceil(_BATCH / times[name][-1]) if times[name] else 1
                if pause:
                    time.sleep(pause)
                start = time.perf_counter()
                for _ in range(repeats):
                    result = call()
                times[name].append((time.perf_counter() - start) / repeats)
                del result
    return {name: statistics.median(own) for name, own in times.items()}


def busy(call: Callable[[], Any], seconds: float = 0.3) -> float:
    """How many threads run on average during the call: processor time over elapsed time."""
    with mock.patch.dict(os.environ):
        call()
        used, start = time.process_time(), time.perf_counter()
        while time.perf_counter() < start + seconds:
            call()
        return (time.process_time() - used) / (time.perf_counter() - start)


def verify(label: str, got: Any, expected: Any, tolerance: float = 1e-10) -> None:
    got = got[0] if isinstance(got, tuple) else got
    if sp.issparse(expected):
        error, size = abs(sp.csr_array(got) - expected).data.max(initial=0), abs(expected.data).max(initial=0)
    else:
        error, size = np.abs(got - expected).max(initial=0), np.abs(expected).max(initial=0)
    if got.shape != expected.shape or not error <= tolerance * size:
        raise SystemExit(f"{label}: the result is wrong, by {error:g} in {size:g}")
