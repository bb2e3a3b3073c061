"""Searches loop orders and tile sizes for the statement that takes longest."""

import random
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice, permutations
from typing import Any

from explorer.compiler.plan import factoring, ordering
from explorer.errors import TensorError
from explorer.inspect import agreement, racing
from explorer.inspect.edits import rescheduled
from explorer.inspect.executions import observed
from explorer.inspect.records import Execution
from explorer.language import syntax
from explorer.language.typing import typed
from explorer.language.typing.scope import Scope
from explorer.runtime import executable
from explorer.runtime.executable import Executable
from explorer.runtime.launch import jobs
from explorer.runtime.prepared import Prepared, prepare
from explorer.runtime.runner import Runner, load
from explorer.storage.packed import Operand

_SIZES = (8, 16, 32, 64, 128, 256, 512, 1024)
_ORDERS = 24
_FINALISTS = 3


@dataclass(frozen=True)
class Trial:
    """`schedule` is empty for the planner's own. A baseline that was stopped has the time it had taken by then."""

    schedule: str
    seconds: float
    baseline: str = ""  # "untiled" for the loops as written, "interchanged" for the best other order
    stopped: bool = False
    chosen: bool = False


def require_cpu(program: syntax.Program, what: str) -> None:
    if (device := program.device) and device.name != "cpu":
        message = f"{what} measures kernels on this machine's processors, and this program is for {device.name}."
        raise TensorError(message, device.span, "Use device cpu.")


def tune(source: str, names: Mapping[str, Any], budget: float) -> tuple[str, tuple[Trial, ...]]:
    start, runner = time.monotonic(), load(source, names)
    require_cpu(runner.program, "Tuning")
    place, operands = _slowest(runner, names)
    statement = runner.program.statements[place]
    prepared = prepare(statement, Scope(operands), runner.settings.options[statement])
    trials: dict[str, Trial] = {}
    variants: dict[str, Executable] = {}

    def attempt(schedule: str, needed: bool = False) -> None:
        left = start + budget - time.monotonic()
        if schedule in trials or (left <= 0 and not needed):
            return
        best = min((trial.seconds for trial in trials.values()), default=None)
        patience = None if best is None else max(budget / 8, 2 * best) if needed else min(max(4 * best, 0.05), left)
        try:
            variant = variants[schedule] = _alone(load(rescheduled(statement, schedule), names), place, operands)
            with jobs.limited(patience):
                trials[schedule] = Trial(schedule, _seconds(variant, operands, 5))
        except TimeoutError:
            trials[schedule] = Trial(schedule, patience or 0, stopped=True)
        except TensorError:  # Not every schedule applies, or fits in memory.
            if not schedule:
                raise
        tell("")

    def fastest(schedules: Any) -> str:
        return min(
            (s for s in schedules if s in trials), key=lambda s: (trials[s].stopped, trials[s].seconds), default=""
        )

    indices = movable(prepared.binding.statement)
    orders = [f"reorder({', '.join(order)})" for order in islice(permutations(indices), _ORDERS)] if indices else []
    with racing.progress("Tuning", budget) as tell:
        for schedule in ("", *orders[:2]):
            attempt(schedule, needed=True)
        attempt(", ".join(command.span.text for command in statement.schedule))
        for schedule in orders[2:]:
            if time.monotonic() < start + budget / 2:
                attempt(schedule)
        for tiles in tilings(prepared, indices):
            if time.monotonic() >= start + 0.85 * budget:
                break
            attempt(f"{fastest(orders)}, {tiles}", needed=len(trials) == 3)
        baselines = {fastest(orders[1:]): "interchanged", fastest(orders[:1]): "untiled", "": ""}
        tell("looking again")
        calls = {s: partial(_results, variants[s], operands) for s, t in trials.items() if not t.stopped}
        best, seconds = second_look({s: trials[s].seconds for s in calls}, calls, baselines)
    found = (
        Trial(s, seconds.get(s, t.seconds), baselines.get(s, ""), t.stopped, s == best)
        for s, t in trials.items()
        if not t.stopped or s in baselines
    )
    return rescheduled(statement, best), tuple(found)


