"""A candidate, and those that change a statement: guards and schedules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, permutations

from explorer.compiler.plan.steps import Loops
from explorer.inspect import edits, text, tuner
from explorer.inspect.profile import limits
from explorer.inspect.profile.records import Counts
from explorer.language import syntax
from explorer.runtime.prepared import Prepared
from explorer.storage.packed import Packed

_SHARED = 1 << 17  # points that are worth sharing among threads
_COMPARISONS = "<", "<=", ">", ">=", "==", "!="
_NEUTRAL = {"sum": "0", "prod": "1", "min": "inf", "max": "-inf", "any": "False", "all": "True"}
_CHANGES = "That changes what absent entries do, and gives the same result on these operands."


@dataclass(frozen=True)
class Candidate:
    """`promise` is a guess at the share of the call that it saves. Those `about` different things may be combined."""

    text: str
    about: str
    promise: float
    edit: Callable[[syntax.Program], str]
    setup: str = ""
    by_place: bool = False  # its edit rests on offsets in the source as it was written
    drops: bool = False  # it makes only the program's outputs, where a cell makes every result
    then: tuple[Callable[[syntax.Program], str], ...] = ()  # further edits


def guards(program: syntax.Program, prepared: Prepared, share: float) -> Iterator[Candidate]:
    """For a nest that visits the points where a sparse operand has nothing."""
    root = prepared.statement.expr

    def sparse(node: syntax.Expr) -> list[syntax.Access]:
        found = (own for own in syntax.walk(node) if isinstance(own, syntax.Access))
        return [own for own in found if isinstance(prepared.operands.get(own.name), Packed)]

    def wrapped(node: syntax.Expr, access: syntax.Access, form: str, promise: float) -> Candidate:
        guard, span = f"stored({access.span.text})", node.span
        change = span.start, span.end, form.format(guard=guard, term=span.text)
        why = f"Visit only the entries of {access.name}, with `{guard}`. {_CHANGES}"
        return Candidate(why, "a guard", share * promise, lambda p: text.changed(p.source, [change]), by_place=True)

    whole = [root, *(node.body for node in syntax.walk(root) if isinstance(node, syntax.Reduce))]
    for node in syntax.walk(root):
        if isinstance(node, syntax.Apply) and node.function in _COMPARISONS:
            form = "{guard} & ({term})" if node in whole else "({guard} & ({term}))"
            yield from (wrapped(node, own, form, 0.95) for own in sparse(node)[:1])
        if isinstance(node, syntax.Reduce) and (neutral := _NEUTRAL.get(node.reducer)):
            form = "{guard} & ({term})" if node.reducer == "any" else f"where({{guard}}, {{term}}, {neutral})"
            yield from (wrapped(node.body, own, form, 0.9) for own in sparse(node.body)[:2])
        if isinstance(node, syntax.Reduce) and node.reducer in ("min", "max", "argmin", "argmax"):
            fill = "inf" if "min" in node.reducer else "-inf"
            for name in {own.name for own in sparse(node.body)} - {own.name for own in program.fills}:
                line = f"fill {name}: {fill}"
                why = f"Add `{line}`, so that the {node.reducer} passes over absent entries. {_CHANGES}"
                yield Candidate(why, "a guard", share * 0.92, lambda p, line=line: f"{line}\n{p.source}")  # type: ignore[misc]
    if not isinstance(root, syntax.Reduce):
        yield from (wrapped(root, own, "{guard} * ({term})", 0.6) for own in sparse(root)[:1])


def schedules(
    program: syntax.Program, prepared: Prepared, step: Loops, place: int, share: float, counts: Counts
) -> Iterator[Candidate]:
    def scheduled(schedule: str, why: str, promise: float) -> Candidate:
        return Candidate(
            why, f"statement {place}", share * promise, lambda p: edits.rescheduled(p.statements[place], schedule)
        )

    name, own = prepared.statement.target.name, bool(program.statements[place].schedule)
    if own:
        yield scheduled("", f"Take the schedule of {name} out, and leave its loops to the planner.", 1.0)
    indices = tuner.movable(prepared.binding.statement)
    wasteful, walked = limits.is_wasteful(counts), next(iter(step.validations), None)
    if walked and len(walked.indices) > 1 and 2 * counts.heaviest > counts.visited + counts.outer > _SHARED:
        outer, tensor = ", ".join(step.nest.order[:2]), walked.tensor
        command = f"fuse({outer}, flat), pos(flat, entry, {tensor}), divide(entry, piece, within, 32)"
        yield scheduled(command, f"Share the entries of {tensor} evenly among the threads, with `{command}`.", 0.5)
    orders = [order for order in islice(permutations(indices), 24) if order != step.nest.order and len(order) > 1]
    for rank, order in enumerate(sorted(orders, key=lambda order: order[:1] != step.nest.order[:1])[:5]):
        command = f"reorder({', '.join(order)})"
        yield scheduled(
            command, f"Order the loops of {name} with `{command}`.", (0.3 if wasteful else 0.17) - rank / 100
        )
    dense = not any(isinstance(operand, Packed) for operand in prepared.operands.values())
    for tiles in islice(tuner.tilings(prepared, indices), 0, 16 * dense, 4):
        yield scheduled(tiles, f"Tile the loops of {name} with `{tiles}`.", 0.14)
