"""The function that turns a dense nest's partial or widened results into its result."""

from explorer.compiler import ir
from explorer.compiler.ir.builder import Builder
from explorer.compiler.ir.signature import RESULT, Function, Own
from explorer.compiler.plan.steps import Loops

PARTIALS, PARTS, PITCH = map(Own, ("partials", "parts", "pitch"))


def combining(step: Loops) -> Function | None:
    """It runs over the result's elements in memory order. The partial results lie `pitch` elements apart."""
    accumulator = step.accumulator
    if not (step.writer.kind == "dense" and accumulator and (step.has_partials or accumulator.is_widened)):
        return None
    builder = Builder(())
    partials = builder.argument("partials", PARTIALS, "array", accumulator.held)
    parts, pitch = builder.argument("parts", PARTS, "scalar"), builder.argument("pitch", PITCH, "scalar")
    result, at, part = builder.argument("result", RESULT, "output", accumulator.dtype), *map(builder.var, "ek")
    with builder.block(ir.For(at, *builder.bounds, fixed=True, most=1)):
        total = builder.declare("total", partials[at], accumulator.held)
        with builder.block(ir.For(part, ir.Lit(1), parts, fixed=True, most=1)):
            builder.emit(accumulator.merge(total, partials[part * pitch + at]))
        builder.emit(ir.Assign(result[at], accumulator.finish(total)))
    return builder.function(f"{step.name}_total", [], ir.ZERO)
