"""What a plan's fast variant rests on. The same list is shown to the user and guards each call."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from explorer.compiler.analysis.prover import Condition, Either, Relation, holds, proves
from explorer.compiler.analysis.requirement import Requirement
from explorer.compiler.plan.steps import Plan
from explorer.compiler.target import Target
from explorer.language import syntax
from explorer.language.typing import typed
from explorer.language.typing.bind import Binding
from explorer.language.typing.scope import is_literal
from explorer.storage.packed import Operand


@dataclass(frozen=True)
class Variant:
    requirements: tuple[Requirement, ...]
    whole: frozenset[str]  # the indices whose register tiles need no remainder


def choose(
    plan: Plan, statement: syntax.Statement, binding: Binding, operands: Mapping[str, Operand], target: Target
) -> Variant:
    values = {_extent(index): extent for index, extent in binding.extents.items()}
    facts = list(_facts(statement, binding))
    found: dict[str, Requirement] = {}

    def require(condition: Condition, fix: str, earlier: list[Condition]) -> bool:
        """The guard: evaluates the condition, unless it follows from the facts and the earlier ones."""
        proved = proves([*facts, *earlier], condition)
        verdict = proved or holds(condition, values)
        earlier += [condition] * verdict
        found.setdefault(str(condition), Requirement(str(condition), verdict, fix, proves(facts, condition)))
        return verdict

    whole, ragged = set[str](), set[str]()
    for step in plan.loops:
        nest, writer = step.nest, step.writer
        for path in typed.paths(nest.expr):
            if isinstance(array := operands.get(path.tensor), np.ndarray):
                type = plan.types[path.tensor]
                mode = type.format.modes[-1]
                symbol = f"the stride of {path.tensor} in mode {mode}"
                values[symbol] = 1 if type.unit else array.strides[mode] // array.itemsize
                require(Relation(symbol, "=", 1), f"Pass np.ascontiguousarray({path.tensor}).", [])
        for index in nest.schedule.block:
            width, known = nest.schedule.register_width(index), list[Condition]()
            verdicts = [
                require(
                    Relation(_extent(index), "divisible by", width),
                    f"Pad or window {index} to a multiple of {width}.",
                    known,
                )
            ]
            for tile in (tile for tile in nest.schedule.tiles(index) if not tile.register):
                even = Either(Relation(tile.size, "divisible by", width), Relation(_extent(index), "<=", tile.size))
                verdicts.append(
                    not tile.pieces and require(even, f"Use a cache tile that is a multiple of {width}.", known)
                )
            (whole if all(verdicts) else ragged).add(index)
        if not nest.type.format.is_dense and nest.target.path.tensor == statement.target.name:
            for mode, size in enumerate(binding.shape):
                axis = nest.target.path.axes[mode]
                plain = axis.whole and len(axis.terms) == 1 and axis.indices[0] in binding.extents
                symbol = _extent(axis.indices[0]) if plain else f"the size of {statement.target.name} in mode {mode}"
                values[symbol] = size
                require(
                    Relation(symbol, "<=", 2**31 - 1), "None is needed; coordinates take 64 bits in place of 32.", []
                )
                if (
                    writer.kind != "append"
                    and 0 < writer.ordered == nest.type.format.modes.index(mode) == len(binding.shape) - 1
                ):
                    require(
                        Relation(symbol, "<=", target.workspace),
                        "Window that mode, so that a row fits a dense workspace.",
                        [],
                    )
    return Variant(tuple(found.values()), frozenset(whole - ragged))


def _extent(index: str) -> str:
    return f"the extent of {index}"


def _facts(statement: syntax.Statement, binding: Binding) -> Iterator[Condition]:
    """What the text of the statement says about its extents, whatever the operands."""
    yield from (Relation(_extent(name), ">=", 0) for name in binding.extents)
    for node in syntax.walk(statement):
        match node:
            case syntax.Range(index, extent) if is_literal(extent):
                yield Relation(_extent(index.name), "=", binding.extents[index.name])
            case syntax.IndexSet(index, tuple()):
                yield Relation(_extent(index.name), "=", binding.extents[index.name])
            case syntax.Window(index, None | syntax.Literal(), syntax.Literal(), None | syntax.Literal()):
                yield Relation(_extent(index.name), "=", binding.extents[index.name])
