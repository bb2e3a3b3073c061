"""Random programs that are mostly loops: deep, with turns that differ, and much in them that no turn changes."""

import re

from explorer import TensorError
from programs.wholes import FORMS, TURNS, Loop, Wholes

_MORE = {
    "v": ["@(i) = v(i) + @(i - 1); sweep i; pad @", "@(i) = M(t, i)", "@(i) = v(i) + t", "@(i) = 2 * v(i)"],
    "M": ["@(i(t, t + 2), j) = M(i(0, 2), j)", "@(i, j) = M(i, j)"],
    "s": ["@ = v(i(:t))", "@ += t", "@ = 1"],
}


class Knots(Wholes):
    """Its few targets are assigned again and again. A name may be read after a loop of no turns has left it unset."""

    def __init__(self, random, mixed=False):
        super().__init__(random, mixed)
        self.inputs = {kind: list(pool) for kind, pool in self.pools.items()}
        self.targets = {kind: [self.fresh(kind) for _ in range(self.pick([1, 2, 3]))] for kind in FORMS}
        self.kinds = self.pick(["vvvs", "vvMs", "MMv", "vss"])

    @classmethod
    def settled(cls, random, mixed=False):
        """A program that reads no name before it has a value."""
        while True:
            try:
                (case := cls(random, mixed).case()).stepwise()
            except KeyError:  # It returns such a name.
                continue
            except TensorError as error:
                if re.search("is not defined|has no old values", str(error)):
                    continue
                raise
            return case

    def statement(self, kind=None, form=None):
        kind = kind or self.pick(self.kinds)
        forms = FORMS[kind] + _MORE[kind]
        form = form or self.pick([form for form in forms if self.variables or not re.search(r"\bt\b", form)])
        is_new = re.match(r"@(\([ij](, j)?\))? = [^@]*$", form)
        target = self.pick(self.targets[kind]) if is_new else self.recent(self.pools[kind])
        if "sweep" in form and self.formats[target] != "dense":
            return self.statement()
        same = {"t": self.pick(self.variables or [""])} | ({"v": self.pick(self.pools["v"])} if "pad v" in form else {})

        def named(match):
            return same.get(match[0]) or self.recent((self.inputs if self.chance(35) else self.pools)[match[0]])

        text = re.sub(r"\b[vMst]\b", named, form).replace("@", target)
        self.pools[kind].append(target)
        return text + f"; range i: {self.size}" * ("pad v" in form)

    def block(self, depth):
        body = []
        for _ in range(self.pick([1, 2, 2, 3])):
            body += self.loop(depth + 1) if self.chance([60, 40, 20, 0][depth]) else self.straight()
        return body

    def loop(self, depth):
        if not (self.variables and self.chance(40)):
            before, found = {kind: list(pool) for kind, pool in self.pools.items()}, super().loop(depth)
            return found if self.chance(70) else self._anyway(before, found)
        outer, name = self.pick(self.variables), f"t{next(self.serial)}"
        head = f"for {name} in range({self.pick([outer, f'{TURNS - 1} - {outer}', f'({outer} + 1) % 2'])})"
        self.variables.append(name)
        body = self.block(depth)
        self.variables.pop()
        return [Loop(head, body)]

    def _anyway(self, before, found):
        """Later statements may read what the loop assigns, whether it makes a turn or not."""
        for kind, names in self.targets.items():
            self.pools[kind] = before[kind] + [name for name in names if re.search(rf"['\"]{name}\b", repr(found))]
        return found
