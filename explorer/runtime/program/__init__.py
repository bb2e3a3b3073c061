"""The pipeline for a whole program: from its syntax and its operands' types to a tape."""

from collections.abc import Mapping, Set

from explorer.language import syntax
from explorer.runtime.machine.tape import Tape
from explorer.runtime.program import fusion, hoisting, inlining, lifetimes, liveness, typer
from explorer.runtime.program.blocks import Blocks
from explorer.runtime.program.compiled import Compiled
from explorer.runtime.program.nodes import Doubts, Settings
from explorer.storage.packed import Operand


def compiled(
    body: tuple[syntax.Item, ...],
    outputs: Set[str],
    operands: Mapping[str, Operand],
    settings: Settings,
    doubts: Doubts,
) -> Compiled:
    """Runs nothing."""
    program = typer.typed(body, operands, settings, doubts)
    live = liveness.live(program.body, outputs, settings.keeps_dead)
    inlined = inlining.inlined(live, outputs)
    blocks = Blocks(program, inlined, settings)
    hoisted = hoisting.hoisted(blocks.top)
    fused = fusion.fused(hoisted, blocks.watched, settings.target)
    results = blocks.results(outputs)
    operations, cells = lifetimes.with_memory(fused, [cell for cell, _ in results.values()])
    tape = Tape(
        operations, [*cells, blocks.watched.cell, *blocks.numbers.cells], [cell for cell, _ in results.values()]
    )
    return Compiled(program, inlined, blocks, tape, results)
