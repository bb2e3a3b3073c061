"""The plan of a graph, for people to read."""

import itertools
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from explorer.compiler.plan.steps import describe
from explorer.devices.dask import arrays
from explorer.devices.dask.program import Run, Step
from explorer.devices.dask.stages import Stage
from explorer.english import plural
from explorer.language import syntax
from explorer.language.typing import typed

_LATE = "planned when it is reached, since it depends on what the program computes"


def program_plan(run: Run) -> str:
    firsts = {step.statement: step for step in reversed(run.steps)}
    return "\n\n".join(_paragraphs(run, run.runner.program.body, firsts))


def _paragraphs(run: Run, body: Sequence[syntax.Item], firsts: Mapping[syntax.Statement, Step]) -> Iterator[str]:
    for item in body:
        text = " ".join(item.span.text.split())
        if isinstance(item, syntax.Statement):
            yield step_plan(firsts[item]) if item in firsts else f"{text}\n{_LATE}"
            continue
        handed = [name for name in run.assigned.get(item, ()) if name in syntax.inputs_of((item,))]
        yield f"{text}\nruns on the client" + f", and persists {', '.join(handed)} between turns" * bool(handed)
        inner = [*[item.head] * isinstance(item.head, syntax.Statement), *item.body]
        yield from (textwrap.indent(own, "    ") for own in _paragraphs(run, inner, firsts))  # type: ignore[arg-type]


def step_plan(step: Step) -> str:
    lines, number = [step.reading, *step.notes], itertools.count(1)
    for stage in step.stages:
        lines += [headline(stage), *(f"     {detail}" for detail in details(stage))]
        for prepared in stage.kernels():
            for title, own in map(describe, prepared.plan.steps):
                lines += [f"{next(number)}. {title}", *(f"     {detail}" for detail in own)]
    return "\n".join(lines + ["worked out on the client"] * (not step.stages))


def headline(stage: Stage) -> str:
    chunks = math.prod(len(own) - 1 for own in stage.result.edges)
    tasks = len(stage.layer.tasks) + stage.later_tasks
    blocks = sum(len(own.blocks) for own in (stage, *stage.helpers))
    return f"{stage.name}: {plural(chunks, 'chunk')} from {plural(blocks, 'block')}, in {plural(tasks, 'task')}"


def chunks_read(stage: Stage, tensor: str) -> set[tuple[int, ...]]:
    edges, found = stage.setting.arrays[tensor].edges, set[tuple[int, ...]]()
    for window, block in itertools.product((own for own in stage.windows if own.tensor == tensor), stage.blocks):
        modes = ([at for at, _ in arrays.touched(*pair)] for pair in zip(edges, block.held[window.name], strict=True))
        found.update(itertools.product(*modes))
    return found.union(*(chunks_read(helper, tensor) for helper in stage.helpers))


def details(stage: Stage) -> Iterator[str]:
    setting, grid = stage.setting, stage.grid
    for index, cuts in grid.cuts.items():
        listed = ", ".join(f"{cut:,}" for cut in cuts[1:-1][:4]) + ", ..." * (len(cuts) > 6)
        yield f"{index} is cut at {listed}: {plural(len(cuts) - 1, 'part')} of its {cuts[-1]:,} values"
    for index in sorted(grid.lost):
        users = (path.tensor for path, _ in grid.accesses if index in {grid.ties.get(i, i) for i in path.indices})
        names = ", ".join(dict.fromkeys(users)) or stage.name
        yield f"{index} cannot be cut, since {grid.uncut[index]}, so {names} is rechunked"
    for tensor in dict.fromkeys(window.tensor for window in stage.windows):
        array = setting.arrays[tensor]
        if array.local is not None:
            yield f"{tensor} is in memory, and goes into the graph once"
            continue
        total = math.prod(len(own) - 1 for own in array.edges)
        yield f"{tensor}: {len(chunks_read(stage, tensor)):,} of {plural(total, 'chunk')} read{_joined(stage, tensor)}"
    yield from stage.notes


def _joined(stage: Stage, tensor: str) -> str:
    edges, windows = stage.setting.arrays[tensor].edges, [own for own in stage.windows if own.tensor == tensor]
    counts = (
        math.prod(len(arrays.touched(*pair)) for pair in zip(edges, block.held[window.name], strict=True))
        for window, block in itertools.product(windows, stage.blocks)
    )
    if (most := max(counts, default=0)) < 2:
        return ""
    paths: list[typed.Path] = [path for window in windows for path in window.paths]
    why = ", so it is rechunked for a lookup" * any(axis.computed for path in paths for axis in path.axes)
    return f", and a window joins parts of up to {most:,}{why}"
