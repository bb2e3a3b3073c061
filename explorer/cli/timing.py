"""`-time`: how long a program takes to compile, and to call."""

import statistics
import time
from typing import Any

from explorer.api.kernel import compile
from explorer.api.tensor import Tensor
from explorer.cli.inputs import fill_values
from explorer.language import syntax


def as_converted(program: syntax.Program, names: dict[str, Any]) -> dict[str, Any]:
    """The operands in the formats that -f gives them, which is how the command stores them and no part of a call."""
    results = {statement.target.name for statement in program.statements}
    converted = [given for given in program.formats if given.name in names and given.name not in results]
    fills = fill_values(program, names)
    return names | {given.name: Tensor(names[given.name], given.spelling, fills.get(given.name)) for given in converted}


def timed(program: syntax.Program, source: str, names: dict[str, Any], repeats: int) -> str:
    """Of `source`. The first call is not counted."""
    names, start = as_converted(program, names), time.perf_counter()
    kernel = compile(source, **names)
    compiling = 1000 * (time.perf_counter() - start)
    kernel(**names)
    calls = []
    for _ in range(repeats):
        start = time.perf_counter()
        kernel(**names)
        calls.append(1000 * (time.perf_counter() - start))
    spread = f" (median of {repeats:,} calls; mean {statistics.fmean(calls):.3f}, least {min(calls):.3f})"
    return f"Compile: {compiling:.3f} ms\nCompute: {statistics.median(calls):.3f} ms{spread * (repeats > 1)}"
