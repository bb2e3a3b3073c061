"""Random statements, and programs of them."""

import math
import re

import numpy as np
from hypothesis import strategies as st

from programs.expressions import Expressions
from programs.operands import MOST_CELLS, Case
from programs.terms import Term


class Generator(Expressions):
    """Chooses extents first and then sizes to suit them, so that a program is valid by construction."""

    def right_side(self, scope):
        depth = self.pick([1, 2, 0, 1, 2, 3])
        if self.chance(60):
            return self.expression(scope, depth)
        summed = []
        for _ in range(self.pick([1, 1, 2, 3])):
            summed.append(self.index([*scope, *summed]))
        term = self.product(scope, summed, depth)
        for _ in range(self.pick([0, 0, 1, 2])):
            other = self.product(scope, summed[:1], 0) if self.chance(35) else self.expression(scope, depth - 1)
            term = self.combined([self.pick("+-"), "+"], *self.shuffled([term, other]))
        return term

    def scattered(self, indices, size, padded=False):
        return self.affine(indices, size, padded, [1, 2, -1, 1, 3])

    def dropping(self, indices, size):
        """Some of its terms land outside."""
        self.drops = True
        return self.pick([self.lookup, self.scattered])(indices, size, True)

    def left_side(self, scope, operator):
        """The subscripts, and the shape."""
        kinds = [self.plain] * 5 + [self.group]
        if operator:
            kinds += [self.window] * 4 + [
                lambda indices, size: self.index_set(indices, size, operator in ("+=", "-="))
            ] * 2
        if operator in ("+=", "-="):
            kinds += [self.lookup, self.lookup, self.scattered] + [self.dropping] * self.chance(30)
        pending, found = list(scope), []
        while pending:
            found.append(self.subscript(pending, None, kinds) or self.plain(pending, None))
            pending = [index for index in pending if not re.search(rf"\b{index}\b", found[-1][0])]
        if scope and self.chance(8):
            found.insert(self.random.randrange(len(found) + 1), self.plain([self.pick(scope)], None))
        if operator and self.chance(20):
            found.insert(self.random.randrange(len(found) + 1), self.fixed((), None))
        return [text for text, _ in found], tuple(size for _, size in found)

    def statement(self):
        self.extents, self.pads, self.plain_uses = {}, set(), []
        self.fixed_extents, self.shadowed, self.drops = set(), set(), False
        scope = []
        for _ in range(self.pick([2, 1, 2, 2, 1, 3, 0, 2, 3, 4])):
            scope.append(self.index([*scope, *scope[:1]]))
        operator = self.pick(["=", "+=", "-=", "*=", "+="]) if self.chance(30) else None
        subscripts, shape = self.left_side(scope, operator)
        if math.prod(shape) > 4 * MOST_CELLS:
            return self.statement()
        name = f"R{next(self.serial)}"
        updates = operator and (
            operator != "=" or any(text not in scope and not _is_group(text) for text in subscripts)
        )
        if updates:
            name = self.tensor(shape) if shape else self.given("s", self.values((), self.pick(self.dtypes))[()])
            self.fixed_extents.update(text for text in subscripts if text in scope)
            self.pads.update([name] * self.drops)
        sweeps = bool(scope) and self.chance(14)
        right = self.recurrence(name, scope, shape, bool(updates)) if sweeps else self.right_side(scope)
        dtype = (
            np.result_type(right.sample, *[self.names[name].dtype] * bool(updates))
            if updates
            else np.result_type(right.sample)
        )
        operator = "+=" if operator == "-=" and dtype.kind == "b" else operator
        if shape:
            self.tensors[name] = shape, dtype
            if sweeps:
                self.formats[name] = "dense"
            elif self.chance(25 if updates else 65):
                self.formats[name] = self.format(len(shape), shape)
            if self.filled and not updates and self.chance(35):
                self.fills[name] = repr(self.pick([1, 0, self.fill(dtype)]))
        swept = [
            self.pick([index, index, f"reversed({index})"]) for index in self.shuffled(scope)[: self.pick([1, 1, 2])]
        ]
        left = f"{name}({', '.join(subscripts)})" if shape else name
        lines = [f"{left} {operator or '='} {right.text}", *self.directives()]
        return "\n".join(lines + [f"sweep {', '.join(swept)}"] * sweeps)

    def recurrence(self, name, scope, shape, exists):
        """A right side that reads the target."""
        dtype = self.tensors[name][1] if exists else np.dtype(np.int8)
        summed = [self.index(scope)] if self.chance(50) else []
        if summed and self.chance(70):
            self.extents[summed[0]] = self.pick(shape)
        inner = [*summed, *scope]
        kinds = [self.plain] * 3 + [self.affine, self.lookup] + [self.window] * exists
        fixed = set(self.fixed_extents)
        found = [self.subscript(self.shuffled(inner), size, kinds) for size in shape]
        if not all(found):
            self.fixed_extents, self.extents = fixed, {index: self.extents[index] for index in scope}
            return self.right_side(scope)
        own = Term(f"{name}({', '.join(text for text, _ in found)})", np.ones(1, dtype))
        own = self.combined([self.pick(["*", "*", "+", "minimum"])], own, self.access(inner, summed))
        if summed:
            reducer = self.pick(["sum", "sum", "max"]) if self.extents[summed[0]] else "sum"
            own = self.bounded(own, self.shuffled(inner), reducer) if self.chance(60) else own
            own = Term(f"{reducer}({summed[0]}, {own.text})", np.ones(1, getattr(np, reducer)(own.sample).dtype))
        return self.combined([self.pick(["+", "-", "maximum"]), "+"], self.expression(scope, 1), own)

    def directives(self):
        known = self.fixed_extents | {index for name, index in self.plain_uses if name not in self.pads}
        ranged = [index for index in self.extents if index not in known or index in self.shadowed or self.chance(5)]
        ranges = ", ".join(f"{index}: {self.integer(self.extents[index])}" for index in ranged)
        return [f"range {ranges}"] * bool(ranged) + [f"pad {', '.join(sorted(self.pads))}"] * bool(self.pads)

    def inferred(self):
        """A statement that leaves extents to an affine subscript or a group."""
        width, step, gap = self.pick([3, 1, 2, 4]), self.pick([1, 2, 3, -1]), self.pick([1, 2, -1])
        reach = abs(gap) * (width - 1)
        size = reach + self.pick([5, 1, 8, 14])
        offset = (size - 1 - reach if step < 0 else 0) + (reach if gap < 0 else 0)
        form = self.pick([f"{self.integer(step)}*j + {self.integer(gap)}*k + {offset}", "(j, k)", "(k, j)"])
        rows = self.pick(self.sizes)
        data, weights = self.tensor((rows, size if "*" in form else size * width)), self.tensor((width,))
        name = f"R{next(self.serial)}"
        self.formats[name] = self.format(2)
        return f"{name}({self.pick(['i, j', 'j, i'])}) = {data}(i, {form}) * {weights}(k)"

    def case(self):
        lines = [self.inferred() if self.chance(5) else self.statement() for _ in range(self.pick([1, 1, 1, 1, 2, 3]))]
        for name, (shape, _) in self.tensors.items():
            if name in self.names and f"{name}(" in "".join(lines) and self.chance(5):
                self.formats.setdefault(name, self.format(len(shape), shape))
        return self.finished(lines)

    def finished(self, lines):
        source = "\n".join(lines)
        for word, given in (("format", self.formats), ("fill", self.fills)):
            source += "".join(f"\n{word} {name}: {text}" for name, text in given.items() if f"{name}(" in source)
        return Case(source, {name: value for name, value in self.names.items() if name in source})


def _is_group(subscript):
    return subscript[0] == "(" and "," in subscript


def programs():
    return st.randoms(use_true_random=False).map(lambda random: Generator(random).case())
