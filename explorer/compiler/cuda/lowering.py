"""Turns a mapped nest into kernels. The loops, cursors and reductions are those of the CPU, each with its share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from explorer import english
from explorer.compiler import ir
from explorer.compiler.cuda import after, passes, tiles, writers
from explorer.compiler.cuda import mapping as maps
from explorer.compiler.cuda.mapping import BLOCK, Launched
from explorer.compiler.cuda.threads import BLOCK_INDEX, Folding, Threads, wide, within
from explorer.compiler.ir.signature import Function, Own
from explorer.compiler.lower import contract, skipping
from explorer.compiler.lower.accesses import Accesses
from explorer.compiler.lower.function import writer_of
from explorer.compiler.lower.nesting import Nesting
from explorer.compiler.lower.places import Body, Place, Share
from explorer.compiler.lower.ranges import Ranges
from explorer.compiler.lower.writers import Dense, Patterned, Sparse, placed
from explorer.compiler.plan import recurrences
from explorer.compiler.plan.steps import Plan
from explorer.language.typing.typed import Sweep

FIRST_PIECE, PIECE_ROW = Own("first piece"), Own("piece row")
Role = Literal["compute", "count", "fill"]


class Kernel(NamedTuple):
    function: Function
    threads: int  # in a block


@dataclass(frozen=True)
class Lowered:
    step: Launched
    kernels: dict[str, Kernel]  # by role, in the order that they run
    complete: bool  # whether it sets every entry of a dense result
    skips: bool  # whether its loops pass over some points


def lower(step: Launched, plan: Plan) -> Lowered:
    mapping, listed = maps.mapping_of(step.nest), step.writer.kind != "dense" and not step.writer.pattern
    roles: tuple[Role, ...] = ("count", "fill") if listed else ("compute",)
    made = {role: _function(step, plan, role) for role in roles}
    kernels: dict[str, Kernel] = {
        role: Kernel(passes.finished(function, step), mapping.threads) for role, (function, _) in made.items()
    }
    kernels |= {role: Kernel(passes.finished(own), after.THREADS) for role, own in after.functions(step).items()}
    return Lowered(step, kernels, made[roles[0]][1], step.nest.visited(plan.types) is not True)


def _function(step: Launched, plan: Plan, role: Role) -> tuple[Function, bool]:
    accesses, nest = Accesses(step, plan), step.nest
    complete = tiles.emit(accesses) if maps.mapping_of(nest).shared else _nested(accesses, role)
    name = nest.name if role == "compute" else f"{nest.name}_{role}"
    return accesses.builder.function(name, _comment(accesses, role, complete), ir.ZERO), complete


def _nested(accesses: Accesses, role: Role) -> bool:
    step, builder, ranges = accesses.step, accesses.builder, Ranges(accesses)
    nest, values, mapping = step.nest, Folding(ranges), maps.mapping_of(step.nest)
    (loops, expr, combine), appends = nest.division, role != "compute" and step.writer.kind == "append"
    threads = Threads(builder, mapping, appends)
    writer = _writer(values, threads, role)

    def body(place: Place) -> None:
        value = values.of(values.shared(place, expr), expr)
        with builder.when(values.leads):
            writer.write(place, value)

    def around(place: Place, depth: int, inside: Body) -> None:
        def onward(at: Place) -> None:
            writer.around(values.hoisted(at, expr) if depth < len(loops) else at, depth, inside)

        placed(accesses, place, onward)

    support, ahead = nest.visited(accesses.types), partial(skipping.next_filled, ranges)
    nesting = Nesting(ranges, loops, step.strategies, support, nest.paths, body, around, ahead)
    start = values.with_formulas(Place(shares=threads.shares))
    if recurrences.carries(nest):
        index = loops[0].name
        window = threads.shares[index].window(builder, index, ranges.of(start, index))
        builder.emit(ir.Let(builder.bounds[0], window[0]))
        start = replace(start, shares={}).within(index, builder.bounds[0], window[1])
    if support is not False:
        _in_pieces(accesses, start, appends, nesting) if mapping.cut else nesting.emit(start)
    if isinstance(writer, writers.Counting):
        writer.finish()
    return support is not False and nesting.complete and nest.target.path.onto and not combine


def _in_pieces(accesses: Accesses, place: Place, in_order: bool, nesting: Nesting) -> None:
    """The workers of the outermost loop divide a list of pieces, and the pieces of a row divide the cut loop."""
    builder, mapping = accesses.builder, maps.mapping_of(accesses.step.nest)
    assert mapping.cut
    rows, index, shares = mapping.units[BLOCK], mapping.cut.index, dict(place.shares)
    first, owner = (builder.argument(own.role, own, "array") for own in (FIRST_PIECE, PIECE_ROW))
    share, pieces = shares.pop(rows), (ir.ZERO, first[accesses.extent(rows)])
    span = share.window(builder, "piece", pieces) if in_order else pieces
    loop = ir.For(piece := builder.var("piece"), *span)
    with builder.block(loop if in_order else share.dealt(loop)):
        row = builder.declare("row", owner[piece])
        start = builder.declare("row_first", first[row])
        part = Share(builder.declare("part", piece - start), builder.declare("parts", first[row + 1] - start), in_order)
        shares[index] = within(part, shares[index]) if index in shares else part
        nesting.emit(replace(place, shares=shares, pinned={rows: row}))


def _writer(values: Folding, threads: Threads, role: Role) -> Dense | Sparse | Patterned:
    accesses, nest = values.accesses, values.step.nest
    if role == "count":
        return writers.Counting(accesses, threads.grid.worker, values.leads)
    if role == "fill":
        return writers.Filling(accesses, threads.grid.worker, wide(BLOCK_INDEX))
    if isinstance(sweep := nest.recurrence, Sweep) and maps.in_step(nest):
        return (writers.Buffering if sweep.buffered else writers.Stepping)(accesses, sweep)
    return writer_of(values.ranges)


def _comment(accesses: Accesses, role: Role, complete: bool) -> Iterator[str]:
    step, nest, mapping = accesses.step, accesses.step.nest, maps.mapping_of(accesses.step.nest)
    yield nest.title
    yield from contract.operands(accesses)
    if nest.type.format.is_dense:
        yield from contract.dense_result(accesses, complete)
    elif step.writer.pattern:
        yield f"The result has the index arrays of {step.writer.pattern.tensor}. This gives its values."
    elif role == "count":
        yield f"This counts the {'terms' if step.writer.merges else 'entries'} that each thread will list."
    else:
        yield "These are the same loops again. Each thread writes from its place in starts, the scan of the counts."
    if mapping.cut:
        yield "Row r has the pieces from first_piece[r] up to first_piece[r + 1], and piece_row has each one's row."
    if BLOCK in mapping.units or mapping.shared:
        yield f"Launch any number of blocks of {mapping.threads} threads."
    else:
        yield f"Launch one block of {english.plural(mapping.threads, 'thread')}."
