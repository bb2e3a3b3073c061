"""Prints the tables of docs/performance.md."""

import argparse
import os
import platform
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import scipy

import explorer
from benchmarks import blocked, growth, latency, matrices, programs, recurrences, rivals
from benchmarks.cases import CASES, Case
from benchmarks.timing import OnThreads, busy, medians, verify

_SETTLE = 0.25  # seconds, for the idle threads of BLAS and OpenMP to stop spinning
_GROUPS = {
    "Kernel": CASES,
    "Program": programs.LOOPS,
    "Statement": programs.STATEMENTS,
    "Recurrence": recurrences.CASES,
    "Format": blocked.CASES,
}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def measure(case: Case, operands: dict[str, Any], others: Mapping[str, Any], seconds: float) -> dict[str, float]:
    kernel = explorer.compile(case.source, **operands)
    calls = {name: OnThreads(count, lambda: kernel(**operands)) for name, count in (("one", 1), ("two", 2))}
    baseline, threads = case.baseline, busy(calls["two"])
    calls["baseline"] = OnThreads(2, lambda: baseline(**operands)) if baseline else calls["one"]
    expected = case.comparable and case.comparable(calls["baseline"]())
    for name in ("one", "two") if case.comparable else ():
        verify(case.title, calls[name](), expected)
    if not (baseline and case.comparable) and not explorer.check(case.source, **operands).ok:
        raise SystemExit(f"{case.title}: the result is wrong")
    times = medians(calls, seconds, _SETTLE * case.blas)
    for name, make in others.items():
        if rival := make(case.title, **operands):
            verify(f"{case.title} in {name}", rival[1](rival[0]()), expected)
            times |= medians(
                {name: rival[0]}, seconds / 2
            )  # Interleaved, its spinning threads would slow the baseline.
            time.sleep(_SETTLE)
    return times | {"busy": threads}


def speeds(
    cases: Sequence[Case], inputs: Mapping[str, Any], others: Mapping[str, Any], seconds: float
) -> Iterator[list[str]]:
    for case in cases:
        given = (case.operands(matrix) for matrix in inputs.values()) if case.per_matrix else [case.operands()]
        found = [measure(case, operands, others, seconds) for operands in given]

        def ratios(slow: str, fast: str, found: list[dict[str, float]] = found) -> list[float]:
            return [times[slow] / times[fast] for times in found]

        yield [
            case.title,
            f"**{geometric_mean(ratios('baseline', 'two')):.2f}**",
            ", ".join(f"{ratio:.2f}" for ratio in ratios("baseline", "two")) * case.per_matrix,
            ", ".join(f"{times['two'] * 1e3:.3g}" for times in found),
            ", ".join(f"{ratio:.2f}" for ratio in ratios("baseline", "one")),
            f"{geometric_mean(times['busy'] for times in found):.2f}",
            *(f"{geometric_mean(ratios('baseline', name)):.2f}" if name in found[0] else "" for name in others),
        ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Times kernels beside SciPy and NumPy.")
    parser.add_argument("files", nargs="*", type=Path, help=".mtx files, in place of the three generated matrices")
    parser.add_argument(
        "-k", default="", metavar="PATTERN", help="only the kernels whose title has this regular expression"
    )
    parser.add_argument("--seconds", type=float, default=1.5, help="for each kernel and matrix, at least")
    options = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"

    def chosen(cases: Sequence[Case]) -> list[Case]:
        return [
            c for c in cases if re.search(options.k, c.title, re.IGNORECASE) and (c.per_matrix or not options.files)
        ]

    try:
        inputs = {path.stem: matrices.narrow(explorer.read(path)) for path in options.files} or matrices.standard()
    except explorer.TensorError as error:
        raise SystemExit(error) from None
    others = rivals.installed()
    print(f"{platform.machine()}, {os.cpu_count()} cores, NumPy {np.__version__}, SciPy {scipy.__version__}")
    print(f"Lists are for: {', '.join(inputs)}")
    headings = ["Speed-up", "Each matrix", "ms", "On one thread", "Busy"]
    for title, cases in _GROUPS.items():
        own = others if cases is CASES else {}
        if cases := chosen(cases):
            table([title, *headings, *own], speeds(cases, inputs, own, options.seconds))
    if not (options.files or options.k):
        table(["Other work", "Time", "Beside"], latency.rows())
        if sys.platform == "linux":
            headings = ["Kernel", "Peak memory over result", "Memory at 10x", "Time at 10x", "The baseline's"]
            table(headings, growth.rows(CASES + programs.LOOPS))


if __name__ == "__main__":
    main()
