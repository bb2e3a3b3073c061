"""The CUDA target: how a plan's nests are mapped to threads, lowered to kernels and printed."""

from collections.abc import Sequence

from explorer.compiler.cuda import automatic, commands, settling
from explorer.compiler.plan import copies, reuse
from explorer.compiler.plan.steps import Draft, Step
from explorer.compiler.plan.symbols import Symbols


def scheduled(nests: Sequence[Draft], symbols: Symbols) -> list[Step]:
    """The passes that take the place of the CPU's tiles and strategies."""
    commanded = [commands.applied(nest, symbols) for nest in nests]
    mapped = [automatic.mapped(step, symbols) for step in copies.concordant(commanded, symbols)]
    return reuse.reusing([settling.settled(step, symbols) for step in mapped], symbols)
