"""Random expressions."""

import math

import numpy as np

from explorer.language.functions import DTYPES, REDUCERS, SCANS, STATISTICS
from programs.operands import MOST_CELLS
from programs.subscripts import Subscripts
from programs.terms import BINARY, OWN, UNARY, Term, applied


class Expressions(Subscripts):
    def access(self, scope, needed=()):
        """It uses each needed index."""
        padded = self.chance(10)
        kinds = [self.plain] * 8 + [self.window] * 3 + [self.index_set, self.group, self.affine, self.lookup]
        kinds += [lambda indices, size: self.lookup(indices, size, True)] * 4 * padded
        kinds += [lambda indices, size: self.affine(indices, size, True)] * 12 * padded
        heads = [*needed, *(index for index in scope if index not in needed and self.chance(70))][: max(len(needed), 4)]
        heads += [self.pick([*scope, None])] * (not heads or self.chance(12))  # a diagonal, or a fixed coordinate
        heads = self.shuffled(heads) if self.chance(45) else sorted(heads, key=[*scope, None].index)
        known = [name for name, (shape, _) in self.tensors.items() if len(shape) == len(heads)]
        reused = self.pick(known) if known and self.chance(40) else None
        while True:
            before, found = set(self.fixed_extents), []
            for head, size in zip(heads, self.tensors[reused][0] if reused else [None] * len(heads), strict=True):
                indices = [head, *self.shuffled(index for index in scope if index != head)]
                found.append(self.subscript(indices, size, kinds if head else [self.fixed]))
            if all(found) and (len(kinds) == 1 or math.prod(size for _, size in found) <= MOST_CELLS):
                break
            self.fixed_extents = before
            reused, kinds = None, kinds if reused else [self.plain]
        name = reused or self.tensor(tuple(size for _, size in found))
        self.pads.update([name] * padded)
        self.plain_uses += [(name, text) for text, _ in found if text in scope]
        return Term(f"{name}({', '.join(text for text, _ in found)})", np.ones(1, self.tensors[name][1]))

    def number(self):
        value = self.pick([2, 0, 1, 0.5, 3, 1.5, 0.0, True] + [math.inf, math.nan] * self.extreme)
        value = 2j if self.chance(4) else value
        if self.chance(60):
            return Term(repr(value), value)
        if self.chance(30):
            value = self.values((), self.pick(self.dtypes))[()]
        elif isinstance(value, float) and self.chance(30):
            value = -value
        return Term(self.given("c", value), value)

    def combined(self, functions, *terms):
        """The first function that NumPy allows."""
        return next(found for function in functions if (found := applied(function, *terms)))

    def product(self, scope, summed, depth):
        """Two factors hold each summed index, or one access does, so the sum is never ambiguous."""
        needs = [[] for _ in range(self.pick([2, 2, 1, 3, 3, 4]))]
        for index in summed:
            for need in self.shuffled(needs)[: self.pick([2, 2, 1])]:
                need.append(index)
        terms = [self.access([*need, *(index for index in scope if self.chance(65))], need) for need in needs]
        if self.chance(25):
            terms.insert(self.random.randrange(len(terms) + 1), self.expression(scope, depth - 1))
        while len(terms) > 1:
            at = self.random.randrange(len(terms) - 1) if self.chance(25) else 0
            terms[at : at + 2] = [self.combined(["*"], *terms[at : at + 2])]
        return Term(terms[0].text, np.ones(1, np.sum(terms[0].sample).dtype))

    def reduction(self, scope, depth):
        reducer = self.pick(["sum", "sum", "max", "min", *REDUCERS])
        bound = []
        for _ in range(1 if REDUCERS[reducer].locates else self.pick([1, 1, 2])):
            bound.append(self.pick(scope) if scope and not bound and self.chance(8) else self.index([*scope, *bound]))
            if not self.extents[bound[-1]] and REDUCERS[reducer].selects:
                reducer = "prod"
        self.shadowed.update(set(bound) & set(scope))
        inner = list(dict.fromkeys([*scope, *bound]))
        body = self.access(inner, bound)
        if self.chance(65):
            other = self.expression(inner, depth - 1)
            body = self.combined(
                [self.pick(["*", "*", "+", *BINARY[: self.pick([1, 99])]]), "+"], *self.shuffled([body, other])
            )
        elif self.chance(50):
            body = self.combined([self.pick(UNARY), "abs"], body)
        elif self.chance(40):
            body = applied("where", Term(f"stored({body.text})", True), body, self.number()) or body
        if self.chance(25):
            body = self.bounded(body, [bound[0], *self.shuffled(i for i in inner if i != bound[0])], reducer)
        numpy = REDUCERS[reducer].numpy
        if self.chance(18):
            reducer = self.pick([name for name in STATISTICS if name != "logsumexp" or np.isrealobj(body.sample)])
            numpy = np.mean if reducer == "logsumexp" else STATISTICS[reducer]
        return Term(f"{reducer}({', '.join(bound)}, {body.text})", np.ones(1, numpy(body.sample).dtype))

    def comparison(self, indices):
        """One that can bound the loop of the first index."""
        first, other = indices[0], indices[1] if len(indices) > 1 else self.integer(2)
        relation = self.pick(["<", "<=", ">", ">=", "==", "=="])
        match self.pick(["plain", "plain", "affine", "band", "data", "both"]):
            case "affine":
                sides = [f"{self.integer(self.pick([2, -1, 3, 1, -2]))}*{index}" for index in (first, other)]
                return f"({sides[0]} {relation} {sides[1]} + {self.integer(self.pick([1, -1, 4]))})"
            case "band":
                return f"(abs({first} - {other}) {self.pick(['<', '<='])} {self.integer(self.pick([1, 2, 0, 5]))})"
            case "data" if len(indices) > 1:
                own, fixed = self.shuffled(indices[:2])
                data = self.integers((self.extents[own],), -self.chance(30), self.extents[fixed] + 2)
                return f"({f' {relation} '.join(self.shuffled([f'{data}({own})', fixed]))})"
            case "both":
                return f"({self.comparison(indices)} & {self.comparison(self.shuffled(indices))})"
        return f"({first} {relation} {other})"

    def bounded(self, term, indices, reducer="sum"):
        mask = Term(self.comparison(indices), np.ones(1, bool))
        other = {"max": -math.inf, "min": math.inf, "prod": 1}.get(reducer, 0)
        if other or self.chance(30):
            return self.combined(["where"], mask, term, Term(repr(other), other))
        return self.combined(["*"], *self.shuffled([mask, term]))

    def scan(self, scope, depth):
        scan, index = self.pick(["cumsum", "cumsum", *SCANS]), self.pick(scope)
        body = self.access(scope, [index]) if self.chance(60) else self.expression(scope, depth - 1)
        dtype = REDUCERS[SCANS[scan]].numpy(body.sample).dtype
        return Term(f"{scan}({index}, {body.text})", np.ones(1, dtype))

    def call(self, scope, depth):
        function, arity = self.pick(OWN)
        args = self.shuffled([self.access(scope), *(self.expression(scope, depth - 1) for _ in range(arity - 1))])
        try:
            with np.errstate(all="ignore"):
                dtype = function(*(arg.sample for arg in args)).dtype
        except TypeError:  # Python does not order its complex numbers.
            return self.access(scope)
        text = f"{self.given('g', function)}({', '.join(arg.text for arg in args)})"
        return Term(text, np.ones(1, "f4" if dtype == "f2" else dtype))

    def expression(self, scope, depth):
        def part():
            return self.expression(scope, depth - 1)

        leaves = ["access"] * 7 + ["number", "number", "index", "stored"]
        inner = ["arithmetic"] * 7 + ["binary"] * 3 + ["unary"] * 3 + ["reduce"] * 5 + ["scan", "bound"] * 2
        inner += ["access", "where", "cast", "mask", "call", "clip"]
        match self.pick(inner if depth > 0 else leaves):
            case "number":
                return self.number()
            case "index" if scope:
                return Term(self.pick(scope), np.ones(1, np.int64))
            case "stored":
                return Term(f"stored({self.access(scope).text})", np.ones(1, bool))
            case "arithmetic":
                return self.combined([self.pick("+*-*+/"), "+"], part(), part())
            case "binary":
                return self.combined([*(self.pick(BINARY) for _ in range(3)), "+"], part(), part())
            case "unary":
                return self.combined([*(self.pick(UNARY) for _ in range(3)), "abs"], part())
            case "cast":
                return self.combined([self.pick(DTYPES).name], part())
            case "where":
                return self.combined(["where"], part(), part(), part())
            case "mask" if scope:
                mask = f"({self.pick(scope)} {self.pick(['<', '>=', '==', '!='])} {self.pick([*scope, '2'])})"
                return self.combined(["*"], part(), Term(mask, np.ones(1, bool)))
            case "bound" if scope:
                return self.bounded(part(), self.shuffled(scope))
            case "scan" if scope:
                return self.scan(scope, depth)
            case "call":
                return self.call(scope, depth)
            case "clip":
                return self.combined(["clip", "where"], part(), part(), part())
            case "reduce" if len(scope) < 5:
                return self.reduction(scope, depth)
        return self.access(scope)
