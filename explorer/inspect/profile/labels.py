"""Says which step of the report each operation of a tape belongs to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.compiler.plan.steps import Copy, Loops, Step, describe
from explorer.errors import Span
from explorer.inspect.profile.records import Kind
from explorer.language import syntax
from explorer.runtime.machine import ops
from explorer.runtime.machine.ops import Group, Member, Op, Python
from explorer.runtime.prepared import Prepared
from explorer.runtime.program.compiled import Compiled
from explorer.runtime.program.tasks import Task


@dataclass(frozen=True)
class Label:
    kind: Kind
    text: str
    tensor: str = ""
    statement: Span | None = None
    prepared: Prepared | None = field(default=None, compare=False)
    step: Step | None = field(default=None, compare=False)


FIXED = Label("fixed", "The call itself: finding the kernel and its operands")
LOOPS = Label("fixed", "Counting the turns of loops, and handing values on")
MEMORY = Label("memory", "Allocating and freeing large arrays")
ALLOCATED = Label("memory", "Allocating the results")
RETURNED = Label("memory", "Handing the results back, and freeing what the call made")


def of_task(task: Task) -> Label:
    if task.step and (prepared := task.step[0].prepared):
        step = prepared.plan.steps[task.step[1]]
        title, span = describe(step)[0], prepared.statement.span
        if isinstance(step, Loops):
            title = title.replace(f"{syntax.CONDITION} = ", "while ", 1)
            return Label("nest", title, step.name, span, prepared, step)
        return Label("copy", title, step.source if isinstance(step, Copy) else "", span, prepared, step)
    if task.completes:
        node = task.completes.node
        return late(node.statement) if node.late else Label("fixed", f"Taking {node.name} as a view", node.name)
    names = [cell.name for cell in task.writes if getattr(cell.like, "ndim", 1) and cell.name]
    copies = isinstance(task.main, Python) or (isinstance(task.main, Group) and task.main.work > 1)
    return Label("copy", f"Copying {names[0]} for the loop", names[0]) if names and copies else LOOPS


def late(statement: syntax.Statement) -> Label:
    name = statement.target.name
    return Label(
        "fixed", f"Binding {name} in Python, since its bounds or its code depend on the run", name, statement.span
    )


def planning(names: Sequence[str]) -> Label:
    return Label("fixed", f"Planning the program again, since its code depends on the values of {names[0]}", names[0])


def taking(name: str, given: object) -> Label:
    return Label("fixed", f"Finding the memory of {name}, a {type(given).__name__}", name)


def validation(name: str) -> Label:
    return Label("validation", f"Validating the indices of {name}", name)


def assembly(nest: Label) -> Label:
    sorts = isinstance(nest.step, Loops) and nest.step.writer.merges
    return Label("assembly", f"{'Sorting and assembling' if sorts else 'Assembling'} {nest.tensor}", *_about(nest))


def _about(nest: Label) -> tuple[str, Span | None, Prepared | None, Step | None]:
    return nest.tensor, nest.statement, nest.prepared, nest.step


def by_id(compiled: Compiled) -> dict[int, tuple[Label, Task]]:
    """For each member and each return to Python that a task has."""
    return {id(part): (label, task) for task in compiled.tasks for part, label in _parts(task)}


def _parts(task: Task) -> Iterator[tuple[Member | Python, Label]]:
    own = before = after = of_task(task)
    if isinstance(step := own.step, Loops):
        dense, name = step.writer.kind == "dense", own.tensor
        before = Label("memory", f"Making room for {name}", *_about(own))
        is_new = step.nest.operator == "new" or (own.prepared and name in own.prepared.binding.zeros)
        if dense and not (is_new or step.in_place):
            before = Label("copy", f"Copying the old values of {name}", *_about(own))
        after = Label("assembly", f"Finishing {name}", *_about(own)) if dense else assembly(own)
        before, after = (own, own) if task.is_scalar else (before, after)
    main: list[Op] = [task.main]
    for label, operations in ((before, task.before), (own, main), (after, task.after)):
        for op in ops.flattened(operations):
            if isinstance(op, Python):
                yield op, label
            for member in op.members if isinstance(op, Group) else ():
                if member.name == "flag_extremes":
                    yield member, Label("validation", f"Looking for inf or nan in {own.tensor}", *_about(own))
                else:
                    yield member, validation(member.buffers[0].cell.name) if member.name == "validate" else label
