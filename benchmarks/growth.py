"""Peak memory beside the result's size, and how time and memory grow with the entries. It needs Linux and glibc."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import scipy.sparse as sp

import explorer
from benchmarks import matrices
from benchmarks.cases import Case
from benchmarks.timing import medians

_ROWS = 50_000, 500_000


def _resident(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def _size(value: Any) -> int:
    return value.data.nbytes + value.indices.nbytes + value.indptr.nbytes if sp.issparse(value) else value.nbytes


def _measure(case: Case, matrix: sp.csr_array) -> tuple[dict[str, float], int, int]:
    """Seconds, peak bytes beyond the inputs and the copy that the plan names, and the bytes of the result."""
    operands = case.operands(matrix)
    kernel = explorer.compile(case.source, **operands)
    assert case.baseline
    seconds = medians({"ours": partial(kernel, **operands), "baseline": partial(case.baseline, **operands)}, 0)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = _resident("VmRSS")
    result = kernel(**operands)
    copies = sum(_size(operands[name]) for name in re.findall(r"a copy of (\w+)", kernel.plan))
    return seconds, _resident("VmHWM") - before - copies, _size(result)


def rows(cases: Sequence[Case]) -> Iterator[list[str]]:
    sizes = [matrices.uniform(count) for count in _ROWS]
    for case in (case for case in cases if case.per_matrix and case.comparable):
        (short, low, _), (long, high, result) = (_measure(case, matrix) for matrix in sizes)
        times = (f"{long[name] / short[name]:.1f}x" for name in long)
        yield [case.title, f"{high / result:.2f}x", f"{high / max(low, 1):.1f}x", *times]
