"""The small kernels that finish a result: one merges sorted terms, and two carry a scan from piece to piece."""

from explorer.compiler import ir
from explorer.compiler.accumulator import Accumulator
from explorer.compiler.cuda.threads import of_the_grid
from explorer.compiler.ir import ZERO
from explorer.compiler.ir.builder import Builder
from explorer.compiler.ir.signature import RESULT, Function, Own
from explorer.compiler.plan import recurrences
from explorer.compiler.plan.steps import Loops

THREADS = 256
TERMS, ORDER, STARTS, RUNS = map(Own, ("terms", "order", "starts", "runs"))
CARRIES, LENGTH, EACH = map(Own, ("carries", "length", "each"))


def functions(step: Loops) -> dict[str, Function]:
    if step.accumulator and step.writer.merges:
        return {"compress": compressing(step.name, step.accumulator)}
    if step.accumulator and recurrences.carries(step.nest):
        return {"totals": _totals(step.name, step.accumulator), "carry": _carrying(step.name, step.accumulator)}
    return {}


def compressing(name: str, accumulator: Accumulator) -> Function:
    builder = Builder(())
    grid, terms = of_the_grid(builder, THREADS), builder.argument("terms", TERMS, "array", accumulator.held)
    order, starts = (builder.argument(own.role, own, "array") for own in (ORDER, STARTS))
    totals, run = builder.argument("totals", RESULT, "output", accumulator.held), builder.var("run")
    with builder.block(grid.dealt(ir.For(run, ZERO, builder.argument("runs", RUNS, "scalar")))):
        first = builder.declare("first", starts[run])
        total = builder.declare("total", terms[order[first]], accumulator.held)
        with builder.block(ir.For(term := builder.var("p"), first + 1, starts[run + 1])):
            builder.emit(accumulator.merge(total, terms[order[term]]))
        builder.emit(ir.Assign(totals[run], total))
    comment = f"Merges the terms of {name}. In this order they are sorted, and each run has one coordinate."
    return builder.function(f"{name}_compress", [comment], ZERO)


def _totals(name: str, accumulator: Accumulator) -> Function:
    builder, wide = Builder(()), Accumulator.of(accumulator.combine, accumulator.dtype)
    grid, result = of_the_grid(builder, THREADS), builder.argument("scanned", RESULT, "array", accumulator.held)
    length, each = (builder.argument(own.role, own, "scalar") for own in (LENGTH, EACH))
    carries = builder.argument("carries", CARRIES, "output", accumulator.held)
    with builder.when(grid.worker.equals(0)):
        total = builder.declare("total", wide.start(), wide.held)
        with builder.block(ir.For(end := builder.var("last"), each, length, step=each)):
            builder.emit(wide.merge(total, ir.converted(result[end - 1], accumulator.held, wide.held)))
            builder.emit(ir.Assign(carries[end // each], ir.converted(total, wide.held, accumulator.held)))
    return builder.function(f"{name}_totals", [f"The total before each window of {name}, from their ends."], ZERO)


def _carrying(name: str, accumulator: Accumulator) -> Function:
    builder = Builder(())
    grid, result = of_the_grid(builder, THREADS), builder.argument("scanned", RESULT, "output", accumulator.held)
    length, each = (builder.argument(own.role, own, "scalar") for own in (LENGTH, EACH))
    carries = builder.argument("carries", CARRIES, "array", accumulator.held)
    with builder.block(grid.dealt(ir.For(entry := builder.var("e"), each, length))):
        builder.emit(accumulator.merge(result[entry], carries[ir.Call("quotient", (entry, each))]))
    return builder.function(f"{name}_carry", [f"Each window of {name} takes in the total before it."], ZERO)
