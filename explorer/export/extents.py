"""The C that works out a statement's extents from its operands, and checks them.

It takes the steps that `language/typing/extents.py` takes on integers, in the same order.
"""

import math
from collections.abc import Callable

import numpy as np

from explorer.export.kinds import Kind
from explorer.export.numbers import Numbers, product
from explorer.export.text import Block, array
from explorer.language import syntax
from explorer.language.syntax.printing import written, written_subscript
from explorer.language.typing.bind import Binding
from explorer.language.typing.scope import is_literal
from explorer.language.typing.typed import INT64
from explorer.language.typing.uses import Use
from explorer.storage.formats import parse_format

Assume = Callable[[str, str], None]  # takes a condition, and what it says in words


class Extents:
    """`of` has the C constant of each index. The binding is that of the samples."""

    def __init__(self, block: Block, numbers: Numbers, binding: Binding, assume: Assume) -> None:
        self.block, self.numbers, self.binding, self.assume = block, numbers, binding, assume
        self.of: dict[str, str] = {}
        self.given: dict[object, str] = {}  # the variable of each window and index set
        self.sets: list[str] = []  # to be released

    def infer(self, statement: syntax.Statement, used: list[Use]) -> None:
        for use in used:
            self._signs(use)
        for use in used:
            self._stated(use)
        for given in statement.ranges:
            extent = self.numbers.integer(given.extent)
            self._claim(
                given.index, extent if is_literal(given.extent) else f"within(run, {extent}, 0, LARGEST)", "its range"
            )
        while self._split_a_group(used) or self._fit_an_affine(used) or self._trust_a_padded(used):
            pass

    def shape(self, target: syntax.Access) -> str:
        """Of a new result."""
        modes = (
            [self.of[i.name] for i in syntax.walk(own) if isinstance(i, syntax.Index)] for own in target.subscripts
        )
        return ", ".join(map(product, modes))

    def size(self, use: Use) -> str:
        mode = next(mode for mode, own in enumerate(use.access.subscripts) if own is use.subscript)
        return self.numbers.size(use.access.name, mode)

    def _signs(self, use: Use) -> None:
        """They set the direction of each walk."""
        match use.subscript:
            case syntax.Window(step=step) if step:
                steps = [step]
            case syntax.Affine(terms):
                steps = [step for step, _ in terms]
            case _:
                steps = []
        for step in (step for step in steps if not is_literal(step)):
            value = self.numbers.scope.integer(step)
            relation, word = (">", "positive") if value > 0 else ("<", "negative") if value else ("==", "0")
            self.assume(f"{self.numbers.integer(step)} {relation} 0", f"the step {written(step)} is {word}")

    def _claim(self, index: syntax.Index, extent: str, giver: str) -> None:
        if index.name in self.of:
            why = f"{index.span.text} has another extent in {giver}"
            self.block.require(f"{self.of[index.name]} == {extent}", "BAD_SHAPE", why)
        else:
            self._define(index.name, extent)

    def _define(self, index: str, extent: str) -> None:
        self.of[index] = self.block.constant("int64_t", f"{index}_extent", extent)

    def _stated(self, use: Use) -> None:
        size, giver, integer = self.size(use), use.access.span.text, self.numbers.integer
        match subscript := use.subscript:
            case syntax.Index() if not use.padded:
                self._claim(subscript, size, giver)
            case syntax.Window(index, lo, hi, step):
                ends = (f"bound(run, {integer(end)}, {size})" if end else "OPEN" for end in (lo, hi))
                value = f"window_of(run, {size}, {', '.join(ends)}, {integer(step) if step else 1})"
                name = self.given[subscript.span] = self.block.constant(
                    "window", f"{use.access.name}_{index.name}", value
                )
                self._claim(index, f"{name}.extent", giver)
            case syntax.IndexSet(index):
                name = self.given[subscript.span] = self._set(f"{use.access.name}_{index.name}_set", subscript, size)
                self.sets.append(name)
                self._claim(index, f"{name}.count", giver)

    def _set(self, hint: str, subscript: syntax.IndexSet, size: str) -> str:
        block, unit = self.block, self.numbers.unit
        if isinstance(members := subscript.members, tuple):
            listed = array("int64_t", map(self.numbers.integer, members))
            return block.declare("tensor", hint, f"index_set(run, {listed}, {len(members)}, {size})")
        kind = self.numbers.kinds[members.name]
        source = unit.variable(members.name, kind)
        wanted = Kind(kind.dtype if kind.dtype.kind == "b" else INT64, kind.shape, parse_format("dense", 1))
        if kind.dtype.kind not in "biu":
            block.require(f"!{source}.shape[0]", "BAD_SHAPE", f"{members.name} holds no integers, so it must be empty")
        name = block.declare("tensor", hint, f"copied(run, &{source})")
        unit.conform(block, name, kind, wanted)
        if kind.dtype == np.uint64:
            with block.under(f"for (int64_t p = 0; p < {name}.count; p++)"):
                block.require(f"((int64_t *){name}.values)[p] >= 0", "OUTSIDE", "a coordinate lies outside its mode")
        found = f"index_set(run, {name}.values, {name}.count, {size})"
        block.line(f"assign(run, &{name}, {found if wanted.dtype == INT64 else f'masked_set(run, &{name}, {size})'});")
        return name

    def _split_a_group(self, used: list[Use]) -> bool:
        for use in used:
            if isinstance(use.subscript, syntax.Group) and not use.padded:
                names = [member.name for member in use.subscript.members]
                if len(unknown := [name for name in names if name not in self.of]) != 1:
                    continue
                known, text = product([self.of[name] for name in names if name in self.of]), use.subscript.span.text
                if not (use.size or math.prod(self.binding.extents[name] for name in names if name in self.of)):
                    self.assume(f"!{known}", f"the rest of {text} is empty")
                    continue
                self.assume(f"{known} > 0", f"the rest of {text} is not empty")
                self._define(unknown[0], f"{self.size(use)} / {known}")
                return True
        return False

    def _fit_an_affine(self, used: list[Use]) -> bool:
        fits: dict[str, str] = {}
        waiting: set[str] = set()
        for use in used:
            if isinstance(use.subscript, syntax.Affine) and not use.padded:
                steps = {i.name: step for step, i in use.subscript.terms if self.numbers.scope.integer(step)}
                if len(unknown := [name for name in steps if name not in self.of]) != 1:
                    waiting.update(unknown)
                    continue
                step = self.numbers.integer(steps[unknown[0]])
                fit = f"fitting({self._reach(use.subscript)}, {step}, {self.size(use)})"
                fits[unknown[0]] = f"lesser({fits[unknown[0]]}, {fit})" if unknown[0] in fits else fit
        if fits:
            name = min(fits, key=lambda name: name in waiting)
            self._define(name, fits[name])
        return bool(fits)

    def _trust_a_padded(self, used: list[Use]) -> bool:
        for use in used:
            if isinstance(use.subscript, syntax.Index) and use.subscript.name not in self.of:
                self._define(use.subscript.name, self.size(use))
                return True
        return False

    def _reach(self, subscript: syntax.Affine) -> str:
        integer = self.numbers.integer
        terms = [f"{{{integer(step)}, {self.of[i.name]}}}" for step, i in subscript.terms if i.name in self.of]
        return f"reach_of(run, {integer(subscript.offset)}, {len(terms)}, {array('term', terms)})"

    def verify(self, use: Use) -> None:
        block, size, text, name = self.block, self.size(use), written_subscript(use.subscript), use.access.name
        match subscript := use.subscript:
            case syntax.Group(members):
                cells = product([self.of[member.name] for member in members])
                if use.padded:
                    block.require(f"{cells} <= LARGEST", "BAD_NUMBER", f"{text} overflows 64 bits")
                else:
                    block.require(f"{cells} == {size}", "BAD_SHAPE", f"{text} does not cover its mode of {name}")
            case syntax.Affine() if use.padded:
                block.line(f"{self._reach(subscript)};")
            case syntax.Affine():
                why = f"{text} reaches outside its mode of {name}"
                block.require(f"stays_inside({self._reach(subscript)}, {size})", "OUTSIDE", why)
            case syntax.Fixed(given):
                at = f"{self.numbers.integer(given)}, {size}"
                value = f"padded_coordinate({at})" if use.padded else f"coordinate(run, {at})"
                self.given[subscript.span] = block.constant("int64_t", f"{name}_at", value)
