"""Random subscripts."""

import math

import numpy as np

from programs.operands import MOST_CELLS, Operands


class Subscripts(Operands):
    """Each kind gives its text and the size of its mode, or None if it cannot fit a size that is set."""

    def index(self, scope):
        name = next(name for name in (*"ijklmpqrst", *(f"u{n}" for n in range(99))) if name not in self.extents)
        room = MOST_CELLS // math.prod(max(self.extents[index], 1) for index in scope)
        self.extents[name] = min(self.pick(self.sizes), max(room, 1))
        return name

    def integer(self, value):
        if self.chance(75):
            return str(value)
        if value >= 0 and self.chance(20):
            return f"len({self.given('v', np.zeros(value))})"
        form, held = self.pick([("${}", value), ("({} - 1)", value + 1), ("({} // 2)", np.int64(2 * value))])
        return form.format(self.given("n", held))

    def plain(self, indices, size):
        extent = self.extents[indices[0]]
        return (indices[0], extent) if size in (None, extent) else None

    def window(self, indices, size):
        extent, step = self.extents[indices[0]], self.pick([1, 2, 1, 3, -1, -2, 5])
        width = max((extent - 1) * abs(step) + 1, 0)
        size = width + self.pick([0, 1, 2, 4]) if size is None else size
        if width > size:
            return None
        first = self.random.randrange(size - width + 1) + (width - 1 if step < 0 else 0)
        wanted = range(first, first + step * extent, step)
        bounds = [None, *range(-size, size + 1)]
        starts = [lo for lo in bounds if range(size)[lo::step][:extent] == wanted]
        lo = self.pick(starts)
        hi = self.pick([hi for hi in bounds if range(size)[lo:hi:step] == wanted])
        parts = ["" if part is None else self.integer(part) for part in (lo, hi, step)]
        parts = parts[:2] if step == 1 and self.chance(70) else parts
        self.fixed_extents.add(indices[0])
        return f"{indices[0]}({(', ' if all(parts) and self.chance(50) else ':').join(parts)})", size

    def index_set(self, indices, size, repeats=True):
        extent = self.extents[indices[0]]
        size = max(extent + self.pick([1, 3, 0, -1 * repeats]), 1) if size is None else size
        if (extent > size and not repeats) or (extent and not size):
            return None
        members = self.numbers.choice(size, extent, replace=repeats)
        self.fixed_extents.add(indices[0])
        if extent <= size and self.chance(20):
            return f"{indices[0]}({self.given('mask', self.numbers.permutation(size) < extent)})", size
        members = members - size * (self.numbers.random(extent) < 0.2)
        listed = f"{{{', '.join(map(str, members))}}}" if self.chance(40) else self.given("rows", members)
        return f"{indices[0]}({listed})", size

    def fixed(self, indices, size):
        size = self.pick([3, 1, 5]) if size is None else size
        return (self.integer(self.random.randrange(2 * size) - size), size) if size else None

    def group(self, indices, size):
        members = indices[: self.pick([2, 2, 3])]
        cells = math.prod(self.extents[index] for index in members)
        return (f"({', '.join(members)})", cells) if len(members) > 1 and size in (None, cells) else None

    def affine(self, indices, size, padded=False, options=(1, 1, 2, -1, 1, 3, -2, 1, 0)):
        steps = {index: self.pick(options) for index in indices[: self.pick([2, 1, 2, 3])]}
        ends = [step * max(self.extents[index] - 1, 0) for index, step in steps.items()]
        width = sum(map(abs, ends)) + 1
        size = max(width + self.pick([0, 0, 1, 3] + [-1, -2, -4] * padded), 0) if size is None else size
        if width > size and not padded:
            return None
        offset = self.pick([-1, -2, 0, 1]) if padded else self.random.randrange(size - width + 1)
        offset -= sum(min(end, 0) for end in ends)
        terms = [index if step == 1 else f"{self.integer(step)}*{index}" for index, step in steps.items()]
        return " + ".join(self.shuffled([*terms, self.integer(offset)])), size

    def lookup(self, indices, size, padded=False):
        size = self.pick([3, 5, 1, 8]) if size is None else size
        if not size:
            return None
        used, reach = indices[: self.pick([1, 1, 2])], size + 3 * padded
        match self.pick(["table", "table", "nested", "periodic", "halved"]):
            case "periodic":
                return f"({self.pick([' + ', ' * ', ' - ']).join(used)} + 2) % {self.integer(reach)}", size
            case "halved":
                return f"minimum({used[0]} // 2, {self.integer(reach - 1)})", size
            case "nested":
                inner, length = self.lookup(indices, None)
                return f"{self.integers((length,), 0, reach)}({inner})", size
        table = self.integers(tuple(self.extents[index] for index in used), -reach * self.chance(40), reach)
        return f"{table}({', '.join(used)})", size

    def subscript(self, indices, size, kinds):
        for kind in [self.pick(kinds) for _ in range(4)]:
            if found := kind(indices, size):
                return found
        return None