def second_look(
    seconds: Mapping[str, float], calls: Mapping[str, Callable[[], Mapping[str, Operand]]], baselines: Collection[str]
) -> tuple[str, dict[str, float]]:
    """The schedule to use, and new times for it, the other finalists and the baselines, from one race of them all.

    It is the planner's own, unless another gives the same result and beats that by a fifth, twice.
    """
    finalists = sorted((s for s in calls if seconds[s] * racing.GAIN < seconds[""]), key=seconds.__getitem__)[
        :_FINALISTS
    ]
    field = [s for s in calls if s in finalists or s in baselines]
    times = dict(zip(field, map(statistics.median, racing.race([calls[s] for s in field])), strict=True))
    for schedule in sorted(field, key=times.__getitem__):
        own, other = calls[""], calls[schedule]
        ahead = times[schedule] * racing.GAIN <= times[""]
        if ahead and agreement.same(own(), other()) and racing.twice(own, other).wins:
            return schedule, times
    return "", times


def _results(statement: Executable, operands: dict[str, Operand]) -> Mapping[str, Operand]:
    return statement.run(operands)[1]


def _slowest(runner: Runner, names: Mapping[str, Any]) -> tuple[int, dict[str, Operand]]:
    """The statement's place, and its operands. One in a loop counts for all its turns."""
    if len(runner.program.statements) == 1 and not runner.program.has_loops:
        return 0, runner.operands(names)
    run = observed(runner, names, every_name=True)
    found = {run.execution.outcomes[at].number: seen for at, (_, seen) in run.kernels.items() if not seen.node.written}
    times = {
        place: _seconds(_alone(runner, place, seen.inputs), seen.inputs, 1) * _turns(run.execution, seen.node.statement)
        for place, seen in found.items()
        if seen.node.name != syntax.CONDITION
    }
    if not times:
        raise TensorError("No statement ran on its own, so there is nothing to tune.", fix="Tune one statement.")
    return (place := max(times, key=times.__getitem__)), found[place].inputs


def _turns(execution: Execution, statement: syntax.Statement) -> int:
    return max((turns.total for turns in execution.loops if statement in turns.loop.body), default=1)


def _alone(runner: Runner, place: int, operands: dict[str, Operand]) -> Executable:
    """It is compiled, so that no timing includes that."""
    statement = runner.program.statements[place]
    (found := executable.single(statement, runner.settings.options[statement])).compiled(operands)
    return found


def _seconds(statement: Executable, operands: dict[str, Operand], most: int) -> float:
    """The best of a few runs; fewer if they are slow."""
    times: list[float] = []
    while len(times) < most and sum(times) < 0.03:
        start = time.perf_counter()
        statement.run(operands)
        times.append(time.perf_counter() - start)
    return min(times)


def movable(statement: typed.Statement) -> tuple[str, ...]:
    """Those of the loops that a schedule can move, as written: the result's, then the reduced ones."""
    expr, left = factoring.flat(statement.expr), statement.target.path.indices
    if isinstance(expr, typed.Reduce) and statement.operator == "new" and ordering.is_mobile(expr):
        return (*left, *expr.indices)
    inner = [(*typed.free_indices(r), *r.indices) for r in typed.outer_reductions(expr) if ordering.is_mobile(r)]
    return left if statement.sweep else max([left, *inner], key=len)


def tilings(prepared: Prepared, indices: tuple[str, ...]) -> Iterator[str]:
    """Cache tiles are run-time arguments, so each register tile is compiled once and tried with many of them."""
    statement, extents = prepared.binding.statement, prepared.sizes.extents
    tiled = [index for index in indices if extents[index] > _SIZES[0]]
    kept = [index for index in tiled if index in statement.target.path.indices][-2:]
    lanes = prepared.options.target.lanes(statement.expr)
    shapes: list[dict[str, int]] = [{}]
    if kept and statement.format.is_dense and len(indices) > len(statement.target.path.indices):
        shapes += [
            dict(zip(kept[::-1], (lanes * across, down), strict=False)) for across, down in ((4, 4), (2, 8), (2, 4))
        ]
    pick = random.Random(0)
    for turn in range(12 if len(tiled) > 1 else 0):
        for shape in shapes:
            for draw in range(4):
                options = {i: [s for s in _SIZES if shape.get(i, 1) <= s < 2 * extents[i]] or [shape[i]] for i in tiled}
                sizes = {i: pick.choice(own) if turn or draw else own[len(own) // 2] for i, own in options.items()}
                commands = (("tile", sizes), ("register_tile", shape))
                yield ", ".join(
                    f"{name}({', '.join(f'{i}={s}' for i, s in own.items())})" for name, own in commands if own
                )
