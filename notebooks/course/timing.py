"""Times several ways to compute one thing."""

import statistics
import time
from collections.abc import Callable, Mapping

_BAR = 36  # characters


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 5) -> None:
    """Prints each function's median time. They take turns, after one untimed call each, which does any compiling."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, runner in runners.items():
            start = time.perf_counter()
            runner()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
    best, worst, width = min(medians.values()), max(medians.values()), max(map(len, medians))
    for name, seconds in medians.items():
        bar = "█" * max(1, round(_BAR * seconds / worst))
        remark = "fastest" if seconds == best else f"{seconds / best:.1f}× as long"
        print(f"{name:<{width}} {1000 * seconds:8.2f} ms  {bar} {remark}")
