"""One index of a statement, and the edits to its subscripts that would give it another extent."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from explorer.language import syntax
from explorer.language.typing.scope import Scope
from explorer.language.typing.uses import Use, members, reach, window

Edits = list[tuple[Use | syntax.Range, str]]  # the new text of subscripts, and of the extents of ranges


def indices_of(node: syntax.Node) -> list[syntax.Index]:
    return [each for each in syntax.walk(node) if isinstance(each, syntax.Index)]


def leaving(used: Sequence[Use], extents: Mapping[str, int], scope: Scope) -> list[Use]:
    """The subscripts that reach outside a mode that is not padded."""
    affine = [(use, use.subscript) for use in used if isinstance(use.subscript, syntax.Affine) and not use.padded]
    ends = [(use, reach(subscript, extents, scope)) for use, subscript in affine]
    return [use for use, (least, greatest) in ends if least < 0 or greatest >= use.size]


@dataclass(frozen=True)
class Resizer:
    """Each way of editing gives no edits where it does not apply."""

    index: syntax.Index
    statement: syntax.Statement
    used: Sequence[Use]
    scope: Scope

    def stated(self) -> set[int]:
        """The extents that plain uses, windows, index sets and ranges give it."""
        return {len(visited) for _, visited in self._visited()} | {extent for _, extent in self._ranges()}

    def agreeing(self) -> Edits:
        """Makes those agree. A window is the likeliest slip, a plain use less so, and a range least."""

        def cost(extent: int) -> tuple[int, ...]:
            places = [place for place, _ in self._resized(extent)]
            plain = [place for place in places if isinstance(place, Use) and isinstance(place.subscript, syntax.Index)]
            return not places, sum(isinstance(place, syntax.Range) for place in places), len(plain), len(places), extent

        return self._resized(min(self.stated(), key=cost)) if len(self.stated()) > 1 else []

    def following(self) -> Edits:
        """For one who reads the index as the coordinate of its only window: every use gets that window, shifted."""
        windows = {visited for use, visited in self._visited() if isinstance(use.subscript, syntax.Window)}
        if len(windows) != 1 or self.uses(syntax.IndexSet):
            return []
        (visited,) = windows
        moved = [*self.shifts(), *((use, 0) for use in self.uses(syntax.Index) if use.size != len(visited))]
        if not visited or visited.step < 0 or any(extent != len(visited) for _, extent in self._ranges()):
            return []
        if any(visited[0] + by < 0 or visited[-1] + by >= use.size for use, by in moved):
            return []
        return [(use, self._slice(visited.start + by, visited.stop + by, visited.step, use.size)) for use, by in moved]

    def shortened(self, extents: Mapping[str, int]) -> Edits:
        """Leaves out the values of the index at which a subscript is outside its mode."""
        shifts, plain = self.shifts(), self.uses(syntax.Index)
        if shifts and len(self._visited()) == len(plain) and not self._ranges():
            moved = [*shifts, *((use, 0) for use in plain)]
            lo, hi = max(-by for _, by in moved), min(use.size - by for use, by in moved)
            if lo < hi and (lo == 0 or self._mentions() == len(moved)):
                return [(use, self._slice(lo + by, hi + by, 1, use.size)) for use, by in moved]
        inside, outside = 0, extents[self.index.name]
        while outside - inside > 1:
            middle = (inside + outside) // 2
            fits = not leaving(self.uses(syntax.Affine), {**extents, self.index.name: middle}, self.scope)
            inside, outside = (middle, outside) if fits else (inside, middle)
        return self._resized(inside) if inside and not self.uses(syntax.Group) else []

    def keeps_its_extent(self, pads: Collection[str]) -> bool:
        """Whether it would, if these tensors were padded."""
        stating = [use for use, _ in self._visited()]
        firm = any(use.access.name not in pads or not isinstance(use.subscript, syntax.Index) for use in stating)
        rivals = any(use.access.name not in pads for use in (*self.uses(syntax.Affine), *self.uses(syntax.Group)))
        return firm or bool(self._ranges()) or (bool(stating) and not rivals)

    def uses(self, kind: type) -> list[Use]:
        """Those that bound the index, which a padded tensor's plain and affine subscripts do not."""
        return [
            use
            for use in self.used
            if isinstance(use.subscript, kind)
            and (not use.padded or kind in (syntax.Window, syntax.IndexSet))
            and any(index.name == self.index.name for index in indices_of(use.subscript))
        ]

    def shifts(self) -> list[tuple[Use, int]]:
        """Each `i + by`, if the index is in no other kind of arithmetic."""
        found = []
        for use in (*self.uses(syntax.Affine), *self.uses(syntax.Group)):
            match use.subscript:
                case syntax.Affine(((step, _),), offset) if self.scope.integer(step) == 1:
                    found.append((use, self.scope.integer(offset)))
                case _:
                    return []
        return found

    def _mentions(self) -> int:
        """How often the index is written, leaving out the subscripts of a new result."""
        sides = [self.statement.expr, *[self.statement.target] * self.statement.updates]
        return sum(index.name == self.index.name for side in sides for index in indices_of(side))

    def _ranges(self) -> list[tuple[syntax.Range, int]]:
        given = [each for each in self.statement.ranges if each.index.name == self.index.name]
        return [(each, self.scope.integer(each.extent)) for each in given]

    def _visited(self) -> list[tuple[Use, range]]:
        """Each use that states the extent, and its coordinates. For an index set only their number counts."""
        found = []
        for use in (*self.uses(syntax.Index), *self.uses(syntax.Window), *self.uses(syntax.IndexSet)):
            match use.subscript:
                case syntax.Window():
                    found.append((use, window(use.subscript, use.size, self.scope)))
                case syntax.IndexSet():
                    found.append((use, range(len(members(use.subscript, use.size, self.scope)))))
                case _:
                    found.append((use, range(use.size)))
        return found

    def _resized(self, extent: int) -> Edits:
        """Keeps each window's start and step."""
        edits: Edits = [(each, str(extent)) for each, given in self._ranges() if given != extent]
        for use, visited in self._visited():
            if len(visited) != extent:
                last = visited.start + (extent - 1) * visited.step
                inside = 0 <= visited.start < use.size and 0 <= last < use.size
                if isinstance(use.subscript, syntax.IndexSet) or (extent and not inside):
                    return []
                stop = last + (1 if visited.step > 0 else -1) if extent else visited.start
                edits.append((use, self._ending_at(use.subscript, stop)))
        return edits

    def _ending_at(self, subscript: syntax.Subscript, stop: int) -> str:
        parts = ["0", str(stop) * (stop >= 0)]
        if isinstance(subscript, syntax.Window):
            parts[0] = subscript.lo.span.text if subscript.lo else ""
            parts += [subscript.step.span.text] if subscript.step else []
        separator = ", " if all(parts) and ":" not in subscript.span.text else ":"
        return f"{self.index.span.text}({separator.join(parts)})"

    def _slice(self, start: int, stop: int, step: int, size: int) -> str:
        """Counted from both ends, so that it suits other sizes."""
        text = f"{start or ''}:{min(stop - size, 0) or ''}{f':{step}' * (step > 1)}"
        return self.index.span.text + f"({text})" * (text != ":")
